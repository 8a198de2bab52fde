"""Matches one image by every measure and judges the matches. This is what workers run."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.curves import RANKS
from pipeline.evaluation.rules import Rule, judge
from pipeline.evaluation.scenes import Scene, Scenes
from pipeline.matcher.matcher import CHAMFER_MEASURES, Matcher

EXACT_WITHIN = 2  # pixels, as in the paper's table 1
EXACT_CANDIDATES = 500  # unsuppressed ones crowd together, so the ROC needs many

Rows = dict[str, NDArray[Any]]


def run_trials(batch: range, matcher: Matcher, scenes: Scenes, rule: Rule) -> Rows:
    """Return these scenes' judged matches, best first and padded with -1 or a score of -inf.

    Returns
    -------
    objects : (images, most objects) int
        Labels, as indices into the detector's.
    scores, labels, claims, blind_claims : (images, measures, matches)
        See `Outcome`. Blind claims take no notice of labels.
    exact_scores, exact_claims : (images, chamfer measures, candidates)
        By the paper's rule, where it applies.
    """
    rows = [_trial(matcher, scenes[index], scenes, rule) for index in batch]
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def _trial(matcher: Matcher, scene: Scene, scenes: Scenes, rule: Rule) -> Rows:
    number = {label: index for index, label in enumerate(matcher.detector.labels)}
    top = max(RANKS) + scenes.most_objects
    scan = matcher.prepare(scene.image)
    found = [scan.match(top, measure) for measure in matcher.measures]
    right = [judge(matches, scene.truths, rule) for matches in found]
    blind = [judge(matches, scene.truths, rule, by_label=False) for matches in found]
    row = {
        "objects": _padded([[number[t.label] for t in scene.truths]], scenes.most_objects, -1)[0],
        "scores": _padded([outcome.scores for outcome in right], top, -np.inf),
        "labels": _padded([[number[m.label] for m in matches] for matches in found], top, -1),
        "claims": _padded([outcome.claims for outcome in right], top, -1),
        "blind_claims": _padded([outcome.claims for outcome in blind], top, -1),
    }
    if scenes.exact:
        scores, claims = zip(*(_exact(matcher, scene, m) for m in CHAMFER_MEASURES), strict=True)
        row["exact_scores"] = _padded(scores, EXACT_CANDIDATES, -np.inf)
        row["exact_claims"] = _padded(claims, EXACT_CANDIDATES, -1)
    return row


def _exact(matcher: Matcher, scene: Scene, measure: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Rank every template at every position, with no suppression, as the paper does.

    Several positions lie within reach of an object. The best claims it, and the others are
    left out, being neither new nor wrong.
    """
    scores, templates, positions = matcher.candidates(scene.image, measure, EXACT_CANDIDATES)
    claims, keep = np.full(len(scores), -1), np.ones(len(scores), bool)
    for index, (template, position) in enumerate(scene.poses):
        near = np.hypot(*(positions - position).T) <= EXACT_WITHIN
        right = np.flatnonzero(near & (templates == template))
        claims[right[:1]] = index
        keep[right[1:]] = False
    return scores[keep], claims[keep]


def _padded(rows: Sequence[Any], length: int, fill: float) -> NDArray[Any]:
    table = np.full((len(rows), length), fill, np.float64 if math.isinf(fill) else np.int32)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table
