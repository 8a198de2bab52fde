"""URDF robots: links become bones, and joints keep their names, limits and mimics."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from synth.errors import InputError, suggest
from synth.model.folder import Folder
from synth.model.limits import MAX_BONES, MAX_COORDINATE, check_limit
from synth.model.meshes import join_meshes, transform_mesh
from synth.model.model import Joint, Model, Pose, Skin
from synth.model.posing import limit_angles
from synth.model.rigid import REST, box_keypoints
from synth.model.skeleton import bone_keypoints
from synth.model.urdf_visuals import Visuals
from synth.model.urdf_xml import numbers, origin, parse, required

JOINT_SPREAD = 0.02  # the standard deviation of each joint about a pose, as a share of its range

# ROS has X forward, Y to the left and Z up. We have Z forward, X to the left and Y up.
_FROM_ROS = np.eye(4)[[1, 2, 0, 3]]
_MOVING = ("revolute", "continuous", "prismatic")
_HELD = ("fixed", "floating", "planar")  # The last two place a robot in its world: ours to do.


def read_urdf(path: Path, folder: Folder) -> Model:
    """Return the robot with its visuals, upright and facing +Z."""
    robot = parse(path, folder)
    links = _by_name(robot, "link")
    check_limit(len(links), MAX_BONES, "links", "Remove those that it does not need.")
    above = _parents_first(links, _by_name(robot, "joint"))
    bones = {name: bone for bone, name in enumerate(above)}
    parents = [-1 if joint is None else bones[_end(joint, "parent")] for joint in above.values()]
    local = np.array([_FROM_ROS if joint is None else origin(joint) for joint in above.values()])
    world = local.copy()
    for bone, parent in enumerate(parents[1:], start=1):
        world[bone] = world[parent] @ local[bone]

    visuals = Visuals(robot, path, folder)
    parts = [
        (bone, transform_mesh(mesh, world[bone]))
        for name, bone in bones.items()
        for mesh in visuals.of(links[name])
    ]
    mesh = join_meshes([part for _, part in parts])
    carriers = np.concatenate([np.full((len(m.vertices), 1), b, np.int32) for b, m in parts])
    skin = Skin(
        names=tuple(bones),
        parents=np.array(parents, np.int32),
        local=local,
        inverse_bind=np.linalg.inv(world),
        vertex_bones=carriers,
        vertex_weights=np.ones(carriers.shape, np.float32),
    )
    joints = _joints([joint for joint in above.values() if joint is not None], bones)
    # Virtual links with nothing to see, such as a tool frame, make no keypoint.
    marked = sorted({bone for bone, _ in parts} | {joint.bone for joint in joints})
    keypoints = bone_keypoints(skin, marked) if joints else box_keypoints(mesh)
    model = Model(path.stem, "robot", mesh, skin, joints, keypoints, {})
    rest = Pose(limit_angles(model, np.zeros(len(joints))), _spread(joints))
    return replace(model, gestures={REST: (rest,)})


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        if found.setdefault(name := required(element, "name"), element) is not element:
            raise InputError(f'has two {tag}s named "{name}". Rename one.')
    return found


def _end(joint: Element, which: str) -> str:
    if (element := joint.find(which)) is None:
        raise InputError(f'joint "{joint.get("name")}" has no <{which}>. Add one.')
    return required(element, "link")


def _parents_first(
    links: Mapping[str, Element], joints: Mapping[str, Element]
) -> dict[str, Element | None]:
    """Return each link's name and the joint above it, from the root down."""
    below, carried = defaultdict(list), set()
    for name, joint in joints.items():
        parent, child = _end(joint, "parent"), _end(joint, "child")
        for link in (parent, child):
            if link not in links:
                raise InputError(f'joint "{name}" has no link "{link}". {suggest(link, links)}')
        if child in carried:
            raise InputError(f'link "{child}" hangs from two joints. Remove one.')
        carried.add(child)
        below[parent].append((child, joint))

    roots = [link for link in links if link not in carried]
    stack: list[tuple[str, Element | None]] = [(root, None) for root in roots[:1]]
    above: dict[str, Element | None] = {}
    while stack:
        link, above[link] = stack.pop()
        stack.extend(reversed(below[link]))
    if stray := [link for link in links if link not in above]:
        raise InputError(f'link "{stray[0]}" is not joined to the root link. Make one tree.')
    return above


