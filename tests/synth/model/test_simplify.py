"""A dense mesh loses its triangles, but not its shape, colours or texture coordinates."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

from synth.model.files import read_model
from synth.model.meshes import join_meshes, make_mesh
from synth.model.model import Material
from synth.model.rigid import rigid_model
from synth.model.simplify import TARGET, simplify


@pytest.fixture(scope="module")
def ball():
    return trimesh.creation.icosphere(6)  # 81,920 triangles


@pytest.mark.parametrize("radius", [1e-3, 1e3])
def test_a_ball_stays_closed_round_and_smooth_in_any_units(ball, tmp_path, radius):
    ball.copy().apply_scale(radius).export(tmp_path / "ball.stl")
    model = read_model(tmp_path / "ball.stl")
    mesh = model.mesh
    assert 0.9 * TARGET < len(mesh.faces) <= TARGET
    assert model.notes == ("Simplified from 81,920 triangles.",)
    assert trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).is_watertight
    assert_allclose(np.linalg.norm(mesh.vertices, axis=1), radius, rtol=2e-3)
    assert_allclose(mesh.normals, mesh.vertices / radius, atol=0.05)


def test_no_face_straddles_a_seam_or_changes_material(ball):
    halves = []
    for side in (0, 1):
        half = ball.submesh([(ball.triangles_center[:, 2] > 0) == side], append=True)
        uv, colors = half.vertices[:, :2] + 10 * side, (half.vertices + 1) / 2
        halves.append(
            make_mesh(half.vertices, half.faces, Material(metallic=side), None, uv, colors)
        )
    mesh = simplify(rigid_model("ball", join_meshes(halves))).mesh

    corners, side = mesh.vertices[mesh.faces], mesh.face_material
    assert_allclose(mesh.uv[mesh.faces], corners[..., :2] + 10 * side[:, None, None], atol=0.08)
    assert_allclose(mesh.colors, (mesh.vertices + 1) / 2, atol=0.04)
    height = corners[..., 2].mean(axis=1)
    assert ((height > 0) == side)[np.abs(height) > 0.05].all()
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).is_watertight


def test_a_finely_divided_box_keeps_its_corners():
    box = trimesh.creation.box().subdivide(iterations=6)
    mesh = simplify(rigid_model("box", make_mesh(box.vertices, box.faces))).mesh
    assert len(mesh.faces) <= TARGET
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume == pytest.approx(1, abs=1e-4)


def test_touching_links_of_a_robot_stay_apart():
    box = trimesh.creation.box().subdivide(iterations=5)
    model = rigid_model(
        "arm", join_meshes([make_mesh(np.add(box.vertices, (x, 0, 0)), box.faces) for x in (0, 1)])
    )
    bones = np.repeat([[0], [1]], len(box.vertices), axis=0).astype(np.int32)
    skin = replace(model.skin, names=("left", "right"), vertex_bones=bones)
    simple = simplify(replace(model, kind="robot", skin=skin))
    links = simple.skin.vertex_bones[simple.mesh.faces, 0]
    assert (links == links[:, :1]).all()
    for link in (0, 1):
        part = trimesh.Trimesh(simple.mesh.vertices, simple.mesh.faces[links[:, 0] == link])
        assert part.volume == pytest.approx(1, abs=1e-3)


def test_a_crowd_of_parts_is_not_crushed_to_reach_the_count():
    # 1,728 boxes need 12 triangles each, which is more than the target.
    box = trimesh.creation.box().subdivide()
    places = 2.0 * np.argwhere(np.ones((12, 12, 12)))
    crowd = join_meshes([make_mesh(box.vertices + place, box.faces) for place in places])
    mesh = simplify(rigid_model("crowd", crowd)).mesh
    assert len(mesh.faces) < 0.5 * len(crowd.faces)
    volume = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).volume
    assert volume == pytest.approx(len(places), rel=0.02)
