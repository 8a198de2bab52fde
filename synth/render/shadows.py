"""What keeps light from a surface, for the `raster` renderer: cast shadows and hollows."""

import numpy as np
from numpy.typing import NDArray

from synth.kernels import finite_kernel, kernel, kernel_step
from synth.model.model import Mesh
from synth.render.coverage import rasterize
from synth.scalars import float32, int32, uint64

Floats = NDArray[np.float32]
Triple = tuple[float, float, float]

_SIDE = 64  # cells of the shadow map: coarse, so that shadows are soft
_MIDDLE = (_SIDE / 2, _SIDE / 2, 1000)  # of the subject, in the map; heights must be positive


def key_light_shares(
    scene: Mesh, closed: NDArray[np.bool_], subject: Mesh, toward: Floats, points: Floats
) -> Floats:
    """Return the share of a light that reaches (3, n) points, resolved around `subject`."""
    into, moved = _light_frame(subject.vertices, toward), np.empty(scene.vertices.shape)
    _move(scene.vertices, into, moved)
    heights = rasterize(moved, scene.faces, closed, _SIDE, _SIDE, False)[1]
    shares = np.ones(points.shape[1], np.float32)
    _shade(heights.ravel(), into.astype(np.float32), points, shares)
    return shares


def _light_frame(vertices: Floats, toward: Floats) -> NDArray[np.float64]:
    """Return the (3, 4) way to the map's column, row and height, all in cells."""
    x, y, z = toward.tolist()
    if abs(y) < 0.9:
        length = float(np.hypot(x, z))
        a, b, c = z / length, 0.0, -x / length
    else:
        length = float(np.hypot(y, z))
        a, b, c = 0.0, z / length, -y / length
    axes = (a, b, c), (z * b - y * c, x * c - z * a, y * a - x * b), (x, y, z)
    low, high = _bounds(vertices, *axes)
    cells = 0.9 * _SIDE / max(high[0] - low[0], high[1] - low[1], 1e-12)
    into = np.empty((3, 4))
    for i, (x, y, z) in enumerate(axes):
        into[i] = x * cells, y * cells, z * cells, _MIDDLE[i] - cells * (low[i] + high[i]) / 2
    return into


@finite_kernel
def _bounds(vertices: Floats, a: Triple, b: Triple, c: Triple) -> tuple[Triple, Triple]:
    """Return how far the vertices reach each way along three axes."""
    u0 = v0 = w0 = 1e300
    u1 = v1 = w1 = -1e300
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        u, v = a[0] * x + a[1] * y + a[2] * z, b[0] * x + b[1] * y + b[2] * z
        w = c[0] * x + c[1] * y + c[2] * z
        u0, v0, w0 = min(u0, u), min(v0, v), min(w0, w)
        u1, v1, w1 = max(u1, u), max(v1, v), max(w1, w)
    return (u0, v0, w0), (u1, v1, w1)


@kernel
def _move(vertices: Floats, into: NDArray[np.float64], moved: NDArray[np.float64]) -> None:
    for i in range(3):
        a, b, c, d = into[i, 0], into[i, 1], into[i, 2], into[i, 3]
        for v in range(len(vertices)):
            moved[v, i] = a * vertices[v, 0] + b * vertices[v, 1] + c * vertices[v, 2] + d


@kernel_step
def _clear(height: float, caster: float) -> float:
    return min(max((height - caster) * float32(0.5), float32(0)), float32(1))


@finite_kernel
def _shade(flat: Floats, into: Floats, points: Floats, shares: Floats) -> None:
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


def hollows(depth: Floats, reach: int, focal: float) -> Floats:
    """Return the share of light that each pixel keeps, given what stands in front around it.

    Neighbours `reach` pixels away are taken in opposite pairs, so a plain slope loses nothing.
    """
    kept = np.ones(depth.shape, np.float32)
    _darken(depth, reach, max(round(reach * 0.5), 1), focal / reach, kept)
    return kept


@finite_kernel
def _darken(depth: Floats, reach: int, slant: int, steepness: float, kept: Floats) -> None:
    (height, width), zero, one = depth.shape, float32(0), float32(1)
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
                per_depth = float32(steepness) / max(z, float32(1e-30))
                rise = max((z - ahead[x]) * per_depth, -one) + max(
                    (z - behind[x]) * per_depth, -one
                )
                lost = float32(0.17) * min(max(rise * float32(0.5), zero), one)
                row[x] -= lost if min(min(z, ahead[x]), behind[x]) > 0 else zero
