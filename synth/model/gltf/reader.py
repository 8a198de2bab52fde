"""A glTF file's default scene as one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from synth.model.folder import Folder
from synth.model.gltf import schema
from synth.model.gltf.animations import Frame, sample_animation
from synth.model.gltf.bones import Bones
from synth.model.gltf.document import Document, pick
from synth.model.gltf.materials import Materials
from synth.model.gltf.nodes import Hierarchy, compose, read_hierarchy
from synth.model.gltf.primitives import PrimitiveReader, count_triangles
from synth.model.limits import MAX_CHANNELS, MAX_PARTS, check_limit, check_triangles
from synth.model.meshes import check_coordinates, join_meshes, transform_mesh
from synth.model.model import Joint, Mesh, Model, Pose, Skin
from synth.model.rigid import REST, box_keypoints, rigid_model
from synth.model.skeleton import bone_keypoints, distinct_names

JOINT_SPREAD = 3.0  # degrees: the standard deviation of each joint about a pose
_MOST_VARIED = 200  # joints; a rig with more has them in its face, hair and clothes
_AXES = {"x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": (0.0, 0.0, 1.0)}


@dataclass(frozen=True, eq=False)
class _Part:
    """One primitive of one node, in the mesh frame."""

    node: int
    reader: PrimitiveReader
    to_mesh: NDArray[np.float64]
    mesh: Mesh
    bones: NDArray[np.int32]
    weights: NDArray[np.float32]


def read_gltf(path: Path, folder: Folder) -> Model:
    """Return the file's default scene: rigid if it has neither skins nor animations."""
    document = Document(path, folder)
    gltf, materials = document.gltf, Materials(document)
    hierarchy = read_hierarchy(gltf)
    instances = _instances(gltf, hierarchy)
    skins = {index for node, _ in instances if (index := gltf.nodes[node].skin) is not None}
    if not instances or not (skins or gltf.animations):
        meshes = [
            transform_mesh(
                PrimitiveReader(document, primitive).mesh(materials, _morph_weights(gltf, node)),
                hierarchy.world[node],
            )
            for node, primitive in instances
        ]
        return rigid_model(path.stem, join_meshes(meshes))

    joint_nodes = {node for i in skins for node in pick(gltf.skins, i, "skin").joints}
    for node in joint_nodes:
        pick(gltf.nodes, node, "node")
    loose = {
        n for n, p in instances if gltf.nodes[n].skin is None or "JOINTS_0" not in p.attributes
    }
    bones = Bones(document, hierarchy, joint_nodes | loose)
    for number in sorted(skins):
        bones.bind_skin(number)
    parts = [_read_part(document, materials, bones, *instance) for instance in instances]
    mesh = join_meshes([part.mesh for part in parts])
    skin = bones.skin([part.bones for part in parts], [part.weights for part in parts])

    jointed = sorted(bones.of_node[node] for node in joint_nodes)
    joints = _ball_joints(skin, jointed)
    keypoints = bone_keypoints(skin, jointed) if jointed else box_keypoints(mesh)
    rest = Pose(np.zeros(len(joints)), _spread(skin, joints))
    gestures = _gestures(document, bones, skin, parts, rest)
    return Model(path.stem, "skinned", mesh, skin, joints, keypoints, gestures)


def _instances(gltf: schema.Gltf, hierarchy: Hierarchy) -> list[tuple[int, schema.Primitive]]:
    """Return each (node, primitive) that draws triangles, having checked the limits."""
    instances, parts, triangles = [], 0, 0
    for node in hierarchy.shown:
        if (mesh := gltf.nodes[node].mesh) is None:
            continue
        primitives = pick(gltf.meshes, mesh, "mesh").primitives
        check_limit(parts := parts + len(primitives), MAX_PARTS, "parts", "Join its meshes.")
        for primitive in primitives:
            if count := count_triangles(gltf, primitive):
                check_triangles(triangles := triangles + count)
                instances.append((node, primitive))
    return instances


def _morph_weights(gltf: schema.Gltf, index: int) -> Sequence[float]:
    node = gltf.nodes[index]
    return node.weights or (() if node.mesh is None else gltf.meshes[node.mesh].weights)


