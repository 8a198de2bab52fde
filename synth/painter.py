"""Paints flat, striped, rounded or photo-filled blots onto a sheet."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray


class Blot(NamedTuple):
    """A shape and its filling. Lengths are in pixels and angles in radians."""

    x: float
    y: float
    half_width: float
    half_height: float
    angle: float
    red: float  # sRGB from 0 to 1
    green: float
    blue: float
    roundness: float = 0.0  # 0 is a rectangle and 1 an ellipse
    taper: float = 0.0
    wobble: float = 0.0
    softness: float = 1.0  # the width of its edge
    slope_x: float = 0.0  # of brightness, across it
    slope_y: float = 0.0
    bulge: float = 0.0  # how much darker its rim is
    stripes_x: float = 0.0  # contrast
    stripes_y: float = 0.0
    stripe_period: float = 10.0
    grain: float = 0.0  # how far the photo's brightness shades the colour
    photo: float = 0.0  # the share of the photo's own colour
    photo_x: float = 0.0  # the point of the photo at its centre
    photo_y: float = 0.0
    photo_step: float = 1.0  # photo pixels per pixel


def paint(sheet: NDArray[np.uint8], photo: NDArray[np.uint8], blots: list[Blot]) -> None:
    """Paint the blots in order, in place."""
    _paint(sheet, photo, np.array(blots, np.float32))


@njit(inline="always")
def _wave(t: float) -> float:
    """Return nearly cos(2πt), at a fraction of its cost."""
    s = abs(t - np.floor(t) - np.float32(0.5)) * np.float32(2)
    return s * s * (np.float32(6) - np.float32(4) * s) - np.float32(1)


@njit(inline="always")
def _folded(t: float, size: int) -> int:
    """Return an index into a row that repeats mirrored."""
    cycles = t / np.float32(2 * size)
    return int(abs(cycles - np.floor(cycles + np.float32(0.5))) * np.float32(2 * size - 1))


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _paint(sheet: NDArray[np.uint8], photo: NDArray[np.uint8], blots: NDArray[np.float32]) -> None:
    """Cover and shade are worked out a row at a time, in a loop that vectorises."""
    height, width = sheet.shape[:2]
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    cover, shade = np.empty(width, np.float32), np.empty(width, np.float32)
    texels = np.empty(width, np.uint32)
    flat = photo.ravel()
    for blot in blots:
        cx, cy, a, b, angle, red, green, blue, roundness, taper, wobble, softness = blot[:12]
        slope_x, slope_y, bulge, stripes_x, stripes_y, period, grain, own, px, py, step = blot[12:]
        cos, sin = np.cos(angle), np.sin(angle)
        wide = a * (one + abs(taper) + wobble) + softness
        tall = b * (one + wobble) + softness
        reach_x, reach_y = abs(cos) * wide + abs(sin) * tall, abs(sin) * wide + abs(cos) * tall
        phase = px * np.float32(0.37)
        for y in range(max(int(cy - reach_y), 0), min(int(cy + reach_y) + 1, height)):
            dy = np.float32(y) - cy
            left, right = max(-reach_x, -cx), min(reach_x, width - 1 - cx)
            for rate, offset, limit in ((cos, sin * dy, wide), (-sin, cos * dy, tall)):
                if abs(rate) > 1e-3:
                    ends = (-limit - offset) / rate, (limit - offset) / rate
                    left, right = max(left, min(ends)), min(right, max(ends))
            start = max(int(np.ceil(cx + left)), 0)
            count = min(int(np.floor(cx + right)) + 1, width) - start
            for i in range(count):
                dx = np.float32(start + i) - cx
                along, down = cos * dx + sin * dy, cos * dy - sin * dx
                v = down / b
                u = along / (a * max(one + taper * v, np.float32(0.05)))
                u += wobble * _wave(v * np.float32(0.8) + phase)
                v += wobble * _wave(u * np.float32(0.6) - phase)
                radius = np.sqrt(u * u + v * v) + np.float32(1e-6)
                to_rim = (
                    (one - radius)
                    * radius
                    / np.sqrt(u * u / (a * a) + v * v / (b * b) + np.float32(1e-12))
                )
                to_side = min((one - abs(u)) * a, (one - abs(v)) * b)
                inside = to_side + (to_rim - to_side) * roundness
                cover[i] = min(max(inside / softness + half, zero), one)
                bars_x = min(max(_wave(u * a / period) * np.float32(3), -one), one)
                bars_y = min(max(_wave(v * b / period) * np.float32(3), -one), one)
                rim = min(u * u + roundness * v * v, one)
                shade[i] = max(one + slope_x * u + slope_y * v - bulge * rim * rim, zero) * (
                    one + stripes_x * bars_x + stripes_y * bars_y
                )
                row = _folded(py + down * step, photo.shape[0])
                texels[i] = 3 * (row * photo.shape[1] + _folded(px + along * step, photo.shape[1]))
            line = sheet[y, start:]
            for i in range(count):
                if cover[i] > 0:
                    at = texels[i]
                    tone = (one - own) * (
                        np.float32(255) + grain * (np.float32(flat[at + 1]) - np.float32(120))
                    )
                    for c, color in enumerate((red, green, blue)):
                        value = (color * tone + own * np.float32(flat[at + c])) * shade[i]
                        old = np.float32(line[i, c])
                        value = min(max(value, zero), np.float32(255))
                        line[i, c] = np.uint8(old + (value - old) * cover[i] + half)
