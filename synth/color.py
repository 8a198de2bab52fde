"""Between sRGB and linear light (IEC 61966-2-1)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def to_linear(srgb: ArrayLike) -> NDArray[np.float32]:
    """Return linear light for sRGB values from 0 to 1."""
    value = np.asarray(srgb, np.float32)
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: ArrayLike) -> NDArray[np.float32]:
    """Return sRGB values from 0 to 1 for linear light, clipped."""
    value = np.clip(np.asarray(linear, np.float32), 0, 1)
    return np.where(value <= 0.0031308, value * 12.92, 1.055 * value ** (1 / 2.4) - 0.055)


LINEAR_OF_BYTE = to_linear(np.arange(256) / 255)
BYTE_OF_LINEAR = np.rint(255 * to_srgb(np.linspace(0, 1, 4096))).astype(np.uint8)
