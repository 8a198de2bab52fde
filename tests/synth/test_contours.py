"""Templates lie on their model's edges."""

import cv2
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pipeline.recipe import load_recipe
from pipeline.samples import SampleSource
from pipeline.templates import build_templates

STILL = (
    "[scene]\nfov = [{0}, {0}]\nvariation = {{ pose = 0, shape = 0, turn = [0, 0, 0], size = 0 }}"
)


@pytest.fixture
def source_of(tmp_path):
    def build(text, mesh=None, fov=2):
        if mesh is not None:
            mesh.export(tmp_path / "part.stl")
            text = f'[[models]]\nfile = "part.stl"\n{text}'
        (tmp_path / "r.toml").write_text(f"{text}\n{STILL.format(fov)}")
        return SampleSource.from_recipe(load_recipe(tmp_path / "r.toml"), held_out=True)

    return build


def test_a_box_shows_its_nine_edges_with_their_normals(source_of):
    box = trimesh.creation.box((4, 3, 2))
    (template,) = build_templates(source_of("[templates]\nyaws = [35]\npitches = [25]", box))
    corners = Rotation.from_euler("yx", (35, 25), True).apply(box.vertices)
    flat = corners[:, :2] * (1, -1) * 96 / np.ptp(corners[:, :2], axis=0).max()
    edges = box.face_adjacency_edges[box.face_adjacency_angles > 1]
    starts, ends = flat[edges[(edges != corners[:, 2].argmin()).all(axis=1)].T]
    truth = np.linspace(starts, ends, 200, axis=1)

    gaps, nearest = KDTree(truth.reshape(-1, 2)).query(template.points)
    assert np.percentile(gaps, 95) < 0.8
    assert np.percentile(KDTree(template.points).query(truth)[0], 95, axis=1).max() < 2.5
    along = (ends - starts)[nearest // 200]
    normals = np.column_stack([np.cos(template.orientations), np.sin(template.orientations)])
    assert np.percentile(np.abs((normals * along).sum(axis=1)) / np.hypot(*along.T), 80) < 0.15


def test_a_ball_has_an_outline_and_nothing_inside(source_of):
    (template,) = build_templates(source_of("", trimesh.creation.icosphere(3)))
    assert_allclose(np.hypot(*template.points.T), 48, atol=0.6)
    assert len(template.points) == pytest.approx(2 * np.pi * 48, rel=0.03)
    assert_allclose(template.box, (-47.5, -47.5, 48.5, 48.5), atol=0.5)


def test_one_ball_before_another_has_its_whole_outline(source_of):
    small = trimesh.creation.icosphere(3, 0.4).apply_translation((0, 0, 1.5))
    (template,) = build_templates(source_of("", trimesh.creation.icosphere(3) + small))
    inner = np.abs(np.hypot(*template.points.T) - 0.4 * 48) < 1.2
    assert inner.sum() == pytest.approx(2 * np.pi * 0.4 * 48, rel=0.1)


@pytest.mark.parametrize("fov", [10, 45])
def test_a_hands_template_lies_on_its_render_and_has_no_cut_at_the_wrist(source_of, fov):
    text = '[[models]]\ngestures = ["open", "point"]\n[templates]\nrolls = [0, 40]\nmirror = true'
    source = source_of(text, fov=fov)
    templates = build_templates(source)
    for index in range(len(templates)):
        sample = source.sample(index)
        (label,) = sample.objects
        template = templates[label.hypothesis]
        points = template.points + label.position
        assert_allclose(template.keypoints + label.position, label.keypoints, atol=3)

        hand = (sample.mask > 0).astype(np.uint8)
        beside_air = cv2.dilate((sample.depth == 0).astype(np.uint8), np.eye(3, dtype=np.uint8))
        outline = np.argwhere(hand & beside_air)[:, ::-1]
        assert np.percentile(KDTree(points).query(outline)[0], 90) < 2
        assert np.linalg.norm(points - label.keypoints[0], axis=1).min() > 6
