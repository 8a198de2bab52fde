"""Someone else's skeleton, laid out for finding a hand in it."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from synth.model.model import Model


@dataclass(frozen=True, eq=False)
class Rig:
    """A skinned model's skeleton, as it lies in the mesh."""

    names: tuple[str, ...]
    parents: NDArray[np.int32]
    heads: NDArray[np.float64]  # (bones, 3)
    vertices: NDArray[np.float32]  # (vertices, 3)
    weights: csr_array  # (vertices, bones)

    @classmethod
    def of(cls, model: Model) -> "Rig":
        """Return a model's skeleton in its bind pose."""
        skin = model.skin
        count, influences = skin.vertex_bones.shape
        places = np.arange(count).repeat(influences), skin.vertex_bones.ravel()
        weights = csr_array((skin.vertex_weights.ravel(), places), (count, len(skin.names)))
        heads = np.linalg.pinv(skin.inverse_bind)[:, :3, 3].astype(np.float64)
        return cls(skin.names, skin.parents, heads, model.mesh.vertices, weights)

    @cached_property
    def deforming(self) -> list[int]:
        """The bones that carry skin, unlike the controls and end markers of many rigs."""
        return np.flatnonzero(self.weights.max(axis=0).toarray() > 0.1).tolist()

    @cached_property
    def words(self) -> list[list[str]]:
        """The words and numbers in each bone's name: "rHand_Mid01" has r, hand, mid and 01."""
        pattern = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[左右]|[^\W\d_A-Za-z左右]+"
        return [[word.lower() for word in re.findall(pattern, name)] for name in self.names]


def lineage(parents: NDArray[np.int32], bone: int) -> list[int]:
    """Return a bone and its ancestors, the root last."""
    line = [bone]
    while parents[line[-1]] >= 0:
        line.append(int(parents[line[-1]]))
    return line
