"""Learns the paper's histograms: the batch tasks, and the detector that their sums make."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.detector import Detector
from pipeline.matcher.fields import image_fields
from pipeline.matcher.likelihood import BINS, Histograms, estimate_likelihoods
from pipeline.matcher.matcher import CHAMFER_MEASURES, Matcher
from pipeline.matcher.probes import detector_probes
from pipeline.matcher.pyramid import build_pyramid
from pipeline.matcher.scores import sum_maps, sums_near
from pipeline.matcher.settings import MatchSettings
from pipeline.matcher.templates import Template
from synth.errors import InputError

if TYPE_CHECKING:
    from pipeline.samples import SampleSource

# A reference image is scored at about as many positions as this many templates have. Larger sets
# take every so many rows.
_DENSE_TEMPLATES = 48


def count_batch(
    batch: range, samples: "SampleSource", templates: Sequence[Template], settings: MatchSettings
) -> dict[str, NDArray[np.int64]]:
    """Return a batch's histograms, which add up to the same whatever the batches are.

    Returns
    -------
    feature, reference, background : (templates, BINS) int
    frame : (2,) int
        The sum of the images' shorter sides, and the number of images.
    """
    probes = detector_probes(templates, settings)
    kinds = "feature", "reference", "background"
    counts = {kind: np.zeros((len(templates), BINS), np.int64) for kind in kinds}
    frame = np.zeros(2, np.int64)
    row_step = math.ceil(len(templates) / _DENSE_TEMPLATES)
    for index in batch:
        role, sample = samples.role(index), samples.sample(index)
        frame += min(sample.image.shape[:2]), 1
        if role.kind == "feature" and role.hypothesis is not None:
            template, truth = role.hypothesis, sample.objects[0]
            (level,) = build_pyramid(sample.image, [1 / truth.scale])
            fields = image_fields(level.image, settings, probes.reach)
            x, y = level.nearest_pixel(truth.position)
            sums = sums_near(fields, probes, template, x, y, settings.neighbourhood)
            best = sums.min(keepdims=True)[None]
            _add_to_histogram(counts["feature"][template], best, probes.worst[template])
        else:
            fields = image_fields(sample.image, settings, probes.reach)
            for template, sums in enumerate(sum_maps(fields, probes, row_step, index)):
                _add_to_histogram(counts[role.kind][template], sums, probes.worst[template])
    return {**counts, "frame": frame}


def build_detector(
    sums: Mapping[str, NDArray[np.int64]],
    templates: Sequence[Template],
    settings: MatchSettings,
    **details: Any,
) -> Detector:
    """Return the detector for the sum of `count_batch`'s results, as yet without thresholds.

    `details` are further attributes of the `Detector`, such as its recipe.
    """
    counts = Histograms(sums["feature"], sums["reference"], sums["background"])
    if not counts.feature.any(axis=1).all() or not (counts.reference + counts.background).any():
        raise InputError("there are too few samples to learn every template. Ask for more.")
    likelihoods = estimate_likelihoods(counts, settings.tau, settings.object_prior)
    frame = int(sums["frame"][0] // sums["frame"][1])
    return Detector(tuple(templates), settings, counts, likelihoods, frame, **details)


def best_scores_batch(
    batch: range, samples: "SampleSource", detector: Detector
) -> dict[str, NDArray[np.float32]]:
    """Return, for each measure, the best score in each of a batch's images without an object."""
    matcher = Matcher(detector)
    rows = []
    for index in batch:
        if samples.role(index).kind == "background":
            search = matcher.prepare(samples.sample(index).image)
            rows.append([search.match(1, measure)[0].score for measure in CHAMFER_MEASURES])
    table = np.array(rows, np.float32).reshape(-1, len(CHAMFER_MEASURES))
    return dict(zip(CHAMFER_MEASURES, table.T.copy(), strict=True))


def set_thresholds(detector: Detector, best_scores: Mapping[str, NDArray[np.float32]]) -> Detector:
    """Return the detector with the lowest thresholds that meet its false-positive rate."""
    thresholds = {}
    for measure, scores in best_scores.items():
        if len(scores) == 0:
            raise InputError("thresholds are set on images without an object. Ask for some.")
        thresholds[measure] = threshold_for(scores, detector.settings.false_positive_rate)
    return replace(detector, thresholds=thresholds)


def threshold_for(scores: NDArray[np.floating], rate: float) -> float:
    """Return the lowest threshold that at most a share `rate` of the scores reach."""
    return float(np.nextafter(np.quantile(scores, 1 - rate, method="higher"), np.inf))


@njit(nogil=True, cache=True)
def _add_to_histogram(counts: NDArray, sums: NDArray, worst: int) -> None:
    # Neighbours often share a bin, and an increment waits for the last one of the same counter. So
    # eight neighbours each have their own counters.
    step, width = np.float32((BINS - 1) / worst), sums.shape[1]
    bins = np.full(width + 7, BINS, np.uint8)
    counters = np.zeros((BINS + 1, 8), np.uint32)
    for y in range(len(sums)):
        for x in range(width):
            bins[x] = np.int32(np.float32(sums[y, x]) * step + np.float32(0.5))
        for x in range(0, width, 8):
            for lane in range(8):
                counters[bins[np.uintp(x + lane)], lane] += np.uint32(1)
    for index in range(BINS):
        counts[index] += counters[index].sum()
