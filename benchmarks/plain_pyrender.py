"""Samples drawn with pyrender as its own examples use it: the peer of our renderer."""

import os

import cv2
import numpy as np
import trimesh
from numpy.typing import NDArray

from pipeline.samples import SampleSource
from synth.dressing import bare_meshes
from synth.placement import Placed, place_near


class PlainRenderer:
    """Keeps one OpenGL context, on one core. It borrows the product's quick posing and crops."""

    def __init__(self, source: SampleSource) -> None:
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
        os.environ.setdefault("LP_NUM_THREADS", "0")
        cv2.setNumThreads(1)
        import pyrender

        self.pyrender, self.source = pyrender, source
        self.camera = source.recipe.scene.camera()
        self.renderer = pyrender.OffscreenRenderer(*source.recipe.scene.size)

    def shoot(self, index: int) -> tuple[NDArray, NDArray, str, Placed | None]:
        """Return the image, the depth, the photo's name and any object, in that sample's role."""
        source, rng = self.source, np.random.default_rng(index)
        role, size = source.role(index), source.recipe.scene.size
        image, name = source.backgrounds.crop((0, 0), index, size, rng)
        depth, placed = np.zeros(image.shape[:2], np.float32), None
        if role.kind != "background":
            studio = source.studio
            number = index % len(studio.hypotheses) if role.hypothesis is None else role.hypothesis
            chosen, position = studio.hypotheses[number], rng.integers(60, np.subtract(size, 60))
            subject, variation = studio.subjects[chosen.subject], studio.scene.variation
            placed = place_near(subject, chosen, self.camera, tuple(position), 1, variation, rng)
            color, depth = self._render(bare_meshes(subject, placed), rng)
            image[depth > 0] = color[depth > 0]
        noisy = cv2.GaussianBlur(image, (0, 0), 0.8) + 3 * rng.standard_normal(image.shape, "f4")
        return noisy.clip(0, 255).astype(np.uint8), depth, name, placed

    def _render(self, meshes: list, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        pyrender, camera = self.pyrender, self.camera
        scene = pyrender.Scene(ambient_light=[rng.uniform(0.1, 0.5)] * 3)
        skin = pyrender.MetallicRoughnessMaterial(baseColorFactor=[*rng.uniform(0.2, 1, 3), 1.0])
        for mesh in meshes:
            shape = trimesh.Trimesh(
                mesh.vertices, mesh.faces, vertex_normals=mesh.normals, process=False
            )
            scene.add(pyrender.Mesh.from_trimesh(shape, skin))
        lens = pyrender.IntrinsicsCamera(camera.fx, camera.fy, camera.cx, camera.cy)
        for node in (lens, pyrender.DirectionalLight(intensity=rng.uniform(1, 4))):
            scene.add(node, pose=np.diag([1.0, -1, -1, 1]))
        return self.renderer.render(scene)
