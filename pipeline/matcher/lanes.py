"""32-lane vectors for numba kernels.

LLVM's auto-vectoriser will not keep sums in registers across a loop over template points, which
is most of the speed of scoring. These intrinsics emit plain LLVM vector code, so they compile for
any CPU. Nothing here checks bounds.

numba's cache misses changes to a callee in another file. After changing this file, or a kernel in
`scores` or `curves`, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 32

# Callers do not pass the typing context, which numba's own annotations ask of them.
intrinsic: Callable[..., Any] = extending.intrinsic

_Typed = tuple[Any, Callable[..., Any]]  # A signature, and the function that emits the code.


class Vector(types.Type):
    """Unsigned integers side by side in registers."""

    def __init__(self, bits: int, count: int = LANES) -> None:
        self.bits, self.count = bits, count
        super().__init__(f"Vector({count} x uint{bits})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.IntType(vector.bits), vector.count))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, order)


def _minimum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", first, second), first, second)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


def _least(builder: Any, vector: Any) -> Any:
    kind = vector.type
    name = f"llvm.vector.reduce.umin.v{kind.count}{kind.element}"
    reduce = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind.element, [kind]), name
    )
    return builder.call(reduce, [vector])


@intrinsic
def load(_: Any, array: Any, index: Any) -> _Typed:
    """Return the 32 items of a contiguous array that start at a flat index."""
    vector = Vector(array.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> _Typed:
    """Write a vector into a contiguous array, from a flat index on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.void(array, index, vector), emit


@intrinsic
def add(_: Any, first: Any, second: Any) -> _Typed:
    """Add lane by lane, wrapping round."""
    return first(first, first), lambda _, builder, __, args: builder.add(*args)


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> _Typed:
    """Return the lesser of each pair of lanes."""
    return first(first, first), lambda _, builder, __, args: _minimum(builder, *args)


@intrinsic
def least(_: Any, vector: Any) -> _Typed:
    """Return the least lane."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.zext(_least(builder, args[0]), ir.IntType(64))

    return types.int64(vector), emit


def _folded(builder: Any, vector: Any, first: Any, second: Any) -> Any:
    parts = (_pick(builder, vector, vector, lanes) for lanes in (first, second))
    return _minimum(builder, *parts)


@intrinsic
def least_of_neighbours(_: Any, vector: Any) -> _Typed:
    """Return 8 lanes: the least of each 4 neighbours."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        result = args[0]
        for count in (LANES, LANES // 2):
            result = _folded(builder, result, range(0, count, 2), range(1, count, 2))
        return result

    return Vector(vector.bits, LANES // 4)(vector), emit


@intrinsic
def in_turn(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> _Typed:
    """Return a vector whose lane i is that of vector number i % 4."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        singles, pairs = ([i + i // n % 2 * LANES for i in range(LANES)] for n in (1, 2))
        left, right = (_pick(builder, args[at], args[at + 1], singles) for at in (0, 2))
        return _pick(builder, left, right, pairs)

    return first(first, first, first, first), emit


@intrinsic
def least_in_turn(_: Any, vector: Any) -> _Typed:
    """Return 4 lanes: lane j is the least of all lanes i with i % 4 = j."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        result = args[0]
        for half in (16, 8, 4):
            result = _folded(builder, result, range(half), range(half, 2 * half))
        return result

    return Vector(vector.bits, 4)(vector), emit


@intrinsic
def at_most(_: Any, vector: Any, limit: Any) -> _Typed:
    """Return an integer whose bit i is set if lane i is at most `limit`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        first = builder.trunc(args[1], args[0].type.element)
        limits = builder.insert_element(args[0], first, ir.IntType(32)(0))
        passed = builder.icmp_unsigned("<=", args[0], _pick(builder, limits, limits, [0] * LANES))
        return _bits(builder, passed)

    return types.int64(vector, types.int64), emit


@intrinsic
def below(_: Any, first: Any, second: Any) -> _Typed:
    """Return an integer whose bit i is set if lane i is less in the first vector."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return _bits(builder, builder.icmp_unsigned("<", *args))

    return types.int64(first, first), emit


@intrinsic
def even_lanes(_: Any, first: Any, second: Any) -> _Typed:
    """Return every other lane of two vectors laid end to end."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return _pick(builder, args[0], args[1], range(0, 2 * LANES, 2))

    return first(first, first), emit


@intrinsic
def nibbles(_: Any, low: Any, high: Any) -> _Typed:
    """Pack two vectors of bytes up to 63 into one, each divided by 4.2 and rounded down."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(16), LANES)
        products = (builder.mul(builder.zext(v, words), words(61)) for v in args)
        low, high = (builder.trunc(builder.lshr(v, words(8)), args[0].type) for v in products)
        return builder.or_(low, builder.shl(high, high.type(4)))

    return low(low, low), emit


@intrinsic
def high_nibbles(_: Any, vector: Any) -> _Typed:
    """Return each byte divided by 16."""
    return vector(vector), lambda _, builder, __, args: builder.lshr(args[0], args[0].type(4))


@intrinsic
def low_sums(_: Any, whole: Any, high: Any) -> _Typed:
    """Return the sums of up to 17 bytes' low nibbles, from those of the bytes and the high ones."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.sub(args[0], builder.shl(args[1], args[1].type(4)))

    return whole(whole, whole), emit


@intrinsic
def no_bytes(_: Any) -> _Typed:
    """Return a vector of zero bytes."""
    return Vector(8)(), lambda context, *_: context.get_constant_null(Vector(8))


# A tally sums byte vectors to 16 bits without widening each one. Its first half sums the bytes
# taken in pairs, as 16-bit words, and its second half sums the odd bytes alone.


@intrinsic
def new_tally(_: Any) -> _Typed:
    """Return an empty tally."""
    return Vector(16)(), lambda context, _, signature, __: context.get_constant_null(Vector(16))


@intrinsic
def tally(_: Any, so_far: Any, vector: Any) -> _Typed:
    """Add a vector of bytes to a tally."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(16), LANES // 2)
        pairs = builder.bitcast(args[1], words)
        odd = builder.lshr(pairs, ir.Constant(words, 8))
        return builder.add(args[0], _pick(builder, pairs, odd, range(LANES)))

    return so_far(so_far, vector), emit


@intrinsic
def totals(_: Any, so_far: Any) -> _Typed:
    """Return the 32 sums that a tally holds."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        half = LANES // 2
        pairs = _pick(builder, args[0], args[0], range(half))
        odd = _pick(builder, args[0], args[0], range(half, LANES))
        even = builder.sub(pairs, builder.shl(odd, ir.Constant(odd.type, 8)))
        return _pick(builder, even, odd, [lane // 2 + lane % 2 * half for lane in range(LANES)])

    return so_far(so_far), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> _Typed:
    """Return the place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(
        args[0], cgutils.true_bit
    )
