"""Valid glTF files, with results worked out by hand from the specification."""

import base64
import pickle
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from pipeline.recipe import load_recipe
from pipeline.samples import SampleSource
from synth.model.files import read_model
from synth.model.posing import pose_model

HALF = np.sqrt(0.5)
QUARTER_TURN = [0, 0, HALF, HALF]  # about Z
STRAIGHT = np.array([(0, 0, 0), (1, 1, 0), (0, 2, 0)])
BENT = np.array([(0, 0, 0), (0.5, 1.5, 0), (-1, 1, 0)])


def vertices(file, gesture="rest", frame=0, storage="glb"):
    model = read_model(file.save(storage))
    return pose_model(model, model.gestures[gesture][frame]).vertices


def close(actual, expected):
    assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("storage", ["glb", "embedded", "external"])
def test_a_skin_follows_its_nodes(arm, storage):
    arm.json["nodes"][1]["rotation"] = QUARTER_TURN
    close(vertices(arm, storage=storage), BENT)


def test_a_skin_ignores_its_mesh_node_but_not_the_nodes_above_its_joints(arm):
    arm.json["nodes"][0]["translation"] = [50, 0, 0]
    columns = [0, 2, 0, 0, -2, 0, 0, 0, 0, 0, 2, 0, 0, 0, 7, 1]  # doubles, turns, then lifts
    arm.json["nodes"].append({"matrix": columns, "children": [2]})
    close(vertices(arm), [(0, 0, 7), (-2, 2, 7), (-4, 0, 7)])


def test_missing_inverse_bind_matrices_are_identities(arm):
    del arm.json["skins"][0]["inverseBindMatrices"]
    close(vertices(arm), [(0, 0, 0), (1, 1.5, 0), (0, 3, 0)])


def test_two_skins_may_bind_one_joint_differently(arm):
    binds = arm.inverse_binds([(0, 0, -5), (-2, 1, -5)])
    arm.json["skins"].append({"joints": [2, 1], "inverseBindMatrices": binds})
    arm.json["nodes"].append({"mesh": 0, "skin": 1})
    close(vertices(arm), [*STRAIGHT, (0, 0, 5), (2, 1, 5), (2, 2, 5)])


def test_a_mesh_without_a_skin_rides_on_its_bone(arm):
    arm.json["nodes"].append({"mesh": 0, "translation": [0, 1, 0]})
    arm.json["nodes"][1]["children"] = [3]
    arm.animate("bend", 1, "rotation", [0], [QUARTER_TURN])
    close(vertices(arm, "bend"), [*BENT, (-1, 1, 0), (-2, 2, 0), (-3, 1, 0)])


def test_eight_influences_in_normalised_integers(arm):
    arm.primitive["attributes"] |= {
        "JOINTS_0": arm.array([(0, 0, 0, 0)] * 3, "uint16"),
        "WEIGHTS_0": arm.array([(51, 51, 51, 51)] * 3, "uint8", normalized=True),
        "JOINTS_1": arm.array([(1, 99, 99, 99)] * 3, "uint8"),
        "WEIGHTS_1": arm.array([(13107, 0, 0, 0)] * 3, "uint16", normalized=True),
    }
    arm.json["nodes"][1]["translation"] = [0, 1, 10]
    close(vertices(arm), STRAIGHT + np.array([0, 0, 2]))


def test_quantised_interleaved_positions(triangle):
    rows = np.array(
        [(7, 7, -32768, 0, 0, 7), (7, 7, 32767, 0, 0, 7), (7, 7, 0, 32767, 0, 7)], "<i2"
    )
    view = triangle.view(rows.tobytes(), byteStride=12)
    triangle.primitive["attributes"]["POSITION"] = triangle.array(
        STRAIGHT, "int16", bufferView=view, byteOffset=4, normalized=True
    )
    triangle.json["extensionsRequired"] = ["KHR_mesh_quantization"]
    close(vertices(triangle), [(-1, 0, 0), (1, 0, 0), (0, 1, 0)])


