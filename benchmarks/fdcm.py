"""chamferlab against `openfdcm` on ETHZ's edge maps: time on one thread, and accuracy.

    python benchmarks/fdcm.py DATA [--photos N]

Both get the same edge maps, drawings, sizes, aspects and range of rotation. openfdcm takes line
segments, and fitting them is left out of its time; chamferlab's time starts from the pixels. The
first run installs openfdcm into build/openfdcm/.
"""

import argparse
import importlib
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from peers import installed
from shapes import OVERLAPS, TOP, Found, load_set, print_heading, print_row
from skimage.morphology import skeletonize

from pipeline.evaluation.rules import Box
from pipeline.matcher.drawing import Boundaries, Finder, FindSettings
from pipeline.matcher.drawing.tracing import Drawing, trace
from pipeline.matcher.strokes import follow
from pipeline.matcher.suppression import suppress
from synth.images import read_image

SETTINGS = FindSettings()
ASPECTS = SETTINGS.stretch ** np.linspace(-1, 1, 5)
MOST_TURN = SETTINGS.rotation + 5  # Degrees: our outermost variants also fit half a step further.
WEAKEST_EDGE = 50


class Hit(NamedTuple):
    label: str
    score: float
    box: Box


@dataclass(frozen=True)
class PeerSettings:
    """openfdcm's parameters; by default those of its README."""

    depth: int = 30
    coefficient: float = 5.0


OURS = {
    "chamferlab": SETTINGS,
    "chamferlab, line segments": replace(SETTINGS, segments=True),
}
PEERS = {
    "openfdcm, its README's settings": PeerSettings(),
    # Faster, and as accurate on the even photos. More scene lines or a steeper penalty gain little.
    "openfdcm, 12 orientations": PeerSettings(depth=12, coefficient=40.0),
}


def import_peer() -> Any:
    sys.path.append(installed("openfdcm", "openfdcm==0.10.0"))
    return importlib.import_module("openfdcm")


def lines_of(paths: Iterable[NDArray], tolerance: float) -> NDArray[np.float32]:
    """Return (4, n) x1, y1, x2, y2 of the polygons that follow some paths."""
    polygons = [cv2.approxPolyDP(np.float32(path), tolerance, False)[:, 0] for path in paths]
    return np.vstack([np.hstack([polygon[:-1], polygon[1:]]) for polygon in polygons]).T


def scene_lines(edge_map: NDArray[np.uint8]) -> NDArray[np.float32]:
    paths = follow(skeletonize(edge_map[..., 0] > WEAKEST_EDGE))
    return lines_of([path for path in paths if len(path) >= 6], 2.0)


def template_lines(drawing: Drawing, shape: tuple[int, ...]) -> list[NDArray[np.float32]]:
    """Return the drawing at each size and aspect. openfdcm finds the rotation by itself."""
    lines = lines_of(drawing.strokes, 0.01)
    diagonals = SETTINGS.min_size * min(shape[:2]) * SETTINGS.scale_step ** np.arange(30)
    stretches = [np.tile([aspect**0.5, aspect**-0.5], 2)[:, None] for aspect in ASPECTS]
    templates = [np.float32(lines * stretch * size) for size in diagonals for stretch in stretches]
    return [t for t in templates if (np.ptp(t[:2], axis=1) <= 1.15 * np.flip(shape[:2])).all()]


def peer_hits(label: str, matches: list[Any], templates: list[NDArray[np.float32]]) -> list[Hit]:
    """Keep the best upright matches, under our own overlap rule."""
    hits = []
    for match in matches:
        transform = match.transform
        if transform[0, 0] >= np.cos(np.radians(MOST_TURN)):
            ends = np.hstack(np.split(templates[match.tmpl_idx], 2))
            points = transform[:, :2] @ ends + transform[:, 2:]
            hits.append(Hit(label, -match.score, (*points.min(axis=1), *points.max(axis=1))))
        if len(hits) == 300:
            break
    boxes, scores = [hit.box for hit in hits], [hit.score for hit in hits]
    return [hits[i] for i in suppress(boxes, scores, SETTINGS.overlap, TOP)]


class Race:
    """Each method's matches, and its CPU seconds for each drawing: alone, and sharing the image."""

    def __init__(self) -> None:
        self.found: dict[str, Found] = defaultdict(lambda: defaultdict(list))
        self.alone: dict[str, list[float]] = defaultdict(list)
        self.sharing: dict[str, list[float]] = defaultdict(list)

    def run_ours(self, name: str, finders: list[Finder], edge_map: NDArray[np.uint8]) -> None:
        start = time.process_time()
        for finder in finders:
            finder.find(edge_map, TOP, edge_map=True)
        self.alone[name].append((time.process_time() - start) / len(finders))
        start = time.process_time()
        boundaries = Boundaries(edge_map, edge_map=True)
        for finder in finders:
            self.found[name][finder.label].append(finder.find(boundaries, TOP))
        self.sharing[name].append((time.process_time() - start) / len(finders))

    def run_peer(
        self, name: str, scene: NDArray[np.float32], templates: dict[str, list[NDArray]]
    ) -> None:
        peer, settings = import_peer(), PEERS[name]
        pool = peer.ThreadPool(1)
        parameters = peer.Dt3CpuParameters(settings.depth, settings.coefficient, 1.5)
        searcher = peer.DefaultSearch(4, 4)
        strategy = peer.DefaultMatch(), searcher, peer.BatchOptimize(10, pool)
        penalty = peer.ExponentialPenalty(1.5)
        start = time.process_time()
        features = peer.build_cpu_featuremap(scene, parameters, pool)
        mapping = time.process_time() - start
        for label, lines in templates.items():
            start = time.process_time()
            matches = peer.search(*strategy, features, lines, scene)
            matches = peer.penalize(penalty, matches, peer.get_template_lengths(lines))
            matches = peer.sort_matches(matches)
            searching = time.process_time() - start
            self.alone[name].append(mapping + searching)
            self.sharing[name].append(mapping / len(templates) + searching)
            self.found[name][label].append(peer_hits(label, matches, lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds shapes/ethz")
    parser.add_argument("--photos", type=int, default=15, help="how many of the 255; default: 15")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    shapes, race = load_set(args.data, "edges", args.photos), Race()
    drawings = {label: trace(path) for label, path in shapes.drawings.items()}
    finders = {name: [Finder(d, s) for d in shapes.drawings.values()] for name, s in OURS.items()}
    for name, group in finders.items():  # Compile the kernels outside the timings.
        Race().run_ours(name, group, read_image(shapes.image(shapes.photos[0])))
    for photo in shapes.photos:
        edge_map = read_image(shapes.image(photo))
        for name, group in finders.items():
            race.run_ours(name, group, edge_map)
        scene = scene_lines(edge_map)
        templates = {label: template_lines(d, edge_map.shape) for label, d in drawings.items()}
        for name in PEERS:
            race.run_peer(name, scene, templates)

    times = "ms, one drawing", "ratio", "ms each, five drawings", "ratio"
    print_heading(f"{len(shapes.photos)} photos", *times, *(f"IoU {o}" for o in OVERLAPS))
    for name, found in race.found.items():
        cells = []
        for seconds in (race.alone, race.sharing):
            own, ours = (1000 * np.mean(seconds[each]) for each in (name, "chamferlab"))
            cells += [f"{own:.0f}", f"{own / ours:.1f}"]
        print_row(name, *cells, *(shapes.rate(found, overlap) for overlap in OVERLAPS))


if __name__ == "__main__":
    main()
