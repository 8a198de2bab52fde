"""One sweep of the search: the best positions of a level that no earlier match suppresses.

A tile of 128×8 positions holds eight strips of 32×4. Each tile and strip has a lower bound on a
template's sums there. A sweep opens only those whose bound could beat the best so far, and leaves
each with a tighter bound for the next sweep.
"""

import heapq
from typing import Any, NamedTuple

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
from pipeline.matcher.scores import sum_two_rows

STRIPS = 8
_STRIP_HEIGHT = 4
_SCOUTS = 48
_SAMPLE_STEP = 11
_ROUNDING = 1e-9  # A whole strip is judged at once only where rounding could not matter.

# Score, -template, -y and -x: of two entries, the greater is the better.
Entry = tuple[float, int, int, int]
Box = tuple[float, float, float, float]
Scale = tuple[float, float]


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
    scale: Scale
    kept: NDArray[np.float64]  # (matches, 4) in the image's pixels
    overlap: float


# For the steps that allocate nothing. Without _nrt=False, each call would count references to every
# array in its arguments, which costs as much as the work.
_step = register_jitable(error_model="numpy", _nrt=False)


@njit(nogil=True, cache=True, error_model="numpy")
def sweep(ground: Ground, goal: Goal, floor: float) -> list[Entry]:
    """Return the best unsuppressed positions that score at least `floor`, in no order."""
    count, tiles = ground.tiles.shape
    sums = np.empty((_STRIP_HEIGHT, LANES), np.uint16)
    found = np.empty((STRIPS * _STRIP_HEIGHT * LANES, 3), np.int64)
    best = [(floor, 0, 0, 0)]
    # Two cheap passes raise the floor for the last: the likeliest tile of a few templates, then all
    # tiles of a sample. The last goes in order, since neighbouring templates read the same memory.
    for scouting, step in ((True, count // _SCOUTS | 1), (False, _SAMPLE_STEP), (False, 1)):
        best.clear()
        for t in range(0, count, step):
            loses_ties = len(best) == goal.wanted and t > -best[0][1]
            needed = np.nextafter(floor, np.inf) if loses_ties else floor
            limit = limit_of(goal.knots, goal.ceilings, t, ground.worst[t], needed)
            tile = _likeliest_tile(ground, t) if scouting else _next_tile(ground, t, 0, limit)
            while tile < tiles:
                for row in range(_open_tile(ground, goal, t, tile, limit, sums, found)):
                    total, y, x = found[row, 0], found[row, 1], found[row, 2]
                    entry = np.float64(score_of(goal.knots, t, ground.worst[t], total)), -t, -y, -x
                    if entry[0] >= floor and len(best) < goal.wanted:
                        heapq.heappush(best, entry)
                    elif entry[0] >= floor:
                        heapq.heappushpop(best, entry)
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
            hopeful &= -1 << max(first - start, 0)
            if hopeful:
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
    strips = ground.strips[t, tile]
    if not ground.split[t, tile]:
        ground.split[t, tile] = True
        values, stride, offsets = ground.fours
        own = offsets[ground.starts[t] : ground.starts[t + 1]]
        upper, lower = sum_two_rows(values, own, tile_y // 4 * stride + tile_x // 4, stride)
        store(strips, 0, least_by_quarter(upper))
        store(strips, STRIPS // 2, least_by_quarter(lower))
    count, lowest = 0, CLOSED
    for strip in range(STRIPS):
        if strips[strip] <= limit:
            left, top = tile_x + strip % 4 * LANES, tile_y + strip // 4 * _STRIP_HEIGHT
            strips[strip] = _score_strip(ground, goal, t, left, top, limit, sums)
            for y in range(_STRIP_HEIGHT if strips[strip] <= limit else 0):
                hopeful = at_most(load(sums, y * LANES), limit)
                while hopeful:
                    x = lowest_bit(hopeful)
                    hopeful &= hopeful - 1
                    found[count, 0], found[count, 1], found[count, 2] = (
                        sums[y, x],
                        top + y,
                        left + x,
                    )
                    count += 1
        lowest = min(lowest, strips[strip])
    ground.tiles[t, tile] = lowest
    return count


@_step
def _score_strip(
    ground: Ground, goal: Goal, t: int, left: int, top: int, limit: int, sums: NDArray
) -> int:
    """Return a strip's new bound. If it is within the limit, `sums` has those of free positions."""
    columns, rows = min(LANES, ground.width - left), min(_STRIP_HEIGHT, ground.height - top)
    if columns <= 0 or rows <= 0 or _wholly_suppressed(goal, t, left, top):
        return CLOSED
    values, stride, offsets = ground.ones
    own = offsets[ground.starts[t] : ground.starts[t + 1]]
    for y in range(0, _STRIP_HEIGHT, 2):
        upper, lower = sum_two_rows(values, own, (top + y) * stride + left, stride)
        store(sums, y * LANES, upper)
        store(sums, (y + 1) * LANES, lower)
    lowest = _least_sum(sums)
    if lowest > limit:
        return lowest
    sums[rows:] = CLOSED
    sums[:, columns:] = CLOSED
    _close_suppressed(goal, t, left, top, sums)
    return _least_sum(sums)


@_step
def _least_sum(sums: NDArray) -> int:
    upper = minimum(load(sums, 0), load(sums, LANES))
    return least(minimum(upper, minimum(load(sums, 2 * LANES), load(sums, 3 * LANES))))


@_step
def _box(boxes: NDArray, index: int) -> Box:
    """Return a box as a tuple, which stays in registers while a loop writes to arrays."""
    return boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]


@_step
def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@_step
def _spans(box: Box, scale: Scale, kept: Box, axis: int, at: Any) -> tuple[float, float]:
    """Return, along an axis, a placed box's length and how much it shares with a kept one."""
    start, end = (box[axis] + at) * scale[axis], (box[axis + 2] + at) * scale[axis]
    return end - start, max(min(end, kept[axis + 2]) - max(start, kept[axis]), 0.0)


@_step
def _wholly_suppressed(goal: Goal, t: int, left: int, top: int) -> bool:
    """Return whether one kept box suppresses all of a strip.

    The shared width and height each rise and then fall with the position, so the corners decide.
    """
    box, scale = _box(goal.boxes, t), goal.scale
    for k in range(len(goal.kept) - 1, -1, -1):  # The latest is likeliest to have closed it.
        kept = _box(goal.kept, k)
        height, down = _spans(box, scale, kept, 1, top)
        if down == 0:
            continue
        width, across = _spans(box, scale, kept, 0, left)
        across = min(across, _spans(box, scale, kept, 0, left + LANES - 1)[1])
        down = min(down, _spans(box, scale, kept, 1, top + _STRIP_HEIGHT - 1)[1])
        if across * down > (goal.overlap + _ROUNDING) * min(width * height, _area(kept)):
            return True
    return False


@_step
def _close_suppressed(goal: Goal, t: int, left: int, top: int, sums: NDArray) -> None:
    box, scale, overlap = _box(goal.boxes, t), goal.scale, goal.overlap
    width, height = (box[2] - box[0]) * scale[0], (box[3] - box[1]) * scale[1]
    swept = box[0], box[1], box[2] + LANES, box[3] + _STRIP_HEIGHT
    for k in range(len(goal.kept)):
        kept = _box(goal.kept, k)
        # Most kept boxes share too little even with all that the box sweeps over in this strip.
        most = min(_spans(swept, scale, kept, 0, left)[1], width)
        most *= min(_spans(swept, scale, kept, 1, top)[1], height)
        if most * (1 + _ROUNDING) <= overlap * min(width * height, _area(kept)):
            continue
        for y in range(_STRIP_HEIGHT):
            tall, down = _spans(box, scale, kept, 1, top + y)
            for x in range(LANES):  # In 32 bits, which AVX2 can turn into floats.
                wide, across = _spans(box, scale, kept, 0, np.int32(left + x))
                suppressed = across * down > overlap * min(wide * tall, _area(kept))
                sums[y, x] |= np.uint16(CLOSED * suppressed)
