import numpy as np
import pytest

from pipeline.matcher import MatchSettings, Template
from pipeline.matcher.edges import Edges
from pipeline.matcher.fields import edge_fields
from pipeline.matcher.probes import place_probes
from pipeline.matcher.scores import sum_maps
from pipeline.matcher.segments import SKIPPED, fit_segments, integrate, segment_sums

COUNT, REACH = 12, 26


def polygon(corners, spacing=1.0):
    corners = np.array(corners, float)
    points, normals = [], []
    for start, side in zip(corners, np.roll(corners, -1, axis=0) - corners, strict=True):
        count = round(np.hypot(*side) / spacing)
        points += [start + side * (i + 0.5) / count for i in range(count)]
        normals += [np.arctan2(side[0], -side[1]) % np.pi] * count
    strokes = np.zeros(len(points), np.int32)
    box = np.r_[corners.min(axis=0), corners.max(axis=0)]
    return Template("", np.float32(points), np.float32(normals), strokes, box, [])


KITE = polygon([(-14, -3), (-2, -13), (13, -8), (9, 12), (-6, 9)])


def fields_with_kite(cost="dcm", seed=0):
    rng = np.random.default_rng(seed)
    clutter = rng.uniform(0, [44, 36], (30, 2))
    x, y = np.rint(np.vstack([KITE.points + np.array([24, 17]), clutter])).astype(np.int32).T
    angles = np.r_[KITE.orientations, rng.uniform(0, np.pi, 30)].astype(np.float32)
    settings = MatchSettings(cost=cost, orientations=COUNT, tau=16, points=1024)
    edges = Edges((37, 45), x.copy(), y.copy(), angles, np.ones_like(angles))
    return edge_fields(edges, settings, REACH), settings


def test_a_rectangle_is_four_segments():
    rectangle = polygon([(0, 0), (20, 0), (20, 10), (0, 10)])
    segments = fit_segments(rectangle, COUNT, 0.4, 100)
    assert segments.spans.tolist() == [20, 10, 20, 10]
    assert segments.groups.tolist() == [COUNT // 2, 0, COUNT // 2, 0]
    assert segments.middles.tolist() == [[10, 0], [20, 5], [10, 10], [0, 5]]


def test_every_point_lies_near_its_segment():
    segments = fit_segments(KITE, COUNT, 1.0, 8)
    normals = segments.groups[segments.members] * np.pi / COUNT
    dx, dy = (KITE.points - segments.middles[segments.members]).T
    assert np.abs(dx * np.cos(normals) + dy * np.sin(normals)).max() <= 1
    assert np.array_equal(np.bincount(segments.members), segments.lengths)
    assert segments.lengths.max() <= 8


def test_integral_images_equal_sums_along_each_digital_line():
    fields, _ = fields_with_kite()
    planes = fields.planes(COUNT, REACH)
    segments = fit_segments(KITE, COUNT, 1.0, 100)
    sums = segment_sums(integrate(fields, COUNT), segments)
    for y, x in [(0, 0), (36, 44), (0, 44), (17, 24), (9, 31)]:
        total = 0.0
        for i, group in enumerate(segments.groups):
            normal = group * np.pi / COUNT
            steep = abs(np.cos(normal)) > abs(np.sin(normal))
            order = slice(None, None, -1 if steep else 1)
            slope = -np.tan(normal) if steep else -1 / np.tan(normal)
            (u, v), (du, dv) = np.array([x, y])[order] + REACH, segments.middles[i][order]
            steps = u + round(du - (segments.spans[i] + 1) / 2) + 1 + np.arange(segments.spans[i])
            sideways = v + round(dv) + np.rint(slope * steps) - round(slope * (u + round(du)))
            columns, rows = (steps, sideways.astype(int))[order]
            total += planes[group, rows, columns].mean() * segments.lengths[i]
        assert sums[y, x] == pytest.approx(total, abs=0.51)


def test_segments_cost_about_what_their_points_do():
    fields, settings = fields_with_kite()
    probes = place_probes([KITE], settings)
    [by_points] = sum_maps(fields, probes)
    by_segments = segment_sums(integrate(fields, COUNT), fit_segments(KITE, COUNT, 1.0, 100))
    assert np.abs(by_segments / probes.worst - by_points / probes.worst).mean() < 0.03
    assert np.unravel_index(by_segments.argmin(), fields.shape) == pytest.approx((17, 24), abs=1)


@pytest.mark.parametrize("cost", ["oriented", "ocm", "dcm"])
@pytest.mark.parametrize("share", [0.002, 0.05, 0.5])
def test_skipping_loses_no_position_within_the_limit(cost, share):
    fields, _ = fields_with_kite(cost, seed=1)
    planes = fields.planes(COUNT, REACH).astype(int)
    steepest = max(np.abs(np.diff(planes, axis=axis)).max() for axis in (1, 2))
    integrals = integrate(fields, COUNT)
    segments = fit_segments(KITE, COUNT, 1.0, 100)
    every = segment_sums(integrals, segments)
    limit = int(np.quantile(every, share)) + 0.499
    expected = np.where(every <= limit, every, SKIPPED)
    assert np.array_equal(segment_sums(integrals, segments, limit, 2 * steepest), expected)


def test_positions_are_really_skipped():
    integrals = integrate(fields_with_kite()[0], COUNT)
    segments = fit_segments(KITE, COUNT, 1.0, 100)
    limit = segment_sums(integrals, segments).min() + 1
    # If costs could not fall at all, the first poor position would rule out every other.
    assert (segment_sums(integrals, segments, limit, slope=0) == SKIPPED).all()
    assert segment_sums(integrals, segments, limit, slope=4).min() < limit
