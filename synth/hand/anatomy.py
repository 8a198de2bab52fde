"""The skeleton that every hand is given: its bones, joints, keypoints and shape parameters.

Everything is in the hand frame: a right hand in metres, wrist at the origin, fingers along +Y, palm
toward +Z. A bone's own +Y runs along it and its +Z leaves by the pad, so it curls about +X.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from synth.model.model import Joint, Keypoints, Skin

DIGITS = ("thumb", "index", "middle", "ring", "little")
FINGERS = DIGITS[1:]
HAND_LENGTH = 0.186  # wrist crease to the tip of the middle finger

# "wrist" carries the palm, and "arch" the little finger's side of it, which cups.
BONES = ("wrist", "forearm", "arch", *(f"{digit}_{n}" for digit in DIGITS for n in (1, 2, 3)))
PALM, FOREARM, ARCH = range(3)
DIGIT_BONES = np.arange(3, len(BONES)).reshape(5, 3)
PARENTS = np.array([-1, PALM, PALM, *range(2, len(BONES) - 1)], np.int32)
PARENTS[DIGIT_BONES[:, 0]] = PALM, PALM, PALM, ARCH, ARCH

# With its joints at zero a finger points along +Y. The thumb is turned by these angles instead.
_THUMB_OUT, _THUMB_FORWARD, _THUMB_TWIST = 30.0, 20.0, 60.0

# Fingers curl toward the base of the thumb, not in parallel: degrees that each hinge is skewed.
_HINGE_SKEW = {"index": -3.5, "middle": -1.0, "ring": 1.0, "little": 4.0}
_SPREAD_LIMITS = {"index": (-15, 30), "middle": (-22, 20), "ring": (-28, 15), "little": (-45, 18)}


def thumb_frame(out: float = 0, forward: float = 0, twist: float = 0) -> Rotation:
    """Return the turn of the thumb's first bone at these angles of its three joints."""
    angles = -_THUMB_OUT - out, _THUMB_FORWARD + forward, -_THUMB_TWIST - twist
    return Rotation.from_euler("ZXY", angles, degrees=True)


def joints() -> tuple[Joint, ...]:
    """Return the 25 joints. Positive angles curl toward the palm, or spread toward the thumb."""
    into_thumb = thumb_frame().inv()
    out = into_thumb.apply([0, 0, -1])
    forward = Rotation.from_euler("Y", _THUMB_TWIST, degrees=True).apply([1, 0, 0])
    base, middle, end = DIGIT_BONES[0]
    rows = [
        # The palm is the root, so the forearm turns the opposite way.
        ("wrist_flex", FOREARM, (-1, 0, 0), -75, 70),
        ("wrist_tilt", FOREARM, (0, 0, 1), -40, 30),
        ("palm_cup", ARCH, (0, 1, 0), -5, 25),
        ("thumb_out", base, out, -45, 35),
        ("thumb_forward", base, forward, -25, 40),
        ("thumb_twist", base, (0, -1, 0), -35, 50),
        ("thumb_mcp", middle, (1, 0, 0), -30, 75),
        ("thumb_ip", end, (1, 0, 0), -45, 90),
        ("thumb_spread", middle, (0, 0, -1), -25, 25),
    ]
    for finger, (base, middle, end) in zip(FINGERS, DIGIT_BONES[1:], strict=True):
        skew = np.radians(_HINGE_SKEW[finger])
        hinge = (np.cos(skew), np.sin(skew), 0)
        rows += [
            (f"{finger}_mcp", base, hinge, -30, 100),
            (f"{finger}_pip", middle, hinge, -8, 115),
            (f"{finger}_dip", end, hinge, -12, 90),
            (f"{finger}_spread", base, (0, 0, -1), *_SPREAD_LIMITS[finger]),
        ]
    return tuple(
        Joint(name, int(bone), (float(x), float(y), float(z)), float(lower), float(upper))
        for name, bone, (x, y, z), lower, upper in rows
    )


