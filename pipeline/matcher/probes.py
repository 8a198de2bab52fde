"""The points of a template set that are scored, packed for the kernels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.edges import orientation_groups
from pipeline.matcher.fields import FIELD_MAX
from pipeline.matcher.settings import MatchSettings
from pipeline.matcher.templates import Template
from synth.errors import InputError

MAX_REACH = 2048
# Points on a grid's lines read only a few of the planes of `pooling`, which then stay cached.
_GRID = 8


@dataclass(frozen=True, eq=False)
class Probes:
    """Whole-pixel points with their orientation groups.

    Attributes
    ----------
    x, y, groups : (points,) int
    starts : (templates + 1,) int
        Template t has the points from `starts[t]` up to `starts[t + 1]`.
    worst : (templates,) int
        The sum of field values that stands for a chamfer score of τ.
    reach
        No point is further from its origin than this, along x or y.
    """

    x: NDArray[np.int32]
    y: NDArray[np.int32]
    groups: NDArray[np.int32]
    starts: NDArray[np.int64]
    worst: NDArray[np.int64]
    reach: int


def detector_probes(templates: Sequence[Template], settings: MatchSettings) -> Probes:
    """Return the points that a detector scores, in learning and in matching."""
    return place_probes(templates, settings, _GRID)


def place_probes(templates: Sequence[Template], settings: MatchSettings, grid: int = 1) -> Probes:
    """Cut each outline into at most `settings.points` equal stretches, and take a point of each.

    That is the middle one, or the nearest that crosses a line of the `grid`, a power of two.
    """
    points, orientations = [], []
    for template in templates:
        length = len(template.points)
        if length == 0 or not (template.box[2:] > template.box[:2]).all():
            raise InputError(f'a template of "{template.label}" has no outline. Make it larger.')
        chosen = _choose(template, min(length, settings.points), grid)
        points.append(template.points[chosen])
        orientations.append(template.orientations[chosen])
    positions, angles = np.concatenate(points), np.concatenate(orientations)
    # The kernels check no index, so all that they are made from is checked here.
    if not (abs(positions) <= MAX_REACH).all() or not ((angles >= 0) & (angles < 3.15)).all():
        raise InputError(
            f"template points must lie within {MAX_REACH} pixels of their origin, "
            "with orientations from 0 to π."
        )
    x, y = np.rint(positions.T).astype(np.int32, order="C")
    groups = orientation_groups(angles, settings.orientations)
    starts = np.cumsum([0, *map(len, points)])
    reach = int(max(abs(x).max(), abs(y).max()))
    return Probes(x, y, groups, starts, np.diff(starts) * FIELD_MAX, reach)


def _choose(template: Template, count: int, grid: int) -> NDArray[np.int64]:
    """Return the index of one point in each of `count` stretches. Coarser lines are preferred."""
    length = len(template.points)
    middles = (2 * np.arange(count) + 1) * length // (2 * count)
    starts = np.append(0, (middles[:-1] + middles[1:] + 1) // 2)
    index = np.arange(length)
    stretch = np.searchsorted(starts, index, side="right") - 1
    upright = abs(template.orientations - np.pi / 2) > np.pi / 4
    along = np.rint(np.where(upright, *template.points.T[::-1]))
    fineness = sum(along % (2 << power) > 0 for power in range(grid.bit_length() - 1))
    return np.lexsort((abs(index - middles[stretch]) + fineness * length, stretch))[starts]
