"""Fits the verifier's networks with scikit-learn, on rows in sample order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.verifier.network import Floats, Network

_CHUNK = 4096  # rows turned into floats at a time
_FEWEST_CHUNKS = 12  # A small set is gone over more often, or nothing would be learned.


@dataclass(frozen=True)
class Design:
    """A network's hidden layers, and how hard its weights are held down."""

    hidden: tuple[int, ...]
    decay: float
    rate: float = 1e-3
    dropout: float = 0.0


def fit_network(
    parts: Sequence[tuple[NDArray[np.uint8], NDArray]],
    classes: int | None,
    design: Design,
    passes: float,
    seed: Sequence[int],
) -> dict[str, Floats]:
    """Return the arrays of a `Network` fitted to (rows, targets) parts, which stay as bytes.

    With `classes`, targets are class numbers and the outputs are logits: one if there are two
    classes. Without, it is a regression. The result is the running mean of the later weights.
    """
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    rng = np.random.default_rng(seed)
    model = (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=design.hidden,
        alpha=design.decay,
        learning_rate_init=design.rate,
        shuffle=False,
        random_state=int(rng.integers(2**31)),
    )
    starts = np.cumsum([0, *(len(rows) for rows, _ in parts)])
    total = int(starts[-1])
    chunks = max(math.ceil(passes * total / _CHUNK), _FEWEST_CHUNKS)
    order = np.concatenate([rng.permutation(total) for _ in range(-(-chunks * _CHUNK // total))])

    def take(chosen: NDArray[np.int64]) -> tuple[Floats, NDArray]:
        rows = np.empty((len(chosen), parts[0][0].shape[1]), np.uint8)
        targets = np.empty(
            (len(chosen), *parts[0][1].shape[1:]), np.int64 if classes else np.float32
        )
        for (part, wanted), start in zip(parts, starts, strict=False):
            here = (chosen >= start) & (chosen < start + len(part))
            rows[here], targets[here] = part[chosen[here] - start], wanted[chosen[here] - start]
        return rows.astype(np.float32), targets

    first = take(order[:_CHUNK])[0]
    mean, gain = first.mean(axis=0), 0.5 / (first.std(axis=0) + 10)
    extra = {"classes": np.arange(classes)} if classes else {}
    kept = (rng.random((2 * _CHUNK, len(mean)), np.float32) >= design.dropout) / np.float32(
        1 - design.dropout
    )
    average: list[Floats] = []
    for index in range(chunks):
        rows, targets = take(order[index * _CHUNK : (index + 1) * _CHUNK])
        rows -= mean
        rows *= gain
        if design.dropout:
            start = rng.integers(_CHUNK)
            rows *= kept[start : start + _CHUNK]
        # Larger batches late on do what a falling learning rate does, for less time.
        model.set_params(batch_size=256 << (3 * index // chunks))
        model.partial_fit(rows, targets, **extra)
        weight = min(8 / (index + 1), 1.0)
        current = model.coefs_ + model.intercepts_
        average = [
            old + (new - old) * weight for old, new in zip(average or current, current, strict=True)
        ]

    depth = len(average) // 2
    weights, biases = average[:depth], average[depth:]
    weights[0] = weights[0] * gain[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    return Network(tuple(zip(weights, biases, strict=True))).to_arrays()


def mean_of(networks: Sequence[Network]) -> Network:
    """Return one wider network whose outputs are the mean of several with the same hidden depth."""
    from scipy.linalg import block_diag

    layers = [
        tuple(zip(*same, strict=True)) for same in zip(*(n.layers for n in networks), strict=True)
    ]
    (first, first_biases), *middle, (last, last_biases) = layers
    return Network(
        (
            (np.hstack(first), np.hstack(first_biases)),
            *((block_diag(*weights), np.hstack(biases)) for weights, biases in middle),
            (np.vstack(last) / len(networks), np.mean(last_biases, axis=0)),
        )
    )
