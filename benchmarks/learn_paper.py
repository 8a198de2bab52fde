"""`learn paper` against the same job written plainly with pyrender and OpenCV.

    python benchmarks/learn_paper.py [--workers 2] [--share 1.0]

The product runs whole, from the recipe to the store. The plain job is timed on a sample in one
process, and is then credited with perfect scaling over the workers and with no start-up.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import trimesh
from dense_maps import PlainChamfer
from numpy.typing import NDArray

from pipeline.learn import learn
from pipeline.matcher.likelihood import BINS
from pipeline.recipe import load_recipe
from pipeline.samples import SampleSource
from pipeline.templates import build_templates
from synth.dressing import bare_meshes
from synth.placement import place_near

SAMPLE = 180  # Roles are interleaved, so the first so many samples are a fair mix.


class PlainJob:
    """Renders and counts one sample at a time. It borrows the product's quick posing and crops."""

    def __init__(self, source: SampleSource) -> None:
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
        os.environ.setdefault("LP_NUM_THREADS", "0")  # One core, as each worker has.
        import pyrender

        self.pyrender, self.source = pyrender, source
        self.renderer = pyrender.OffscreenRenderer(*source.recipe.scene.size)
        self.chamfer = PlainChamfer(build_templates(source), source.recipe.match)
        self.counts = {
            kind: np.zeros((len(self.chamfer.kernels), BINS), np.int64)
            for kind in ("feature", "reference", "background")
        }

    def draw(
        self, image: NDArray, hypothesis: int, position: NDArray, rng: np.random.Generator
    ) -> None:
        pyrender, studio = self.pyrender, self.source.studio
        camera, chosen = studio.scene.camera(rng.random()), studio.hypotheses[hypothesis]
        subject = studio.subjects[chosen.subject]
        placed = place_near(
            subject, chosen, camera, tuple(position), 1, studio.scene.variation, rng
        )
        scene = pyrender.Scene(ambient_light=[rng.uniform(0.1, 0.5)] * 3)
        skin = pyrender.MetallicRoughnessMaterial(baseColorFactor=[*rng.uniform(0.2, 1, 3), 1.0])
        for mesh in bare_meshes(subject, placed):
            shape = trimesh.Trimesh(
                mesh.vertices, mesh.faces, vertex_normals=mesh.normals, process=False
            )
            scene.add(pyrender.Mesh.from_trimesh(shape, skin))
        lens = pyrender.IntrinsicsCamera(camera.fx, camera.fy, camera.cx, camera.cy)
        for node in (lens, pyrender.DirectionalLight(intensity=rng.uniform(1, 4))):
            scene.add(node, pose=np.diag([1.0, -1, -1, 1]))
        color, depth = self.renderer.render(scene)
        image[depth > 0] = color[depth > 0]

    def count(self, index: int) -> None:
        source, rng = self.source, np.random.default_rng(index)
        role, size = source.role(index), source.recipe.scene.size
        image, _ = source.backgrounds.crop((0, 0), index, size, rng)
        position = rng.integers(60, np.subtract(size, 60))
        if role.kind != "background":
            self.draw(
                image,
                index % len(self.chamfer.kernels) if role.hypothesis is None else role.hypothesis,
                position,
                rng,
            )
        noisy = cv2.GaussianBlur(image, (0, 0), 0.8) + rng.normal(0, 3, image.shape)
        image = noisy.clip(0, 255).astype(np.uint8)
        if role.kind == "feature":
            near = self.chamfer.scores(
                self.chamfer.fields(image), role.hypothesis, (*position - 2, 5, 5)
            )
            scores = {role.hypothesis: near.min()}
        else:
            scores = dict(enumerate(self.chamfer.maps(image)))
        for template, values in scores.items():
            self.counts[role.kind][template] += np.histogram(
                values, BINS, (0, source.recipe.match.tau)
            )[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--share", type=float, default=1.0, help="of the recipe's samples")
    arguments = parser.parse_args()
    recipe = load_recipe("paper").reduced(arguments.share)

    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        learn(recipe, Path(folder) / "paper.zarr", workers=arguments.workers)
        own = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024

    cv2.setNumThreads(1)
    job = PlainJob(SampleSource.from_recipe(recipe))
    for index in range(10):
        job.count(index)
    start = time.perf_counter()
    for index in range(SAMPLE):
        job.count(index)
    images = job.source.learn_count
    peer = (time.perf_counter() - start) / SAMPLE * images / arguments.workers

    print(
        f"| {images:,} images, {arguments.workers} workers | s | times faster | peak MB a worker |"
    )
    print("| --- | --- | --- | --- |")
    print(f"| pyrender and OpenCV, from {SAMPLE} images | {peer:.0f} | 1 | |")
    print(f"| chamferlab learn | {own:.0f} | {peer / own:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
