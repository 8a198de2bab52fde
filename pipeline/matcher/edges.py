"""Colour Canny edges with their orientations."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy import float32, int16, int32, uint8, uint32
from numpy.typing import NDArray

_STEP_GAIN = 48  # The gradient filter's response to a sharp step of one grey level.
_TAN_22_5 = 13573  # In units of 2**-15.
_WEAK, _STRONG = 1, 2


@dataclass(frozen=True, eq=False)
class Edges:
    """The edge pixels of an image, in no particular order.

    Attributes
    ----------
    shape
        The image's height and width.
    x, y : (n,) int
    orientations : (n,) float
        The direction of each edge's normal, as `arctan2(y, x)` folded into [0, π].
    strengths : (n,) float
        The height of the sharp step that would give the same gradient, in grey levels.
    """

    shape: tuple[int, int]
    x: NDArray[np.int32]
    y: NDArray[np.int32]
    orientations: NDArray[np.float32]
    strengths: NDArray[np.float32]


def find_edges(image: NDArray[np.uint8], low: float, high: float) -> Edges:
    """Return the Canny edges of an (h, w, 3) image.

    The gradient is a 5×5 Sobel filter, with the border repeated. Each pixel takes both its
    strength and its orientation from its strongest channel. `low` and `high` are the hysteresis
    thresholds, as heights of a sharp step in grey levels.
    """
    height, width, _ = image.shape
    # The kernel is compiled for one kind of array; a read-only one would be a second kind.
    rows = np.require(image, np.uint8, ["C", "W"]).reshape(height, width * 3)
    squared_low, squared_high = (int((_STEP_GAIN * step) ** 2) for step in (low, high))
    span = (width + 4 + 31) // 32 * 32  # A row of one channel, with its border, in whole vectors.
    ring, power = np.zeros((5, 3 * span), np.uint8), np.zeros((3, width + 2), np.int32)
    filtered = np.zeros((4, 3 * span + 4), np.int16)
    gradient = np.empty((2, height, width), np.int16)
    marks = np.zeros((height + 2, width + 2), np.uint8)
    _find_ridges(rows, squared_low, squared_high, ring, filtered, power, gradient, marks)
    found = np.empty(marks.size, np.uint32)
    found = found[: _follow_ridges(marks.ravel(), width + 2, found)]
    x, y = np.empty((2, len(found)), np.int32)
    orientations, strengths = np.empty((2, len(found)), np.float32)
    _describe(found, gradient, x, y, orientations, strengths)
    return Edges((height, width), x, y, orientations, strengths)


def orientation_groups(orientations: NDArray[np.float32], count: int) -> NDArray[np.int32]:
    """Return each orientation's group. Group g is centred on g·π/count."""
    groups = (orientations * np.float32(count / np.pi) + np.float32(0.5)).astype(np.int32)
    groups[groups == count] = 0
    return groups


# The kernels go row by row, so that all but the results stays in the first-level cache. Their
# loops have no branch, and cast each step to its narrowest type, so that LLVM vectorises them.
# Their arrays are made outside, since each kind that numba makes adds to the first run's compiling.
_row_step = register_jitable(_nrt=False)


@_row_step
def _split_channels(row: NDArray, planar: NDArray) -> None:
    width, span = len(row) // 3, len(planar) // 3
    red, green, blue = planar[:span], planar[span:], planar[2 * span :]
    for x in range(width):
        red[x + 2] = row[3 * x]
        green[x + 2] = row[3 * x + 1]
        blue[x + 2] = row[3 * x + 2]
    for channel in (red, green, blue):
        channel[0] = channel[1] = channel[2]
        channel[width + 2] = channel[width + 3] = channel[width + 1]


@_row_step
def _filter_columns(ring: NDArray, y: int, last: int, smooth: NDArray, slope: NDArray) -> None:
    a, b, c = ring[max(y - 2, 0) % 5], ring[max(y - 1, 0) % 5], ring[y % 5]
    d, e = ring[min(y + 1, last) % 5], ring[min(y + 2, last) % 5]
    for x in range(len(a)):
        smooth[x] = int16(a[x]) + int16(e[x]) + 4 * (int16(b[x]) + int16(d[x])) + 6 * int16(c[x])
        slope[x] = int16(e[x]) - int16(a[x]) + 2 * (int16(d[x]) - int16(b[x]))


@_row_step
def _filter_rows(smooth: NDArray, slope: NDArray, gx: NDArray, gy: NDArray) -> None:
    for x in range(len(smooth) - 4):
        gx[x] = smooth[x + 4] - smooth[x] + 2 * (smooth[x + 3] - smooth[x + 1])
        gy[x] = slope[x] + slope[x + 4] + 4 * (slope[x + 1] + slope[x + 3]) + 6 * slope[x + 2]


