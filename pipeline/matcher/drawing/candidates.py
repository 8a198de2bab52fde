"""The rigid search: every variant of a drawing at every position of a pyramid level.

Any outline fits clutter cheaply, and a boxy one fits a street. So the cost is divided by its
chance level, which is what the same outline pays on average when it is moved about nearby.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.drawing.calibration import Calibration
from pipeline.matcher.drawing.levels import CELL, Level, LevelPlan, cell_shape
from pipeline.matcher.drawing.settings import FindSettings
from pipeline.matcher.drawing.variants import Variant
from pipeline.matcher.fields import FIELD_MAX, Fields, blank_fields
from pipeline.matcher.lanes import LANES
from pipeline.matcher.probes import place_probes
from pipeline.matcher.scores import sum_maps
from pipeline.matcher.segments import SKIPPED, integrate, segment_sums
from synth.kernels import kernel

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

_AREA = CELL * CELL
# Over line segments, a position is hopeless above this share of its chance level. The cost is
# taken to change at this share of the fields' own slope, since few points move straight uphill.
_HOPELESS, _TYPICAL_SLOPE = 0.85, 0.3


class RigidSearch:
    """The variants of one drawing, packed for the scoring kernels."""

    def __init__(self, variants: Sequence[Variant], settings: FindSettings) -> None:
        self._variants, self.settings = variants, settings
        matching = settings.match_settings()
        templates = [variant.template for variant in variants]
        self._probes = place_probes(templates, matching)
        shrunk = [
            replace(template, points=template.points / np.float32(CELL)) for template in templates
        ]
        self._cell_probes = place_probes(shrunk, matching)
        self.boxes = np.array([template.box for template in templates], np.float64)
        self.plan = LevelPlan.of(settings, self._probes.reach)
        self.calibration = Calibration.of(variants) if settings.calibrate else Calibration()

    def candidates(self, level: Level, size: float) -> NDArray[np.void]:
        """Return the local maxima of the score, each with its best variant, as `CANDIDATE`s."""
        shape, width = cell_shape(level.fields), level.fields.shape[1]
        merits, best = np.full(shape, -np.inf, np.float32), np.zeros((2, *shape), np.int32)
        keys = np.empty(width + LANES, np.int32)
        priors = np.array([self.calibration.prior(size, v.aspect) for v in self._variants])
        chance_maps = self._chance_maps(level)
        for variant, sums in enumerate(self._sum_maps(level.fields, chance_maps)):
            _keep_best(
                sums, width, chance_maps[variant], priors[variant], variant, keys, merits, best
            )
        is_peak = merits == cv2.dilate(merits, np.ones((3, 3), np.uint8))
        rows, columns = np.nonzero(is_peak & (merits > -np.inf))
        variants, key = best[:, rows, columns]
        least, x, y = np.unravel_index(key, (SKIPPED, CELL, CELL))
        found, worst = np.zeros(len(rows), CANDIDATE), self._probes.worst[variants]
        found["cost"], found["chance"] = least / worst, chance_maps[variants, rows, columns] / worst
        found["prior"], found["variant"] = priors[variants], variants
        found["x"], found["y"] = columns * CELL + x, rows * CELL + y
        return found

    def _sum_maps(self, fields: Fields, chance_maps: NDArray) -> Iterator[NDArray[np.uint16]]:
        if not self.settings.segments:
            # Rows of whole vectors come back contiguous, so that the kernel vectorises.
            height, width = fields.shape
            yield from sum_maps(
                replace(fields, shape=(height, width + -width % LANES)), self._probes
            )
            return
        integrals = integrate(fields, self.settings.orientations)
        slope = _TYPICAL_SLOPE * FIELD_MAX / self.settings.tau
        for variant, chances in zip(self._variants, chance_maps, strict=True):
            limits = (np.float32(_HOPELESS) * chances).repeat(CELL, 0).repeat(CELL, 1)
            inside = limits[: fields.shape[0], : fields.shape[1]]
            yield segment_sums(integrals, variant.segments, inside, slope)

    def _chance_maps(self, level: Level) -> NDArray[np.uint16]:
        """Sum each outline over blurred fields, which is the same as blurring its sums."""
        maps = np.empty((len(self._variants), *cell_shape(level.fields)), np.uint16)
        if level.surroundings is None:
            maps[:] = self._probes.worst[:, None, None]
            return maps
        count, reach, shape = self.settings.orientations, self._cell_probes.reach, maps.shape[1:]
        spare = (level.surroundings.shape[1] - shape[0]) // 2 - reach
        coarse = blank_fields(cell_shape(level.fields), self.plan.matching, reach)
        coarse.planes(count, reach)[:] = level.surroundings[:, spare:-spare, spare:-spare]
        for variant, sums in enumerate(sum_maps(coarse, self._cell_probes)):
            maps[variant] = sums
        return maps


@kernel
def _keep_best(
    sums: NDArray,
    width: int,
    chances: NDArray,
    prior: float,
    variant: int,
    keys: NDArray,
    merits: NDArray,
    best: NDArray,
) -> None:
    """Write this variant and its key into each cell of `best` in which it beats the others so far.

    A key holds a sum, then its x and y in the cell. So the least key says where the least sum is,
    and no loop needs a branch. `keys` is room for a row of them, and `sums` may be too wide.
    """
    last = len(sums) - 1
    for row in range(len(merits)):
        top = row * CELL
        a, b = sums[top], sums[min(top + 1, last)]
        c, d = sums[min(top + 2, last)], sums[min(top + 3, last)]
        for x in range(len(a)):
            upper = min(np.int32(a[x] * _AREA), np.int32(b[x] * _AREA + 1))
            keys[x] = min(upper, min(np.int32(c[x] * _AREA + 2), np.int32(d[x] * _AREA + 3)))
        keys[width : width + CELL] = SKIPPED * _AREA
        so_far, chance, variants, places = merits[row], chances[row], best[0, row], best[1, row]
        for column in range(len(so_far)):
            key = np.int32(SKIPPED * _AREA)
            for x in range(CELL):
                key = min(key, np.int32(keys[np.uint64(column * CELL + x)] + x * CELL))
            least = np.int32(np.uint32(key) // np.uint32(_AREA))
            merit = 1 - least / np.int32(chance[column]) + prior
            wins = (least < chance[column]) & (merit > so_far[column])
            so_far[column] = np.float32(merit) if wins else so_far[column]
            variants[column] = np.int32(variant) if wins else variants[column]
            places[column] = key if wins else places[column]
