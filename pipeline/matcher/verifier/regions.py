"""How the colours inside a candidate separate from those around it."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_BINS = 8
_PAD = (_BINS + 1) ** 2  # empty bins at each end of a histogram, for its blur to run into
_LENGTH = (_BINS + 1) ** 3 + 2 * _PAD
_SPREAD = np.array([0.3, 0.09, 0.09], np.float32)  # of lightness and tints, within one object
f32 = np.float32


@njit(nogil=True, cache=True, fastmath={"nnan", "ninf", "nsz"}, error_model="numpy")
def region_maps(
    planes: Floats, inside: Floats, outside: Floats, likeness: NDArray, shading: NDArray
) -> None:
    """Fill two maps of a square crop, whose planes have 3 more pixels on every side.

    `likeness` has half the crop's resolution. It is the chance that a pixel's colour comes from the
    crop's own histogram under the weights `inside`, rather than the one under `outside`. No colour
    is favoured, so it serves any object. `shading` is each cell's lightness against the inside's.
    """
    side = (planes.shape[1] - 6) // 2
    count = side * side
    colors = np.empty(3 * count, np.float32)
    for c in range(3):
        for y in range(side):
            upper, lower = planes[c, 3 + 2 * y, 3:], planes[c, 4 + 2 * y, 3:]
            out = colors[c * count + y * side :]
            for x in range(side):
                out[x] = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
    light, red, yellow = colors, colors[count:], colors[2 * count :]
    mean = f32(0)
    for i in range(count):
        mean += light[i] * inside[i]
    for i in range(count):
        red[i], yellow[i] = red[i] / light[i], yellow[i] / light[i]
        light[i] = f32(2) * (light[i] - mean) / (light[i] + mean)

    # Bins are fine near the inside's colour and coarse far from it.
    bins = np.empty(count, np.uint32)
    bins[:] = 0
    for c in range(3):
        values, centre = colors[c * count :], f32(0)
        for i in range(count):
            centre += values[i] * inside[i]
        for i in range(count):
            offset = values[i] - centre
            place = f32(_BINS / 2) * (f32(1) + offset / (abs(offset) + _SPREAD[c]))
            bins[i] = bins[i] * np.uint32(_BINS + 1) + np.uint32(np.int32(place))
    # The inside's histogram and the outside's lie end to end, and each blur is into a spare copy.
    before, blurred = np.empty(2 * _LENGTH, np.float32), np.empty(2 * _LENGTH, np.float32)
    before[:] = blurred[:] = 0
    for i in range(count):
        before[bins[i] + np.uint32(_PAD)] += inside[i]
        before[bins[i] + np.uint32(_LENGTH + _PAD)] += outside[i]
    for stride in (1, _BINS + 1, _PAD):
        middle, after, target = before[stride:], before[2 * stride :], blurred[stride:]
        for i in range(len(after)):
            target[i] = middle[i] + f32(0.25) * (before[i] + after[i])
        before, blurred = blurred, before
    own, other = before[_PAD:], before[_LENGTH + _PAD :]
    for i in range(count):
        likeness[i] = np.uint8(
            f32(255) * own[bins[i]] / (own[bins[i]] + other[bins[i]] + f32(0.004))
        )
    for y in range(side // 2):
        for x in range(side // 2):
            i = 2 * (y * side + x)
            total = light[i] + light[i + 1] + light[i + side] + light[i + side + 1]
            shading[y * (side // 2) + x] = np.uint8(
                f32(128) + f32(127) * total / (abs(total) + f32(0.8))
            )
