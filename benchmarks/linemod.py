"""chamferlab against `cv2.linemod`, with the same templates: speed, or accuracy.

    python benchmarks/linemod.py DATA                   # the race, on one thread
    python benchmarks/linemod.py DATA --detector D.zarr # accuracy, with that detector's templates

linemod is in opencv-contrib, which cannot be installed beside plain OpenCV. The first run installs
it into build/linemod/, and each run puts that folder first on its own import path. The race also
learns its three detectors into that folder once, which takes a few minutes.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from dense_maps import Image, milliseconds
from peers import installed

from pipeline.evaluation.curves import within_first
from pipeline.evaluation.labels import read_labels
from pipeline.evaluation.rules import RULES, judge
from pipeline.learn import learn
from pipeline.matcher import Detector, Matcher
from pipeline.matcher.probes import place_probes
from pipeline.matcher.pyramid import build_pyramid
from pipeline.matcher.suppression import suppress
from pipeline.recipe import Recipe, load_recipe
from synth.errors import InputError
from synth.images import list_images, read_image

BUILD = Path(__file__).resolve().parents[1] / "build" / "linemod"
CONTRIB = "opencv-contrib-python-headless>=4.10,<5"
RULE_OF_SET = {"rooms": "iou", "crowds": "loose"}
# What each of the race's template sets adds to the paper's gestures and sizes.
TEMPLATE_SETS = {
    35: {},
    168: {"mirror": True, "rolls": [-15, 0, 15]},
    2100: {
        "mirror": True,
        "rolls": [-30, -15, 0, 15, 30],
        "yaws": [-20, 0, 20],
        "pitches": [-10, 10],
    },
}
# The spreading of each pyramid level. The first is OpenCV's default.
SPREADS = (5, 8), (4, 8), (2, 4)
# Linemod's time grows as its threshold falls. At 90 it finds nothing in most photos.
RACE_THRESHOLD = 80


class Found(NamedTuple):
    label: str
    score: float
    box: tuple[float, float, float, float]


class Linemod:
    """OpenCV's matcher, given a detector's own points and orientations, up to its limit of 63."""

    def __init__(self, detector: Detector, spread: tuple[int, int] = SPREADS[0]) -> None:
        self.templates = detector.templates
        self.corners = []
        pyramids = []
        for index, template in enumerate(self.templates):
            fine, coarse = (
                place_probes([template], replace(detector.settings, points=count, orientations=8))
                for count in (63, 31)
            )
            corner = np.rint(template.points).min(axis=0).astype(int)
            size = np.rint(template.points).max(axis=0).astype(int) - corner
            levels = []
            for level, probes in enumerate((fine, coarse)):
                x, y = (probes.x - corner[0]) >> level, (probes.y - corner[1]) >> level
                width, height = size >> level
                features = np.column_stack([x, y, probes.groups]).tolist()
                levels.append(
                    f"{{width: {width}, height: {height}, pyramid_level: {level}, "
                    f"features: {features}}}"
                )
            pyramids.append(f"  - {{template_id: {index}, templates: [{', '.join(levels)}]}}\n")
            self.corners.append(corner)
        # The Python bindings take ready-made templates only from a file.
        (BUILD / "all.yml").write_text(
            "%YAML:1.0\n---\nclass_id: all\nmodalities: [ColorGradient]\npyramid_levels: 2\n"
            f"template_pyramids:\n{''.join(pyramids)}"
        )
        self.detector = cv2.linemod.Detector([cv2.linemod.ColorGradient.create(10, 63, 55)], spread)
        self.detector.readClasses(["all"], str(BUILD / "%s.yml"))

    def raw(self, image: Image, threshold: float) -> Sequence:
        """Return linemod's sorted matches. It crashes unless width % 160 and height % 80 are 0."""
        return self.detector.match([image], threshold)[0]

    def match(self, image: Image, zooms: Sequence[float], overlap: float) -> list[Found]:
        """Return the first 10 matches over a pyramid, lowering the threshold until there are."""
        levels = build_pyramid(image, zooms)
        kept: list[Found] = []
        for threshold in (80, 70, 60, 40):
            found = []
            for level in levels:
                # It places no template within 40 pixels of the border, nor over it.
                below, beside = (80 + -side % 160 for side in level.image.shape[:2])
                padded = np.pad(level.image, ((80, below), (80, beside), (0, 0)), "edge")
                for match in self.raw(padded, threshold)[:3000]:
                    template = self.templates[match.template_id]
                    origin = np.subtract(
                        (match.x - 80, match.y - 80), self.corners[match.template_id]
                    )
                    box = level.boxes_to_image(template.box + np.tile(origin, 2))
                    found.append(Found(template.label, match.similarity, tuple(box)))
            order = suppress([f.box for f in found], [f.score for f in found], overlap, 10)
            kept = [found[index] for index in order]
            if len(kept) == 10:
                break
        return kept


