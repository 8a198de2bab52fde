"""Paints flat, striped, rounded or photo-filled blots onto a sheet."""

from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from synth.kernels import finite_kernel, kernel_step
from synth.scalars import float32, int32, int64, uint32, uint64

Floats = NDArray[np.float32]
Words = NDArray[np.uint32]

_BATCH = 1024  # pixels that are worked on together, few enough to stay in the first cache
_ZERO, _HALF, _ONE = float32(0), float32(0.5), float32(1)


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
    canvas, source = (cv2.cvtColor(image, cv2.COLOR_RGB2RGBA) for image in (sheet, photo))
    table = np.fromiter(chain.from_iterable(blots), np.float32).reshape(len(blots), -1)
    width = sheet.shape[1]
    work = np.empty((6, _BATCH + width), np.float32)
    packed = np.empty((3, _BATCH + width), np.uint32)
    pixels, texels = (image.view(np.uint32).ravel() for image in (canvas, source))
    _paint(pixels, width, texels, photo.shape[1], table, work, packed)
    cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB, dst=sheet)


@finite_kernel
def _paint(
    canvas: Words,
    width: int,
    photo: Words,
    photo_width: int,
    blots: Floats,
    work: Floats,
    packed: Words,
) -> None:
    """List each blot's pixels in long batches: its rows are too short for vector instructions."""
    height, pixels = len(canvas) // width, packed[2]
    for index in range(len(blots)):
        blot = blots[index]
        cx, cy, a, b, angle = blot[0], blot[1], blot[2], blot[3], blot[4]
        taper, wobble, softness = blot[9], blot[10], blot[11]
        cos, sin = np.cos(angle), np.sin(angle)
        wide, tall = a * (_ONE + abs(taper) + wobble) + softness, b * (_ONE + wobble) + softness
        reach_x, reach_y = abs(cos) * wide + abs(sin) * tall, abs(sin) * wide + abs(cos) * tall
        count, bottom = int64(0), min(int(cy + reach_y) + 1, height)
        for y in range(max(int(cy - reach_y), 0), bottom):
            dy = float32(y) - cy
            left, right = max(-reach_x, -cx), min(reach_x, float32(width - 1) - cx)
            for rate, offset, limit in ((cos, sin * dy, wide), (-sin, cos * dy, tall)):
                if abs(rate) > 1e-3:
                    one, other = (-limit - offset) / rate, (limit - offset) / rate
                    left, right = max(left, min(one, other)), min(right, max(one, other))
            start = max(int(np.ceil(cx + left)), 0)
            length = max(min(int(np.floor(cx + right)) + 1, width) - start, 0)
            for i in range(length):
                at, dx = uint64(count + i), float32(int32(start + i)) - cx
                pixels[at] = y * width + start + i
                work[0, at], work[1, at] = cos * dx + sin * dy, cos * dy - sin * dx
            count += length
            if count >= _BATCH or y == bottom - 1:
                _shape(blot, work, count)
                _fill(blot, work, packed, count, canvas, photo, photo_width)
                count = 0


@kernel_step
def _wave(t: float) -> float:
    """Return nearly cos(2πt), at a fraction of its cost."""
    s = abs(t - np.floor(t) - _HALF) * float32(2)
    return s * s * (float32(6) - float32(4) * s) - _ONE


@kernel_step
def _bars(t: float) -> float:
    return min(max(_wave(t) * float32(3), -_ONE), _ONE)


@kernel_step
def _shape(blot: Floats, work: Floats, count: int) -> None:
    """Fill the last two rows of `work` with cover and shade, from positions in its first two."""
    along, down, us, vs, cover, shade = work[0], work[1], work[2], work[3], work[4], work[5]
    # By index, since unpacking a slice takes numba far longer to compile.
    a, b, roundness, taper, wobble = blot[2], blot[3], blot[8], blot[9], blot[10]
    softness, slope_x, slope_y, bulge = blot[11], blot[12], blot[13], blot[14]
    stripes_x, stripes_y, period, photo_x = blot[15], blot[16], blot[17], blot[20]
    for i in range(count):
        vs[i] = down[i] / b
        us[i] = along[i] / (a * max(_ONE + taper * vs[i], float32(0.05)))
    if wobble:
        phase = photo_x * float32(0.37)
        for i in range(count):
            us[i] += wobble * _wave(vs[i] * float32(0.8) + phase)
            vs[i] += wobble * _wave(us[i] * float32(0.6) - phase)
    for i in range(count):
        u, v = us[i], vs[i]
        radius = np.sqrt(u * u + v * v) + float32(1e-6)
        steepness = np.sqrt(u * u / (a * a) + v * v / (b * b) + float32(1e-12))
        to_rim = (_ONE - radius) * radius / steepness
        to_side = min((_ONE - abs(u)) * a, (_ONE - abs(v)) * b)
        inside = to_side + (to_rim - to_side) * roundness
        cover[i] = min(max(inside / softness + _HALF, _ZERO), _ONE)
    for i in range(count):
        u, v = us[i], vs[i]
        rim = min(u * u + roundness * v * v, _ONE)
        shade[i] = max(_ONE + slope_x * u + slope_y * v - bulge * rim * rim, _ZERO)
    if stripes_x or stripes_y:
        for i in range(count):
            across = stripes_x * _bars(us[i] * a / period)
            shade[i] *= _ONE + across + stripes_y * _bars(vs[i] * b / period)


@kernel_step
def _folded(t: float, size: int) -> int:
    """Return an index into a row that repeats mirrored."""
    cycles = t / float32(2 * size)
    return int32(abs(cycles - np.floor(cycles + _HALF)) * float32(2 * size - 1))


@kernel_step
def _channel(pixel: int, shift: int) -> float:
    return float32(int32(pixel >> uint32(shift) & uint32(255)))


@kernel_step
def _blended(
    old: int, texel: int, shift: int, flat: float, own: float, shade: float, cover: float
) -> int:
    value = min(max((flat + own * _channel(texel, shift)) * shade, _ZERO), float32(255))
    below = _channel(old, shift)
    return uint32(int32(below + (value - below) * cover + _HALF)) << uint32(shift)


@kernel_step
def _fill(
    blot: Floats, work: Floats, packed: Words, count: int, canvas: Words, photo: Words, width: int
) -> None:
    """Blend the blot's colour and photo into the pixels that the last row of `packed` lists."""
    along, down, cover, shade = work[0], work[1], work[4], work[5]
    texels, colors, pixels, height = packed[0], packed[1], packed[2], len(photo) // width
    red, green, blue = blot[5], blot[6], blot[7]
    grain, own, photo_x, photo_y, step = blot[18], blot[19], blot[20], blot[21], blot[22]
    for i in range(count):
        row = _folded(photo_y + down[i] * step, height)
        texels[i] = row * int32(width) + _folded(photo_x + along[i] * step, width)
    for i in range(count):
        texels[i], colors[i] = photo[texels[i]], canvas[pixels[i]]
    for i in range(count):
        old, texel = colors[i], texels[i]
        tone = (_ONE - own) * (float32(255) + grain * (_channel(texel, 8) - float32(120)))
        colors[i] = (
            _blended(old, texel, 0, red * tone, own, shade[i], cover[i])
            | _blended(old, texel, 8, green * tone, own, shade[i], cover[i])
            | _blended(old, texel, 16, blue * tone, own, shade[i], cover[i])
        )
    for i in range(count):
        canvas[pixels[i]] = colors[i]
