"""Finds exactly what dense scoring and greedy suppression would, while scoring few positions."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.bounds import coarse_bounds, fine_bounds
from pipeline.matcher.curves import Curves
from pipeline.matcher.fields import Fields
from pipeline.matcher.hierarchy import Hierarchy
from pipeline.matcher.pooling import pool_fields
from pipeline.matcher.probes import Probes
from pipeline.matcher.sweep import STRIPS, Goal, Ground, sweep

_ALL = 2**62


class Hit(NamedTuple):
    """A template with its origin at a pixel of a level. `box` is in the image's pixels."""

    score: float
    level: int
    template: int
    x: int
    y: int
    box: tuple[float, float, float, float]


class Search:
    """A template set over the pyramid of one image.

    Parameters
    ----------
    fields, scales
        Each level's fields, and the image's pixels per pixel of it along x and y.
    boxes : (templates, 4) float
        Each with an area above zero.
    hierarchy
        If given, a template is tried only where its prototype does well, so a match may be missed.
    """

    def __init__(
        self,
        fields: Sequence[Fields],
        scales: Sequence[tuple[float, float]],
        probes: Probes,
        boxes: NDArray[np.float64],
        hierarchy: Hierarchy | None = None,
    ) -> None:
        self._probes, self._boxes, self._scales = probes, boxes, scales
        self._levels = []
        for level in fields:
            ones, talls, fours, eights = pool_fields(level, probes)
            if hierarchy is None:
                tiles = coarse_bounds(eights, probes, level.shape)
            else:
                scouted = fine_bounds(fours, probes, level.shape, hierarchy.prototypes)
                tiles = hierarchy.handed_down(scouted, probes)
            self._levels.append(((ones, talls, fours), level.shape, tiles))

    def run(
        self, curves: Curves, overlap: float, top: int | None, floor: float = -np.inf
    ) -> list[Hit]:
        """Return up to `top` matches that score at least `floor`, best first.

        Equal scores go by level, then template, then y, then x.
        """
        grounds = []
        for layers, shape, tiles in self._levels:
            strips, split = np.empty((*tiles.shape, STRIPS), np.uint16), np.zeros(tiles.shape, bool)
            points = self._probes.starts, self._probes.worst
            grounds.append(Ground(*layers, *points, *shape, tiles.copy(), strips, split))
        wanted = int(min(top or _ALL, _ALL))
        best = partial(self._best, grounds, [np.inf] * len(grounds), curves, overlap, floor)
        if overlap >= 1:
            return best([], wanted)
        hits: list[Hit] = []
        while len(hits) < wanted and (found := best(hits, 1)):
            hits += found
        return hits

    def _best(
        self,
        grounds: list[Ground],
        hopes: list[float],
        curves: Curves,
        overlap: float,
        floor: float,
        kept: list[Hit],
        wanted: int,
    ) -> list[Hit]:
        """Return the best positions, over all levels, that none of those kept suppresses.

        `hopes` has the most that each level may still score, and is lowered for the next call.
        """
        boxes = np.array([hit.box for hit in kept]).reshape(-1, 4)
        hits: list[Hit] = []
        for level in sorted(range(len(hopes)), key=lambda level: -hopes[level]):
            needed = hits[-1].score if len(hits) == wanted else float(floor)
            if hopes[level] < needed:
                break
            scale = self._scales[level]
            goal = Goal(
                curves.knots, curves.ceilings, wanted, self._boxes, scale, boxes, float(overlap)
            )
            entries = sweep(grounds[level], goal, needed)
            hopes[level] = max(entries)[0] if entries else needed
            for score, *negated in entries:
                template, y, x = (-value for value in negated)
                (x0, y0, x1, y1), (across, down) = self._boxes[template].tolist(), scale
                box = (x0 + x) * across, (y0 + y) * down, (x1 + x) * across, (y1 + y) * down
                hits.append(Hit(score, level, template, x, y, box))
            hits.sort(key=lambda hit: (-hit.score, hit.level, hit.template, hit.y, hit.x))
            del hits[wanted:]
        return hits
