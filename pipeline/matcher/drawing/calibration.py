"""Turn a cost into a score that means the same for every drawing, size and background."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.drawing.variants import Variant
from pipeline.matcher.templates import Template


@dataclass(frozen=True)
class Calibration:
    """A match's merit is 1 - cost / chance + prior, and its score is that over `unit`.

    Small and stretched outlines have more ways to fit by luck, which the prior makes up for. The
    defaults leave the plain cost: a score of 1 is then a cost of 0.5.
    """

    size_bonus: float = 0.0
    stretch_penalty: float = 0.0
    unit: float = 0.5

    @classmethod
    def of(cls, variants: Sequence[Variant]) -> Self:
        """Return the calibration under which clutter scores 1 in about one photo in ten.

        Clutter fits an outline more easily the less it turns, the more of it is upright or level,
        and the more variants are tried. The constants were fitted to the false matches of 15 plain
        shapes and letters in background photos.
        """
        turns = np.mean([_turns(variant.template) for variant in variants])
        upright = max(np.cos(4 * variant.template.orientations).mean() for variant in variants)
        unit = 0.42 * (1 + turns) ** -0.43 * math.exp(0.13 * upright) * len(variants) ** 0.035
        return cls(size_bonus=0.05, stretch_penalty=0.3, unit=float(unit))

    def prior(self, size: float, aspect: float) -> float:
        """Return what a match's size and aspect add to its merit."""
        return self.size_bonus * math.log(size) - self.stretch_penalty * math.log(aspect) ** 2

    def scores(self, candidates: NDArray[np.void], costs: NDArray) -> NDArray[np.float64]:
        """Return the scores of `CANDIDATE`s that pay these costs per point."""
        return (1 - costs / candidates["chance"] + candidates["prior"]) / self.unit


def _turns(template: Template) -> float:
    """Return how many full turns the outline makes, left and right both counting."""
    steps = (np.diff(template.orientations) + np.pi / 2) % np.pi - np.pi / 2
    return float(np.abs(steps[np.diff(template.strokes) == 0]).sum() / (2 * np.pi))
