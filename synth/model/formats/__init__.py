"""Formats that hold a plain mesh. Each reader is imported on first use, for a quick start."""

from importlib import import_module
from pathlib import Path

from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.model import Mesh

MESH_SUFFIXES = (".obj", ".stl", ".ply", ".dae")


def read_mesh(path: Path, folder: Folder) -> Mesh:
    """Return the triangles of a file with one of `MESH_SUFFIXES`, without normals."""
    suffix = path.suffix.lower()[1:]
    reader = import_module(f"synth.model.formats.{suffix}")
    data = folder.read(path)
    try:
        return reader.read(data, path.parent, folder)
    except (InputError, MemoryError):
        raise
    # The libraries' parsers report damage through many exception types.
    except Exception as error:
        raise InputError(
            f"is damaged, or not {suffix.upper()} ({str(error)[:100]}). Export it again."
        ) from error
