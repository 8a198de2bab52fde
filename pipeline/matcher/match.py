"""What a search finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.matcher.templates import Template


@dataclass(frozen=True, eq=False)
class Match:
    """One object, in pixels of the upright image as it was given.

    Attributes
    ----------
    score
        The chosen measure; higher is better.
    box
        x0, y0, x1, y1, along pixel borders.
    position
        Where the template's origin lies. The top left pixel's centre is (0, 0).
    scale
        Image pixels per template pixel.
    outline : (n, 2) float
        The template's points as placed; `strokes` says which of them join up.
    keypoints : (k, 2) float
    view
        The template's yaw, pitch and roll, in degrees.
    values
        Other measures of the same match, by name.
    """

    label: str
    score: float
    box: tuple[float, float, float, float]
    template: int
    position: tuple[float, float]
    scale: float
    outline: NDArray[np.float32] = field(repr=False)
    strokes: NDArray[np.int32] = field(repr=False)
    keypoints: NDArray[np.float32] = field(repr=False)
    view: tuple[float, float, float] = (0.0, 0.0, 0.0)
    mirrored: bool = False
    values: Mapping[str, float] = field(default_factory=dict)


def place_template(
    templates: Sequence[Template],
    index: int,
    score: float,
    position: ArrayLike,
    scale: tuple[float, float],
    box: ArrayLike,
) -> Match:
    """Return the match of a template whose origin is at `position`, scaled along x and y."""
    template = templates[index]
    x, y = np.asarray(position).tolist()
    origin, stretch = np.array([(x, y), scale], np.float32)
    return Match(
        template.label,
        float(score),
        tuple(np.asarray(box).tolist()),
        index,
        (x, y),
        (scale[0] + scale[1]) / 2,
        template.points * stretch + origin,
        template.strokes.copy(),
        template.keypoints * stretch + origin,
        template.view,
        template.mirrored,
    )
