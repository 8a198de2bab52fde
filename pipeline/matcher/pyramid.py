"""Resampled copies of an image, so that templates of a few sizes find objects of any size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_ENLARGED_PIXELS = 4_000_000
_SIZE_TOLERANCE = 1.12  # A template still fits an object that is this much larger or smaller.


@dataclass(frozen=True, eq=False)
class Level:
    """A resampled image, or part of one.

    Attributes
    ----------
    scale
        The original's pixels per pixel of this one, along x and y.
    corner
        The original's pixel at which this one starts.
    """

    image: NDArray[np.uint8]
    scale: tuple[float, float]
    corner: tuple[int, int] = (0, 0)

    def points_to_image(self, points: ArrayLike) -> NDArray[np.float64]:
        """Map (..., 2) points, with pixel centres at whole numbers, into the original."""
        return (np.asarray(points, np.float64) + 0.5) * self.scale - 0.5 + self.corner

    def boxes_to_image(self, boxes: ArrayLike) -> NDArray[np.float64]:
        """Map (..., 4) boxes along pixel borders into the original."""
        return np.asarray(boxes, np.float64) * (2 * self.scale) + 2 * self.corner

    def nearest_pixel(self, point: tuple[float, float]) -> tuple[int, int]:
        """Return the x and y of this image's pixel that is nearest to a point of the original."""
        x, y = (
            min(max(int((at - start + 0.5) / scale), 0), size - 1)
            for at, start, scale, size in zip(
                point, self.corner, self.scale, self.image.shape[1::-1], strict=True
            )
        )
        return x, y


def resample(image: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    """Return the image at another size, without aliasing."""
    # Halving is OpenCV's fast case, and leaves less than an octave for the general one.
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        half = image.shape[1] // 2, image.shape[0] // 2
        image = np.asarray(cv2.resize(image, half, interpolation=cv2.INTER_AREA))
    if image.shape[:2] == (height, width):
        return image
    method = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width, height), interpolation=method))


def build_pyramid(image: NDArray[np.uint8], zooms: Iterable[float]) -> list[Level]:
    """Return a level for each zoom, which is level pixels per image pixel, in the same order."""
    height, width = image.shape[:2]
    sizes = [(max(1, round(width * zoom)), max(1, round(height * zoom))) for zoom in zooms]
    levels = {}
    source = image
    for w, h in sorted(sizes, reverse=True):
        # Each octave is made once, however many levels are drawn from it.
        while source.shape[1] >= 2 * w and source.shape[0] >= 2 * h:
            source = resample(source, source.shape[1] // 2, source.shape[0] // 2)
        levels[w, h] = Level(resample(source, w, h), (width / w, height / h))
    return [levels[size] for size in sizes]


def window(image: NDArray[np.uint8], box: ArrayLike, scale: float, margin: float) -> Level:
    """Return the part of an image round a box, shrunk by `scale`. `margin` is in its own pixels."""
    (height, width), (x0, y0, x1, y1) = image.shape[:2], np.ravel(box).tolist()
    reach = margin * scale
    left, top = int(min(max(x0 - reach, 0), width - 1)), int(min(max(y0 - reach, 0), height - 1))
    right = int(min(max(x1 + reach, left + 1), width))
    bottom = int(min(max(y1 + reach, top + 1), height))
    (level,) = build_pyramid(image[top:bottom, left:right], [1 / scale])
    return Level(level.image, level.scale, (left, top))


def plan_zooms(
    shape: tuple[int, ...],
    template_sizes: tuple[float, float],
    object_sizes: tuple[float, float],
    anchor: float,
) -> list[float]:
    """Return the fewest zooms, `anchor` among them, at which the templates fit every object.

    Parameters
    ----------
    shape
        The image's height and width.
    template_sizes
        The smallest and the largest template, in pixels.
    object_sizes
        The smallest and the largest object to look for, in pixels of the image.
    """
    if 1 / _SIZE_TOLERANCE < anchor < _SIZE_TOLERANCE:
        anchor = 1.0  # Resampling by so little would only blur.
    reach = template_sizes[1] / template_sizes[0] * _SIZE_TOLERANCE**2
    zooms = [anchor]
    finest, coarsest = (template_sizes[end] / object_sizes[end] / anchor for end in (0, 1))
    for ratio, sign in ((finest, 1), (1 / coarsest, -1)):
        if ratio > _SIZE_TOLERANCE:
            steps = math.ceil(math.log(ratio, reach))
            zooms += [anchor * ratio ** (sign * step / steps) for step in range(1, steps + 1)]
    # A very thin image counts as wider, since its fields are mostly border.
    area = max(shape[0] * shape[1], max(shape[:2]) ** 2 / 4)
    limit = max(1.0, math.sqrt(MAX_ENLARGED_PIXELS / area))
    return sorted({min(zoom, limit) for zoom in zooms}, reverse=True)
