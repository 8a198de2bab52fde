from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from synth.errors import InputError
from synth.hand.gestures import GestureTable, add_gestures, shipped_gestures
from synth.model.model import Joint
from synth.model.posing import draw_angles, pose_model

# Which of index, middle, ring and little stand up.
RAISED = {
    "open": "1111",
    "fist": "0000",
    "point": "1000",
    "victory": "1100",
    "thumb": "0000",
    "flat": "1111",
    "sign-a": "0000",
    "sign-y": "0001",
    "sign-l": "1000",
}


def instances(hand, gesture, count=30):
    """Return (any, 5, 4, 3) points of the digits, for random instances of every pose."""
    rng = np.random.default_rng(0)
    poses = hand.gestures[gesture] * count
    points = [pose_model(hand, pose, draw_angles(hand, pose, rng)).keypoints for pose in poses]
    return np.array(points)[:, 1:].reshape(-1, 5, 4, 3)


def with_gesture(model, **table):
    return add_gestures(model, {"mine": GestureTable(**table)}, "my.toml").gestures["mine"]


def column(hand, name):
    return [joint.name for joint in hand.joints].index(name)


def test_all_nine_are_shipped(hand):
    assert list(hand.gestures) == list(RAISED)


def test_the_default_hand_holds_them_as_written(hand):
    written = add_gestures(hand, shipped_gestures(), "gestures.toml").gestures["fist"][0]
    np.testing.assert_array_equal(hand.gestures["fist"][0].angles, written.angles)


@pytest.mark.parametrize("gesture", RAISED)
def test_variation_never_changes_which_fingers_are_up(hand, gesture):
    points = instances(hand, gesture)
    up = points[:, 1:, 3, 1] > points[:, 1:, 0, 1] + 0.03
    assert (up == [digit == "1" for digit in RAISED[gesture]]).all()


@pytest.mark.parametrize(
    ("tucked", "out"), [("point", "sign-l"), ("fist", "sign-a"), ("fist", "thumb")]
)
def test_the_thumb_tells_gestures_apart(hand, tucked, out):
    inner, outer = (instances(hand, gesture)[:, 0, 3, 0] for gesture in (tucked, out))
    assert np.percentile(inner, 98) < np.percentile(outer, 2)


def test_the_spread_tells_open_from_flat(hand):
    flat, spread = (-np.diff(instances(hand, name)[:, [1, 4], 3, 0]) for name in ("flat", "open"))
    assert np.percentile(flat, 99) < np.percentile(spread, 1)


def test_a_thumb_up_points_up_in_every_pose(hand):
    for pose in hand.gestures["thumb"]:
        turn = Rotation.from_euler("yxz", pose.view, degrees=True)
        knuckle, tip = turn.apply(pose_model(hand, pose).keypoints[[2, 4]])
        assert (tip - knuckle)[1] > 0.85 * np.linalg.norm(tip - knuckle)


@pytest.mark.parametrize("gesture", RAISED)
def test_digits_seldom_pass_through_each_other(hand, gesture):
    points = instances(hand, gesture, count=8)
    axes = np.linspace(points[:, :, 1:3], points[:, :, 2:], 6, endpoint=False, axis=3)
    axes = axes.reshape(len(points), 5, -1, 3)
    gaps = [min(cdist(a, b).min() for a, b in combinations(digits, 2)) for digits in axes]
    # Axes are about 16 mm apart when fingers touch; flesh gives a little.
    assert np.percentile(gaps, 10) > 0.008


def test_like_keeps_every_pose_and_changes_only_what_is_set(hand):
    rock = with_gesture(hand, like="fist", angles={"index_mcp": 0, "little": [1, 2, 3]})
    changed = [column(hand, n) for n in ("index_mcp", "little_mcp", "little_pip", "little_dip")]
    for mine, fist in zip(rock, hand.gestures["fist"], strict=True):
        assert mine.angles[changed].tolist() == [0, 1, 2, 3]
        np.testing.assert_array_equal(
            np.delete(mine.angles, changed), np.delete(fist.angles, changed)
        )
        np.testing.assert_array_equal(mine.modes, fist.modes)
        assert (mine.view, mine.weight) == (fist.view, fist.weight)


@pytest.mark.parametrize("view", [(0, 22, -106), (40, 0, 0), (180, 0, -74)])
def test_a_new_view_turns_all_the_poses_together(hand, view):
    def turns(poses):
        return Rotation.from_euler("yxz", [pose.view for pose in poses], degrees=True)

    new, old = turns(with_gesture(hand, like="thumb", view=view)), turns(hand.gestures["thumb"])
    assert new[0].approx_equal(Rotation.from_euler("yxz", view, degrees=True), atol=1e-6)
    assert (new[0].inv() * new).approx_equal(old[0].inv() * old, atol=1e-6).all()


def test_spread_replaces_the_variation_of_a_joint(hand):
    pose, *_ = with_gesture(hand, like="open", spread={"index_mcp": 3, "wrist_flex": 0})
    deviations = np.linalg.norm(pose.modes, axis=0)
    assert deviations[[column(hand, "index_mcp"), column(hand, "wrist_flex")]].tolist() == [3, 0]
    assert deviations[column(hand, "middle_mcp")] > 0


@pytest.fixture
def robot(hand):
    joints = (
        Joint("joint_0.0", 1, (1, 0, 0), 15, 80),
        Joint("slide", 2, (0, 1, 0), 0, 0.04, slides=True),
        Joint("twin", 3, (0, 1, 0), 0, 0.04, slides=True, mimic=(1, 1, 0)),
    )
    return replace(hand, name="arm", kind="robot", joints=joints, gestures={})


def test_any_model_is_posed_by_joint_name_from_within_its_limits(robot):
    (pose,) = with_gesture(robot, angles={"slide": 0.03})
    assert pose.angles[:2].tolist() == [15, 0.03]
    assert 0 < np.linalg.norm(pose.modes, axis=0)[1] < 0.004
    with pytest.raises(InputError, match='Move "slide" instead'):
        with_gesture(robot, angles={"twin": 0.01})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"angles": {"indx_mcp": 0}}, 'moves joint "indx_mcp", .* Did you mean "index_mcp"'),
        ({"spread": {"indx_mcp": 1}}, 'Did you mean "index_mcp"'),
        ({"angles": {"index_pip": 170}}, '"index_pip" to 170, .* from -8 to 115'),
        ({"angles": {"index": [0] * 5}}, 'lists 5 angles for "index"'),
        ({"like": "first"}, 'is like "first", .* Did you mean "fist"'),
    ],
)
def test_mistakes_name_the_file_the_cause_and_the_way_out(hand, table, message):
    with pytest.raises(InputError, match=f'^my.toml: gesture "mine" .*{message}'):
        with_gesture(hand, **table)


@pytest.mark.parametrize("table", [{"angle": {}}, {"angles": {"index_mcp": float("nan")}}])
def test_a_malformed_table_is_refused(table):
    with pytest.raises(ValidationError):
        GestureTable(**table)
