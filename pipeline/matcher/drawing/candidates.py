"""The rigid search: every variant of a drawing at every position of a pyramid level.

Any outline fits clutter cheaply, and a boxy one fits a street. So the cost is divided by its
chance level, which is what the same outline pays on average when it is moved about nearby.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.drawing.settings import FindSettings
from pipeline.matcher.drawing.variants import Variant
from pipeline.matcher.edges import Edges
from pipeline.matcher.fields import Fields, edge_fields
from pipeline.matcher.probes import place_probes
from pipeline.matcher.scores import sum_maps
from pipeline.matcher.segments import SKIPPED, integrate, segment_sums

CANDIDATE = np.dtype(
    [
        ("score", np.float32),
        ("cost", np.float32),  # Per point, in τ.
        ("chance", np.float32),
        ("variant", np.int32),
        ("x", np.int32),
        ("y", np.int32),
        ("level", np.int32),
    ]
)

_CELL = 4  # Each cell of this many pixels a side has one chance level and one candidate.
_SURROUNDINGS = 0.5  # The side of the square that chance is averaged over, in diagonals.
_STRETCH_PENALTY = 0.3
_HOPELESS = 0.85  # Over line segments, positions that cost more than this per point are skipped.


class RigidSearch:
    """The variants of one drawing, packed for the scoring kernels."""

    def __init__(self, variants: Sequence[Variant], settings: FindSettings) -> None:
        self._variants, self._settings = variants, settings
        self._matching = settings.match_settings()
        templates = [variant.template for variant in variants]
        self._probes = place_probes(templates, self._matching)
        shrunk = [replace(template, points=template.points / _CELL) for template in templates]
        self._cell_probes = place_probes(shrunk, self._matching)
        # A stretched outline has more ways to fit by luck.
        self._priors = [
            -_STRETCH_PENALTY * settings.calibrate * math.log(variant.aspect) ** 2
            for variant in variants
        ]

    def fields(self, edges: Edges) -> Fields:
        """Return the fields, with room for the outline to hang over the image's border."""
        slack = math.ceil(0.1 * self._settings.resolution)  # For segments' ends and mean field.
        return edge_fields(edges, self._matching, self._probes.reach + slack)

    def candidates(self, fields: Fields) -> NDArray[np.void]:
        """Return the local maxima of the score, each with its best variant, as `CANDIDATE`s."""
        shape = [-(-side // _CELL) for side in fields.shape]
        best = np.zeros(shape, CANDIDATE)
        scores = np.full(shape, -np.inf, np.float32)
        maps = zip(self._sum_maps(fields), self._chance_maps(fields, shape), strict=True)
        for variant, pair in enumerate(maps):
            sums, chances = map(np.ascontiguousarray, pair)  # So that the kernel vectorises.
            worst = self._probes.worst[variant]
            _keep_best(sums, chances, worst, self._priors[variant], variant, scores, best)
        is_peak = scores == cv2.dilate(scores, np.ones((3, 3), np.uint8))
        return best[is_peak & (best["cost"] < best["chance"])]

    def _sum_maps(self, fields: Fields) -> Iterable[NDArray[np.uint16]]:
        if not self._settings.segments:
            return sum_maps(fields, self._probes)
        integrals = integrate(fields, self._settings.orientations)
        return (
            segment_sums(integrals, variant.segments, _HOPELESS * worst)
            for variant, worst in zip(self._variants, self._probes.worst, strict=True)
        )

    def _chance_maps(self, fields: Fields, shape: list[int]) -> Iterable[NDArray[np.uint16]]:
        """Sum the outline over blurred fields, which is the same as blurring its sums."""
        if not self._settings.calibrate:
            return (np.full(shape, worst, np.uint16) for worst in self._probes.worst)
        count, reach = self._settings.orientations, self._cell_probes.reach
        height, width = fields.shape
        middles = slice(_CELL // 2, None, _CELL)
        cells = fields.planes(count, _CELL)[:, _CELL:, _CELL:][:, middles, middles]
        window = int(_SURROUNDINGS * self._settings.resolution / _CELL) | 1
        # Beyond the border there are no edges to fit, but that must not flatter a match there.
        blurred = cv2.blur(np.dstack(list(cells[:, : shape[0], : shape[1]])), (window, window))
        padded = cv2.copyMakeBorder(blurred, *[reach] * 4, cv2.BORDER_REPLICATE)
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
    scores: NDArray,
    best: NDArray,
) -> None:
    """Make this variant the candidate of each cell in which it beats the others so far."""
    height, width = sums.shape
    columns = np.full(scores.shape[1] * _CELL, SKIPPED, np.uint16)
    for row in range(scores.shape[0]):
        top, bottom = row * _CELL, min((row + 1) * _CELL, height)
        columns[:] = SKIPPED
        for y in range(top, bottom):
            for x in range(width):
                columns[x] = min(columns[x], sums[y, x])
        for column in range(scores.shape[1]):
            x = column * _CELL
            least = min(columns[x], columns[x + 1], columns[x + 2], columns[x + 3])
            score = 1 - least / chances[row, column] + prior
            if least < chances[row, column] and score > scores[row, column]:
                y = top
                while columns[x] != least:
                    x += 1
                while sums[y, x] != least:
                    y += 1
                scores[row, column] = score
                cell = best[row, column]
                cell.score, cell.variant, cell.x, cell.y = score, variant, x, y
                cell.cost, cell.chance = least / worst, chances[row, column] / worst
