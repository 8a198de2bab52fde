"""Cuts a hand off at the wrist and gives it a forearm, so that all hands end alike."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from synth.hand.anatomy import FOREARM, ramp
from synth.model.meshes import unit
from synth.model.model import LIMB_LENGTH, Mesh

Weights = NDArray[np.float64]  # (vertices, bones)

_UV = slice(6, 8)  # in a row of `_table`
_RINGS, _AROUND = 20, 16
# Metres past the wrist; then half the width and half the thickness there.
_PROFILE = np.array(
    [
        (0.000, 0.0280, 0.0195),
        (0.020, 0.0272, 0.0195),
        (0.050, 0.0292, 0.0225),
        (0.120, 0.0360, 0.0300),
        (0.190, 0.0415, 0.0375),
        (0.250, 0.0425, 0.0400),
    ]
)


def cut(mesh: Mesh, weights: Weights) -> tuple[Mesh, Weights]:
    """Return the part of a skinned mesh above y = 0, with the triangles there clipped."""
    table = _table(mesh, weights)
    height = table[:, 1]
    height[np.abs(height) < 2e-4] = 0  # No slivers.
    low, high = height[mesh.faces].min(axis=1), height[mesh.faces].max(axis=1)
    whole = (low >= 0) & (high > 0)
    faces, materials = mesh.faces[whole].tolist(), mesh.face_material[whole].tolist()

    crossings: dict[tuple[int, int], int] = {}
    for face in np.flatnonzero((low < 0) & (high > 0)):
        corners, polygon = mesh.faces[face].tolist(), []
        for a, b in zip(corners, corners[1:] + corners[:1], strict=True):
            if height[a] >= 0:
                polygon.append(a)
            if height[a] * height[b] < 0:
                edge = min(a, b), max(a, b)
                polygon.append(crossings.setdefault(edge, len(table) + len(crossings)))
        for n in range(2, len(polygon)):
            faces.append([polygon[0], polygon[n - 1], polygon[n]])
            materials.append(mesh.face_material[face])

    starts, ends = np.array(list(crossings), int).reshape(-1, 2).T
    share = (height[starts] / (height[starts] - height[ends]))[:, None]
    rim = table[starts] * (1 - share) + table[ends] * share
    rim[:, 1] = 0
    return _from_table(mesh, np.vstack([table, rim]), np.array(faces), np.array(materials))


def wrist_centre(mesh: Mesh) -> NDArray[np.float64] | None:
    """Return the middle of the lowest whole cross-section at or just above y = 0, if there is one.

    A hand without an arm often ends in a slant or a dome, short of its wrist bone.
    """
    starts = mesh.vertices[mesh.faces].reshape(-1, 3).astype(np.float64)
    ends = mesh.vertices[np.roll(mesh.faces, 1, axis=1)].reshape(-1, 3)

    def bounds(level: float) -> NDArray[np.float64]:
        crossing = (starts[:, 1] < level) != (ends[:, 1] < level)
        a, b = starts[crossing], ends[crossing]
        points = a + (b - a) * (level - a[:, 1:2]) / (b - a)[:, 1:2]
        return np.array([points.min(axis=0), points.max(axis=0)]) if len(a) else np.zeros((2, 3))

    for level in np.arange(0, 0.05, 0.002):
        below, above = (np.ptp(bounds(level + step), axis=0)[[0, 2]] for step in (-0.002, 0.004))
        if (below > 0.88 * above).all() and (above > 0.01).all():
            return bounds(level).mean(axis=0)
    return None


def add_forearm(mesh: Mesh, weights: Weights) -> tuple[Mesh, Weights]:
    """Return a hand that `cut` left open at y = 0 with a closed forearm, bound to its own bone."""
    table = _table(mesh, weights)
    at_wrist = mesh.vertices[:, 1] == 0
    rim = _outline(table[at_wrist])
    centre = (rim[:, :3].min(axis=0) + rim[:, :3].max(axis=0)) / 2
    rim_angles = _angles(rim[:, :3] - centre)
    angles = np.linspace(-np.pi, np.pi, _AROUND, endpoint=False)

    # The first rings ease from the wrist's own outline and looks into the plain profile.
    start = np.column_stack([np.interp(angles, rim_angles, x, period=2 * np.pi) for x in rim.T])
    limb = np.linspace(0, LIMB_LENGTH, _RINGS + 1)[1:]
    eased = ramp(limb, -0.005, 0.035)[:, None, None]
    rings = start * (1 - eased) + np.median(rim, axis=0) * eased
    tube = _tube(limb, angles, girth=np.ptp(rim[:, [0, 2]], axis=0)) + centre
    rings[..., :3] = start[:, :3] * (1 - eased) + tube * eased
    rings[..., 1] = -limb[:, None]
    normals = np.cross(
        np.roll(rings[..., :3], -1, axis=1) - np.roll(rings[..., :3], 1, axis=1),
        np.gradient(rings[..., :3], axis=0),
    )
    rings[..., 3:6] = unit(normals)
    end = rings[-1].mean(axis=0)
    end[3:6] = 0, -1, 0

    arm = np.vstack([rim, rings.reshape(-1, table.shape[1]), end])
    faces = _tube_faces(rim_angles, angles)
    if (projection := _projection(mesh)) is not None:
        arm[:, _UV] = arm[:, :3] @ projection[:3] + projection[3]
    else:
        # An atlas has no room for a forearm, so the wrist's colours are drawn out along it.
        nearest = np.cos(_angles(arm[:, :3] - centre)[:, None] - rim_angles).argmax(axis=1)
        arm[:, _UV] = rim[nearest][:, _UV]
        arm, faces = _split_at_seams(arm, faces)
    material = np.bincount(mesh.face_material[at_wrist[mesh.faces].any(axis=1)]).argmax()
    mesh, weights = _from_table(
        mesh,
        np.vstack([table, arm]),
        np.vstack([mesh.faces, faces + len(table)]),
        np.append(mesh.face_material, np.full(len(faces), material)),
    )
    carried = ramp(mesh.vertices[:, 1], 0.016, -0.026)
    weights *= 1 - carried[:, None]
    weights[:, FOREARM] += carried
    return mesh, weights


def _outline(section: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the rows of a cross-section that lie on its outside, once each, in order of angle."""
    _, first = np.unique(section[:, :3].round(6), axis=0, return_index=True)
    section = section[first]
    sides = ConvexHull(section[:, [0, 2]]).equations
    depth = -(section[:, [0, 2]] @ sides[:, :2].T + sides[:, 2]).max(axis=1)
    section = section[depth < 0.003]
    centre = (section[:, :3].min(axis=0) + section[:, :3].max(axis=0)) / 2
    return section[np.argsort(_angles(section[:, :3] - centre))]


