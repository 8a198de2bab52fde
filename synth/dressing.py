"""The meshes that a scene draws: a coloured object, its arm, and occluders."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from synth.arm import whole_arm
from synth.blocks import ball, plain
from synth.camera import Camera
from synth.model.model import Material, Mesh
from synth.palette import everyday_color, skin_color
from synth.placement import Placed, in_front
from synth.render.layers import Lighting
from synth.settings import SceneSettings
from synth.subject import Part, Subject

_WAVE_NUMBERS = np.array([6, 15, 35, 80])  # of the skin's patches, over the hand's length
_TINT = np.array([0.05, 0.11, 0.11])  # the most that one wave of them changes red, green and blue
_DRIFTS = np.array([(0.15, 0.15, 0.15), (0.03, -0.09, -0.06)])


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
    return [meshes[0], *whole_arm(meshes[1], past, camera, scene.sleeves, rng)]


def occluder(placed: Placed, camera: Camera, rng: np.random.Generator) -> Mesh:
    """Return a rounded block or a bar that stands in front of some of a placed object."""
    unit = ball()
    size = placed.hypothesis.size * placed.scale
    angle, roll = rng.uniform(0, 2 * math.pi, 2)
    x, y = placed.position + size * rng.uniform(0.2, 0.55) * np.array(
        [np.cos(angle), np.sin(angle)]
    )
    depth = float(placed.vertices[:, 2].min()) * rng.uniform(0.7, 0.9)
    radii = size * depth / camera.fx * rng.uniform((0.05, 0.15, 0.03), (0.22, 0.6, 0.08))
    cos, sin = math.cos(roll), math.sin(roll)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    block = np.sign(unit.vertices) * np.abs(unit.vertices) ** rng.uniform(0.3, 1)
    vertices = (block * radii @ turn + camera.ray(x, y) * depth).astype(np.float32)
    return replace(
        unit,
        vertices=in_front(vertices, depth),
        normals=(unit.normals @ turn).astype(np.float32),
        materials=(plain(everyday_color(rng), rng.uniform(0.3, 0.9)),),
    )


def random_lighting(scene: SceneSettings, rng: np.random.Generator) -> Lighting:
    """Return a key light, most often from above and in front, a fill light and ambient light."""
    # In plain floats: on so few numbers, NumPy would take several times as long.
    normal = rng.standard_normal(10).tolist()
    directions = []
    for x, y, z, high, front in ((*normal[:3], 0.5, 0.8), (*normal[3:6], 0, 0.4)):
        y, z = 0.7 * y - high, 0.65 * z - front
        length = math.hypot(x, y, z)
        directions.append((x / length, y / length, z / length))
    ambient, key, fill = rng.uniform(0.06, 0.6), rng.uniform(0.25, 1.1), rng.uniform(0, 0.45)
    # A camera sets its exposure by what is lit, and is seldom wrong by much, but for backlight.
    key_lit, fill_lit = (0.15 + 0.65 * max(-z, 0) for _, _, z in directions)
    error = min(0.45 * normal[6] - 0.3, 0.5) - (rng.random() < 0.15) * rng.uniform(0, 2)
    gain = math.exp(error) / (ambient + key * key_lit + fill * fill_lit)
    # Ambient light has bounced off things, and through skin, so shadows tend to be the redder.
    warmths = map(math.exp, (0.12 + 0.2 * normal[7], 0.12 * normal[8] - 0.06, 0.15 * normal[9]))
    powers = (gain * ambient, gain * key, gain * fill)
    colors = np.array([(p * w, p, p / w) for p, w in zip(powers, warmths, strict=True)], np.float32)
    shadows = rng.random() < scene.shadows
    return Lighting(colors[0], np.array(directions, np.float32), colors[1:], shadows)


def _posed(part: Part, placed: Placed) -> Mesh:
    return replace(
        part.mesh,
        vertices=placed.vertices.take(part.rows, axis=0),
        normals=placed.normals.take(part.rows, axis=0),
        faces=_mirrored_faces(part) if placed.mirrored else part.mesh.faces,
    )


@lru_cache(maxsize=64)
def _mirrored_faces(part: Part) -> NDArray[np.int32]:
    return part.mesh.faces[:, ::-1].copy()


def _materials(
    subject: Subject, scene: SceneSettings, rng: np.random.Generator
) -> tuple[Material, ...] | None:
    """Return what replaces the model's materials, if anything does."""
    count = len(subject.model.mesh.materials)
    if subject.textures:
        return (subject.textures[rng.integers(len(subject.textures))],) * count
    if subject.colors == "skin":
        return (plain(skin_color(rng, scene.skin_tones), rng.uniform(0.45, 0.85)),) * count
    if subject.colors == "random":
        return tuple(
            plain(0.15 + 0.85 * everyday_color(rng), rng.uniform(0.3, 0.9)) for _ in range(count)
        )
    return None


def _blotched(subject: Subject, rng: np.random.Generator) -> NDArray[np.float32]:
    """Return the skin's markings, weaker or stronger, under random patches of red and shade."""
    mesh = subject.body.mesh
    waves = (rng.standard_normal((3, 4)) * _WAVE_NUMBERS / subject.extent).astype(np.float32)
    tints = (rng.random((4, 1)) * _TINT).astype(np.float32)
    strength = rng.uniform(0.4, 1.5)
    colors = np.sin(mesh.vertices @ waves + rng.uniform(0, 6.3)) @ tints
    colors += mesh.colors * strength + (1 - strength)
    # Toward the fingertips a hand is often redder, paler or darker than at the wrist.
    colors += mesh.vertices[:, 1:2] * np.float32(rng.normal(0, 1, 2) @ _DRIFTS / subject.extent)
    return np.maximum(colors, 0.05, out=colors)
