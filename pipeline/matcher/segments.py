"""Fast directional chamfer matching, from the equations of Liu et al. (2010).

The template is line segments in the fields' own directions. Each field is summed along its
direction, so that a segment of any length costs two look-ups, and the search skips the positions
that cannot be good enough.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.fields import FIELD_MAX, Fields
from pipeline.matcher.templates import Template

SKIPPED = np.iinfo(np.uint16).max


@dataclass(frozen=True, eq=False)
class Segments:
    """Straight pieces of an outline, longest first.

    Attributes
    ----------
    middles : (n, 2) float
    lengths : (n,) int
        How many of the outline's points each one stands for.
    groups : (n,) int
        The orientation group of each one's normal.
    spans : (n,) int
        Its pixels along x or y, whichever it runs nearer to.
    members : (points,) int
        The segment that each point of the outline belongs to.
    """

    middles: NDArray[np.float32]
    lengths: NDArray[np.int64]
    groups: NDArray[np.int64]
    spans: NDArray[np.int64]
    members: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Integrals:
    """The directional integral images of some fields.

    Attributes
    ----------
    sums : (orientations, h + 2 margin, w + 2 margin) uint16
        Running sums along each plane's digital lines. They wrap round, and differences don't mind.
    drifts : (orientations, longer side) int
        How far a line has moved sideways after so many steps along its main axis.
    is_steep : (orientations,) bool
        The main axis is y.
    slope
        The most that any field changes between neighbouring pixels.
    """

    sums: NDArray[np.uint16]
    drifts: NDArray[np.int64]
    is_steep: NDArray[np.bool_]
    slope: int
    margin: int


def fit_segments(template: Template, count: int, tolerance: float, longest: float) -> Segments:
    """Cover an outline greedily with segments whose normals are multiples of π / count.

    No point lies more than `tolerance` off its segment, and no segment is longer than `longest`.
    """
    normals = np.arange(count) * np.pi / count
    across = template.points @ np.array([np.cos(normals), np.sin(normals)])
    steps = np.linalg.norm(np.diff(template.points, axis=0), axis=1)[np.diff(template.strokes) == 0]
    spacing = float(np.median(steps)) if len(steps) else 1.0
    runs, groups, start = [], [], 0
    while start < len(across):
        stroke_end = np.searchsorted(template.strokes, template.strokes[start], "right")
        ahead = across[start : min(stroke_end, start + max(1, round(longest / spacing)))]
        widths = np.maximum.accumulate(ahead) - np.minimum.accumulate(ahead)
        length = int((widths.min(axis=1) <= tolerance).sum())
        runs.append(np.arange(start, start + length))
        doubled = np.exp(2j * template.orientations[runs[-1]]).mean()
        own = round(np.angle(doubled) / 2 * count / np.pi) % count
        groups.append(own if widths[length - 1, own] <= tolerance else widths[length - 1].argmin())
        start += length
    order = np.argsort([-len(run) for run in runs], kind="stable")
    lengths = np.array([len(run) for run in runs])
    main_axis = np.maximum(np.abs(np.cos(normals)), np.abs(np.sin(normals)))[groups]
    spans = np.maximum(np.rint(lengths * spacing * main_axis), 1).astype(np.int64)
    middles = np.array([template.points[run].mean(axis=0) for run in runs])
    members = np.repeat(np.argsort(order), lengths)
    return Segments(middles[order], lengths[order], np.array(groups)[order], spans[order], members)


def integrate(fields: Fields, count: int) -> Integrals:
    """Sum each of the `count` fields along the lines that its orientation is the normal of."""
    planes = np.ascontiguousarray(fields.planes(count, fields.reach))
    normals = np.arange(count) * np.pi / count
    is_steep = np.abs(np.cos(normals)) > np.abs(np.sin(normals))
    slopes = -np.tan(np.where(is_steep, normals, np.pi / 2 - normals))
    drifts = np.rint(slopes[:, None] * np.arange(max(planes.shape[1:]))).astype(np.int64)
    sums = _integrate(planes, drifts, is_steep)
    return Integrals(sums, drifts, is_steep, _steepest(planes), fields.reach)


def segment_sums(
    integrals: Integrals, segments: Segments, limit: float = math.inf
) -> NDArray[np.uint16]:
    """Return the template's rigid cost with its origin at every pixel, as (h, w) sums of bytes.

    Each segment's mean counts once for each point that it stands for, so the sums compare with
    those over points. Wherever the sum would exceed `limit`, it is `SKIPPED` instead.
    """
    if (np.abs(segments.middles).max(axis=1) + segments.spans / 2).max() + 3 > integrals.margin:
        raise ValueError("the segments reach beyond the fields' margin")
    is_steep = integrals.is_steep[segments.groups]
    middles = np.where(is_steep[:, None], segments.middles[:, ::-1], segments.middles)
    along, sideways = (middles + integrals.margin).T
    first = np.rint(along - (segments.spans + 1) / 2)
    table = np.column_stack([first, first + segments.spans, np.rint(along), np.rint(sideways)])
    return _search(
        integrals.sums,
        integrals.drifts,
        integrals.margin,
        np.column_stack([table.astype(np.int64), segments.groups, is_steep]),
        segments.lengths / segments.spans,
        float(min(limit, FIELD_MAX * segments.lengths.sum() + 1)),
        float(integrals.slope * segments.lengths.sum()),
    )


@njit(nogil=True, cache=True)
def _steepest(planes: NDArray) -> int:
    most = np.uint8(0)
    for plane in planes:
        for y in range(1, len(plane)):
            for a, b in ((plane[y], plane[y - 1]), (plane[y, 1:], plane[y])):
                for x in range(len(a)):
                    most = max(most, np.uint8(max(a[x], b[x]) - min(a[x], b[x])))
    return int(most)


@njit(nogil=True, cache=True)
def _integrate(planes: NDArray, drifts: NDArray, is_steep: NDArray) -> NDArray:
    sums = planes.astype(np.uint16)
    for group in range(len(planes)):
        _accumulate(sums[group] if is_steep[group] else sums[group].T, drifts[group])
    return sums


@njit(nogil=True, cache=True)
def _accumulate(lines: NDArray, drifts: NDArray) -> None:
    length, width = lines.shape
    for along in range(1, length):
        step = drifts[along] - drifts[along - 1]
        for sideways in range(max(step, 0), width + min(step, 0)):
            lines[along, sideways] += lines[along - 1, sideways - step]


@njit(nogil=True, cache=True)
def _search(
    sums: NDArray,
    drifts: NDArray,
    margin: int,
    segments: NDArray,
    weights: NDArray,
    limit: float,
    slope: float,
) -> NDArray:
    """Skip in two ways, neither of which loses a position within the limit.

    A step of one pixel moves a segment's digital line by at most one pixel along and one across,
    so it changes the sum by at most twice `slope`: a bad position rules out its neighbours. And a
    sum is given up, longest segments first, once it has passed the limit.
    """
    height, width = sums.shape[1] - 2 * margin, sums.shape[2] - 2 * margin
    result = np.full((height, width), SKIPPED, np.uint16)
    bounds = np.zeros(width)
    for y in range(height):
        bound = 0.0
        for x in range(width):
            bound = max(bound, bounds[x]) - 2 * slope
            if bound <= limit:
                bound = 0.0
                for i in range(len(segments)):
                    first, last, middle, sideways, group, is_steep = segments[i]
                    u, v = (y, x) if is_steep else (x, y)
                    line = v + sideways - drifts[group, u + middle]
                    a, b = line + drifts[group, u + first], line + drifts[group, u + last]
                    if is_steep:
                        total = sums[group, u + last, b] - sums[group, u + first, a]
                    else:
                        total = sums[group, b, u + last] - sums[group, a, u + first]
                    bound += np.uint16(total) * weights[i]
                    if bound > limit + 2 * slope:  # Far enough to rule out the neighbours too.
                        break
                if bound <= limit:
                    result[y, x] = round(bound)
            bounds[x] = bound
    return result
