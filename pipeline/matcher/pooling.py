"""Fields min-pooled over blocks of positions, laid out so that one vector serves 32 blocks.

Where a point lies within a block is its phase. A layer has a plane for each orientation group and
phase that the templates use. Scoring is bound by the cache lines that it reads, so a tile is as
nearly square as one vector allows.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.fields import Fields
from pipeline.matcher.lanes import LANES, even_lanes, in_turn, load, minimum, nibbles, store
from pipeline.matcher.probes import Probes
from synth.kernels import kernel, kernel_step

TILE_WIDTH, TILE_HEIGHT = 32, 16
_SPARE = 16 * LANES  # Bytes at the end, for vectors that run past it.
_STRAYS = 0.01  # No plane is made for the rarest phases, up to this share of all points.


class Layer(NamedTuple):
    """A point reads the values from its offset on, `stride` further for each row."""

    values: NDArray[np.uint8]
    stride: int
    offsets: NDArray[np.uint32]


class Layers(NamedTuple):
    """Single positions, columns of 4, and blocks of 4×4 and of 8×8.

    A vector of `fours` is one tile: 8 blocks across, each followed by the 3 below it. A byte of
    `eights` holds a block and the one below it, as `nibbles`. Both have a row for each row of
    tiles.
    """

    ones: Layer
    talls: Layer
    fours: Layer
    eights: Layer


class _Plan(NamedTuple):
    """Where in the fields each plane starts, the shape of all, and each point's place in them."""

    corners: NDArray[np.integer]
    shape: tuple[int, int, int]
    offsets: NDArray[np.uint32]


def pool_fields(fields: Fields, probes: Probes) -> Layers:
    """Return the layers that bound these probes' sums."""
    values, stride = fields.values.ravel(), fields.values.shape[1]
    offsets, *plans = _plans(probes, fields.shape[0], stride, fields.pitch, fields.reach)
    talls, squares = (np.empty(len(values) + _SPARE, np.uint8) for _ in range(2))
    _pool_squares(values, stride, talls, squares)
    pooled = []
    for pool, plan in zip((_pool_fours, _pool_eights), plans, strict=True):
        count, rows, columns = plan.shape
        planes = np.empty((count + 1) * rows * columns + _SPARE, np.uint8)
        pool(squares, stride, plan.corners, planes, rows, columns)
        planes[count * rows * columns :] = 0  # The strays read this, and so add nothing to a bound.
        pooled.append(Layer(planes, columns, plan.offsets))
    return Layers(Layer(values, stride, offsets), Layer(talls, stride, offsets), *pooled)


@lru_cache(maxsize=16)
def _plans(
    probes: Probes, height: int, stride: int, pitch: int, reach: int
) -> tuple[NDArray[np.uint32], _Plan, _Plan]:
    x, y, top = probes.x + reach, probes.y + reach, probes.groups.astype(np.int64) * pitch

    def plan(wide: int, step: int) -> _Plan:
        """Neighbouring blocks are `wide` pixels and `step` bytes apart."""
        phases = (top + y % TILE_HEIGHT) * stride + x % wide
        corners, plane, uses = np.unique(phases, return_inverse=True, return_counts=True)
        rarest = np.argsort(uses, kind="stable")
        kept = np.ones(len(corners), bool)
        kept[rarest[uses[rarest].cumsum() <= _STRAYS * len(phases)]] = False
        plane = np.where(kept, kept.cumsum() - 1, kept.sum())[plane]
        # A spare row serves the points that reach past the last column.
        rows, columns = (height + 2 * reach) // TILE_HEIGHT + 2, stride // wide * step
        offsets = (plane * rows + y // TILE_HEIGHT) * columns + x // wide * step
        return _Plan(corners[kept], (int(kept.sum()), rows, columns), offsets.astype(np.uint32))

    return ((top + y) * stride + x).astype(np.uint32), plan(4, 4), plan(8, 1)


@kernel_step
def _least_of_four(values: NDArray, at: int, first: int, second: int) -> object:
    near = minimum(load(values, at), load(values, at + first))
    return minimum(near, minimum(load(values, at + second), load(values, at + first + second)))


@kernel
def _pool_squares(values: NDArray, stride: int, talls: NDArray, squares: NDArray) -> None:
    """Write the least of the 4 pixels down from each pixel, and of the 4×4 window there."""
    for row in range(0, len(values) - 4 * stride, stride):
        for at in range(row, row + stride + LANES, LANES):
            store(talls, at, _least_of_four(values, at, stride, 2 * stride))
        for at in range(row, row + stride, LANES):
            store(squares, at, _least_of_four(talls, at, 1, 2))


@kernel
def _pool_fours(
    squares: NDArray, stride: int, corners: NDArray, planes: NDArray, rows: int, columns: int
) -> None:
    down = 4 * stride - 1
    for plane, corner in enumerate(corners):
        for y in range(rows):
            for x in range(0, columns, LANES):
                at = corner + y * TILE_HEIGHT * stride + x
                upper = load(squares, at), load(squares, at + down)
                lower = load(squares, at + 2 * down), load(squares, at + 3 * down)
                tile = in_turn(upper[0], upper[1], lower[0], lower[1])
                store(planes, (plane * rows + y) * columns + x, tile)


@kernel_step
def _every_fourth(squares: NDArray, at: int, stride: int) -> object:
    """Return the least of the 8×8 window at every fourth of 128 pixels."""
    first = _least_of_four(squares, at, 4, 4 * stride)
    second = _least_of_four(squares, at + LANES, 4, 4 * stride)
    third = _least_of_four(squares, at + 2 * LANES, 4, 4 * stride)
    fourth = _least_of_four(squares, at + 3 * LANES, 4, 4 * stride)
    return even_lanes(even_lanes(first, second), even_lanes(third, fourth))


@kernel_step
def _every_eighth(squares: NDArray, at: int, stride: int) -> object:
    right = _every_fourth(squares, at + 4 * LANES, stride)
    return even_lanes(_every_fourth(squares, at, stride), right)


@kernel
def _pool_eights(
    squares: NDArray, stride: int, corners: NDArray, planes: NDArray, rows: int, columns: int
) -> None:
    for plane, corner in enumerate(corners):
        for y in range(rows):
            for x in range(0, columns, LANES):
                at = corner + y * TILE_HEIGHT * stride + 8 * x
                lower = _every_eighth(squares, at + 8 * stride, stride)
                both = nibbles(_every_eighth(squares, at, stride), lower)
                store(planes, (plane * rows + y) * columns + x, both)
