"""PLY, with colours on its vertices or faces, or a texture."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from trimesh.exchange.ply import load_ply
from trimesh.geometry import triangulate_quads

from synth.color import to_linear
from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.limits import MAX_ELEMENTS, check_limit, check_triangles
from synth.model.meshes import PLAIN, join_meshes, make_mesh
from synth.model.model import Material, Mesh
from synth.model.textures import flip_v, read_texture


def read(data: bytes, base: Path, folder: Folder) -> Mesh:
    """Return the file's faces as triangles."""
    header = data[: max(data.find(b"end_header"), 0)].decode(errors="replace")
    counts = {name: int(n) for name, n in re.findall(r"(?m)^element\s+(\S+)\s+(\d+)", header)}
    check_triangles(counts.get("face", 0))
    check_limit(max(counts.values(), default=0), MAX_ELEMENTS, "vertices", "Simplify it.")
    if "format ascii" in header and data.count(b"\n") < header.count("\n") + sum(counts.values()):
        raise InputError("is cut short. Export or copy it again.")

    loaded = load_ply(io.BytesIO(data), skip_materials=True)
    if "faces" not in loaded:
        return join_meshes([])
    vertices, faces = loaded["vertices"], triangulate_quads(loaded["faces"])
    named = re.search(r"(?mi)^comment\s+TextureFile\s+(.+?)\s*$", header)
    if named and "visual" in loaded:
        material = Material(texture=read_texture(named[1], base, folder))
        return make_mesh(vertices, faces, material, uv=flip_v(loaded["visual"].uv))
    mesh = make_mesh(vertices, faces, PLAIN)
    if (colors := loaded.get("vertex_colors")) is not None and len(colors) == len(vertices):
        return replace(mesh, colors=_linear(colors), materials=(Material(),))
    if (colors := loaded.get("face_colors")) is not None:
        corners = mesh.vertices[mesh.faces.ravel()]
        loose = np.arange(len(corners)).reshape(-1, 3)
        return make_mesh(corners, loose, Material(), colors=_linear(colors).repeat(3, axis=0))
    return mesh


def _linear(colors: NDArray) -> NDArray[np.float32]:
    white = np.iinfo(colors.dtype).max if colors.dtype.kind == "u" else 1
    if colors.max() > white:
        white = 255
    return to_linear(np.nan_to_num(colors[:, :3] / white).clip(0, 1))
