import numpy as np
from scipy.stats import norm

from pipeline.learn.calibrate import log_ratio_line
from pipeline.learn.fit import Design, fit_network, mean_of
from pipeline.matcher.verifier.network import Network
from pipeline.matcher.verifier.verifier import Z_EDGES

DESIGN = Design((32, 16), decay=1e-4, rate=1e-2, dropout=0.01)


def rows(seed, count=3000):
    return np.random.default_rng(seed).integers(256, size=(count, 4), dtype=np.uint8)


def quadrant(table):
    return (table[:, 0] > 128) + 2 * (table[:, 1] > 128)


def fitted(seed):
    parts = [(rows(n), quadrant(rows(n))) for n in (0, 1)]
    return Network.from_arrays(fit_network(parts, 4, DESIGN, 10, [seed]))


def test_a_classifier_works_on_raw_bytes_and_is_repeatable():
    network = fitted(0)
    assert (network(rows(2)).argmax(axis=1) == quadrant(rows(2))).mean() > 0.95
    np.testing.assert_array_equal(network(rows(2)), fitted(0)(rows(2)))


def test_a_regression_recovers_its_targets():
    def truth(table):
        return table[:, :2] / 100 - table[:, 2:] / 200

    network = Network.from_arrays(fit_network([(rows(0), truth(rows(0)))], None, DESIGN, 30, [0]))
    assert np.abs(network(rows(1)) - truth(rows(1))).mean() < 0.06


def test_the_mean_network_gives_the_mean_output():
    first, second = fitted(0), fitted(1)
    truth = (first(rows(2)) + second(rows(2))) / 2
    np.testing.assert_allclose(mean_of([first, second])(rows(2)), truth, atol=1e-3)


def test_the_line_is_the_log_ratio_of_two_normal_densities():
    feature, reference = norm(3, 2.5), norm(-5, 2.5)
    counts = [np.diff(d.cdf(Z_EDGES))[None] * n for d, n in ((feature, 1e4), (reference, 1e6))]
    [(slope, intercept)] = log_ratio_line(*counts)
    z = np.array([-3.0, 0, 4])
    truth = feature.logpdf(z) - reference.logpdf(z)
    np.testing.assert_allclose(slope * z + intercept, truth, atol=0.1)
