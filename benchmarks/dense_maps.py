"""Photo in, 35 dense chamfer score maps out, on one thread: chamferlab against plain OpenCV.

python benchmarks/dense_maps.py DATA
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.learn.count import build_detector, count_batch
from pipeline.matcher import Matcher, MatchSettings, Template
from pipeline.recipe import load_recipe
from pipeline.samples import SampleSource
from pipeline.templates import build_templates
from synth.images import list_images, read_image

Image = NDArray[np.uint8]


class PlainChamfer:
    """Canny, `distanceTransform` and `matchTemplate`, as anyone would first write them."""

    def __init__(self, templates: Sequence[Template], settings: MatchSettings) -> None:
        self.settings = settings
        self.border = max(int(np.abs(template.points).max()) for template in templates) + 2
        self.kernels = [self._kernels(template) for template in templates]

    def _groups(self, angles: NDArray) -> NDArray:
        count = self.settings.orientations
        return np.rint(angles / np.pi * count).astype(int) % count

    def _kernels(self, template: Template) -> tuple[NDArray, NDArray]:
        points = np.rint(template.points).astype(int)
        x, y = (points - points.min(axis=0)).T
        kernels = np.zeros((self.settings.orientations, y.max() + 1, x.max() + 1), np.float32)
        np.add.at(kernels, (self._groups(template.orientations), y, x), 1 / len(points))
        return kernels, points.min(axis=0) + self.border

    def fields(self, image: Image) -> list[NDArray]:
        """Return a truncated distance map for each orientation, with a border of τ."""
        tau, low, high = self.settings.tau, self.settings.edge_low, self.settings.edge_high
        gx, gy = (cv2.Sobel(image, cv2.CV_16S, dx, 1 - dx, ksize=5) for dx in (1, 0))
        y, x = np.nonzero(cv2.Canny(gx, gy, 48 * low, 48 * high, L2gradient=True))
        gradients = gx[y, x] + 1j * gy[y, x]
        groups = self._groups(np.angle(gradients[np.arange(len(x)), abs(gradients).argmax(axis=1)]))
        blank = np.ones((self.settings.orientations, *image.shape[:2]), np.uint8)
        blank[groups, y, x] = 0
        distances = (cv2.distanceTransform(p, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for p in blank)
        return [np.pad(np.minimum(d, tau), self.border, constant_values=tau) for d in distances]

    def scores(self, fields: list[NDArray], template: int, window: Sequence[int]) -> NDArray:
        """Return a template's chamfer scores in a window of x, y, width and height."""
        kernels, corner = self.kernels[template]
        left, top = corner + window[:2]
        right, bottom = left + window[2] + kernels.shape[2], top + window[3] + kernels.shape[1]
        return sum(
            cv2.matchTemplate(field[top : bottom - 1, left : right - 1], kernel, cv2.TM_CCORR)
            for field, kernel in zip(fields, kernels, strict=True)
        )

    def maps(self, image: Image) -> list[NDArray]:
        """Return every template's scores at every pixel."""
        fields, frame = self.fields(image), (0, 0, image.shape[1], image.shape[0])
        return [self.scores(fields, template, frame) for template in range(len(self.kernels))]


def milliseconds(work: Callable[[Image], object], photos: Sequence[Image]) -> float:
    """Return the median time for a photo, after one call to warm up."""
    work(photos[0])
    times = []
    for photo in photos:
        start = time.perf_counter()
        work(photo)
        times.append(time.perf_counter() - start)
    return 1000 * median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds hands/")
    photos = [read_image(path) for path in list_images(parser.parse_args().data / "hands")[::20]]
    cv2.setNumThreads(1)
    recipe = load_recipe("paper").reduced(0.001)
    source = SampleSource.from_recipe(recipe)
    templates = build_templates(source)
    sums = count_batch(range(source.learn_count), source, templates, recipe.match)
    detector = build_detector(sums, templates, recipe.match)

    plain = PlainChamfer(templates, recipe.match)
    peer = milliseconds(plain.maps, photos)
    expected = np.array(plain.maps(photos[0]))
    print(f"| {len(templates)} maps of 320×240 | ms | times faster | mean difference, px |")
    print("| --- | --- | --- | --- |")
    print(f"| OpenCV, every point | {peer:.1f} | 1 | |")
    for name, points in (("every point", 1024), ("default points", recipe.match.points)):
        settings = replace(recipe.match, points=points, crowding=0)  # The same edges as the peer's.
        matcher = Matcher(replace(detector, settings=settings))
        own = milliseconds(lambda photo, m=matcher: m.score_maps(photo, "chamfer"), photos)
        difference = np.abs(matcher.score_maps(photos[0], "chamfer") + expected).mean()
        print(f"| chamferlab, {name} | {own:.1f} | {peer / own:.1f} | {difference:.2f} |")


if __name__ == "__main__":
    main()
