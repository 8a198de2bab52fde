"""Lower bounds on a template's sums, for whole tiles of positions.

A point that may move anywhere in a block pays at least the least value under that block. So
scoring min-pooled fields bounds every position of the block at once.
"""

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from pipeline.matcher.lanes import (
    LANES,
    add,
    high_nibbles,
    least,
    least_of_neighbours,
    load,
    low_sums,
    minimum,
    new_tally,
    no_bytes,
    store,
    tally,
    totals,
)
from pipeline.matcher.pooling import TILE_HEIGHT, TILE_WIDTH, Layer
from pipeline.matcher.probes import Probes
from pipeline.matcher.scores import empty_sums, sum_many
from synth.kernels import kernel

_BAND_BYTES = 2048


def coarse_bounds(eights: Layer, probes: Probes, shape: tuple[int, int]) -> NDArray[np.uint16]:
    """Return (tiles, templates) bounds from blocks of 8×8, with rows padded to whole vectors."""
    rows, across, bounds = _room(shape, len(probes.worst))
    band = max(_BAND_BYTES // eights.stride, 1)
    lowest = np.empty(band * eights.stride // 4 + LANES, np.uint16)
    # All templates take one band of rows before the next, so that its planes stay cached.
    for first in range(0, rows, band):
        tiles = bounds[first * across : (first + band) * across]
        _coarse(eights, probes.starts, first * eights.stride, across, lowest, tiles)
    return bounds


def fine_bounds(
    fours: Layer, probes: Probes, shape: tuple[int, int], chosen: NDArray[np.int64]
) -> NDArray[np.uint16]:
    """Return the same for some templates, from blocks of 4×4: tighter, for three times the work."""
    rows, across, bounds = _room(shape, len(chosen))
    bases = (np.arange(rows)[:, None] * fours.stride + np.arange(across) * LANES).ravel()
    for first in range(0, len(bases), band := 2 * _BAND_BYTES // LANES):
        part = slice(first, first + band)
        _fine(fours, probes.starts, chosen, bases[part], empty_sums(band), bounds[part])
    return bounds


def _room(shape: tuple[int, int], count: int) -> tuple[int, int, NDArray[np.uint16]]:
    rows, across = -(-shape[0] // TILE_HEIGHT), -(-shape[1] // TILE_WIDTH)
    return rows, across, np.empty((rows * across, count + -count % LANES), np.uint16)


@kernel
def _coarse(
    eights: Layer, starts: NDArray, base: int, across: int, lowest: NDArray, bounds: NDArray
) -> None:
    values, stride, offsets = eights
    rows = len(bounds) // across
    for t in range(len(starts) - 1):
        own = offsets[starts[t] : starts[t + 1]]
        for at in range(0, (rows - 1) * stride + 4 * across, 2 * LANES):
            first, second = _lesser_nibble_sums(values, own, base + at)
            store(lowest, at // 4, least_of_neighbours(first))
            store(lowest, (at + LANES) // 4, least_of_neighbours(second))
        for row in range(rows):
            for column in range(across):
                total = np.uint32(lowest[np.uintp(row * (stride // 4) + column)])
                bounds[np.uintp(row * across + column), np.uintp(t)] = total * 21 // 5


@register_jitable(_nrt=False, forceinline=True)
def _lesser_nibble_sums(values: NDArray, offsets: NDArray, base: int) -> tuple:
    """Return, for two vectors of bytes from `base`, the lesser of each byte's two sums.

    Unaligned loads are what limits scoring, and nibbles need half as many.
    """
    low_left = high_left = low_right = high_right = new_tally()
    for start in range(0, len(offsets), 16):
        left = left_highs = right = right_highs = no_bytes()
        for at in range(start, min(start + 16, len(offsets))):
            place = base + offsets[np.uintp(at)]
            first, second = load(values, place), load(values, place + LANES)
            left, left_highs = add(left, first), add(left_highs, high_nibbles(first))
            right, right_highs = add(right, second), add(right_highs, high_nibbles(second))
        low_left = tally(low_left, low_sums(left, left_highs))
        low_right = tally(low_right, low_sums(right, right_highs))
        high_left, high_right = tally(high_left, left_highs), tally(high_right, right_highs)
    return (
        minimum(totals(low_left), totals(high_left)),
        minimum(totals(low_right), totals(high_right)),
    )


@kernel
def _fine(
    fours: Layer, starts: NDArray, chosen: NDArray, bases: NDArray, sums: NDArray, bounds: NDArray
) -> None:
    values, _, offsets = fours
    for n, t in enumerate(chosen):
        sum_many(values, offsets[starts[t] : starts[t + 1]], bases, sums)
        for tile in range(len(bases)):
            bounds[tile, n] = least(load(sums, tile * LANES))
