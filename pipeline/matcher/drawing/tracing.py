"""Trace a line drawing, a filled silhouette or a transparent cut-out into strokes."""

import os
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.morphology import skeletonize

from pipeline.matcher.drawing.ink import find_ink
from pipeline.matcher.strokes import follow, smoothed
from synth.errors import InputError
from synth.images import ImageLike, as_pixels

# The ink is brought to this diagonal, so the lengths below are shares of the drawing's size.
_DIAGONAL = 400
_PEN_RADIUS = 10  # Ink that holds a larger disc is a filled shape, not a line.
_SHORTEST = 12  # Shorter strokes are spurs of the skeleton.
MAX_INK = 40  # The total length of the strokes, in diagonals. A detailed drawing has about 10.


@dataclass(frozen=True, eq=False)
class Drawing:
    """Strokes, each (n, 2) x and y, in a box that is centred on 0 and has a diagonal of 1.

    A closed stroke ends with its first point.
    """

    strokes: tuple[NDArray[np.float64], ...]


def trace(image: ImageLike) -> Drawing:
    """Return the middles of a picture's lines and the borders of its filled shapes."""
    name = str(image) if isinstance(image, str | os.PathLike) else "the drawing"
    ink = find_ink(as_pixels(image))
    strokes = _strokes(_normalised(ink)) if ink.any() else []
    if not strokes:
        raise InputError(f"{name}: no outline found. It needs a shape on a plain or clear ground.")
    corners = np.concatenate(strokes)
    low, high = corners.min(axis=0), corners.max(axis=0)
    diagonal = np.hypot(*(high - low))
    if len(corners) > MAX_INK * diagonal:
        raise InputError(
            f"{name}: too busy for a drawing. Give only the outline, on a plain ground."
        )
    return Drawing(tuple((stroke - (low + high) / 2) / diagonal for stroke in strokes))


def _normalised(ink: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Crop the ink and bring it to the working size, with a margin and no line broken."""
    mask = ink.astype(np.uint8) * np.uint8(255)
    x, y, width, height = cv2.boundingRect(mask)
    zoom = _DIAGONAL / np.hypot(width, height)
    size = (max(1, round(width * zoom)), max(1, round(height * zoom)))
    method, least = (cv2.INTER_AREA, 0) if zoom < 1 else (cv2.INTER_LINEAR, 100)
    resized = cv2.resize(mask[y : y + height, x : x + width], size, interpolation=method)
    return np.pad(resized > least, 2).astype(np.uint8)


def _strokes(ink: NDArray[np.uint8]) -> list[NDArray[np.float64]]:
    count, numbered = cv2.connectedComponents(ink)
    blobs = numbered.astype(np.intp)
    pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _PEN_RADIUS + 1,) * 2)
    solid = cv2.morphologyEx(ink, cv2.MORPH_OPEN, pen, borderValue=0) > 0
    is_filled = np.bincount(blobs[solid], minlength=count) > 0.3 * np.bincount(blobs.ravel())
    filled = is_filled[blobs]
    borders, _ = cv2.findContours(filled.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    paths = [np.concatenate([border, border[:1]]).reshape(-1, 2) for border in borders]
    paths += follow(skeletonize((ink > 0) & ~filled))
    return [smoothed(path.astype(np.float64)) for path in paths if len(path) >= _SHORTEST]
