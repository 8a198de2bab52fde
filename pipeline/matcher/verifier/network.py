"""A fitted multi-layer perceptron, as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Network:
    """Weights and biases, with a rectifier between layers. The first layer reads raw bytes."""

    layers: tuple[tuple[Floats, Floats], ...]

    def __call__(self, rows: NDArray[np.uint8]) -> Floats:
        """Return (n, outputs) for (n, inputs)."""
        return self.finish(rows.astype(np.float32) @ self.layers[0][0])

    def finish(self, products: Floats) -> Floats:
        """Return the outputs, given the inputs times the first weights, which it overwrites."""
        products += self.layers[0][1]
        for weights, biases in self.layers[1:]:
            products = np.maximum(products, 0, out=products) @ weights + biases
        return products

    def to_arrays(self, name: str = "network") -> dict[str, Floats]:
        """Return the layers under names that start with `name`."""
        return {
            f"{name}_{part}_{index}": array
            for index, layer in enumerate(self.layers)
            for part, array in zip(("weights", "biases"), layer, strict=True)
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray], name: str = "network") -> "Network":
        """Undo `to_arrays`."""
        present = takewhile(lambda index: f"{name}_weights_{index}" in arrays, count())
        return cls(
            tuple(
                (
                    np.asarray_chkfinite(arrays[f"{name}_weights_{index}"], np.float32),
                    np.asarray_chkfinite(arrays[f"{name}_biases_{index}"], np.float32),
                )
                for index in present
            )
        )
