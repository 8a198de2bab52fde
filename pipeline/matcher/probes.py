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


def place_probes(templates: Sequence[Template], settings: MatchSettings) -> Probes:
    """Take at most `settings.points` evenly spaced points of each template."""
    points, orientations = [], []
    for template in templates:
        length = len(template.points)
        if length == 0 or not (template.box[2:] > template.box[:2]).all():
            raise InputError(f'a template of "{template.label}" has no outline. Make it larger.')
        count = min(length, settings.points)
        chosen = (2 * np.arange(count) + 1) * length // (2 * count)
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
