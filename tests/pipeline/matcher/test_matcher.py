import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from pipeline.matcher import Matcher, MatchSettings
from synth.errors import InputError

MEASURES = "chamfer", "feature", "data"


@pytest.fixture(scope="module")
def scene(shapes):
    return shapes.paint(shapes.clutter(np.random.default_rng(5)), 3, (70, 60))


def summary(matches):
    return [(match.template, match.box, match.score, dict(match.values)) for match in matches]


def test_a_planted_shape_is_the_one_match(shapes, shape_matcher, scene):
    (match,) = shape_matcher.match(scene)
    template = shapes.templates[3]
    assert (match.label, match.template, match.scale) == ("4 lobes", 3, 1.0)
    assert np.allclose(match.position, (70, 60), atol=1)
    assert np.allclose(match.outline, template.points + match.position)
    assert np.allclose(match.keypoints, template.keypoints + match.position)
    assert np.allclose(match.box, template.box + np.tile(match.position, 2))


@pytest.mark.parametrize("measure", MEASURES)
def test_matches_and_their_values_agree_with_the_dense_maps(shape_matcher, scene, measure):
    maps = {name: shape_matcher.score_maps(scene, name) for name in MEASURES}
    matches = shape_matcher.match(scene, 3, measure)
    assert len(matches) == 3
    assert matches[0].score == maps[measure].max()
    for match in matches:
        at = match.template, int(match.position[1]), int(match.position[0])
        assert match.score == maps[measure][at]
        assert match.values["chamfer_score"] == pytest.approx(-maps["chamfer"][at])
        assert match.values["feature_likelihood"] == pytest.approx(np.exp(maps["feature"][at]))
        assert match.values["data_likelihood"] == pytest.approx(np.exp(maps["data"][at]))
        assert match.values["reference_likelihood"] > 0


def test_candidates_are_the_highest_values_of_the_maps(shape_matcher, scene):
    maps = shape_matcher.score_maps(scene, "data")
    scores, templates, positions = shape_matcher.candidates(scene, "data", 200)
    order = np.argsort(-maps, axis=None, kind="stable")[:200]
    assert np.array_equal(scores, maps.ravel()[order])
    assert np.array_equal([templates, *positions.T[::-1]], np.unravel_index(order, maps.shape))


def test_several_objects_one_of_them_partly_outside(shapes, shape_matcher):
    image = np.zeros((120, 160, 3), np.uint8)
    planted = {1: (40, 40), 4: (110, 35), 3: (136, 90)}
    for template, position in planted.items():
        shapes.paint(image, template, position)
    matches = shape_matcher.match(image, top=3)
    assert {match.template for match in matches} == set(planted)
    assert all(np.allclose(m.position, planted[m.template], atol=1.5) for m in matches)
    assert max(match.box[2] for match in matches) > 160


@pytest.mark.parametrize("zoom", [0.6, 2, 3.3, 12])
def test_photos_of_any_size_give_the_same_match(shape_matcher, scene, zoom):
    resized = cv2.resize(scene, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR)
    match, expected = shape_matcher.match(resized, top=1)[0], shape_matcher.match(scene)[0]
    assert match.template == expected.template
    assert match.scale == pytest.approx(zoom)
    assert np.allclose(np.divide(match.box, zoom), expected.box, atol=1.5)


def test_small_objects_are_found_on_request(shapes, shape_matcher):
    image = shapes.paint(np.zeros((600, 800, 3), np.uint8), 5, (500, 100))
    assert shape_matcher.match(image) == []
    for options in ({"native": True}, {"smallest": 0.08}):
        match = shape_matcher.match(image, **options)[0]
        assert match.label == "5 lobes"
        assert np.allclose(match.position, (500, 100), atol=2)


