"""The meshes that a scene draws: a coloured object, its forearm and sleeve, and occluders."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from synth.camera import Camera
from synth.color import to_linear
from synth.model.model import LIMB_LENGTH, Material, Mesh
from synth.palette import everyday_color, skin_color
from synth.placement import Placed, in_front
from synth.render.layers import Lighting
from synth.settings import SceneSettings
from synth.subject import Part, Subject


def bare_meshes(subject: Subject, placed: Placed) -> list[Mesh]:
    """Return the placed object and then its limb, if it has one, in their own colours."""
    return [_posed(part, placed) for part in (subject.body, subject.limb) if part]


def dressed_meshes(
    subject: Subject, placed: Placed, camera: Camera, scene: SceneSettings, rng: np.random.Generator
) -> list[Mesh]:
    """Return the placed object in random looks, then any forearm and sleeve."""
    meshes = bare_meshes(subject, placed)
    materials = _materials(subject, scene, rng)
    if materials:
        meshes = [replace(mesh, materials=materials) for mesh in meshes]
    if subject.colors == "skin":
        meshes[0] = replace(meshes[0], colors=_blotched(subject, rng))
    if subject.limb is None or subject.model.limb is None:
        return meshes
    past = subject.model.limb[subject.limb.rows]
    arm = _out_of_frame(meshes[1], past, placed.depth, camera, rng)
    if rng.random() >= scene.sleeves:
        return [meshes[0], arm]
    return [meshes[0], *_sleeved(arm, past, rng)]


def occluder(placed: Placed, camera: Camera, rng: np.random.Generator) -> Mesh:
    """Return a rounded block or a bar that stands in front of some of a placed object."""
    ball = _ball()
    size = placed.hypothesis.size * placed.scale
    angle, roll = rng.uniform(0, 2 * math.pi, 2)
    x, y = placed.position + size * rng.uniform(0.2, 0.55) * np.array(
        [np.cos(angle), np.sin(angle)]
    )
    depth = float(placed.vertices[:, 2].min()) * rng.uniform(0.7, 0.9)
    radii = size * depth / camera.fx * rng.uniform((0.05, 0.15, 0.03), (0.22, 0.6, 0.08))
    cos, sin = math.cos(roll), math.sin(roll)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    block = np.sign(ball.vertices) * np.abs(ball.vertices) ** rng.uniform(0.3, 1)
    vertices = (block * radii @ turn + camera.ray(x, y) * depth).astype(np.float32)
    return replace(
        ball,
        vertices=in_front(vertices, depth),
        normals=(ball.normals @ turn).astype(np.float32),
        materials=(_plain(everyday_color(rng), rng.uniform(0.3, 0.9)),),
    )


def random_lighting(scene: SceneSettings, rng: np.random.Generator) -> Lighting:
    """Return a key light, most often from above and in front, a fill light and ambient light."""
    directions = rng.standard_normal((2, 3)) * (1.0, 0.7, 0.65) + ((0, -0.5, -0.8), (0, 0, -0.4))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    powers = rng.uniform((0.1, 0.25, 0.0), (0.65, 1.1, 0.45))
    # A camera sets its exposure by what is lit, and is seldom wrong by much, but for backlight.
    lit = powers[0] + powers[1:] @ (0.15 + 0.65 * np.maximum(-directions[:, 2], 0))
    exposure = math.exp(
        min(rng.normal(-0.3, 0.45), 0.5) - (rng.random() < 0.15) * rng.uniform(0, 2)
    )
    colors = np.float32(exposure / lit) * np.float32(
        powers[:, None] * np.exp(rng.normal(0, 0.11, (3, 1)) * (1, 0, -1))
    )
    return Lighting(colors[0], np.float32(directions), colors[1:], rng.random() < scene.shadows)


def _posed(part: Part, placed: Placed) -> Mesh:
    return replace(
        part.mesh,
        vertices=placed.vertices.take(part.rows, axis=0),
        normals=placed.normals.take(part.rows, axis=0),
        faces=part.mesh.faces[:, ::-1].copy() if placed.mirrored else part.mesh.faces,
    )


def _plain(srgb: NDArray[np.float64], roughness: float) -> Material:
    red, green, blue = to_linear(srgb).tolist()
    return Material((red, green, blue), roughness=roughness)


def _materials(
    subject: Subject, scene: SceneSettings, rng: np.random.Generator
) -> tuple[Material, ...] | None:
    """Return what replaces the model's materials, if anything does."""
    count = len(subject.model.mesh.materials)
    if subject.textures:
        return (subject.textures[rng.integers(len(subject.textures))],) * count
    if subject.colors == "skin":
        return (_plain(skin_color(rng, scene.skin_tones), rng.uniform(0.45, 0.85)),) * count
    if subject.colors == "random":
        return tuple(_plain(everyday_color(rng), rng.uniform(0.3, 0.9)) for _ in range(count))
    return None


