from importlib.resources import files

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from synth.hand.generator.build import build_hand
from synth.hand.generator.glb import write_glb
from synth.model.files import read_model
from synth.model.model import LIMB_LENGTH
from synth.model.posing import pose_model

STORED = str(files("synth.assets") / "hand.glb")


def surface(vertices, faces):
    return trimesh.Trimesh(vertices, faces, process=True)


def test_the_stored_hand_is_what_the_generator_writes(tmp_path):
    write_glb(tmp_path / "hand.glb", *build_hand())
    made, stored = read_model(tmp_path / "hand.glb"), read_model(STORED)
    assert made.skin.names == stored.skin.names
    np.testing.assert_allclose(made.skin.inverse_bind, stored.skin.inverse_bind, atol=1e-6)

    # Another CPU may break ties differently when it places vertices, so compare the surfaces.
    skin = surface(stored.mesh.vertices, stored.mesh.faces)
    assert surface(made.mesh.vertices, made.mesh.faces).volume == pytest.approx(skin.volume, 2e-3)
    gaps, nearest = KDTree(stored.mesh.vertices).query(made.mesh.vertices)
    offsets = made.mesh.vertices - stored.mesh.vertices[nearest]
    assert np.abs((offsets * made.mesh.normals).sum(axis=1)).mean() < 2e-4
    same = gaps < 1e-5
    np.testing.assert_allclose(made.mesh.colors[same], stored.mesh.colors[nearest[same]], atol=0.03)
    weights = made.skin.vertex_weights[same], stored.skin.vertex_weights[nearest[same]]
    np.testing.assert_allclose(*weights, atol=0.05)


def test_trimesh_reads_the_file_as_one_closed_surface():
    mesh = trimesh.load_mesh(STORED)
    skin = surface(mesh.vertices, mesh.faces)
    assert skin.is_volume and skin.euler_number == 2
    assert len(skin.faces) < 5200


def test_the_loaded_hand_is_closed_and_its_normals_point_out(hand):
    mesh = hand.mesh
    assert surface(mesh.vertices, mesh.faces).is_volume
    flat = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).face_normals
    agreement = (mesh.normals[mesh.faces].mean(axis=1) * flat).sum(axis=1)
    assert np.percentile(agreement, 1) > 0.3
    assert 0.5 < mesh.colors.min() < mesh.colors.max() <= 1


def test_it_has_an_adults_proportions(hand):
    flat = pose_model(hand, hand.gestures["flat"][0]).vertices
    assert flat[:, 1].max() == pytest.approx(0.186, abs=0.003)
    assert 0.052 < np.ptp(hand.mesh.vertices[hand.limb == 0, 0]) < 0.064
    volume = surface(hand.mesh.vertices, hand.mesh.faces).slice_plane([0, 0, 0], [0, 1, 0]).volume
    assert 300e-6 < volume < 450e-6


def test_the_forearm_starts_at_a_clean_ring_and_ends_at_its_length(hand):
    corners = hand.limb[hand.mesh.faces]
    assert not ((corners.min(axis=1) < 0) & (corners.max(axis=1) > 0)).any()
    rings = np.unique(hand.limb[hand.limb >= 0])
    assert rings[0] == 0 and rings[-1] == pytest.approx(LIMB_LENGTH)
    assert np.diff(rings).max() <= 0.015


def test_a_fist_keeps_its_knuckles(hand):
    open_hand, fist = (pose_model(hand, hand.gestures[name][0]) for name in ("open", "fist"))
    for name in "index_mcp", "middle_mcp", "index_pip", "middle_pip", "ring_pip":
        joint = hand.keypoints.names.index(name)
        before = open_hand.vertices - open_hand.keypoints[joint]
        back = (np.linalg.norm(before[:, :2], axis=1) < 0.006) & (before[:, 2] < 0)
        after = fist.vertices[back] - fist.keypoints[joint]
        kept = np.linalg.norm(after, axis=1) / np.linalg.norm(before[back], axis=1)
        assert kept.mean() > 0.8, name
