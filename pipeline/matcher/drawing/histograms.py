"""Boundaries in a photo: where the local histograms of lightness, colour and grain change.

A plain gradient is strongest inside fur, foliage and print. Histograms stay the same across such
texture, and change where one surface meets another. This is the idea of the Berkeley detector
(Martin et al. 2004), with the derivative of the histograms' square roots in place of its half
discs, which costs one blur and one gradient for each bin.
"""

import cv2
import numpy as np
from numba import njit
from numpy import float32
from numpy.typing import NDArray

from pipeline.matcher.edges import Edges
from pipeline.matcher.pyramid import resample

_WINDOW = 1.2  # The σ of a histogram's window, in pixels.
_FLOOR = 0.02  # Added to each bin, so that the root does not magnify noise in empty ones.
_GAIN = 2.8  # Brings the border between two plain, different colours to a strength of about 1.
_WEAKEST = 0.15


def _soft_bins(position: NDArray[np.float64], count: int) -> NDArray[np.uint8]:
    """Return (count, 256) tables that share each byte value between its two nearest bins."""
    shares = 1 - np.abs(position.clip(0, count - 1) - np.arange(count)[:, None])
    return np.rint(255 * shares.clip(0)).astype(np.uint8)


_BYTES = np.arange(256.0)
# Lightness, a, b and grain. Colour bins are narrowest near grey, where most of a photo lies.
_BINS = (
    _soft_bins(_BYTES / 255 * 9, 10),
    _soft_bins(3 + 3 * np.tanh((_BYTES - 128) / 25), 7),
    _soft_bins(3 + 3 * np.tanh((_BYTES - 133) / 30), 7),
    _soft_bins(np.log2(_BYTES / 4 + 1), 5),
)


def photo_edges(image: NDArray[np.uint8], width: int, height: int) -> Edges:
    """Return the boundaries of an RGB photo, seen at the given size, with strengths up to 1."""
    # Histograms taken from twice the pixels see the fine texture that shrinking would blur away.
    detail = 2 if image.shape[1] >= 1.5 * width else 1
    lab = cv2.cvtColor(resample(image, detail * width, detail * height), cv2.COLOR_RGB2LAB)
    channels = list(cv2.split(lab))
    grain = cv2.convertScaleAbs(cv2.Laplacian(channels[0], cv2.CV_16S))
    channels.append(cv2.GaussianBlur(grain, (5, 5), 1))
    cosine, sine = np.zeros((2, height, width), np.float32)
    for channel, tables in zip(channels, _BINS, strict=True):
        for table in tables:
            shares = resample(np.asarray(cv2.LUT(channel, table)), width, height)
            if shares.any():
                _add_gradients(cv2.GaussianBlur(shares, (7, 7), _WINDOW), cosine, sine)
    for part in (cosine, sine):
        cv2.GaussianBlur(part, (5, 5), 0.8, part)
    strengths = _GAIN * np.sqrt(cv2.magnitude(cosine, sine))
    y, x = np.nonzero(_ridges(strengths, cosine, sine))
    return tensor_edges(x, y, cosine, sine, np.minimum(strengths[y, x], 1))


def tensor_edges(
    x: NDArray, y: NDArray, cosine: NDArray, sine: NDArray, strengths: NDArray
) -> Edges:
    """Return edges whose normals come from a structure tensor, as gx² - gy² and 2·gx·gy."""
    orientations = np.arctan2(sine[y, x], cosine[y, x]) / 2 % float32(np.pi)
    height, width = cosine.shape
    return Edges((height, width), x.astype(np.int32), y.astype(np.int32), orientations, strengths)


@njit(nogil=True, cache=True, fastmath=True)
def _add_gradients(shares: NDArray, cosine: NDArray, sine: NDArray) -> None:
    """Add the Sobel structure tensor of one bin's root. Only three rows of roots are kept."""
    height, width = shares.shape
    roots = np.empty((3, width), np.float32)
    for y in range(height):
        above, here, below = roots[(y + 1) % 3], roots[(y + 2) % 3], roots[y % 3]
        for x in range(width):
            below[x] = np.sqrt(shares[y, x] * float32(1 / 255) + float32(_FLOOR)) * float32(1 / 8)
        if y < 2:
            continue
        cosines, sines = cosine[y - 1], sine[y - 1]
        for x in range(width - 2):
            falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
            gx = falling + rising + float32(2) * (here[x + 2] - here[x])
            gy = falling - rising + float32(2) * (below[x + 1] - above[x + 1])
            cosines[x + 1] += gx * gx - gy * gy
            sines[x + 1] += float32(2) * gx * gy


@njit(nogil=True, cache=True)
def _ridges(strengths: NDArray, cosine: NDArray, sine: NDArray) -> NDArray:
    """Mark the pixels that are stronger than both neighbours along their normal."""
    height, width = strengths.shape
    marks = np.zeros((height, width), np.bool_)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            here = strengths[y, x]
            if here < _WEAKEST:
                continue
            if abs(cosine[y, x]) > abs(sine[y, x]):
                dx, dy = (1, 0) if cosine[y, x] > 0 else (0, 1)
            else:
                dx, dy = (1, 1) if sine[y, x] > 0 else (1, -1)
            marks[y, x] = here > strengths[y + dy, x + dx] and here >= strengths[y - dy, x - dx]
    return marks