def skeleton(
    points: NDArray[np.float64], frames: NDArray[np.float64], weights: NDArray[np.floating]
) -> Skin:
    """Return the skin of a hand that was modelled in any pose.

    Parameters
    ----------
    points
        (5, 4, 3): each digit's three joints and its tip, as modelled.
    frames
        (5, 3, 3, 3): the axes of each digit's bones, in columns, as modelled.
    weights
        (n, bones): each bone's share of each vertex.
    """
    bind = np.tile(np.eye(4), (len(BONES), 1, 1))
    bind[ARCH, :3, 3] = points[2, 0] * (1, 0, 1)
    bind[DIGIT_BONES, :3, :3] = frames
    bind[DIGIT_BONES, :3, 3] = points[:, :3]
    inverse_bind = np.linalg.inv(bind).astype(np.float64)
    local = inverse_bind[np.maximum(PARENTS, 0)] @ bind
    local[:, :3, :3] = np.eye(3)
    local[DIGIT_BONES[0, 0], :3, :3] = thumb_frame().as_matrix()

    strongest = np.argsort(-weights, axis=1, kind="stable")[:, :4]
    shares = np.take_along_axis(weights, strongest, axis=1)
    shares = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
    return Skin(BONES, PARENTS, local, inverse_bind, strongest.astype(np.int32), shares)


def keypoints(points: NDArray[np.float64]) -> Keypoints:
    """Return the 21 keypoints, in MediaPipe's order, from each digit's (5, 4, 3) points."""
    names = ["wrist", "thumb_cmc", "thumb_mcp", "thumb_ip", "thumb_tip"]
    names += [f"{finger}_{place}" for finger in FINGERS for place in ("mcp", "pip", "dip", "tip")]
    bones = np.append(PALM, DIGIT_BONES[:, [0, 1, 2, 2]]).astype(np.int32)
    links = [link for n in range(1, 21, 4) for link in pairwise([0, *range(n, n + 4)])]
    positions = np.vstack([np.zeros(3), points.reshape(-1, 3)])
    return Keypoints(tuple(names), bones, positions, tuple(links))


def shapes() -> dict[str, NDArray[np.float64]]:
    """Return how hands differ: each bone's log scale at one standard deviation."""
    fingers, thumb, palm = DIGIT_BONES[1:].ravel(), DIGIT_BONES[0], [PALM, ARCH]
    changes: dict[str, list[tuple[ArrayLike, ArrayLike]]] = {
        "finger_length": [(fingers, (0, 0.055, 0)), (thumb, (0, 0.025, 0))],
        "finger_thickness": [(fingers, (0.04, 0, 0.055)), (thumb[1:], (0.05, 0, 0.05))],
        "palm_width": [
            (palm, (0.055, 0, 0)),
            (fingers, (0.045, 0, 0.02)),
            ([FOREARM], (0.035, 0, 0)),
        ],
        "palm_length": [(palm, (0, 0.045, 0)), (thumb[:1], (0, 0.045, 0))],
        "thumb_length": [(thumb[1:], (0, 0.055, 0))],
        "little_length": [(DIGIT_BONES[4], (0, 0.045, 0))],
        "index_to_ring": [(DIGIT_BONES[1], (0, 0.018, 0)), (DIGIT_BONES[3], (0, -0.018, 0))],
        "forearm_thickness": [([FOREARM], (0.06, 0, 0.07))],
        "plumpness": [
            (palm, (0.025, 0, 0.08)),
            ([FOREARM], (0.05, 0, 0.07)),
            (DIGIT_BONES[:, 0], (0.045, -0.01, 0.07)),
            (DIGIT_BONES[:, 1:].ravel(), (0.04, -0.01, 0.04)),
        ],
    }
    scales = {name: np.zeros((len(BONES), 3)) for name in changes}
    for name, parts in changes.items():
        for bones, scale in parts:
            scales[name][np.asarray(bones)] = scale
    return scales


def ramp(
    value: NDArray[np.floating],
    start: float | NDArray[np.floating],
    end: float | NDArray[np.floating],
) -> NDArray[np.float64]:
    """Return a smooth step from 0 at `start` to 1 at `end`, which may be the smaller."""
    t = np.clip((value - start) / (end - start), 0, 1, dtype=np.float64)
    return t * t * (3 - 2 * t)
