"""OBJ, STL, PLY and COLLADA, as programs really write them."""

import struct

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from synth.errors import InputError
from synth.model.files import read_model

pytestmark = pytest.mark.filterwarnings("ignore:the matrix subclass")  # inside pycollada

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
MID_GREY = 0.2158605  # the linear light of sRGB 128


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, contents):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_model(tmp_path / name)

    return write_and_read


def solid(model):
    return trimesh.Trimesh(model.mesh.vertices, model.mesh.faces)


def ply(properties, vertices, faces, face_properties="", comment=""):
    lines = ["ply", "format ascii 1.0", f"comment {comment}", f"element vertex {len(vertices)}"]
    lines += [f"property float {axis}" for axis in "xyz"] + [f"property {p}" for p in properties]
    lines += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    lines += [*(f"property {p}" for p in face_properties), "end_header", *vertices, *faces, ""]
    return "\n".join(lines)


@pytest.mark.parametrize("size", [1e-4, 1, 1e4])
@pytest.mark.parametrize("kind", ["obj", "stl", "stl_ascii", "ply", "glb", "dae"])
def test_a_box_in_any_format_and_units_keeps_its_shape_and_creases(read, kind, size):
    box = trimesh.creation.box(np.array([1, 2, 3]) * size).apply_translation([5 * size, 0, 0])
    model = read(f"box.{kind[:3].upper()}", box.export(file_type=kind))
    assert (model.kind, list(model.gestures), model.joints) == ("rigid", ["rest"], ())
    assert_allclose(solid(model).volume, 6 * size**3, rtol=1e-4)
    assert_allclose(model.keypoints.positions[[0, -1]], box.bounds, rtol=1e-4)
    assert len(model.keypoints.links) == 12
    assert len(model.mesh.vertices) == 24
    assert_allclose(np.abs(model.mesh.normals).max(axis=1), 1, atol=1e-5)


def test_a_cylinder_is_smooth_around_and_sharp_at_its_rims(read):
    mesh = read(
        "can.stl", trimesh.creation.cylinder(1, 2, sections=16).export(file_type="stl")
    ).mesh
    wall = np.abs(mesh.normals[:, 2]) < 0.5
    assert wall.sum() == 32
    assert_allclose(mesh.normals[wall], mesh.vertices[wall] * (1, 1, 0), atol=1e-5)
    assert_allclose(mesh.normals[~wall], mesh.vertices[~wall] * (0, 0, 1), atol=1e-5)


def test_a_binary_stl_may_begin_with_solid_and_have_padding(read):
    data = b"solid \xe9".ljust(80) + trimesh.creation.box().export(file_type="stl")[80:] + bytes(2)
    assert solid(read("box.stl", data)).volume == pytest.approx(1)


def test_obj_from_windows_with_tabs_comments_and_stray_vertices(read):
    text = (
        "\ufeffv\t0 0 0 # origin\r\n  v 1 0 0\r\nv 0 1 0\r\nv 9 9 9\r\n# usemtl x\r\nf 1 2 \\\r\n3"
    )
    model = read("part.obj", text)
    assert_allclose(model.keypoints.positions[-1], (1, 1, 0))
    assert solid(model).area == pytest.approx(0.5)


def test_obj_relative_indices_count_from_their_own_line(read):
    text = TRIANGLE + "f -3 -2 -1\nv 0 0 1\nv 4 0 1\nv 0 4 1\nf -3 -2 -1\n"
    assert solid(read("part.obj", text)).area == pytest.approx(8.5)


@pytest.mark.parametrize("order", ["1 2 3 4 5 6", "1 6 5 4 3 2"])
def test_obj_concave_polygons(read, order):
    corners = ["3 0", "3 1", "1 1", "1 3", "0 3", "0 0"]
    shape = solid(read("l.obj", "".join(f"v {xy} 0\n" for xy in corners) + f"f {order}\n"))
    assert shape.area == pytest.approx(5)
    assert_allclose(shape.face_normals[:, 2], 1 if order[2] == "2" else -1)


def test_obj_materials_and_textures(read, tmp_path, png, texels):
    (tmp_path / "old wood.png").write_bytes(png)
    (tmp_path / "a.mtl").write_text("newmtl grey\nKd 0.50196 0.50196 0\nnewmtl x\nmap_Kd lost.png")
    (tmp_path / "b c.mtl").write_text(
        "newmtl wood\nKd 0 0 0\nmap_Kd -s 1 1 1 C:\\Art\\old wood.png"
    )
    text = f"mtllib a.mtl b c.mtl\n{TRIANGLE}v 0 0 1\nvt 0 0\nvt 1 0\nvt 0 0.75\n"
    mesh = read("part.obj", text + "usemtl grey\nf 1 2 4\nusemtl wood\nf 1/1 2/2 3/3\n").mesh
    grey, wood = np.argsort(-mesh.vertices[mesh.faces, 2].max(axis=1))
    assert_allclose(mesh.materials[mesh.face_material[grey]].color, (MID_GREY, MID_GREY, 0), 1e-4)
    material = mesh.materials[mesh.face_material[wood]]
    assert material.color == (1, 1, 1)
    assert_array_equal(material.texture, texels)
    assert_allclose(mesh.uv[mesh.faces[wood]], [(0, 1), (1, 1), (0, 0.25)])


