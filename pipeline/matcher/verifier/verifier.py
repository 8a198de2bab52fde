"""The chain from an image to scored candidates, and its form as plain arrays."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.verifier.features import (
    GLANCE_LENGTH,
    GLANCE_SIZE,
    LEVEL_STEP,
    LOOK_LENGTH,
    Places,
    Pyramid,
    boxes_from,
    places_of,
)
from pipeline.matcher.verifier.network import Floats, Network
from pipeline.matcher.verifier.proposals import FIRST_LEVEL, propose

WIDE = np.array([1, 1, 1.2])  # The aligner looks from further off, to see what a box leaves out.
PROPOSALS = 12  # in a 4:3 frame at the default sizes; more where there is more to search
Z_EDGES = np.linspace(-24, 24, 97)
Z_CENTRES = (Z_EDGES[1:] + Z_EDGES[:-1]) / 2
_CROWDED = 8  # times as many, at most, in a photo full of likely objects
_ALIGNMENTS = 2
_PROPOSER_WEIGHT = 0.6  # Its coarse view errs in other ways than the judge, so z takes it in.
_MOST_PROPOSALS = 512
_MOST_PIXELS = 4_000_000  # of the finest level
_NETWORKS = ("proposer", "aligner", "judge")
_DIMENSIONS = {
    "view_template": ("view",),
    "view_label": ("view",),
    "view_box": ("view", "xyxy"),
    "feature_counts": ("label", "verifier_z"),
    "reference_counts": ("label", "verifier_z"),
    "log_ratio": ("label", "slope_intercept"),
    "smallest": (),
    "threshold": (),
}


@dataclass(frozen=True, eq=False)
class Candidates:
    """One row for each label at each place, in the image's pixels."""

    template: NDArray[np.int64]
    position: NDArray[np.float64]
    scale: NDArray[np.float64]
    box: NDArray[np.float64]
    score: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Verifier:
    """Three networks and the calibration of their verdict.

    The proposer scores every window of a pyramid. The aligner fits a box to each proposal. The
    judge gives the odds of each view, or of nothing, in that box. A label's feature z is its log
    odds against all else, plus a share of the proposer's. Its score is log p(z|H_j) / p(z|H_0).

    Attributes
    ----------
    view_template, view_label, view_box
        For each view, which is a template at any size: one such template, its label's number and
        its box. The judge's output 0 stands for no object, and the views follow, label by label.
    feature_counts, reference_counts : (labels, bins) int
        Histograms of z over `Z_EDGES`, on the label's objects and on all other candidates.
    log_ratio : (labels, 2) float
        The slope and intercept of the line fitted to the log ratio of those histograms.
    smallest
        The smallest object searched for, as a share of the image's shorter side.
    """

    proposer: Network
    aligner: Network
    judge: Network
    view_template: NDArray[np.int64]
    view_label: NDArray[np.int64]
    view_box: NDArray[np.float64]
    feature_counts: NDArray[np.int64]
    reference_counts: NDArray[np.int64]
    log_ratio: NDArray[np.float64]
    smallest: float
    threshold: float

    def search(self, image: NDArray[np.uint8], smallest: float | None = None) -> Candidates:
        """Return the candidates of an RGB image."""
        pyramid = search_pyramid(image, smallest or self.smallest)
        area = pyramid.levels[0].image.size / (320 * 240 * 3)
        count = min(round(PROPOSALS * max(area, 1)), _MOST_PROPOSALS)
        boxes = align(
            pyramid, propose(pyramid, self.proposer, count, _CROWDED * count), self.aligner
        )
        places = places_of(boxes)
        z, views = self.verdicts(self.judge(pyramid.looks(places)))
        z += _PROPOSER_WEIGHT * self.proposer(pyramid.glances(places))
        boxes, views = boxes.repeat(z.shape[1], axis=0), views.ravel()
        here, own = places_of(boxes), places_of(self.view_box[views])
        scale = here[:, 2] / own[:, 2]
        position = here[:, :2] - own[:, :2] * scale[:, None] + (scale[:, None] - 1) / 2
        scores = z * self.log_ratio[:, 0] + self.log_ratio[:, 1]
        return Candidates(self.view_template[views], position, scale, boxes, scores.ravel())

    def verdicts(self, logits: Floats) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Return z and the likeliest view, each (n, labels), from the judge's outputs."""
        starts = np.flatnonzero(np.diff(self.view_label, prepend=-1))
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -80), dtype=np.float64)
        own = np.add.reduceat(odds[:, 1:], starts, axis=1)
        others = odds[:, :1] + own @ (1 - np.eye(len(starts)))
        best = [part.argmax(axis=1) for part in np.split(logits[:, 1:], starts[1:], axis=1)]
        return np.log(own / others), np.column_stack(best) + starts

    def to_arrays(self) -> dict[str, tuple[tuple[str, ...], NDArray]]:
        """Return each array under a name that starts with "verifier_", with its dimensions."""
        arrays = {
            f"verifier_{name}": (dimensions, np.asarray(getattr(self, name)))
            for name, dimensions in _DIMENSIONS.items()
        }
        arrays["verifier_z"] = ("verifier_z",), Z_CENTRES
        for network in _NETWORKS:
            for name, array in getattr(self, network).to_arrays(f"verifier_{network}").items():
                layer = int(name.rpartition("_")[2])
                sides = f"{network}_units_{layer}", f"{network}_units_{layer + 1}"
                arrays[name] = sides[-array.ndim :], array
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> "Verifier":
        """Undo `to_arrays`. Arrays that do not fit together raise ValueError or LookupError."""
        values = {name: Network.from_arrays(arrays, f"verifier_{name}") for name in _NETWORKS}
        plain = {name: arrays[f"verifier_{name}"] for name in _DIMENSIONS}
        scalars = {f.name: float(plain[f.name]) for f in fields(cls) if f.type is float}
        verifier = cls(**values, **(plain | scalars))  # type: ignore[arg-type]
        look = np.zeros((1, LOOK_LENGTH), np.uint8)
        verifier.proposer(np.zeros((1, GLANCE_LENGTH), np.uint8)).reshape(1)
        verifier.aligner(look).reshape(4)
        z, views = verifier.verdicts(verifier.judge(look).reshape(1, 1 + len(verifier.view_label)))
        verifier.view_box.reshape(-1, 4)[views]
        arrays["template_label"][verifier.view_template]
        if verifier.log_ratio.shape != (z.size, 2) or not 0 < verifier.smallest <= 1:
            raise ValueError("the verifier's calibration does not fit it")
        return verifier


def align(pyramid: Pyramid, places: Places, aligner: Network) -> NDArray[np.float64]:
    """Return the (n, 4) boxes fitted to proposals."""
    for _ in range(_ALIGNMENTS):
        boxes = boxes_from(places, aligner(pyramid.looks(places * WIDE)))
        places = places_of(boxes)
    return boxes


def search_pyramid(image: NDArray[np.uint8], smallest: float) -> Pyramid:
    """Return the levels that find objects from `smallest` of the shorter side to all of it."""
    height, width = image.shape[:2]
    # A level finds objects somewhat smaller than its own size, so a fifth of 240 px needs no zoom.
    first_size = GLANCE_SIZE * LEVEL_STEP**FIRST_LEVEL
    finest = first_size / (1.125 * smallest * min(height, width))
    finest = min(finest, math.sqrt(_MOST_PIXELS / (height * width)))
    more = math.log(max(0.85 * min(height, width) * finest / first_size, 1), LEVEL_STEP)
    return Pyramid.of(image, finest, FIRST_LEVEL + 1 + math.ceil(more))
