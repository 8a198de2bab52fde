"""How boxes overlap, and which to keep so that each object has one match."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from synth.errors import InputError


def check_top(top: int | None) -> None:
    """Refuse a number of matches that no list can have."""
    if top is not None and top < 1:
        raise InputError(f"top is {top}; it must be 1 or more.")


def iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Return the area that (..., 4) boxes share, over the area that they cover. They broadcast."""
    boxes = np.asarray(first, np.float64), np.asarray(second, np.float64)
    sides = np.minimum(*boxes)[..., 2:] - np.maximum(*boxes)[..., :2]
    shared = np.maximum(sides, 0).prod(axis=-1)
    areas = [(box[..., 2:] - box[..., :2]).prod(axis=-1) for box in boxes]
    return shared / np.where(shared > 0, areas[0] + areas[1] - shared, 1)


def suppress(
    boxes: ArrayLike,
    scores: ArrayLike,
    overlap: float,
    top: int | None = None,
    *,
    labels: ArrayLike | None = None,
    threshold: float = -np.inf,
) -> NDArray[np.intp]:
    """Return the indices of the boxes that survive greedy suppression, best first.

    A box is dropped if it shares more than `overlap` of the smaller one's area with a better box
    that was kept. Of equal scores, the earlier is the better.

    Parameters
    ----------
    boxes : (n, 4) float
        x0, y0, x1, y1.
    top
        Stop after this many.
    labels : (n,), threshold
        If given, a box that scores below `threshold` gives way to its own label only, so that the
        runner-up labels of a place are listed too.
    """
    x0, y0, x1, y1 = np.asarray(boxes, np.float64).reshape(-1, 4).T
    values = np.asarray(scores)
    areas = (x1 - x0) * (y1 - y0)
    rest = np.argsort(-values, kind="stable")
    kept: list[int] = []
    while len(rest) and len(kept) != top:
        best, rest = rest[0], rest[1:]
        kept.append(best)
        width = np.minimum(x1[rest], x1[best]) - np.maximum(x0[rest], x0[best])
        height = np.minimum(y1[rest], y1[best]) - np.maximum(y0[rest], y0[best])
        shared = np.maximum(width, 0) * np.maximum(height, 0)
        dropped = shared > overlap * np.minimum(areas[rest], areas[best])
        if labels is not None:
            names = np.asarray(labels)
            dropped &= (names[rest] == names[best]) | (values[rest] >= threshold)
        rest = rest[~dropped]
    return np.array(kept, np.intp)
