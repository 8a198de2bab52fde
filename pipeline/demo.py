"""The whole job in a couple of minutes: render, learn, evaluate and match."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pipeline.batch import PhotoResult, list_photos, match_photos
from pipeline.evaluate import evaluate
from pipeline.evaluation.figures import Evaluation
from pipeline.evaluation.scenes import Renders
from pipeline.learn import learn
from pipeline.matcher.matcher import Matcher
from pipeline.outputs import PICTURE_SUFFIXES, prepare_output, write_picture
from pipeline.pictures.overlay import add_matches
from pipeline.pictures.pen import Pen
from pipeline.pictures.sheet import TILE, lay_out
from pipeline.preview import preview
from pipeline.recipe import Recipe, load_recipe
from pipeline.runner import local_cluster
from synth.images import PathLike

SHARE = 0.1  # of the images that the `hands` recipe learns from
TEST_RENDERS = 100

_SHOWN_RENDERS = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    """What the demo wrote to `folder`, and what it found."""

    folder: Path
    evaluation: Evaluation
    photos: tuple[PhotoResult, ...]

    def __str__(self) -> str:
        figures = self.evaluation.measures[self.evaluation.default_measure]
        files = {
            "preview.png": "samples that it learned from, and its templates",
            "matches.png": "its matches in unseen renders",
            "report.html": "its figures and plots",
            "hands.zarr": "the detector, for `chamferlab match`",
        }
        if self.photos:
            files["photos"] = "your photos, with their matches drawn"
        return "\n".join(
            [
                f"The first match is right in {figures.by_box.within_first[1]:.0%} of "
                f"{self.evaluation.images} {self.evaluation.tested_on}.",
                *(f"  {self.folder / name}: {what}" for name, what in files.items()),
                "`chamferlab learn hands -o hands.zarr` takes longer, and learns a better one.",
            ]
        )


def demo(
    photos: Iterable[PathLike] = (),
    output: PathLike = "chamferlab-demo",
    *,
    overwrite: bool = False,
) -> Demo:
    """Learn a small detector, try it on unseen renders and on `photos`, and write it all up.

    A second run in the same `output` folder resumes the learning, or reuses the detector.
    """
    folder = Path(output)
    photos = list_photos(photos, folder)  # A mistyped name fails now, not after the learning.
    sheet = prepare_output(folder / "matches.png", PICTURE_SUFFIXES)
    report = prepare_output(folder / "report.html", (".html",))
    recipe = demo_recipe()

    log.info("Drawing samples. The first run also compiles the renderer and the matcher.")
    preview(recipe, folder / "preview.png")
    with local_cluster() as client:
        detector = learn(recipe, folder / "hands.zarr", client=client, overwrite=overwrite)
        evaluation = evaluate(
            folder / "hands.zarr", count=TEST_RENDERS, report=report, client=client
        )
    matcher = Matcher(detector)
    _draw_unseen(matcher, sheet)
    results = tuple(match_photos(matcher, photos, draw=folder / "photos")) if photos else ()
    return Demo(folder, evaluation, results)


def demo_recipe() -> Recipe:
    """Return the `hands` recipe, cut down."""
    return load_recipe("hands").reduced(SHARE)


def _draw_unseen(matcher: Matcher, sheet: Path) -> None:
    renders, tiles = Renders.unseen_by(matcher.detector, _SHOWN_RENDERS), []
    for index in range(len(renders)):
        image = renders[index].image
        pen = Pen.over(image, TILE)
        add_matches(pen, matcher.match(image, top=1), matcher.detector.keypoint_links)
        tiles.append(pen.canvas)
    write_picture(sheet, lay_out(tiles))
