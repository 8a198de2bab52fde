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


def cell_channels(planes: Floats, colour: bool = True) -> NDArray[np.uint8]:
    """Return (rows, columns, CHANNELS) for planes that have 3 more pixels on every side.

    Without `colour`, there are only the first `DIRECTIONS` channels.
    """
    return _normalised(_pooled(planes, DIRECTIONS + 3 * colour))


@njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"}, error_model="numpy")
def _normalised(pooled: Floats) -> NDArray[np.uint8]:
    """Return the cells as bytes, with each one's edges measured against the energy around it."""
    depth, rows, columns = pooled.shape
    channels = CHANNELS if depth > DIRECTIONS else DIRECTIONS
    count, pitch, flat = rows * columns, columns + 2, pooled.ravel()
    energy, gains = np.empty((rows + 2) * pitch, np.float32), np.empty(count, np.float32)
    for y in range(rows + 2):
        source, line = flat[min(max(y - 1, 0), rows - 1) * columns :], energy[y * pitch :]
        for x in range(columns):
            total = f32(0)
            for k in range(DIRECTIONS):
                total += source[np.uint64(k * count + x)]
            line[x + 1] = total
        line[0], line[columns + 1] = line[1], line[columns]
    for y in range(rows):
        block, line = energy[y * pitch :], gains[y * columns :]
        for x in range(columns):
            around = block[np.uint64(pitch + x + 1)] * f32(3)
            for v in range(3):
                for u in range(3):
                    around += block[np.uint64(v * pitch + x + u)]
            line[x] = f32(400) / (around * f32(1 / 12) + f32(_FAINT * 0.5))

    # A channel at a time, so that the divisions vectorise.
    cells, light = np.empty((rows, columns, channels), np.uint8), flat[DIRECTIONS * count :]
    for k in range(channels):
        values = flat[(k + (k >= DIRECTIONS)) * count :]
        if k < DIRECTIONS:
            for i in range(count):
                value = values[i] * gains[i]
                values[i] = min(value * f32(400) / (value + f32(220)), f32(255))
        else:
            for i in range(count):
                squashed = values[i] / (abs(values[i]) + f32(0.2) * light[i])
                values[i] = f32(128) + f32(127) * squashed
        for y in range(rows):
            for x in range(columns):
                cells[y, x, k] = np.uint8(values[np.uint64(y * columns + x)])
    return cells


@njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"}, error_model="numpy")
def _pooled(planes: Floats, depth: int) -> Floats:
    """Return each cell's edge strength by direction, then its three mean colours: `depth` in all.

    Every long loop runs along a row of floats without a branch, so that it vectorises.
    """
    _, height, width = planes.shape
    rows, columns, count = (height - 6) // CELL, (width - 6) // CELL, (height - 2) * width - 2
    # The colour structure tensor, as the doubled angle's cosine and sine times the energy.
    cosine, sine = np.empty(count, np.float32), np.empty(count, np.float32)
    cosine[:] = sine[:] = 0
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

    pooled = np.empty((depth, rows, columns), np.float32)
    span = (width + 5) // 8 * 8  # Whole vectors are quicker, though their last lanes go unused.
    votes, line = np.empty(count + 8, np.float32), np.empty(span, np.float32)
    for k in range(depth):
        if k < DIRECTIONS:
            for i in range(count):
                along = f32(2) * (cosine[i] * _COS[k] + sine[i] * _SIN[k])
                votes[i] = max(along - size[i], f32(0))
            source = votes
        else:
            source = planes[k - DIRECTIONS].ravel()[width + 1 :]
        for y in range(rows):
            block = source[y * CELL * width :]
            for i in range(span):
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