def _read_part(
    document: Document, materials: Materials, bones: Bones, node: int, primitive: schema.Primitive
) -> _Part:
    gltf, reader = document.gltf, PrimitiveReader(document, primitive)
    mesh = reader.mesh(materials, _morph_weights(gltf, node))
    skin = gltf.nodes[node].skin
    if skin is not None and (influences := reader.influences(len(gltf.skins[skin].joints))):
        # The specification has a skinned mesh ignore its own node's transform.
        to_mesh, skin_bones = bones.bind_skin(skin)
        carriers, weights = skin_bones[influences.joints], influences.weights
    else:
        to_mesh, bone = bones.bind_node(node)
        carriers = np.full((len(mesh.vertices), 1), bone, np.int32)
        weights = np.ones(carriers.shape, np.float32)
    return _Part(node, reader, to_mesh, transform_mesh(mesh, to_mesh), carriers, weights)


def _ball_joints(skin: Skin, jointed: Sequence[int]) -> tuple[Joint, ...]:
    """Let each bone turn about its own axes: glTF has no hinges and no limits.

    A lone root gets no joints, since they would only turn the whole model.
    """
    roots = [bone for bone in jointed if skin.parents[bone] not in jointed]
    return tuple(
        Joint(f"{skin.names[bone]}_{letter}", bone, axis, -180.0, 180.0)
        for bone in jointed
        if [bone] != roots
        for letter, axis in _AXES.items()
    )


def _spread(skin: Skin, joints: Sequence[Joint]) -> NDArray[np.float64]:
    """Return a pose's modes: the joints nearest the root, each moving by itself."""
    depths = np.zeros(len(skin.parents), np.int32)
    for bone in np.flatnonzero(skin.parents >= 0):
        depths[bone] = depths[skin.parents[bone]] + 1
    varied = np.argsort([depths[joint.bone] for joint in joints], kind="stable")[:_MOST_VARIED]
    return JOINT_SPREAD * (varied[:, None] == np.arange(len(joints)))


def _gestures(
    document: Document, bones: Bones, skin: Skin, parts: Sequence[_Part], rest: Pose
) -> dict[str, tuple[Pose, ...]]:
    """Return the rest pose, then a gesture for each animation, with its frames as the poses."""
    animations = document.gltf.animations
    channels = sum(len(animation.channels) for animation in animations)
    check_limit(channels, MAX_CHANNELS, "animation channels", "Export fewer animations.")
    names = [animation.name or f"animation{i}" for i, animation in enumerate(animations)]
    gestures: dict[str, tuple[Pose, ...]] = {REST: (rest,)}
    for name, animation in zip(distinct_names(names), animations, strict=True):
        if frames := sample_animation(document, animation):
            gestures[name] = tuple(
                replace(
                    rest,
                    local=_animated_local(document, bones, skin, frame),
                    offsets=_animated_offsets(document, parts, frame),
                )
                for frame in frames
            )
    return gestures


def _animated_local(
    document: Document, bones: Bones, skin: Skin, frame: Frame
) -> NDArray[np.float64]:
    document.spend(skin.local.size)
    local = skin.local.copy()
    for index, values in frame.items():
        if index in bones.of_node and values.keys() != {"weights"}:
            node = document.gltf.nodes[index]
            local[bones.of_node[index]] = compose(
                values.get("translation", node.translation),
                values.get("rotation", node.rotation),
                values.get("scale", node.scale),
            )
    return local


def _animated_offsets(
    document: Document, parts: Sequence[_Part], frame: Frame
) -> NDArray[np.float32] | None:
    if not any("weights" in values for values in frame.values()):
        return None
    offsets = []
    for part in parts:
        document.spend(part.mesh.vertices.size)
        resting = _morph_weights(document.gltf, part.node)
        weights = list(frame.get(part.node, {}).get("weights", resting))
        change = part.reader.morph(weights) - part.reader.morph(resting)
        offsets.append(change @ part.to_mesh[:3, :3].T)
    moved = np.concatenate(offsets)
    check_coordinates(moved, "morph targets")
    return moved.astype(np.float32) if moved.any() else None
