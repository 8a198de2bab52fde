"""Broken and oversized glTF files: each gets a message that names the file and the cause."""

import copy
import struct
import tracemalloc
import zlib

import numpy as np
import pytest

from synth.errors import InputError
from synth.model.files import read_model
from synth.model.posing import pose_model

ODD_VALUES = [-1, 0, 1, 2, 3, 7, 5121, 5126, 2**31, 2**70, 0.5, 1e11, 1e-30, 1e300, np.nan]
ODD_VALUES += ["", "x", "VEC3", "SCALAR", "weights", "CUBICSPLINE", "\0", None, True, [], [0], {}]


def refused(path, message):
    with pytest.raises(InputError, match=message) as caught:
        read_model(path)
    assert str(path) in str(caught.value)


def put(document, place, value):
    for key in place[:-1]:
        document = document[key]
    document[place[-1]] = value


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["extensionsRequired"], ["KHR_draco_mesh_compression"], "KHR_draco_mesh_compression"),
        (["asset", "version"], "3.0", "version 3.0"),
        (["nodes"], {"root": {}}, "version 1"),
        (["nodes"], [], "no triangles"),
        (["nodes", 0, "mesh"], 5, "mesh 5"),
        (["nodes", 0, "mesh"], -1, "nodes.0.mesh"),
        (["nodes", 1, "children"], [2], "cycle"),
        (["nodes", 0, "children"], [1], "two parents"),
        (["nodes", 1, "rotation"], [0, 0, 0, 0], "quaternion"),
        (["nodes", 1, "scale"], [1, np.nan, 1], "nodes.1.scale"),
        (["nodes", 2, "scale"], [0, 0, 0], "scaled to nothing"),
        (["nodes", 2, "translation"], [1e6, 0, 0], "too far from its origin"),
        (["skins", 0, "joints"], [2], "joint 1 of a skin that has 1"),
        (["skins", 0, "joints"], [2, 1, 0], "inverse bind matrix"),
        (["accessors", 0, "count"], 6, "does not fit"),
        (["accessors", 0], {"componentType": 5126, "type": "VEC3", "count": 9_000_000}, "no data"),
        (["accessors", 0, "type"], "VEC2", "must be VEC3"),
        (["accessors", 1, "count"], 2, "differ in length"),
        (["accessors", 2, "componentType"], 5120, "unsigned"),
        (["bufferViews", 0, "byteStride"], 4, "does not fit"),
        (["bufferViews", 0, "byteOffset"], 10**6, "cut short"),
        (["buffers"], [{"byteLength": 9, "uri": "lost.bin"}], 'buffer "lost.bin" is missing'),
        (["buffers"], [{"byteLength": 9, "uri": "data:;base64,A"}], "base64"),
        (["buffers"], [{"byteLength": 9, "uri": "a%00b"}], "not a usable path"),
    ],
)
def test_faults_in_the_json(arm, place, value, message):
    put(arm.json, place, value)
    refused(arm.save(), message)


@pytest.mark.parametrize(
    ("corner", "message"),
    [((np.nan, 0, 0), "NaN"), ((1e30, 0, 0), "beyond"), ((2, 2, 0), "any area")],
)
def test_bad_vertices(triangle, corner, message):
    triangle.primitive["attributes"]["POSITION"] = triangle.array([(0, 0, 0), (1, 1, 0), corner])
    refused(triangle.save(), message)


def test_an_index_past_the_vertices(triangle):
    triangle.primitive["indices"] = triangle.array([0, 1, 3], "uint16")
    refused(triangle.save(), "vertex that does not exist")


@pytest.mark.parametrize(("times", "message"), [([1, 0], "do not rise"), ([0, 1, 2], "in number")])
def test_bad_animations(arm, times, message):
    arm.animate("wave", 1, "scale", times, [(1, 1, 1)] * 2)
    refused(arm.save(), message)


def test_scales_that_multiply_past_any_use(arm):
    arm.json["nodes"][1]["scale"] = [1e6] * 3
    arm.animate("swell", 2, "scale", [0], [(1e11, 1e11, 1e11)])
    refused(arm.save(), 'bones in "swell" beyond')


def test_a_rig_of_many_bones_stays_small(arm):
    arm.json["nodes"] += [{}] * 1000
    arm.json["nodes"][1]["children"] = list(range(3, 1003))
    arm.json["skins"] = [{"joints": [2, 1, *range(3, 1003)]}]
    modes = read_model(arm.save()).gestures["rest"][0].modes
    assert modes.nbytes < 10e6
    assert modes[:, :3].any(axis=0).all()  # The elbow, nearest the root, still varies.


