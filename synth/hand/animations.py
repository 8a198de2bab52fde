"""Keeps the poses of a hand's own animations when its skeleton is replaced by ours."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.hand.anatomy import BONES, PALM, PARENTS
from synth.hand.gestures import plain_pose
from synth.hand.identify import Roles
from synth.model.model import Model, Pose
from synth.model.posing import bone_frames


def carried_over(
    original: Model, roles: Roles, to_hand: NDArray[np.float64], hand: Model
) -> dict[str, tuple[Pose, ...]]:
    """Return the animations of `original` as gestures of `hand`, with the palm held still.

    `to_hand` is the (4, 4) matrix between their meshes. A name that `hand` already has, such as
    "fist", gains "-file".
    """
    theirs = [roles.get(name, roles["wrist"]) for name in BONES]
    bind = np.linalg.inv(hand.skin.inverse_bind)
    plain = plain_pose(hand)

    def carry(pose: Pose) -> Pose:
        moves = (bone_frames(original, pose) @ original.skin.inverse_bind)[theirs]
        moves = np.linalg.pinv(moves[PALM]) @ moves
        frames = to_hand @ moves @ np.linalg.inv(to_hand) @ bind
        local = np.linalg.pinv(frames[np.maximum(PARENTS, 0)]) @ frames
        return replace(plain, local=local, weight=pose.weight)

    return {
        f"{name}-file" if name in hand.gestures else name: tuple(map(carry, poses))
        for name, poses in original.gestures.items()
        if poses[0].local is not None
    }