def _blotched(subject: Subject, rng: np.random.Generator) -> NDArray[np.float32]:
    """Return the skin's markings, weaker or stronger, under random patches of red and shade."""
    mesh = subject.body.mesh
    waves = np.float32(rng.normal(0, 1, (3, 4)) * (6, 15, 35, 80) / subject.extent)
    tints = np.float32(rng.uniform(0, 0.05, (4, 1)) * (0.8, 1.2, 1.2))
    patches = np.sin(mesh.vertices @ waves + np.float32(rng.uniform(0, 6.3))) @ tints
    markings = 1 + (mesh.colors - 1) * np.float32(rng.uniform(0.4, 1.5))
    return np.maximum(markings + patches, np.float32(0.05))


def _out_of_frame(
    arm: Mesh, past: NDArray[np.float32], depth: float, camera: Camera, rng: np.random.Generator
) -> Mesh:
    """Return the forearm, continued past the elbow until it leaves the frame."""
    end = past >= LIMB_LENGTH - 1e-4
    along = arm.vertices[end].mean(axis=0) - arm.vertices[past < 0.05].mean(axis=0)
    heading = math.atan2(along[1], along[0]) + rng.normal(0, 0.5)
    reach = 2 * depth * math.hypot(camera.width / camera.fx, camera.height / camera.fy)
    arm.vertices[end] += np.float32([math.cos(heading) * reach, math.sin(heading) * reach, 0])
    return arm


def _sleeved(arm: Mesh, past: NDArray[np.float32], rng: np.random.Generator) -> list[Mesh]:
    """Return what is left of a forearm, and a sleeve over the rest."""
    cuff = 0.012 + 0.2 * rng.random() ** 2.5
    reach = past[arm.faces].min(axis=1)
    covered = reach >= cuff
    skin = replace(arm, faces=arm.faces[~covered], face_material=arm.face_material[~covered])
    start = past[arm.faces[covered]].min()
    slack = rng.uniform(0.003, 0.016) * (past > start + 0.004) * rng.uniform(0.7, 1.3, len(past))
    folds = 1 - rng.uniform(0, 0.7) * rng.random((len(past), 1))
    sleeve = replace(
        arm,
        vertices=in_front(arm.vertices + np.float32(slack[:, None]) * arm.normals, 0.1),
        faces=arm.faces[covered],
        colors=np.float32(folds * (1, 1, 1)),
        face_material=np.zeros(np.count_nonzero(covered), np.int32),
        materials=(_plain(everyday_color(rng), 0.9),),
    )
    return [skin, sleeve]


@cache
def _ball(rings: int = 9, around: int = 12) -> Mesh:
    """Return a unit sphere. Workers draw it without importing trimesh."""
    polar, azimuth = np.mgrid[0 : np.pi : rings * 1j, 0 : 2 * np.pi : (around + 1) * 1j]
    points = np.float32(
        [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)]
    ).reshape(3, -1)
    first = np.arange(points.shape[1]).reshape(rings, -1)[:-1, :-1].reshape(-1, 1, 1)
    corners = [[0, around + 1, 1], [1, around + 1, around + 2]]
    faces = (first + corners).reshape(-1, 3).astype(np.int32)
    vertices = points.T.copy()
    flat = np.zeros(len(faces), np.int32)
    return Mesh(vertices, faces, vertices, vertices[:, :2].copy(), np.ones_like(vertices), flat, ())
