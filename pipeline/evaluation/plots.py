"""The plots of figures 1 and 3 of Thayananthan et al. (2004), as SVG."""

from collections.abc import Mapping
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from pipeline.evaluation.curves import Roc
from pipeline.matcher.detector import Detector
from pipeline.matcher.verifier.verifier import Z_CENTRES, Verifier

_COLORS = {"chamfer": "#999999", "feature": "#e69f00", "data": "#0072b2", "verified": "#009e73"}
_PAIR_COLORS = ("#0072b2", "#d55e00")
_OBJECT_COLOR, _CLUTTER_COLOR = "#009e73", "#555555"
_BARS = 32  # A template may have only a few dozen samples, which finer bars would show as spikes.


def plot_rocs(curves: Mapping[str, Roc], most_fppi: float) -> bytes:
    """Return figure 3(a): each measure's detection rate against false positives per image."""
    axes = _axes("false positives per image", "detection rate")
    fppi = np.geomspace(most_fppi / 1000, most_fppi, 200)
    for name, curve in curves.items():
        axes.plot(fppi, [curve.rate_at(x) for x in fppi], color=_COLORS[name], label=name)
    axes.set(xscale="log", xlim=fppi[[0, -1]], ylim=(0, 1.02))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _svg(axes)


def plot_features(detector: Detector, pair: Mapping[str, int]) -> bytes:
    """Return figure 1(e): p(z|H_j) of some templates, each given by its name in the plot."""
    axes = _score_axes(detector, "p(z | object)")
    for (name, template), color in zip(pair.items(), _PAIR_COLORS, strict=False):
        density = np.exp(detector.likelihoods.feature[template])
        axes.plot(detector.bin_centres, density, color=color, label=name)
    return _svg(axes)


def plot_against_clutter(detector: Detector, template: int) -> bytes:
    """Return figure 1(f): one template's raw histograms and densities, on objects and off them."""
    axes, scores = _score_axes(detector, "density"), detector.bin_centres
    for kind, name, color in (
        ("feature", "object", _OBJECT_COLOR),
        ("background", "clutter", _CLUTTER_COLOR),
    ):
        _shade(axes, scores, getattr(detector.counts, kind)[template], color)
        density = np.exp(getattr(detector.likelihoods, kind)[template])
        axes.plot(scores, density, color=color, label=f"p(z | {name})")
    # Plain backgrounds pile up in the last bin, which would flatten all else.
    shown = np.exp(
        [detector.likelihoods.feature[template], detector.likelihoods.background[template]]
    )
    axes.set_ylim(0, 1.7 * shown[:, : -len(scores) // 20].max())
    return _svg(axes)


def plot_data_likelihoods(detector: Detector, pair: Mapping[str, int]) -> bytes:
    """Return figure 3(b): p(z|H_j) / p(z|H_0) of some templates."""
    axes = _score_axes(detector, "data likelihood")
    for (name, template), color in zip(pair.items(), _PAIR_COLORS, strict=False):
        ratio = np.exp(detector.likelihoods.data[template].astype(np.float64))
        axes.semilogy(detector.bin_centres, ratio, color=color, label=name)
    return _svg(axes)


def plot_verifier_scores(verifier: Verifier) -> bytes:
    """Return the verifier's scores on objects and on all else, with its threshold."""
    axes = _axes("verified score", "density")
    scores = Z_CENTRES * verifier.log_ratio[:, :1] + verifier.log_ratio[:, 1:]
    seen = verifier.feature_counts + verifier.reference_counts > 0
    for counts, name, color in (
        (verifier.feature_counts, "right label and box", _OBJECT_COLOR),
        (verifier.reference_counts, "all other candidates", _CLUTTER_COLOR),
    ):
        _shade(axes, scores[seen], counts[seen], color, name)
    axes.axvline(verifier.threshold, color="black", linestyle="--", linewidth=1, label="threshold")
    return _svg(axes)


def _shade(
    axes: Axes, values: NDArray, counts: NDArray, color: str, label: str | None = None
) -> None:
    """Draw a histogram of unit area, given how often each value came."""
    heights, edges = np.histogram(values, _BARS, weights=counts)
    density = heights / (max(heights.sum(), 1) * np.diff(edges))
    axes.stairs(density, edges, fill=True, color=color, alpha=0.3, label=label)


def _score_axes(detector: Detector, y_label: str) -> Axes:
    axes = _axes("chamfer score z, in pixels", y_label)
    axes.set_xlim(0, detector.settings.tau)
    return axes


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(5.6, 3.6), layout="constrained").add_subplot()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _svg(axes: Axes) -> bytes:
    axes.legend(frameon=False)
    file = BytesIO()
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
