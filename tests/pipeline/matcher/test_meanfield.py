from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import entr, logsumexp

from pipeline.matcher import Template
from pipeline.matcher.fields import FIELD_MAX
from pipeline.matcher.meanfield import Elasticity, deform_outline, field_model, infer, point_costs

PAPER = Elasticity()


class Tiny:
    """Five sites on an arc, with the energy of every configuration worked out from the paper."""

    def __init__(self, seed, extended=1):
        rng = np.random.default_rng(seed)
        angles = np.sort(rng.uniform(0, 0.15, 5)) + np.arange(5) * 0.25
        normals = np.column_stack([np.cos(angles), np.sin(angles)])
        sites = 20 * normals
        self.model = field_model(sites, angles, extended, PAPER)
        self.costs = rng.uniform(0, 0.5, (1, 5, 2 * extended + 1))
        self.configurations = np.array(list(product(range(2 * extended + 1), repeat=5)))
        moved = sites + self.model.shifts[np.arange(5), self.configurations]
        self.energies = PAPER.alpha * self.costs[0, np.arange(5), self.configurations].sum(axis=1)
        for i, j in combinations(range(5), 2):
            before, after = sites[j] - sites[i], moved[:, j] - moved[:, i]
            if np.linalg.norm(before) < PAPER.radius:
                cosine = after @ before / np.linalg.norm(after, axis=1) / np.linalg.norm(before)
                self.energies += PAPER.beta * (1 - np.abs(cosine))

    def objective(self, beliefs):
        """J(Q) of equation 10, up to a constant."""
        q = beliefs[0, np.arange(5), self.configurations].astype(float).prod(axis=1)
        return entr(q).sum() - q @ self.energies / q.sum()

    def energy(self, states):
        return self.energies[(self.configurations == states).all(axis=1)].item()


def test_extended_points_lie_along_the_normal_three_pixels_apart():
    shifts = field_model([[0, 0]], [np.pi / 2], 3, PAPER).shifts[0]
    assert shifts[:, 0] == pytest.approx(0, abs=1e-5)
    assert shifts[0, 1] == 0 and sorted(shifts[:, 1]) == [-9, -6, -3, 0, 3, 6, 9]


@pytest.mark.parametrize("seed", range(8))
def test_the_objective_never_falls_and_bounds_the_evidence(seed):
    tiny = Tiny(seed, extended=2)
    values = [tiny.objective(infer(tiny.model, tiny.costs, n).beliefs) for n in range(8)]
    assert (np.diff(values) > -1e-4).all() and values[-1] > values[0]
    assert values[-1] <= logsumexp(-tiny.energies) + 1e-4


def test_the_estimate_is_mostly_the_exhaustive_map_and_never_far_from_it():
    excesses = []
    for seed in range(100):
        tiny = Tiny(seed)
        posterior = infer(tiny.model, tiny.costs)
        reported = PAPER.alpha * (posterior.chosen(tiny.costs).sum() + posterior.bending[0])
        assert reported == pytest.approx(tiny.energy(posterior.states[0]), abs=1e-4)
        excesses.append(reported - tiny.energies.min())
    assert np.mean(np.array(excesses) < 1e-4) >= 0.7
    assert np.mean(excesses) < 0.1 and max(excesses) < 2.5


def test_with_no_extended_points_the_energy_is_the_rigid_cost():
    tiny = Tiny(0, extended=0)
    posterior = infer(tiny.model, tiny.costs)
    assert np.array_equal(posterior.chosen(tiny.costs), tiny.costs[..., 0])
    assert posterior.bending[0] == 0 and posterior.peakedness[0] == 1


def test_beta_keeps_a_site_from_leaving_its_neighbours():
    sites = np.column_stack([np.arange(7) * 3, np.zeros(7)])
    costs = np.tile([0.1, 0.5, 0.5], (1, 7, 1))
    costs[0, 3] = 0.2, 0.5, 0.0
    for beta, state in ((0, 2), (PAPER.beta, 0)):
        model = field_model(sites, np.full(7, np.pi / 2), 1, Elasticity(beta=beta))
        assert infer(model, costs).states[0].tolist() == [0, 0, 0, state, 0, 0, 0]


def test_a_point_outside_the_fields_pays_in_full():
    points = np.array([[[1, 2], [-1, 2], [1, 3], [4, 0]]], float)
    costs = point_costs(np.zeros((2, 3, 4), np.uint8), points, np.zeros(1, np.float32))
    assert costs.tolist() == [[0, 1, 1, 1]]


def test_a_dense_circle_bends_onto_an_ellipse():
    def off_ellipse(x, y):
        angles = np.arctan2(y - 50, x - 50)
        return np.abs(np.hypot(x - 50, y - 50) - 30 - 5 * np.cos(2 * angles))

    planes = np.minimum(off_ellipse(*np.indices((100, 100))[::-1]) / 12, 1)[None] * FIELD_MAX
    angles = np.linspace(0, 2 * np.pi, 190, endpoint=False, dtype=np.float32)
    circle = 30 * np.column_stack([np.cos(angles), np.sin(angles)])
    template = Template("o", circle, angles % np.pi, np.zeros(190, np.int32), np.zeros(4), [])
    rigid, bent = (deform_outline(template, (50, 50), planes.astype(np.uint8), n) for n in (0, 2))
    assert np.array_equal(rigid, circle + 50)
    assert off_ellipse(*rigid.T).mean() > 3 and off_ellipse(*bent.T).mean() < 1
