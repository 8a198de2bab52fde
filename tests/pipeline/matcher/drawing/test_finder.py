from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from pipeline.matcher.drawing import Boundaries, Finder, FindSettings, find
from pipeline.matcher.suppression import iou
from synth.errors import InputError


def box_of(polygon):
    return (*polygon.min(axis=0), *(polygon.max(axis=0) + 1))


@pytest.fixture(scope="module")
def finder(boot):
    return Finder(boot.drawing())


@pytest.mark.parametrize(
    ("zoom", "stretch"), [(0.35, (1, 1)), (1, (1, 1)), (1.55, (1, 1)), (1, (1.3, 0.95))]
)
def test_a_planted_shape_is_the_best_match_at_any_size_and_aspect(boot, finder, zoom, stretch):
    truth = boot.placed(zoom=zoom, stretch=stretch)
    best = finder.find(boot.photo(truth))[0]
    assert iou(best.box, box_of(truth)) > 0.85
    assert boot.distances(best.outline, truth).mean() < 2 * zoom
    assert best.values["aspect"] == pytest.approx(stretch[0] / stretch[1], rel=0.2)


@pytest.mark.parametrize("deform", [0, 3])
@pytest.mark.parametrize(
    "settings",
    [FindSettings(cost=cost, min_size=0.4) for cost in ("oriented", "ocm", "ocm-sine", "dcm")]
    + [FindSettings(segments=True, min_size=0.4), *map(FindSettings.paper, ("ocm", "dcm"))],
)
def test_every_method_finds_it(boot, settings, deform):
    truth = boot.placed()
    [best] = Finder(boot.drawing(), replace(settings, deform=deform)).find(boot.photo(truth), 1)
    assert iou(best.box, box_of(truth)) > 0.8


def test_rotation_and_mirroring_are_searched_on_request(boot, finder):
    truth = boot.placed(degrees=120, stretch=(-1, 1))
    photo = boot.photo(truth)
    [best] = find(boot.drawing(), photo, top=1, rotation=180, mirror=True, min_size=0.5)
    assert best.mirrored and best.view[2] == pytest.approx(120, abs=10)
    assert boot.distances(best.outline, truth).mean() < 2
    assert finder.find(photo, top=1)[0].score < 0.8 * best.score


@pytest.mark.parametrize("segments", [False, True])
def test_mean_field_brings_the_outline_onto_a_bent_shape(boot, segments):
    truth = boot.placed(zoom=1.3) + np.random.default_rng(1).integers(-7, 8, (9, 2), np.int32)
    rigid, bent = (
        find(boot.drawing(), boot.photo(truth), 1, deform=n, segments=segments, min_size=0.5)[0]
        for n in (0, 3)
    )
    errors = [boot.distances(match.outline, truth).mean() for match in (rigid, bent)]
    assert errors[1] < 0.8 * errors[0]
    assert bent.score > rigid.score and bent.values["energy"] < bent.values["rigid_cost"]


def test_with_no_extended_points_the_energy_is_the_rigid_cost(boot):
    matches = find(boot.drawing(), boot.photo(boot.placed()), top=10, deform=0)
    assert len(matches) == 10
    for match in matches:
        assert match.values["energy"] == pytest.approx(match.values["rigid_cost"], abs=1e-5)
        assert match.values["peakedness"] == 1


@pytest.mark.parametrize(("thickness", "inverted", "zoom"), [(1, 0, 1), (4, 1, 1), (1, 0, 9)])
def test_edge_maps_of_either_polarity_and_any_size(boot, finder, thickness, inverted, zoom):
    truth = boot.placed() * zoom
    edges = np.zeros((180 * zoom, 240 * zoom), np.uint8)
    clutter = np.random.default_rng(0).integers(0, 240 * zoom, (15, 2, 2), np.int32)
    cv2.polylines(edges, [truth, *clutter], True, 200, thickness)
    best = finder.find(255 - edges if inverted else edges, edge_map=True)[0]
    assert iou(best.box, box_of(truth)) > 0.85


