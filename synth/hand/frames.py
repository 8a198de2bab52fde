"""Works out a hand's axes, and those of its bones, from geometry alone."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from synth.hand.anatomy import HAND_LENGTH, ramp, thumb_frame
from synth.model.meshes import unit

Array = NDArray[np.float64]

# The hand frame is whichever puts a hand's knuckles in these directions from its wrist.
_KNUCKLES = np.array([(25.5, 88, -3), (4.5, 90, -5), (-15.5, 84, -3.5), (-32, 74, -0.5)])


def fingertip(joint: Array, flesh: Array) -> Array:
    """Return the tip of a digit from its last joint and the (n, 3) vertices of its last bone."""
    reach = np.linalg.norm(flesh - joint, axis=1)
    axis = unit(flesh[reach >= 0.75 * reach.max()].mean(axis=0) - joint)
    # The middle of the outline, unlike the mean, ignores how finely a nail is modelled.
    for _ in range(2):
        frame = _swing(np.eye(3), axis)
        local = (flesh - joint) @ frame
        end = local[local[:, 1] >= 0.7 * local[:, 1].max()]
        axis = frame @ unit((end.min(axis=0) + end.max(axis=0)) / 2)
    return joint + axis * ((flesh - joint) @ axis).max()


def hand_length(points: Array) -> float:
    """Return the length from the wrist, at the origin, along the middle finger to its tip."""
    return float(np.linalg.norm(np.diff(points[2], axis=0, prepend=0), axis=1).sum())


def hand_frame(points: Array) -> Array:
    """Return the (3, 3) matrix that scales, turns and if need be mirrors into the hand frame.

    `points` are each digit's (5, 4, 3) joints and tip, measured from the wrist.
    """
    scale = HAND_LENGTH / hand_length(points)
    across, along, normal = _palm_axes(points[1:, 0])
    if _palm_side(points * scale @ np.transpose([across, along, normal])) < 0:
        normal = -normal
    return scale * _palm_axes(_KNUCKLES).T @ [across, along, normal]


def bone_frames(points: Array) -> Array:
    """Return the (5, 3, 3, 3) axes of each digit's bones, given its points in the hand frame."""
    bones = unit(np.diff(points, axis=1))
    frames = np.empty((5, 3, 3, 3))
    for digit, directions in enumerate(bones):
        frame = np.eye(3) if digit else _thumb_base(directions)
        for bone, direction in enumerate(directions):
            frame = frames[digit, bone] = _swing(frame, direction)
    return frames


def _palm_axes(knuckles: Array) -> Array:
    along = unit(knuckles.mean(axis=0))
    normal = unit(np.cross(knuckles[0] - knuckles[3], along))
    return np.array([np.cross(along, normal), along, normal])


def _palm_side(points: Array) -> float:
    """Return evidence, in metres, that the palm faces +Z.

    The thumb lies in front of the palm, fingers curl forward, and the knuckles arch backward. Any
    one of these may be absent from the pose in which a hand was modelled.
    """
    thumb = points[0, 1:, 2].mean()
    curl = (points[1:, 2:, 2] - points[1:, :1, 2]).mean()
    arch = points[[1, 4], 0, 2].mean() - points[[2, 3], 0, 2].mean()
    return float(thumb + curl / 2 + 2 * arch)


def _thumb_base(directions: Array) -> Array:
    """Return the axes of the thumb's first bone, given the directions of all three.

    A bent thumb shows its hinges. A straight one is taken to be rolled as a thumb at rest is.
    """
    x, y, z = np.transpose([directions[0], thumb_frame().apply([0, 1, 0])])
    out, forward = np.degrees([np.arctan2(x, y), np.arcsin(z)])
    frame = thumb_frame(out[0] - out[1], forward[0] - forward[1]).as_matrix()
    bend = np.cross(directions[:2], directions[1:]).sum(axis=0) @ frame
    roll = np.arctan2(-bend[2], bend[0]) * ramp(bend[0], 0.4, 0.8)
    return frame @ Rotation.from_euler("Y", roll).as_matrix()


def _swing(frame: Array, direction: Array) -> Array:
    """Return `frame` after the least turn that lays its Y axis along `direction`."""
    turn, _ = Rotation.align_vectors(direction, frame[:, 1])
    return turn.as_matrix() @ frame
