"""Building, moving and joining meshes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.errors import InputError
from synth.kernels import kernel
from synth.model.limits import MAX_COORDINATE
from synth.model.model import Material, Mesh, Model
from synth.scalars import uint64

# For a file that states no colour: pure white would clip under most lights and lose its creases.
PLAIN = Material(color=(0.6, 0.6, 0.6))
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which scatters bits well


def make_mesh(
    vertices: NDArray,
    faces: NDArray,
    material: Material = PLAIN,
    normals: NDArray | None = None,
    uv: NDArray | None = None,
    colors: NDArray | None = None,
) -> Mesh:
    """Return a checked mesh of one material. Missing normals are zero until `fill_normals`."""
    count = len(vertices)
    check_coordinates(vertices)
    if len(faces) and not 0 <= faces.min() <= faces.max() < count:
        raise InputError("a face refers to a vertex that does not exist. Export the model again.")

    def attribute(values: NDArray | None, width: int, default: float) -> NDArray[np.float32]:
        if values is None:
            return np.full((count, width), default, np.float32)
        usable = np.abs(values) < MAX_COORDINATE
        return np.ascontiguousarray(np.where(usable, values, default), np.float32)

    return Mesh(
        vertices=np.array(vertices, np.float32, order="C"),
        faces=np.array(faces, np.int32, order="C"),
        normals=attribute(None, 3, 0) if normals is None else unit(attribute(normals, 3, 0)),
        uv=attribute(uv, 2, 0),
        colors=attribute(colors, 3, 1).clip(0, 1),
        face_material=np.zeros(len(faces), np.int32),
        materials=(material,),
    )


def roughness_of(shininess: float) -> float:
    """Return the roughness whose highlight is as wide as that of a Phong exponent."""
    return (2 / (shininess + 2)) ** 0.25 if shininess > 0 else 1.0


def check_coordinates(values: NDArray, what: str = "vertices") -> None:
    """Raise an `InputError` unless all values are finite and of a workable size."""
    if not np.isfinite(values).all():
        raise InputError(f"has NaN or infinite {what}. Repair the model and export it again.")
    if values.size and np.abs(values).max() > MAX_COORDINATE:
        raise InputError(f"has {what} beyond {MAX_COORDINATE:g}. Export it in larger units.")


def transform_mesh(mesh: Mesh, matrix: NDArray[np.float64]) -> Mesh:
    """Return the mesh moved by a (4, 4) matrix, still wound outward if that mirrors it."""
    linear = matrix[:3, :3]
    vertices = mesh.vertices @ linear.T + matrix[:3, 3]
    check_coordinates(vertices)
    mirrors = np.linalg.det(linear) < 0
    cofactors = np.cross(linear[[1, 2, 0]], linear[[2, 0, 1]]) * (-1 if mirrors else 1)
    return replace(
        mesh,
        vertices=vertices.astype(np.float32),
        normals=unit(mesh.normals @ cofactors.T).astype(np.float32),
        faces=np.ascontiguousarray(mesh.faces[:, ::-1]) if mirrors else mesh.faces,
    )


def join_meshes(meshes: Sequence[Mesh]) -> Mesh:
    """Return one mesh with the vertices and faces of all, in order."""
    if not any(len(mesh.faces) for mesh in meshes):
        raise InputError(
            "has no triangles. A model needs a surface: points and lines can't be rendered."
        )
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]], dtype=np.int32)
    slots: dict[Material, int] = {}
    face_material = []
    for mesh in meshes:
        renumber = [slots.setdefault(material, len(slots)) for material in mesh.materials]
        face_material.append(np.array(renumber, np.int32)[mesh.face_material])
    return Mesh(
        vertices=np.concatenate([mesh.vertices for mesh in meshes]),
        faces=np.concatenate([m.faces + start for m, start in zip(meshes, starts, strict=True)]),
        normals=np.concatenate([mesh.normals for mesh in meshes]),
        uv=np.concatenate([mesh.uv for mesh in meshes]),
        colors=np.concatenate([mesh.colors for mesh in meshes]),
        face_material=np.concatenate(face_material),
        materials=tuple(slots),
    )


def mark_closed(model: Model) -> Model:
    """Return the model with `mesh.closed` set if its faces bound solids and all look outward."""
    mesh = model.mesh
    centred = mesh.vertices - mesh.vertices.mean(axis=0, dtype=np.float64)
    first, point_of = group_rows(np.rint(centred / np.abs(centred).max() * 2**17))
    faces, count = point_of[mesh.faces], len(first)
    tails, heads = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    # On a closed surface with one winding, each edge is walked as often one way as the other.
    paired = np.array_equal(np.sort(tails * count + heads), np.sort(heads * count + tails))
    shell = components(np.column_stack([tails, heads]), count)[faces[:, 0]]
    a, b, c = centred[mesh.faces.T]
    outward = (np.bincount(shell, (np.cross(a, b) * c).sum(axis=1)) >= 0).all()
    return replace(model, mesh=replace(mesh, closed=bool(paired and outward)))


def unit(vectors: NDArray) -> NDArray:
    """Return the (..., d) vectors at length one; zero vectors stay zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def group_rows(rows: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first index of each distinct row, in order of appearance, and each row's group."""
    rows = np.ascontiguousarray(rows + rows.dtype.type(0))  # -0.0 and 0.0 have different bytes.
    words = rows.view(np.uint32)
    first, groups = np.empty(len(rows), np.intp), np.empty(len(rows), np.intp)
    slots = np.full(2 << len(rows).bit_length(), -1, np.int32)
    return first[: _group(words, slots, first, groups)], groups


@kernel
def _group(
    words: NDArray[np.uint32], slots: NDArray[np.int32], first: NDArray, groups: NDArray
) -> int:
    """Number the rows through a hash table, which is ten times as fast as sorting them."""
    count, mask = 0, uint64(len(slots) - 1)
    for row in range(len(words)):
        mixed = uint64(0)
        for column in range(words.shape[1]):
            mixed = (mixed ^ uint64(words[row, column])) * _GOLDEN
            mixed ^= mixed >> uint64(32)
        while True:
            mixed &= mask
            if slots[mixed] < 0:
                slots[mixed], first[count] = count, row
                count += 1
            other, same = first[slots[mixed]], True
            for column in range(words.shape[1]):
                same &= words[row, column] == words[other, column]
            if same:
                break
            mixed += uint64(1)
        groups[row] = slots[mixed]
    return count


def bounds(points: NDArray) -> tuple[NDArray, NDArray]:
    """Return the least and the greatest of (n, 3) points. NumPy is slow along rows of three."""
    return np.array([axis.min() for axis in points.T]), np.array([axis.max() for axis in points.T])


def components(edges: NDArray[np.integer], count: int) -> NDArray[np.int32]:
    """Return which connected piece each of `count` points is in, given (m, 2) edges."""
    from scipy.sparse import coo_array  # Not at the top: workers never need it.
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(edges), np.bool_), tuple(edges.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
