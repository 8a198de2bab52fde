"""The approximate search, held to the exact one."""

import numpy as np
import pytest

from pipeline.matcher import MatchSettings
from pipeline.matcher.curves import Curves
from pipeline.matcher.fields import image_fields
from pipeline.matcher.hierarchy import hierarchy_of
from pipeline.matcher.probes import detector_probes
from pipeline.matcher.search import Search

SETTINGS = MatchSettings()


@pytest.fixture(scope="module")
def crowd(shapes):
    rolls = np.linspace(0, 0.6, 20)
    kinds = [
        (lobes, size, roll) for lobes in (2, 3, 5) for size in range(40, 70, 6) for roll in rolls
    ]
    return type(shapes)(tuple(shapes.lobed_template(*kind) for kind in kinds))


def test_few_prototypes_stand_for_templates_like_themselves(crowd):
    hierarchy = hierarchy_of(detector_probes(crowd.templates, SETTINGS), SETTINGS.orientations)
    assert len(hierarchy.prototypes) < len(crowd.templates) / 5
    labels = np.array([template.label for template in crowd.templates])
    assert np.mean(labels[hierarchy.prototypes][hierarchy.families] == labels) > 0.95


def test_planted_shapes_are_found_as_the_exact_search_finds_them(crowd):
    probes = detector_probes(crowd.templates, SETTINGS)
    boxes = np.array([template.box for template in crowd.templates], np.float64)
    curves = Curves.through(np.tile([0.0, -SETTINGS.tau], (len(boxes), 1)))
    rng, same = np.random.default_rng(0), 0
    for _ in range(20):
        image = crowd.paint(crowd.clutter(rng), rng.integers(len(boxes)), rng.uniform(35, 85, 2))
        level = [image_fields(image, SETTINGS, probes.reach)], [(1.0, 1.0)], probes, boxes
        (exact,) = Search(*level).run(curves, 0.5, 1)
        (quick,) = Search(*level, hierarchy_of(probes, SETTINGS.orientations)).run(curves, 0.5, 1)
        assert exact.score - 0.3 < quick.score <= exact.score
        same += quick == exact
    assert same >= 17


@pytest.mark.parametrize("size", [(1, 1), (17, 33), (120, 160)])
def test_a_set_too_small_for_families_is_searched_exactly(shapes, shape_matcher, size):
    image = shapes.clutter(np.random.default_rng(1), *size)
    exact, quick = (shape_matcher.match(image, 4, approximate=flag) for flag in (False, True))
    assert [(m.box, m.score) for m in quick] == [(m.box, m.score) for m in exact]
