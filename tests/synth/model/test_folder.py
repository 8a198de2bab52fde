"""A model reads its own folder tree, and nothing else."""

import os

import pytest

from synth.errors import InputError
from synth.model.files import read_model
from synth.model.folder import Folder

OBJ = "mtllib {}\nusemtl paint\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


@pytest.mark.parametrize(
    "uri", ["../private.png", "..%2Fprivate.png", "..\\private.png", "{}", "file://{}", "link.png"]
)
def test_a_file_outside_needs_leave(triangle, png, tmp_path, uri):
    (private := tmp_path / "private.png").write_bytes(png)
    (triangle.folder / "link.png").symlink_to(private)
    triangle.paint({"uri": uri.format(private)})
    with pytest.raises(InputError, match=r"outside the model's folder.*allow_outside"):
        read_model(triangle.save())
    assert read_model(triangle.save(), allow_outside=True).mesh.materials[0].texture is not None


def test_material_libraries_and_their_textures_are_held_in_too(tmp_path, png):
    (inside := tmp_path / "model").mkdir()
    (tmp_path / "private.png").write_bytes(png)
    (tmp_path / "private.mtl").write_text("newmtl paint\n")
    (inside / "own.mtl").write_text("newmtl paint\nmap_Kd ../private.png\n")
    for library in ("../private.mtl", "own.mtl"):
        (inside / "part.obj").write_text(OBJ.format(library))
        with pytest.raises(InputError, match="outside the model's folder"):
            read_model(inside / "part.obj")


@pytest.mark.parametrize("reference", ["https://example.invalid/a.png", r"\\example.invalid\a.png"])
def test_no_setting_allows_a_network_address(tmp_path, reference):
    # `locate` only works out a path, so nothing is contacted even if this fails.
    with pytest.raises(InputError, match="network address"):
        Folder((tmp_path,), allow_outside=True).locate(reference, tmp_path, "texture")


def test_a_pipe_is_never_opened(triangle):
    os.mkfifo(triangle.folder / "pipe.png")
    triangle.paint({"uri": "pipe.png"})
    with pytest.raises(InputError, match="is missing"):
        read_model(triangle.save())


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.stl").open("wb") as file:
        file.truncate(2**31)
    with pytest.raises(InputError, match=r"limit of .* bytes"):
        read_model(tmp_path / "huge.stl")
