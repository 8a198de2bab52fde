"""From histograms of chamfer scores to the likelihoods of Thayananthan et al. (2004)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BINS = 127  # Bin k is centred on a chamfer score of τ·k / (BINS - 1).

_TAIL_COUNT = 200.0  # Neighbouring positions score alike, so bins with fewer counts are noise.
_WIDE_SHARE, _WIDE_FACTOR = 0.05, 3.0  # The broad Gaussian that fills a feature's empty bins.
_LEAST_SLOPE = 0.04  # Per bin. It lets the chamfer score decide where the ratio would be flat.
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Histograms:
    """Raw (templates, BINS) counts of chamfer scores.

    Attributes
    ----------
    feature
        The best score near the true position, in images of the template's own hypothesis.
    reference, background
        Scores at all positions, in images with any object and with none.
    """

    feature: NDArray[np.int64]
    reference: NDArray[np.int64]
    background: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """Natural logarithms of densities per pixel of chamfer score, each (templates, BINS).

    Attributes
    ----------
    feature
        p(z|H_j).
    background
        p(z|H_b).
    reference
        p(z|H_0), the mixture of equation 6.
    data
        p(z|H_j) / p(z|H_0): equation 4 less the factor p(I|H_0) that all templates share.
        Always falls as the chamfer score rises.
    """

    feature: NDArray[np.float32]
    background: NDArray[np.float32]
    reference: NDArray[np.float32]
    data: NDArray[np.float32]


def estimate_likelihoods(counts: Histograms, tau: float, object_prior: float) -> Likelihoods:
    """Return smooth densities that are positive everywhere, and their ratio."""
    feature = np.array([_feature_density(row) for row in counts.feature])
    # A recipe may leave out one kind of reference image; the other then stands for both.
    objects, background = (
        np.array([_reference_density(row) for row in (own if own.any() else other)])
        for own, other in (
            (counts.reference, counts.background),
            (counts.background, counts.reference),
        )
    )
    reference = object_prior * objects + (1 - object_prior) * background
    data = np.array([_falling_ratio(*pair) for pair in zip(feature, reference, strict=True)])
    width = tau / (BINS - 1)
    tables = (*(np.log(masses / width) for masses in (feature, background, reference)), data)
    return Likelihoods(*(table.astype(np.float32) for table in tables))


def _blur(counts: NDArray, sigma: float) -> NDArray[np.float64]:
    kernel = np.exp(-0.5 * (np.arange(1 - BINS, BINS) / sigma) ** 2)
    return np.convolve(counts, kernel / kernel.sum(), "valid")


def _normalised(masses: NDArray) -> NDArray[np.float64]:
    positive = np.maximum(masses, _TINY)
    return positive / positive.sum()


def _feature_density(counts: NDArray) -> NDArray[np.float64]:
    """Return a kernel estimate, with Silverman's bandwidth, over a broad Gaussian."""
    bins, masses = np.arange(BINS), _normalised(counts)
    spread = max(float(np.sqrt(masses @ (bins - masses @ bins) ** 2)), 2.0)
    narrow = _blur(masses, max(1.06 * spread * max(counts.sum(), 1) ** -0.2, 1.0))
    wide = _blur(masses, _WIDE_FACTOR * spread)
    return _normalised((1 - _WIDE_SHARE) * narrow + _WIDE_SHARE * wide)


def _reference_density(counts: NDArray) -> NDArray[np.float64]:
    """Return the lightly blurred histogram, with an exponential tail toward the good scores."""
    smooth = _blur(counts, 1.0) + 0.5
    cumulative = np.cumsum(counts)
    last = int(np.searchsorted(cumulative, min(_TAIL_COUNT, float(cumulative[-1]) / 100)))
    # The geometric distribution that best fits the depths of the counts in the tail.
    depths = np.arange(last, -1, -1)
    mean_depth = (counts[: last + 1] @ depths + 1) / (cumulative[last] + 1)
    decay = mean_depth / (1 + mean_depth)
    smooth[: last + 1] = cumulative[last] * (1 - decay) * decay**depths
    return _normalised(smooth)


def _falling_ratio(feature: NDArray, reference: NDArray) -> NDArray[np.float64]:
    """Return the log ratio, made to fall strictly, working outward from the feature's mode."""
    tilt = _LEAST_SLOPE * np.arange(BINS)
    ratio = np.log(feature / reference) + tilt
    mode = int(feature.argmax())
    ratio[mode::-1] = np.maximum.accumulate(ratio[mode::-1])
    ratio[mode:] = np.minimum.accumulate(ratio[mode:])
    return ratio - tilt
