"""When a match is right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.suppression import iou
from synth.sample import Box


@dataclass(frozen=True)
class Truth:
    """An object that is known to be there. Its box is x0, y0, x1, y1 along pixel borders."""

    label: str
    box: Box


class Detection(Protocol):
    """What is judged: a `Match`, or another matcher's result."""

    @property
    def label(self) -> str: ...
    @property
    def score(self) -> float: ...
    @property
    def box(self) -> Box: ...


@dataclass(frozen=True)
class Overlap:
    """The rule for tight boxes."""

    least: float = 0.4

    def __call__(self, found: Box, true: Box) -> bool:
        return bool(iou(found, true) >= self.least)

    def __str__(self) -> str:
        return f"IoU at least {self.least:g}"


@dataclass(frozen=True)
class LooseSquare:
    """The rule for squares drawn loosely around the object, which no tight box overlaps well."""

    def __call__(self, found: Box, true: Box) -> bool:
        side = _longer_side(true)
        near = math.dist(_centre(found), _centre(true)) <= 0.25 * side
        return near and 0.4 * side <= _longer_side(found) <= 1.3 * side

    def __str__(self) -> str:
        return "centres within 0.25 of the square's side, and a longer side 0.4 to 1.3 of it"


Rule = Overlap | LooseSquare
RULES: dict[str, Rule] = {"iou": Overlap(), "loose": LooseSquare()}


@dataclass(frozen=True, eq=False)
class Outcome:
    """One image's matches, judged, best first.

    Attributes
    ----------
    scores : (matches,) float
    claims : (matches,) int
        The object that each match found, or -1 for a false positive.
    objects
        How many objects the image holds.
    """

    scores: NDArray[np.float64]
    claims: NDArray[np.int64]
    objects: int


def judge(
    matches: Sequence[Detection], truths: Sequence[Truth], rule: Rule, *, by_label: bool = True
) -> Outcome:
    """Give each object to the best-scored match that fits it.

    A second match on the same object is a false positive, as in PASCAL VOC. With `by_label` off,
    a match need only be on the object.
    """
    ranked = sorted(matches, key=lambda match: -match.score)
    claims = np.full(len(ranked), -1, np.int64)
    unclaimed = dict(enumerate(truths))
    for rank, match in enumerate(ranked):
        fitting = [
            (float(iou(match.box, truth.box)), index)
            for index, truth in unclaimed.items()
            if (match.label == truth.label or not by_label) and rule(match.box, truth.box)
        ]
        if fitting:
            _, index = max(fitting)
            claims[rank] = index
            del unclaimed[index]
    return Outcome(np.array([match.score for match in ranked], np.float64), claims, len(truths))


def _centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _longer_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])
