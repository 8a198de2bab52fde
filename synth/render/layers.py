"""What goes into a renderer and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from synth.camera import Camera
from synth.model.model import Mesh

Window = tuple[int, int, int, int]  # x0, y0, x1, y1; the ends are excluded


@dataclass(frozen=True, eq=False)
class Lighting:
    """Linear RGB light. A matt surface shows albedo × (ambient + Σ colour × cosine)."""

    ambient: NDArray[np.float32]  # (3,)
    directions: NDArray[np.float32]  # (l, 3) unit, toward the light, in the camera's frame
    colors: NDArray[np.float32]  # (l, 3)
    shadows: bool = False


@dataclass(frozen=True, eq=False)
class Layers:
    """A rendered window of the frame. Depth and surface are taken at pixel centres."""

    color: NDArray[np.uint8]  # (h, w, 4) sRGB and coverage; colour is not premultiplied
    depth: NDArray[np.float32]  # (h, w) Z; 0 where nothing was drawn
    surface: NDArray[np.uint8]  # (h, w) 1 + the index of the nearest mesh; 0 for none


class Renderer(Protocol):
    """Draws both sides of meshes that are already in the camera's frame, with Z above zero."""

    def __call__(
        self, meshes: Sequence[Mesh], camera: Camera, lighting: Lighting, window: Window
    ) -> Layers: ...
