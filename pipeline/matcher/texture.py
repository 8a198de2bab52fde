"""Drops the edges of texture, in which every template would find a good score."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.edges import Edges

_CELL = 4  # An edge's surroundings are its own cell of this many pixels square, and the 8 round it.


def drop_texture(edges: Edges, crowding: float) -> Edges:
    """Return the edges that stand out from their surroundings.

    An edge stays if the strengths in the 12×12 pixels round it add up to no more than `crowding`
    straight lines of its own strength would. So a lone line stays however faint, and so does a
    strong outline against fine clutter.
    """
    arrays = edges.x, edges.y, edges.orientations, edges.strengths
    return Edges(edges.shape, *_standing_out(*arrays, *edges.shape, 3.0 * _CELL * crowding))


@njit(nogil=True, cache=True)
def _standing_out(
    xs: NDArray,
    ys: NDArray,
    angles: NDArray,
    strengths: NDArray,
    height: int,
    width: int,
    most: float,
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    stride = width // _CELL + 3
    cells = np.zeros((height // _CELL + 3) * stride + 2, np.float32)
    for i in range(len(xs)):
        cells[np.uintp((ys[i] // _CELL + 1) * stride + xs[i] // _CELL + 1)] += strengths[i]
    for step in (1, stride):
        ahead, further = cells[step:], cells[2 * step :]
        summed = np.zeros_like(cells)
        for at in range(len(further)):
            summed[at] = cells[at] + ahead[at] + further[at]
        cells = summed
    kept = np.empty_like(xs), np.empty_like(ys), np.empty_like(angles), np.empty_like(strengths)
    count = 0
    for i in range(len(xs)):  # Every edge is written, to spare a branch that cannot be predicted.
        to = np.uintp(count)
        kept[0][to], kept[1][to], kept[2][to], kept[3][to] = xs[i], ys[i], angles[i], strengths[i]
        count += cells[np.uintp(ys[i] // _CELL * stride + xs[i] // _CELL)] <= most * strengths[i]
    return kept[0][:count], kept[1][:count], kept[2][:count], kept[3][:count]
