"""Crops, painting and the camera's faults, against OpenCV and plain NumPy."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from synth.backgrounds import Backgrounds
from synth.composite import lay_over, photograph
from synth.crop import turned_crop
from synth.painter import Blot, paint
from synth.photos import PhotoSet
from synth.settings import SceneSettings


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    "linear", [[(1, 0), (0, 1)], [(-0.7, -0.1), (-0.1, 0.7)], [(3, 1), (-1, 3)]]
)
@pytest.mark.parametrize("shape", [(50, 70), (1, 1), (2, 9)])
def test_a_crop_equals_warp_affine(shape, linear):
    image, centre, linear = noise(*shape, 3), (30.3, 20.0), np.array(linear, float)
    warp = np.column_stack([linear, centre - linear @ (20, 14.5)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(image, warp, (41, 30), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    crop = turned_crop(image, (41, 30), centre, *map(tuple, linear.T))
    # Before version 4.12, OpenCV rounds positions to a 32nd of a pixel.
    assert np.abs(crop.astype(int) - expected).mean() < 1
    assert_allclose(crop.astype(int), expected, atol=8)


@pytest.mark.parametrize("size", [(320, 240), (40, 200), (1280, 720)])
def test_a_crop_stays_inside_the_photo_that_it_names(tmp_path, size):
    for name, level in (("a.png", 60), ("b.png", 180)):
        framed = np.pad(np.full((118, 158), level, np.uint8), 1)
        Image.fromarray(framed).save(tmp_path / name)
    backgrounds = Backgrounds(PhotoSet.from_folder(str(tmp_path), 640), collages=0, people=False)
    crops = [backgrounds.crop((0, 1), i, size, np.random.default_rng(i)) for i in range(8)]
    assert {name for _, name in crops} == {"a.png", "b.png"}
    for image, name in crops:
        assert image.shape == (size[1], size[0], 3)
        assert (image == (60 if name == "a.png" else 180)).mean() > 0.98


@pytest.mark.parametrize(("roundness", "area"), [(0, 4), (1, np.pi)])
def test_a_blot_has_its_area_place_angle_and_colour(roundness, area):
    sheet = np.zeros((150, 200, 3), np.uint8)
    paint(sheet, noise(8, 8, 3), [Blot(90, 70, 60, 15, 0.5, 1, 0.5, 0, roundness=roundness)])
    moments = cv2.moments(sheet[..., 0] / 255)
    assert moments["m00"] == pytest.approx(area * 60 * 15, rel=0.01)
    assert_allclose(np.divide((moments["m10"], moments["m01"]), moments["m00"]), (90, 70), atol=0.1)
    angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    assert angle == pytest.approx(0.5, abs=0.01)
    assert_array_equal(sheet[72, 95], (255, 128, 0))


def test_later_blots_cover_earlier_ones_and_may_leave_the_sheet():
    sheet, photo = np.zeros((30, 40, 3), np.uint8), np.full((5, 5, 3), (9, 99, 199), np.uint8)
    blots = [Blot(20, 15, 500, 500, 1, 1, 1, 1), Blot(-10, 15, 30, 90, 0, 0, 0, 0, photo=1)]
    paint(sheet, photo, [*blots, Blot(900, -900, 5, 5, 0, 0, 0, 0)])
    assert (sheet[:, :19] == (9, 99, 199)).all()
    assert (sheet[:, 22:] == 255).all()


def test_laying_over_is_alpha_blending():
    image, color = noise(20, 30, 3), noise(8, 9, 4)[::-1].copy()
    expected, alpha = image.astype(float), color[..., 3:] / 255
    expected[5:13, 7:16] = color[..., :3] * alpha + expected[5:13, 7:16] * (1 - alpha)
    lay_over(image, color, (7, 5, 16, 13))
    assert_array_equal(image, np.rint(expected))


def test_a_perfect_camera_changes_nothing():
    image, scene = noise(20, 30, 3), SceneSettings(blur=0, noise=0, color_shift=0)
    assert_array_equal(photograph(image, scene, np.random.default_rng(0)), image)


def test_noise_is_centred_and_stays_under_its_setting():
    image, scene = (
        np.full((90, 90, 3), 128, np.uint8),
        SceneSettings(blur=0, noise=8, color_shift=0),
    )
    shots = np.array([photograph(image, scene, np.random.default_rng(i)) for i in range(40)])
    assert_allclose(shots.mean(axis=(1, 2, 3)), 128, atol=0.6)
    assert 6 < shots.std(axis=(1, 2, 3)).max() < 8.2


def test_samples_share_a_few_photos_in_a_block_unless_told_not_to(tmp_path):
    for index in range(100):
        Image.new("L", (4, 4), index).save(tmp_path / f"{index}.png")
    backgrounds = Backgrounds(PhotoSet.from_folder(str(tmp_path), 640), collages=0, people=False)
    rng = np.random.default_rng(0)
    few, many = (
        {backgrounds.crop((0, 1), index, (32, 32), rng, shared)[1] for index in range(256)}
        for shared in (True, False)
    )
    assert len(few) == 32
    assert len(many) > 80