def test_the_learning_size_is_one_level(shape_matcher):
    assert shape_matcher.zooms((120, 160)) == shape_matcher.zooms((160, 125)) == [1.0]


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 700), (120, 160)])
def test_blank_and_tiny_images_match_nothing(shape_matcher, shape):
    blank = np.zeros(shape, np.uint8)
    assert shape_matcher.match(blank) == []
    assert shape_matcher.match(blank, 1, native=True)[0].values["chamfer_score"] == 12


def test_every_form_of_an_image_gives_the_same_matches(shape_matcher, scene, tmp_path):
    Image.fromarray(scene).save(tmp_path / "scene.png")
    opaque = np.dstack([scene, np.full(scene.shape[:2], 255, np.uint8)])
    frozen = np.frombuffer(scene.tobytes(), np.uint8).reshape(scene.shape)
    expected = summary(shape_matcher.match(scene, top=2))
    for form in (
        tmp_path / "scene.png",
        Image.fromarray(scene),
        scene / 255,
        opaque,
        opaque[..., :3],
        frozen,
    ):
        assert summary(shape_matcher.match(form, top=2)) == expected


def test_threads_may_share_a_matcher(shapes, shape_matcher):
    images = [shapes.sample(index).image for index in range(48)]

    def work(image):
        return summary(shape_matcher.match(image, top=3))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, images)) == list(map(work, images))


def test_deformation_moves_the_outline_toward_the_object(shapes, shape_matcher):
    image = shapes.paint(np.zeros((120, 160, 3), np.uint8), 3, (80, 60), scale=(1.12, 0.92))
    truth = shapes.templates[3].points * (1.12, 0.92) + (80, 60)

    def error(**options):
        outline = shape_matcher.match(image, top=1, **options)[0].outline
        return np.linalg.norm(outline[:, None] - truth, axis=2).min(axis=1).mean()

    assert error(deform=2) < 0.85 * error()


def test_a_verifier_ranks_by_default_and_lists_runner_up_labels(shapes, shape_detector, scene):
    templates, position = np.array([3, 2, 5]), np.tile((140.5, 120.5), (3, 1))
    boxes = np.array([shapes.templates[t].box for t in templates]) * 2 + (140, 120, 140, 120)
    found = SimpleNamespace(
        template=templates,
        position=position,
        scale=np.full(3, 2.0),
        box=boxes,
        score=np.array([5.0, -1, -2]),
    )
    verifier = SimpleNamespace(threshold=0.0, search=lambda rgb, smallest: found)
    matcher = Matcher(replace(shape_detector, verifier=verifier))
    doubled = cv2.resize(scene, None, fx=2, fy=2)
    (match,) = matcher.match(doubled)
    assert (match.template, match.score, match.scale) == (3, 5, 2)
    assert match.values["chamfer_score"] < 1.5
    assert [match.template for match in matcher.match(doubled, top=10)] == [3, 5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "dta"}, 'Did you mean "data"'),
        ({"measure": "verified"}, "no measure"),
        ({"top": 0}, "top is 0"),
        ({"overlap": 2}, "overlap is 2"),
        ({"smallest": 0}, "smallest is 0"),
        ({"smallest": 0.1, "native": True}, "native"),
        ({"deform": -1}, "deform is -1"),
        ({"threshold": np.nan}, "threshold"),
    ],
)
def test_bad_options_are_named(shape_matcher, scene, options, message):
    with pytest.raises(InputError, match=message):
        shape_matcher.match(scene, **options)


@pytest.mark.parametrize("bad", [{"tau": 0}, {"cost": "dmc"}, {"edge_low": 99}, {"tau": np.nan}])
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        MatchSettings(**bad)


def test_it_loads_without_the_heavy_libraries():
    program = (
        "import sys; from pipeline.matcher import MatchSettings; assert 'numba' not in sys.modules;"
        "from pipeline.matcher import Matcher; import pipeline.stores; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"dask", "OpenGL", "trimesh", "matplotlib", "sklearn", "pydantic"} & set(loaded)
