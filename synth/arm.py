"""The arm behind a hand: bare or in a sleeve, and always leading out of the frame."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.blocks import capsule, plain
from synth.camera import Camera
from synth.model.model import Material, Mesh
from synth.palette import everyday_color
from synth.placement import in_front

_ELBOW = 0.044  # its radius, in metres


def whole_arm(
    forearm: Mesh,
    past: NDArray[np.float32],
    camera: Camera,
    sleeves: float,
    rng: np.random.Generator,
) -> list[Mesh]:
    """Return a posed forearm, and as much of a sleeve and an upper arm as can be seen.

    `past` is each vertex's distance from the wrist, and `sleeves` the chance of a long sleeve.
    """
    cloth = (plain(everyday_color(rng), 0.9),)
    sleeved = rng.random() < sleeves
    meshes = _sleeved(forearm, past, cloth, rng) if sleeved else [forearm]
    wrist, elbow = (forearm.vertices[past == end].mean(axis=0) for end in (past.min(), past.max()))
    if not _in_sight(elbow, camera):
        return meshes
    # A hand that is held out to the camera has its elbow right behind it, sharply bent.
    bend = rng.normal(0, 0.4) if rng.random() < 0.25 else rng.choice((-1, 1)) * rng.uniform(1, 2.8)
    heading = math.atan2(elbow[1] - wrist[1], elbow[0] - wrist[0]) + bend
    along = np.array([math.cos(heading), math.sin(heading), 0])
    hem = elbow + along * rng.uniform(0.1, 0.25)
    hem[2] = max(elbow[2], wrist[2]) + rng.uniform(0.1, 0.2)
    reach = 2 * hem[2] * math.hypot(camera.width / camera.fx, camera.height / camera.fy)
    girth = _ELBOW * rng.uniform(0.95, 1.2) + 0.008 * sleeved
    upper = capsule(elbow, hem, (girth, 1.2 * girth))
    shirt = capsule(hem, hem + along * reach, (1.45 * girth, reach * rng.uniform(0.03, 0.15)))
    if not sleeved:
        looks = {name: getattr(forearm, name)[[past.argmax()]] for name in ("colors", "uv")}
        looks = {name: row.repeat(len(upper.vertices), axis=0) for name, row in looks.items()}
        upper = replace(upper, materials=(forearm.materials[forearm.face_material[-1]],), **looks)
    for mesh in (upper, shirt):
        in_front(mesh.vertices, wrist[2])
    return [
        *meshes,
        replace(upper, materials=upper.materials or cloth),
        replace(shirt, materials=cloth),
    ]


def _in_sight(elbow: NDArray[np.float32], camera: Camera) -> bool:
    x, y, z = elbow.tolist()
    room_x, room_y = (
        max(camera.cx, camera.width - camera.cx),
        max(camera.cy, camera.height - camera.cy),
    )
    return (
        abs(x) < room_x * z / camera.fx + 2 * _ELBOW
        and abs(y) < room_y * z / camera.fy + 2 * _ELBOW
    )


def _sleeved(
    arm: Mesh, past: NDArray[np.float32], cloth: tuple[Material], rng: np.random.Generator
) -> list[Mesh]:
    """Return what is left of a forearm, and a sleeve over the rest."""
    cuff = 0.012 + 0.2 * rng.random() ** 2.5
    a, b, c = past.take(arm.faces.T)
    reach = np.minimum(np.minimum(a, b), c)
    covered = reach >= cuff
    bare = ~covered
    skin = replace(
        arm, faces=arm.faces.compress(bare, axis=0), face_material=arm.face_material[bare]
    )
    loose = rng.uniform(0.003, 0.016) * (past > reach[covered].min() + 0.004)
    slack = (loose * rng.uniform(0.7, 1.3, len(past))).astype(np.float32)
    folds = 1 - rng.uniform(0, 0.7) * rng.random((len(past), 1), np.float32)
    sleeve = replace(
        arm,
        vertices=in_front(arm.vertices + slack[:, None] * arm.normals, 0.1),
        faces=arm.faces.compress(covered, axis=0),
        colors=folds.repeat(3, axis=1),
        face_material=np.zeros(np.count_nonzero(covered), np.int32),
        materials=cloth,
    )
    return [skin, sleeve]
