"""The points that the `raster` renderer shades, and how they make up pixels.

Each pixel is sampled at its centre, worth four eighths, and at its four corners. A corner is shaded
only where it sees another surface than the centre does, so smooth outlines cost little more than
one sample a pixel.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from synth.kernels import finite_kernel, kernel, kernel_step
from synth.scalars import float32, int32, int64, uint64

Floats = NDArray[np.float32]

# The columns of a sample. X and Y are in half pixels.
PIXEL, FACE, EIGHTHS, X, Y = range(5)


def plan_samples(
    faces: NDArray[np.int32], nearness: Floats, owners: NDArray[np.uint8], step: float
) -> tuple[NDArray[np.int32], Floats, NDArray[np.uint8]]:
    """Return the (n, 5) samples in the order of their pixels, and each pixel's depth and surface.

    `faces` and `nearness` hold centres and corners, as `rasterize` gives them. A corner is on the
    centre's surface if their nearnesses differ by less than a share `step`.
    """
    height, width = nearness.shape[0] // 2, nearness.shape[1] - 1
    depth, surface = np.zeros((height, width), np.float32), np.zeros((height, width), np.uint8)
    states = np.empty((height, width), np.uint8)
    samples = np.empty((_fill_states(nearness, step, states), 5), np.int32)
    _list_samples(faces, nearness, owners, states, samples, depth, surface)
    return samples, depth, surface


@kernel
def _list_samples(
    faces: NDArray[np.int32],
    nearness: Floats,
    owners: NDArray[np.uint8],
    states: NDArray[np.uint8],
    samples: NDArray[np.int32],
    depth: Floats,
    surface: NDArray[np.uint8],
) -> None:
    (height, width), n = states.shape, uint64(0)
    for y in range(height):
        row, near = states[y], nearness[2 * y + 1]
        for x in range(width):
            state = row[x]
            if state == 0:
                continue
            if state > 15:
                face = faces[uint64(2 * y + 1), x]
                depth[y, x], surface[y, x] = 1 / near[x], owners[uint64(face)]
                _put(samples, n, y * width + x, face, state >> 4, 2 * x, 2 * y)
                n += uint64(1)
            if state & 15:
                for corner in range(4):
                    if state >> corner & 1:
                        u, v = x + (corner & 1), 2 * y + (corner & 2)
                        _put(samples, n, y * width + x, faces[v, u], 1, 2 * u - 1, v - 1)
                        n += uint64(1)


@njit(inline="always")
def _put(
    samples: NDArray[np.int32], n: int, pixel: int, face: int, eighths: int, x: int, y: int
) -> None:
    samples[n, PIXEL], samples[n, FACE], samples[n, EIGHTHS] = pixel, face, eighths
    samples[n, X], samples[n, Y] = x, y


@kernel_step
def _corner(corner: float, centre: float, step: float, bit: int) -> int:
    shared = abs(corner - centre) < step * centre
    return int32(16) if shared else bit if corner > 0 else int32(0)


@kernel
def _fill_states(nearness: Floats, step: float, states: NDArray[np.uint8]) -> int:
    """Write 16 × the eighths of each pixel's centre, plus a bit for each corner to be shaded.

    Return how many samples that makes.
    """
    share = float32(step)
    for y in range(len(states)):
        above, centres, below = nearness[2 * y], nearness[2 * y + 1], nearness[2 * y + 2]
        row = states[y]
        for x in range(len(row)):
            near, right = centres[x], uint64(x + 1)
            row[x] = (
                64 * (near > 0)
                + _corner(above[x], near, share, int32(1))
                + _corner(above[right], near, share, int32(2))
                + _corner(below[x], near, share, int32(4))
                + _corner(below[right], near, share, int32(8))
            )
    total = int64(0)
    for state in states.flat:
        total += (state & 1) + (state >> 1 & 1) + (state >> 2 & 1) + (state >> 3 & 1) + (state > 15)
    return total


def resolve(
    samples: NDArray[np.int32],
    light: Floats,
    size: tuple[int, int],
    byte_of_linear: NDArray[np.uint8],
) -> NDArray[np.uint8]:
    """Return (height, width, 4) sRGB and coverage: the mean of each pixel's (3, n) linear light."""
    color = np.zeros((*size, 4), np.uint8)
    _average(samples, light, byte_of_linear, color.reshape(-1, 4))
    return color


@finite_kernel
def _average(
    samples: NDArray[np.int32],
    light: Floats,
    byte_of_linear: NDArray[np.uint8],
    color: NDArray[np.uint8],
) -> None:
    top = float32(len(byte_of_linear) - 1)
    red = green = blue = eighths = float32(0)
    last = -1
    for s in range(len(samples)):
        # Each sample writes the mean so far, which spares a branch at the end of each pixel.
        pixel, weight = samples[s, PIXEL], float32(samples[s, EIGHTHS])
        same, last = float32(pixel == last), pixel
        eighths = eighths * same + weight
        red = red * same + weight * light[0, s]
        green = green * same + weight * light[1, s]
        blue = blue * same + weight * light[2, s]
        gain, at = top / eighths, uint64(pixel)
        color[at, 0] = byte_of_linear[_level(red * gain, top)]
        color[at, 1] = byte_of_linear[_level(green * gain, top)]
        color[at, 2] = byte_of_linear[_level(blue * gain, top)]
        color[at, 3] = int32(eighths * float32(255 / 8))


@kernel_step
def _level(value: float, top: float) -> int:
    # Clipped as an integer, so that not even a NaN can read outside the table.
    return uint64(max(min(int64(min(value, top) + float32(0.5)), int64(top)), 0))
