"""The `pyrender` renderer: PBR materials and shadows, on the GPU or on Mesa's software driver.

Colour comes from a multisampled pass. Depth and surface come from a second, plain pass, because
multisampled depth lies off the pixel's centre.
"""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synth.camera import Camera
from synth.color import to_srgb
from synth.errors import InputError
from synth.model.model import Material, Mesh
from synth.render.layers import Layers, Lighting, Window

_INSTALL = "sudo apt-get install libegl1 libgl1-mesa-dri libgl1 libxrender1"
_TO_OPENGL = np.array([1, -1, -1], np.float32)  # OpenGL's camera has Y up and looks along -Z.
# Its shader divides by π, and sets aside 4% of the light for the highlight, twice.
_INTENSITY = np.pi / 0.96**2
_SRGB_OF_GAMMA = np.rint(255 * to_srgb((np.arange(256) / 255) ** 2.2)).astype(np.uint8)
_TILE = 64  # The viewport is a multiple of this, so that its buffers seldom change size.
_TEXTURES_KEPT = 32

_thread = threading.local()
# Deleting one EGL renderer terminates the display that all share, so each outlives its thread.
_stages: list["_Stage"] = []
_starting = threading.Lock()


def check() -> None:
    """Raise an `InputError` with the install command unless OpenGL works here."""
    _stage()


def render(meshes: Sequence[Mesh], camera: Camera, lighting: Lighting, window: Window) -> Layers:
    """Draw meshes that are in the camera's frame into a window of its image."""
    x0, y0, x1, y1 = window
    width, height = x1 - x0, y1 - y0
    points = np.concatenate([mesh.vertices[_used(mesh, mesh.faces)] for mesh in meshes])
    depths = points[:, 2]
    if not (len(depths) and width and height):
        size = (height, width)
        return Layers(
            np.zeros((*size, 4), np.uint8), np.zeros(size, np.float32), np.zeros(size, np.uint8)
        )

    # In units of the greatest depth, every model gets the same precision and shadow bias.
    unit = float(depths.max())
    stage = _stage()
    lens = stage.pyrender.IntrinsicsCamera(
        camera.fx,
        camera.fy,
        camera.cx - x0 + 0.5,  # OpenGL counts from the pixel's corner.
        camera.cy - y0 + 0.5,
        znear=max(0.9 * float(depths.min()) / unit, 1e-4),
        zfar=1.1,
    )
    scene = _scene_class(stage.pyrender)(bg_color=np.zeros(4), ambient_light=lighting.ambient)
    scene.focus = _visible_box(points, camera, window) * (_TO_OPENGL / unit)
    scene.add(lens)
    color, surface, depth = stage.draw(scene, meshes, unit, lighting, width, height)
    return Layers(_straight_srgb(color), depth * np.float32(unit), np.ascontiguousarray(surface))


def _visible_box(
    points: NDArray[np.float32], camera: Camera, window: Window
) -> NDArray[np.float64]:
    """Return the (2, 3) bounds of the points, once those outside the window are drawn in to it."""
    low, high = camera.ray(*np.subtract(window[:2], 1)), camera.ray(*window[2:])
    inside = np.clip(points / points[:, 2:], low, high) * points[:, 2:]
    margin = points[:, 2].max() / camera.fx
    return np.array([inside.min(axis=0) - margin, inside.max(axis=0) + margin])


def _stage() -> "_Stage":
    if not hasattr(_thread, "stage"):
        try:
            with _starting:
                _thread.stage = _Stage(_import_pyrender())
        # PyOpenGL, pyglet and the drivers each have their own ways to fail.
        except Exception as error:
            raise InputError(
                f"The pyrender renderer needs OpenGL, which did not start ({error}). On Debian or "
                f'Ubuntu: {_INSTALL}. Or use the "raster" renderer, which needs nothing.'
            ) from error
        _stages.append(_thread.stage)
    return _thread.stage


def _import_pyrender() -> ModuleType:
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    # Mesa's software driver would take every core, in each worker.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    import pyrender

    return pyrender


@cache
def _scene_class(pyrender: ModuleType) -> type:
    """Return a scene class that draws in the order given, and spends its shadow maps on `focus`.

    pyrender keeps nodes in sets. The order of the lights' sum, and which of two coincident
    surfaces wins, would then depend on memory addresses, and so differ between workers. And it
    spreads shadow maps over the whole scene, most of which may be an arm far outside the frame.
    """

    class Scene(pyrender.Scene):  # type: ignore[name-defined]
        focus: NDArray[np.float64]  # (2, 3) opposite corners of a box

        @property
        def bounds(self) -> NDArray[np.float64]:
            return self.focus

        @property
        def light_nodes(self) -> list[Any]:
            return sorted(super().light_nodes, key=lambda node: node.name)

        @property
        def mesh_nodes(self) -> list[Any]:
            return sorted(super().mesh_nodes, key=lambda node: node.name)

    return Scene


