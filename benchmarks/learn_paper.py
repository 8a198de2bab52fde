"""`learn paper` against the same job written plainly with pyrender and OpenCV.

    python benchmarks/learn_paper.py [--workers 2] [--share 1.0]

The product runs whole, from the recipe to build/paper.zarr. The plain job is timed on a sample in
one process, and is then credited with perfect scaling over the workers and with no start-up.
"""

import argparse
import resource
import time
from pathlib import Path

import cv2
import numpy as np
from dense_maps import PlainChamfer
from plain_pyrender import PlainRenderer

from pipeline.learn import learn
from pipeline.matcher.likelihood import BINS
from pipeline.recipe import load_recipe
from pipeline.samples import SampleSource
from pipeline.templates import build_templates

STORE = Path(__file__).parents[1] / "build" / "paper.zarr"
SAMPLE = 180  # Roles are interleaved, so the first so many samples are a fair mix.


class PlainJob:
    """Renders and counts one sample at a time. It borrows the product's quick posing and crops."""

    def __init__(self, source: SampleSource) -> None:
        self.source, self.renderer = source, PlainRenderer(source)
        self.chamfer = PlainChamfer(build_templates(source), source.recipe.match)
        self.counts = {
            kind: np.zeros((len(self.chamfer.kernels), BINS), np.int64)
            for kind in ("feature", "reference", "background")
        }

    def count(self, index: int) -> None:
        source, role = self.source, self.source.role(index)
        image, _, _, placed = self.renderer.shoot(index)
        if role.kind == "feature":
            near = self.chamfer.scores(
                self.chamfer.fields(image),
                role.hypothesis,
                (*np.subtract(placed.position, 2), 5, 5),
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

    start = time.perf_counter()
    learn(recipe, STORE, workers=arguments.workers, overwrite=True)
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
