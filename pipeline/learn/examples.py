"""The batch tasks that turn renders into rows for the verifier's networks to learn from.

Rows are of three kinds, each with a `_target`:

glance
    For the proposer: 1 as near an object as a dense scan comes, and 0 away from it.
loose
    For the aligner: a look from as far off as proposals are, and the offsets to the true box.
look
    For the judge: 1 + the view of the object in the box, or 0 for none.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.matcher.suppression import iou
from pipeline.matcher.verifier.features import Places, Pyramid, box_offsets, places_of, squares_of
from pipeline.matcher.verifier.network import Network
from pipeline.matcher.verifier.proposals import propose
from pipeline.matcher.verifier.verifier import WIDE, align, search_pyramid
from pipeline.runner.checkpoints import Arrays
from pipeline.samples import Role, SampleSource, Stream
from synth.sample import Sample

SAME, OTHER = 0.6, 0.5  # A box with IoU over the first shows the object; under the second, not.

# Small frames are quick, and still hold objects so large that their parts get proposed.
_FRAME = (224, 168)
_SMALLEST = 48 / _FRAME[1]
_SIZES = (0.26, 0.8)
_MINED = 10  # proposals in a frame
_EMPTY_EVERY = 5
# Of log width. It leans narrow: wide video is often squeezed into 4:3, and seldom the reverse.
_STRETCH = (-0.08, 0.15)


@dataclass(frozen=True, eq=False)
class _Example:
    """A frame, and the boxes and classes of its objects."""

    pyramid: Pyramid
    boxes: NDArray[np.float64]
    classes: NDArray[np.int64]  # 0 for an object that is too hidden to learn from


class _Rows:
    def __init__(self) -> None:
        self._parts: dict[str, list[NDArray]] = defaultdict(list)

    def add(self, kind: str, rows: NDArray[np.uint8], targets: ArrayLike) -> None:
        self._parts[kind].append(rows)
        shape = (len(rows), *np.shape(targets)[1:])
        self._parts[f"{kind}_target"].append(np.broadcast_to(targets, shape))

    def arrays(self) -> Arrays:
        return {name: np.concatenate(parts) for name, parts in self._parts.items()}


def small_scenes(source: SampleSource, stream: Stream) -> SampleSource:
    """Return a source of the recipe's scenes, in the frames that examples are taken from."""
    update = {"size": _FRAME, "object_sizes": _SIZES, "intrinsics": None}
    return source.on(stream, source.studio.scene.model_copy(update=update))


def drawn_rows(batch: range, source: SampleSource, views: NDArray[np.int64]) -> Arrays:
    """Return rows from around the true boxes. `views` is as from `number_views`."""
    rows = _Rows()
    for index in batch:
        sample, rng = source.draw(index, Role("reference")), source.rng(index, 1)
        for flip in (False, True):
            example = _example(sample, views, flip, rng)
            _add_truths(rows, example, rng)
            pyramid, boxes = example.pyramid, example.boxes[example.classes > 0]
            near = _shifted(boxes, rng.uniform(-1, 1, (len(boxes), 3)) * (0.085, 0.085, 0.19))
            rows.add("glance", pyramid.glances(near), 1)
            anywhere = rng.uniform((0, 0, 50), (*_FRAME, 110), (3, 3))
            rows.add("glance", pyramid.glances(anywhere[_nearness(anywhere, example)[0] < 0.3]), 0)
            spread = rng.uniform(0.4, 1.5) * np.array([0.08, 0.09, 0.19])
            _add_loose(rows, pyramid, _shifted(boxes, rng.normal(0, spread, near.shape)), boxes)
    return rows.arrays()


