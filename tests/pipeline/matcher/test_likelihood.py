import numpy as np
import pytest
from scipy import stats

from pipeline.matcher.likelihood import BINS, Histograms, estimate_likelihoods

TAU = 12.0
CENTRES = np.linspace(0, TAU, BINS)


def histogram(rng, mean, deviation, count):
    masses = stats.norm.pdf(CENTRES, mean, deviation)
    return rng.multinomial(count, masses / masses.sum())[None]


def test_densities_and_their_mixture_are_recovered():
    rng = np.random.default_rng(0)
    counts = Histograms(
        histogram(rng, 3, 0.8, 50_000), histogram(rng, 7, 1.1, 10**9), histogram(rng, 8, 1, 10**7)
    )
    tables = estimate_likelihoods(counts, TAU, object_prior=0.25)
    feature = stats.norm.pdf(CENTRES, 3, 0.8)
    mixture = 0.25 * stats.norm.pdf(CENTRES, 7, 1.1) + 0.75 * stats.norm.pdf(CENTRES, 8, 1)
    assert np.allclose(np.exp(tables.feature[0]), feature, atol=0.04)
    assert np.allclose(np.exp(tables.reference[0]), mixture, atol=0.005)
    seen = (CENTRES > 3) & (CENTRES < 4.5)
    assert np.allclose(tables.data[0, seen], np.log(feature / mixture)[seen], atol=0.35)


@pytest.mark.parametrize("seed", range(30))
def test_any_counts_give_densities_and_a_falling_ratio(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 40, 1000]), rng.choice([0, 5, 10**8]), rng.choice([1, 10**4, 10**10])
    counts = [histogram(rng, rng.uniform(0, 12), rng.choice([0.02, 1, 9]), n) for n in sizes]
    tables = estimate_likelihoods(Histograms(*counts), TAU, rng.choice([0, 0.5, 1]))
    assert all(np.isfinite(table).all() for table in vars(tables).values())
    assert (np.diff(tables.data) < 0).all()
    for density in (tables.feature, tables.reference, tables.background):
        assert np.exp(density).sum() * CENTRES[1] == pytest.approx(1, abs=1e-4)
