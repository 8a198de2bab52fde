"""The default renderer, in numba: it needs no system library.

Each pixel is sampled at its centre and its four corners, and a corner is shaded only where it sees
another surface than the centre does. Smooth outlines thus cost little more than one sample a pixel.
With `shadows`, the first light casts them and hollows get less light.
"""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from synth.camera import Camera
from synth.color import BYTE_OF_LINEAR, LINEAR_OF_BYTE
from synth.model.model import Material, Mesh
from synth.render.coverage import rasterize, to_screen
from synth.render.layers import Layers, Lighting, Window
from synth.render.shading import apply_texture, hollows, light_samples, shadow_map


def render(meshes: Sequence[Mesh], camera: Camera, lighting: Lighting, window: Window) -> Layers:
    """Draw meshes that are in the camera's frame into a window of its image."""
    x0, y0, x1, y1 = window
    width, height = x1 - x0, y1 - y0
    mesh = _joined(meshes)
    screen = to_screen(mesh.vertices, camera.fx, camera.fy, camera.cx - x0, camera.cy - y0)
    faces, nearness = rasterize(screen, mesh.faces, width, height, 0.0)
    corner_faces, corner_nearness = rasterize(screen, mesh.faces, width + 1, height + 1, 0.5)
    samples, places = _plan(faces, nearness, corner_faces, corner_nearness, 3 / camera.fx)

    # The first mesh is the subject: shadows and hollows are resolved at its size.
    subject = meshes[0]
    surfaces = np.array([(*m.color, m.roughness, m.metallic) for m in mesh.materials], np.float32)
    matt, gloss, uv = light_samples(
        samples,
        places,
        screen,
        mesh.vertices,
        mesh.faces,
        mesh.normals,
        mesh.colors,
        mesh.uv,
        mesh.face_material,
        surfaces,
        lighting.ambient,
        lighting.directions,
        lighting.colors,
        *shadow_map(mesh, subject, lighting),
    )
    for index, material in enumerate(mesh.materials):
        if material.texture is not None:
            texture = _reduced(material, _texture_level(mesh, screen, index))
            apply_texture(matt, uv, samples, mesh.face_material, index, texture, LINEAR_OF_BYTE)

    owners = np.repeat(np.arange(1, len(meshes) + 1), [len(m.faces) for m in meshes])
    depth, surface = _depth_and_surface(faces, nearness, owners.astype(np.uint8))
    reach = round(0.04 * np.sqrt(np.count_nonzero(surface == 1))) + 1 if lighting.shadows else 0
    open_sky = hollows(depth, reach, camera.fx)
    return Layers(_resolve(samples, matt, gloss, open_sky, BYTE_OF_LINEAR), depth, surface)


def _joined(meshes: Sequence[Mesh]) -> Mesh:
    vertex_starts = np.cumsum([0, *(len(m.vertices) for m in meshes)]).tolist()
    material_starts = np.cumsum([0, *(len(m.materials) for m in meshes)]).tolist()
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


@njit(nogil=True, cache=True)
def _plan(
    faces: NDArray[np.int32],
    nearness: NDArray[np.float32],
    corner_faces: NDArray[np.int32],
    corner_nearness: NDArray[np.float32],
    step: float,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return the samples to shade, pixel by pixel: (row, column, face, eighths) and (x, y)."""
    height, width = faces.shape
    most = np.count_nonzero(nearness) + 4 * np.count_nonzero(corner_nearness)
    samples = np.empty((most, 4), np.int32)
    places = np.empty((most, 2), np.float32)
    n = 0
    for y in range(height):
        for x in range(width):
            centre, near = n, nearness[y, x]
            if near > 0:
                samples[n, 0], samples[n, 1], samples[n, 2], samples[n, 3] = y, x, faces[y, x], 4
                places[n, 0], places[n, 1] = x, y
                n += 1
            for v in range(y, y + 2):
                for u in range(x, x + 2):
                    if corner_faces[v, u] < 0:
                        continue
                    if abs(corner_nearness[v, u] - near) < step * near:
                        samples[centre, 3] += 1
                    else:
                        samples[n, 0], samples[n, 1] = y, x
                        samples[n, 2], samples[n, 3] = corner_faces[v, u], 1
                        places[n, 0], places[n, 1] = u - 0.5, v - 0.5
                        n += 1
    return samples[:n], places[:n]


@njit(nogil=True, cache=True)
def _depth_and_surface(
    faces: NDArray[np.int32], nearness: NDArray[np.float32], owners: NDArray[np.uint8]
) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    depth = np.zeros(faces.shape, np.float32)
    surface = np.zeros(faces.shape, np.uint8)
    for y in range(faces.shape[0]):
        for x in range(faces.shape[1]):
            if faces[y, x] >= 0:
                depth[y, x] = 1 / nearness[y, x]
                surface[y, x] = owners[faces[y, x]]
    return depth, surface


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _resolve(
    samples: NDArray[np.int32],
    matt: NDArray[np.float32],
    gloss: NDArray[np.float32],
    open_sky: NDArray[np.float32],
    byte_of_linear: NDArray[np.uint8],
) -> NDArray[np.uint8]:
    """Average each pixel's samples in linear light."""
    color = np.zeros((*open_sky.shape, 4), np.uint8)
    top = len(byte_of_linear) - 1
    start = 0
    while start < len(samples):
        y, x = samples[start, 0], samples[start, 1]
        stop, eighths = start, 0
        while stop < len(samples) and samples[stop, 1] == x and samples[stop, 0] == y:
            eighths += samples[stop, 3]
            stop += 1
        gain = top * open_sky[y, x] / eighths
        for c in range(3):
            total = 0.0
            for i in range(start, stop):
                total += samples[i, 3] * (matt[i, c] + gloss[i, c])
            color[y, x, c] = byte_of_linear[max(min(int(total * gain + 0.5), top), 0)]
        color[y, x, 3] = eighths * 255 // 8
        start = stop
    return color
