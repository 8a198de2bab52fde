from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pipeline.learn.count import build_detector, count_batch, set_thresholds
from pipeline.matcher import Matcher, MatchSettings
from pipeline.matcher.likelihood import BINS
from synth.errors import InputError

SETTINGS = MatchSettings()


def test_counts_are_histograms_of_the_maps_that_matching_gives(shapes, shape_matcher):
    batch = range(294, 304)
    expected = {kind: np.zeros((6, BINS), int) for kind in ("feature", "reference", "background")}
    for index in batch:
        role, sample = shapes.role(index), shapes.sample(index)
        scores = -shape_matcher.score_maps(sample.image, "chamfer")
        bins = (scores / SETTINGS.tau * (BINS - 1) + 0.5001).astype(int)
        if role.kind == "feature":
            x, y = np.rint(sample.objects[0].position)
            near = np.hypot(np.arange(160) - x, np.arange(120)[:, None] - y) <= 2
            expected["feature"][role.hypothesis, bins[role.hypothesis][near].min()] += 1
        else:
            expected[role.kind] += [np.bincount(plane.ravel(), minlength=BINS) for plane in bins]
    counts = count_batch(batch, shapes, shapes.templates, SETTINGS)
    np.testing.assert_equal(counts, {**expected, "frame": [1200, 10]})


def test_an_object_of_another_size_is_counted_at_its_templates_size(shapes):
    def enlarged(index):
        sample = shapes.sample(index)
        truth = SimpleNamespace(position=sample.objects[0].position * 2 + 0.5, scale=2)
        return SimpleNamespace(image=sample.image.repeat(2, 0).repeat(2, 1), objects=(truth,))

    sources = shapes, SimpleNamespace(role=shapes.role, sample=enlarged)
    plain, large = (count_batch(range(12), s, shapes.templates, SETTINGS) for s in sources)
    assert np.array_equal(plain["feature"], large["feature"])


def test_large_sets_sample_rows_the_same_way_in_any_batches(shapes):
    many = shapes.templates * 24
    whole, first, second = (
        count_batch(batch, shapes, many, SETTINGS)
        for batch in (range(298, 306), range(298, 303), range(303, 306))
    )
    np.testing.assert_equal(whole, {name: first[name] + second[name] for name in whole})
    assert (whole["background"].sum(axis=1) == 3 * 160 * 120 // 3).all()


def test_the_threshold_holds_on_unseen_backgrounds(shapes, shape_matcher):
    unseen = [shapes.sample(index) for index in range(1000, 1200)]
    alarms, hits = (
        np.mean([bool(shape_matcher.match(s.image)) for s in unseen if bool(s.objects) == present])
        for present in (False, True)
    )
    assert alarms <= 0.15
    assert hits >= 0.95


def test_tied_best_scores_do_not_pass_the_threshold(shape_detector):
    scores = {"data": np.arange(100, dtype=np.float32), "chamfer": np.zeros(100, np.float32)}
    thresholds = set_thresholds(shape_detector, scores).thresholds
    assert 4 <= (scores["data"] >= thresholds["data"]).sum() <= 5
    assert thresholds["chamfer"] > 0


@pytest.mark.parametrize("cost", ["ocm", "dcm"])
def test_histograms_can_be_learned_on_another_cost(shapes, shape_detector, cost):
    settings = replace(SETTINGS, cost=cost)
    sums = count_batch(range(240, 320), shapes, shapes.templates, settings)
    matcher = Matcher(build_detector(sums, shapes.templates, settings))
    image = shapes.paint(shapes.clutter(np.random.default_rng(5)), 3, (70, 60))
    (match,) = matcher.match(image, 1)
    assert match.template == 3
    assert np.allclose(match.position, (70, 60), atol=1.5)
    own, usual = (m.score_maps(image, "chamfer") for m in (matcher, Matcher(shape_detector)))
    assert np.abs(own - usual).mean() > 0.1


def test_too_few_samples_are_refused(shapes):
    sums = count_batch(range(297, 303), shapes, shapes.templates, SETTINGS)
    with pytest.raises(InputError, match="too few samples"):
        build_detector(sums, shapes.templates, SETTINGS)
