import numpy as np
import pytest

from synth.model.posing import pose_model


def place(hand, keypoint, shape=None, **angles):
    values = np.array([angles.get(joint.name, 0.0) for joint in hand.joints])
    sizes = np.array([2.0 * (name == shape) for name in hand.shapes])
    posed = pose_model(hand, hand.gestures["open"][0], values, sizes)
    return posed.keypoints[hand.keypoints.names.index(keypoint)]


def test_there_are_21_keypoints_linked_in_a_tree(hand):
    assert len(set(hand.keypoints.names)) == 21
    assert sorted(end for _, end in hand.keypoints.links) == list(range(1, 21))


@pytest.mark.parametrize("finger", ["index", "middle", "ring", "little"])
def test_a_finger_points_up_curls_forward_and_spreads_toward_the_thumb(hand, finger):
    def direction(**angles):
        way = place(hand, f"{finger}_tip", **angles) - place(hand, f"{finger}_mcp", **angles)
        return way / np.linalg.norm(way)

    np.testing.assert_allclose(direction(), (0, 1, 0), atol=1e-6)
    np.testing.assert_allclose(direction(**{f"{finger}_mcp": 90}), (0, 0, 1), atol=0.13)
    np.testing.assert_allclose(direction(**{f"{finger}_spread": 30}), (0.5, 0.866, 0), atol=1e-3)


def test_the_thumb_swings_out_and_forward_and_twists_in_place(hand):
    rest = place(hand, "thumb_mcp")
    out, forward = (
        place(hand, "thumb_mcp", thumb_out=20),
        place(hand, "thumb_mcp", thumb_forward=20),
    )
    assert out[0] > rest[0] + 0.005 and out[2] == pytest.approx(rest[2])
    assert forward[2] > rest[2] + 0.005
    np.testing.assert_allclose(place(hand, "thumb_mcp", thumb_twist=30), rest, atol=1e-9)


def test_the_wrist_moves_the_forearm_and_leaves_the_palm(hand):
    pose = hand.gestures["open"][0]
    bent = pose.angles + [40 * (joint.name == "wrist_flex") for joint in hand.joints]
    moved = pose_model(hand, pose, bent).vertices - pose_model(hand, pose).vertices
    assert np.abs(moved[hand.limb < -0.02]).max() < 1e-6
    assert moved[hand.limb > 0.2, 2].min() > 0.1


def test_shapes_change_what_they_name_and_no_more(hand):
    assert place(hand, "middle_tip", "finger_length")[1] > place(hand, "middle_tip")[1] + 0.008
    np.testing.assert_allclose(
        place(hand, "middle_mcp", "finger_length"), place(hand, "middle_mcp")
    )
    wide, usual = place(hand, "little_tip", "palm_width"), place(hand, "little_tip")
    assert wide[0] < usual[0] - 0.002 and wide[1] == pytest.approx(usual[1])
    np.testing.assert_allclose(place(hand, "little_tip", "finger_thickness"), usual, atol=1e-9)