@_row_step
def _keep_strongest(
    gx: NDArray, gy: NDArray, best_x: NDArray, best_y: NDArray, power: NDArray
) -> None:
    span = (len(gx) - 4) // 3
    green_x, blue_x, green_y, blue_y = gx[span:], gx[2 * span :], gy[span:], gy[2 * span :]
    for x in range(len(best_x)):
        x0, x1, x2, y0, y1, y2 = gx[x], green_x[x], blue_x[x], gy[x], green_y[x], blue_y[x]
        p0, p1, p2 = int32(x0 * x0 + y0 * y0), int32(x1 * x1 + y1 * y1), int32(x2 * x2 + y2 * y2)
        x0, y0, p0 = x1 if p1 > p0 else x0, y1 if p1 > p0 else y0, max(p0, p1)
        best_x[x] = x2 if p2 > p0 else x0
        best_y[x] = y2 if p2 > p0 else y0
        power[x + 1] = max(p0, p2)


@_row_step
def _mark_ridges(
    power: NDArray, y: int, gx: NDArray, gy: NDArray, low: int, high: int, marks: NDArray
) -> None:
    above, here, below = power[(y + 2) % 3], power[y % 3], power[(y + 1) % 3]
    for x in range(len(gx)):
        p, across, down = here[x + 1], abs(int32(gx[x])), abs(int32(gy[x]))
        shallow, rise = int32(across * _TAN_22_5), int32(down << 15)
        level, steep = rise < shallow, rise > int32(shallow + (across << 16))
        diagonal, falling = ~(level | steep), int16(gx[x] ^ gy[x]) >= 0
        ridge = (
            (level & (p > here[x]) & (p >= here[x + 2]))
            | (steep & (p > above[x + 1]) & (p >= below[x + 1]))
            | (diagonal & falling & (p > above[x]) & (p > below[x + 2]))
            | (diagonal & ~falling & (p > above[x + 2]) & (p > below[x]))
        )
        marks[x + 1] = uint8(ridge & (p > int32(low))) + uint8(ridge & (p > int32(high)))


@njit(nogil=True, cache=True)
def _find_ridges(
    rows: NDArray,
    low: int,
    high: int,
    ring: NDArray,
    filtered: NDArray,
    power: NDArray,
    gradient: NDArray,
    marks: NDArray,
) -> None:
    """Fill in the gradient, and mark its weak and strong ridges."""
    height = len(rows)
    smooth, slope, channel_x, channel_y = filtered[0], filtered[1], filtered[2], filtered[3]
    gx, gy = gradient[0], gradient[1]
    for y in range(-2, height + 1):
        if y + 2 < height:
            _split_channels(rows[y + 2], ring[(y + 2) % 5])
        if 0 <= y < height:
            _filter_columns(ring, y, height - 1, smooth, slope)
            _filter_rows(smooth, slope, channel_x, channel_y)
            _keep_strongest(channel_x, channel_y, gx[y], gy[y], power[y % 3])
        if y == height:
            power[y % 3] = 0
        if y > 0:
            _mark_ridges(power, y - 1, gx[y - 1], gy[y - 1], low, high, marks[y])


@njit(nogil=True, cache=True)
def _follow_ridges(marks: NDArray, stride: int, found: NDArray) -> int:
    """List the strong ridge pixels, and the weak ones joined to them; return how many."""
    count = 0
    for at in range(len(marks)):
        found[uint32(count)] = at
        count += marks[at] == _STRONG
    done = 0
    while done < count:
        centre = found[done]
        done += 1
        for step in (-stride - 1, -stride, 1 - stride, -1, 1, stride - 1, stride, stride + 1):
            if marks[uint32(centre + step)] == _WEAK:
                marks[uint32(centre + step)] = _STRONG
                found[count] = centre + step
                count += 1
    return count


@njit(nogil=True, cache=True, error_model="numpy")
def _describe(
    found: NDArray, gradient: NDArray, xs: NDArray, ys: NDArray, gx: NDArray, gy: NDArray
) -> None:
    """Fill in each edge's place, and its orientation and strength in `gx` and `gy`."""
    stride = uint32(gradient.shape[2] + 2)
    for i in range(len(found)):
        y, x = uint32(found[i] // stride - 1), uint32(found[i] % stride - 1)
        xs[i], ys[i], gx[i], gy[i] = x, y, gradient[0, y, x], gradient[1, y, x]
    for i in range(len(gx)):
        across, down = abs(gx[i]), abs(gy[i])
        ratio = min(across, down) / max(across, down)
        series = float32(0)  # The arctangent, good to 2e-5.
        for term in (0.0208351, -0.0851330, 0.1801410, -0.3302995, 0.9998660):
            series = series * ratio * ratio + float32(term)
        angle = float32(np.pi / 2) - series * ratio if down > across else series * ratio
        gx[i] = float32(np.pi) - angle if gx[i] * gy[i] < 0 else angle
        gy[i] = np.sqrt(across * across + down * down) / float32(_STEP_GAIN)
