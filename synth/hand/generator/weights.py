"""Binds the skin to the bones."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from synth.hand.anatomy import BONES, DIGIT_BONES, PALM, ramp
from synth.hand.generator.form import DIGITS, THUMB, Digit, Field, Points, digit_distance


def skin_weights(points: Points) -> NDArray[np.float64]:
    """Return each bone's (n, bones) share of each point."""
    weights = np.zeros((len(points), len(BONES)))
    for digit, bones, share in zip(DIGITS, DIGIT_BONES, digit_shares(points), strict=True):
        first = np.ones(len(points)) if digit is THUMB else _past_knuckle(points, digit)
        second, third = _past_joint(points, digit, 1), _past_joint(points, digit, 2)
        chain = [first * (1 - second), first * second * (1 - third), first * second * third]
        weights[:, bones] = (share * chain).T
    weights[:, PALM] = np.maximum(1 - weights.sum(axis=1), 0)
    return weights


def digit_shares(points: Points) -> NDArray[np.float64]:
    """Return how far each point belongs to each digit, (5, n); the fingers divide the palm."""
    gaps = np.array([digit_distance(points, digit) for digit in DIGITS])
    softness = 0.5 + 2.5 * ramp(gaps[1:].min(axis=0), 0, 3)
    fingers = softmax(-gaps[1:] / softness, axis=0)

    # The flesh between the thumb and the rest of the hand stretches evenly between them.
    rest = np.column_stack(
        [np.minimum(points[:, 0], 0.3 * points[:, 1] - 2), points[:, 1], 0 * gaps[0] - 3]
    )
    to_rest = np.maximum(np.minimum(np.linalg.norm(points - rest, axis=1) - 13, gaps[1]), 0)
    to_thumb = np.maximum(gaps[0], 0)
    thumb = ramp(to_rest / (to_rest + to_thumb + 1e-6), 0.1, 0.9)
    thumb *= ramp(THUMB.local(points)[:, 1], -12, 20) * ramp(to_thumb, 30, 16)
    return np.vstack([thumb, fingers * (1 - thumb)])


def _past_knuckle(points: Points, finger: Digit) -> Field:
    _, along, front = finger.local(points).T
    palmar = ramp(front, -8, 8)
    return ramp(along, -3 - 7 * palmar, 15 + 5 * palmar)


def _past_joint(points: Points, digit: Digit, joint: int) -> Field:
    """Return the share of the bone after a joint.

    Blending shrinks whatever lies where the shares are even. On the back that place is moved past
    the joint, so a bent finger keeps the head of the bone before it: its knuckle.
    """
    _, along, front = digit.local(points).T
    size = digit.widths[joint]
    back = ramp(front, 0.5 * size, -0.7 * size)
    return ramp((along - digit.stations[joint]) / size, -0.7 + 0.4 * back, 0.7 + 0.55 * back)
