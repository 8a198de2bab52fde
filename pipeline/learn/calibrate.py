"""Turns a verifier's feature z into a log likelihood ratio, and sets its threshold."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pipeline.learn.count import threshold_for
from pipeline.learn.examples import OTHER, best_overlaps
from pipeline.matcher.verifier.verifier import Z_CENTRES, Z_EDGES, Verifier
from pipeline.runner.checkpoints import Arrays
from pipeline.samples import Role, SampleSource, Stream


def calibration_scenes(source: SampleSource) -> SampleSource:
    """Return a source that no fit has seen, of frames at the size that a search works at."""
    sizes = (min(max(source.recipe.match.smallest, 0.15), 0.9), 0.9)
    update = {"size": (320, 240), "object_sizes": sizes, "intrinsics": None}
    return source.on(Stream.CALIBRATE, source.studio.scene.model_copy(update=update))


def verdict_rows(batch: range, source: SampleSource, verifier: Verifier) -> Arrays:
    """Return (n, labels) arrays from scenes, of which every other one has no object.

    Returns
    -------
    z, is_right
        For each candidate. Of those on an object, only the best under its label is kept.
    best_on_empty
        The highest z in each scene that has no object.
    """
    rows, count = defaultdict(list), len(source.labels)
    for index in batch:
        sample = source.draw(index, Role("reference" if index % 2 else "background"))
        found = verifier.search(sample.image)
        z = found.score.reshape(-1, count)
        truths = np.reshape([thing.full_box for thing in sample.objects], (-1, 4))
        overlap, nearest = best_overlaps(found.box[::count], truths)
        labels = np.array([*(source.labels.index(thing.label) for thing in sample.objects), -1])
        is_right = (overlap >= OTHER)[:, None] & (labels[nearest, None] == np.arange(count))
        kept = overlap < OTHER
        kept[np.where(is_right, z, -np.inf).max(axis=1).argmax()] = True
        rows["z"].append(z[kept])
        rows["is_right"].append(is_right[kept])
        if not sample.objects:
            rows["best_on_empty"].append(z.max(axis=0, keepdims=True))
    return {name: np.concatenate(parts) for name, parts in rows.items()}


def calibrated(verifier: Verifier, verdicts: Arrays, false_positive_rate: float) -> Verifier:
    """Return the verifier with its histograms, their log ratio and its threshold."""
    z, is_right = verdicts["z"].clip(Z_EDGES[0], Z_EDGES[-1]).T, verdicts["is_right"].T
    feature, reference = (
        np.array([np.histogram(row[mask], Z_EDGES)[0] for row, mask in zip(z, masks, strict=True)])
        for masks in (is_right, ~is_right)
    )
    line = log_ratio_line(feature, reference)
    best = (verdicts["best_on_empty"] * line[:, 0] + line[:, 1]).max(axis=1)
    return replace(
        verifier,
        feature_counts=feature,
        reference_counts=reference,
        log_ratio=line,
        threshold=threshold_for(best, false_positive_rate),
    )


def log_ratio_line(feature: NDArray[np.int64], reference: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return each label's slope and intercept of log p(z|H_j) / p(z|H_0), from its counts.

    A line reaches into the tail, where the reference's bins are empty, and never falls. Logistic
    regression finds it, since the posterior's log odds are that ratio plus the prior's. The labels
    share a slope, and a label with few samples stays near the others.
    """
    from sklearn.linear_model import LogisticRegression

    labels, bins = feature.shape
    table = np.column_stack([np.tile(Z_CENTRES, labels), np.eye(labels).repeat(bins, axis=0) * 0.3])
    # A trace of each kind at its own end keeps the fit defined for the smallest runs.
    right, wrong = feature + 0.01 * (Z_CENTRES > 0), reference + 0.01 * (Z_CENTRES < 0)
    model = LogisticRegression(max_iter=1000).fit(
        np.vstack([table, table]),
        np.repeat([1, 0], len(table)),
        np.r_[right.ravel(), wrong.ravel()],
    )
    slope, offsets = max(model.coef_[0, 0], 0.01), model.intercept_ + 0.3 * model.coef_[0, 1:]
    return np.column_stack([np.full(labels, slope), offsets - np.log(right.sum() / wrong.sum())])
