"""How the colours inside a candidate separate from those around it."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_BINS = 8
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
    colors = np.empty((3, count), np.float32)
    for c in range(3):
        for y in range(side):
            upper, lower, out = (
                planes[c, 3 + 2 * y, 3:],
                planes[c, 4 + 2 * y, 3:],
                colors[c, y * side :],
            )
            for x in range(side):
                out[x] = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
    light, red, yellow = colors[0], colors[1], colors[2]
    mean = f32(0)
    for i in range(count):
        mean += light[i] * inside[i]
    for i in range(count):
        red[i], yellow[i] = red[i] / light[i], yellow[i] / light[i]
        light[i] = f32(2) * (light[i] - mean) / (light[i] + mean)

    # Bins are fine near the inside's colour and coarse far from it.
    bins = np.zeros(count, np.uint32)
    for c in range(3):
        values, centre = colors[c], f32(0)
        for i in range(count):
            centre += values[i] * inside[i]
        for i in range(count):
            offset = values[i] - centre
            place = f32(_BINS / 2) * (f32(1) + offset / (abs(offset) + _SPREAD[c]))
            bins[i] = bins[i] * np.uint32(_BINS + 1) + np.uint32(np.int32(place))
    pad = (_BINS + 1) ** 2
    histograms = np.zeros((2, (_BINS + 1) ** 3 + 2 * pad), np.float32)
    for i in range(count):
        histograms[0, bins[i] + np.uint32(pad)] += inside[i]
        histograms[1, bins[i] + np.uint32(pad)] += outside[i]
    flat = histograms.ravel()
    for stride in (1, _BINS + 1, pad):
        before = flat.copy()
        middle, after, target = before[stride:], before[2 * stride :], flat[stride:]
        for i in range(len(after)):
            target[i] = middle[i] + f32(0.25) * (before[i] + after[i])
    own, other = histograms[0, pad:], histograms[1, pad:]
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
