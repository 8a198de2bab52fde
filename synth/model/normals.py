"""Smooth normals that stay sharp at creases."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.kernels import kernel
from synth.model.meshes import group_rows, unit
from synth.model.model import Mesh, Model
from synth.model.vertices import take_vertices

CREASE_ANGLE = 40.0  # degrees; under the 45° of a chamfer, over the facets of a coarse cylinder
_MOST_NEIGHBOURS = 512  # Bounds the quadratic cost at the tip of a huge fan.


def fill_normals(model: Model) -> Model:
    """Return the model with a normal wherever the file gave none, split at creases."""
    mesh = model.mesh
    corners = mesh.faces.ravel()
    normals = mesh.normals[corners]
    missing = ~normals.any(axis=1)
    if not missing.any():
        return model
    # Skin and cloth have no creases, however coarse their mesh.
    angle = 2 * CREASE_ANGLE if model.kind == "skinned" else CREASE_ANGLE
    normals[missing] = _corner_normals(mesh, angle)[missing]

    # Corners share a vertex again if they agree in everything, as the loose triangles of STL do.
    identity: NDArray[np.integer] = corners
    if model.kind in ("rigid", "robot"):
        traits = [mesh.vertices, mesh.uv, mesh.colors, model.skin.vertex_bones]
        identity = group_rows(np.hstack(traits, dtype=np.float32))[1][corners]
    first, group = group_rows(np.column_stack([identity, np.rint(normals * 1e3)]).astype(np.int32))
    model = take_vertices(model, corners[first], group.reshape(-1, 3), mesh.face_material)
    return replace(model, mesh=replace(model.mesh, normals=normals[first]))


def _corner_normals(mesh: Mesh, crease_angle: float) -> NDArray[np.float32]:
    triangles = mesh.vertices[mesh.faces].astype(np.float64)
    sides = unit(np.roll(triangles, -1, axis=1) - triangles)
    face_normals = unit(np.cross(sides[:, 0], sides[:, 1]))
    angles = np.arccos(np.clip(-(sides * np.roll(sides, 1, axis=1)).sum(axis=2), -1, 1))
    points = group_rows(mesh.vertices)[1][mesh.faces.ravel()]
    order = np.argsort(points, kind="stable")
    starts = np.concatenate([[0], np.cumsum(np.bincount(points))])
    least = math.cos(math.radians(crease_angle))
    sums = np.zeros((angles.size, 3))
    _add_neighbours(face_normals, angles.ravel(), order, starts, least, sums)
    normals = unit(sums)
    normals[~normals.any(axis=1)] = (0, 0, 1)  # a face with no area, which is never seen
    return normals.astype(np.float32)


@kernel
def _add_neighbours(
    face_normals: NDArray[np.float64],
    angles: NDArray[np.float64],
    order: NDArray[np.intp],
    starts: NDArray[np.intp],
    least_cosine: float,
    sums: NDArray[np.float64],
) -> None:
    """Sum, for each corner, the faces at its point that lie within the crease angle of its own."""
    for point in range(len(starts) - 1):
        around = order[starts[point] : starts[point + 1]]
        for corner in around:
            own = face_normals[corner // 3]
            for other in around[:: 1 + len(around) // _MOST_NEIGHBOURS]:
                normal = face_normals[other // 3]
                if own[0] * normal[0] + own[1] * normal[1] + own[2] * normal[2] >= least_cosine:
                    for axis in range(3):
                        sums[corner, axis] += angles[other] * normal[axis]
