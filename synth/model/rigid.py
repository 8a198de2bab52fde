"""A mesh as a model without joints."""

from itertools import combinations, product

import numpy as np

from synth.model.meshes import bounds
from synth.model.model import Keypoints, Mesh, Model, Pose, Skin

REST = "rest"  # the one gesture of a model that names none


def rigid_model(name: str, mesh: Mesh) -> Model:
    """Return the mesh on a single bone, in the file's own frame and units."""
    count = len(mesh.vertices)
    skin = Skin(
        names=(name,),
        parents=np.array([-1], np.int32),
        local=np.eye(4)[None],
        inverse_bind=np.eye(4)[None],
        vertex_bones=np.zeros((count, 1), np.int32),
        vertex_weights=np.ones((count, 1), np.float32),
    )
    gestures = {REST: (Pose(np.zeros(0), np.zeros((0, 0))),)}
    return Model(name, "rigid", mesh, skin, (), box_keypoints(mesh), gestures)


def box_keypoints(mesh: Mesh) -> Keypoints:
    """Return the corners of the bounding box, from which PnP recovers a rigid pose."""
    limits = np.array(bounds(mesh.vertices.take(mesh.faces.ravel(), axis=0)), np.float64)
    corners = product(("left", "right"), ("bottom", "top"), ("back", "front"))
    return Keypoints(
        names=tuple("_".join(corner) for corner in corners),
        bones=np.zeros(8, np.int32),
        positions=np.array(list(product(*limits.T))),
        links=tuple((a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1),
    )