def test_sparse_morph_targets_at_the_weights_of_mesh_node_and_animation(arm):
    sparse = {
        "count": 1,
        "indices": {"bufferView": arm.view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": arm.view(np.float32([0, 4, 0]).tobytes())},
    }
    arm.primitive["targets"] = [
        {"POSITION": arm.array(STRAIGHT, bufferView=None, sparse=sparse)},
        {"POSITION": arm.array([(0, 0, 1)] * 3)},
    ]
    arm.json["nodes"][1]["rotation"] = QUARTER_TURN  # Morphing comes before skinning.
    arm.json["meshes"][0]["weights"] = [0.25, 0]
    close(vertices(arm)[2], (-2, 1, 0))
    arm.json["nodes"][0]["weights"] = [0.5, 0]
    close(vertices(arm)[2], (-3, 1, 0))
    arm.animate("grow", 0, "weights", [0, 1], [0, 0, 1, 3])
    close(vertices(arm, "grow", 0)[2], (-1, 1, 0))
    close(vertices(arm, "grow", -1)[2], (-5, 1, 3))


@pytest.mark.parametrize("sign", [1, -1])
def test_an_animation_turns_at_an_even_pace_the_short_way(arm, sign):
    end = sign * Rotation.from_euler("z", 140, degrees=True).as_quat()
    arm.animate("wave", 1, "rotation", [1, 8], [(0, 0, 0, 1), end])
    tips = [vertices(arm, "wave", frame)[2] for frame in range(8)]
    close(tips, [(-np.sin(a), 1 + np.cos(a), 0) for a in np.radians(range(0, 141, 20))])


def test_step_and_spline_animations(arm):
    arm.animate("step", 2, "translation", [0, 5, 7], [(0, 0, 0), (1, 0, 0), (0, 0, 0)], "STEP")
    keys = [(9, 9, 9), (0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 0), (9, 9, 9)]
    arm.animate("spline", 2, "translation", [0, 7], keys, "CUBICSPLINE")
    assert len(read_model(arm.save()).gestures["step"]) == 2
    close(vertices(arm, "step", 1)[0], (1, 0, 0))
    t = 3 / 7
    close(vertices(arm, "spline", 3)[0], (7 * t * (1 - t) ** 2, -14 * t * t * (1 - t), 0))


def test_unnamed_and_repeated_names_become_distinct(arm):
    del arm.json["nodes"][1]["name"]
    arm.json["nodes"][2]["name"] = "bone1"
    for name in (None, "wave", "wave"):
        arm.animate(name, 1, "rotation", [0], [QUARTER_TURN])
    model = read_model(arm.save())
    assert model.keypoints.names == ("bone1", "bone1_2")
    assert model.keypoints.links == ((0, 1),)
    assert [joint.name for joint in model.joints] == ["bone1_2_x", "bone1_2_y", "bone1_2_z"]
    assert list(model.gestures) == ["rest", "animation0", "wave", "wave_2"]


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans_keep_their_winding(triangle, mode, order):
    square = triangle.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
    triangle.primitive.update(
        attributes={"POSITION": square}, indices=triangle.array(order, "uint8"), mode=mode
    )
    mesh = read_model(triangle.save()).mesh
    close(trimesh.triangles.cross(mesh.vertices[mesh.faces]), [(0, 0, 1)] * 2)
    close(mesh.normals, [(0, 0, 1)] * 4)


def test_only_the_default_scene_and_its_triangles_are_read(triangle):
    triangle.json["meshes"][0]["primitives"].append({**triangle.primitive, "mode": 1})
    triangle.json["nodes"].append({"mesh": 0, "translation": [0, 0, 3]})
    triangle.json |= {"scene": 1, "scenes": [{"nodes": [0]}, {"nodes": [1]}]}
    close(vertices(triangle), STRAIGHT + np.array([0, 0, 3]))


def test_a_rigid_scene_equals_what_trimesh_wrote_and_stays_outward_when_mirrored(tmp_path):
    scene = trimesh.Scene()
    turn = trimesh.transformations.rotation_matrix(1, (1, 2, 3), (0, 4, 0))
    scene.add_geometry(trimesh.creation.box((1, 2, 3)), node_name="above", transform=turn)
    ball, mirror = trimesh.creation.icosphere(1), np.diag([-2.0, 1, 1, 1])
    scene.add_geometry(ball, parent_node_name="above", transform=mirror)
    scene.export(tmp_path / "scene.glb")
    model = read_model(tmp_path / "scene.glb")
    read = trimesh.Trimesh(model.mesh.vertices, model.mesh.faces)
    assert model.kind == "rigid"
    close(read.bounds, scene.bounds)
    close(read.volume, 6 + 2 * ball.volume)


@pytest.mark.parametrize("where", ["view", "uri", "file"])
def test_textures(triangle, png, texels, where):
    (triangle.folder / "skin é.png").write_bytes(png)
    images = {
        "view": {"bufferView": triangle.view(png)},
        "uri": {"uri": "data:image/png;base64," + base64.b64encode(png).decode()},
        "file": {"uri": "skin%20%C3%A9.png"},
    }
    triangle.paint(images[where])
    mesh = read_model(triangle.save()).mesh
    assert_array_equal(mesh.materials[0].texture, texels)
    close(mesh.uv, [(0, 0), (1, 0), (0.5, 1)])


def test_a_texture_transform(triangle, png):
    # The extension's own example: it shows the lower left quadrant.
    transform = {"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5]}
    triangle.paint(
        {"bufferView": triangle.view(png)}, extensions={"KHR_texture_transform": transform}
    )
    close(read_model(triangle.save()).mesh.uv, [(0, 1), (0, 0.5), (0.5, 0.75)])


def test_mirrored_and_clamped_textures(triangle, png, texels):
    triangle.paint({"bufferView": triangle.view(png)})
    triangle.json["textures"][0]["sampler"] = 0
    triangle.json["samplers"] = [{"wrapS": 33648, "wrapT": 33071}]
    mesh = read_model(triangle.save()).mesh
    assert_array_equal(mesh.materials[0].texture, texels[:, [0, 1, 1, 0]])
    close(mesh.uv, [(0, 0.25), (0.5, 0.25), (0.25, 0.75)])


def test_each_primitive_keeps_its_material_and_colours(triangle):
    colors = triangle.array([(255, 0, 51, 255)] * 3, "uint8", normalized=True)
    attributes = triangle.primitive["attributes"] | {"COLOR_0": colors}
    triangle.json["meshes"][0]["primitives"].append({"attributes": attributes, "material": 0})
    pbr = {"baseColorFactor": [0.5, 0.25, 1, 1], "roughnessFactor": 0.125}
    triangle.json["materials"] = [{"pbrMetallicRoughness": pbr}]
    mesh = read_model(triangle.save()).mesh
    material = mesh.materials[mesh.face_material[1]]
    assert (material.color, material.roughness, material.metallic) == ((0.5, 0.25, 1), 0.125, 1)
    close(mesh.colors[mesh.faces[:, 0]], [(1, 1, 1), (1, 0, 0.2)])


def test_a_worker_poses_a_model_without_the_readers_libraries(arm):
    code = (
        "import pickle, sys, synth.model.files, synth.model.posing\n"
        "pickle.load(sys.stdin.buffer)\n"
        "print(sorted({'trimesh', 'pydantic', 'collada', 'pyrender'} & set(sys.modules)))"
    )
    model = pickle.dumps(read_model(arm.save()))
    done = subprocess.run(
        [sys.executable, "-c", code], input=model, capture_output=True, check=True
    )
    assert done.stdout.strip() == b"[]"


def test_a_figure_that_walks_away_stays_where_its_label_says(arm):
    arm.animate("walk", 2, "translation", [0, 1], [(0, 0, 0), (30, 0, 0)])
    recipe = arm.folder / "walk.toml"
    models = f'[[models]]\nfile = "{arm.save().name}"\ngestures = ["walk"]\n'
    recipe.write_text(models + "[scene.variation]\nother_poses = true")
    source = SampleSource.from_recipe(load_recipe(recipe), held_out=True)
    for index in range(6):
        (label,) = source.sample(index).objects
        assert_allclose(np.reshape(label.box, (2, 2)).mean(axis=0), label.position, atol=8)
