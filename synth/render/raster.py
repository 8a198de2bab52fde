"""The default renderer, in numba: it needs no system library.

With `shadows`, the first light casts them and hollows get less light.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

import cv2
import numpy as np
from numpy.typing import NDArray

from synth.camera import Camera
from synth.color import BYTE_OF_LINEAR, LINEAR_OF_BYTE
from synth.model.model import Material, Mesh
from synth.render.coverage import rasterize, to_screen
from synth.render.layers import Layers, Lighting, Window
from synth.render.samples import PIXEL, plan_samples, resolve
from synth.render.shading import POINT, ROWS, apply_texture, illuminate, interpolate
from synth.render.shadows import hollows, key_light_shares


def render(meshes: Sequence[Mesh], camera: Camera, lighting: Lighting, window: Window) -> Layers:
    """Draw meshes that are in the camera's frame into a window of its image."""
    x0, y0, x1, y1 = window
    lens = (float(camera.fx), float(camera.fy), float(camera.cx - x0), float(camera.cy - y0))
    mesh, counts = _joined(meshes), [len(one.faces) for one in meshes]
    closed = np.array([one.closed for one in meshes]).repeat(counts)
    owners = np.arange(1, len(meshes) + 1, dtype=np.uint8).repeat(counts)
    screen = to_screen(mesh.vertices, *lens)
    faces, nearness = rasterize(screen, mesh.faces, closed, x1 - x0, y1 - y0, True)
    samples, depth, numbers = plan_samples(faces, nearness, owners, 3 / camera.fx)

    textured = [(i, m) for i, m in enumerate(mesh.materials) if m.texture is not None]
    surface = np.empty((ROWS, len(samples)), np.float32)
    interpolate(
        samples,
        screen,
        mesh.faces,
        mesh.normals,
        mesh.colors,
        mesh.uv if textured else mesh.uv[:0],
        mesh.face_material,
        np.array([(*m.color, m.roughness, m.metallic) for m in mesh.materials], np.float32),
        lens,
        surface,
    )
    for index, material in textured:
        texture = _reduced(material, _texture_level(mesh, screen, index))
        apply_texture(surface, samples, mesh.face_material, index, texture, LINEAR_OF_BYTE)

    # The first mesh is the subject: shadows and hollows are resolved at its size.
    shadows = lighting.shadows and len(lighting.directions) and counts[0]
    if shadows:
        points = surface[POINT : POINT + 3]
        shares = key_light_shares(mesh, closed, meshes[0], lighting.directions[0], points)
    else:
        shares = np.ones(len(samples), np.float32)
    light = illuminate(surface, lighting.ambient, lighting.directions, lighting.colors, shares)
    if shadows:
        reach = round(0.04 * np.count_nonzero(numbers == 1) ** 0.5) + 1
        light *= hollows(depth, reach, camera.fx).take(samples[:, PIXEL])
    return Layers(resolve(samples, light, depth.shape, BYTE_OF_LINEAR), depth, numbers)


def _joined(meshes: Sequence[Mesh]) -> Mesh:
    vertex_starts = [0, *accumulate(len(m.vertices) for m in meshes)]
    material_starts = [0, *accumulate(len(m.materials) for m in meshes)]
    return Mesh(
        vertices=np.concatenate([m.vertices for m in meshes], dtype=np.float32),
        faces=np.concatenate([m.faces + vertex_starts[i] for i, m in enumerate(meshes)]),
        normals=np.concatenate([m.normals for m in meshes], dtype=np.float32),
        uv=np.concatenate([m.uv for m in meshes], dtype=np.float32),
        colors=np.concatenate([m.colors for m in meshes], dtype=np.float32),
        face_material=np.concatenate(
            [m.face_material + material_starts[i] for i, m in enumerate(meshes)]
        ),
        materials=tuple(material for m in meshes for material in m.materials),
    )


def _texture_level(mesh: Mesh, screen: NDArray[np.float64], material: int) -> int:
    """Return how often to halve a texture, so that a pixel spans about one texel."""
    faces = mesh.faces[mesh.face_material == material]
    faces = faces[:: len(faces) // 64 + 1]
    texture = mesh.materials[material].texture
    if texture is None or not len(faces):
        return 0
    texels, pixels = (
        np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum()
        for corners in (mesh.uv[faces] * texture.shape[1::-1], screen[faces, :2])
    )
    # A closed surface shows the camera half of its area, on average.
    return int(np.clip(np.log2((texels + 1e-9) / (2 * pixels + 1e-9)) / 2, 0, 12))


@lru_cache(maxsize=256)
def _reduced(material: Material, level: int) -> NDArray[np.uint8]:
    texture = np.asarray(material.texture)
    size = [max(side >> level, 1) for side in texture.shape[1::-1]]
    return np.asarray(cv2.resize(texture, size, interpolation=cv2.INTER_AREA), np.uint8)
