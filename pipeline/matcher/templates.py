"""Outlines to search for, from a mesh or from a drawing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Template:
    """One outline, in pixels around its origin.

    Attributes
    ----------
    points : (n, 2) float
        x, y, in order along each stroke and about evenly spaced.
    orientations : (n,) float
        The direction of each point's normal, as `arctan2(y, x)` folded into [0, π).
    strokes : (n,) int
        The stroke that each point lies on; never falls.
    box : (4,) float
        x0, y0, x1, y1. Adding a match's position gives its box along pixel borders.
    keypoints : (k, 2) float
    view
        The yaw, pitch and roll that it was drawn from, in degrees.
    """

    label: str
    points: NDArray[np.float32]
    orientations: NDArray[np.float32]
    strokes: NDArray[np.int32]
    box: NDArray[np.float32]
    keypoints: NDArray[np.float32]
    view: tuple[float, float, float] = (0.0, 0.0, 0.0)
    mirrored: bool = False
