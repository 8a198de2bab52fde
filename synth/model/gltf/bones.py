"""One skeleton from a glTF file's nodes and all of its skins."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from synth.model.gltf.document import Document, invalid, pick
from synth.model.gltf.nodes import Hierarchy, affine, invertible
from synth.model.limits import MAX_BONES, check_limit
from synth.model.meshes import check_coordinates
from synth.model.model import Skin
from synth.model.skeleton import distinct_names


class Bones:
    """Gathers the bones that carry a file's meshes.

    Each skin, and each mesh without one, has a frame of its own in the file. Here all are moved
    into one mesh frame, which is the scene's own wherever a skin rests in its bind pose.

    Attributes
    ----------
    of_node
        The bone of each node that has one.
    """

    def __init__(self, document: Document, hierarchy: Hierarchy, carriers: Iterable[int]) -> None:
        self._document, self._hierarchy = document, hierarchy
        wanted: set[int] = set()
        for node in carriers:
            while node >= 0 and node not in wanted:
                wanted.add(node)
                node = int(hierarchy.parents[node])
        nodes = [node for node in hierarchy.order if node in wanted]
        self.of_node = {node: bone for bone, node in enumerate(nodes)}
        self._names = [document.gltf.nodes[node].name or f"bone{node}" for node in nodes]
        self._parents = [self.of_node.get(int(hierarchy.parents[node]), -1) for node in nodes]
        self._local = list(hierarchy.local[nodes])
        self._inverse_bind: dict[int, NDArray[np.float64]] = {}
        self._skins: dict[int, tuple[NDArray[np.float64], NDArray[np.int32]]] = {}
        self._check_count()

    def bind_skin(self, index: int) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Return the (4, 4) matrix from a skin's frame to the mesh frame, and its joints' bones."""
        if index not in self._skins:
            joints = self._document.gltf.skins[index].joints
            inverse_binds = self._read_inverse_binds(index)
            # Share a frame with an earlier skin, if there is one; else, with the scene.
            bones = [self.of_node[node] for node in joints]
            anchor = min(
                range(len(joints)), key=lambda j: (bones[j] not in self._inverse_bind, bones[j])
            )
            to_mesh = self._bind_frame(joints[anchor]) @ inverse_binds[anchor]
            if not invertible(to_mesh):
                raise invalid(f"skin {index} is scaled to nothing")
            moved = inverse_binds @ np.linalg.inv(to_mesh)
            bound = [self._bind(bone, matrix) for bone, matrix in zip(bones, moved, strict=True)]
            self._skins[index] = to_mesh, np.array(bound, np.int32)
        return self._skins[index]

    def bind_node(self, node: int) -> tuple[NDArray[np.float64], int]:
        """Return the (4, 4) matrix from a node's frame to the mesh frame, and its bone."""
        to_mesh = self._bind_frame(node)
        return to_mesh, self._bind(self.of_node[node], np.linalg.inv(to_mesh))

    def skin(self, bones: Sequence[NDArray[np.integer]], weights: Sequence[NDArray]) -> Skin:
        """Return the finished skeleton, given each part's (n, any) bones and weights."""
        for node, bone in self.of_node.items():
            if bone not in self._inverse_bind:
                self.bind_node(node)
        width = max(part.shape[1] for part in bones)
        self._document.spend(width * sum(len(part) for part in bones))

        def stack(parts: Sequence[NDArray], dtype: type) -> NDArray:
            padded = [np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts]
            return np.concatenate(padded).astype(dtype)

        return Skin(
            names=distinct_names(self._names),
            parents=np.array(self._parents, np.int32),
            local=np.array(self._local),
            inverse_bind=np.array([self._inverse_bind[b] for b in range(len(self._names))]),
            vertex_bones=stack(bones, np.int32),
            vertex_weights=stack(weights, np.float32),
        )

    def _bind_frame(self, node: int) -> NDArray:
        if (bone := self.of_node[node]) in self._inverse_bind:
            return np.linalg.inv(self._inverse_bind[bone])
        world = self._hierarchy.world[node]
        return world if invertible(world) else np.eye(4)

    def _bind(self, bone: int, inverse_bind: NDArray) -> int:
        """Return `bone`, or a twin that rides on it if two skins bind it in different poses."""
        known = self._inverse_bind.setdefault(bone, inverse_bind)
        if np.allclose(known, inverse_bind, rtol=0, atol=1e-5 * np.abs(known[:3]).max()):
            return bone
        twin = len(self._names)
        self._names.append(self._names[bone])
        self._parents.append(bone)
        self._local.append(np.eye(4))
        self._inverse_bind[twin] = inverse_bind
        self._check_count()
        return twin

    def _read_inverse_binds(self, index: int) -> NDArray[np.float64]:
        skin = pick(self._document.gltf.skins, index, "skin")
        check_limit(len(skin.joints), MAX_BONES, "bones", "Remove those that it does not need.")
        if skin.inverse_bind_matrices is None:
            return np.tile(np.eye(4), (len(skin.joints), 1, 1))
        columns = self._document.floats(skin.inverse_bind_matrices, "MAT4")[: len(skin.joints)]
        check_coordinates(columns, "inverse bind matrices")
        matrices = affine(columns)
        if len(matrices) < len(skin.joints) or not all(map(invertible, matrices)):
            raise invalid(f"skin {index} lacks a usable inverse bind matrix for each joint")
        return matrices

    def _check_count(self) -> None:
        check_limit(len(self._names), MAX_BONES, "bones", "Remove those that it does not need.")
