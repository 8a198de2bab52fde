"""Hypotheses, and the placing of a posed model before the camera."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, product

import numpy as np
from numba import njit
from numpy.typing import NDArray

from synth.camera import Camera
from synth.model.model import Pose
from synth.model.posing import Posed, draw_angles, pose_model
from synth.settings import TemplateSettings, Variation
from synth.subject import Subject

Matrix = NDArray[np.float64]

_MIRROR = np.diag([-1.0, 1.0, 1.0])
_TO_CAMERA = np.diag([1.0, -1.0, -1.0])  # A model has Y up and faces the camera.


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One gesture of one model at one size and view: what a template stands for."""

    label: str
    subject: int
    gesture: str
    size: float  # the longer side of its box, in pixels
    view: tuple[float, float, float]  # yaw, pitch, roll
    mirrored: bool
    origin: NDArray[np.float64]  # (3,) the point of the model that the template's origin shows
    pitch: float  # the model's units per pixel, at the origin's depth


@dataclass(frozen=True, eq=False)
class Placed:
    """A posed model in the camera's frame: `rotation` × (the model, mirrored) + `translation`."""

    hypothesis: Hypothesis
    position: tuple[float, float]
    scale: float
    vertices: NDArray[np.float32]
    normals: NDArray[np.float32]
    keypoints: NDArray[np.float64]
    angles: NDArray[np.float64]
    rotation: Matrix
    translation: NDArray[np.float64]
    mirrored: bool
    depth: float  # of the origin


def list_hypotheses(
    index: int, subject: Subject, settings: TemplateSettings, camera: Camera
) -> list[Hypothesis]:
    """Return the hypotheses of the recipe's model number `index`."""
    hypotheses = []
    for gesture, label in subject.labels.items():
        pose = subject.model.gestures[gesture][0]
        vertices = pose_model(subject.model, pose).vertices[subject.body.rows].astype(np.float64)
        origin = _centre(vertices)
        centred = (vertices - origin).T.copy()
        sides = (False, True) if settings.mirror else (False,)
        for mirrored, yaw, pitch, roll in product(
            sides, settings.yaws, settings.pitches, settings.rolls
        ):
            view = (yaw, pitch, roll)
            turned = _TO_CAMERA @ _turn(view) @ _own_turn(pose.view, mirrored) @ centred
            hypotheses += [
                Hypothesis(
                    label, index, gesture, size, view, mirrored, origin, _fit(turned, size, camera)
                )
                for size in settings.sizes
            ]
    return hypotheses


def place_template(subject: Subject, hypothesis: Hypothesis, camera: Camera) -> Placed:
    """Return the hypothesis exactly, on the camera's axis."""
    pose = subject.model.gestures[hypothesis.gesture][0]
    turn = _turn(hypothesis.view) @ _own_turn(pose.view, hypothesis.mirrored)
    posed = pose_model(subject.model, pose)
    return _place(
        hypothesis,
        posed,
        pose.angles,
        turn,
        hypothesis.mirrored,
        camera,
        (camera.cx, camera.cy),
        1.0,
        1.0,
    )


def place_near(
    subject: Subject,
    hypothesis: Hypothesis,
    camera: Camera,
    position: tuple[float, float],
    scale: float,
    variation: Variation,
    rng: np.random.Generator,
) -> Placed:
    """Return a random instance of the hypothesis, `scale` times its size, at a pixel position."""
    model = subject.model
    poses = model.gestures[hypothesis.gesture]
    pose = _pick(poses, rng) if variation.other_poses else poses[0]
    angles = draw_angles(model, pose, rng, variation.pose)
    normal = np.minimum(np.maximum(rng.standard_normal(4 + len(model.shapes)), -2.5), 2.5)
    posed = pose_model(model, pose, angles, normal[4:] * variation.shape)
    if pose.local is not None and pose is not poses[0]:
        # An animation may carry the whole model away from where its first frame stood.
        hypothesis = replace(hypothesis, origin=_centre(posed.vertices[subject.body.rows]))
    # From behind, it is the other hand whose outline fits the template.
    behind = math.cos(math.radians(pose.view[0] - poses[0].view[0])) < -0.5
    mirrored = hypothesis.mirrored != (behind and model.kind == "hand")
    view = (normal[:3] * variation.turn + hypothesis.view).tolist()
    turn = _turn(view) @ _own_turn(pose.view, mirrored)
    jitter = math.exp(normal[3] * variation.size)
    return _place(hypothesis, posed, angles, turn, mirrored, camera, position, scale, jitter)


