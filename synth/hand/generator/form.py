"""The hand's form: measurements in millimetres, and the solid that they describe."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from synth.hand.anatomy import thumb_frame

Points = NDArray[np.float64]  # (n, 3)
Field = NDArray[np.float64]  # (n,)


@dataclass(frozen=True, eq=False)
class Digit:
    """A straight finger or thumb, held apart from its neighbours."""

    base: tuple[float, float, float]  # the first joint
    turn: Rotation
    lengths: tuple[float, float, float]  # of the bones; the last includes the soft tip
    widths: tuple[float, float, float, float]  # half widths at the joints, and near the tip

    @property
    def stations(self) -> NDArray[np.float64]:
        """How far along the digit its three joints and its tip lie."""
        return np.cumsum([0, *self.lengths], dtype=np.float64)

    @property
    def points(self) -> Points:
        """The three joints and the tip."""
        return self.base + self.turn.apply(np.outer(self.stations, (0, 1, 0)))

    def local(self, points: Points) -> Points:
        """Return how far points lie across the digit, along it, and toward its pad."""
        return (points - self.base) @ self.turn.as_matrix()


def _spread(degrees: float) -> Rotation:
    return Rotation.from_euler("Z", -degrees, degrees=True)


THUMB = Digit((20, 19, 5), thumb_frame(10, 2), (43, 32.5, 30), (16, 12.8, 11.0, 9.0))
INDEX = Digit((25.5, 88, -3), _spread(10), (41.5, 24, 22), (11.5, 10.4, 9.0, 7.7))
MIDDLE = Digit((4.5, 90, -5), _spread(0), (45, 27, 24), (11.2, 10.5, 9.2, 7.9))
RING = Digit((-15.5, 84, -3.5), _spread(-10), (42.5, 26, 23.5), (10.5, 9.8, 8.6, 7.5))
LITTLE = Digit((-32, 74, -0.5), _spread(-22), (33.5, 19, 21.5), (10.0, 8.8, 7.7, 6.8))
DIGITS = (THUMB, INDEX, MIDDLE, RING, LITTLE)


def distance(points: Points) -> Field:
    """Return roughly the signed distance to the skin, negative inside."""
    palm = _palm(points)
    # Each finger melts into the palm but not into its neighbours, which leaves the webs.
    fingers = [_blend(palm, digit_distance(points, finger), 5) for finger in DIGITS[1:]]
    hand = reduce(lambda a, b: _blend(a, b, 1.5), fingers)
    return _blend(_blend(hand, _ball_of_thumb(points), 7), digit_distance(points, THUMB), 5)


def digit_distance(points: Points, digit: Digit) -> Field:
    """Return the distance to one digit: a tapering rod with knuckles behind and pads in front."""
    across, along, front = digit.local(points).T
    s0, s1, s2, tip = digit.stations
    w0, w1, w2, w3 = digit.widths
    end = tip - 1.2 * w3
    # At each joint and halfway between: half the width, then the depth of the back and the pad.
    stations = [s0, (s0 + s1) / 2, s1, (s1 + s2) / 2, s2, (s2 + end) / 2 + 1, end]
    width = np.array(
        [w0, (w0 + w1) / 2 - 0.8, w1, (w1 + w2) / 2 - 0.3, w2, (w2 + w3) / 2 + 0.2, w3]
    )
    back = width * [0.95, 0.86, 0.94, 0.80, 0.80, 0.72, 0.68]
    pad = width * [1.10, 1.16, 0.98, 1.08, 0.90, 1.00, 0.95]
    wide, behind, before = (np.interp(along, stations, size) for size in (width, back, pad))
    deep = (behind + before) / 2
    beyond = np.maximum(along - end, 0) / (tip - end) + np.minimum(along, 0) / w0
    reach = np.sqrt((across / wide) ** 2 + ((front - before + deep) / deep) ** 2 + beyond**2)
    return (reach - 1) * deep


def _palm(points: Points) -> Field:
    wrist = _rod(points * (1, 1, 1.45), (0, -60, 0), (0, 2, 0), 26.5, 27) / 1.25
    rays = [
        _rod(points, (x, 20, -2), np.add(finger.base, (0, -3, 1.5)), 13, finger.widths[0] + 0.2)
        for x, finger in zip((13, 3, -7, -16), DIGITS[1:], strict=True)
    ]
    # Flesh fills the grooves between the rays, so only the knuckles stand out.
    across = points[:, 0] - np.clip(points[:, 0], -7 - 0.24 * points[:, 1], 8 + 0.17 * points[:, 1])
    beyond = points[:, 1] - np.clip(points[:, 1], 20, 80 + 0.3 * np.minimum(points[:, 0], 0))
    arch = -3 + ((points[:, 0] - 3) / 19) ** 2
    flesh = np.linalg.norm([across, beyond, points[:, 2] - arch], axis=0) - 15.5 + points[:, 1] / 26
    palm = _blend(_blend(reduce(np.minimum, rays), flesh, 4), wrist, 8)
    heel = _blend(
        _rod(points, (-18.5, 19, 7), (-26.5, 38, 6), 14, 14.5),
        _rod(points, (-26.5, 40, 5), (-31.5, 64, 3), 14, 11),
        2,
    )
    # The pad under the fingers carries the webs halfway up their first bones.
    knots = [(24.5, 93, 2.5), (4, 97, 1), (-15, 91.5, 2), (-31.5, 79, 4)]
    pads = reduce(np.minimum, [_rod(points, a, b, 7.5, 7.5) for a, b in pairwise(knots)])
    return _blend(_blend(palm, heel, 6), pads, 9)


def _ball_of_thumb(points: Points) -> Field:
    _, knuckle, joint, _ = THUMB.points
    thenar = _rod(points, (16, 22, 9), (29, 38, 14), 15.5, 17.5)
    adductor = _rod(points, (14, 56, 1), knuckle + np.array([-6, -2, -2]), 12, 10.5)
    web = _rod(points, (27, 72, 0), knuckle * 0.8 + joint * 0.2, 8, 6.5)
    return _blend(_blend(thenar, adductor, 8), web, 8)


def _rod(points: Points, start: ArrayLike, end: ArrayLike, first: float, last: float) -> Field:
    """Return the distance to a round-ended rod whose radius goes from `first` to `last`."""
    offset, axis = points - np.asarray(start), np.subtract(end, start)
    share = np.clip(offset @ axis / (axis @ axis), 0, 1)
    return np.linalg.norm(offset - share[:, None] * axis, axis=1) - first - share * (last - first)


def _blend(a: Field, b: Field, radius: float) -> Field:
    """Return the union of two solids, with a fillet where they meet."""
    return np.minimum(a, b) - np.maximum(radius - np.abs(a - b), 0) ** 2 / (4 * radius)
