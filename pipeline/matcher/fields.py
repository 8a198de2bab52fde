"""What a template point pays at each pixel, as bytes: the distance maps of equation 5."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.costs import join_orientations, ocm_planes, surcharges
from pipeline.matcher.edges import Edges, find_edges, orientation_groups
from pipeline.matcher.lanes import LANES, load, minimum, store
from pipeline.matcher.settings import MatchSettings
from pipeline.matcher.texture import drop_texture
from synth.kernels import kernel

# The byte that stands for τ. Four such values still add up within a byte.
FIELD_MAX = 63
# Rows after the last plane, for vector loads that start in it and run past its end.
_SPARE_ROWS = 64

# glibc hands freed memory back to the system once there is twice as much as the largest block yet
# freed, so each image would fault its fields in afresh, which doubles the time of a match. Freeing
# one large, untouched block lifts that limit.
np.empty(30 * 2**20, np.uint8)


@dataclass(frozen=True, eq=False)
class Fields:
    """One plane of costs for each orientation group, stacked into one tall image.

    Each plane has `reach` rows above it and `reach` columns to its left, which also serve as the
    lower and right margins of its neighbours. So a point at a fixed offset from a template's
    origin is at a fixed offset in `values.ravel()`, and needs no bounds check.

    Attributes
    ----------
    shape
        The image's height and width.
    reach
        How far outside the image a point may lie.
    pitch
        Rows from one plane to the next.
    """

    values: NDArray[np.uint8]
    shape: tuple[int, int]
    reach: int
    pitch: int

    def offsets(self, x: NDArray, y: NDArray, groups: NDArray) -> NDArray[np.int64]:
        """Return the flat indices into `values` of pixels in given planes."""
        rows = groups.astype(np.int64) * self.pitch + y + self.reach
        return rows * self.values.shape[1] + x + self.reach

    def planes(self, count: int, margin: int = 0) -> NDArray[np.uint8]:
        """Return a (count, h, w) view, with `margin` more pixels, at most `reach`, all round."""
        stride = self.values.shape[1]
        return np.lib.stride_tricks.as_strided(
            self.values.ravel()[(self.reach - margin) * (stride + 1) :],
            (count, self.shape[0] + 2 * margin, self.shape[1] + 2 * margin),
            (self.pitch * stride, stride, 1),
        )


def image_fields(image: NDArray[np.uint8], settings: MatchSettings, reach: int) -> Fields:
    """Return the fields of an (h, w, 3) image."""
    edges = find_edges(image, settings.edge_low, settings.edge_high)
    if settings.crowding:
        edges = drop_texture(edges, settings.crowding)
    return edge_fields(edges, settings, reach)


def edge_fields(edges: Edges, settings: MatchSettings, reach: int) -> Fields:
    """Return the fields of some edges, for points up to `reach` pixels outside the image.

    The border rule: there are no edges outside the image, and a point out there is measured to
    the edges inside like any other.
    """
    fields, margin = blank_fields(edges.shape, settings, reach), math.ceil(settings.tau)
    (height, width), values, pitch = edges.shape, fields.values, fields.pitch
    count, tau, weight = settings.orientations, settings.tau, settings.orientation_weight
    if settings.cost in ("ocm", "ocm-sine"):
        shape = height + 2 * margin, width + 2 * margin
        framed = replace(edges, shape=shape, x=edges.x + margin, y=edges.y + margin)
        fields.planes(count, margin)[:] = ocm_planes(
            framed, count, tau, weight, settings.eta, sine=settings.cost != "ocm", full=FIELD_MAX
        )
        return fields
    cones = _cones(tau)
    groups = orientation_groups(edges.orientations, count)
    radius = cones.shape[1] // 2
    corners = fields.offsets(edges.x - radius, edges.y - radius, groups)
    raised = np.rint(np.minimum(surcharges(edges, settings.eta) / tau, 1) * FIELD_MAX)
    _stamp(values, corners, cones, raised.astype(np.uint8))
    if settings.cost == "dcm":
        join_orientations(values[: count * pitch].reshape(count, -1), weight, FIELD_MAX)
    return fields


def blank_fields(shape: tuple[int, int], settings: MatchSettings, reach: int) -> Fields:
    """Return the fields of an image that has no edges."""
    margin = math.ceil(settings.tau)
    reach = max(reach, margin)
    pitch = _round_up(shape[0] + reach + margin, 8)
    stride = _round_up(shape[1] + reach + margin, LANES)
    rows = settings.orientations * pitch + _round_up(reach, 8) + _SPARE_ROWS
    return Fields(np.full((rows, stride), FIELD_MAX, np.uint8), shape, reach, pitch)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


@cache
def _cones(tau: float) -> NDArray[np.uint8]:
    """Return the field round one edge pixel, for each surcharge, a whole number of vectors wide."""
    radius = math.ceil(tau) - 1
    y, x = np.indices((2 * radius + 1, _round_up(2 * radius + 1, LANES))) - radius
    cones = np.rint(np.hypot(x, y) / tau * FIELD_MAX) + np.arange(FIELD_MAX + 1)[:, None, None]
    return np.minimum(cones, FIELD_MAX).astype(np.uint8)


@kernel
def _stamp(values: NDArray, corners: NDArray, cones: NDArray, raised: NDArray) -> None:
    """Lower the fields to a cone round each edge.

    That is exact, and costs one vector a row for each edge. With a tenth of the pixels on edges,
    it beats any transform that visits every pixel of every plane.
    """
    stride = values.shape[1]
    _, height, width = cones.shape
    for edge, corner in enumerate(corners):
        cone = np.int64(raised[edge]) * height * width
        for x in range(0, width, LANES):
            for y in range(height):
                at = corner + y * stride + x
                store(values, at, minimum(load(values, at), load(cones, cone + y * width + x)))
