"""Fewer triangles for a very dense mesh, with its colours, textures and skin kept."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.model.meshes import group_rows
from synth.model.model import Model
from synth.model.normals import fill_normals
from synth.model.vertices import take_vertices

DENSE = 16_000  # More triangles than this are several to a pixel, and are simplified...
TARGET = 8_000  # ...to about this many.
# The library's error thresholds are absolute. At this size they rise slowly enough that the
# cheapest edges go first; at size 1, it leaves hundreds of slivers that show as false creases.
_WORKING_SIZE = 300


def simplify(model: Model) -> Model:
    """Return the model with about `TARGET` triangles if it has more than `DENSE`.

    Quadric edge collapse moves the points. Each face that survives keeps its material, and its
    corners take their other attributes from the nearest old vertex on their own side of any seam.
    """
    mesh = model.mesh
    if len(mesh.faces) <= DENSE:
        return model
    import fast_simplification
    from scipy.spatial import KDTree

    low, size = mesh.vertices.min(axis=0), float(np.ptp(mesh.vertices, axis=0).max())
    scaled = (mesh.vertices - low.astype(np.float64)) / size
    # Seams are welded, lest they crack open; a robot's links are not, since they move apart.
    link = model.skin.vertex_bones[:, 0] * (model.kind == "robot")
    first, point_of = group_rows(np.column_stack([np.rint(scaled * 2**20), link]).astype(np.int32))
    welded = point_of[mesh.faces]
    solid = np.flatnonzero(_distinct(welded))
    if len(solid) <= TARGET:
        return take_vertices(
            model, np.arange(len(scaled)), mesh.faces[solid], mesh.face_material[solid]
        )
    points, faces, collapses = fast_simplification.simplify(
        scaled[first] * _WORKING_SIZE, welded[solid], target_count=TARGET, return_collapses=True
    )
    points /= _WORKING_SIZE

    # The faces that survive come back in their old order.
    merged = _components(collapses, len(first))
    kept = solid[_distinct(merged[welded[solid]])]
    if len(kept) != len(faces):
        raise RuntimeError("fast_simplification no longer keeps the faces in order")
    patch = _patches(model, point_of)
    corners = np.column_stack([faces.ravel(), patch[mesh.faces[kept].ravel()]])
    distinct, new_faces = group_rows(corners)
    point, wanted_patch = corners[distinct].T
    # As a fourth coordinate, the patch puts every other patch's vertices out of reach.
    old = KDTree(np.column_stack([scaled, 10 * patch]), balanced_tree=False, compact_nodes=False)
    source = old.query(np.column_stack([points[point], 10 * wanted_patch]))[1]

    simple = take_vertices(model, source, new_faces.reshape(-1, 3), mesh.face_material[kept])
    vertices = (points[point] * size + low).astype(np.float32)
    return fill_normals(
        replace(
            simple,
            mesh=replace(simple.mesh, vertices=vertices, normals=np.zeros_like(vertices)),
            notes=(*model.notes, f"Simplified from {len(mesh.faces):,} triangles."),
        )
    )


def _distinct(faces: NDArray[np.integer]) -> NDArray[np.bool_]:
    return (faces != np.roll(faces, 1, axis=1)).all(axis=1)


def _patches(model: Model, point_of: NDArray[np.intp]) -> NDArray[np.int32]:
    """Return each vertex's patch: what it can reach without crossing a seam of uv or colour."""
    mesh = model.mesh
    looks = np.hstack([mesh.uv, mesh.colors]).view(np.int32)
    first, same = group_rows(np.column_stack([point_of.astype(np.int32), looks]))
    faces = same[mesh.faces]
    return _components(np.vstack([faces[:, :2], faces[:, 1:]]), len(first))[same]


def _components(edges: NDArray[np.integer], count: int) -> NDArray[np.int32]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(edges), np.bool_), tuple(edges.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
