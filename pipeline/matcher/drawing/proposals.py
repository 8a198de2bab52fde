"""Run the rigid search over a pyramid, and keep the candidates that are worth deforming."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.drawing.boundaries import Boundaries
from pipeline.matcher.drawing.calibration import Calibration
from pipeline.matcher.drawing.candidates import CANDIDATE, RigidSearch
from pipeline.matcher.pyramid import MAX_ENLARGED_PIXELS
from pipeline.matcher.suppression import suppress

_SMALLEST_OBJECT = 24  # Its diagonal in the image's pixels; anything smaller shows no shape.
_OVERHANG = 1.15  # The largest object is this much larger than would just fit in the image.
# Keep this many best candidates, and the best one of at least this many separate places.
_CANDIDATES, _PLACES = 40, 16
_PROMISING = 0.3  # Also every place whose rigid score comes this near the threshold.


@dataclass(frozen=True, eq=False)
class Proposals:
    """Rigid candidates, with the fields that they were found in.

    Attributes
    ----------
    candidates : (n,) CANDIDATE
    planes
        Each level's (orientations, h, w) fields, with `margin` more pixels all round.
    scales : (levels, 2) float
        The image's pixels per pixel of a level, along x and y.
    """

    candidates: NDArray[np.void]
    planes: list[NDArray[np.uint8]]
    margin: int
    scales: NDArray[np.float64]
    calibration: Calibration


def propose(search: RigidSearch, boundaries: Boundaries, top: int) -> Proposals:
    """Return enough candidates for the `top` best matches, and for all that reach the threshold."""
    settings = search.settings
    found, planes, scales = [np.empty(0, CANDIDATE)], [], []
    for rank, (size, zoom) in enumerate(_sizes(search, boundaries.shape)):
        level = boundaries.level(zoom, search.plan)
        fields, candidates = level.fields, search.candidates(level, size)
        candidates["level"] = rank
        found.append(candidates)
        planes.append(fields.planes(settings.orientations, search.plan.reach))
        scales.append(np.divide(boundaries.shape, fields.shape)[::-1])
    all_scales = np.reshape(scales, (-1, 2))
    shortlist = _shortlist(search, np.concatenate(found), all_scales, top)
    return Proposals(shortlist, planes, search.plan.reach, all_scales, search.calibration)


def _sizes(search: RigidSearch, shape: tuple[int, int]) -> list[tuple[float, float]]:
    """Return each size to search, as the settings measure it, with its level's zoom."""
    settings = search.settings
    extents = search.boxes[:, 2:] - search.boxes[:, :2]
    least_zoom = (extents / shape[::-1]).max(axis=1).min() / _OVERHANG
    most_zoom = min(
        settings.resolution / _SMALLEST_OBJECT, math.sqrt(MAX_ENLARGED_PIXELS / math.prod(shape))
    )
    steps = math.log(settings.max_size / settings.min_size, settings.scale_step)
    sizes = [settings.min_size * settings.scale_step**step for step in range(round(steps) + 1)]
    pairs = [(size, settings.resolution / (size * min(shape))) for size in sizes]
    return [(size, zoom) for size, zoom in pairs if least_zoom <= zoom <= most_zoom]


def _shortlist(
    search: RigidSearch, candidates: NDArray[np.void], scales: NDArray[np.float64], top: int
) -> NDArray[np.void]:
    scores = search.calibration.scores(candidates, candidates["cost"])
    order = np.argsort(-scores, kind="stable")
    candidates, scores, overlap = candidates[order], scores[order], search.settings.overlap
    origins = np.column_stack([candidates["x"], candidates["y"]])
    boxes = search.boxes[candidates["variant"]] + np.tile(origins, 2)
    boxes *= np.tile(scales[candidates["level"]], 2)
    promising = scores >= search.settings.threshold - _PROMISING
    keep = np.arange(len(candidates)) < _CANDIDATES
    keep[suppress(boxes, scores, overlap, max(_PLACES, 2 * top))] = True
    keep[suppress(boxes[promising], scores[promising], overlap)] = True
    return candidates[keep]