class _Stage:
    """One thread's OpenGL context, with the shadow maps and textures that it keeps."""

    def __init__(self, pyrender: ModuleType) -> None:
        self.pyrender = pyrender
        self._renderer = pyrender.OffscreenRenderer(_TILE, _TILE)
        self._lights: list[Any] = []
        self._textures: dict[int, tuple[NDArray[np.uint8], Any]] = {}

    def draw(
        self,
        scene: Any,
        meshes: Sequence[Mesh],
        unit: float,
        lighting: Lighting,
        width: int,
        height: int,
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8], NDArray[np.float32]]:
        """Return premultiplied colour at gamma 2.2, the surface numbers and the depth."""
        pyrender, renderer = self.pyrender, self._renderer
        self._light(scene, lighting)
        numbers = {}
        for number, mesh in enumerate(meshes, start=1):
            if primitives := list(self._primitives(mesh, unit)):
                numbers[scene.add(pyrender.Mesh(primitives), name=f"{number:03}")] = number

        renderer.viewport_width = width + -width % _TILE
        renderer.viewport_height = height + -height % _TILE
        flags = pyrender.RenderFlags
        shadows = flags.SHADOWS_DIRECTIONAL if lighting.shadows else flags.NONE
        color, _ = renderer.render(scene, flags.RGBA | shadows)
        surface, depth = renderer.render(scene, flags.SEG, numbers)
        return color[:height, :width], surface[:height, :width, 0], depth[:height, :width]

    def _light(self, scene: Any, lighting: Lighting) -> None:
        while len(self._lights) < len(lighting.directions):
            self._lights.append(self.pyrender.DirectionalLight(intensity=_INTENSITY))
        for index, toward in enumerate(lighting.directions * _TO_OPENGL):
            light, pose = self._lights[index], np.eye(4)
            light.color = lighting.colors[index]
            across = np.cross(np.eye(3)[np.abs(toward).argmin()], toward)
            across /= np.linalg.norm(across)
            pose[:3, :3] = np.column_stack([across, np.cross(toward, across), toward])
            scene.add(light, name=f"{index:03}", pose=pose)

    def _primitives(self, mesh: Mesh, unit: float) -> Iterator[Any]:
        for index in np.unique(mesh.face_material):
            source, faces, normals = _two_sided(mesh, mesh.faces[mesh.face_material == index])
            material = mesh.materials[index]
            yield self.pyrender.Primitive(
                positions=mesh.vertices[source] * (_TO_OPENGL / unit),
                normals=normals * _TO_OPENGL,
                # pyrender turns its textures upside down, so v must count from the bottom.
                texcoord_0=mesh.uv[source] * (1, -1) + (0, 1),
                color_0=mesh.colors[source],
                indices=faces,
                material=self.pyrender.MetallicRoughnessMaterial(
                    baseColorFactor=np.array([*material.color, 1], np.float32),
                    baseColorTexture=self._texture(material),
                    metallicFactor=float(material.metallic),
                    roughnessFactor=float(material.roughness),
                ),
            )

    def _texture(self, material: Material) -> Any:
        """Return the same object for the same texels, which pyrender then leaves uploaded."""
        if (texels := material.texture) is None:
            return None
        if id(texels) not in self._textures:
            if len(self._textures) >= _TEXTURES_KEPT:
                self._textures.clear()
            # Holding the array keeps its id from being used again.
            texture = self.pyrender.Texture(source=texels, source_channels="RGBA")
            self._textures[id(texels)] = texels, texture
        return self._textures[id(texels)][1]


def _two_sided(
    mesh: Mesh, faces: NDArray[np.int32]
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """Return the vertex numbers, faces and normals of a front and a back for each face.

    pyrender's own two-sided materials light a back as if it were the front, and its depth and
    shadow passes leave backs out altogether.
    """
    a, b, c = mesh.vertices[faces.T]
    inverted = np.einsum("ij,kij->i", np.cross(b - a, c - a), mesh.normals[faces.T]) < 0
    used = _used(mesh, faces)
    fronts = (np.cumsum(used) - 1)[np.where(inverted[:, None], faces[:, ::-1], faces)]
    source = np.flatnonzero(used)
    normals = mesh.normals[source]
    backs = fronts[:, ::-1] + len(source)
    return np.tile(source, 2), np.vstack([fronts, backs]), np.vstack([normals, -normals])


def _used(mesh: Mesh, faces: NDArray[np.int32]) -> NDArray[np.bool_]:
    return np.bincount(faces.ravel(), minlength=len(mesh.vertices)) > 0


def _straight_srgb(color: NDArray[np.uint8]) -> NDArray[np.uint8]:
    coverage = color[..., 3:]
    straight = color[..., :3] * (255 / np.maximum(coverage, 1).astype(np.float32))
    return np.dstack([_SRGB_OF_GAMMA[np.minimum(straight + 0.5, 255).astype(np.uint8)], coverage])