def _joints(elements: list[Element], bones: Mapping[str, int]) -> tuple[Joint, ...]:
    for element in elements:
        if (kind := required(element, "type")) not in _MOVING + _HELD:
            choices = suggest(kind, _MOVING + _HELD)
            raise InputError(f'joint "{element.get("name")}" has no type "{kind}". {choices}')
    moving = {required(e, "name"): e for e in elements if e.get("type") in _MOVING}
    return tuple(_joint(name, moving, bones) for name in moving)


def _joint(name: str, moving: Mapping[str, Element], bones: Mapping[str, int]) -> Joint:
    element = moving[name]
    axis: NDArray[np.float64] = numbers(element.find("axis"), "xyz", (1, 0, 0))
    if not axis.any():
        raise InputError(f'joint "{name}" has a zero axis. Give it a direction.')
    if _is_endless(element):
        lower, upper = -180.0, 180.0
    elif (limit := element.find("limit")) is None:
        raise InputError(f'joint "{name}" has no <limit>. Add one, or make it continuous.')
    else:
        lower, upper = (float(numbers(limit, end, (0,))[0]) for end in ("lower", "upper"))
        lower, upper = lower * _unit(element), upper * _unit(element)
    if lower > upper:
        raise InputError(f'joint "{name}" has its lower limit above its upper. Swap them.')
    x, y, z = (axis / math.hypot(*axis)).tolist()
    slides = element.get("type") == "prismatic"
    bone = bones[_end(element, "child")]
    return Joint(name, bone, (x, y, z), lower, upper, slides, _mimic(name, moving))


def _is_endless(joint: Element) -> bool:
    """Tell whether a joint turns freely. Gazebo's wheels are revolute, with limits of ±1e16."""
    if joint.get("type") != "revolute" or (limit := joint.find("limit")) is None:
        return joint.get("type") == "continuous"
    try:
        lower, upper = float(limit.get("lower", 0)), float(limit.get("upper", 0))
    except ValueError:  # `numbers` will say why.
        return False
    return lower <= -MAX_COORDINATE and upper >= MAX_COORDINATE


def _mimic(name: str, moving: Mapping[str, Element]) -> tuple[int, float, float] | None:
    """Return how a joint follows the free joint at the head of its chain, in our units."""
    leader, multiplier, offset, seen = name, 1.0, 0.0, {name}
    while (mimic := moving[leader].find("mimic")) is not None:
        leader = required(mimic, "joint")
        if leader not in moving:
            choices = suggest(leader, moving)
            raise InputError(f'joint "{name}" mimics "{leader}", no moving joint. {choices}')
        if leader in seen:
            raise InputError(f'joint "{name}" ends up mimicking itself. Let one joint lead.')
        seen.add(leader)
        offset += multiplier * float(numbers(mimic, "offset", (0,))[0])
        multiplier *= float(numbers(mimic, "multiplier", (1,))[0])
    if leader == name:
        return None
    own, leaders = _unit(moving[name]), _unit(moving[leader])
    return list(moving).index(leader), multiplier * own / leaders, offset * own


def _unit(joint: Element) -> float:
    """Return our units in one of the file's: metres stay, and radians become degrees."""
    return 1.0 if joint.get("type") == "prismatic" else math.degrees(1)


def _spread(joints: tuple[Joint, ...]) -> NDArray[np.float64]:
    # Half a turn at most: an arm's joints may have two turns of range, yet stand still.
    ranges = [j.upper - j.lower if j.slides else min(j.upper - j.lower, 180) for j in joints]
    free = np.array([joint.mimic is None for joint in joints], np.bool_)
    return JOINT_SPREAD * np.diag(ranges)[free]
