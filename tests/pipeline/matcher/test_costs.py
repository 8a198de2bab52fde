import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from pipeline.matcher import MatchSettings
from pipeline.matcher.costs import nearest_edges
from pipeline.matcher.edges import Edges
from pipeline.matcher.fields import FIELD_MAX, edge_fields

SHAPE = (19, 26)


def random_edges(seed, count=14):
    rng = np.random.default_rng(seed)
    y, x = np.unravel_index(rng.choice(np.prod(SHAPE), count, replace=False), SHAPE)
    angles, strengths = rng.uniform([0, 10], [np.pi, 100], (count, 2)).T.astype(np.float32)
    return Edges(SHAPE, x.astype(np.int32), y.astype(np.int32), angles.copy(), strengths.copy())


def all_distances(edges, eta):
    """Equation 2 before its minimum, as (h, w, edges)."""
    y, x = np.indices(SHAPE)[..., None]
    return np.hypot(x - edges.x, y - edges.y) + eta / edges.strengths


def angle_between(first, second):
    return np.arccos(np.abs(np.cos(first - second)))


def costs_of(edges, **settings):
    settings = MatchSettings(**settings)
    return edge_fields(edges, settings, 0).planes(settings.orientations) / FIELD_MAX


@pytest.mark.parametrize("seed", range(3))
def test_the_plain_transform_equals_scipy(seed):
    edges = random_edges(seed)
    empty = np.ones(SHAPE, bool)
    empty[edges.y, edges.x] = False
    distances, _ = nearest_edges(edges, np.inf)
    assert distances == pytest.approx(distance_transform_edt(empty), abs=1e-5)


@pytest.mark.parametrize("tau", [4.5, 7, np.inf])
@pytest.mark.parametrize("eta", [0, 60])
def test_distances_and_nearest_edges_equal_brute_force(tau, eta):
    edges = random_edges(1)
    each = all_distances(edges, eta)
    distances, indices = nearest_edges(edges, tau, eta)
    assert distances == pytest.approx(np.minimum(each.min(axis=2), tau), abs=1e-5)
    assert np.array_equal(indices >= 0, each.min(axis=2) < tau)
    to_named_edge = np.take_along_axis(each, indices[..., None], axis=2)[..., 0]
    assert to_named_edge[indices >= 0] == pytest.approx(distances[indices >= 0], abs=1e-5)


@pytest.mark.parametrize("cost", ["ocm", "ocm-sine"])
@pytest.mark.parametrize(("weight", "eta"), [(1, 1), (0.4, 60)])
def test_oriented_chamfer_equals_equation_3(cost, weight, eta):
    edges = random_edges(2)
    each = all_distances(edges, eta) / 8
    d, nearest = each.min(axis=2), edges.orientations[each.argmin(axis=2)]
    angles = angle_between(np.arange(6)[:, None, None] * np.pi / 6, nearest)
    expected = (
        d + weight * angles if cost == "ocm" else np.sqrt(d**2 + weight * np.sin(angles) ** 2)
    )
    costs = costs_of(edges, cost=cost, tau=8, orientations=6, orientation_weight=weight, eta=eta)
    assert costs == pytest.approx(np.minimum(expected, 1), abs=1.2 / FIELD_MAX)


@pytest.mark.parametrize("count", [1, 2, 5, 16])
@pytest.mark.parametrize(("step", "eta"), [(0, 0), (5, 0), (12, 60), (70, 60)])
def test_directional_chamfer_equals_equation_4(count, step, eta):
    edges = random_edges(3)
    weight = step / FIELD_MAX * count / np.pi  # One step of orientation costs `step` bytes.
    quantised = np.rint(edges.orientations * count / np.pi) * np.pi / count
    angles = angle_between(np.arange(count)[:, None] * np.pi / count, quantised)
    expected = (all_distances(edges, eta) / 8 + weight * angles[:, None, None]).min(axis=3)
    costs = costs_of(
        edges, cost="dcm", tau=8, orientations=count, orientation_weight=weight, eta=eta
    )
    assert costs == pytest.approx(np.minimum(expected, 1), abs=1.01 / FIELD_MAX)


@pytest.mark.parametrize("cost", ["oriented", "ocm", "ocm-sine", "dcm"])
def test_with_no_edges_every_point_pays_in_full(cost):
    assert (costs_of(random_edges(0, count=0), cost=cost) == 1).all()
