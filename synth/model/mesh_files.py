"""OBJ, STL and PLY files, through trimesh."""

from pathlib import Path

import trimesh

from synth.model.folder import Folder
from synth.model.meshes import make_mesh
from synth.model.model import Mesh


def read_mesh(path: Path, folder: Folder) -> Mesh:
    """Return the file's triangles."""
    mesh = trimesh.load_mesh(path, process=False)
    return make_mesh(mesh.vertices, mesh.faces)
