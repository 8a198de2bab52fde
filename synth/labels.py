"""Boxes, masks and keypoints for what a scene drew."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from synth.camera import Camera
from synth.model.model import Mesh
from synth.placement import Placed
from synth.render.coverage import rasterize, screen_bounds, to_screen
from synth.sample import Box, ObjectLabel
from synth.subject import Subject

_LONGEST = 2048  # pixels, of the picture on which a whole object's area is counted


def full_box(mesh: Mesh, camera: Camera) -> Box:
    """Return the box of a whole mesh along pixel borders, whatever hides it."""
    return screen_bounds(mesh.vertices, camera.fx, camera.fy, camera.cx + 0.5, camera.cy + 0.5)


def label_object(
    subject: Subject,
    placed: Placed,
    hypothesis: int,
    body: Mesh,
    visible: NDArray[np.bool_],
    depth: NDArray[np.float32],
    camera: Camera,
    alone: bool,
) -> ObjectLabel:
    """Return the labels of an object that is seen at `visible`; `alone` if nothing can hide it."""
    x, y, width, height = cv2.boundingRect(visible.view(np.uint8))
    whole = full_box(body, camera)
    framed = min(whole[0], whole[1], camera.width - whole[2], camera.height - whole[3]) >= 0
    seen = np.count_nonzero(visible)
    area = seen if alone and framed else _area(body, whole, camera)

    keypoints = camera.project(placed.keypoints)
    pixels = np.rint(keypoints).astype(np.intp)
    inside = np.minimum(np.maximum(pixels, 0), (camera.width - 1, camera.height - 1))
    columns, rows = inside.T
    front = depth[rows, columns]
    covered = (front > 0) & (front < placed.keypoints[:, 2] - subject.keypoint_depths)
    return ObjectLabel(
        label=placed.hypothesis.label,
        model=placed.hypothesis.subject,
        hypothesis=hypothesis,
        position=placed.position,
        scale=placed.scale,
        box=(float(x), float(y), float(x + width), float(y + height)),
        full_box=whole,
        visible_fraction=min(seen / max(area, 1), 1.0),
        keypoints=keypoints.astype(np.float32),
        keypoints_3d=placed.keypoints.astype(np.float32),
        keypoints_hidden=covered | (pixels != inside).any(axis=1),
        angles=placed.angles.astype(np.float32),
        rotation=placed.rotation.astype(np.float32),
        translation=placed.translation.astype(np.float32),
        mirrored=placed.mirrored,
    )


def _area(mesh: Mesh, box: Box, camera: Camera) -> float:
    """Return how many pixels a mesh would cover with nothing before it and no frame."""
    x0, y0 = math.floor(box[0]), math.floor(box[1])
    # What nearly touches the camera can be many frames wide.
    zoom = min(_LONGEST / max(box[2] - x0, box[3] - y0, 1), 1.0)
    lens = (zoom * length for length in (camera.fx, camera.fy, camera.cx - x0, camera.cy - y0))
    width, height = math.ceil(zoom * (box[2] - x0)), math.ceil(zoom * (box[3] - y0))
    # Without its limb, a closed model is open at the wrist.
    screen, closed = to_screen(mesh.vertices, *lens), np.zeros(len(mesh.faces), np.bool_)
    nearness = rasterize(screen, mesh.faces, closed, width, height, False)[1]
    return np.count_nonzero(nearness > 0) / zoom**2
