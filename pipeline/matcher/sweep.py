"""One sweep of the search: the best positions of a level that no earlier match suppresses.

A tile of 128×8 positions holds eight strips of 32×4. Each tile and strip has a lower bound on a
template's sums there. A sweep opens only those whose bound could beat the best so far, and leaves
each with a tighter bound for the next sweep.
"""

import heapq
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from pipeline.matcher.bounds import CLOSED, TILE_HEIGHT, TILE_WIDTH, Layer
from pipeline.matcher.curves import limit_of, score_of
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
from pipeline.matcher.scores import sum_two_vectors, sum_vectors

STRIPS = 8
_STRIP_HEIGHT = 4
_SCOUTS = 48
_ROUNDING = 1e-9  # A whole strip is closed only by more overlap than rounding could account for.

# Score, -template, -y and -x: of two entries, the greater is the better.
Entry = tuple[float, int, int, int]


class Ground(NamedTuple):
    """One level under one template set, and what is known so far of its sums."""

    ones: Layer
    fours: Layer
    starts: NDArray[np.int64]
    worst: NDArray[np.int64]
    height: int
    width: int
    tiles: NDArray[np.uint16]  # (templates, tiles) bounds
    strips: NDArray[np.uint16]  # (templates, tiles, STRIPS) bounds, unset until a tile is split
    split: NDArray[np.bool_]  # (templates, tiles)


class Goal(NamedTuple):
    """How positions are ranked, how many are wanted, and what they must keep clear of."""

    knots: NDArray[np.float32]
    ceilings: NDArray[np.float32]
    wanted: int
    boxes: NDArray[np.float64]  # (templates, 4) in the level's pixels
    scale: tuple[float, float]
    kept: NDArray[np.float64]  # (matches, 4) in the image's pixels
    overlap: float


# For the steps that allocate nothing. Without _nrt=False, each call would count references to every
# array in its arguments, which costs as much as the work.
_step = register_jitable(error_model="numpy", _nrt=False)


