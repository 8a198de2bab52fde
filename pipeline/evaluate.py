"""Measures a detector, on a Dask cluster."""

import logging
import os
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.evaluation.figures import Evaluation, measure_figures
from pipeline.evaluation.labels import Subset
from pipeline.evaluation.rules import RULES, Overlap, Rule
from pipeline.evaluation.scenes import Photos, Renders, Scenes
from pipeline.evaluation.trials import run_trials
from pipeline.matcher.detector import Detector
from pipeline.matcher.matcher import Matcher
from pipeline.outputs import prepare_output
from pipeline.recipe import Recipe
from pipeline.runner import open_run
from pipeline.runner.cluster import ClientLike
from pipeline.samples import batches_of
from synth.errors import InputError, suggest
from synth.images import PathLike

DEFAULT_RENDERS = 1000
MOST_RENDERS = 100_000

_BATCH = 16

log = logging.getLogger(__name__)


def evaluate(
    detector: Detector | PathLike,
    labels: PathLike | None = None,
    *,
    rule: Rule | str = "iou",
    subset: Subset = "all",
    count: int | None = None,
    report: PathLike | None = None,
    workers: int | None = None,
    client: ClientLike = None,
    **overrides: Any,
) -> Evaluation:
    """Return how well each of a detector's measures finds objects.

    Parameters
    ----------
    labels
        A CSV table of photos, as `read_labels` takes it, of which to use the `subset`. Without
        one, the test is on `count` unseen renders of the detector's recipe.
    rule
        When a box is right: "iou", "loose", or another rule such as `Overlap(0.5)`.
    report
        An HTML file to write, with plots and pictures.
    workers, client
        The size of a local cluster, or else a Dask client or a scheduler's address.
    overrides
        `model`, `backgrounds`, `renderer` and `seed` for the renders, as in `load_recipe`.
    """
    if isinstance(rule, str):
        if rule not in RULES:
            raise InputError(f'there is no rule "{rule}". {suggest(rule, RULES)}')
        rule = RULES[rule]
    matcher = Matcher(detector) if isinstance(detector, Detector) else Matcher.open(detector)
    scenes = _choose_scenes(matcher.detector, labels, subset, count, overrides)
    _mention_squares(scenes, rule)
    page = None if report is None else prepare_output(report, (".html", ".htm"))

    batches = batches_of(len(scenes), _BATCH)
    warm_up = partial(run_trials, range(1), matcher, scenes, rule)
    with open_run(None, "", workers=workers, client=client, warm_up=warm_up) as run:
        rows = run.collect("evaluate", run_trials, batches, matcher, scenes, rule)

    evaluation = Evaluation(
        tested_on=scenes.description,
        images=len(scenes),
        objects=int((rows["objects"] >= 0).sum()),
        rule=str(rule),
        unknown_labels=scenes.unknown_labels,
        default_measure=matcher.default_measure,
        measures={
            name: measure_figures(rows, index, matcher.detector.labels, matcher.threshold(name))
            for index, name in enumerate(matcher.measures)
        },
    )
    if page is not None:
        from pipeline.evaluation.report import write_report

        title = "Detector" if isinstance(detector, Detector) else Path(detector).name
        write_report(page, title, evaluation, matcher, scenes, rows)
    return evaluation


def _choose_scenes(
    detector: Detector,
    labels: PathLike | None,
    subset: Subset,
    count: int | None,
    overrides: dict[str, Any],
) -> Scenes:
    if labels is not None:
        for name, value in {"count": count, **overrides}.items():
            if value is not None:
                raise InputError(f"--{name} is for renders, so it can't go with --labels.")
        return Photos.listed_in(labels, subset, detector.labels)
    if subset != "all":
        raise InputError("a subset is of labelled photos. Give their table as `labels`.")
    count = DEFAULT_RENDERS if count is None else count
    if not 1 <= count <= MOST_RENDERS:
        raise InputError(f"--count is {count:,}; it must be 1 to {MOST_RENDERS:,}.")
    _check_still_there(Recipe.from_stored(detector.recipe), overrides)
    return Renders.unseen_by(detector, count, **overrides)


def _check_still_there(recipe: Recipe, overrides: dict[str, Any]) -> None:
    """Name the way out for a detector that has travelled without the files it was learned from."""
    places = [("model", model.file) for model in recipe.models]
    for option, place in [*places, ("backgrounds", recipe.backgrounds)]:
        is_used = place and overrides.get(option) is None and "://" not in str(place)
        if is_used and not os.path.exists(str(place)):  # noqa: PTH110 (it never raises)
            raise InputError(
                f"{place}: the detector's {option} lay here. Give the new place with --{option}, "
                "or test on photos with --labels."
            )


def _mention_squares(scenes: Scenes, rule: Rule) -> None:
    """Say so if the boxes look loosely drawn, as overlap then fails matches that are right."""
    if isinstance(scenes, Photos) and isinstance(rule, Overlap):
        boxes = [truth.box for photo in scenes.labelled for truth in photo.objects]
        squares = sum(abs((x1 - x0) - (y1 - y0)) <= 1 for x0, y0, x1, y1 in boxes)
        if squares > max(5, 0.8 * len(boxes)):
            log.warning("The boxes are squares. If they were drawn loosely, use --rule loose.")
