"""The node hierarchy of a glTF file."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from synth.model.gltf import schema
from synth.model.gltf.document import invalid, pick
from synth.model.meshes import check_coordinates


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Where each node stands when nothing is animated."""

    order: tuple[int, ...]  # parents first
    shown: tuple[int, ...]  # those in the default scene, in the same order
    parents: NDArray[np.int32]  # (nodes,); -1 for a root
    local: NDArray[np.float64]  # (nodes, 4, 4) node to parent
    world: NDArray[np.float64]  # (nodes, 4, 4) node to scene


def read_hierarchy(gltf: schema.Gltf) -> Hierarchy:
    """Return the file's nodes, having checked that they form trees."""
    parents = np.full(len(gltf.nodes), -1, np.int32)
    for index, node in enumerate(gltf.nodes):
        for child in node.children:
            pick(gltf.nodes, child, "node")
            if parents[child] >= 0:
                raise invalid(f"node {child} has two parents")
            parents[child] = index

    order, stack = [], np.flatnonzero(parents < 0)[::-1].tolist()
    while stack:
        order.append(stack.pop())
        stack.extend(reversed(gltf.nodes[order[-1]].children))
    if len(order) < len(gltf.nodes):
        raise invalid("its nodes form a cycle")

    local = np.array([_local(node) for node in gltf.nodes]).reshape(-1, 4, 4)
    world = local.copy()
    shown = set(pick(gltf.scenes, gltf.scene, "scene").nodes if gltf.scenes else order)
    for index in order:
        if (parent := int(parents[index])) >= 0:
            world[index] = world[parent] @ local[index]
            if parent in shown:
                shown.add(index)
    check_coordinates(world, "node transforms")
    return Hierarchy(tuple(order), tuple(i for i in order if i in shown), parents, local, world)


def compose(translation: ArrayLike, rotation: ArrayLike, scale: ArrayLike) -> NDArray[np.float64]:
    """Return the (4, 4) matrix T R S, for a rotation given as an (x, y, z, w) quaternion."""
    quaternion = np.asarray(rotation, np.float64)
    if not (length := np.linalg.norm(quaternion)) > 0:
        raise invalid("a rotation is not a unit quaternion")
    x, y, z, w = quaternion / length
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * np.asarray(scale)
    matrix[:3, 3] = translation
    return matrix


def affine(columns: ArrayLike) -> NDArray[np.float64]:
    """Return glTF's column-major matrices as (n, 4, 4), with the last row that they must have."""
    matrices = np.array(columns, np.float64).reshape(-1, 4, 4).transpose(0, 2, 1).copy()
    matrices[:, 3] = (0, 0, 0, 1)
    return matrices


def invertible(matrix: NDArray[np.float64]) -> bool:
    """Tell whether a transform keeps a solid solid; files hide a part by scaling it to nothing."""
    sizes = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    return bool(sizes[-1] > max(1e-9 * sizes[0], 1e-12))


def _local(node: schema.Node) -> NDArray[np.float64]:
    if node.matrix is not None:
        return affine(node.matrix)[0]
    return compose(node.translation, node.rotation, node.scale)
