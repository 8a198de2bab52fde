"""Renumbering a model's vertices, with all that hangs on them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.model.model import Mesh, Model


def remeshed(
    mesh: Mesh, source: NDArray[np.integer], faces: NDArray, face_material: NDArray
) -> Mesh:
    """Return the mesh with new `faces`, whose vertex `i` is a copy of the old `source[i]`."""
    return replace(
        mesh,
        vertices=mesh.vertices.take(source, axis=0),
        normals=mesh.normals.take(source, axis=0),
        uv=mesh.uv.take(source, axis=0),
        colors=mesh.colors.take(source, axis=0),
        faces=np.ascontiguousarray(faces, np.int32),
        face_material=np.ascontiguousarray(face_material, np.int32),
    )


def take_vertices(
    model: Model, source: NDArray[np.integer], faces: NDArray, face_material: NDArray
) -> Model:
    """Like `remeshed`, for a whole model: its skin, morph targets and limb follow."""
    skin = model.skin
    return replace(
        model,
        mesh=remeshed(model.mesh, source, faces, face_material),
        skin=replace(
            skin,
            vertex_bones=skin.vertex_bones.take(source, axis=0),
            vertex_weights=skin.vertex_weights.take(source, axis=0),
        ),
        gestures={
            name: tuple(
                pose if pose.offsets is None else replace(pose, offsets=pose.offsets[source])
                for pose in poses
            )
            for name, poses in model.gestures.items()
        },
        limb=None if model.limb is None else model.limb[source],
    )


def keep_faces(model: Model, keep: NDArray[np.bool_]) -> Model:
    """Return the model with just these faces and the vertices that they use."""
    faces, used = model.mesh.faces[keep], np.zeros(len(model.mesh.vertices), np.bool_)
    used[faces] = True
    source, numbers = np.flatnonzero(used), np.cumsum(used) - 1
    return take_vertices(model, source, numbers[faces], model.mesh.face_material[keep])
