"""Reading a model file of any supported format."""

import os
from pathlib import Path

import numpy as np

from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.model import Model
from synth.model.normals import fill_normals
from synth.model.rigid import rigid_model

MODEL_SUFFIXES = (".glb", ".gltf", ".urdf", ".obj", ".stl", ".ply")


def read_model(path: str | os.PathLike[str], *, allow_outside: bool = False) -> Model:
    """Return the model in a file as it is, with no hand recognition."""
    path = Path(path)
    try:
        with np.errstate(all="ignore"):
            return fill_normals(_read(path, allow_outside))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path, allow_outside: bool) -> Model:
    folder = Folder(path.parent, allow_outside)
    if path.suffix.lower() in (".glb", ".gltf"):
        from synth.model.gltf.reader import read_gltf

        return read_gltf(path, folder)
    from synth.model.mesh_files import read_mesh

    return rigid_model(path.stem, read_mesh(path, folder))
