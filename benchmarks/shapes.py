"""Detection rate against false positives per image (FPPI), from one drawing for each class.

    python benchmarks/shapes.py DATA edges              # the defaults, on ETHZ's edge maps
    python benchmarks/shapes.py DATA photos             # on ETHZ's photos
    python benchmarks/shapes.py DATA horses             # on INRIA's, from scikit-image's horse
    python benchmarks/shapes.py DATA edges --compare ocm dcm --plot curves.png

DATA holds shapes/ethz and shapes/horses. `--compare` repeats the experiment of Nguyen (2014): each
method rigid, and with 1, 2 and 3 extended points.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage.data import horse

from pipeline.evaluation.curves import Roc, roc
from pipeline.evaluation.labels import LabelledPhoto, read_labels
from pipeline.evaluation.rules import Detection, Overlap, judge
from pipeline.matcher import Match
from pipeline.matcher.drawing import Boundaries, Finder, FindSettings
from pipeline.matcher.drawing.deformation import deformed_matches
from pipeline.matcher.drawing.proposals import propose
from pipeline.matcher.suppression import suppress
from synth.images import ImageLike, list_images

FPPI = 0.4
OVERLAPS = (0.2, 0.5)
SUBSETS = {"even": (0,), "odd": (1,), "all": (0, 1)}
TOP = 8
METHODS = {
    "oriented": FindSettings(cost="oriented"),
    "ocm": FindSettings(cost="ocm"),
    "ocm-sine": FindSettings(cost="ocm-sine"),
    "dcm": FindSettings(cost="dcm"),
    "dcm-segments": FindSettings(cost="dcm", segments=True),
    "dcm-uncalibrated": FindSettings(cost="dcm", calibrate=False),
    "paper-ocm": FindSettings.paper("ocm"),
    "paper-dcm": FindSettings.paper("dcm"),
}

Found = dict[str, list[Sequence[Detection]]]  # For each class, the matches in each photo.


@dataclass(frozen=True)
class ShapeSet:
    """Photos with their truth, and one drawing for each class."""

    photos: list[LabelledPhoto]
    drawings: dict[str, ImageLike]
    edge_maps: bool

    def image(self, photo: LabelledPhoto) -> Path:
        """Return the file to search."""
        edge_map = photo.path.parents[1] / "edges" / f"{photo.path.stem}.png"
        return edge_map if self.edge_maps else photo.path

    def curves(self, found: Found, overlap: float, subset: str = "all") -> dict[str, Roc]:
        """Return each class's ROC. Every photo is a test image for every class."""
        return {
            label: roc(
                [
                    judge(matches, [o for o in photo.objects if o.label == label], Overlap(overlap))
                    for photo, matches in zip(self.photos, found[label], strict=True)
                    if int(photo.path.stem) % 2 in SUBSETS[subset]
                ]
            )
            for label in found
        }

    def rate(self, found: Found, overlap: float, subset: str = "all", fppi: float = FPPI) -> float:
        """Return the mean of the classes' detection rates."""
        curves = self.curves(found, overlap, subset).values()
        return float(np.mean([curve.rate_at(fppi) for curve in curves]))


