"""One sweep of the search: the best positions of a level that no earlier match suppresses.

A tile of 32×16 positions holds four strips of 32×4. Each tile and strip has a lower bound on a
template's sums there. A sweep opens only those whose bound could beat the best so far, and leaves
each with a tighter bound for the next sweep.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from pipeline.matcher.curves import limit_of, score_of
from pipeline.matcher.lanes import (
    LANES,
    at_most,
    below,
    least,
    least_in_turn,
    load,
    lowest_bit,
    minimum,
    store,
)
from pipeline.matcher.pooling import TILE_HEIGHT, TILE_WIDTH, Layer
from pipeline.matcher.scores import sum_row, sum_two_rows

STRIPS = 4
_CLOSED = 65535  # The bound where there is no position left.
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
    talls: Layer
    fours: Layer
    starts: NDArray[np.int64]
    worst: NDArray[np.int64]
    height: int
    width: int
    tiles: NDArray[np.uint16]  # (tiles, templates) bounds
    strips: NDArray[np.uint16]  # (tiles, templates, STRIPS) bounds, unset until a tile is split
    split: NDArray[np.bool_]  # (tiles, templates)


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
_step = register_jitable(error_model="numpy", _nrt=False, forceinline=True)


@njit(nogil=True, cache=True, error_model="numpy")
def sweep(ground: Ground, goal: Goal, floor: float) -> list[Entry]:
    """Return the best unsuppressed positions that score at least `floor`, in no order."""
    count, room = len(ground.worst), ground.tiles.shape[1]
    sums = np.empty((_STRIP_HEIGHT, LANES), np.uint16)
    found = np.empty((TILE_HEIGHT * TILE_WIDTH, 3), np.int64)
    stops = np.empty(room, np.uint16)  # A template passes over a tile from this bound on.
    hopefuls = np.empty(room, np.int64)
    best = [(floor, 0, 0, 0)]
    # Two cheap passes raise the floor for the last: the likeliest tile of a few templates, then all
    # tiles of a sample. All templates take one tile before the next, which keeps its fields cached.
    for scouting, step in ((True, count // _SCOUTS | 1), (False, _SAMPLE_STEP), (False, 1)):
        best.clear()
        last, known = count, (np.nan, 0)  # Templates after the last lose a tie with the floor.
        for turn in range(0, count, step) if scouting else range(len(ground.tiles)):
            if scouting:
                tile, hopefuls[0], number = _likeliest_tile(ground, turn), turn, 1
            else:
                if known != (floor, last):
                    known = floor, last
                    for t in range(room):
                        sampled = t < count and t % step == 0
                        stops[t] = _limit(ground, goal, t, floor, last) + 1 if sampled else 0
                tile, number = turn, _list_hopefuls(ground, turn, stops, hopefuls)
            _split(ground, goal, tile, hopefuls[:number])
            if not scouting:
                number = _list_hopefuls(ground, tile, stops, hopefuls)
            for t in hopefuls[:number]:
                fresh = known == (floor, last)
                limit = stops[t] - 1 if fresh else _limit(ground, goal, t, floor, last)
                for row in range(_open_tile(ground, goal, t, tile, limit, sums, found)):
                    total, y, x = found[row, 0], found[row, 1], found[row, 2]
                    entry = np.float64(score_of(goal.knots, t, ground.worst[t], total)), -t, -y, -x
                    if entry[0] >= floor and len(best) < goal.wanted:
                        heapq.heappush(best, entry)
                    elif entry[0] >= floor:
                        heapq.heappushpop(best, entry)
                if len(best) == goal.wanted:
                    floor, last = best[0][0], -best[0][1]
    return best


@_step
def _limit(ground: Ground, goal: Goal, t: int, floor: float, last: int) -> int:
    needed = np.nextafter(floor, np.inf) if t > last else floor
    return limit_of(goal.knots, goal.ceilings, t, ground.worst[t], needed)


@_step
def _list_hopefuls(ground: Ground, tile: int, stops: NDArray, hopefuls: NDArray) -> int:
    """Write the templates whose bound on a tile is under their stop; return how many."""
    number = 0
    for start in range(0, len(stops), LANES):
        bits = below(load(ground.tiles, tile * len(stops) + start), load(stops, start))
        while bits:
            hopefuls[number], number, bits = start + lowest_bit(bits), number + 1, bits & bits - 1
    return number


@_step
def _likeliest_tile(ground: Ground, t: int) -> int:
    likeliest = 0
    for tile in range(len(ground.tiles)):
        if ground.tiles[tile, t] < ground.tiles[likeliest, t]:
            likeliest = tile
    return likeliest


@_step
def _corner(ground: Ground, tile: int) -> tuple[int, int]:
    row, column = divmod(tile, -(-ground.width // TILE_WIDTH))
    return column * TILE_WIDTH, row * TILE_HEIGHT


@_step
def _split(ground: Ground, goal: Goal, tile: int, templates: NDArray) -> None:
    """Bound a tile's strips for those of some templates that have not had it done."""
    (left, top), (values, stride, offsets) = _corner(ground, tile), ground.fours
    base, starts = top // TILE_HEIGHT * stride + left, ground.starts
    bounds, strips, split = ground.tiles[tile], ground.strips[tile], ground.split[tile]
    for t in templates:
        if _wholly_suppressed(goal, t, left, top, TILE_HEIGHT):
            bounds[t] = _CLOSED
        elif not split[t]:
            lowest = least_in_turn(sum_row(values, offsets[starts[t] : starts[t + 1]], base))
            store(strips, t * STRIPS, lowest)
            bounds[t], split[t] = least(lowest), True


