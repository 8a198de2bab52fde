"""A random scene, rendered and labelled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from synth.camera import Camera
from synth.composite import lay_over, photograph
from synth.dressing import dressed_meshes, occluder, random_lighting
from synth.labels import full_box, label_object
from synth.model.model import Mesh
from synth.placement import Hypothesis, Placed, place_near
from synth.render import get_renderer
from synth.render.layers import Layers, Window
from synth.sample import Sample
from synth.settings import SceneSettings
from synth.subject import Subject

VERSION = 1  # Raise it whenever the same seed would give another sample.


@dataclass(frozen=True, eq=False)
class Studio:
    """Everything that a picture needs but its background and its luck."""

    subjects: tuple[Subject, ...]
    hypotheses: tuple[Hypothesis, ...]
    scene: SceneSettings
    renderer: str

    def shoot(
        self, hypothesis: int | None, image: NDArray[np.uint8], name: str, rng: np.random.Generator
    ) -> Sample:
        """Return a sample drawn onto `image`, a crop of the photo `name`.

        The first object is near `hypothesis`. With None, there is no object.
        """
        scene = self.scene
        camera = scene.camera(rng.random())
        mask, depth = np.zeros(image.shape[:2], np.uint8), np.zeros(image.shape[:2], np.float32)
        if hypothesis is None:
            return Sample(photograph(image, scene, rng), mask, depth, camera, name, ())

        extra = rng.integers(scene.objects[0] - 1, scene.objects[1])
        chosen = [hypothesis, *rng.integers(len(self.hypotheses), size=extra).tolist()]
        placed: list[Placed] = []
        for index in chosen:
            placed.append(self._place(self.hypotheses[index], placed, camera, rng))
        subjects = [self.subjects[one.hypothesis.subject] for one in placed]
        dressed = [
            dressed_meshes(subject, one, camera, scene, rng)
            for subject, one in zip(subjects, placed, strict=True)
        ]
        blockers = [
            occluder(placed[rng.integers(len(placed))], camera, rng)
            for _ in range(rng.integers(scene.occluders[0], scene.occluders[1] + 1))
        ]
        # Bodies come first, so that a surface's number is its object's number.
        meshes = [parts[0] for parts in dressed] + [m for parts in dressed for m in parts[1:]]
        layers, window = self._render(meshes + blockers, camera, rng)
        lay_over(image, layers.color, window)
        region = np.s_[window[1] : window[3], window[0] : window[2]]
        depth[region] = layers.depth
        mask[region] = layers.surface * (layers.surface <= len(placed))

        alone = len(placed) == 1 and not blockers
        objects = tuple(
            label_object(
                subjects[i], one, chosen[i], meshes[i], mask == i + 1, depth, camera, alone
            )
            for i, one in enumerate(placed)
        )
        return Sample(photograph(image, scene, rng), mask, depth, camera, name, objects)

    def _place(
        self,
        hypothesis: Hypothesis,
        others: Sequence[Placed],
        camera: Camera,
        rng: np.random.Generator,
    ) -> Placed:
        scene = self.scene
        size = hypothesis.size
        if scene.object_sizes:
            least, most = scene.object_sizes
            size = min(scene.size) * least * (most / least) ** rng.random()
        right, bottom = scene.size[0] - 1, scene.size[1] - 1
        margin = size * (0.5 - scene.outside)
        across, down = max(right - 2 * margin, 0), max(bottom - 2 * margin, 0)
        # The roomiest of a few spots, so that objects overlap now and then, not as a rule.
        spots = [
            (right / 2 + (u - 0.5) * across, bottom / 2 + (v - 0.5) * down)
            for u, v in rng.random((4 if others else 1, 2)).tolist()
        ]
        x, y = max(spots, key=lambda s: min((math.dist(s, o.position) for o in others), default=0))
        subject, scale = self.subjects[hypothesis.subject], size / hypothesis.size
        return place_near(subject, hypothesis, camera, (x, y), scale, scene.variation, rng)

    def _render(
        self, meshes: Sequence[Mesh], camera: Camera, rng: np.random.Generator
    ) -> tuple[Layers, Window]:
        window = window_around(meshes, camera)
        lighting = random_lighting(self.scene, rng)
        return get_renderer(self.renderer)(meshes, camera, lighting, window), window


def window_around(meshes: Sequence[Mesh], camera: Camera) -> Window:
    """Return the part of the frame, never empty, that holds all that the meshes can touch."""
    x0, y0, x1, y1 = zip(*(full_box(mesh, camera) for mesh in meshes), strict=True)
    left = min(max(math.floor(min(x0)) - 1, 0), camera.width - 1)
    top = min(max(math.floor(min(y0)) - 1, 0), camera.height - 1)
    right = max(min(math.ceil(max(x1)) + 1, camera.width), left + 1)
    return left, top, right, max(min(math.ceil(max(y1)) + 1, camera.height), top + 1)
