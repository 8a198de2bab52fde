"""Lower bounds on a template's sums, for whole blocks of positions.

A point that may move anywhere in a block pays at least the least value under that block. So
scoring min-pooled fields bounds every position of the block at once.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.fields import Fields
from pipeline.matcher.lanes import LANES, even_lanes, least, load, lower_half, minimum, store
from pipeline.matcher.probes import Probes
from pipeline.matcher.scores import empty_sums, sum_many

# A tile is half a vector of 8×8 blocks, or two vectors of 4×4 blocks.
TILE_WIDTH, TILE_HEIGHT = 128, 8
CLOSED = 65535  # The bound where there is no position left.
_BAND_BLOCKS = 4096
_SPARE = 4 * LANES  # Bytes after each pooled plane, for vectors that run past its end.


class Layer(NamedTuple):
    """Fields for blocks of one size. Block (x, y) of a point is at its offset + y·stride + x."""

    values: NDArray[np.uint8]
    stride: int
    offsets: NDArray[np.int64]


def pool_fields(fields: Fields, probes: Probes) -> tuple[Layer, Layer, Layer]:
    """Return the layers for blocks of 1×1, 4×4 and 8×8 positions.

    A layer for blocks of n holds the least of the n×n window at every pixel (x, y), at
    [y % n, x % n, y // n, x // n], so that a point reads neighbouring blocks from neighbouring
    bytes.
    """
    rows, stride = fields.values.shape
    fours = _pool_fours(fields.values)
    values = fields.values.ravel(), fours.ravel(), _pool_eights(fours, rows, stride).ravel()
    offsets = _offsets(probes, rows, stride, fields.pitch, fields.reach)
    one, four, eight = map(Layer, values, (stride, stride // 4, stride // 8), offsets)
    return one, four, eight


@lru_cache(maxsize=16)
def _offsets(probes: Probes, rows: int, stride: int, pitch: int, reach: int) -> list[NDArray]:
    flat = (probes.groups.astype(np.int64) * pitch + probes.y + reach) * stride + probes.x + reach
    y, x = np.divmod(flat, stride)
    return [
        (y % n * n + x % n) * (rows * stride // n**2 + _SPARE) + y // n * (stride // n) + x // n
        for n in (1, 4, 8)
    ]


@njit(nogil=True, cache=True)
def _pool_fours(values: NDArray) -> NDArray:
    rows, stride = values.shape
    columns = stride // 4
    plane = rows // 4 * columns + _SPARE
    pooled = np.empty((4, 4, plane), np.uint8)
    tall, square = np.zeros((2, stride + 2 * _SPARE), np.uint8)
    for y in range(rows - 4):
        for x in range(0, stride + LANES, LANES):
            at = y * stride + x
            upper = minimum(load(values, at), load(values, at + stride))
            lower = minimum(load(values, at + 2 * stride), load(values, at + 3 * stride))
            store(tall, x, minimum(upper, lower))
        for x in range(0, stride, LANES):
            left = minimum(load(tall, x), load(tall, x + 1))
            store(square, x, minimum(left, minimum(load(tall, x + 2), load(tall, x + 3))))
        for phase in range(4):
            start = (y % 4 * 4 + phase) * plane + y // 4 * columns
            for x in range(0, columns, LANES):
                at = 4 * x + phase
                first = even_lanes(load(square, at), load(square, at + LANES))
                second = even_lanes(load(square, at + 2 * LANES), load(square, at + 3 * LANES))
                store(pooled, start + x, even_lanes(first, second))
    return pooled


@njit(nogil=True, cache=True, inline="always")
def _least_of_four(fours: NDArray, at: int, stride: int) -> object:
    upper = minimum(load(fours, at), load(fours, at + 1))
    return minimum(upper, minimum(load(fours, at + stride), load(fours, at + stride + 1)))


@njit(nogil=True, cache=True)
def _pool_eights(fours: NDArray, rows: int, stride: int) -> NDArray:
    wide, columns = stride // 4, stride // 8
    plane = rows // 8 * columns + _SPARE
    pooled = np.empty((8, 8, plane), np.uint8)
    for phase in range(64):
        down, across = phase // 8, phase % 8
        source = (down % 4 * 4 + across % 4) * fours.shape[2] + down // 4 * wide + across // 4
        for y in range(rows // 8 - 1):
            for x in range(0, columns, LANES):
                at = source + 2 * (y * wide + x)
                pair = _least_of_four(fours, at, wide), _least_of_four(fours, at + LANES, wide)
                store(pooled, phase * plane + y * columns + x, even_lanes(pair[0], pair[1]))
    return pooled


@njit(nogil=True, cache=True)
def bound_tiles(eights: Layer, starts: NDArray, height: int, width: int) -> NDArray:
    """Return (templates, tiles) bounds, row by row, padded with CLOSED to whole vectors."""
    values, stride, offsets = eights
    rows, across = -(-height // TILE_HEIGHT), -(-width // TILE_WIDTH)
    bounds = np.full((len(starts) - 1, -(-rows * across // LANES) * LANES), CLOSED, np.uint16)
    # All templates take one band of rows before the next, so that its planes stay cached.
    band = max(_BAND_BLOCKS // stride, 1)
    for first in range(0, rows, band):
        count = min(band, rows - first)
        end = (first + count - 1) * stride + across * LANES // 2
        bases = np.arange(first * stride, end, LANES)
        sums = empty_sums(len(bases) + 1)
        for t in range(len(bounds)):
            sum_many(values, offsets[starts[t] : starts[t + 1]], bases, sums)
            for row in range(count):
                for column in range(across):
                    tile = lower_half(load(sums, row * stride + column * LANES // 2))
                    bounds[t, np.uintp((first + row) * across + column)] = least(tile)
    return bounds
