"""Sums of field values under a template: the chamfer score of equation 5, before division."""

from collections.abc import Iterator

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from pipeline.matcher.fields import Fields
from pipeline.matcher.lanes import LANES, add, load, new_tally, store, tally, totals
from pipeline.matcher.probes import Probes
from synth.kernels import kernel_step

_BAND = 128  # So many vectors of sums stay in the first-level cache.


def sum_maps(
    fields: Fields, probes: Probes, row_step: int = 1, first_row: int = 0
) -> Iterator[NDArray[np.uint16]]:
    """Yield each template's (rows, w) sums, with its origin at every pixel of the image.

    The chamfer score is τ · sum / `probes.worst`. With a `row_step`, only every so many rows are
    scored, from `first_row` for the first template and from one further down for each next one.
    """
    height, width = fields.shape
    offsets = fields.offsets(probes.x, probes.y, probes.groups)
    for template in range(len(probes.worst)):
        own = offsets[probes.starts[template] : probes.starts[template + 1]]
        rows = np.arange((first_row + template) % row_step, height, row_step)
        yield _sum_rows(fields.values, own, rows, 0, width)[:, :width]


def sums_near(
    fields: Fields, probes: Probes, template: int, x: int, y: int, radius: int
) -> NDArray[np.uint16]:
    """Return one template's sums at the pixels of the image within `radius` of (x, y)."""
    height, width = fields.shape
    own = slice(*probes.starts[template : template + 2])
    offsets = fields.offsets(probes.x[own], probes.y[own], probes.groups[own])
    rows = np.arange(max(y - radius, 0), min(y + radius + 1, height))
    columns = np.arange(max(x - radius, 0), min(x + radius + 1, width))
    sums = _sum_rows(fields.values, offsets, rows, max(x - radius, 0), len(columns))
    return sums[:, : len(columns)][(rows[:, None] - y) ** 2 + (columns - x) ** 2 <= radius**2]


# The kernels below are the inner loops of all scoring, and are bound by the caches. They add
# four points as bytes before they widen them.


@kernel_step
def _four_from(offsets: NDArray, at: int) -> tuple[int, int, int, int]:
    return offsets[at], offsets[at + 1], offsets[at + 2], offsets[at + 3]


@kernel_step
def _add_four(values: NDArray, base: int, offsets: tuple[int, int, int, int]) -> object:
    first = add(load(values, base + offsets[0]), load(values, base + offsets[1]))
    return add(first, add(load(values, base + offsets[2]), load(values, base + offsets[3])))


@kernel_step
def sum_row(values: NDArray, offsets: NDArray, base: int) -> object:
    """Return the sums over `offsets` for the 32 positions from `base`."""
    so_far = new_tally()
    whole = len(offsets) // 4 * 4
    for at in range(0, whole, 4):
        so_far = tally(so_far, _add_four(values, base, _four_from(offsets, at)))
    for at in range(whole, len(offsets)):
        so_far = tally(so_far, load(values, base + offsets[at]))
    return totals(so_far)


@kernel_step
def sum_two_rows(values: NDArray, offsets: NDArray, base: int, stride: int) -> tuple:
    """Return the sums over `offsets` for the 32 positions from `base`, and for the 32 below."""
    upper = lower = new_tally()
    whole = len(offsets) // 4 * 4
    for at in range(0, whole, 4):
        four = _four_from(offsets, at)
        upper = tally(upper, _add_four(values, base, four))
        lower = tally(lower, _add_four(values, base + stride, four))
    for offset in offsets[whole:]:
        upper = tally(upper, load(values, base + offset))
        lower = tally(lower, load(values, base + stride + offset))
    return totals(upper), totals(lower)


@kernel_step
def sum_many(values: NDArray, offsets: NDArray, bases: NDArray, sums: NDArray) -> None:
    """Write the sums over `offsets` for the 32 positions from each of some rising `bases`.

    Eight points at a time run along many vectors, which the CPU prefetches. For each position that
    is twice as fast as `sum_two_rows`.
    """
    whole = len(offsets) // 8 * 8
    for first in range(0, len(bases), _BAND):
        band, out = bases[first : first + _BAND], sums[first * LANES :]
        for i in range(len(band)):
            store(out, i * LANES, new_tally())
        for at in range(0, whole, 8):
            four, more = _four_from(offsets, at), _four_from(offsets, at + 4)
            for i in range(len(band)):
                so_far = tally(load(out, i * LANES), _add_four(values, band[i], four))
                store(out, i * LANES, tally(so_far, _add_four(values, band[i], more)))
        for offset in offsets[whole:]:
            for i in range(len(band)):
                store(out, i * LANES, tally(load(out, i * LANES), load(values, band[i] + offset)))
        for i in range(len(band)):
            store(out, i * LANES, totals(load(out, i * LANES)))


@register_jitable
def empty_sums(vectors: int) -> NDArray:
    """Return room for the result of `sum_many`, starting on a cache line."""
    space = np.empty((vectors + 1) * LANES, np.uint16)
    return space[-np.int64(space.ctypes.data) % 64 // 2 :][: vectors * LANES]


@njit(nogil=True, cache=True)
def _sum_rows(values: NDArray, offsets: NDArray, rows: NDArray, left: int, width: int) -> NDArray:
    across = -(-width // LANES)
    bases = np.empty(len(rows) * across, np.int64)
    for row in range(len(rows)):
        for column in range(across):
            bases[row * across + column] = rows[row] * values.shape[1] + left + column * LANES
    sums = empty_sums(len(bases))
    sum_many(values, offsets, bases, sums)
    return sums.reshape(len(rows), across * LANES)
