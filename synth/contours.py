"""A model's visible contours: its outline, inner occluding contours and creases."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from synth.camera import Camera
from synth.color import LINEAR_OF_BYTE
from synth.dressing import bare_meshes
from synth.labels import full_box
from synth.model.model import Material
from synth.placement import Hypothesis, place_template
from synth.render.layers import Lighting
from synth.render.raster import render
from synth.sample import Box
from synth.subject import Subject

_SIDE = 240  # Contours are found on a picture at least this long.
_STEP = 0.035  # the least jump in depth that makes a contour, as a share of the object's size
_CREASE = math.cos(math.radians(38))
_UNLIT = Lighting(
    np.ones(3, np.float32), np.zeros((0, 3), np.float32), np.zeros((0, 3), np.float32)
)


@dataclass(frozen=True, eq=False)
class Contours:
    """Lines on a fine grid, whose pixel (column, row) is at `corner + (column, row) / zoom`.

    `corner`, `box` and `keypoints` are in the template's pixels, around its origin.
    """

    lines: NDArray[np.bool_]
    zoom: float
    corner: tuple[float, float]
    box: Box
    keypoints: NDArray[np.float64]


def find_contours(subject: Subject, hypothesis: Hypothesis, camera: Camera) -> Contours:
    """Return the contours of a hypothesis. Where a hand runs into its forearm there is none."""
    camera = replace(camera, cx=0.0, cy=0.0)
    placed = place_template(subject, hypothesis, camera)
    # Painted with its normals, the model shows creases as changes of colour.
    meshes = [
        replace(
            mesh,
            colors=((mesh.normals + 1) / 2).astype(np.float32),
            face_material=np.zeros_like(mesh.face_material),
            materials=(Material(),),
        )
        for mesh in bare_meshes(subject, placed)
    ]
    zoom = max(_SIDE / hypothesis.size, 1.0)
    fine = replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom)
    x0, y0, x1, y1 = (round(edge) for edge in full_box(meshes[0], fine))
    layers = render(meshes, fine, _UNLIT, (x0 - 4, y0 - 4, x1 + 4, y1 + 4))

    normals = LINEAR_OF_BYTE[layers.color[..., :3]] * 2 - 1
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-6
    step = _STEP * hypothesis.size * hypothesis.pitch
    lines = _breaks(layers.depth, layers.surface, normals, step)
    lines |= _breaks(layers.depth.T, layers.surface.T, normals.transpose(1, 0, 2), step).T
    corner = ((x0 - 4) / zoom, (y0 - 4) / zoom)
    return Contours(
        lines, zoom, corner, full_box(meshes[0], camera), camera.project(placed.keypoints)
    )


def _breaks(
    depth: NDArray[np.float32],
    surface: NDArray[np.uint8],
    normals: NDArray[np.float32],
    step: float,
) -> NDArray[np.bool_]:
    """Return the pixels on either side of each break in the surface, going down the columns."""
    drawn, body = depth > 0, surface == 1
    rim = (body[1:] & ~drawn[:-1]) | (body[:-1] & ~drawn[1:])
    # A jump counts only beyond what the slopes on both sides lead one to expect.
    slope = np.abs(np.diff(depth, axis=0))
    jump = np.zeros_like(rim)
    jump[1:-1] = slope[1:-1] > step + np.minimum(slope[:-2], slope[2:])
    jump &= np.where(depth[1:] < depth[:-1], body[1:], body[:-1]) & drawn[1:] & drawn[:-1]
    lines = np.zeros_like(body)
    lines[1:] |= rim | jump
    lines[:-1] |= rim | jump

    # Near its outline any rounded surface turns quickly, which is no crease.
    inner = body[:-6] & body[2:-4] & body[4:-2] & body[6:]
    turn = (normals[2:-4] * normals[4:-2]).sum(axis=2)
    lines[3:-3] |= inner & (turn < _CREASE)
    return lines
