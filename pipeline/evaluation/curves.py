"""Figures over many judged images: the ROC, and the paper's table 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.rules import Outcome

RANKS = (1, 10, 20, 50)


@dataclass(frozen=True, eq=False)
class Roc:
    """Detection rate against false positives per image, as one threshold falls from infinity."""

    thresholds: NDArray[np.float64]
    detection_rate: NDArray[np.float64]
    fppi: NDArray[np.float64]

    def rate_at(self, fppi: float) -> float:
        """Return the best detection rate with at most `fppi` false positives per image."""
        return float(self.detection_rate[np.searchsorted(self.fppi, fppi, side="right") - 1])

    def at_threshold(self, threshold: float) -> tuple[float, float]:
        """Return the detection rate and the FPPI of the scores that reach `threshold`."""
        step = np.count_nonzero(self.thresholds >= threshold) - 1
        return float(self.detection_rate[step]), float(self.fppi[step])


def roc(outcomes: Sequence[Outcome]) -> Roc:
    """Return the ROC of these images. Tied scores pass the threshold together."""
    scores = np.concatenate([outcome.scores for outcome in outcomes])
    right = np.concatenate([outcome.claims for outcome in outcomes]) >= 0
    negated, step = np.unique(-scores, return_inverse=True)
    found = np.bincount(step[right], minlength=len(negated)).cumsum()
    false = np.bincount(step[~right], minlength=len(negated)).cumsum()
    return Roc(
        np.r_[np.inf, -negated],
        np.r_[0, found] / _objects(outcomes),
        np.r_[0, false] / len(outcomes),
    )


def within_first(outcomes: Sequence[Outcome], ranks: Sequence[int] = RANKS) -> dict[int, float]:
    """Return the share of objects found within each number of matches.

    Matches that found an image's other objects don't count against an object, so a perfect
    detector scores 1 within the first 1 however many objects an image holds.
    """
    wrong_before = np.concatenate([np.cumsum(o.claims < 0)[o.claims >= 0] for o in outcomes])
    return {rank: int((wrong_before < rank).sum()) / _objects(outcomes) for rank in ranks}


def _objects(outcomes: Sequence[Outcome]) -> int:
    """Return the number of objects, or 1 if there are none, so that their rates read 0."""
    return max(1, sum(outcome.objects for outcome in outcomes))
