"""Wavefront OBJ. trimesh reads the geometry, after the repairs that it needs."""

import codecs
import io
import re
from pathlib import Path

import mapbox_earcut
import numpy as np
from trimesh.exchange.obj import load_obj
from trimesh.geometry import triangulate_quads

from synth.color import to_linear
from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.formats.mtl import read_libraries
from synth.model.limits import MAX_ELEMENTS, check_limit, check_triangles
from synth.model.meshes import PLAIN, join_meshes, make_mesh
from synth.model.model import Material, Mesh
from synth.model.textures import flip_v

_RELATIVE_OR_POLYGON = re.compile(r"\nf (?:[^\n-]*-|(?:\S+ +){4}\S)")


def read(data: bytes, base: Path, folder: Folder) -> Mesh:
    """Return the file's faces as triangles, with the materials of its MTL files."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("is UTF-16 text. Save it as UTF-8.")
    check_triangles(data.count(b"\nf"))
    check_limit(data.count(b"\nv"), 3 * MAX_ELEMENTS, "vertex lines", "Simplify it.")
    text = _tidy(data.decode("utf-8-sig", errors="replace"))
    if _RELATIVE_OR_POLYGON.search(text):
        text = _plain_faces(text)

    names = list(dict.fromkeys(name.strip() for name in re.findall(r"\nusemtl (.*)", text)))
    materials = read_libraries(re.findall(r"\nmtllib (.*)", text), names, base, folder)
    # trimesh passes over a missing library or texture in silence, so it gets only the names.
    stand_in = {"names": "".join(f"newmtl {name}\nKd 1 1 1\n" for name in materials)}
    loaded = load_obj(io.StringIO(f"mtllib names{text}"), stand_in)

    meshes = []
    for part in loaded.get("geometry", {}).values():
        visual, colors = part["visual"], part.get("vertex_colors")
        uv = None if visual is None or visual.uv is None else flip_v(visual.uv)
        material = materials.get(visual.material.name, PLAIN) if visual else PLAIN
        if colors is not None and material.texture is None:
            material, colors = Material(), to_linear(colors / (255 if colors.max() > 1 else 1))
        else:
            colors = None
        faces = triangulate_quads(part["faces"])
        meshes.append(make_mesh(part["vertices"], faces, material, uv=uv, colors=colors))
    return join_meshes(meshes)


def _tidy(text: str) -> str:
    """Return the statements, each after a newline and a space after its keyword."""
    text = "\n" + text.replace("\r\n", "\n").replace("\r", "\n").replace("\t", " ")
    text = re.sub(r"\n +", "\n", text.replace("\\\n", " "))
    return re.sub(r"(?:\n| )#.*", "", text) + "\n" if "#" in text else text + "\n"


def _plain_faces(text: str) -> str:
    """Rewrite the faces that trimesh gets wrong: with relative indices, or concave."""
    lines = text.split("\n")
    points: list[str] = []
    seen = {"v": 0, "vt": 0, "vn": 0}
    for number, line in enumerate(lines):
        keyword, _, rest = line.partition(" ")
        if keyword in seen:
            seen[keyword] += 1
            if keyword == "v":
                points.append(rest)
        elif keyword == "f":
            corners = rest.split()
            if "-" in rest:
                corners = [_absolute(corner, seen) for corner in corners]
            if len(corners) > 4:
                outline = [points[int(corner.partition("/")[0]) - 1] for corner in corners]
                faces = [[corners[i] for i in face] for face in _triangulate(outline)]
            else:
                faces = [corners]
            lines[number] = "\n".join("f " + " ".join(face) for face in faces)
    return "\n".join(lines)


def _absolute(corner: str, seen: dict[str, int]) -> str:
    return "/".join(
        str(count + 1 + int(index)) if index.startswith("-") else index
        for index, count in zip(corner.split("/"), seen.values(), strict=False)
    )


def _triangulate(outline: list[str]) -> list[list[int]]:
    points = np.array([point.split()[:3] for point in outline], np.float64)
    normal = np.cross(points - points[0], np.roll(points, -1, axis=0) - points[0]).sum(axis=0)
    flat = np.ascontiguousarray(np.delete(points, np.abs(normal).argmax(), axis=1))
    faces = mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
    a, b, c = points[faces.T]
    return (faces if np.cross(b - a, c - a).sum(axis=0) @ normal > 0 else faces[:, ::-1]).tolist()
