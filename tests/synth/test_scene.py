"""Labels, held to the pixels and to OpenCV's own projection."""

import cv2
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from pipeline.recipe import load_recipe
from pipeline.samples import SampleSource
from synth.model.posing import pose_model

BOX = '[[models]]\nfile = "box.stl"\n[templates]\nsizes = [50]\nyaws = [30]\npitches = [20]\n'
HANDS = "[templates]\nsizes = [60]\nrolls = [-30, 0, 100]\nmirror = true\n"
LENS = "intrinsics = { fx = 210, fy = 170, cx = 70.5, cy = 66.25 }\n"


@pytest.fixture
def source_of(tmp_path):
    trimesh.creation.box((30, 20, 10)).apply_translation((100, -40, 7)).export(tmp_path / "box.stl")

    def build(models, scene="", top=""):
        (tmp_path / "r.toml").write_text(f"{top}\n{models}\n[scene]\nsize = [160, 120]\n{scene}")
        return SampleSource.from_recipe(load_recipe(tmp_path / "r.toml"), held_out=True)

    return build


def projected(points, label, camera):
    mirrored = points * (-1 if label.mirrored else 1, 1, 1)
    rotation = cv2.Rodrigues(label.rotation.astype(float))[0]
    translation = label.translation.astype(float)
    return cv2.projectPoints(mirrored, rotation, translation, camera.matrix, None)[0][:, 0]


def silhouette(corners, shape):
    """Return the pixel centres inside the hull of some points."""
    hull = cv2.convexHull(corners.astype(np.float32))
    x0, y0, width, height = cv2.boundingRect(hull)
    grid = [(x, y) for y in range(y0, y0 + height) for x in range(x0, x0 + width)]
    inside = np.array([p for p in grid if cv2.pointPolygonTest(hull, p, False) > 0])
    framed = inside[((inside >= 0) & (inside < shape[::-1])).all(axis=1)]
    mask = np.zeros(shape, bool)
    mask[framed[:, 1], framed[:, 0]] = True
    return mask, len(inside)


@pytest.mark.parametrize("scene", ["fov = [30, 90]", LENS])
def test_a_hands_keypoints_follow_from_its_angles_pose_and_camera(source_of, scene):
    source = source_of(HANDS, f"{scene}\nvariation = {{ shape = 0, pose = 1 }}")
    model, mirrors = source.studio.subjects[0].model, set()
    for index in range(8):
        sample = source.sample(index)
        (label,) = sample.objects
        points = pose_model(model, model.gestures["open"][0], label.angles).keypoints
        assert_allclose(label.keypoints, projected(points, label, sample.camera), atol=0.01)
        assert_allclose(sample.camera.project(label.keypoints_3d), label.keypoints, atol=0.01)
        assert np.linalg.det(label.rotation) == pytest.approx(1, abs=1e-5)
        mirrors.add(label.mirrored)
    assert mirrors == {False, True}


@pytest.mark.parametrize("renderer", ["raster", "pyrender"])
def test_a_boxs_mask_depth_and_boxes_follow_from_its_pose(source_of, tmp_path, renderer):
    source = source_of(BOX, f"{LENS}outside = 0.4", f'renderer = "{renderer}"')
    box, cut = trimesh.load(tmp_path / "box.stl"), 0
    for index in range(10):
        sample = source.sample(index)
        (label,), mask, camera = sample.objects, sample.mask == 1, sample.camera
        assert (camera.fx, camera.fy, camera.cx, camera.cy) == (210, 170, 70.5, 66.25)
        corners = projected(box.vertices, label, camera)
        expected, area = silhouette(corners, mask.shape)
        assert np.count_nonzero(mask != expected) <= 2
        assert_allclose(label.full_box, np.r_[corners.min(0), corners.max(0)] + 0.5, atol=0.01)
        rows, columns = np.nonzero(mask)
        assert label.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert label.visible_fraction == pytest.approx(expected.sum() / area, abs=0.01)
        assert_allclose(label.position, projected(box.centroid[None], label, camera)[0], atol=0.01)
        cut += label.visible_fraction < 0.95

        rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(camera.matrix).T
        points = (rays * sample.depth[mask, None] - label.translation) @ label.rotation
        assert_allclose((np.abs(points - box.centroid) / (15, 10, 5)).max(axis=1), 1, atol=0.01)
        assert not sample.depth[~mask].any()
    assert 0 < cut < 10