@pytest.mark.parametrize("kept", [0, 3, 10, 100, -1])
def test_a_file_cut_short(arm, kept):
    path = arm.save()
    path.write_bytes(path.read_bytes()[:kept])
    refused(path, "not valid glTF")


def test_missing_and_damaged_textures(triangle, png):
    triangle.paint({"uri": "skin.png"})
    refused(triangle.save(), 'texture "skin.png" is missing')
    (triangle.folder / "skin.png").write_bytes(png[:45])
    refused(triangle.save(), 'texture "skin.png" is damaged')


def many_triangles(file, png):
    put(file.json, ["accessors", 0], {"componentType": 5126, "type": "VEC3", "count": 2**31})


def many_instances(file, png):
    put(file.json, ["accessors", 0], {"componentType": 5126, "type": "VEC3", "count": 30_000})
    file.json["nodes"] += [{"mesh": 0}] * 600


def many_unused_vertices(file, png):
    file.primitive["indices"] = file.array([0, 1, 2], "uint8")
    put(file.json, ["accessors", 0], {"componentType": 5126, "type": "VEC3", "count": 60_000_000})


def many_bones(file, png):
    file.json["nodes"] += [{}] * 2001
    file.json["skins"][0]["joints"] = list(range(1, 2004))


def many_pixels(side):
    def change(file, png):
        header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
        huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
        file.paint({"bufferView": file.view(huge)})

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (many_triangles, "5,000,000 triangles"),
        (many_instances, "5,000,000 triangles"),
        (many_unused_vertices, "elements in an accessor"),
        (many_bones, "2,000 bones"),
        (many_pixels(9000), "pixels in the texture"),
        (many_pixels(60_000), "pixels in the texture"),
    ],
)
def test_a_small_file_that_asks_for_too_much_is_refused_before_it_gets_any(
    arm, png, change, message
):
    read_model(arm.save())  # so that imports are not counted
    change(arm, png)
    path = arm.save()
    tracemalloc.start()
    try:
        refused(path, f"limit of .*{message}")
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def places(value, place=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*place, key)
            yield from places(value[key], (*place, key))


def fuzz(file, png, rounds, seed):
    """Return how many mutants load. Any that does must pose to finite numbers."""
    file.paint({"bufferView": file.view(png)})
    file.primitive["indices"] = file.array([0, 1, 2], "uint16")
    sparse = {
        "count": 1,
        "indices": {"bufferView": file.view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": 0},
    }
    file.primitive["targets"] = [{"POSITION": file.array(np.eye(3), sparse=sparse)}]
    file.animate("wave", 1, "rotation", [0, 1], [(0, 0, 0, 1), (0, 0, 1, 0)])
    file.animate("grow", 0, "weights", [0, 1], [0, 0, 0, 0, 1, 0], "CUBICSPLINE")
    file.json["nodes"][2] |= {
        "scale": [1, 2, 1],
        "rotation": [0, 1, 0, 0],
        "translation": [0, 0, 1],
    }
    file.json["scenes"] = [{"nodes": [0, 2]}]
    whole, data, rng = file.json, file.data, np.random.default_rng(seed)
    everywhere, loaded = list(places(whole)), 0
    for _ in range(rounds):
        file.json, damaged = copy.deepcopy(whole), np.frombuffer(data, np.uint8).copy()
        if rng.random() < 0.7:
            place = everywhere[rng.integers(len(everywhere))]
            put(file.json, place, ODD_VALUES[rng.integers(len(ODD_VALUES))])
        else:
            damaged[rng.integers(len(data), size=3)] = rng.choice([0, 1, 80, 127, 128, 255], 3)
        file.data = damaged.tobytes()
        try:
            model = read_model(file.save())
        except InputError:
            continue
        loaded += 1
        assert len(model.mesh.faces)
        for poses in model.gestures.values():
            posed = pose_model(model, poses[-1])
            for values in (posed.vertices, posed.normals, posed.keypoints, model.mesh.uv):
                assert np.isfinite(values).all()
    return loaded


@pytest.mark.filterwarnings("error")
def test_a_mutated_file_loads_soundly_or_is_refused(arm, png):
    assert 100 < fuzz(arm, png, 600, seed=0) < 500
