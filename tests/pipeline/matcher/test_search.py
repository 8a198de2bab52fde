import numpy as np
import pytest

from pipeline.matcher import MatchSettings
from pipeline.matcher.curves import Curves, score_map
from pipeline.matcher.fields import image_fields
from pipeline.matcher.probes import detector_probes
from pipeline.matcher.pyramid import build_pyramid
from pipeline.matcher.scores import sum_maps
from pipeline.matcher.search import Search
from pipeline.matcher.suppression import suppress


def dense_search(levels, fields, probes, boxes, curves, overlap, top):
    """Score every position, and suppress greedily."""
    scores, places, placed = [], [], []
    for index, (level, field) in enumerate(zip(levels, fields, strict=True)):
        y, x = np.indices(field.shape).reshape(2, -1)
        for template, sums in enumerate(sum_maps(field, probes)):
            values = np.empty(field.shape, np.float32)
            score_map(curves.knots, template, probes.worst[template], sums, values)
            scores.append(values.ravel())
            places.append(np.column_stack(np.broadcast_arrays(index, template, x, y)))
            placed.append(level.boxes_to_image(boxes[template] + np.column_stack([x, y, x, y])))
    scores, places, placed = map(np.concatenate, (scores, places, placed))
    kept = suppress(placed, scores, overlap, top)
    return [(float(scores[i]), *places[i].tolist(), tuple(placed[i].tolist())) for i in kept]


def random_curves(rng, kind, count):
    if kind == "chamfer":
        return np.tile([0.0, -12.0], (count, 1))
    if kind == "peaked":
        return -((np.linspace(0, 1, 30) - rng.uniform(0.1, 0.6, (count, 1))) ** 2)
    if kind == "stepped":  # Many ties, within a template and across them.
        return -np.sort(rng.integers(0, 4, (count, 12)))
    return rng.normal(size=(count, 9))


@pytest.mark.parametrize("kind", ["chamfer", "peaked", "stepped", "jagged"])
@pytest.mark.parametrize("seed", range(24))
def test_search_equals_dense_scoring_and_greedy_suppression(shapes, kind, seed):
    rng = np.random.default_rng(seed)
    many = seed % 4 == 3
    height, width = rng.integers(1, (30, 60) if many else (50, 150)).tolist()
    image = shapes.clutter(rng, height, width, strokes=rng.choice([0, 3, 15]))
    templates = [
        shapes.lobed_template(
            rng.integers(2, 4),
            rng.uniform(20, 30) if many else rng.uniform(8, 70),
            rng.uniform(0, 0.3),
            rng.integers(5, 90),
        )
        for _ in range(40 if many else rng.integers(1, 5))
    ]
    templates.append(templates[0])
    settings = MatchSettings(tau=float(rng.choice([5, 12, 20])))
    probes = detector_probes(templates, settings)
    boxes = np.array([template.box for template in templates], np.float64)
    boxes = np.rint(boxes) if seed % 2 else boxes  # Whole boxes overlap by exactly the limit.
    levels = build_pyramid(image, [1.0, 0.63][: 1 + seed % 3 // 2])
    fields = [image_fields(level.image, settings, probes.reach) for level in levels]
    curves = Curves.through(random_curves(rng, kind, len(templates)))
    search = Search(fields, [level.scale for level in levels], probes, boxes)
    for overlap, top in ((rng.choice([0, 0.25, 0.5]), None), (0.8, 6), (1.0, 12)):
        expected = dense_search(levels, fields, probes, boxes, curves, overlap, top)
        assert search.run(curves, overlap, top) == expected
        floor = expected[len(expected) // 2][0]
        passing = [row for row in expected if row[0] >= floor]
        assert search.run(curves, overlap, top, floor) == passing
