"""From lines of pixels to smooth paths, and from paths to a template's points."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

_NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
_SMOOTHING = 2.0  # σ, in steps of a path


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


def arc_lengths(path: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return the distance along an (n, 2) path to each of its points."""
    return np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]


def sample_strokes(
    paths: Sequence[NDArray[np.float64]], spacing: float, reach: float
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int32]]:
    """Return a `Template`'s points, orientations and strokes, at most `spacing` apart.

    A point's normal is that of the chord from `reach` behind it to `reach` ahead.
    """
    points, tangents = [], []
    for path in paths:
        arc = arc_lengths(path)
        count = math.ceil(arc[-1] / spacing)
        along = (np.arange(count) + 0.5) * arc[-1] / count + np.array([[-reach], [0], [reach]])
        behind, here, ahead = np.stack([np.interp(along, arc, axis) for axis in path.T], axis=-1)
        points.append(here)
        tangents.append(ahead - behind)
    dx, dy = np.concatenate(tangents).T
    return (
        np.concatenate(points).astype(np.float32),
        (np.arctan2(dx, -dy) % np.pi).astype(np.float32),
        np.repeat(np.arange(len(points), dtype=np.int32), [len(stroke) for stroke in points]),
    )
