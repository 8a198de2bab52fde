"""Which triangle each pixel sees.

Most triangles cover a pixel or two, so the cost is in mispredicted branches, not in arithmetic.
Indices are made unsigned, which spares numba its check for negative ones.
"""

import numpy as np
from numpy.typing import NDArray

from synth.kernels import kernel, kernel_step
from synth.scalars import float32, float64, uint64


def rasterize(
    screen: NDArray[np.float64],
    faces: NDArray[np.int32],
    closed: NDArray[np.bool_],
    width: int,
    height: int,
    corners: bool,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return the nearest face at each pixel's centre, and its nearness; that is 0 if there is none.

    Rows are filled span by span, so a long thin triangle costs only its area. Every edge is walked
    from its upper end, so that two faces agree on the edge they share and leave no gap.

    Parameters
    ----------
    screen : (n, 3) float
        x, y and a positive nearness that is linear on screen, such as 1 / Z.
    closed : (faces,) bool
        The faces whose backs need not be drawn.
    corners
        Sample the pixels' corners too. The results are then (2 height + 1, width + 1): odd rows
        hold the centres, and even rows the corners, from the top left one.
    """
    rows, columns = (2 * height + 1, width + 1) if corners else (height, width)
    stretch, lift, stagger = (2.0, 1.0, 0.5) if corners else (1.0, 0.0, 0.0)
    xs, ys = screen[:, 0].copy(), screen[:, 1] * stretch + lift
    kept = np.empty(len(faces) + 1, np.uint32)
    kept = kept[: _list_facing(xs, ys, faces, closed, columns, rows, kept)]
    nearest, nearness = np.empty((rows, columns), np.int32), np.zeros((rows, columns), np.float32)
    _fill(screen, xs, ys, faces, kept, stagger, columns, nearest.ravel(), nearness.ravel())
    return nearest, nearness


@kernel
def _fill(
    screen: NDArray[np.float64],
    xs: NDArray[np.float64],
    ys: NDArray[np.float64],
    faces: NDArray[np.int32],
    kept: NDArray[np.uint32],
    stagger: float,
    columns: int,
    nearest: NDArray[np.int32],
    nearness: NDArray[np.float32],
) -> None:
    right, bottom = float(columns), float(len(nearest) // columns)
    for i in range(len(kept)):
        face = kept[i]
        a, b, c = uint64(faces[face, 0]), uint64(faces[face, 1]), uint64(faces[face, 2])
        a, b = _by_height(a, b, ys)
        b, c = _by_height(b, c, ys)
        a, b = _by_height(a, b, ys)
        xa, xb, xc, ya, yb, yc = xs[a], xs[b], xs[c], ys[a], ys[b], ys[c]
        area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        za = screen[a, 2]
        zb, zc = screen[b, 2] - za, screen[c, 2] - za
        per_x = (zb * (yc - ya) - zc * (yb - ya)) / area
        per_y = (zc * (xb - xa) - zb * (xc - xa)) / area
        long, upper, lower = (xc - xa) / (yc - ya), (xb - xa) / (yb - ya), (xc - xb) / (yc - yb)
        for y in range(int(max(np.ceil(ya), 0.0)), int(min(np.ceil(yc), bottom))):
            shift = stagger * (~y & 1)
            one = xa + (y - ya) * long
            above, below = xa + (y - ya) * upper, xb + (y - yb) * lower
            other = above if y < yb else below
            start = int(min(max(np.ceil(min(one, other) + shift), 0.0), right))
            stop = int(max(min(np.ceil(max(one, other) + shift), right), 0.0))
            row = za + (y - ya) * per_y - (xa + shift) * per_x
            for x in range(start, stop):
                at, z = uint64(y * columns + x), float32(row + x * per_x)
                if z > nearness[at]:
                    nearness[at], nearest[at] = z, face


@kernel_step
def _by_height(a: int, b: int, ys: NDArray[np.float64]) -> tuple[int, int]:
    swap = (a ^ b) * uint64(ys[b] < ys[a])
    return a ^ swap, b ^ swap


@kernel
def _list_facing(
    xs: NDArray[np.float64],
    ys: NDArray[np.float64],
    faces: NDArray[np.int32],
    closed: NDArray[np.bool_],
    columns: int,
    rows: int,
    kept: NDArray[np.uint32],
) -> int:
    """List the faces that may be seen and cross a row, without a branch; return how many."""
    count = uint64(0)
    for face in range(len(faces)):
        a, b, c = uint64(faces[face, 0]), uint64(faces[face, 1]), uint64(faces[face, 2])
        xa, xb, xc, ya, yb, yc = xs[a], xs[b], xs[c], ys[a], ys[b], ys[c]
        area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        top, bottom = np.ceil(min(min(ya, yb), yc)), np.ceil(max(max(ya, yb), yc))
        crosses = max(top, 0.0) < min(bottom, float(rows))
        inside = (min(min(xa, xb), xc) < columns) & (max(max(xa, xb), xc) > -1)
        kept[count] = face
        count += uint64(((area < 0) | ((area > 0) & ~closed[face])) & crosses & inside)
    return count


def to_screen(
    vertices: NDArray[np.float32], fx: float, fy: float, cx: float, cy: float
) -> NDArray[np.float64]:
    """Return x, y and 1 / Z for vertices in a camera's frame."""
    screen = np.empty((len(vertices), 3))
    _project(vertices, fx, fy, cx, cy, screen)
    return screen


@kernel
def _project(
    vertices: NDArray[np.float32], fx: float, fy: float, cx: float, cy: float, screen: NDArray
) -> None:
    for i in range(len(vertices)):
        near = 1.0 / vertices[i, 2]
        screen[i, 0] = vertices[i, 0] * near * fx + cx
        screen[i, 1] = vertices[i, 1] * near * fy + cy
        screen[i, 2] = near


@kernel
def screen_bounds(
    vertices: NDArray[np.float32], fx: float, fy: float, cx: float, cy: float
) -> tuple[float, float, float, float]:
    """Return the least and greatest x and y that vertices in a camera's frame project to."""
    x0 = y0 = np.inf
    x1 = y1 = -np.inf
    for i in range(len(vertices)):
        x, y = float64(vertices[i, 0] / vertices[i, 2]), float64(vertices[i, 1] / vertices[i, 2])
        x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x), max(y1, y)
    return x0 * fx + cx, y0 * fy + cy, x1 * fx + cx, y1 * fy + cy
