"""Which triangle each pixel sees."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(nogil=True, cache=True, error_model="numpy")
def rasterize(
    screen: NDArray[np.float64], faces: NDArray[np.int32], width: int, height: int, shift: float
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return the nearest face at each point of a grid, or -1, and its nearness, or 0.

    `screen` is (n, 3): x, y and a positive nearness that is linear on screen, such as 1 / Z. Grid
    point (column, row) lies at (column - shift, row - shift). Rows are filled span by span, so a
    long thin triangle costs only its area. Every edge is walked from its upper end, so that two
    faces agree on the edge they share and leave no gap.
    """
    nearest = np.full((height, width), -1, np.int32)
    nearness = np.zeros((height, width), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ya, yb, yc = screen[a, 1] + shift, screen[b, 1] + shift, screen[c, 1] + shift
        top = max(np.ceil(min(ya, yb, yc)), 0.0)
        bottom = min(np.ceil(max(ya, yb, yc)), height)
        if not top < bottom:
            continue
        xa, xb, xc = screen[a, 0] + shift, screen[b, 0] + shift, screen[c, 0] + shift
        if not max(np.ceil(min(xa, xb, xc)), 0.0) < min(np.ceil(max(xa, xb, xc)), width):
            continue
        if yb < ya:
            a, b, xa, xb, ya, yb = b, a, xb, xa, yb, ya
        if yc < yb:
            b, c, xb, xc, yb, yc = c, b, xc, xb, yc, yb
        if yb < ya:
            a, b, xa, xb, ya, yb = b, a, xb, xa, yb, ya
        area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        if area == 0:
            continue
        za = screen[a, 2]
        zb, zc = screen[b, 2] - za, screen[c, 2] - za
        per_x = (zb * (yc - ya) - zc * (yb - ya)) / area
        per_y = (zc * (xb - xa) - zb * (xc - xa)) / area
        long, upper, lower = (xc - xa) / (yc - ya), (xb - xa) / (yb - ya), (xc - xb) / (yc - yb)
        for y in range(int(top), int(bottom)):
            one = xa + (y - ya) * long
            other = xa + (y - ya) * upper if y < yb else xb + (y - yb) * lower
            start = max(np.ceil(min(one, other)), 0.0)
            stop = min(np.ceil(max(one, other)), width)
            row = za + (y - ya) * per_y - xa * per_x
            for x in range(int(start), int(stop)):
                z = np.float32(row + x * per_x)
                if z > nearness[y, x]:
                    nearness[y, x] = z
                    nearest[y, x] = face
    return nearest, nearness


@njit(nogil=True, cache=True, error_model="numpy")
def to_screen(
    vertices: NDArray[np.float32], fx: float, fy: float, cx: float, cy: float
) -> NDArray[np.float64]:
    """Return x, y and 1 / Z for vertices in a camera's frame."""
    screen = np.empty((len(vertices), 3))
    for i in range(len(vertices)):
        near = 1.0 / vertices[i, 2]
        screen[i, 0] = vertices[i, 0] * near * fx + cx
        screen[i, 1] = vertices[i, 1] * near * fy + cy
        screen[i, 2] = near
    return screen


@njit(nogil=True, cache=True, error_model="numpy")
def screen_bounds(
    vertices: NDArray[np.float32], fx: float, fy: float, cx: float, cy: float
) -> tuple[float, float, float, float]:
    """Return the least and greatest x and y that vertices in a camera's frame project to."""
    x0 = y0 = np.inf
    x1 = y1 = -np.inf
    for i in range(len(vertices)):
        x, y = vertices[i, 0] / vertices[i, 2], vertices[i, 1] / vertices[i, 2]
        x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x), max(y1, y)
    return x0 * fx + cx, y0 * fy + cy, x1 * fx + cx, y1 * fy + cy
