"""Casts for numba kernels, typed `Any`: to a type checker, calling one would build a signature."""

from typing import Any

import numba

float32: Any = numba.float32
float64: Any = numba.float64
int32: Any = numba.int32
int64: Any = numba.int64
uint32: Any = numba.uint32
uint64: Any = numba.uint64