def _pick(poses: Sequence[Pose], rng: np.random.Generator) -> Pose:
    totals = list(accumulate(pose.weight for pose in poses))
    return poses[bisect_left(totals, rng.random() * totals[-1])]


def _place(
    hypothesis: Hypothesis,
    posed: Posed,
    angles: NDArray[np.float64],
    turn: Matrix,
    mirrored: bool,
    camera: Camera,
    position: tuple[float, float],
    scale: float,
    jitter: float,
) -> Placed:
    ray = camera.ray(*position)
    length = math.hypot(*ray)
    # Off the axis an object is turned along its ray and set back, so that it looks the same.
    linear = _toward(ray / length) @ _TO_CAMERA @ turn
    depth = hypothesis.pitch * _focal(camera) / (scale * jitter) * math.sqrt(length)
    translation = ray * depth - linear @ hypothesis.origin
    vertices, normals = _moved(posed.vertices, posed.normals, linear, translation)
    return Placed(
        hypothesis=hypothesis,
        position=position,
        scale=scale,
        vertices=in_front(vertices, depth),
        normals=normals,
        keypoints=posed.keypoints @ linear.T + translation,
        angles=angles,
        rotation=linear @ _MIRROR if mirrored else linear,
        translation=translation,
        mirrored=mirrored,
        depth=depth,
    )


@njit(nogil=True, cache=True)
def _moved(
    vertices: NDArray[np.float32], normals: NDArray[np.float32], linear: Matrix, shift: Matrix
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """NumPy is several times slower at rows of three."""
    moved, turned = np.empty_like(vertices), np.empty_like(normals)
    for axis in range(3):
        x, y, z, offset = linear[axis, 0], linear[axis, 1], linear[axis, 2], shift[axis]
        for v in range(len(vertices)):
            moved[v, axis] = x * vertices[v, 0] + y * vertices[v, 1] + z * vertices[v, 2] + offset
            turned[v, axis] = x * normals[v, 0] + y * normals[v, 1] + z * normals[v, 2]
    return moved, turned


def in_front(vertices: NDArray[np.float32], depth: float) -> NDArray[np.float32]:
    """Push forward, in place, vertices that would reach the camera: renderers do not clip."""
    np.maximum(vertices[:, 2], np.float32(0.1 * depth), out=vertices[:, 2])
    return vertices


def _centre(vertices: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.add(vertices.min(axis=0), vertices.max(axis=0), dtype=np.float64) / 2


def _focal(camera: Camera) -> float:
    return math.sqrt(camera.fx * camera.fy)


def _fit(points: Matrix, size: float, camera: Camera) -> float:
    """Return the units per pixel at which (3, n) points around the axis look `size` long."""
    focal, nearest = _focal(camera), -1.2 * points[2].min()
    depth = max(focal * np.ptp(points[:2], axis=1).max() / size, nearest)
    for _ in range(4):
        seen = np.ptp(points[:2] / (points[2] + depth), axis=1) * (camera.fx, camera.fy)
        depth = max(depth * (seen.max() / size) ** 0.85, nearest)
    return float(depth / focal)


def _turn(view: Sequence[float]) -> Matrix:
    """Return the rotation by yaw about Y, then pitch about X, then roll about Z."""
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(a), math.sin(a)) for a in map(math.radians, view))
    return np.array(
        [
            [cr * cy - sr * sp * sy, -sr * cp, cr * sy + sr * sp * cy],
            [sr * cy + cr * sp * sy, cr * cp, sr * sy - cr * sp * cy],
            [-cp * sy, sp, cp * cy],
        ]
    )


@lru_cache(maxsize=1024)
def _own_turn(view: tuple[float, float, float], mirrored: bool) -> Matrix:
    """Return a pose's own turn, or its mirror image."""
    return _MIRROR @ _turn(view) if mirrored else _turn(view)


def _toward(ray: NDArray[np.float64]) -> Matrix:
    """Return the least rotation that takes +Z to a unit ray."""
    x, y, z = ray.tolist()
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])
