"""Paints what every hand has whatever its skin tone, as linear RGB factors of at most 1."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from synth.hand.anatomy import ramp
from synth.hand.generator.form import DIGITS, THUMB, Field, Points, digit_distance
from synth.hand.generator.weights import digit_shares

_BACK = (0.83, 0.77, 0.72)
_PALM = (0.98, 0.92, 0.90)
_FLUSH = (0.98, 0.82, 0.82)
_KNUCKLE = (0.76, 0.66, 0.63)
_CREASE = (0.66, 0.52, 0.50)
_NAIL = (1.0, 0.96, 1.0)

# The palm's three main creases, as (x, y) in millimetres.
_LINES = (
    [(-42, 64), (-24, 69), (-6, 76), (8, 85), (14, 93)],
    [(36, 77), (20, 73), (2, 64), (-12, 55), (-22, 47)],
    [(35, 77), (18, 67), (5, 52), (-2, 33), (-1, 10)],
)


def paint(points: Points, normals: Points) -> NDArray[np.float64]:
    """Return (n, 3) colours: a paler palm, flushed pads, darker creases and knuckles, and nails."""
    colors = np.tile(_BACK, (len(points), 1))

    def apply(color: tuple[float, float, float], amount: Field) -> None:
        colors[:] += amount[:, None] * (color - colors)

    shares = digit_shares(points)
    on_thumb = shares[0] * ramp(THUMB.local(points)[:, 1], 25, 55)
    facing = normals[:, 2] * (1 - on_thumb) + normals @ THUMB.turn.apply([0, 0, 1]) * on_thumb
    palmar = ramp(facing, -0.35, 0.35)
    apply(_PALM, palmar * (0.4 + 0.6 * ramp(points[:, 1], 0, 14)))
    for pad in (22, 32), (-27, 35), (-22, 80), (14, 90):
        apply(_FLUSH, 0.5 * palmar * _bump(np.linalg.norm(points[:, :2] - pad, axis=1), 13))
    apply(_CREASE, 0.6 * palmar * creases(points))

    for digit, share in zip(DIGITS, shares, strict=True):
        across, along, front = digit.local(points).T
        _, second, third, tip = digit.stations
        back = share * ramp(front, 0, -3)
        apply(_FLUSH, 0.8 * share * palmar * ramp(along, third, tip - 8))
        for knuckle, amount in (0, 0.35), (second, 0.7), (third, 0.5):
            apply(_KNUCKLE, amount * back * _bump(np.hypot(along - knuckle, across / 2), 5))
        apply(_KNUCKLE, 0.6 * back * ramp(along, third, third + 6))
        nail = np.hypot(across / (0.85 * digit.widths[3]), (along - tip + 6.5) / 8)
        apply(_CREASE, 0.55 * back * _bump(nail - 1.15, 0.3))
        apply(_NAIL, back * ramp(nail, 1.1, 0.9))
    return colors


def creases(points: Points) -> Field:
    """Return 1 on the lines of the palm and of the joints, falling to 0 beside them."""
    marks = []
    for line in _LINES:
        steps = np.linspace(0, len(line) - 1, 100)
        trace = [np.interp(steps, range(len(line)), x) for x in np.transpose(line)]
        gap, _ = KDTree(np.transpose(trace)).query(points[:, :2], distance_upper_bound=10)
        marks.append(_bump(gap, 2) * (points[:, 2] > 0))
    for digit, share in zip(DIGITS, digit_shares(points), strict=True):
        _, along, front = digit.local(points).T
        _, second, third, _ = digit.stations
        places = (second + 3, third) if digit is THUMB else (0.47 * second, second, third)
        on_digit = share * ramp(digit_distance(points, digit), 5, 2) * (front > -3)
        marks += [on_digit * _bump(along - place, 1.7) for place in places]
    return np.max(marks, axis=0)


def _bump(offset: Field, width: float) -> Field:
    return np.exp(-((offset / width) ** 2))
