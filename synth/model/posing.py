"""Forward kinematics and linear blend skinning."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from synth.kernels import kernel
from synth.model.model import Joint, Model, Pose


@dataclass(frozen=True, eq=False)
class Posed:
    """A model's geometry in one pose, in the model's frame."""

    vertices: NDArray[np.float32]  # (n, 3)
    normals: NDArray[np.float32]  # (n, 3) unit
    keypoints: NDArray[np.float64]  # (k, 3)


def pose_model(
    model: Model,
    pose: Pose,
    angles: NDArray[np.floating] | None = None,
    shape: NDArray[np.floating] | None = None,
) -> Posed:
    """Return the model's vertices, normals and keypoints in a pose.

    Parameters
    ----------
    angles : (joints,) float
        Used as they are, in place of `pose.angles`. `limit_angles` applies limits and mimics.
    shape : (len(model.shapes),) float
        Each shape parameter, in standard deviations.
    """
    mesh, skin, keypoints = model.mesh, model.skin, model.keypoints
    matrices = bone_frames(model, pose, angles, shape) @ skin.inverse_bind
    vertices = mesh.vertices if pose.offsets is None else mesh.vertices + pose.offsets
    moved, turned = np.empty(vertices.shape, np.float32), np.empty(vertices.shape, np.float32)
    _blend(vertices, mesh.normals, skin.vertex_bones, skin.vertex_weights, matrices, moved, turned)
    carried = np.empty(keypoints.positions.shape)
    _carry(keypoints.positions, keypoints.bones, matrices, carried)
    return Posed(moved, turned, carried)


def bone_frames(
    model: Model,
    pose: Pose,
    angles: NDArray[np.floating] | None = None,
    shape: NDArray[np.floating] | None = None,
) -> NDArray[np.float64]:
    """Return the (b, 4, 4) matrices from each bone to the model's frame; see `pose_model`."""
    skin, table = model.skin, _joint_table(model)
    values = np.asarray(pose.angles if angles is None else angles, np.float64)
    if values.shape != (len(model.joints),):
        raise ValueError(f"{model.name} has {len(model.joints)} joints, not {values.shape}")
    if shape is None:
        scales = np.ones((len(skin.names), 3))
    else:
        scales = np.exp(table.shapes @ np.asarray(shape, np.float64)).reshape(-1, 3)
    frames = (skin.local if pose.local is None else pose.local).copy()
    _chain(frames, skin.parents, scales, table.bones, table.axes, table.slides, values)
    return frames


def draw_angles(
    model: Model, pose: Pose, rng: np.random.Generator, amount: float = 1.0
) -> NDArray[np.float64]:
    """Return a random instance of a pose, with `amount` times its usual variation."""
    weights = rng.standard_normal(len(pose.modes))
    return limit_angles(model, pose.angles + amount * (weights @ pose.modes))


