"""The stretched, turned and mirrored templates of a drawing."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.drawing.settings import FindSettings
from pipeline.matcher.drawing.tracing import Drawing
from pipeline.matcher.meanfield import FieldModel, field_model
from pipeline.matcher.segments import Segments, fit_segments
from pipeline.matcher.strokes import arc_lengths, sample_strokes
from pipeline.matcher.templates import Template

# The largest gaps between variants. Mean field makes up for what lies between them.
_ASPECT_STEP = 1.2
_ROTATION_STEP = 10.0
_MOST_POINTS = 300
# These lengths are shares of the drawing's diagonal.
_POINT_SPACING = 0.03
_TANGENT_REACH = 0.02
_SEGMENT_TOLERANCE = 0.015
_LONGEST_SEGMENT = 0.15


@dataclass(frozen=True, eq=False)
class Variant:
    """One template. `aspect` is its width over its height, relative to the drawing's."""

    template: Template
    aspect: float
    settings: FindSettings

    @cached_property
    def segments(self) -> Segments:
        size, count = self.settings.resolution, self.settings.orientations
        return fit_segments(
            self.template, count, _SEGMENT_TOLERANCE * size, _LONGEST_SEGMENT * size
        )

    @cached_property
    def sites(self) -> NDArray[np.int64]:
        """The site of mean field that moves each point."""
        if self.settings.segments:
            return self.segments.members
        return np.arange(len(self.template.points))

    @cached_property
    def orientations(self) -> NDArray[np.float32]:
        """The direction of each site's normal."""
        if self.settings.segments:
            return (self.segments.groups * np.pi / self.settings.orientations).astype(np.float32)
        return self.template.orientations

    @cached_property
    def model(self) -> FieldModel:
        centres, elasticity = self.template.points, self.settings.elasticity
        if self.settings.segments:
            # Segments are linked by their middles, which lie further apart than their ends.
            radius = elasticity.radius + _LONGEST_SEGMENT * self.settings.resolution
            centres, elasticity = self.segments.middles, replace(elasticity, radius=radius)
        return field_model(centres, self.orientations, self.settings.deform, elasticity)


def make_variants(drawing: Drawing, label: str, settings: FindSettings) -> list[Variant]:
    """Return every combination of aspect, rotation and mirroring that the settings ask for."""
    aspects = np.exp(_steps(math.log(settings.stretch), math.log(_ASPECT_STEP)))
    rolls = _steps(settings.rotation, _ROTATION_STEP)
    rolls = rolls[rolls > -180]
    mirrors = (False, True) if settings.mirror else (False,)
    return [
        Variant(_template(drawing, label, settings.resolution, *pose), pose[0], settings)
        for pose in product(aspects.tolist(), rolls.tolist(), mirrors)
    ]


def _steps(reach: float, largest: float) -> NDArray[np.float64]:
    """Return evenly spaced values from -reach to reach, 0 among them."""
    return np.linspace(-reach, reach, 2 * math.ceil(reach / largest) + 1) + 0.0


def _template(
    drawing: Drawing, label: str, size: int, aspect: float, roll: float, mirrored: bool
) -> Template:
    """Stretch and mirror the drawing, turn it `roll` degrees anticlockwise, and sample it."""
    cos, sin = math.cos(math.radians(roll)), math.sin(math.radians(roll))
    stretch = np.diag([(-1 if mirrored else 1) * aspect**0.5, aspect**-0.5])
    matrix = size * np.array([[cos, sin], [-sin, cos]]) @ stretch
    paths = [stroke @ matrix.T for stroke in drawing.strokes]
    length = sum(arc_lengths(path)[-1] for path in paths)
    spacing = max(_POINT_SPACING * size, length / _MOST_POINTS)
    corners = np.concatenate([*paths, [(-0.5, -0.5), (0.5, 0.5)]])  # A line's box has an area too.
    box = np.r_[corners.min(axis=0), corners.max(axis=0)]
    return Template(
        label,
        *sample_strokes(paths, spacing, _TANGENT_REACH * size),
        (box + 0.5).astype(np.float32),
        np.empty((0, 2), np.float32),
        (0.0, 0.0, roll),
        mirrored,
    )
