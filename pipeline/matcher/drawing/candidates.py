"""The rigid search: every variant of a drawing at every position of a pyramid level.

Any outline fits clutter cheaply, and a boxy one fits a street. So the cost is divided by its
chance level, which is what the same outline pays on average when it is moved about nearby.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.drawing.calibration import Calibration
from pipeline.matcher.drawing.settings import FindSettings
from pipeline.matcher.drawing.variants import Variant
from pipeline.matcher.edges import Edges
from pipeline.matcher.fields import FIELD_MAX, Fields, edge_fields
from pipeline.matcher.probes import place_probes
from pipeline.matcher.scores import sum_maps
from pipeline.matcher.segments import SKIPPED, integrate, segment_sums

CANDIDATE = np.dtype(
    [
        ("cost", np.float32),  # Per point, in τ.
        ("chance", np.float32),
        ("prior", np.float32),
        ("variant", np.int32),
        ("x", np.int32),
        ("y", np.int32),
        ("level", np.int32),
    ]
)

_CELL = 4  # Each cell of this many pixels a side has one chance level and one candidate.
_SURROUNDINGS = 0.5  # The side of the square that chance is averaged over, in diagonals.
# Over line segments, a position is hopeless above this share of its chance level. The cost is
# taken to change at this share of the fields' own slope, since few points move straight uphill.
_HOPELESS, _TYPICAL_SLOPE = 0.85, 0.3


class RigidSearch:
    """The variants of one drawing, packed for the scoring kernels."""

    def __init__(self, variants: Sequence[Variant], settings: FindSettings) -> None:
        self._variants, self.settings = variants, settings
        self._matching = settings.match_settings()
        templates = [variant.template for variant in variants]
        self._probes = place_probes(templates, self._matching)
        shrunk = [
            replace(template, points=template.points / np.float32(_CELL)) for template in templates
        ]
        self._cell_probes = place_probes(shrunk, self._matching)
        self.boxes = np.array([template.box for template in templates], np.float64)
        # Room to hang over the image's border, with more for segments' ends and for mean field.
        self.reach = self._probes.reach + math.ceil(0.1 * settings.resolution) + 3
        self.calibration = Calibration.of(variants) if settings.calibrate else Calibration()

    def fields(self, edges: Edges) -> Fields:
        """Return the fields of one level's edges."""
        return edge_fields(edges, self._matching, self.reach)

    def candidates(self, fields: Fields, size: float) -> NDArray[np.void]:
        """Return the local maxima of the score, each with its best variant, as `CANDIDATE`s."""
        shape = [-(-side // _CELL) for side in fields.shape]
        best = np.zeros(shape, CANDIDATE)
        merits = np.full(shape, -np.inf, np.float32)
        # Contiguous, so that the kernel vectorises.
        chance_maps = list(map(np.ascontiguousarray, self._chance_maps(fields, shape)))
        for variant, sums in enumerate(self._sum_maps(fields, chance_maps)):
            chances = chance_maps[variant]
            prior = self.calibration.prior(size, self._variants[variant].aspect)
            _keep_best(sums, chances, self._probes.worst[variant], prior, variant, merits, best)
        is_peak = merits == cv2.dilate(merits, np.ones((3, 3), np.uint8))
        return best[is_peak & (best["cost"] < best["chance"])]

    def _sum_maps(self, fields: Fields, chance_maps: list[NDArray]) -> Iterator[NDArray[np.uint16]]:
        if not self.settings.segments:
            yield from map(np.ascontiguousarray, sum_maps(fields, self._probes))
            return
        integrals = integrate(fields, self.settings.orientations)
        slope = _TYPICAL_SLOPE * FIELD_MAX / self.settings.tau
        for variant, chances in zip(self._variants, chance_maps, strict=True):
            limits = (np.float32(_HOPELESS) * chances).repeat(_CELL, 0).repeat(_CELL, 1)
            inside = limits[: fields.shape[0], : fields.shape[1]]
            yield segment_sums(integrals, variant.segments, inside, slope)

    def _chance_maps(self, fields: Fields, shape: list[int]) -> Iterable[NDArray[np.uint16]]:
        """Sum the outline over blurred fields, which is the same as blurring its sums."""
        if not self.settings.calibrate:
            return (np.full(shape, worst, np.uint16) for worst in self._probes.worst)
        count, reach = self.settings.orientations, self._cell_probes.reach
        middles = slice(_CELL // 2, None, _CELL)
        cells = fields.planes(count, _CELL)[:, _CELL:, _CELL:][:, middles, middles]
        window = int(_SURROUNDINGS * self.settings.resolution / _CELL) | 1
        # Beyond the border there are no edges to fit, but that must not flatter a match there.
        blurred = cv2.blur(np.dstack(list(cells[:, : shape[0], : shape[1]])), (window, window))
        padded = cv2.copyMakeBorder(blurred, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
        nothing = np.empty(0, np.int32), np.empty(0, np.float32)
        empty = Edges((shape[0], shape[1]), nothing[0], nothing[0], nothing[1], nothing[1])
        coarse = edge_fields(empty, replace(self._matching, cost="oriented"), reach)
        coarse.planes(count, reach)[:] = np.atleast_3d(padded).transpose(2, 0, 1)
        return sum_maps(coarse, self._cell_probes)


@njit(nogil=True, cache=True, error_model="numpy")
def _keep_best(
    sums: NDArray,
    chances: NDArray,
    worst: int,
    prior: float,
    variant: int,
    merits: NDArray,
    best: NDArray,
) -> None:
    """Make this variant the candidate of each cell in which it beats the others so far."""
    height, width = sums.shape
    columns = np.full(merits.shape[1] * _CELL, SKIPPED, np.uint16)
    for row in range(merits.shape[0]):
        top, bottom = row * _CELL, min((row + 1) * _CELL, height)
        columns[:] = SKIPPED
        for y in range(top, bottom):
            for x in range(width):
                columns[x] = min(columns[x], sums[y, x])
        for column in range(merits.shape[1]):
            x = column * _CELL
            least = min(columns[x], columns[x + 1], columns[x + 2], columns[x + 3])
            merit = 1 - least / chances[row, column] + prior
            if least < chances[row, column] and merit > merits[row, column]:
                y = top
                while columns[x] != least:
                    x += 1
                while sums[y, x] != least:
                    y += 1
                merits[row, column] = merit
                cell = best[row, column]
                cell.prior, cell.variant, cell.x, cell.y = prior, variant, x, y
                cell.cost, cell.chance = least / worst, chances[row, column] / worst