def limit_angles(model: Model, angles: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return `angles` within the joints' limits, with each mimic joint following its leader."""
    table = _joint_table(model)
    limited = np.minimum(np.maximum(angles, table.lower), table.upper)
    for follower, leader, multiplier, offset in table.mimics:
        limited[follower] = multiplier * limited[leader] + offset
    return limited


@dataclass(frozen=True, eq=False)
class _JointTable:
    bones: NDArray[np.int32]
    axes: NDArray[np.float64]
    slides: NDArray[np.bool_]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    mimics: tuple[tuple[int, int, float, float], ...]
    shapes: NDArray[np.float64]  # (b × 3, shapes)


@lru_cache(maxsize=16)
def _joint_table(model: Model) -> _JointTable:
    """Gather the joints into arrays once: doing so for each sample would cost more than posing."""
    joints: tuple[Joint, ...] = model.joints
    shapes = np.array(list(model.shapes.values()), np.float64)
    return _JointTable(
        bones=np.array([joint.bone for joint in joints], np.int32),
        axes=np.array([joint.axis for joint in joints], np.float64).reshape(-1, 3),
        slides=np.array([joint.slides for joint in joints], np.bool_),
        lower=np.array([joint.lower for joint in joints], np.float64),
        upper=np.array([joint.upper for joint in joints], np.float64),
        mimics=tuple((i, *joint.mimic) for i, joint in enumerate(joints) if joint.mimic),
        shapes=shapes.reshape(len(shapes), 3 * len(model.skin.names)).T,
    )


@kernel
def _chain(
    frames: NDArray[np.float64],
    parents: NDArray[np.int32],
    scales: NDArray[np.float64],
    bones: NDArray[np.int32],
    axes: NDArray[np.float64],
    slides: NDArray[np.bool_],
    values: NDArray[np.float64],
) -> None:
    """Bend each bone's local frame at its joints, then carry it into the model's, in place."""
    for joint in range(len(bones)):
        frame, value = frames[bones[joint]], values[joint]
        x, y, z = axes[joint, 0], axes[joint, 1], axes[joint, 2]
        cos, sin = np.cos(np.radians(value)), np.sin(np.radians(value))
        for row in range(3):
            a, b, c = frame[row, 0], frame[row, 1], frame[row, 2]
            along = a * x + b * y + c * z
            if slides[joint]:
                frame[row, 3] += along * value
            else:  # Rodrigues' formula, for a row vector
                frame[row, 0] = a * cos + (b * z - c * y) * sin + x * along * (1 - cos)
                frame[row, 1] = b * cos + (c * x - a * z) * sin + y * along * (1 - cos)
                frame[row, 2] = c * cos + (a * y - b * x) * sin + z * along * (1 - cos)

    for bone in range(len(parents)):
        parent = parents[bone]
        if parent < 0:
            continue
        frame, above = frames[bone], frames[parent]
        for row in range(3):
            frame[row, 3] *= scales[parent, row]
        for column in range(4):
            a, b, c, d = frame[0, column], frame[1, column], frame[2, column], frame[3, column]
            for row in range(3):
                frame[row, column] = (
                    above[row, 0] * a + above[row, 1] * b + above[row, 2] * c + above[row, 3] * d
                )

    # Last, so that no child inherits its parent's scale.
    for bone in range(len(parents)):
        for row in range(3):
            for column in range(3):
                frames[bone, row, column] *= scales[bone, column]


@kernel
def _blend(
    vertices: NDArray[np.float32],
    normals: NDArray[np.float32],
    bones: NDArray[np.int32],
    weights: NDArray[np.float32],
    matrices: NDArray[np.float64],
    moved: NDArray[np.float32],
    turned: NDArray[np.float32],
) -> None:
    """Skin each vertex with its blended matrix, held in twelve scalars to stay in registers."""
    for v in range(len(vertices)):
        a = b = c = d = e = f = g = h = i = tx = ty = tz = 0.0
        for slot in range(bones.shape[1]):
            w = weights[v, slot]
            if w == 0:
                continue
            m = matrices[bones[v, slot]]
            a, b, c, tx = a + w * m[0, 0], b + w * m[0, 1], c + w * m[0, 2], tx + w * m[0, 3]
            d, e, f, ty = d + w * m[1, 0], e + w * m[1, 1], f + w * m[1, 2], ty + w * m[1, 3]
            g, h, i, tz = g + w * m[2, 0], h + w * m[2, 1], i + w * m[2, 2], tz + w * m[2, 3]
        x, y, z = vertices[v, 0], vertices[v, 1], vertices[v, 2]
        moved[v, 0] = a * x + b * y + c * z + tx
        moved[v, 1] = d * x + e * y + f * z + ty
        moved[v, 2] = g * x + h * y + i * z + tz

        # The cofactor matrix is the inverse transpose times the determinant.
        x, y, z = normals[v, 0], normals[v, 1], normals[v, 2]
        ca, cb, cc = e * i - f * h, f * g - d * i, d * h - e * g
        nx = ca * x + cb * y + cc * z
        ny = (c * h - b * i) * x + (a * i - c * g) * y + (b * g - a * h) * z
        nz = (b * f - c * e) * x + (c * d - a * f) * y + (a * e - b * d) * z
        length = np.sqrt(nx * nx + ny * ny + nz * nz)
        if length > 0:
            unit = np.copysign(1 / length, a * ca + b * cb + c * cc)
            x, y, z = nx * unit, ny * unit, nz * unit
        turned[v, 0], turned[v, 1], turned[v, 2] = x, y, z


@kernel
def _carry(
    points: NDArray[np.float64],
    bones: NDArray[np.int32],
    matrices: NDArray[np.float64],
    moved: NDArray[np.float64],
) -> None:
    for k in range(len(points)):
        m, x, y, z = matrices[bones[k]], points[k, 0], points[k, 1], points[k, 2]
        for row in range(3):
            moved[k, row] = m[row, 0] * x + m[row, 1] * y + m[row, 2] * z + m[row, 3]
