"""A labelled image.

A box is (x0, y0, x1, y1) along pixel borders, so one that holds just the top left pixel is
(0, 0, 1, 1). Points follow the camera: that pixel's centre is (0, 0).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from synth.camera import Camera

Box = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class ObjectLabel:
    """All that is known of one object in an image."""

    label: str
    model: int  # index among the recipe's models
    hypothesis: int  # the template that it was drawn around
    position: tuple[float, float]  # where that template's origin belongs
    scale: float  # image pixels per template pixel; 1 unless the scene sets `object_sizes`
    box: Box  # of the visible pixels; all zero if there are none
    full_box: Box  # of the whole object, hidden and out-of-frame parts included
    visible_fraction: float
    keypoints: NDArray[np.float32]  # (k, 2)
    keypoints_3d: NDArray[np.float32]  # (k, 3), in the camera's frame
    keypoints_hidden: NDArray[np.bool_]  # (k,) occluded or out of frame
    angles: NDArray[np.float32]  # (joints,)
    rotation: NDArray[np.float32]  # (3, 3) model to camera, after mirroring
    translation: NDArray[np.float32]  # (3,)
    mirrored: bool  # the model's X was negated first: a left hand


@dataclass(frozen=True, eq=False)
class Sample:
    """An image and its labels."""

    image: NDArray[np.uint8]  # (h, w, 3) RGB
    mask: NDArray[np.uint8]  # (h, w) 1 + the index into `objects`; 0 elsewhere
    depth: NDArray[np.float32]  # (h, w) Z of all that was rendered; 0 on the background
    camera: Camera
    background: str  # the name of the one photo behind it
    objects: tuple[ObjectLabel, ...]
