import numpy as np
import pytest

from pipeline.matcher import MatchSettings
from pipeline.matcher.edges import Edges
from pipeline.matcher.fields import FIELD_MAX, edge_fields
from pipeline.matcher.probes import detector_probes, place_probes
from pipeline.matcher.scores import sum_maps, sums_near


def random_edges(rng, shape, count):
    y, x = rng.integers(0, shape, (count, 2), np.int32).T
    return Edges(shape, x, y, rng.uniform(0, np.pi, count).astype(np.float32), np.ones(count))


def equation_5(template, edges, settings):
    """Return the (h, w) chamfer scores from the distance of every point to every edge."""

    def groups(angles):
        return np.rint(angles / np.pi * settings.orientations) % settings.orientations

    y, x = np.indices(edges.shape)[..., None]
    total = 0
    for (dx, dy), group in zip(
        np.rint(template.points), groups(template.orientations), strict=True
    ):
        alike = groups(edges.orientations) == group
        distances = np.hypot(x + dx - edges.x[alike], y + dy - edges.y[alike])
        total += distances.min(axis=2, initial=settings.tau)
    return total / len(template.points)


@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_equation_5_within_half_a_step(shapes, seed):
    rng = np.random.default_rng(seed)
    tau, orientations = rng.choice([1, 4.5, 12, 16, 17, 40]), rng.choice([1, 8, 12])
    settings = MatchSettings(tau=float(tau), orientations=int(orientations))
    edges = random_edges(rng, tuple(rng.integers(1, 70, 2).tolist()), [0, 1, 30, 150][seed % 4])
    templates = [
        shapes.lobed_template(3, rng.uniform(4, 150), length=rng.integers(3, 65)) for _ in range(2)
    ]
    probes = place_probes(templates, settings)
    maps = sum_maps(edge_fields(edges, settings, probes.reach), probes)
    for template, sums, worst in zip(templates, maps, probes.worst, strict=True):
        error = sums * (settings.tau / worst) - equation_5(template, edges, settings)
        assert np.abs(error).max() <= settings.tau / FIELD_MAX / 2 + 1e-6


def test_the_most_points_do_not_overflow(shapes):
    settings = MatchSettings(points=1024)
    probes = place_probes([shapes.lobed_template(3, 80, length=3000)], settings)
    edges = random_edges(np.random.default_rng(0), (9, 9), 0)
    (sums,) = sum_maps(edge_fields(edges, settings, probes.reach), probes)
    assert (sums == 1024 * FIELD_MAX).all()


def test_long_templates_are_thinned_evenly(shapes):
    template = shapes.lobed_template(4, 100, length=320)
    probes = place_probes([template], MatchSettings(points=64))
    assert np.array_equal(np.column_stack([probes.x, probes.y]), np.rint(template.points[2::5]))


@pytest.mark.parametrize("length", [64, 65, 100, 320, 1500])
def test_a_detectors_points_are_its_templates_own_and_spread_along_it(shapes, length):
    template = shapes.lobed_template(4, 200, length=length)
    probes = detector_probes([template], MatchSettings(points=64))
    chosen = np.column_stack([probes.x, probes.y])
    assert len(chosen) == 64
    for point, middle in zip(chosen, (np.arange(64) + 0.5) * length / 64, strict=True):
        own = np.flatnonzero((np.rint(template.points) == point).all(axis=1))
        assert abs(own - middle).min() <= length / 128 + 1


def test_rows_and_neighbourhoods_are_parts_of_the_dense_maps(shapes):
    settings = MatchSettings()
    probes = place_probes(shapes.templates, settings)
    edges = random_edges(np.random.default_rng(1), (41, 50), 200)
    fields = edge_fields(edges, settings, probes.reach)
    dense = list(sum_maps(fields, probes))
    for template, sums in enumerate(sum_maps(fields, probes, row_step=4, first_row=7)):
        assert np.array_equal(sums, dense[template][(7 + template) % 4 :: 4])
    rows, columns = np.indices(edges.shape)
    for x, y in ((20, 20), (0, 40), (50, -1), (-9, 5), (900, 900)):
        near = np.hypot(columns - x, rows - y) <= 2
        assert np.array_equal(sums_near(fields, probes, 3, x, y, 2), dense[3][near])
