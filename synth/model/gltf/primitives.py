"""The triangles, skin weights and morph targets of one glTF primitive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile

import numpy as np
from numpy.typing import NDArray

from synth.model.gltf import schema
from synth.model.gltf.document import Document, invalid, pick
from synth.model.gltf.materials import Materials
from synth.model.meshes import check_coordinates, make_mesh
from synth.model.model import Mesh


@dataclass(frozen=True, eq=False)
class Influences:
    """Which of a skin's joints carry each vertex, and how much."""

    joints: NDArray[np.int64]  # (n, k)
    weights: NDArray[np.float32]  # (n, k); rows sum to 1


def count_triangles(gltf: schema.Gltf, primitive: schema.Primitive) -> int:
    """Return how many triangles a primitive has, without reading them."""
    if primitive.mode < schema.TRIANGLES or "POSITION" not in primitive.attributes:
        return 0
    index = primitive.attributes["POSITION"] if primitive.indices is None else primitive.indices
    corners = pick(gltf.accessors, index, "accessor").count
    return corners // 3 if primitive.mode == schema.TRIANGLES else max(corners - 2, 0)


class PrimitiveReader:
    """Reads a primitive's attributes, for just the vertices that its triangles use.

    Exporters often let many primitives index one shared set of attributes.
    """

    def __init__(self, document: Document, primitive: schema.Primitive) -> None:
        self._document, self._primitive = document, primitive
        self._count = pick(
            document.gltf.accessors, primitive.attributes["POSITION"], "accessor"
        ).count
        # Reading no rows still checks that the file holds as many positions as it claims.
        document.floats(primitive.attributes["POSITION"], "VEC3", rows=slice(0))
        if primitive.indices is None:
            corners = np.arange(self._count)
        else:
            corners = document.integers(primitive.indices, "SCALAR")[:, 0]
        if corners.max() >= self._count:
            raise invalid("a face refers to a vertex that does not exist")
        self._used, faces = np.unique(_triangles(corners, primitive.mode), return_inverse=True)
        self._faces = faces.reshape(-1, 3)

    def mesh(self, materials: Materials, weights: Sequence[float]) -> Mesh:
        """Return the triangles in the node's frame, with the morph targets at `weights`."""
        attributes = self._primitive.attributes
        vertices = self._floats(attributes["POSITION"], "VEC3") + self.morph(weights)
        material, uv = materials.of(self._primitive, lambda index: self._floats(index, "VEC2"))
        normals = colors = None
        if "NORMAL" in attributes:
            normals = self._floats(attributes["NORMAL"], "VEC3") + self.morph(weights, "NORMAL")
        if "COLOR_0" in attributes:
            colors = self._floats(attributes["COLOR_0"], "VEC3", "VEC4")[:, :3]
        if uv is None and material.texture is not None:
            material = replace(material, texture=None)
        return make_mesh(vertices, self._faces, material, normals, uv, colors)

    def morph(self, weights: Sequence[float], attribute: str = "POSITION") -> NDArray[np.float64]:
        """Return the (n, 3) sum of the morph targets' displacements at `weights`."""
        total = np.zeros((len(self._used), 3))
        for weight, target in zip(weights, self._primitive.targets, strict=False):
            if weight and attribute in target:
                total += weight * self._floats(target[attribute], "VEC3")
        if attribute == "POSITION":
            check_coordinates(total, "morph targets")
        return total

    def influences(self, joint_count: int) -> Influences | None:
        """Return every set of joints and weights, or None if the primitive has none."""
        attributes = self._primitive.attributes
        sets = list(takewhile(lambda i: f"JOINTS_{i}" in attributes, count()))
        if not sets:
            return None
        if any(f"WEIGHTS_{i}" not in attributes for i in sets):
            raise invalid("a primitive has joints without weights")
        joints = np.hstack([self._joints(attributes[f"JOINTS_{i}"]) for i in sets])
        weights = np.hstack([self._floats(attributes[f"WEIGHTS_{i}"], "VEC4") for i in sets])
        check_coordinates(weights, "skin weights")
        weights = np.maximum(weights, 0)
        joints[weights == 0] = 0  # Unused slots may hold anything.
        if joints.max() >= joint_count:
            raise invalid(f"a vertex follows joint {joints.max()} of a skin that has {joint_count}")
        weights[~weights.any(axis=1), 0] = 1
        return Influences(joints, weights / weights.sum(axis=1, keepdims=True))

    def _floats(self, accessor: int, *types: str) -> NDArray[np.float32]:
        return self._document.floats(self._checked(accessor), *types, rows=self._used)

    def _joints(self, accessor: int) -> NDArray[np.int64]:
        return self._document.integers(self._checked(accessor), "VEC4", rows=self._used)

    def _checked(self, accessor: int) -> int:
        if pick(self._document.gltf.accessors, accessor, "accessor").count != self._count:
            raise invalid("the attributes of a primitive differ in length")
        return accessor


def _triangles(corners: NDArray[np.int64], mode: int) -> NDArray[np.int64]:
    if mode == schema.TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    i = np.arange(len(corners) - 2)
    if mode == schema.TRIANGLE_STRIP:
        return corners[np.column_stack([i, i + 1 + i % 2, i + 2 - i % 2])]
    return corners[np.column_stack([i + 1, i + 2, 0 * i])]