@_step
def _open_tile(
    ground: Ground, goal: Goal, t: int, tile: int, limit: int, sums: NDArray, found: NDArray
) -> int:
    """Write the sum, y and x of a split tile's free positions within the limit; return how many."""
    if ground.tiles[tile, t] > limit:
        return 0
    (left, first), strips = _corner(ground, tile), ground.strips[tile, t]
    count, lowest = 0, _CLOSED
    for strip in range(STRIPS):
        if strips[strip] <= limit:
            top = first + strip * _STRIP_HEIGHT
            strips[strip] = _score_strip(ground, goal, t, left, top, limit, sums)
            for y in range(_STRIP_HEIGHT if strips[strip] <= limit else 0):
                hopeful = at_most(load(sums, y * LANES), limit)
                while hopeful:
                    x = lowest_bit(hopeful)
                    hopeful &= hopeful - 1
                    found[count, 0], found[count, 1] = sums[y, x], top + y
                    found[count, 2], count = left + x, count + 1
        lowest = min(lowest, strips[strip])
    ground.tiles[tile, t] = lowest
    return count


@_step
def _score_strip(
    ground: Ground, goal: Goal, t: int, left: int, top: int, limit: int, sums: NDArray
) -> int:
    """Return a strip's new bound. If it is within the limit, `sums` has those of free positions."""
    columns, rows = min(LANES, ground.width - left), min(_STRIP_HEIGHT, ground.height - top)
    if rows <= 0 or _wholly_suppressed(goal, t, left, top, _STRIP_HEIGHT):
        return _CLOSED
    values, stride, offsets = ground.ones
    own = offsets[ground.starts[t] : ground.starts[t + 1]]
    # For a quarter of the work, a bound for each column closes most strips.
    lowest = least(sum_row(ground.talls.values, own, top * stride + left))
    if lowest > limit:
        return lowest
    for y in range(0, _STRIP_HEIGHT, 2):
        upper, lower = sum_two_rows(values, own, (top + y) * stride + left, stride)
        store(sums, y * LANES, upper)
        store(sums, (y + 1) * LANES, lower)
    lowest = _least_sum(sums)
    if lowest > limit:
        return lowest
    sums[rows:] = _CLOSED
    sums[:, columns:] = _CLOSED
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
def _wholly_suppressed(goal: Goal, t: int, left: int, top: int, rows: int) -> bool:
    """Return whether one kept box suppresses all of a tile or a strip.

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
        down = min(down, _spans(box, scale, kept, 1, top + rows - 1)[1])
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
                sums[y, x] |= np.uint16(_CLOSED * suppressed)
