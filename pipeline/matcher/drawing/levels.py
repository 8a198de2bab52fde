"""The fields of one pyramid level. No drawing shapes them, so several drawings can share them."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.drawing.settings import FindSettings
from pipeline.matcher.edges import Edges
from pipeline.matcher.fields import Fields, edge_fields
from pipeline.matcher.settings import MatchSettings

CELL = 4  # Each cell of this many pixels a side has one chance level and one candidate.
_SURROUNDINGS = 0.5  # The side of the square that chance is averaged over, in diagonals.


@dataclass(frozen=True, eq=False)
class Level:
    """The fields at each pixel, and for a calibrated search their mean around each cell."""

    fields: Fields
    surroundings: NDArray[np.uint8] | None  # (orientations, rows, columns), with a margin


@dataclass(frozen=True)
class LevelPlan:
    """All that decides a level, but for its edges.

    Attributes
    ----------
    reach
        How far outside the image a point may lie.
    window
        The side of a cell's surroundings, in cells; 0 if they are not wanted.
    """

    matching: MatchSettings
    reach: int
    window: int

    @classmethod
    def of(cls, settings: FindSettings, reach: int) -> Self:
        """Return the plan for points up to `reach` from their origin. Most drawings share it."""
        if not settings.segments:  # Their digital lines shift with the margin, so it stays tight.
            reach = max(reach, math.ceil(settings.resolution / 2 * math.sqrt(settings.stretch)))
        # Room to hang over the image's border, with more for segments' ends and for mean field.
        reach += math.ceil(0.1 * settings.resolution) + 3
        window = int(_SURROUNDINGS * settings.resolution / CELL) | 1
        return cls(settings.match_settings(), reach, window * settings.calibrate)

    def level(self, edges: Edges) -> Level:
        """Return the level that has these edges."""
        fields = edge_fields(edges, self.matching, self.reach)
        return Level(fields, self._surroundings(fields) if self.window else None)

    def _surroundings(self, fields: Fields) -> NDArray[np.uint8]:
        (rows, columns), reach = cell_shape(fields), self.reach // CELL + 1
        count, middles = self.matching.orientations, slice(CELL // 2, None, CELL)
        cells = fields.planes(count, CELL)[:, CELL:, CELL:][:, middles, middles][:, :rows, :columns]
        blurred = cv2.blur(np.ascontiguousarray(cells.transpose(1, 2, 0)), (self.window,) * 2)
        # Beyond the border there are no edges to fit, but that must not flatter a match there.
        padded = cv2.copyMakeBorder(blurred, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
        return np.ascontiguousarray(np.atleast_3d(padded).transpose(2, 0, 1))


def cell_shape(fields: Fields) -> tuple[int, int]:
    """Return the rows and columns of cells that cover an image."""
    return -(-fields.shape[0] // CELL), -(-fields.shape[1] // CELL)