def test_objects_and_occluders_hide_one_another(source_of, tmp_path):
    source = source_of(BOX, "objects = [2, 4]\noccluders = [0, 2]")
    corners, counts, fractions = trimesh.load(tmp_path / "box.stl").vertices, set(), []
    for index in range(12):
        sample = source.sample(index)
        counts.add(len(sample.objects))
        for number, label in enumerate(sample.objects, start=1):
            seen = sample.mask == number
            whole, area = silhouette(projected(corners, label, sample.camera), seen.shape)
            assert np.count_nonzero(seen & ~whole) <= 1
            assert np.count_nonzero(whole & (sample.depth == 0)) <= 1
            assert label.visible_fraction == pytest.approx(seen.sum() / area, abs=0.01)
            fractions.append(label.visible_fraction)
    assert counts == {2, 3, 4}
    assert min(fractions) < 0.7 < 0.99 < max(fractions)


def test_the_far_corner_of_a_box_is_hidden_and_the_near_one_is_not(source_of):
    source = source_of(BOX)
    for index in range(8):
        (label,) = source.sample(index).objects
        by_depth = label.keypoints_hidden[np.argsort(label.keypoints_3d[:, 2])]
        assert by_depth[-1]
        assert not by_depth[0]


def test_a_forearm_leaves_the_frame_but_stays_out_of_the_mask(source_of):
    source = source_of(HANDS, "fov = [20, 90]\nobject_sizes = [0.2, 0.6]\nsleeves = 0.5")
    for index in range(30):
        sample = source.sample(index)
        arm = (sample.depth > 0) & (sample.mask == 0)
        assert arm[[0, -1]].any() or arm[:, [0, -1]].any()
        wrist, knuckle = sample.objects[0].keypoints[[0, 9]]
        along = (np.argwhere(sample.mask)[:, ::-1] - wrist) @ (knuckle - wrist)
        assert along.min() > -0.3 * np.sum((knuckle - wrist) ** 2)


def test_an_arm_whose_elbow_is_in_sight_does_not_end_there(source_of):
    source = source_of(HANDS, "fov = [30, 60]\nobject_sizes = [0.12, 0.15]\nsleeves = 0.5")
    for index in range(30):
        sample = source.sample(index)
        _, parts = cv2.connectedComponents((sample.depth > 0).astype(np.uint8))
        limb = parts == np.bincount(parts[sample.mask > 0]).argmax()
        assert limb[[0, -1]].any() or limb[:, [0, -1]].any()


def test_objects_have_the_sizes_asked_for(source_of):
    source = source_of(BOX, "object_sizes = [0.3, 0.6]\nvariation = { turn = [0, 0, 0], size = 0 }")
    labels = [source.sample(index).objects[0] for index in range(30)]
    sides = np.array([np.ptp(np.reshape(label.full_box, (2, 2)), axis=0).max() for label in labels])
    assert_allclose(sides, [50 * label.scale for label in labels], rtol=0.05)
    assert 0.28 < sides.min() / 120 < 0.35 < 0.53 < sides.max() / 120 < 0.63


def test_a_view_is_yaw_then_pitch_then_roll(source_of):
    still = "variation = { turn = [0, 0, 0] }\nfov = [1, 1]"
    (label,) = source_of(f"{BOX}rolls = [50]", still).sample(0).objects
    expected = np.diag([1, -1, -1]) @ Rotation.from_euler("yxz", (30, 20, 50), True).as_matrix()
    assert_allclose(label.rotation, expected, atol=0.01)


def test_an_object_that_engulfs_the_camera_is_still_labelled(source_of):
    scene = "fov = [120, 120]\nobject_sizes = [2, 2]\noutside = 0.5\nshadows = 1"
    source = source_of(BOX.replace("[30]", "[85]"), scene)
    for index in range(6):
        sample = source.sample(index)
        assert sample.mask.any()
        assert 0 < sample.objects[0].visible_fraction < 1
        assert np.isfinite(sample.objects[0].keypoints).all()


def test_skin_tones_change_the_hands_colour_and_nothing_else(source_of):
    plain = "blur = 0\nskin_tones = "
    light, dark = (source_of(HANDS, plain + tones) for tones in ("[0, 0.1]", "[0.9, 1]"))
    for index in range(5):
        one, other = light.sample(index), dark.sample(index)
        assert (one.depth == other.depth).all()
        around = cv2.dilate((one.depth > 0).astype(np.uint8), np.ones((5, 5))) == 0
        assert (one.image != other.image)[around].mean() < 0.001
        assert one.image[one.mask > 0].mean() > other.image[one.mask > 0].mean() + 25
