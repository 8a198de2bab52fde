"""URDF robots, against yourdfpy and against poses worked out by hand."""

import numpy as np
import pytest
import trimesh
import yourdfpy
from numpy.testing import assert_allclose

from synth.errors import InputError
from synth.model.files import read_model
from synth.model.posing import limit_angles, pose_model

BOX = '<visual><geometry><box size="0.1 0.2 0.3"/></geometry></visual>'
ARM = f"""
<material name="red"><color rgba="1 0 0 1"/></material>
<link name="finger"><visual><origin xyz="0.1 0 0.2" rpy="0.3 0.2 0.1"/>
  <geometry><box size="0.1 0.2 0.3"/></geometry><material name="red"/></visual></link>
<link name="base">{BOX}</link><link name="upper">{BOX}</link><link name="slider">{BOX}</link>
<link name="tool"/>
<joint name="grip" type="revolute"><parent link="slider"/><child link="finger"/>
  <origin xyz="0 0.3 0" rpy="-0.5 0.7 1.1"/><limit lower="-3" upper="3" effort="1" velocity="1"/>
  <mimic joint="reach" multiplier="2" offset="0.1"/></joint>
<joint name="swing" type="continuous"><parent link="base"/><child link="upper"/>
  <origin xyz="0 0 1"/><axis xyz="0 0 1"/></joint>
<joint name="reach" type="prismatic"><parent link="upper"/><child link="slider"/>
  <origin xyz="1 0 0"/><axis xyz="1 0 0"/><limit lower="0.25" upper="0.5" effort="1" velocity="1"/>
</joint>
<joint name="mount" type="fixed"><parent link="finger"/><child link="tool"/></joint>
"""


def write(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<?xml version="1.0"?><robot name="robot">{body}</robot>')
    return path


def link_with(shape):
    return f'<link name="base"><visual><geometry>{shape}</geometry></visual></link>'


def posed(model, swing, reach):
    angles = limit_angles(model, np.array([swing, reach, 0.0]))
    return pose_model(model, model.gestures["rest"][0], angles)


@pytest.fixture
def robot(tmp_path):
    return read_model(write(tmp_path / "arm.urdf", ARM))


def test_joints_limits_and_materials(robot):
    assert [joint.name for joint in robot.joints] == ["swing", "reach", "grip"]
    limits = [(joint.lower, joint.upper) for joint in robot.joints]
    assert_allclose(limits, [(-180, 180), (0.25, 0.5), np.degrees([-3, 3])])
    assert_allclose(robot.gestures["rest"][0].angles, [0, 0.25, np.degrees(0.6)])
    assert robot.keypoints.names == ("base", "upper", "slider", "finger")
    assert robot.mesh.materials[robot.mesh.face_material[-1]].color == pytest.approx((1, 0, 0))


def test_up_becomes_y_and_forward_z(robot):
    assert_allclose(posed(robot, 0, 0.5).keypoints[2], (0, 1, 1.5), atol=1e-9)
    # Swung to its own left, a robot that faces the camera reaches to the camera's right.
    assert_allclose(posed(robot, 90, 0.5).keypoints[2], (1.5, 1, 0), atol=1e-9)


@pytest.mark.parametrize(("swing", "reach"), [(0, 0.25), (40, 0.3), (-125, 0.5)])
def test_poses_equal_yourdfpy(robot, tmp_path, swing, reach):
    other = yourdfpy.URDF.load(str(tmp_path / "arm.urdf"))
    other.update_cfg({"swing": np.radians(swing), "reach": reach})
    expected = other.scene.to_mesh().vertices[:, [1, 2, 0]]
    gaps = np.linalg.norm(posed(robot, swing, reach).vertices[:, None] - expected, axis=2)
    assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 1e-5


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<robot ", '<robot xmlns="http://www.ros.org" '),
        ("</robot>", '<gazebo><sensor:camera name="undeclared prefix"/></gazebo></robot>'),
        ('"continuous">', '"revolute"><limit lower="-1e+16" upper="1e+16"/>'),
        ('"continuous">', '"revolute"><limit lower="-INF" upper="1.79769e+308"/>'),
        ('rpy="-0.5 0.7 1.1"', 'quat_xyzw="-0.371787 0.161766 0.548057 0.731600"'),
    ],
)
def test_other_ways_to_write_the_same_robot(robot, tmp_path, old, new):
    path = tmp_path / "arm.urdf"
    path.write_text(path.read_text().replace(old, new))
    other = read_model(path)
    assert other.joints == robot.joints
    assert_allclose(posed(other, 40, 0.3).vertices, posed(robot, 40, 0.3).vertices, atol=1e-5)


def test_a_name_means_the_robots_material_before_a_visuals(tmp_path):
    blue = '<material name="red"><color rgba="0 0 1 1"/></material></visual>'
    body = ARM.replace(BOX, BOX.replace("</visual>", blue))
    mesh = read_model(write(tmp_path / "arm.urdf", body)).mesh
    colors = [mesh.materials[index].color for index in mesh.face_material[[0, -1]]]
    assert_allclose(colors, [(0, 0, 1), (1, 0, 0)], atol=1e-6)


