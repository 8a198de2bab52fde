"""A turned and scaled crop of an image, about twice as fast as `cv2.warpAffine`."""

from typing import Any

import cv2
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from synth.kernels import kernel, kernel_step
from synth.scalars import int32, uint32, uint64

Point = tuple[float, float]

_BITS = 16  # of a position's fraction


def turned_crop(
    image: NDArray[np.uint8], size: tuple[int, int], centre: Point, across: Point, down: Point
) -> NDArray[np.uint8]:
    """Return a bilinear (height, width, 3) crop. Past the image's edge, the edge is repeated.

    `centre` is the point of the RGB image at the crop's middle. `across` and `down` are the steps
    in the image for one pixel of the crop.
    """
    if min(image.shape[:2]) < 2:
        image = np.pad(image, ((0, 1), (0, 1), (0, 0)), "edge")
    source = np.ascontiguousarray(image).view()
    source.flags.writeable = False  # One compiled version then serves photos and collages.
    packed, work = np.empty(size[::-1], np.uint32), np.empty((6, size[0]), np.uint32)
    _sample(source.ravel(), source.shape[:2], centre, across, down, work, packed)
    rgba = packed.view(np.uint8).reshape(*packed.shape, 4)
    return np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), np.uint8)


def _type_word(typing: Any, data: Any, at: Any) -> Any:
    """Return the four bytes at any index of a byte array, which numba has no words for."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(data)(context, builder, arguments[0])
        word = context.get_value_type(uint32).as_pointer()
        return builder.load(builder.bitcast(builder.gep(array.data, [arguments[1]]), word), align=1)

    return uint32(data, at), build


_word: Any = intrinsic(_type_word)


@kernel_step
def _between(a: int, b: int, share: int) -> int:
    """Mix two bytes at once, those at bits 0 and 16, by `share` / 256."""
    mask = uint32(0x00FF00FF)
    mixed = uint32((a & mask) * uint32(256 - share) + (b & mask) * share + uint32(0x00800080))
    return uint32(mixed >> uint32(8))


@kernel
def _sample(
    data: NDArray[np.uint8],
    shape: tuple[int, int],
    centre: Point,
    across: Point,
    down: Point,
    work: NDArray[np.uint32],
    crop: NDArray[np.uint32],
) -> None:
    """Only the loads are scalar: positions and mixing each have a loop that vectorises."""
    height, width = crop.shape
    line, unit, eight = uint32(3 * shape[1]), float(1 << _BITS), uint32(8)
    last_x, last_y = int32((shape[1] - 1 << _BITS) - 1), int32((shape[0] - 1 << _BITS) - 1)
    dx, dy = int32(round(across[0] * unit)), int32(round(across[1] * unit))
    starts, shares, a, b, c, d = work[0], work[1], work[2], work[3], work[4], work[5]
    for row in range(height):
        u, v = -(width - 1) / 2, row - (height - 1) / 2
        x0 = int32((centre[0] + u * across[0] + v * down[0]) * unit + 128)
        y0 = int32((centre[1] + u * across[1] + v * down[1]) * unit + 128)
        for i in range(width):
            x = min(max(int32(x0 + int32(i) * dx), int32(0)), last_x)
            y = min(max(int32(y0 + int32(i) * dy), int32(0)), last_y)
            starts[i] = int32(y >> _BITS) * int32(line) + int32(x >> _BITS) * 3
            shares[i] = (x >> 8 & 255) | (y & 0xFF00)
        for i in range(width):
            # A right neighbour is read from a byte earlier, so that none is read past the end.
            above, below = uint64(starts[i]), uint64(starts[i]) + uint64(line)
            a[i], b[i] = _word(data, above), _word(data, above + uint64(2)) >> eight
            c[i], d[i] = _word(data, below), _word(data, below + uint64(2)) >> eight
        out = crop[row]
        for i in range(width):
            s, t = uint32(shares[i] & uint32(255)), uint32(shares[i] >> eight)
            red_blue = _between(_between(a[i], b[i], s), _between(c[i], d[i], s), t)
            top = _between(uint32(a[i] >> eight), uint32(b[i] >> eight), s)
            green = _between(top, _between(uint32(c[i] >> eight), uint32(d[i] >> eight), s), t)
            out[i] = red_blue & uint32(0x00FF00FF) | (green & uint32(255)) << eight
