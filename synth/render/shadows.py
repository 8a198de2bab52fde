"""What keeps light from a surface, for the `raster` renderer: cast shadows and hollows."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from synth.model.model import Mesh
from synth.render.coverage import rasterize
from synth.scalars import float32, int32, uint64

Floats = NDArray[np.float32]

_SIDE = 64  # cells of the shadow map: coarse, so that shadows are soft


def key_light_shares(
    scene: Mesh, closed: NDArray[np.bool_], subject: Mesh, toward: Floats, points: Floats
) -> Floats:
    """Return the share of a light that reaches (3, n) points, resolved around `subject`."""
    into = _light_frame(subject.vertices, toward.astype(np.float64))
    heights = rasterize(_moved(scene.vertices, into), scene.faces, closed, _SIDE, _SIDE, False)[1]
    return _unshadowed(heights, into.astype(np.float32), points)


@njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"})
def _light_frame(vertices: Floats, toward: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the (3, 4) way to the map's column, row and height, all in cells."""
    into = np.zeros((3, 4))
    x, y, z = toward[0], toward[1], toward[2]
    if abs(y) < 0.9:
        into[0, 0], into[0, 2] = z / np.hypot(x, z), -x / np.hypot(x, z)
    else:
        into[0, 1], into[0, 2] = z / np.hypot(y, z), -y / np.hypot(y, z)
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        into[1, i] = toward[k] * into[0, j] - toward[j] * into[0, k]
        into[2, i] = toward[i]
    low, high = np.empty(3), np.empty(3)
    for i in range(3):
        least, most = 1e300, -1e300
        for v in range(len(vertices)):
            along = (
                into[i, 0] * vertices[v, 0]
                + into[i, 1] * vertices[v, 1]
                + into[i, 2] * vertices[v, 2]
            )
            least, most = min(least, along), max(most, along)
        low[i], high[i] = least, most
    cells = 0.9 * _SIDE / max(high[0] - low[0], high[1] - low[1], 1e-12)
    for i in range(3):
        for j in range(3):
            into[i, j] *= cells
        into[i, 3] = (_SIDE / 2 if i < 2 else 1000) - cells * (low[i] + high[i]) / 2
    return into


@njit(nogil=True, cache=True)
def _moved(vertices: Floats, into: NDArray[np.float64]) -> NDArray[np.float64]:
    moved = np.empty((len(vertices), 3))
    for v in range(len(vertices)):
        x, y, z = vertices[v, 0], vertices[v, 1], vertices[v, 2]
        for i in range(3):
            moved[v, i] = into[i, 0] * x + into[i, 1] * y + into[i, 2] * z + into[i, 3]
    return moved


@njit(inline="always")
def _clear(height: float, caster: float) -> float:
    return min(max((height - caster) * float32(0.5), float32(0)), float32(1))


@njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"})
def _unshadowed(heights: Floats, into: Floats, points: Floats) -> Floats:
    shares, flat = np.ones(points.shape[1], np.float32), heights.ravel()
    for s in range(len(shares)):
        x, y, z = points[0, s], points[1, s], points[2, s]
        u = into[0, 0] * x + into[0, 1] * y + into[0, 2] * z + into[0, 3]
        v = into[1, 0] * x + into[1, 1] * y + into[1, 2] * z + into[1, 3]
        column, row = int32(np.floor(u)), int32(np.floor(v))
        if not (0 <= column < _SIDE - 1 and 0 <= row < _SIDE - 1):
            continue
        # The margin keeps a slanted surface from shadowing itself.
        height = into[2, 0] * x + into[2, 1] * y + into[2, 2] * z + into[2, 3] + float32(3.5)
        at, u, v = row * _SIDE + column, u - float32(column), v - float32(row)
        a, b = _clear(height, flat[uint64(at)]), _clear(height, flat[uint64(at + 1)])
        c, d = (
            _clear(height, flat[uint64(at + _SIDE)]),
            _clear(height, flat[uint64(at + _SIDE + 1)]),
        )
        above, below = a + (b - a) * u, c + (d - c) * u
        shares[s] = above + (below - above) * v
    return shares


@njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"}, error_model="numpy")
def hollows(depth: Floats, reach: int, focal: float) -> Floats:
    """Return the share of light that each pixel keeps, given what stands in front around it.

    Neighbours `reach` pixels away are taken in opposite pairs, so a plain slope loses nothing.
    """
    height, width = depth.shape
    kept = np.ones((height, width), np.float32)
    zero, one, slant = float32(0), float32(1), max(round(reach * 0.5), 1)
    for y in range(reach, height - reach):
        # Only the drawn part of the row is worked on, in a loop that vectorises.
        start, stop = reach, width - reach
        while start < stop and depth[y, start] == 0:
            start += 1
        while start < stop and depth[y, stop - 1] == 0:
            stop -= 1
        here, row = depth[y, start:stop], kept[y, start:stop]
        for dx, dy in ((reach, 0), (0, reach), (slant, slant), (slant, -slant)):
            ahead, behind = depth[y + dy, start + dx :], depth[y - dy, start - dx :]
            for x in range(len(here)):
                z = here[x]
                per_depth = float32(focal / reach) / max(z, float32(1e-30))
                rise = max((z - ahead[x]) * per_depth, -one) + max(
                    (z - behind[x]) * per_depth, -one
                )
                lost = float32(0.17) * min(max(rise * float32(0.5), zero), one)
                row[x] -= lost if min(z, ahead[x], behind[x]) > 0 else zero
    return kept
