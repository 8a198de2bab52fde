"""Sums of field values under a template: the chamfer score of equation 5, before division."""

from collections.abc import Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.fields import Fields
from pipeline.matcher.lanes import LANES, add, load, new_tally, store, tally, totals
from pipeline.matcher.probes import Probes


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


@njit(nogil=True, cache=True, inline="always")
def add_four(values: NDArray, base: int, i: int, j: int, k: int, m: int) -> object:
    """Return the bytewise sum of the vectors at four offsets from `base`."""
    first = add(load(values, base + i), load(values, base + j))
    return add(first, add(load(values, base + k), load(values, base + m)))


@njit(nogil=True, cache=True, inline="always")
def sum_two_vectors(
    values: NDArray, offsets: NDArray, first: int, last: int, a: int, b: int
) -> tuple:
    p = q = new_tally()
    whole = last - (last - first) % 4
    for at in range(first, whole, 4):
        i, j = offsets[np.uintp(at)], offsets[np.uintp(at + 1)]
        k, m = offsets[np.uintp(at + 2)], offsets[np.uintp(at + 3)]
        p = tally(p, add_four(values, a, i, j, k, m))
        q = tally(q, add_four(values, b, i, j, k, m))
    for at in range(whole, last):
        i = offsets[np.uintp(at)]
        p, q = tally(p, load(values, a + i)), tally(q, load(values, b + i))
    return totals(p), totals(q)


@njit(nogil=True, cache=True, inline="always")
def sum_vectors(
    values: NDArray, offsets: NDArray, first: int, last: int, a: int, b: int, c: int, d: int
) -> tuple:
    """Sum `values` over `offsets[first:last]` for 32 neighbours from each of a, b, c and d.

    This is the inner loop of all scoring. It is bound by loads: the 128 sums stay in registers,
    and four points are added as bytes before they are widened.
    """
    p = q = r = s = new_tally()
    whole = last - (last - first) % 4
    for at in range(first, whole, 4):
        i, j = offsets[np.uintp(at)], offsets[np.uintp(at + 1)]
        k, m = offsets[np.uintp(at + 2)], offsets[np.uintp(at + 3)]
        p = tally(p, add_four(values, a, i, j, k, m))
        q = tally(q, add_four(values, b, i, j, k, m))
        r = tally(r, add_four(values, c, i, j, k, m))
        s = tally(s, add_four(values, d, i, j, k, m))
    for at in range(whole, last):
        i = offsets[np.uintp(at)]
        p, q = tally(p, load(values, a + i)), tally(q, load(values, b + i))
        r, s = tally(r, load(values, c + i)), tally(s, load(values, d + i))
    return totals(p), totals(q), totals(r), totals(s)


@njit(nogil=True, cache=True)
def _sum_rows(values: NDArray, offsets: NDArray, rows: NDArray, left: int, width: int) -> NDArray:
    across = (width + LANES - 1) // LANES
    count = len(rows) * across
    bases = np.zeros(count + 3, np.int64)
    for row in range(len(rows)):
        for column in range(across):
            bases[row * across + column] = rows[row] * values.shape[1] + left + column * LANES
    sums = np.empty(len(bases) * LANES, np.uint16)
    for at in range(0, count, 4):
        a, b, c, d = bases[at], bases[at + 1], bases[at + 2], bases[at + 3]
        p, q, r, s = sum_vectors(values, offsets, 0, len(offsets), a, b, c, d)
        store(sums, at * LANES, p)
        store(sums, (at + 1) * LANES, q)
        store(sums, (at + 2) * LANES, r)
        store(sums, (at + 3) * LANES, s)
    return sums[: count * LANES].reshape(len(rows), across * LANES)
