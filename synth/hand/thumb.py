"""Makes the thumb of a closed hand rest on the fingers, whatever the hand's proportions."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from synth.hand.anatomy import ramp
from synth.model.model import Model, Pose
from synth.model.posing import limit_angles, pose_model

_PAD = ("thumb_ip", "thumb_tip")
_REST = ("index_pip", "index_dip", "middle_pip", "middle_dip")
_CONTACT = (-0.007, -0.009, 0.017)  # from _REST to _PAD in the default hand's fist
_CLOSE_ENOUGH = 0.004
_STIFFNESS = 0.0002  # the miss, in metres, that is worth a degree of change


def fit_thumb(hand: Model) -> Model:
    """Return the hand with the thumb corrected, in each pose as far as it is opposed there."""
    names = [joint.name for joint in hand.joints]
    out, forward, twist, mcp = (
        names.index(f"thumb_{n}") for n in ("out", "forward", "twist", "mcp")
    )
    free = np.eye(len(names))[[out, forward, mcp]]
    pad, rest = ([hand.keypoints.names.index(name) for name in group] for group in (_PAD, _REST))
    fist = hand.gestures["fist"][0]

    def misses(change: NDArray[np.float64]) -> NDArray[np.float64]:
        points = pose_model(hand, fist, fist.angles + change @ free).keypoints
        miss = points[pad].mean(axis=0) - points[rest].mean(axis=0) - _CONTACT
        return np.append(miss, _STIFFNESS * change)

    if np.linalg.norm(misses(np.zeros(3))) < _CLOSE_ENOUGH:
        return hand
    correction = least_squares(misses, np.zeros(3), gtol=None).x @ free

    def corrected(pose: Pose) -> Pose:
        opposed = ramp(pose.angles[forward] + pose.angles[twist], 5, 40)
        return replace(pose, angles=limit_angles(hand, pose.angles + opposed * correction))

    gestures = {name: tuple(map(corrected, poses)) for name, poses in hand.gestures.items()}
    return replace(hand, gestures=gestures)
