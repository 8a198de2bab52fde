from types import SimpleNamespace

import numpy as np
import pytest
from pycocotools import mask
from sklearn.metrics import roc_curve

from pipeline.evaluation.curves import roc, within_first
from pipeline.evaluation.figures import measure_figures
from pipeline.evaluation.rules import LooseSquare, Outcome, Overlap, Truth, judge
from pipeline.matcher.suppression import iou

LEFT, RIGHT, ELSEWHERE = (0, 0, 10, 10), (20, 0, 30, 10), (50, 50, 60, 60)


def found(label, score, box):
    return SimpleNamespace(label=label, score=score, box=box)


def outcome(claims, objects):
    return Outcome(-np.arange(len(claims), dtype=float), np.array(claims, int), objects)


def test_iou_equals_cocos():
    sized = np.random.default_rng(0).uniform(1, 20, (30, 4))
    boxes = np.c_[sized[:, :2], sized[:, :2] + sized[:, 2:]]
    ours = [[iou(first, second) for second in boxes] for first in boxes]
    np.testing.assert_allclose(ours, mask.iou(sized, sized, [0] * 30), atol=1e-12)


@pytest.mark.parametrize(
    ("box", "right"),
    [
        ((40, 30, 60, 70), True),
        ((40, 31, 60, 70), False),
        ((-15, 40, 115, 60), True),
        ((-16, 40, 116, 60), False),
        ((50, 25, 100, 75), True),
        ((45, 45, 95, 95), False),
    ],
)
def test_the_loose_rule_at_its_limits(box, right):
    assert LooseSquare()(box, (0, 0, 100, 100)) == right


def test_each_object_goes_to_its_best_match_once():
    truths = [Truth("a", LEFT), Truth("b", RIGHT)]
    matches = [
        found("a", 1, LEFT),
        found("a", 4, RIGHT),
        found("a", 3, LEFT),
        found("b", 2, RIGHT),
        found("b", 5, ELSEWHERE),
    ]
    assert judge(matches, truths, Overlap()).claims.tolist() == [-1, -1, 0, 1, -1]
    assert judge(matches, truths, Overlap(), by_label=False).claims.tolist() == [-1, 1, 0, -1, -1]


def test_ranks_count_wrong_matches_only():
    outcomes = [outcome([1, 0], 2), outcome([-1, -1, 0], 1), outcome([], 1), outcome([-1], 0)]
    assert within_first(outcomes, (1, 2, 3)) == {1: 0.5, 2: 0.5, 3: 0.75}


def test_the_roc_equals_scikit_learns_with_ties_and_misses():
    rng = np.random.default_rng(1)
    scores = -np.sort(rng.integers(20, size=(40, 6))).astype(float)
    claims = np.where(np.arange(6) == rng.integers(8, size=(40, 1)), 0, -1)
    curve = roc([Outcome(*pair, 1) for pair in zip(scores, claims, strict=True)])
    right = claims.ravel() == 0
    false, true, thresholds = roc_curve(right, scores.ravel(), drop_intermediate=False)
    np.testing.assert_allclose(curve.thresholds, thresholds)
    np.testing.assert_allclose(curve.detection_rate, true * right.sum() / 40)
    np.testing.assert_allclose(curve.fppi, false * (~right).sum() / 40)

    passing = scores.ravel() >= -7
    rate, fppi = (passing & right).sum() / 40, (passing & ~right).sum() / 40
    assert curve.at_threshold(-7) == curve.at_threshold(-7.5) == (rate, fppi)
    assert curve.rate_at(fppi) == rate
    assert curve.at_threshold(1) == (0, 0)


def test_figures_by_label_worked_out_by_hand():
    # An "a" found first; an "a" taken for "b", then found; a "b" never found; an empty image.
    rows = {
        "objects": np.array([[0], [0], [1], [-1]]),
        "scores": np.array([[[9, 1]], [[8, 2]], [[3, -np.inf]], [[7, 6]]]),
        "labels": np.array([[[0, 1]], [[1, 0]], [[1, -1]], [[0, 0]]]),
        "claims": np.array([[[0, -1]], [[-1, 0]], [[-1, -1]], [[-1, -1]]]),
        "blind_claims": np.array([[[0, -1]], [[0, -1]], [[-1, -1]], [[-1, -1]]]),
    }
    figures = measure_figures(rows, 0, ["a", "b"], threshold=7)
    assert (figures.found, figures.fppi, figures.exact) == (1 / 3, 2 / 4, None)
    assert (figures.by_box.within_first[1], figures.on_object[1]) == (1 / 3, 2 / 3)
    assert figures.as_dict()["labels"] == {
        "a": {
            "objects": 2,
            "first": 0.5,
            "within_10": 1,
            "found": 0.5,
            "taken_for": {"a": 1, "b": 1},
        },
        "b": {"objects": 1, "first": 0, "within_10": 0, "found": 0, "taken_for": {}},
    }
