"""Covers the hand's solid with few, even triangles."""

import numpy as np
import trimesh
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import dijkstra
from skimage.measure import marching_cubes

from synth.hand.anatomy import ramp
from synth.hand.generator.colors import creases
from synth.hand.generator.form import DIGITS, Field, Points, digit_distance, distance

_STEP = 1.0  # of the sampling grid, in millimetres
_BOUNDS = (-74.3, 106), (-14.3, 192), (-28.3, 60)


def triangulate(count: int) -> tuple[Points, NDArray[np.int_], Points]:
    """Return `count` vertices, their faces and normals. The surface is open below the wrist.

    Marching cubes gives a fine mesh, which is divided into even cells by Lloyd's iteration. Each
    cell becomes a vertex, and each place where three meet a triangle. Unlike decimation, this
    leaves no long triangle across a joint.
    """
    fine = _fine_mesh()
    points = np.asarray(fine.vertices)
    spacing = _spacing(points)
    a, b = fine.edges_unique.T
    lengths = fine.edges_unique_length / (spacing[a] + spacing[b])
    graph = coo_array((np.tile(lengths, 2), (np.r_[a, b], np.r_[b, a]))).tocsr()
    mass = np.bincount(fine.faces.ravel(), fine.area_faces.repeat(3)) / spacing**4
    mass *= 1 + 12 * creases(points) ** 2  # Draws vertices onto the lines that they are to paint.

    seeds = _far_apart(graph, count)
    for _ in range(30):
        cells = _cells(graph, seeds)
        moments = np.column_stack([np.bincount(cells, mass * x) for x in points.T])
        centres = moments / np.bincount(cells, mass)[:, None]
        order = np.lexsort([np.linalg.norm(points - centres[cells], axis=1), cells])
        seeds = order[np.searchsorted(cells[order], np.arange(count))]
    faces = _cells(graph, seeds)[fine.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]

    # Flat triangles cut corners, so the vertices stand a little proud of the true surface.
    normals = _normals(points[seeds])
    return points[seeds] + 0.2 * normals, faces, normals


def _fine_mesh() -> trimesh.Trimesh:
    grid = np.stack(np.meshgrid(*(np.arange(*b, _STEP) for b in _BOUNDS), indexing="ij"), axis=-1)
    # Only the neighbourhood of the skin needs the full resolution.
    field = distance(grid[::3, ::3, ::3].reshape(-1, 3)).reshape(grid[::3, ::3, ::3, 0].shape)
    field = field[np.ix_(*(np.arange(size) // 3 for size in grid.shape[:3]))]
    near = np.abs(field) < 6 * _STEP
    field[near] = distance(grid[near])
    vertices, faces, _, _ = marching_cubes(field, 0.0, spacing=(_STEP,) * 3)
    return trimesh.Trimesh(vertices + grid[0, 0, 0], faces, process=False)


def _spacing(points: Points) -> Field:
    """Return the relative length of edges: short on the digits, long on the back of the hand."""
    on_digit = [
        ramp(digit_distance(points, digit), 9, 2)
        * ramp(digit.local(points)[:, 1], start, start + 15)
        for digit, start in zip(DIGITS, (30, -18, -18, -18, -18), strict=True)
    ]
    return (
        1.35
        + 0.45 * ramp(points[:, 2], 4, -6) * ramp(points[:, 1], 75, 60)
        - 0.4 * np.max(on_digit, axis=0)
    )


def _far_apart(graph: csr_array, count: int) -> NDArray[np.int_]:
    seeds, nearest = [0], dijkstra(graph, indices=0)
    while len(seeds) < count:
        seeds.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, dijkstra(graph, indices=seeds[-1], limit=nearest.max()))
    return np.array(seeds)


def _cells(graph: csr_array, seeds: NDArray[np.int_]) -> NDArray[np.int_]:
    """Return the number of the seed that is nearest, along the surface, to each vertex."""
    *_, sources = dijkstra(graph, indices=seeds, min_only=True, return_predecessors=True)
    number = np.zeros(len(sources), int)
    number[seeds] = np.arange(len(seeds))
    return number[sources]


def _normals(points: Points) -> Points:
    slope = np.column_stack([distance(points + d) - distance(points - d) for d in np.eye(3)])
    return slope / np.linalg.norm(slope, axis=1, keepdims=True)
