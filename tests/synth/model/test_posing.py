"""Skinning, against poses worked out by hand and against the plain formula."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from synth.model.files import read_model
from synth.model.model import Joint, Pose
from synth.model.posing import draw_angles, limit_angles, pose_model


@pytest.fixture
def model(arm):
    return read_model(arm.save())


def posed(model, shape=None, **angles):
    values = np.array([angles.get(joint.name, 0.0) for joint in model.joints])
    return pose_model(model, model.gestures["rest"][0], values, shape)


def test_a_bent_elbow(model):
    # About (0, 1), the middle corner (1, 1) would go to (0, 2): it goes halfway.
    bent = posed(model, elbow_z=90)
    assert_allclose(bent.vertices, [(0, 0, 0), (0.5, 1.5, 0), (-1, 1, 0)], atol=1e-6)
    assert_allclose(bent.keypoints, [(0, 0, 0), (0, 1, 0)], atol=1e-6)


def test_normals_turn_with_their_bone(model):
    half = np.sqrt(0.5)
    normals = posed(model, elbow_y=90).normals
    assert_allclose(normals, [(0, 0, 1), (half, 0, half), (1, 0, 0)], atol=1e-6)


def test_the_joints_of_a_bone_act_in_order(model):
    # Rx(90) Rz(90) takes the forearm's (0, 1, 0) to (-1, 0, 0); the other order gives (0, 0, 1).
    assert_allclose(posed(model, elbow_x=90, elbow_z=90).vertices[2], (-1, 1, 0), atol=1e-6)


def test_a_scaled_bone_moves_its_child_without_scaling_it(model):
    model = replace(model, shapes={"long": np.log([(1, 3, 1), (1, 1, 1)])})
    longer = posed(model, shape=np.ones(1))
    assert_allclose(longer.vertices, [(0, 0, 0), (1, 3, 0), (0, 4, 0)], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_any_chain_equals_the_product_of_its_matrices(model, seed):
    rng = np.random.default_rng(seed)
    axes = Rotation.random(5, rng).apply([1, 0, 0])
    joints = [Joint(f"j{i}", i % 2, tuple(axes[i]), -180, 180, slides=i == 2) for i in range(5)]
    angles = rng.uniform(-170, 170, 5) * (1, 1, 0.01, 1, 1)
    model = replace(model, joints=tuple(joints))

    frames = model.skin.local.copy()
    for joint, axis, angle in zip(joints, axes, angles, strict=True):
        move = np.eye(4)
        if joint.slides:
            move[:3, 3] = axis * angle
        else:
            move[:3, :3] = Rotation.from_rotvec(axis * angle, degrees=True).as_matrix()
        frames[joint.bone] = frames[joint.bone] @ move
    frames[1] = frames[0] @ frames[1]
    matrices = (frames @ model.skin.inverse_bind)[model.skin.vertex_bones]
    blended = np.einsum("vk,vkij->vij", model.skin.vertex_weights, matrices)
    vertices = np.einsum("vij,vj->vi", blended[:, :3, :3], model.mesh.vertices) + blended[:, :3, 3]
    normals = np.linalg.inv(blended[:, :3, :3])[:, 2]  # the inverse transpose, times +Z

    result = pose_model(model, Pose(angles, np.zeros((0, 5))))
    assert_allclose(result.vertices, vertices, atol=1e-5)
    assert_allclose(result.normals, normals / np.linalg.norm(normals, axis=1)[:, None], atol=1e-5)


def test_drawn_angles_keep_their_limits_and_mimics(model):
    joints = (
        Joint("follower", 1, (1, 0, 0), -90, 90, mimic=(1, -2, 5)),
        Joint("leader", 1, (0, 0, 1), -10, 20),
    )
    model, pose = replace(model, joints=joints), Pose(np.zeros(2), 30 * np.eye(2))
    rng = np.random.default_rng(0)
    follower, leader = np.transpose([draw_angles(model, pose, rng) for _ in range(100)])
    assert (leader.min(), leader.max()) == (-10, 20)
    assert_allclose(follower, -2 * leader + 5)
    assert_allclose(draw_angles(model, pose, rng, amount=0), limit_angles(model, pose.angles))


def test_the_wrong_number_of_angles_is_refused(model):
    with pytest.raises(ValueError, match="3 joints"):
        pose_model(model, model.gestures["rest"][0], np.zeros(2))