def test_coordinates_are_those_of_the_image_as_given(boot, finder):
    truth = boot.placed()
    large = cv2.resize(boot.photo(truth), None, fx=10, fy=10, interpolation=cv2.INTER_NEAREST)
    assert finder.find(large)[0].box == pytest.approx(10 * np.array(box_of(truth)), abs=30)


def test_a_shape_that_differs_only_in_texture_is_found(boot, finder):
    truth, rng = boot.placed(zoom=1.3) * 2, np.random.default_rng(0)
    inside = cv2.fillPoly(np.zeros((360, 480), np.uint8), [truth], 1)
    photo = 128 + rng.normal(0, np.where(inside, 35, 4))
    assert iou(finder.find(photo.clip(0, 255))[0].box, box_of(truth)) > 0.85


def test_every_one_of_many_copies_is_reported_once(boot, finder):
    centres = [(35 + 55 * i, 35 + 55 * j) for i in range(8) for j in range(5)]
    truths = [boot.placed(centre, zoom=0.38) for centre in centres]
    matches = finder.find(boot.photo(*truths, shape=(290, 455)))
    assert all(sum(iou(m.box, box_of(truth)) > 0.7 for m in matches) == 1 for truth in truths)
    assert [m.score for m in matches] == sorted((m.score for m in matches), reverse=True)


def test_photos_without_the_shape_seldom_reach_the_threshold(finder):
    photos = [data.coffee(), data.chelsea(), data.rocket(), data.grass(), data.brick()]
    assert sum(len(finder.find(photo)) for photo in photos) <= 1


def test_the_size_range_is_obeyed(boot):
    small, large = boot.placed((45, 50), 0.45), boot.placed((165, 100), 1.1)
    photo = boot.photo(small, large)
    for truth, sizes in ((small, {"max_size": 0.5}), (large, {"min_size": 0.6})):
        assert iou(find(boot.drawing(), photo, **sizes)[0].box, box_of(truth)) > 0.8


@pytest.mark.parametrize("edge_map", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (9, 9), (20, 20), (120, 160)])
def test_blank_and_tiny_images_give_no_match(finder, shape, edge_map):
    assert finder.find(np.full(shape, 90, np.uint8), top=3, edge_map=edge_map) == []


def test_a_straight_line_is_a_drawing_too():
    line = cv2.line(np.zeros((20, 200), np.uint8), (5, 10), (195, 10), 255)
    photo = np.repeat([0.2, 0.8], 60)[:, None] * np.ones(160)
    for segments in (False, True):
        [best] = find(line, photo, top=1, segments=segments, min_size=0.5, max_size=1)
        assert best.outline[:, 1] == pytest.approx(59.5, abs=3)


def test_threads_and_shared_boundaries_change_nothing(boot, tmp_path):
    Image.fromarray(boot.drawing()).save(tmp_path / "my boot.png")
    finder = Finder(tmp_path / "my boot.png")
    photos = [boot.photo(boot.placed(), seed=seed) for seed in range(2)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(finder.find, [Boundaries(photo) for photo in photos] * 2))
    expected = [[("my boot", m.score, m.box) for m in finder.find(photo)] for photo in photos]
    assert [[(m.label, m.score, m.box) for m in found] for found in results] == expected * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": "dmc"}, 'Did you mean "dcm"|Choose from'),
        ({"deform": 4}, "deform is 4"),
        ({"deform": 1.5}, "deform is 1.5"),
        ({"rotation": float("nan")}, "rotation is nan"),
        ({"threshold": float("nan")}, "threshold is nan"),
        ({"min_size": 0.5, "max_size": 0.2}, "not be above max_size"),
        ({"top": 0}, "top is 0"),
    ],
)
def test_bad_settings_are_refused(boot, options, message):
    with pytest.raises(InputError, match=message):
        find(boot.drawing(), boot.photo(), **options)