def race_recipe(count: int) -> Recipe:
    """Return the paper's recipe with more templates, and just enough samples to rank them."""
    table = load_recipe("paper").to_stored()
    table["templates"] |= TEMPLATE_SETS[count]
    table["samples"] = {"feature": max(7000 // count, 8), "reference": 300, "background": 300}
    if count == 168:
        table["models"][0]["gestures"] = ["open", "fist", "point", "victory"]
    return Recipe.from_stored(table)


def race(data: Path) -> None:
    photos = [read_image(path) for path in list_images(data / "hands")[::4]]
    # Sixteen photos side by side hold as much detail as a large photo can.
    mosaics = [
        np.vstack([np.hstack(photos[row : row + 4]) for row in range(start, start + 16, 4)])
        for start in range(0, len(photos) - 15, 8)
    ]
    enlarged = [
        cv2.resize(photo, (1280, 960), interpolation=cv2.INTER_CUBIC) for photo in photos[::6]
    ]
    searches = {
        "chamfer, best": {"measure": "chamfer", "top": 1},
        "data, best": {"measure": "data", "top": 1},
        "data, best 5": {"measure": "data", "top": 5},
        "data, threshold": {"measure": "data"},
        "approximate, best": {"measure": "data", "top": 1, "approximate": True},
        "approximate, best 5": {"measure": "data", "top": 5, "approximate": True},
    }
    print("Milliseconds, and in brackets the share of linemod's time. Native size, no pyramid.\n")
    print(f"| templates | photos | linemod | {' | '.join(searches)} | same best |")
    print("| --- " * (4 + len(searches)) + "|")
    for count in TEMPLATE_SETS:
        store = BUILD / f"{count}.zarr"
        try:
            matcher = Matcher.open(store)
        except InputError:
            matcher = Matcher(learn(race_recipe(count), store, overwrite=True))
        linemod = Linemod(matcher.detector)
        for name, images in (
            ("320×240", photos),
            ("1280×960, enlarged", enlarged),
            ("1280×960, 16 in one", mosaics),
        ):
            peer = milliseconds(partial(linemod.raw, threshold=RACE_THRESHOLD), images)
            own = [
                milliseconds(partial(matcher.match, native=True, **options), images)
                for options in searches.values()
            ]
            cells = " | ".join(f"{time:.1f} ({time / peer:.2f})" for time in own)
            same = np.mean([agrees(matcher, image) for image in images])
            print(f"| {count} | {name} | {peer:.1f} | {cells} | {same:.0%} |", flush=True)


def agrees(matcher: Matcher, image: Image) -> bool:
    """Return whether the approximate search finds the very same best match as the exact one."""
    exact, quick = (
        matcher.match(image, 1, "data", native=True, approximate=flag)[0] for flag in (False, True)
    )
    return (exact.template, exact.box) == (quick.template, quick.box)


def accuracy(data: Path, store: Path) -> None:
    matcher = Matcher.open(store)
    detector = matcher.detector

    def with_linemod(linemod: Linemod, image: Image) -> list[Found]:
        return linemod.match(image, matcher.zooms(image.shape), detector.settings.overlap)

    methods: dict[str, Callable] = {
        f"linemod, spread {spread}": partial(with_linemod, Linemod(detector, spread))
        for spread in SPREADS
    }
    methods |= {name: partial(matcher.match, top=10, measure=name) for name in matcher.measures}
    print("| photos | method | best is right | even | odd | within 10 |\n" + "| --- " * 6 + "|")
    for folder, rule in RULE_OF_SET.items():
        photos = read_labels(data / "hands" / folder / "labels.csv")
        if not {truth.label for photo in photos for truth in photo.objects} <= set(detector.labels):
            continue
        odd = np.array([int(photo.path.stem[-1]) % 2 for photo in photos], bool)
        for name, method in methods.items():
            outcomes = np.array(
                [judge(method(read_image(p.path)), p.objects, RULES[rule]) for p in photos]
            )
            whole, *halves = (
                within_first(list(part)) for part in (outcomes, outcomes[~odd], outcomes[odd])
            )
            shares = whole[1], halves[0][1], halves[1][1], whole[10]
            print(f"| {folder} | {name} | {' | '.join(f'{s:.0%}' for s in shares)} |", flush=True)


def rerun_with_contrib() -> int:
    """Run this command again with opencv-contrib ahead of plain OpenCV; return its status."""
    folder = installed("linemod/opencv", CONTRIB)
    if folder in sys.path:
        sys.exit(f"{folder} has no cv2.linemod. Delete it and run again.")
    return subprocess.call([sys.executable, *sys.argv], env=os.environ | {"PYTHONPATH": folder})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds hands/")
    parser.add_argument("--detector", type=Path, help="report this detector's accuracy instead")
    arguments = parser.parse_args()
    BUILD.mkdir(parents=True, exist_ok=True)
    if not hasattr(cv2, "linemod"):
        sys.exit(rerun_with_contrib())
    cv2.setNumThreads(1)
    if arguments.detector:
        accuracy(arguments.data, arguments.detector)
    else:
        race(arguments.data)


if __name__ == "__main__":
    main()
