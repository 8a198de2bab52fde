"""Fast directional chamfer matching, from the equations of Liu et al. (2010).

The template is line segments in the fields' own directions. Each field is summed along its
direction, so that a segment of any length costs two look-ups, and the search skips the positions
that cannot be good enough.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from pipeline.matcher.fields import FIELD_MAX, Fields
from pipeline.matcher.templates import Template

SKIPPED = np.iinfo(np.uint16).max


@dataclass(frozen=True, eq=False)
class Segments:
    """Straight pieces of an outline.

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
    """

    sums: NDArray[np.uint16]
    drifts: NDArray[np.int64]
    is_steep: NDArray[np.bool_]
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
    lengths = np.array([len(run) for run in runs])
    main_axis = np.maximum(np.abs(np.cos(normals)), np.abs(np.sin(normals)))[groups]
    spans = np.maximum(np.rint(lengths * spacing * main_axis), 1).astype(np.int64)
    middles = np.array([template.points[run].mean(axis=0) for run in runs])
    members = np.repeat(np.arange(len(runs)), lengths)
    return Segments(middles, lengths, np.array(groups), spans, members)


def integrate(fields: Fields, count: int) -> Integrals:
    """Sum each of the `count` fields along the lines that its orientation is the normal of."""
    planes = np.ascontiguousarray(fields.planes(count, fields.reach))
    normals = np.arange(count) * np.pi / count
    is_steep = np.abs(np.cos(normals)) > np.abs(np.sin(normals))
    slopes = -np.tan(np.where(is_steep, normals, np.pi / 2 - normals))
    drifts = np.rint(slopes[:, None] * np.arange(max(planes.shape[1:]))).astype(np.int64)
    sums = _integrate(planes, drifts, is_steep)
    return Integrals(sums, drifts, is_steep, fields.reach)


def segment_sums(
    integrals: Integrals, segments: Segments, limits: ArrayLike = math.inf, slope: float = math.inf
) -> NDArray[np.uint16]:
    """Return the template's rigid cost with its origin at every pixel, as (h, w) sums of bytes.

    Each segment's mean counts once for each point that it stands for, so the sums compare with
    those over points.

    Parameters
    ----------
    limits : (h, w) or one number
        A sum above its limit is hopeless, and reads `SKIPPED`.
    slope
        The most that a point's cost is taken to fall in a step of one pixel. A sum far above its
        limit then rules out the positions around it, which are not looked at. Nothing is lost at
        twice the fields' steepest step, since a digital line may move both along and across.
    """
    margin, (_, height, width) = integrals.margin, integrals.sums.shape
    if (np.abs(segments.middles).max(axis=1) + segments.spans / 2).max() + 3 > margin:
        raise ValueError("the segments reach beyond the fields' margin")
    rows, columns = (_end_offsets(integrals, segments, axis) for axis in (1, 0))
    rows += segments.groups[:, None] * height * width
    return _search(
        integrals.sums.ravel(),
        rows,
        columns,
        (segments.lengths / segments.spans).astype(np.float32),
        np.full((len(rows), len(columns)), limits, np.float32),
        float(min(slope, FIELD_MAX) * segments.lengths.sum()),
    )


def _end_offsets(integrals: Integrals, segments: Segments, axis: int) -> NDArray[np.int64]:
    """Return what the origin's x or y adds to the flat index of each segment's two ends.

    A segment lies on the digital line through its middle. Where its ends are on that line depends
    only on the position along its main axis, so the index is a part for x plus a part for y.

    Returns
    -------
    (positions along `axis`, segments, 2) int
    """
    margin, (_, height, width) = integrals.margin, integrals.sums.shape
    own, other = (1, width) if axis == 0 else (width, 1)
    middles, spans = segments.middles[:, axis], segments.spans
    first = np.rint(middles - (spans + 1) / 2)
    marks = np.column_stack([first, first + spans, np.rint(middles)]).astype(np.int64) + margin
    is_main = integrals.is_steep[segments.groups] == axis
    count = (width, height)[axis] - 2 * margin
    return _offsets(marks, integrals.drifts[segments.groups], is_main, count, own, other)


@njit(nogil=True, cache=True)
def _offsets(
    marks: NDArray, drifts: NDArray, is_main: NDArray, count: int, own: int, other: int
) -> NDArray:
    """`marks` are each segment's two ends and middle; `own` and `other` the two axes' strides."""
    offsets = np.empty((count, len(marks), 2), np.int64)
    for origin in range(count):
        for i in range(len(marks)):
            middle = origin + marks[i, 2]
            for side in range(2):
                end = origin + marks[i, side] if is_main[i] else middle
                offsets[origin, i, side] = end * own + (drifts[i, end] - drifts[i, middle]) * other
    return offsets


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


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _search(
    sums: NDArray, rows: NDArray, columns: NDArray, weights: NDArray, limits: NDArray, slope: float
) -> NDArray:
    """Scan the rows, carrying a lower bound on the sum from the left and from above."""
    result = np.full(limits.shape, SKIPPED, np.uint16)
    bounds = np.zeros(len(columns))
    for y in range(len(rows)):
        bound = 0.0
        for x in range(len(columns)):
            bound = max(bound, bounds[x]) - slope
            if bound <= limits[y, x]:
                total = np.float32(0)
                for i in range(len(weights)):
                    first = sums[np.uintp(rows[y, i, 0] + columns[x, i, 0])]
                    last = sums[np.uintp(rows[y, i, 1] + columns[x, i, 1])]
                    total += np.uint16(last - first) * weights[i]
                bound = float(total)
                if total <= limits[y, x]:
                    result[y, x] = total + 0.5
            bounds[x] = bound
    return result
