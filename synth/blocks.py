"""Simple solids for a scene: a ball, a capsule, and a plain material to give them."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from synth.color import to_linear
from synth.model.model import Material, Mesh


def plain(srgb: NDArray[np.float64], roughness: float) -> Material:
    """Return a material of one colour."""
    red, green, blue = to_linear(srgb).tolist()
    return Material((red, green, blue), roughness=roughness)


def capsule(
    start: NDArray[np.floating], end: NDArray[np.floating], radii: tuple[float, float]
) -> Mesh:
    """Return a rod with round ends, which have the two radii."""
    unit = ball()
    far = (unit.vertices @ (end - start) > 0)[:, None]
    vertices = np.where(far, end + unit.vertices * radii[1], start + unit.vertices * radii[0])
    return replace(unit, vertices=vertices.astype(np.float32))


@cache
def ball(rings: int = 9, around: int = 12) -> Mesh:
    """Return a unit sphere. Workers draw it without importing trimesh."""
    polar, azimuth = np.mgrid[0 : np.pi : rings * 1j, 0 : 2 * np.pi : (around + 1) * 1j]
    points = np.array(
        [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)],
        np.float32,
    ).reshape(3, -1)
    first = np.arange(points.shape[1]).reshape(rings, -1)[:-1, :-1].reshape(-1, 1, 1)
    corners = [[0, around + 1, 1], [1, around + 1, around + 2]]
    faces = (first + corners).reshape(-1, 3).astype(np.int32)
    vertices = points.T.copy()
    flat = np.zeros(len(faces), np.int32)
    return Mesh(vertices, faces, vertices, vertices[:, :2].copy(), np.ones_like(vertices), flat, ())