def test_blender_writes_linear_colours(read, tmp_path):
    (tmp_path / "a.mtl").write_text("# Blender MTL File\nnewmtl grey\nKd 0.5 0.5 0.5\n")
    mesh = read("part.obj", f"mtllib a.mtl\n{TRIANGLE}usemtl grey\nf 1 2 3").mesh
    assert mesh.materials[0].color == (0.5, 0.5, 0.5)


def test_a_large_sixteen_bit_texture_is_shrunk_and_not_clipped(read, tmp_path):
    Image.fromarray(np.full((8, 4096), 0x8080, np.uint16)).save(tmp_path / "deep.png")
    (tmp_path / "a.mtl").write_text("newmtl deep\nmap_Kd deep.png\n")
    mesh = read("part.obj", f"mtllib a.mtl\n{TRIANGLE}vt 0 0\nusemtl deep\nf 1/1 2/1 3/1").mesh
    assert_array_equal(mesh.materials[0].texture, np.full((2, 1024, 3), 128))


RGB = [f"uchar {name}" for name in ("red", "green", "blue")]
CORNERS = ["0 0 0", "1 0 0", "1 1 0", "0 1 0"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("vertex.obj", "".join(f"v {xyz} 1 0.50196 0\n" for xyz in CORNERS) + "f 1 2 3 4"),
        ("vertex.ply", ply(RGB, [f"{xyz} 255 128 0" for xyz in CORNERS], ["4 0 1 2 3"])),
        ("face.ply", ply([], CORNERS, ["3 0 1 2 255 128 0", "3 0 2 3 255 128 0"], RGB)),
    ],
)
def test_colours_become_linear(read, name, text):
    mesh = read(name, text).mesh
    assert_allclose(mesh.colors * mesh.materials[0].color, [(1, MID_GREY, 0)] * 4, rtol=1e-4)


def test_a_textured_ply(read, tmp_path, png, texels):
    (tmp_path / "scan.png").write_bytes(png)
    vertices = [f"{xyz} {xyz[:3]}" for xyz in CORNERS]
    text = ply(["float s", "float t"], vertices, ["3 0 1 2", "3 0 2 3"], [], "TextureFile scan.png")
    mesh = read("scan.ply", text).mesh
    assert_array_equal(mesh.materials[0].texture, texels)
    assert_allclose(mesh.uv, mesh.vertices[:, :2] * (1, -1) + (0, 1))


def test_collada_units_with_a_light_that_pycollada_rejects(read):
    text = trimesh.creation.box().export(file_type="dae").decode()
    text = text.replace("<up_axis>", '<unit meter="0.5" name="half"/><up_axis>')
    text = text.replace("</asset>", '</asset><library_lights><light id="a"/></library_lights>')
    assert solid(read("box.dae", text)).volume == pytest.approx(0.125)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.obj", "", "no triangles"),
        ("a.obj", TRIANGLE, "no triangles"),
        ("a.obj", "v nan 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3", "NaN"),
        ("a.obj", TRIANGLE + "f 1 2 9", "damaged"),
        ("a.obj", f"mtllib lost.mtl\n{TRIANGLE}usemtl a\nf 1 2 3", '"lost.mtl" is missing'),
        ("a.obj", TRIANGLE.encode("utf-16"), "UTF-16"),
        ("a.stl", "", "cut short"),
        ("a.stl", bytes(84), "no triangles"),
        ("a.stl", bytes(80) + struct.pack("<I", 2) + bytes(60), "cut short"),
        ("a.ply", ply([], CORNERS, []), "no triangles"),
        ("a.ply", ply([], CORNERS, ["3 0 1 7"]), "does not exist"),
        ("a.ply", ply([], CORNERS, ["3 0 1 2"] * 3)[:-16], "cut short"),
        ("a.ply", ply([], CORNERS, ["3 0 1 2"]).replace("face 1", "face 9000000"), "limit"),
        ("a.ply", "<html>", "damaged"),
        ("a.dae", "<html>", "not plain COLLADA"),
        ("a.FBX", "", "FBX files can't be read. Convert it to GLB"),
        ("a.step", "", "CAD program"),
        ("a.txt", "", r"Use one of: \.glb"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_faults_are_named(read, name, contents, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(name, contents)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"lost\.glb: no such file"):
        read_model(tmp_path / "lost.glb")