@njit(nogil=True, cache=True, error_model="numpy")
def sweep(ground: Ground, goal: Goal, floor: float) -> list[Entry]:
    """Return the best unsuppressed positions that score at least `floor`, in no order."""
    count, tiles = ground.tiles.shape
    sums = np.empty(_STRIP_HEIGHT * LANES, np.uint16)
    found = np.empty((STRIPS * _STRIP_HEIGHT * LANES, 3), np.int64)
    best = [(floor, 0, 0, 0)]
    # Scouting opens the likeliest tile of a few templates, to raise the floor before the real pass.
    for scouting in (True, False):
        best.clear()
        for t in range(0, count, count // _SCOUTS | 1 if scouting else 1):
            loses_ties = len(best) == goal.wanted and t > -best[0][1]
            needed = np.nextafter(floor, np.inf) if loses_ties else floor
            limit = limit_of(goal.knots, goal.ceilings, t, ground.worst[t], needed)
            tile = _likeliest_tile(ground, t) if scouting else _next_tile(ground, t, 0, limit)
            while tile < tiles:
                for row in range(_open_tile(ground, goal, t, tile, limit, sums, found)):
                    total, y, x = found[row, 0], found[row, 1], found[row, 2]
                    entry = np.float64(score_of(goal.knots, t, ground.worst[t], total)), -t, -y, -x
                    if entry[0] >= floor:
                        heapq.heappush(best, entry)
                    if len(best) > goal.wanted:
                        heapq.heappop(best)
                if len(best) == goal.wanted and best[0][0] > floor:
                    floor = best[0][0]
                    limit = limit_of(goal.knots, goal.ceilings, t, ground.worst[t], floor)
                tile = tiles if scouting else _next_tile(ground, t, tile + 1, limit)
    return best


@_step
def _next_tile(ground: Ground, t: int, first: int, limit: int) -> int:
    """Return the first tile from `first` on whose bound is within the limit, or their number."""
    tiles = ground.tiles.shape[1]
    if limit >= 0:
        for start in range(first - first % LANES, tiles, LANES):
            hopeful = at_most(load(ground.tiles, t * tiles + start), limit)
            if hopeful := hopeful & -1 << max(first - start, 0):
                return start + lowest_bit(hopeful)
    return tiles


@_step
def _likeliest_tile(ground: Ground, t: int) -> int:
    tiles, lowest = ground.tiles.shape[1], CLOSED - 1
    for start in range(0, tiles, LANES):
        lowest = min(lowest, least(load(ground.tiles, t * tiles + start)))
    return _next_tile(ground, t, 0, lowest)


@_step
def _open_tile(
    ground: Ground, goal: Goal, t: int, tile: int, limit: int, sums: NDArray, found: NDArray
) -> int:
    """Write the sum, y and x of a tile's free positions within the limit; return how many."""
    row, column = divmod(tile, -(-ground.width // TILE_WIDTH))
    tile_x, tile_y = column * TILE_WIDTH, row * TILE_HEIGHT
    first, last = ground.starts[t], ground.starts[t + 1]
    strips = ground.strips[t, tile]
    if not ground.split[t, tile]:
        ground.split[t, tile] = True
        values, stride, offsets = ground.fours
        at = tile_y // 4 * stride + tile_x // 4
        above, below = sum_two_vectors(values, offsets, first, last, at, at + stride)
        store(strips, 0, least_by_quarter(above))
        store(strips, STRIPS // 2, least_by_quarter(below))
    values, stride, offsets = ground.ones
    count, lowest = 0, CLOSED
    for strip in range(STRIPS):
        if strips[strip] <= limit:
            left, top = tile_x + strip % 4 * LANES, tile_y + strip // 4 * _STRIP_HEIGHT
            columns = left, min(left + LANES, ground.width) - 1
            rows = top, min(top + _STRIP_HEIGHT, ground.height) - 1
            if (
                left >= ground.width
                or top >= ground.height
                or _suppressed(goal, t, columns, rows, _ROUNDING)
            ):
                strips[strip] = CLOSED
                continue
            at = top * stride + left
            p, q, r, s = sum_vectors(
                values, offsets, first, last, at, at + stride, at + 2 * stride, at + 3 * stride
            )
            strips[strip] = least(minimum(minimum(p, q), minimum(r, s)))
            if strips[strip] <= limit:
                store(sums, 0, p)
                store(sums, LANES, q)
                store(sums, 2 * LANES, r)
                store(sums, 3 * LANES, s)
                count, strips[strip] = _collect(goal, t, columns, rows, limit, sums, found, count)
        lowest = min(lowest, strips[strip])
    ground.tiles[t, tile] = lowest
    return count


@_step
def _collect(
    goal: Goal,
    t: int,
    columns: tuple[int, int],
    rows: tuple[int, int],
    limit: int,
    sums: NDArray,
    found: NDArray,
    count: int,
) -> tuple[int, int]:
    """Add a strip's free positions within the limit to `found`; return its length and a bound."""
    lowest = CLOSED
    for y in range(rows[0], rows[1] + 1):
        start = (y - rows[0]) * LANES
        hopeful = at_most(load(sums, start), limit)
        while hopeful:
            lane = lowest_bit(hopeful)
            hopeful &= hopeful - 1
            x = columns[0] + lane
            if x > columns[1] or _suppressed(goal, t, (x, x), (y, y), 0.0):
                sums[start + lane] = CLOSED
            else:
                found[count, 0], found[count, 1], found[count, 2] = sums[start + lane], y, x
                count += 1
        lowest = min(lowest, least(load(sums, start)))
    return count, lowest


@_step
def _suppressed(
    goal: Goal, t: int, columns: tuple[int, int], rows: tuple[int, int], margin: float
) -> bool:
    """Return whether one kept box suppresses a template at every position of a rectangle.

    The shared width and height are each concave in the position, so the corners decide.
    """
    x0, y0, x1, y1 = goal.boxes[t, 0], goal.boxes[t, 1], goal.boxes[t, 2], goal.boxes[t, 3]
    (across, down), kept = goal.scale, goal.kept
    x, y = columns[0], rows[0]
    area = ((x1 + x) * across - (x0 + x) * across) * ((y1 + y) * down - (y0 + y) * down)
    for k in range(len(kept)):
        left, top, right, bottom = kept[k, 0], kept[k, 1], kept[k, 2], kept[k, 3]
        width = height = np.inf
        for x in columns:
            width = min(width, min((x1 + x) * across, right) - max((x0 + x) * across, left))
        for y in rows:
            height = min(height, min((y1 + y) * down, bottom) - max((y0 + y) * down, top))
        smaller = min(area, (right - left) * (bottom - top))
        if width > 0 and width * height > (goal.overlap + margin) * smaller:
            return True
    return False
