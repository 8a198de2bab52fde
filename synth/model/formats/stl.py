"""STL, binary or text."""

import io
from pathlib import Path

from trimesh.exchange.stl import load_stl_ascii, load_stl_binary

from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.limits import check_triangles
from synth.model.meshes import join_meshes, make_mesh
from synth.model.model import Mesh

_HEADER, _FACET = 84, 50  # bytes


def read(data: bytes, base: Path, folder: Folder) -> Mesh:
    """Return all the file's solids."""
    # Binary files may begin with "solid" too, and some writers pad their end.
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    if _HEADER + count * _FACET <= len(data):
        check_triangles(count)
        loaded = load_stl_binary(io.BytesIO(data[: _HEADER + count * _FACET]))
    elif b"endsolid" in data[-1000:].lower():
        check_triangles(data.count(b"endfacet") + data.count(b"ENDFACET"))
        loaded = load_stl_ascii(io.BytesIO(data.decode("ascii", "ignore").encode()))
    else:
        raise InputError("is cut short, or not STL. Export or copy it again.")
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    return join_meshes([make_mesh(solid["vertices"], solid["faces"]) for solid in solids])
