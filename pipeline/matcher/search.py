"""Finds exactly what dense scoring and greedy suppression would, while scoring few positions.

Each template has a lower bound on its sums for every strip of 32×4 positions. One sweep finds the
best position that no earlier match suppresses: it scores only the strips whose bound could beat
the best so far, and leaves each with a tighter bound for the next sweep.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.bounds import CLOSED, TILE_HEIGHT, TILE_WIDTH, Layer, bound_tiles, pool_fields
from pipeline.matcher.curves import Curves, ceiling_of, limit_of, score_of
from pipeline.matcher.fields import Fields
from pipeline.matcher.lanes import (
    LANES,
    at_most,
    least,
    least_by_quarter,
    load,
    lowest_bit,
    minimum,
    store,
)
from pipeline.matcher.probes import Probes
from pipeline.matcher.scores import sum_two_vectors, sum_vectors

_ANY_SCORE = -1e38  # Below every score, but above the ceiling of a closed strip.
_ROUNDING = 1e-9


class Hit(NamedTuple):
    """A template with its origin at a pixel of a level. `box` is in the image's pixels."""

    score: float
    level: int
    template: int
    x: int
    y: int
    box: tuple[float, float, float, float]


class _Level(NamedTuple):
    ones: Layer
    fours: Layer
    starts: NDArray[np.int64]
    worst: NDArray[np.int64]
    height: int
    width: int
    bounds: NDArray[np.uint16]  # (templates, tiles)


class _Suppression(NamedTuple):
    boxes: NDArray[np.float64]  # (templates, 4)
    scale_x: float
    scale_y: float
    kept: NDArray[np.float64]  # (matches, 4)
    overlap: float


class Search:
    """A template set over the pyramid of one image.

    Parameters
    ----------
    fields, scales
        Each level's fields, and the image's pixels per pixel of it along x and y.
    boxes : (templates, 4) float
        Each with an area above zero.
    """

    def __init__(
        self,
        fields: Sequence[Fields],
        scales: Sequence[tuple[float, float]],
        probes: Probes,
        boxes: NDArray[np.float64],
    ) -> None:
        self._boxes, self._scales = boxes, scales
        self._levels = []
        for level in fields:
            ones, fours, eights = pool_fields(level, probes)
            bounds = bound_tiles(eights, probes.starts, *level.shape)
            self._levels.append(
                _Level(ones, fours, probes.starts, probes.worst, *level.shape, bounds)
            )

    def run(
        self, curves: Curves, overlap: float, top: int | None, floor: float = -np.inf
    ) -> list[Hit]:
        """Return up to `top` matches that score at least `floor`, best first.

        Equal scores go by level, then template, then y, then x.
        """
        levels = [level._replace(bounds=level.bounds.copy()) for level in self._levels]
        wanted = min(top or 2**62, 2**62)
        if overlap >= 1:
            return self._best(levels, curves, [], 1.0, wanted, floor)
        hits: list[Hit] = []
        while len(hits) < wanted and (best := self._best(levels, curves, hits, overlap, 1, floor)):
            hits += best
        return hits

    def _best(
        self,
        levels: list[_Level],
        curves: Curves,
        kept: list[Hit],
        overlap: float,
        count: int,
        floor: float,
    ) -> list[Hit]:
        """Return the `count` best positions that none of those kept suppresses."""
        boxes = np.array([hit.box for hit in kept]).reshape(-1, 4)
        hits: list[Hit] = []
        for index, (level, (across, down)) in enumerate(zip(levels, self._scales, strict=True)):
            if len(hits) == count:
                floor = hits[-1].score
            suppression = _Suppression(self._boxes, across, down, boxes, float(overlap))
            needed = float(max(floor, _ANY_SCORE))
            for score, *place in _sweep(
                level, curves.knots, curves.ceilings, suppression, count, needed
            ):
                template, y, x = (-value for value in place)
                x0, y0, x1, y1 = self._boxes[template].tolist()
                box = (x0 + x) * across, (y0 + y) * down, (x1 + x) * across, (y1 + y) * down
                hits.append(Hit(score, index, template, x, y, box))
            hits.sort(key=lambda hit: (-hit.score, hit.level, hit.template, hit.y, hit.x))
            del hits[count:]
        return hits


