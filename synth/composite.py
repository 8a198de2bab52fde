"""A render laid over its background, then spoilt as a camera would spoil it."""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from synth.kernels import kernel
from synth.render.layers import Window
from synth.scalars import int32, uint32, uint64
from synth.settings import SceneSettings

Image = NDArray[np.uint8]

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]


def lay_over(image: Image, color: Image, window: Window) -> None:
    """Blend a window of RGBA colour into an RGB image, in place."""
    _blend(image, color, window[0], window[1])


def photograph(image: Image, scene: SceneSettings, rng: np.random.Generator) -> Image:
    """Return the image after random blur, white balance, gamma, haze, noise and compression."""
    blur, noise, haze, is_grey, is_jpeg, quality = rng.random(6).tolist()
    if (sigma := blur * blur * scene.blur) > 0.3:
        side = 2 * math.ceil(2 * sigma) + 1
        image = np.asarray(cv2.GaussianBlur(image, (side, side), sigma))
    warm, green, gamma = rng.normal(0, scene.color_shift, 3) * (0.06, 0.025, 0.17)
    gains = np.exp(np.array([warm, green, -warm], np.float32))
    floor = haze**6 * 0.2 * min(scene.color_shift, 2)
    curves = 255 * (floor + (1 - floor) * (_LEVELS * gains) ** np.float32(math.exp(gamma)))
    grain = _grain()
    start = int(rng.integers(len(grain) // 2))
    tones = np.minimum(curves, 1000).T.astype(np.int16, order="C")
    rows, image = image.reshape(len(image), -1), np.empty_like(image, order="C")
    strength, toned = round(noise**2 * scene.noise * 8), np.empty(rows.shape[1], np.int16)
    _develop(rows, tones, grain, start, strength, toned, image.reshape(rows.shape))
    if is_grey < scene.grey:
        image = np.asarray(
            cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        )
    if is_jpeg < scene.jpeg:
        options = (cv2.IMWRITE_JPEG_QUALITY, round(50 + 45 * quality))
        packed = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1]
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR_RGB))
    return image


@cache
def _grain() -> NDArray[np.int8]:
    """Return normal noise with deviation 32. Reading it beats drawing each image's noise anew."""
    return np.clip(np.random.default_rng(0).normal(0, 32, 2**19), -127, 127).astype(np.int8)


@kernel
def _blend(image: Image, color: Image, x0: int, y0: int) -> None:
    for y in range(color.shape[0]):
        row, over = image[y0 + y, x0:], color[y]
        for x in range(len(over)):
            alpha = uint32(over[x, 3])
            if alpha > 0:
                for c in range(3):
                    mixed = uint32(over[x, c] * alpha + row[x, c] * (255 - alpha) + 127)
                    row[x, c] = mixed // uint32(255)


@kernel
def _develop(
    rows: Image,
    curves: NDArray[np.int16],
    grain: NDArray[np.int8],
    start: int,
    strength: int,
    toned: NDArray[np.int16],
    developed: Image,
) -> None:
    """Apply (3, 256) tone curves and add noise of deviation `strength` / 8.

    The look-ups have a loop of their own, so that the noise is added with vector instructions.
    """
    height, width, gain = len(rows), len(toned) // 3, int32(strength)
    red, green, blue = curves[0], curves[1], curves[2]
    for y in range(height):
        # Rows start at scattered places, so that no image is large enough to show a repeat.
        start = (start * 1103515245 + 12345) % (len(grain) // 2)
        source, target, noise = rows[y], developed[y], grain[start:]
        for x in range(width):
            i, j, k = uint64(3 * x), uint64(3 * x + 1), uint64(3 * x + 2)
            toned[i], toned[j], toned[k] = red[source[i]], green[source[j]], blue[source[k]]
        for n in range(3 * width):
            value = int32(toned[n] + (int32(noise[n] * gain + 128) >> 8))
            target[n] = min(max(value, int32(0)), int32(255))