def load_set(data: Path, name: str, count: int | None = None) -> ShapeSet:
    """Return "edges", "photos" or "horses"; with `count`, that many evenly spread photos."""
    folder = data / "shapes" / ("horses" if name == "horses" else "ethz")
    photos = read_labels(folder / "labels.csv")
    if count is not None and count < len(photos):
        photos = [photos[i * len(photos) // count] for i in range(count)]
    if name == "horses":
        return ShapeSet(photos, {"horse": horse()}, edge_maps=False)
    drawings = {path.stem: path for path in list_images(folder / "drawings")}
    return ShapeSet(photos, drawings, edge_maps=name == "edges")


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.1%}" if isinstance(c, float) else str(c) for c in cells), "|")


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def _best(matches: list[Match], settings: FindSettings) -> list[Match]:
    boxes, scores = [match.box for match in matches], [match.score for match in matches]
    return [matches[i] for i in suppress(boxes, scores, settings.overlap, TOP)]


def _depths(
    method: str, finders: list[Finder], boundaries: Boundaries
) -> Iterator[tuple[str, list[Match]]]:
    """Yield what each finder would find. They differ only in `deform`, so one search serves."""
    proposals = propose(finders[0].search, boundaries, TOP)
    for finder in finders:
        matches = deformed_matches(proposals, finder.variants)
        depth = finder.settings.deform
        yield f"{method}, {depth or 'rigid'}", _best(matches, finder.settings)
        if depth == FindSettings.deform:
            peaked = [replace(match, score=match.values["peakedness"]) for match in matches]
            yield f"{method}, {depth}, ranked by equation 19", _best(peaked, finder.settings)


def _search(
    shapes: ShapeSet, finders: dict[tuple[str, str], list[Finder]], photo: LabelledPhoto
) -> Iterator[tuple[str, str, list[Match]]]:
    boundaries = Boundaries(shapes.image(photo), shapes.edge_maps)
    for (method, label), group in finders.items():
        if method == "defaults":
            yield method, label, group[0].find(boundaries, TOP)
        else:
            yield from ((row, label, best) for row, best in _depths(method, group, boundaries))


def run(shapes: ShapeSet, methods: Sequence[str], threads: int) -> dict[str, Found]:
    """Return the matches of each row of the table: the defaults, or the methods at each depth."""
    settings = {name: [replace(METHODS[name], deform=n) for n in range(4)] for name in methods}
    finders = {
        (method, label): [Finder(drawing, each, label) for each in group]
        for method, group in (settings or {"defaults": [FindSettings()]}).items()
        for label, drawing in shapes.drawings.items()
    }
    rows: dict[str, Found] = defaultdict(lambda: defaultdict(list))
    search = partial(_search, shapes, finders)
    with ThreadPoolExecutor(threads) as pool:
        for results in pool.map(lambda photo: list(search(photo)), shapes.photos):
            for row, label, matches in results:
                rows[row][label].append(matches)
    return rows


def report(shapes: ShapeSet, rows: dict[str, Found]) -> None:
    """Print the mean detection rates, and each class's for the defaults."""
    columns = [(overlap, subset, FPPI) for overlap in OVERLAPS for subset in SUBSETS]
    columns.append((0.5, "all", 0.1))
    print_heading("method", *(f"IoU {o}, {s}, {f} FPPI" for o, s, f in columns))
    for name, found in rows.items():
        print_row(name, *(shapes.rate(found, *column) for column in columns))
    default = rows.get("defaults") or rows.get(f"dcm, {FindSettings.deform}")
    if default:
        print_heading("class", "IoU 0.2", "IoU 0.5", "at the threshold, IoU 0.2", "its FPPI")
        loose, tight = (shapes.curves(default, overlap) for overlap in OVERLAPS)
        for label, curve in loose.items():
            rate, fppi = curve.at_threshold(FindSettings.threshold)
            print_row(label, curve.rate_at(FPPI), tight[label].rate_at(FPPI), rate, f"{fppi:.2f}")


def plot(shapes: ShapeSet, rows: dict[str, Found], path: Path) -> None:
    """Draw each class's curves at IoU 0.2, as in the paper's figure 4, and their mean."""
    curves = {name: shapes.curves(found, 0.2) for name, found in rows.items() if "19" not in name}
    titles = [*shapes.drawings, "mean"] if len(shapes.drawings) > 1 else list(shapes.drawings)
    down, across = (2, 3) if len(titles) > 1 else (1, 1)
    figure = Figure(figsize=(3.3 * across + 2, 3 * down + 0.5), layout="constrained")
    grid = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False)
    methods = list(dict.fromkeys(name.split(",")[0] for name in curves))
    dashes = {"rigid": ":", "1": "-.", "3": "--"}
    fppi = np.linspace(0, 1, 256)
    for axes, title in zip(grid.flat, titles, strict=True):
        for name, by_class in curves.items():
            shown = [curve for label, curve in by_class.items() if title in (label, "mean")]
            rates = np.mean([[curve.rate_at(f) for f in fppi] for curve in shown], axis=0)
            method, _, depth = name.partition(", ")
            colour = f"C{methods.index(method)}"
            axes.plot(fppi, rates, dashes.get(depth, "-"), color=colour, label=name, linewidth=1.2)
        axes.set(title=title, xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    figure.supxlabel("false positives per image", fontsize="medium")
    figure.supylabel("detection rate at IoU 0.2", fontsize="medium")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("set", nargs="?", default="edges", choices=("edges", "photos", "horses"))
    parser.add_argument("--compare", nargs="+", default=[], choices=METHODS)
    parser.add_argument("--photos", type=int, help="use only this many")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    shapes = load_set(args.data, args.set, args.photos)
    rows = run(shapes, args.compare, args.threads)
    report(shapes, rows)
    if args.plot:
        plot(shapes, rows, args.plot)


if __name__ == "__main__":
    main()
