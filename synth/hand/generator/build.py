"""Puts the default hand together."""

import numpy as np

from synth.hand.anatomy import skeleton
from synth.hand.forearm import add_forearm, cut
from synth.hand.generator.colors import paint
from synth.hand.generator.form import DIGITS
from synth.hand.generator.surface import triangulate
from synth.hand.generator.weights import skin_weights
from synth.model.model import Material, Mesh, Skin

_VERTICES = 2180
# From millimetres to texture coordinates: one tile is 20 cm. The slant spreads the texture over
# the sides of the fingers, and makes the back differ from the palm.
_PROJECTION = np.array([[1, 0], [0, -1], [0.4, 0.4]]) / 200


def build_hand() -> tuple[Mesh, Skin]:
    """Return the default hand's mesh, forearm included, and its skeleton."""
    points, faces, normals = triangulate(_VERTICES)
    mesh = Mesh(
        vertices=(points / 1000).astype(np.float32),
        faces=faces.astype(np.int32),
        normals=normals.astype(np.float32),
        uv=(points @ _PROJECTION + (0.4, 0.97)).astype(np.float32),
        colors=paint(points, normals).astype(np.float32),
        face_material=np.zeros(len(faces), np.int32),
        materials=(Material(roughness=0.55),),
    )
    mesh, weights = add_forearm(*cut(mesh, skin_weights(points)))
    joints = np.array([digit.points for digit in DIGITS]) / 1000
    frames = np.array([[digit.turn.as_matrix()] * 3 for digit in DIGITS])
    return mesh, skeleton(joints, frames, weights)
