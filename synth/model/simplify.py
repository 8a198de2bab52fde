"""Fewer triangles for a very dense mesh, with its colours, textures and skin kept."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.errors import InputError
from synth.model.meshes import bounds, components, group_rows
from synth.model.model import Model
from synth.model.normals import fill_normals
from synth.model.vertices import take_vertices

DENSE = 16_000  # More triangles than this are several to a pixel, and are simplified...
TARGET = 8_000  # ...to about this many.
# The library raises its error threshold to a fixed, absolute ceiling, so the size that a mesh is
# given at bounds the damage. At a small size, a CAD model whose slivers block some collapses has
# the rest of its parts crushed to make up the count.
_WORKING_SIZE = 60_000
# Merging the points in a grid's cells removes such slivers. The grid, of so many cells along the
# model, gets coarser while too many triangles are left.
_GRIDS = (1000, 400, 250)
_DONE = "Simplified from"


def simplify(model: Model) -> Model:
    """Return the model with about `TARGET` triangles if it has more than `DENSE`.

    Shape comes first: an intricate assembly keeps the triangles that it needs.
    """
    count = len(model.mesh.faces)
    if count <= DENSE or any(note.startswith(_DONE) for note in model.notes):
        return model
    for grid in _GRIDS:
        model = _collapse(model, grid)
        if len(model.mesh.faces) <= 1.25 * TARGET:
            break
    mesh = replace(model.mesh, normals=np.zeros_like(model.mesh.normals))
    notes = (*model.notes, f"{_DONE} {count:,} triangles.")
    return fill_normals(replace(model, mesh=mesh, notes=notes))


def _collapse(model: Model, grid: int) -> Model:
    """Merge the points in each cell of a grid, then collapse edges by their quadric error.

    Each face that survives keeps its material, and its corners take their other attributes from the
    nearest old vertex on their own side of any seam.
    """
    import fast_simplification

    mesh = model.mesh
    low, high = bounds(mesh.vertices)
    size = float((high - low).max())
    points, point_of = _weld(model, (mesh.vertices - low.astype(np.float64)) / size, grid)
    welded = point_of[mesh.faces]
    kept = group_rows(np.sort(welded, axis=1))[0]
    kept = kept[_distinct(welded[kept])]
    faces = welded[kept]

    if len(kept) > TARGET:
        count = len(points)
        points, faces, collapses = fast_simplification.simplify(
            points * _WORKING_SIZE, faces, target_count=TARGET, return_collapses=True
        )
        points /= _WORKING_SIZE
        # The faces that survive come back in their old order.
        kept = kept[_distinct(components(collapses, count)[welded[kept]])]
        if len(kept) != len(faces):
            raise RuntimeError("fast_simplification no longer keeps the faces in order")
    if not len(kept):
        raise InputError("is only specks, far apart. Remove what does not belong to the object.")

    if _is_plain(model):
        distinct, new_faces = group_rows(faces.reshape(-1, 1))
        point, source = faces.ravel()[distinct], np.zeros(len(distinct), np.intp)
    else:
        from scipy.spatial import KDTree

        patch = _patches(model, point_of)
        corners = np.column_stack([faces.ravel(), patch[mesh.faces[kept].ravel()]])
        distinct, new_faces = group_rows(corners)
        point, wanted = corners[distinct].T
        # As a fourth coordinate, the patch puts every other patch's vertices out of reach.
        places = np.column_stack([(mesh.vertices - low.astype(np.float64)) / size, 10 * patch])
        old = KDTree(places, balanced_tree=False, compact_nodes=False)
        source = old.query(np.column_stack([points[point], 10 * wanted]))[1]
    simple = take_vertices(model, source, new_faces.reshape(-1, 3), mesh.face_material[kept])
    vertices = (points[point] * size + low).astype(np.float32)
    return replace(simple, mesh=replace(simple.mesh, vertices=vertices))


def _weld(
    model: Model, scaled: NDArray[np.floating], grid: int
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the mean of the `scaled` vertices in each cell of a grid, and each vertex's cell."""
    cells = np.empty((len(scaled), 4), np.int32)
    cells[:, :3] = np.rint(scaled * grid)
    # Seams are welded, lest they crack open; a robot's links are not, since they move apart.
    cells[:, 3] = model.skin.vertex_bones[:, 0] * (model.kind == "robot")
    point_of = group_rows(cells)[1]
    sums = np.column_stack([np.bincount(point_of, axis) for axis in scaled.T])
    return sums / np.bincount(point_of)[:, None], point_of


def _distinct(faces: NDArray[np.integer]) -> NDArray[np.bool_]:
    return (faces != np.roll(faces, 1, axis=1)).all(axis=1)


def _is_plain(model: Model) -> bool:
    """Return whether the vertices differ only in their places, as those of most CAD files do."""
    traits = model.mesh.uv, model.mesh.colors, model.skin.vertex_bones, model.skin.vertex_weights
    morphs = any(pose.offsets is not None for poses in model.gestures.values() for pose in poses)
    alike = all(np.array_equal(trait[1:], trait[:-1]) for trait in traits)
    return alike and not morphs and model.limb is None


def _patches(model: Model, point_of: NDArray[np.intp]) -> NDArray[np.int32]:
    """Return each vertex's patch: what it can reach without crossing a seam of uv or colour."""
    mesh = model.mesh
    looks = np.hstack([mesh.uv, mesh.colors]).view(np.int32)
    first, same = group_rows(np.column_stack([point_of.astype(np.int32), looks]))
    faces = same[mesh.faces]
    return components(np.vstack([faces[:, :2], faces[:, 1:]]), len(first))[same]
