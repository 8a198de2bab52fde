"""From one drawing to its matches: pyramid, rigid search, mean field, suppression."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.drawing.boundaries import Boundaries
from pipeline.matcher.drawing.candidates import RigidSearch
from pipeline.matcher.drawing.settings import FindSettings
from pipeline.matcher.drawing.tracing import trace
from pipeline.matcher.drawing.variants import make_variants
from pipeline.matcher.match import Match
from pipeline.matcher.meanfield import infer, point_costs
from pipeline.matcher.pyramid import MAX_ENLARGED_PIXELS
from pipeline.matcher.suppression import suppress
from synth.errors import InputError
from synth.images import ImageLike

_SMALLEST_OBJECT = 24  # Its diagonal in the image's pixels; anything smaller shows no shape.
_OVERHANG = 1.15  # The largest object is this much larger than would just fit in the image.
# Small outlines have more places to fit by luck: the score rises this much per e-fold in size.
_SIZE_BONUS = 0.05
# Mean field rescores this many best candidates, and the best one of at least this many places.
_CANDIDATES, _PLACES = 48, 16
_PROMISING = 0.1  # Also every place whose rigid score comes this near the threshold.


@dataclass(frozen=True, eq=False)
class _Level:
    """Fields with `margin` pixels all round, and the image's pixels per pixel along x and y."""

    planes: NDArray[np.uint8]
    margin: int
    scale: NDArray[np.float64]


class Finder:
    """Searches images for one drawing. Threads may share it.

    Parameters
    ----------
    drawing
        A line drawing, a filled silhouette or a transparent cut-out; dark on light or the reverse.
    label
        What to call its matches. By default, the file's name without its suffix.
    """

    def __init__(
        self, drawing: ImageLike, settings: FindSettings | None = None, label: str | None = None
    ) -> None:
        if label is None:
            label = Path(drawing).stem if isinstance(drawing, str | os.PathLike) else "drawing"
        self.label, self.settings = label, settings or FindSettings()
        self.variants = make_variants(trace(drawing), label, self.settings)
        self._search = RigidSearch(self.variants, self.settings)
        self._boxes = np.array([variant.template.box for variant in self.variants])

    def find(
        self, image: ImageLike | Boundaries, top: int | None = None, edge_map: bool = False
    ) -> list[Match]:
        """Return the matches that reach the threshold, or else the `top` best; best first.

        With `edge_map`, the image is a ready map of edges. Each match has the deformed outline,
        and these `values`: "rigid_cost" and "energy" per point before and after mean field, in τ;
        "chance", the cost in the clutter around; "peakedness", which is equation 19; "aspect".
        """
        if top is not None and top < 1:
            raise InputError(f"top is {top}; it must be at least 1.")
        boundaries = image if isinstance(image, Boundaries) else Boundaries(image, edge_map)
        levels, found = [], []
        for size, zoom in self._sizes(boundaries.shape):
            fields = self._search.fields(boundaries.at(zoom))
            found.append(self._search.candidates(fields))
            found[-1]["level"] = len(levels)
            found[-1]["score"] += _SIZE_BONUS * self.settings.calibrate * math.log(size)
            planes = fields.planes(self.settings.orientations, fields.reach)
            scale = np.divide(boundaries.shape, fields.shape)[::-1]
            levels.append(_Level(planes, fields.reach, scale))
        if not sum(map(len, found)):
            return []
        shortlist = self._shortlist(np.concatenate(found), levels, top or 0)
        matches = [self._deformed(each, levels[each["level"]]) for each in shortlist]
        if top is None:
            matches = [match for match in matches if match.score >= self.settings.threshold]
        boxes, scores = [match.box for match in matches], [match.score for match in matches]
        return [matches[i] for i in suppress(boxes, scores, self.settings.overlap, top)]

    def _sizes(self, shape: tuple[int, int]) -> list[tuple[float, float]]:
        """Return each size to search, as the settings measure it, with its level's zoom."""
        settings, side = self.settings, min(shape)
        extents = self._boxes[:, 2:] - self._boxes[:, :2]
        least_zoom = (extents / shape[::-1]).max(axis=1).min() / _OVERHANG
        most_zoom = min(
            settings.resolution / _SMALLEST_OBJECT,
            math.sqrt(MAX_ENLARGED_PIXELS / math.prod(shape)),
        )
        count = int(math.log(settings.max_size / settings.min_size, settings.scale_step)) + 1
        sizes = [settings.min_size * settings.scale_step**step for step in range(count)]
        pairs = [(size, settings.resolution / (size * side)) for size in sizes]
        return [(size, zoom) for size, zoom in pairs if least_zoom <= zoom <= most_zoom]

    def _shortlist(
        self, candidates: NDArray[np.void], levels: list[_Level], top: int
    ) -> NDArray[np.void]:
        """Keep the best candidates, and one for each place that may be reported."""
        candidates = candidates[np.argsort(-candidates["score"], kind="stable")]
        scales = np.array([level.scale for level in levels])[candidates["level"]]
        origins = np.column_stack([candidates["x"], candidates["y"]])
        boxes = (self._boxes[candidates["variant"]] + np.tile(origins, 2)) * np.tile(scales, 2)
        scores, overlap = candidates["score"], self.settings.overlap
        promising = scores >= self.settings.threshold - _PROMISING
        keep = np.arange(len(candidates)) < _CANDIDATES
        keep[suppress(boxes, scores, overlap, max(_PLACES, 2 * top))] = True
        keep[suppress(boxes[promising], scores[promising], overlap)] = True
        return candidates[keep]

    def _deformed(self, candidate: np.void, level: _Level) -> Match:
        """Run mean field at a candidate, and score it by the energy of equation 8."""
        variant = self.variants[candidate["variant"]]
        template, model, sites = variant.template, variant.model, variant.sites
        origin = np.array([candidate["x"], candidate["y"]], np.float32)
        choices = template.points[:, None] + model.shifts[sites] + origin
        costs = np.zeros(model.shifts.shape[:2], np.float32)
        orientations = variant.orientations[sites]
        np.add.at(costs, sites, point_costs(level.planes, choices + level.margin, orientations))
        posterior = infer(model, costs[None])
        energy = float(posterior.chosen(costs[None]).sum() + posterior.bending[0]) / len(sites)
        points = choices[np.arange(len(sites)), posterior.states[0, sites]]
        rigid = template.points + origin
        moved = np.r_[points.min(0) - rigid.min(0), points.max(0) - rigid.max(0)]
        box = (template.box + np.tile(origin, 2) + moved) * np.tile(level.scale, 2)
        return Match(
            label=self.label,
            score=float(candidate["score"] + (candidate["cost"] - energy) / candidate["chance"]),
            box=tuple(box.tolist()),
            template=int(candidate["variant"]),
            position=tuple(((origin + 0.5) * level.scale - 0.5).tolist()),
            scale=float(level.scale.mean()),
            outline=((points + 0.5) * level.scale - 0.5).astype(np.float32),
            strokes=template.strokes,
            keypoints=template.keypoints,
            view=template.view,
            mirrored=template.mirrored,
            values={
                "rigid_cost": float(candidate["cost"]),
                "energy": energy,
                "chance": float(candidate["chance"]),
                "peakedness": float(posterior.peakedness[0]),
                "aspect": variant.aspect,
            },
        )


def find(
    drawing: ImageLike,
    image: ImageLike,
    top: int | None = None,
    edge_map: bool = False,
    **settings: Any,
) -> list[Match]:
    """Search one image for a drawing. The keywords are those of `FindSettings`."""
    return Finder(drawing, FindSettings(**settings)).find(image, top, edge_map)
