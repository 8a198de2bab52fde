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
    height, width = edges.shape
    cells = np.zeros((height // _CELL + 3, width // _CELL + 3), np.float32)
    _add_to_cells(edges.x, edges.y, edges.strengths, cells)
    columns = cells[:-2] + cells[1:-1] + cells[2:]
    around = columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:]
    kept = np.empty(len(edges.x), np.intp)
    kept = kept[
        : _list_strong(edges.x, edges.y, edges.strengths, around, 3.0 * _CELL * crowding, kept)
    ]
    return Edges(
        edges.shape, edges.x[kept], edges.y[kept], edges.orientations[kept], edges.strengths[kept]
    )


@njit(nogil=True, cache=True)
def _add_to_cells(xs: NDArray, ys: NDArray, strengths: NDArray, cells: NDArray) -> None:
    for i in range(len(xs)):
        cells[np.uintp(ys[i] // _CELL + 1), np.uintp(xs[i] // _CELL + 1)] += strengths[i]


@njit(nogil=True, cache=True)
def _list_strong(
    xs: NDArray, ys: NDArray, strengths: NDArray, around: NDArray, most: float, kept: NDArray
) -> int:
    count = 0
    for i in range(len(xs)):
        kept[np.uintp(count)] = i  # Written either way, to spare a branch that cannot be predicted.
        count += around[np.uintp(ys[i] // _CELL), np.uintp(xs[i] // _CELL)] <= most * strengths[i]
    return count