@njit(nogil=True, cache=True)
def _suppressed(
    by: _Suppression, template: int, columns: tuple[int, int], rows: tuple[int, int], overlap: float
) -> bool:
    """Return whether one kept box suppresses a template at every position of a rectangle.

    The shared width and height are each concave in the position, so the corners decide.
    """
    x0, y0 = by.boxes[template, 0], by.boxes[template, 1]
    x1, y1 = by.boxes[template, 2], by.boxes[template, 3]
    across, down, kept = by.scale_x, by.scale_y, by.kept
    x, y = columns[0], rows[0]
    area = ((x1 + x) * across - (x0 + x) * across) * ((y1 + y) * down - (y0 + y) * down)
    for k in range(len(kept)):
        left, upper, right, lower = kept[k, 0], kept[k, 1], kept[k, 2], kept[k, 3]
        width = height = np.inf
        for x in columns:
            width = min(width, min((x1 + x) * across, right) - max((x0 + x) * across, left))
        for y in rows:
            height = min(height, min((y1 + y) * down, lower) - max((y0 + y) * down, upper))
        if width > 0 and width * height > overlap * min(area, (right - left) * (lower - upper)):
            return True
    return False


@njit(nogil=True, cache=True, error_model="numpy")
def _sweep(
    level: _Level, knots: NDArray, ceilings: NDArray, by: _Suppression, count: int, floor: float
) -> list[tuple[float, int, int, int]]:
    """Return the `count` best unsuppressed positions as (score, -template, -y, -x), in a heap."""
    ones, fours, starts, worst, height, width, bounds = level
    stride, tiles = ones.stride, bounds.shape[1]
    across = -(-width // TILE_WIDTH)
    sums, strips = np.empty(4 * LANES, np.uint16), np.empty(8, np.uint16)
    best = [(floor, 0, 0, 0)][:0]
    needed = floor
    for scouting in (True, False):
        if not scouting:
            best.clear()
        for t in range(0, len(worst), (len(worst) // SC + 1) | 1 if scouting else 1):
            lowest = CLOSED
            for chunk in range(0, tiles, LANES):
                lowest = min(lowest, least(load(bounds, t * tiles + chunk)))
            if ceiling_of(knots, ceilings, t, worst[t], lowest) < needed:
                continue
            loses_ties = len(best) == count and t > -best[0][1]
            limit = limit_of(
                knots, ceilings, t, worst[t], np.nextafter(needed, np.inf) if loses_ties else needed
            )
            cap = lowest if scouting else worst[t]
            for chunk in range(0, tiles, LANES):
                hopeful = at_most(load(bounds, t * tiles + chunk), max(min(limit, cap), 0))
                while hopeful:
                    tile = chunk + lowest_bit(hopeful)
                    hopeful &= hopeful - 1
                    if bounds[t, tile] > limit:
                        continue
                    tile_x, tile_y = tile % across * TILE_WIDTH, tile // across * TILE_HEIGHT
                    a = tile_y // 4 * fours.stride + tile_x // 4
                    u, v = sum_two_vectors(
                        fours.values, fours.offsets, starts[t], starts[t + 1], a, a + fours.stride
                    )
                    store(strips, 0, least_by_quarter(u))
                    store(strips, 4, least_by_quarter(v))
                    tile_low = CLOSED
                    for strip in range(8):
                        left, upper = tile_x + strip % 4 * LANES, tile_y + strip // 4 * 4
                        if left >= width or upper >= height:
                            continue
                        if strips[strip] > limit:
                            tile_low = min(tile_low, strips[strip])
                            continue
                        right, lower = min(left + LANES, width) - 1, min(upper + 4, height) - 1
                        if len(by.kept) and _suppressed(
                            by, t, (left, right), (upper, lower), by.overlap + _ROUNDING
                        ):
                            continue
                        a = upper * stride + left
                        p, q, r, s = sum_vectors(
                            ones.values,
                            ones.offsets,
                            starts[t],
                            starts[t + 1],
                            a,
                            a + stride,
                            a + 2 * stride,
                            a + 3 * stride,
                        )
                        low = least(minimum(minimum(p, q), minimum(r, s)))
                        if low <= limit:
                            store(sums, 0, p)
                            store(sums, LANES, q)
                            store(sums, 2 * LANES, r)
                            store(sums, 3 * LANES, s)
                            low = CLOSED
                            for y in range(upper, lower + 1):
                                for x in range(left, right + 1):
                                    total = sums[(y - upper) * LANES + x - left]
                                    if total <= limit:
                                        if len(by.kept) and _suppressed(
                                            by, t, (x, x), (y, y), by.overlap
                                        ):
                                            continue
                                        entry = (
                                            np.float64(score_of(knots, t, worst[t], total)),
                                            -t,
                                            -y,
                                            -x,
                                        )
                                        if entry[0] >= needed and (
                                            len(best) < count or entry > best[0]
                                        ):
                                            heapq.heappush(best, entry)
                                            if len(best) > count:
                                                heapq.heappop(best)
                                            if len(best) == count:
                                                needed = best[0][0]
                                                limit = limit_of(
                                                    knots, ceilings, t, worst[t], needed
                                                )
                                    low = min(low, total)
                        tile_low = min(tile_low, low)
                    bounds[t, tile] = tile_low
    return best


SC = 48
