"""Matches and labels, drawn over their image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.match import Match
from pipeline.pictures.pen import PALETTE, WHITE, Color, Links, Pen
from synth.images import ImageLike, as_rgb
from synth.sample import Sample

_HIDDEN: Color = (255, 60, 60)


def draw_matches(
    image: ImageLike, matches: Sequence[Match], links: Links = ()
) -> NDArray[np.uint8]:
    """Return a copy of `image` with each match's outline, box, label, score and keypoints.

    The first match is green and lies on top. `links` are the pairs of keypoints to join, as in
    `Detector.keypoint_links`.
    """
    pen = Pen.over(as_rgb(image))
    add_matches(pen, matches, links)
    return pen.canvas


def add_matches(pen: Pen, matches: Sequence[Match], links: Links) -> None:
    """Draw as `draw_matches` does, with a pen that is already on the image."""
    for rank, match in reversed(list(enumerate(matches))):
        color = PALETTE[1 + (rank - 1) % (len(PALETTE) - 1)] if rank else PALETTE[0]
        pen.box(match.box, color)
        pen.lines(split_strokes(match.outline, match.strokes), color)
        _draw_keypoints(pen, match.keypoints, links)
        pen.caption(f"{match.label} {match.score:.3g}", match.box[0], match.box[1], color)


def draw_labels(sample: Sample, links: Links, fit: tuple[int, int]) -> NDArray[np.uint8]:
    """Return a sample's image with each object's label, box and keypoints, hidden ones in red."""
    pen = Pen.over(sample.image, fit)
    for index, thing in enumerate(sample.objects):
        if thing.visible_fraction > 0:
            color = PALETTE[index % len(PALETTE)]
            pen.box(thing.box, color)
            _draw_keypoints(pen, thing.keypoints, links)
            pen.dots(thing.keypoints[thing.keypoints_hidden], _HIDDEN)
            pen.caption(thing.label, thing.box[0], thing.box[1], color)
    return pen.canvas


def split_strokes(
    points: NDArray[np.float32], strokes: NDArray[np.int32]
) -> list[NDArray[np.float32]]:
    """Return an outline as one (n, 2) array for each unbroken line."""
    return np.split(points, np.flatnonzero(np.diff(strokes)) + 1)


def _draw_keypoints(pen: Pen, keypoints: NDArray[np.float32], links: Links) -> None:
    if len(keypoints):
        # The links are those of the recipe's model that has most keypoints.
        if np.max(links, initial=0) < len(keypoints):
            pen.lines([keypoints[list(link)] for link in links], WHITE)
        pen.dots(keypoints, WHITE)
