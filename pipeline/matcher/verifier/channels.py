"""What the verifier sees of an image: edge directions and colour, cell by cell."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]

CELL = 4  # pixels
DIRECTIONS = 6
CHANNELS = DIRECTIONS + 2  # and two of colour

_ANGLES = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS  # doubled, so that polarity drops out
_COS, _SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
# A pixel counts toward its own cell and the nearer neighbour, so a small shift changes little.
_TENT = np.array([1, 3, 5, 7, 7, 5, 3, 1], np.float32) / 32
_FAINT = 0.35  # Contrast is not raised beyond that of noise.
f32 = np.float32


@njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"}, error_model="numpy")
def sample_planes(
    image: NDArray[np.uint8], x0: float, y0: float, step: float, height: int, width: int
) -> Floats:
    """Return (3, height, width): lightness, red against green, and yellow against blue.

    Pixel (column, row) is read bilinearly at (x0, y0) + step × (column, row), and the image's
    border repeats outward. Values are square roots, which evens out contrast in shade and in light.
    """
    rows, columns = image.shape[:2]
    left, right = np.empty(width, np.uint32), np.empty(width, np.uint32)
    share = np.empty(width, np.float32)
    x_first = min(max(int(np.floor(x0)), 0), columns - 1)
    x_stop = min(max(int(np.floor(x0 + step * width)) + 2, x_first + 1), columns)
    for i in range(width):
        x = min(max(x0 + step * i, 0.0), columns - 1.0)
        left[i], right[i] = 3 * (int(x) - x_first), 3 * (min(int(x) + 1, columns - 1) - x_first)
        share[i] = x - int(x)
    flat = image.ravel()
    span = 3 * (x_stop - x_first)
    line = np.empty(span, np.float32)
    planes = np.empty((3, height, width), np.float32)
    for j in range(height):
        y = min(max(y0 + step * j, 0.0), rows - 1.0)
        above = flat[3 * (int(y) * columns + x_first) :]
        below = flat[3 * (min(int(y) + 1, rows - 1) * columns + x_first) :]
        down = f32(y - int(y))
        for i in range(span):
            line[i] = f32(above[i]) + (f32(below[i]) - f32(above[i])) * down
        for i in range(width):
            for c in range(3):
                first = line[left[i] + np.uint32(c)]
                planes[c, j, i] = first + (line[right[i] + np.uint32(c)] - first) * share[i]
    one, two, three = planes[0].ravel(), planes[1].ravel(), planes[2].ravel()
    for i in range(height * width):
        red, green = np.sqrt(one[i] + f32(8)), np.sqrt(two[i] + f32(8))
        blue = np.sqrt(three[i] + f32(8))
        one[i] = f32(0.3) * red + f32(0.5) * green + f32(0.2) * blue
        two[i] = f32(2) * (red - green)
        three[i] = f32(0.5) * (red + green) - blue
    return planes


@njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"}, error_model="numpy")
def cell_channels(planes: Floats) -> NDArray[np.uint8]:
    """Return (rows, columns, CHANNELS) for planes that have 3 more pixels on every side."""
    rows, columns = (planes.shape[1] - 6) // CELL, (planes.shape[2] - 6) // CELL
    pooled = _pooled(planes, rows, columns)
    energy = np.zeros((rows + 2, columns + 2), np.float32)
    for k in range(DIRECTIONS):
        for y in range(rows):
            for x in range(columns):
                energy[y + 1, x + 1] += pooled[k, y, x]
    energy[0], energy[-1] = energy[1], energy[-2]
    energy[:, 0], energy[:, -1] = energy[:, 1], energy[:, -2]

    cells = np.empty((rows, columns, CHANNELS), np.uint8)
    for y in range(rows):
        for x in range(columns):
            around = energy[y + 1, x + 1] * f32(3)
            for v in range(3):
                for u in range(3):
                    around += energy[y + v, x + u]
            gain = f32(400) / (around * f32(1 / 12) + f32(_FAINT * 0.5))
            for k in range(DIRECTIONS):
                value = pooled[k, y, x] * gain
                cells[y, x, k] = np.uint8(min(value * f32(400) / (value + f32(220)), f32(255)))
            light = pooled[DIRECTIONS, y, x]
            for k in range(2):
                tint = pooled[DIRECTIONS + 1 + k, y, x]
                squashed = tint / (abs(tint) + f32(0.2) * light)
                cells[y, x, DIRECTIONS + k] = np.uint8(f32(128) + f32(127) * squashed)
    return cells


@njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"}, error_model="numpy")
def _pooled(planes: Floats, rows: int, columns: int) -> Floats:
    """Return each cell's edge strength by direction, then its three mean colours.

    Every long loop runs along a row of floats without a branch, so that it vectorises.
    """
    width = planes.shape[2]
    count = planes.shape[1] * width - 2 * width - 2
    # The colour structure tensor, as the doubled angle's cosine and sine times the energy.
    cosine, sine = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for c in range(3):
        flat = planes[c].ravel()
        left, right, up, down = flat[width:], flat[width + 2 :], flat[1:], flat[2 * width + 1 :]
        for i in range(count):
            dx, dy = right[i] - left[i], down[i] - up[i]
            cosine[i] += dx * dx - dy * dy
            sine[i] += f32(2) * dx * dy
    size = np.empty(count, np.float32)
    for i in range(count):
        strength = np.sqrt(np.sqrt(cosine[i] * cosine[i] + sine[i] * sine[i] + f32(1e-12)))
        size[i], cosine[i], sine[i] = strength, cosine[i] / strength, sine[i] / strength

    pooled = np.empty((DIRECTIONS + 3, rows, columns), np.float32)
    votes, line = np.empty(count, np.float32), np.empty(width - 2, np.float32)
    for k in range(DIRECTIONS + 3):
        if k < DIRECTIONS:
            for i in range(count):
                along = f32(2) * (cosine[i] * _COS[k] + sine[i] * _SIN[k])
                votes[i] = max(along - size[i], f32(0))
            source = votes
        else:
            source = planes[k - DIRECTIONS].ravel()[width + 1 :]
        for y in range(rows):
            block = source[y * CELL * width :]
            for i in range(width - 2):
                total = f32(0)
                for tap in range(8):
                    total += _TENT[tap] * block[np.uint64(i + tap * width)]
                line[i] = total
            for x in range(columns):
                total = f32(0)
                for tap in range(8):
                    total += _TENT[tap] * line[np.uint64(x * CELL + tap)]
                pooled[k, y, x] = total
    return pooled
