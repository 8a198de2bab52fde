"""Reading a model file of any supported format."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from synth.digest import digest_values
from synth.errors import InputError
from synth.model.folder import Folder, package_roots
from synth.model.formats import MESH_SUFFIXES, read_mesh
from synth.model.meshes import check_coordinates
from synth.model.model import Model
from synth.model.normals import fill_normals
from synth.model.posing import bone_frames, pose_model
from synth.model.rigid import REST, rigid_model
from synth.model.simplify import simplify
from synth.model.vertices import keep_faces

MODEL_SUFFIXES = (".glb", ".gltf", ".urdf", *MESH_SUFFIXES)

_FARTHEST = 10_000  # sizes from the origin, where 32-bit floats still resolve a thousandth of one
_FROM_BLENDER = "Open it in Blender, and choose File > Export > glTF 2.0."
_FROM_CAD = "Export it from your CAD program as STL, OBJ or glTF; FreeCAD opens STEP and IGES."
_ADVICE = {
    ".fbx": f"Convert it to GLB: FBX2glTF --binary model.fbx. Or: {_FROM_BLENDER}",
    ".xacro": "Expand it first: xacro robot.xacro > robot.urdf",
    **dict.fromkeys((".blend", ".usd", ".usda", ".usdc", ".usdz"), _FROM_BLENDER),
    **dict.fromkeys((".step", ".stp", ".iges", ".igs", ".sldprt", ".f3d", ".3mf"), _FROM_CAD),
}


def read_model(path: str | os.PathLike[str], *, allow_outside: bool = False) -> Model:
    """Return the model in a file as it is, with no hand recognition.

    A very dense rigid mesh or robot is simplified. A skin is left for `load_model` to simplify,
    once it has cut out any hand.

    Parameters
    ----------
    allow_outside
        Let the file refer to buffers, textures and meshes outside its own folder tree or, for a
        URDF, its package. No setting lets it reach the network.
    """
    path = Path(path)
    try:
        # Bad numbers are found and reported by the readers; NumPy need not warn of them too.
        with np.errstate(all="ignore"):
            model = _without_empty_faces(_read(path, allow_outside))
            _check_poses(model)
            return fill_normals(model if model.kind == "skinned" else simplify(model))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: too large for this memory. Export a lighter version.") from error


def _read(path: Path, allow_outside: bool) -> Model:
    suffix = path.suffix.lower()
    # pathlib's own tests would raise on a name that is too long.
    if not os.path.isfile(path):  # noqa: PTH113
        cause = "is a folder" if os.path.isdir(path) else "no such file"  # noqa: PTH112
        raise InputError(f"{cause}. Give the path of a model file.")
    if suffix not in MODEL_SUFFIXES:
        advice = _ADVICE.get(suffix, f"Use one of: {' '.join(MODEL_SUFFIXES)}")
        raise InputError(f"{suffix[1:].upper() or 'such'} files can't be read. {advice}")

    folder = Folder(package_roots(path) if suffix == ".urdf" else (path.parent,), allow_outside)
    # Imported here, so that a format pays only for the libraries that it needs.
    if suffix == ".urdf":
        from synth.model.urdf import read_urdf

        model = read_urdf(path, folder)
    elif suffix in MESH_SUFFIXES:
        model = rigid_model(path.stem, read_mesh(path, folder))
    else:
        from synth.model.gltf.reader import read_gltf

        model = read_gltf(path, folder)
    return replace(model, digest=digest_values(folder.digests))


def _check_poses(model: Model) -> None:
    """Refuse transforms that are each in order, yet together leave nothing that can be drawn."""
    for name, poses in model.gestures.items():
        for pose in poses:
            check_coordinates(
                bone_frames(model, pose) @ model.skin.inverse_bind, f'bones in "{name}"'
            )
    vertices = pose_model(model, model.gestures[REST][0]).vertices
    check_coordinates(vertices)
    if not (size := np.ptp(vertices, axis=0).max()):
        raise InputError("is scaled to nothing. Check its scale, and export it again.")
    if np.abs(vertices).max() > _FARTHEST * size:
        raise InputError("lies too far from its origin to keep its shape. Centre it and export it.")


def _without_empty_faces(model: Model) -> Model:
    """Drop faces with no area and vertices with no face: unseen, they would still widen boxes."""
    a, b, c = model.mesh.vertices[model.mesh.faces.T]
    seen = np.abs(np.cross(b - a, c - a)).max(axis=1) > 0
    if not seen.any():
        raise InputError("has no triangle with any area. Check its scale, and export it again.")
    return keep_faces(model, seen)
