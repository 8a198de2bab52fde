"""An evaluation's figures, worked out from the judged matches of all its images."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.curves import Roc, roc, within_first
from pipeline.evaluation.rules import Outcome

FPPI_STEPS = (0.1, 0.4, 1.0)

_ROC_SAMPLES = np.r_[0, np.geomspace(1e-3, 1e3, 121)]


@dataclass(frozen=True)
class Ranking:
    """How well one measure ranks the right matches, by one rule.

    `within_first` is the share of objects found within each number of matches.
    """

    within_first: Mapping[int, float]
    roc: Roc

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Ranking":
        """Return the ranking of these judged images."""
        return cls(within_first(outcomes), roc(outcomes))

    def as_dict(self) -> dict[str, Any]:
        """Return plain values, with the ROC thinned to 20 points for each tenfold FPPI."""
        steps = np.unique(np.searchsorted(self.roc.fppi, _ROC_SAMPLES, side="right") - 1)
        return {
            "within_first": dict(self.within_first),
            "detection_rate_at_fppi": {fppi: self.roc.rate_at(fppi) for fppi in FPPI_STEPS},
            "roc": {name: row[steps[steps > 0]].tolist() for name, row in vars(self.roc).items()},
        }


@dataclass(frozen=True)
class LabelFigures:
    """How the objects of one label fared.

    Attributes
    ----------
    first, within_10, found
        The share that is right within the first match or 10, and at the default threshold.
    taken_for
        How many got each label from the first match. On the rest, it lay somewhere else.
    """

    objects: int
    first: float
    within_10: float
    found: float
    taken_for: Mapping[str, int]


@dataclass(frozen=True)
class MeasureFigures:
    """All figures of one measure.

    Attributes
    ----------
    by_box
        A match is right if its label is, and its box meets the evaluation's rule.
    exact
        The paper's rule, where it applies: the very template within 2 px, among all candidates.
    on_object
        Like `by_box.within_first`, whatever the label.
    found, fppi
        The share of objects found, and the false positives per image, at the default `threshold`.
    """

    by_box: Ranking
    exact: Ranking | None
    on_object: Mapping[int, float]
    threshold: float
    found: float
    fppi: float
    labels: Mapping[str, LabelFigures]

    def as_dict(self) -> dict[str, Any]:
        """Return plain values."""
        return {
            **self.by_box.as_dict(),
            "exact": self.exact and self.exact.as_dict(),
            "on_object": dict(self.on_object),
            "threshold": self.threshold if np.isfinite(self.threshold) else None,
            "found": self.found,
            "fppi": self.fppi,
            "labels": {label: asdict(figures) for label, figures in self.labels.items()},
        }


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` measured.

    Attributes
    ----------
    tested_on, rule
        In words, the images and when a box is right.
    unknown_labels
        How many objects had each label that the detector lacks. Their photos were left out.
    """

    tested_on: str
    images: int
    objects: int
    rule: str
    unknown_labels: Mapping[str, int]
    default_measure: str
    measures: Mapping[str, MeasureFigures]

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return vars(self) | {"measures": {n: m.as_dict() for n, m in self.measures.items()}}


def measure_figures(
    rows: Mapping[str, NDArray[Any]], measure: int, labels: Sequence[str], threshold: float
) -> MeasureFigures:
    """Return the figures of the measure with that index, from the rows of `run_trials`."""
    objects = rows["objects"]

    def outcomes(scores: str, claims: str) -> list[Outcome]:
        tables = zip(rows[scores][:, measure], rows[claims][:, measure], objects, strict=True)
        return [Outcome(s[s > -np.inf], c[s > -np.inf], int((o >= 0).sum())) for s, c, o in tables]

    by_box = Ranking.of(outcomes("scores", "claims"))
    has_exact = "exact_scores" in rows and measure < rows["exact_scores"].shape[1]
    return MeasureFigures(
        by_box,
        Ranking.of(outcomes("exact_scores", "exact_claims")) if has_exact else None,
        within_first(outcomes("scores", "blind_claims")),
        threshold,
        *by_box.roc.at_threshold(threshold),
        _by_label(rows, measure, labels, threshold),
    )


def _by_label(
    rows: Mapping[str, NDArray[Any]], measure: int, labels: Sequence[str], threshold: float
) -> dict[str, LabelFigures]:
    objects, claims = rows["objects"], rows["claims"][:, measure]
    blind = rows["blind_claims"][:, measure]
    wrong_before = _per_object(np.cumsum(claims < 0, axis=1), claims, objects, np.inf)
    scores = _per_object(rows["scores"][:, measure], claims, objects, np.nan)
    leading = np.where(np.cumsum(blind < 0, axis=1) == 0, blind, -1)
    taken_for = _per_object(rows["labels"][:, measure], leading, objects, -1)
    figures = {}
    for index in np.unique(objects[objects >= 0]):
        mine = objects == index
        guesses = zip(*np.unique(taken_for[mine], return_counts=True), strict=True)
        figures[labels[index]] = LabelFigures(
            objects=int(mine.sum()),
            first=float(np.mean(wrong_before[mine] < 1)),
            within_10=float(np.mean(wrong_before[mine] < 10)),
            found=float(np.mean(scores[mine] >= threshold)),
            taken_for={labels[int(guess)]: int(count) for guess, count in guesses if guess >= 0},
        )
    return figures


def _per_object(
    values: NDArray[Any], claims: NDArray[Any], objects: NDArray[Any], missed: float
) -> NDArray[np.float64]:
    """Return, for each object, the value of the match that claimed it."""
    table = np.full(objects.shape, missed, np.float64)
    images, ranks = np.nonzero(claims >= 0)
    table[images, claims[images, ranks]] = values[images, ranks]
    return table
