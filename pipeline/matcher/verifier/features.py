"""An image's pyramid, and the rows of bytes that describe places in it.

A place is (x, y, size): the centre of an object's box along pixel borders, and its longer side.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.pyramid import Level, build_pyramid
from pipeline.matcher.verifier.channels import (
    CELL,
    CHANNELS,
    DIRECTIONS,
    cell_channels,
    sample_planes,
)
from pipeline.matcher.verifier.regions import region_maps

Places = NDArray[np.float64]
Rows = NDArray[np.uint8]

LEVEL_STEP = math.sqrt(2)
# A glance is what proposals are made from, and a look what they are judged on. Each is so many
# cells square, and shows the object so many pixels long.
GLANCE_CELLS, GLANCE_SIZE = 9, 27.0
LOOK_CELLS, LOOK_SIZE = 14, 42.0
GLANCE_LENGTH = GLANCE_CELLS**2 * CHANNELS
LOOK_LENGTH = LOOK_CELLS**2 * (DIRECTIONS + 5)

_SQUARE = np.array([-5, -5, 5, 5])


def _region_weights() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return where in a look the object is likely to be, and where it can't be."""
    y, x = (np.indices((2 * LOOK_CELLS,) * 2) + 0.5 - LOOK_CELLS) * 4 / LOOK_SIZE
    radius = np.hypot(x, y).ravel()
    inside, outside = np.exp(-((radius / 0.42) ** 4)), np.clip(radius - 0.75, 0, 0.25)
    return (inside / inside.sum()).astype(np.float32), (outside / outside.sum()).astype(np.float32)


_INSIDE, _OUTSIDE = _region_weights()


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Levels that are `LEVEL_STEP` apart, the finest first."""

    levels: list[Level]

    @classmethod
    def of(cls, image: NDArray[np.uint8], finest: float, count: int) -> "Pyramid":
        """Return `count` levels, from `finest` level pixels per image pixel down."""
        height, width = image.shape[:2]
        levels = build_pyramid(image, [finest])
        for rank in range(1, count):
            # From the level before, or an octave before: bilinear steps this small do not alias.
            source = levels[max(rank - 2, 0)].image
            size = [max(round(side * finest / LEVEL_STEP**rank), 1) for side in (width, height)]
            smaller = np.asarray(cv2.resize(source, size, interpolation=cv2.INTER_LINEAR), np.uint8)
            levels.append(Level(smaller, (width / size[0], height / size[1])))
        return cls(levels)

    def glances(self, places: Places) -> Rows:
        """Return (n, GLANCE_LENGTH): the same cells that a dense scan reads at such places."""
        rows = np.empty((len(places), GLANCE_LENGTH), np.uint8)
        for row, place in zip(rows, places.tolist(), strict=True):
            planes = self._crop(place, GLANCE_CELLS + 2, GLANCE_SIZE)
            row[:] = cell_channels(planes)[1:-1, 1:-1].ravel()
        return rows

    def looks(self, places: Places) -> Rows:
        """Return (n, LOOK_LENGTH): edge directions, then the two maps of `region_maps`.

        The cells' colours are left out: a judge that sees them does worse on real photos.
        """
        rows = np.empty((len(places), LOOK_LENGTH), np.uint8)
        cells, shading = LOOK_CELLS**2 * DIRECTIONS, LOOK_LENGTH - LOOK_CELLS**2
        for row, place in zip(rows, places.tolist(), strict=True):
            planes = self._crop(place, LOOK_CELLS, LOOK_SIZE)
            row[:cells] = cell_channels(planes, colour=False).ravel()
            region_maps(planes, _INSIDE, _OUTSIDE, row[cells:shading], row[shading:])
        return rows

    def _crop(self, place: list[float], cells: int, size: float) -> NDArray[np.float32]:
        x, y, length = place
        wanted = length / size
        # The coarsest level that is not much coarser than the crop.
        rank = math.floor(math.log(wanted / self.levels[0].scale[0], LEVEL_STEP) + 0.3)
        level = self.levels[min(max(rank, 0), len(self.levels) - 1)]
        scale_x, scale_y = level.scale
        step, side = 2 * wanted / (scale_x + scale_y), cells * CELL + 6
        reach = step * (side - 1) / 2 + 0.5
        return sample_planes(
            level.image, x / scale_x - reach, y / scale_y - reach, step, side, side
        )


def places_of(boxes: NDArray[np.floating]) -> Places:
    """Return the places of (n, 4) boxes."""
    low, high = boxes[:, :2], boxes[:, 2:]
    return np.column_stack([(low + high) / 2, (high - low).max(axis=1)]).astype(np.float64)


def squares_of(places: Places) -> NDArray[np.float64]:
    """Return the (n, 4) squares that stand round places."""
    return places[:, [0, 1, 0, 1]] + places[:, 2:] * (-0.5, -0.5, 0.5, 0.5)


def box_offsets(places: Places, boxes: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return (n, 4): each box's sides from its place's centre, in tenths of the place's size."""
    return (boxes - places[:, [0, 1, 0, 1]]) / places[:, 2:] * 10 - _SQUARE


def boxes_from(places: Places, offsets: NDArray[np.floating]) -> NDArray[np.float64]:
    """Undo `box_offsets`. However wild the offsets, a box keeps its place's centre in reach."""
    sides = np.clip(offsets + _SQUARE, (-10, -10, 0.5, 0.5), (-0.5, -0.5, 10, 10))
    return sides * places[:, 2:] / 10 + places[:, [0, 1, 0, 1]]
