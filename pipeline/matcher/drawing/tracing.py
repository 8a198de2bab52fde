"""Trace a line drawing, a filled silhouette or a transparent cut-out into strokes."""

import os
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.morphology import skeletonize

from pipeline.matcher.drawing.ink import find_ink
from synth.errors import InputError
from synth.images import ImageLike, as_pixels

# The ink is brought to this diagonal, so the lengths below are shares of the drawing's size.
_DIAGONAL = 400
_PEN_RADIUS = 10  # Ink that holds a larger disc is a filled shape, not a line.
_SHORTEST = 12  # Shorter strokes are spurs of the skeleton.
_SMOOTHING = 2.0
MAX_INK = 40  # The total length of the strokes, in diagonals. A detailed drawing has about 10.

_NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))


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
    count, blobs = cv2.connectedComponents(ink)
    pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _PEN_RADIUS + 1,) * 2)
    solid = cv2.morphologyEx(ink, cv2.MORPH_OPEN, pen, borderValue=0) > 0
    is_filled = np.bincount(blobs[solid], minlength=count) > 0.3 * np.bincount(blobs.ravel())
    filled = is_filled[blobs.astype(np.intp)]
    borders, _ = cv2.findContours(filled.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    paths = [np.concatenate([border, border[:1]]).reshape(-1, 2) for border in borders]
    paths += follow(skeletonize((ink > 0) & ~filled))
    return [smoothed(path.astype(np.float64)) for path in paths if len(path) >= _SHORTEST]


def follow(skeleton: NDArray[np.bool_]) -> list[NDArray[np.int64]]:
    """Split a skeleton into paths, going as straight as possible through its junctions."""
    pixels = [(x, y) for y, x in np.argwhere(skeleton).tolist()]
    unvisited = set(pixels)

    def extend(path: list[tuple[int, int]]) -> list[tuple[int, int]]:
        while True:
            (x, y), (behind_x, behind_y) = path[-1], path[max(0, len(path) - 8)]
            steps = [(dx, dy) for dx, dy in _NEIGHBOURS if (x + dx, y + dy) in unvisited]
            if not steps:
                return path
            dx, dy = max(steps, key=lambda s: s[0] * (x - behind_x) + s[1] * (y - behind_y))
            path.append((x + dx, y + dy))
            unvisited.remove(path[-1])

    paths = []
    for start in pixels:
        if start in unvisited:
            unvisited.remove(start)
            path = extend(extend([start])[::-1])
            is_loop = np.abs(np.subtract(path[0], path[-1])).max() <= 2
            paths.append(np.array(path + path[:1] if is_loop else path))
    return paths


def smoothed(path: NDArray[np.float64]) -> NDArray[np.float64]:
    """Take the pixel steps out of a path, leaving its ends where they are."""
    reach = round(3 * _SMOOTHING)
    if np.array_equal(path[0], path[-1]):
        padded = np.pad(path[:-1], ((reach, reach + 1), (0, 0)), "wrap")
    else:
        padded = np.pad(path, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    kernel = cv2.getGaussianKernel(2 * reach + 1, _SMOOTHING).ravel()
    return np.column_stack([np.convolve(axis, kernel, "valid") for axis in padded.T])


_follow, _smoothed = follow, smoothed
