"""How kernels are compiled, so that a first run is short.

A kernel makes no array: its caller passes in results and scratch space. That spares numba its
reference counts, and a function of its own for each kind of array. Nor does it assign an array to
a slice, whose error message alone takes seconds to compile.
"""

from functools import partial
from typing import Any

from numba import njit
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_compiled: Any = partial(njit, nogil=True, cache=True, **_OPTIONS)

kernel = _compiled()
# For finite floats. This lets `min` and `max` vectorise, and changes no rounding.
finite_kernel = _compiled(fastmath={"nnan", "ninf", "nsz"})
# A function that only kernels call.
kernel_step = register_jitable(**_OPTIONS)