def test_a_chain_of_mimics(tmp_path):
    mimic = '<mimic joint="grip" multiplier="-3" offset="1"/>'
    body = ARM.replace('"mount" type="fixed">', f'"mount" type="continuous">{mimic}')
    model = read_model(write(tmp_path / "arm.urdf", body))
    assert limit_angles(model, np.array([0, 0.5, 0, 0]))[3] == pytest.approx(
        np.degrees(1 - 3 * 1.1)
    )


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ('<box size="1 2 3"/>', (2, 3, 1)),
        ('<cylinder radius="1" length="5"/>', (2, 5, 2)),
        ('<sphere radius="2"/>', (4, 4, 4)),
        ('<capsule radius="1" length="3"/>', (2, 5, 2)),
    ],
)
def test_primitives(tmp_path, shape, size):
    model = read_model(write(tmp_path / "one.urdf", link_with(shape)))
    assert_allclose(np.ptp(model.mesh.vertices, axis=0), size, rtol=0.02)


@pytest.mark.parametrize(
    ("urdf", "reference", "marked"),
    [
        ("kit/a.urdf", "meshes/box.stl", False),
        ("kit/a.urdf", "package://named_otherwise/meshes/box.stl", False),
        ("kit/a.urdf", "package://meshes/box.stl", False),
        ("kit/urdf/a.urdf", "../meshes/box.stl", False),
        ("kit/urdf/a.urdf", "package://kit/meshes/box.stl", False),
        ("kit/robots/a.urdf", "../meshes/box.stl", False),
        ("kit/robots/a.urdf", "package://kit/meshes/box.stl", False),
        ("kit/robots/v2/a.urdf", "package://kit/meshes/box.stl", True),
        ("a.urdf", "package://kit/meshes/box.stl", False),
    ],
)
def test_meshes_are_found_in_the_package_and_scaled(tmp_path, urdf, reference, marked):
    (tmp_path / "kit/meshes").mkdir(parents=True)
    trimesh.creation.box().export(tmp_path / "kit/meshes/box.stl")
    if marked:
        (tmp_path / "kit/package.xml").touch()
    path = write(tmp_path / urdf, link_with(f'<mesh filename="{reference}" scale="1 -2 3"/>'))
    mesh = read_model(path).mesh
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume == pytest.approx(6)


@pytest.mark.parametrize(
    "reference",
    ["../../other/box.stl", "package://other/box.stl", "package://kit/../other/box.stl"],
)
def test_another_package_needs_leave(tmp_path, reference):
    path = write(tmp_path / "kit/urdf/a.urdf", link_with(f'<mesh filename="{reference}"/>'))
    (tmp_path / "other").mkdir()
    trimesh.creation.box().export(tmp_path / "other/box.stl")
    with pytest.raises(InputError, match="outside the model's folder"):
        read_model(path)
    assert len(read_model(path, allow_outside=True).mesh.faces) == 12


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('<child link="upper"/>', '<child link="uper"/>', 'no link "uper". Did you mean "upper"'),
        ('<child link="tool"/>', '<child link="upper"/>', "two joints"),
        ('<parent link="base"/>', '<parent link="tool"/>', "not joined"),
        ('<link name="tool"/>', '<link name="base"/>', 'two links named "base"'),
        ('joint="reach"', 'joint="raech"', 'mimics "raech".*Did you mean "reach"'),
        ('joint="reach"', 'joint="grip"', "mimicking itself"),
        ('"continuous"', '"revolute"', "no <limit>"),
        ('"continuous"', '"ball"', 'no type "ball"'),
        ('lower="0.25"', 'lower="9"', "lower limit above"),
        ('axis xyz="0 0 1"', 'axis xyz="0 0 0"', "zero axis"),
        ('rpy="-0.5 0.7 1.1"', 'quat_xyzw="0 0 0 0"', "zero quat_xyzw"),
        ('<link name="tool"/>', '<xacro:tool name="tool"/>', "xacro macros"),
        ('xyz="0 0.3 0"', 'xyz="0 nan 0"', "3 finite"),
        ('xyz="0 0.3 0"', 'xyz="0 ${reach} 0"', "xacro"),
        ('<box size="0.1 0.2 0.3"/>', '<mesh filename="lost.stl"/>', '"lost.stl" is missing'),
        ('<color rgba="1 0 0 1"/>', '<texture filename="lost.png"/>', '"lost.png" is missing'),
        ("</joint>", "", "not well-formed"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"arm.urdf: .*{message}"):
        read_model(write(tmp_path / "arm.urdf", ARM.replace(old, new)))


def test_entities_are_never_expanded(tmp_path):
    path = tmp_path / "a.urdf"
    path.write_text(f'<!DOCTYPE robot [<!ENTITY a "b">]><robot name="&a;">{ARM}</robot>')
    with pytest.raises(InputError, match="DOCTYPE"):
        read_model(path)