def mined_rows(
    batch: range,
    source: SampleSource,
    views: NDArray[np.int64],
    proposer: Network,
    aligner: Network,
    judge: Network | None,
) -> Arrays:
    """Return rows from what the search itself turns up.

    Given a judge, return only looks, and of the wrong ones those that it likes best.
    """
    rows = _Rows()
    for index in batch:
        role = Role("reference" if index % _EMPTY_EVERY else "background")
        sample, rng = source.draw(index, role), source.rng(index, 1)
        example = _example(sample, views, False, rng)
        pyramid = example.pyramid
        proposed = propose(pyramid, proposer, _MINED)
        boxes = align(pyramid, proposed, aligner)
        overlap, nearest = best_overlaps(boxes, example.boxes)
        places, classes = places_of(boxes), np.append(example.classes, 0)[nearest]
        right = rng.permutation(np.flatnonzero((overlap >= SAME) & (classes > 0)))[:2]
        rows.add("look", pyramid.looks(places[right]), classes[right])
        _add_truths(rows, _example(sample, views, True, rng), rng)
        wrong = places[overlap < OTHER]
        if judge is not None:
            looks = pyramid.looks(wrong)
            logits = judge(looks)
            rows.add("look", looks[np.argsort(logits[:, 0] - logits[:, 1:].max(axis=1))[:3]], 0)
            continue
        rows.add("look", pyramid.looks(rng.permutation(wrong)[:5]), 0)
        overlap, nearest = _nearness(proposed, example)
        rows.add("glance", pyramid.glances(proposed[overlap < 0.3][:6]), 0)
        rows.add("glance", pyramid.glances(proposed[overlap > 0.65][:1]), 1)
        close = rng.permutation(np.flatnonzero(overlap >= 0.3))[:3]
        _add_loose(rows, pyramid, proposed[close], example.boxes[nearest[close]])
    return rows.arrays()


def best_overlaps(
    boxes: NDArray[np.float64], truths: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return each box's highest IoU with the truths, and which that is: past the last, if none."""
    table = np.column_stack([iou(boxes[:, None], truths), np.zeros(len(boxes))])
    return table.max(axis=1), table.argmax(axis=1)


def _example(
    sample: Sample, views: NDArray[np.int64], flip: bool, rng: np.random.Generator
) -> _Example:
    """Return a sample stretched sideways, and mirrored if asked and if the templates allow."""
    height, width = sample.image.shape[:2]
    wider = round(width * math.exp(rng.normal(*_STRETCH)))
    image = np.asarray(cv2.resize(sample.image, (wider, height)), np.uint8)
    boxes = np.reshape([o.full_box for o in sample.objects], (-1, 4)) * ((wider / width, 1) * 2)
    own = views[[thing.hypothesis for thing in sample.objects]]
    flip = flip and bool((own >= 0).all())
    if flip:
        image = np.asarray(cv2.flip(image, 1), np.uint8)
        boxes[:, [2, 0]] = wider - boxes[:, [0, 2]]
    seen = np.array([thing.visible_fraction >= 0.5 for thing in sample.objects], bool)
    smallest = _SMALLEST * height / min(wider, height)
    return _Example(search_pyramid(image, smallest), boxes, (1 + own[:, int(flip)]) * seen)


def _add_truths(rows: _Rows, example: _Example, rng: np.random.Generator) -> None:
    seen = example.classes > 0
    shifts = rng.normal(0, (0.035, 0.035, 0.065), (np.count_nonzero(seen), 3))
    rows.add(
        "look", example.pyramid.looks(_shifted(example.boxes[seen], shifts)), example.classes[seen]
    )


def _add_loose(rows: _Rows, pyramid: Pyramid, places: Places, boxes: NDArray[np.float64]) -> None:
    rows.add("loose", pyramid.looks(places * WIDE), box_offsets(places, boxes))


def _nearness(places: Places, example: _Example) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    return best_overlaps(squares_of(places), squares_of(places_of(example.boxes)))


def _shifted(boxes: NDArray[np.float64], shifts: NDArray[np.float64]) -> Places:
    """Return the boxes' places, moved by shares of their size and scaled by logarithms."""
    places = places_of(boxes)
    places[:, :2] += shifts[:, :2] * places[:, 2:]
    places[:, 2] *= np.exp(shifts[:, 2])
    return places
