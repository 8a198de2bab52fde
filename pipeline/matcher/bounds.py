"""Lower bounds on a template's sums, for blocks of positions."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.lanes import LANES, even_lanes, least_by_quarter, load, minimum, store
from pipeline.matcher.scores import sum_vectors

BLOCK = 4
CLOSED = 65535  # The bound of a strip that has no position left.


@njit(nogil=True, cache=True, inline="always")
def _every_fourth(row: NDArray, at: int) -> object:
    first = even_lanes(load(row, at), load(row, at + LANES))
    return even_lanes(first, even_lanes(load(row, at + 2 * LANES), load(row, at + 3 * LANES)))


@njit(nogil=True, cache=True)
def pool(values: NDArray) -> NDArray:
    """Return the least value of the 4×4 window at each pixel, split by its place in a block.

    The window at (y, x) is at [y % 4, x % 4, y // 4, x // 4], so that a template point reads
    neighbouring blocks from neighbouring bytes.
    """
    height, stride = values.shape
    rows, columns = height // BLOCK - 1, stride // BLOCK
    plane = rows * columns + LANES
    pooled = np.empty((BLOCK, BLOCK, plane), np.uint8)
    tall, square = np.zeros(stride + 5 * LANES, np.uint8), np.zeros(stride + 5 * LANES, np.uint8)
    for y in range(rows * BLOCK):
        for x in range(0, stride + LANES, LANES):
            at = y * stride + x
            upper = minimum(load(values, at), load(values, at + stride))
            lower = minimum(load(values, at + 2 * stride), load(values, at + 3 * stride))
            store(tall, x, minimum(upper, lower))
        for x in range(0, stride, LANES):
            left = minimum(load(tall, x), load(tall, x + 1))
            store(square, x, minimum(left, minimum(load(tall, x + 2), load(tall, x + 3))))
        for phase in range(BLOCK):
            start = (y % BLOCK * BLOCK + phase) * plane + y // BLOCK * columns
            for x in range(0, columns, LANES):
                store(pooled, start + x, _every_fourth(square, BLOCK * x + phase))
    return pooled


@njit(nogil=True, cache=True)
def bound_strips(
    pooled: NDArray, stride: int, offsets: NDArray, starts: NDArray, height: int, width: int
) -> NDArray:
    across = (width + BLOCK * LANES - 1) // (BLOCK * LANES)
    count = (height + BLOCK - 1) // BLOCK * across
    bases = np.zeros((count + 7) // 8 * 8, np.int64)
    for at in range(count):
        bases[at] = at // across * (stride // BLOCK) + at % across * LANES
    closed = np.array(
        [s for s in range(4 * len(bases)) if s >= 4 * count or s % (4 * across) * LANES >= width]
    )
    moved = np.empty_like(offsets)
    for at in range(len(offsets)):
        y, x = (
            np.uint32(offsets[at]) // np.uint32(stride),
            np.uint32(offsets[at]) % np.uint32(stride),
        )
        moved[at] = (
            (y % BLOCK * BLOCK + x % BLOCK) * pooled.shape[2]
            + y // BLOCK * (stride // BLOCK)
            + x // BLOCK
        )
    bounds = np.empty((len(starts) - 1, 4 * len(bases)), np.uint16)
    for template in range(len(bounds)):
        first, last = starts[template], starts[template + 1]
        for at in range(0, count, 4):
            a, b, c, d = bases[at], bases[at + 1], bases[at + 2], bases[at + 3]
            p, q, r, s = sum_vectors(pooled, moved, first, last, a, b, c, d)
            out = template * bounds.shape[1] + 4 * at
            store(bounds, out, least_by_quarter(p))
            store(bounds, out + 4, least_by_quarter(q))
            store(bounds, out + 8, least_by_quarter(r))
            store(bounds, out + 12, least_by_quarter(s))
        for strip in closed:
            bounds[template, strip] = CLOSED
    return bounds