def _angles(points: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.arctan2(points[:, 2], points[:, 0])


def _tube(
    limb: NDArray[np.float64], angles: NDArray[np.float64], girth: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return (rings, around, 3) points of the profile, fitted to a wrist `girth` wide and thick."""
    fit = np.clip(girth / 2 / _PROFILE[0, 1:], 0.7, 1.25)
    wide, thick = (np.interp(limb, _PROFILE[:, 0], _PROFILE[:, n + 1]) * fit[n] for n in (0, 1))
    cos, sin = np.cos(angles), np.sin(angles)
    radius = 1 / np.hypot(cos / wide[:, None], sin / thick[:, None])
    return radius[..., None] * np.column_stack([cos, 0 * cos, sin])


def _tube_faces(rim_angles: NDArray[np.float64], angles: NDArray[np.float64]) -> NDArray[np.int_]:
    """Return the triangles over a rim, `_RINGS` even rings and an end point, numbered so."""
    count = len(rim_angles)
    grid = count + np.arange(_RINGS * _AROUND).reshape(_RINGS, _AROUND)
    after = np.roll(grid, -1, axis=1)
    zipped, upper, lower = [], count - 1, int(grid[0, -1])
    for vertex in np.argsort(np.append(rim_angles, angles), kind="stable").tolist():
        zipped.append((upper, vertex, lower))
        upper, lower = (vertex, lower) if vertex < count else (upper, vertex)
    bands = [
        np.stack([grid[:-1], after[:-1], grid[1:]], axis=-1),
        np.stack([after[:-1], after[1:], grid[1:]], axis=-1),
        np.stack([grid[-1], after[-1], np.full(_AROUND, grid.max() + 1)], axis=-1),
    ]
    return np.vstack([zipped, *(band.reshape(-1, 3) for band in bands)])


def _projection(mesh: Mesh) -> NDArray[np.float64] | None:
    """Return the (4, 2) affine map from positions to texture coordinates, if there is one."""
    known = np.column_stack([mesh.vertices, np.ones(len(mesh.vertices))])
    projection = np.linalg.lstsq(known, mesh.uv)[0].astype(np.float64)
    return projection if np.abs(known @ projection - mesh.uv).max() < 1e-3 else None


def _split_at_seams(
    table: NDArray[np.float64], faces: NDArray[np.int_]
) -> tuple[NDArray[np.float64], NDArray[np.int_]]:
    """Give one colour to each face that would otherwise span two islands of the atlas."""
    spans = np.linalg.norm(np.ptp(table[faces][..., _UV], axis=1), axis=1)
    torn = spans > 2 * np.median(spans)
    corners = table[faces[torn]]
    corners[..., _UV] = corners[:, :1, _UV]
    added = len(table) + np.arange(3 * len(corners)).reshape(-1, 3)
    return np.vstack([table, *corners]), np.vstack([faces[~torn], added])


def _table(mesh: Mesh, weights: Weights) -> NDArray[np.float64]:
    """Return everything about each vertex in one row, so that rows can be blended."""
    return np.hstack([mesh.vertices, mesh.normals, mesh.uv, mesh.colors, weights], dtype=np.float64)


def _from_table(
    mesh: Mesh, table: NDArray[np.float64], faces: NDArray[np.int_], materials: NDArray[np.int_]
) -> tuple[Mesh, Weights]:
    used, corners = np.unique(faces, return_inverse=True)
    vertices, normals, uv, colors, weights = np.hsplit(table[used], [3, 6, 8, 11])
    return replace(
        mesh,
        vertices=vertices.astype(np.float32),
        faces=corners.reshape(-1, 3).astype(np.int32),
        normals=unit(normals).astype(np.float32),
        uv=uv.astype(np.float32),
        colors=colors.astype(np.float32),
        face_material=materials.astype(np.int32),
    ), weights.copy()
