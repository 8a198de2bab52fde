"""An evaluation as one HTML file, with its plots and pictures inside."""

from base64 import b64encode
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np

from pipeline.disk import write_whole
from pipeline.evaluation import plots
from pipeline.evaluation.figures import Evaluation
from pipeline.evaluation.scenes import Scenes
from pipeline.evaluation.tables import introduction, tables, verdict
from pipeline.evaluation.trials import Rows
from pipeline.matcher.detector import Detector
from pipeline.matcher.match import Match
from pipeline.matcher.matcher import Matcher
from pipeline.outputs import MARK, encode_picture
from pipeline.pictures.overlay import add_matches
from pipeline.pictures.pen import PALETTE, Pen
from pipeline.pictures.sheet import TILE, draw_templates, spread_over_labels

_EXAMPLES = 8
_MOST_TEMPLATES = 120


@dataclass(frozen=True)
class _Example:
    name: str
    labels: list[str]
    match: Match
    picture: str


def write_report(
    path: Path, title: str, evaluation: Evaluation, matcher: Matcher, scenes: Scenes, rows: Rows
) -> None:
    """Write the report of an evaluation, given the `rows` of its trials."""
    detector, measures = matcher.detector, evaluation.measures
    exact = {name: figures.exact.roc for name, figures in measures.items() if figures.exact}
    pair = _contrasting_pair(detector)
    good, bad = _choose_examples(rows, matcher.measures.index(matcher.default_measure))
    groups = spread_over_labels([t.label for t in detector.templates], _MOST_TEMPLATES)
    shown = [*pair.values(), *(index for group in groups.values() for index in group)]
    tiles = draw_templates([detector.templates[index] for index in shown], 128)

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["svg"] = lambda data: _data_url("svg+xml", data)
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = environment.from_string(source).render(
        mark=MARK,
        title=title,
        introduction=introduction(evaluation),
        verdict=verdict(evaluation),
        tables=tables(evaluation),
        measure=matcher.default_measure,
        threshold=matcher.threshold(matcher.default_measure),
        verifier_scores=detector.verifier and plots.plot_verifier_scores(detector.verifier),
        box_roc=plots.plot_rocs({name: m.by_box.roc for name, m in measures.items()}, 10),
        exact_roc=exact and plots.plot_rocs(exact, 100),
        pair=pair,
        features=plots.plot_features(detector, pair),
        data_likelihoods=plots.plot_data_likelihoods(detector, pair),
        clutter={name: plots.plot_against_clutter(detector, t) for name, t in pair.items()},
        good=[_example(matcher, scenes, index) for index in good],
        bad=[_example(matcher, scenes, index) for index in bad],
        templates=detector.templates,
        groups=groups,
        tiles={
            t: _data_url("png", encode_picture(x, ".png"))
            for t, x in zip(shown, tiles, strict=True)
        },
    )
    write_whole(path, page.encode(errors="backslashreplace"))


def _contrasting_pair(detector: Detector) -> dict[str, int]:
    """Return the first label's longest outline and the next's shortest, like the paper's pair."""
    lengths = np.array([len(template.points) for template in detector.templates])
    labels = np.array([template.label for template in detector.templates])
    first, second = (np.flatnonzero(labels == label) for label in (detector.labels * 2)[:2])
    return {"A": int(first[lengths[first].argmax()]), "B": int(second[lengths[second].argmin()])}


def _choose_examples(rows: Rows, measure: int) -> tuple[list[int], list[int]]:
    """Return images whose first match is right, from sure to unsure, and the surest wrong ones."""
    scores, right = rows["scores"][:, measure, 0], rows["claims"][:, measure, 0] >= 0
    order = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    good, bad = order[right[order]], order[~right[order]]
    spread = np.linspace(0, len(good) - 1, min(_EXAMPLES, len(good))).round().astype(int)
    return good[spread].tolist(), bad[:_EXAMPLES].tolist()


def _example(matcher: Matcher, scenes: Scenes, index: int) -> _Example:
    scene = scenes[index]
    [match] = matcher.match(scene.image, top=1)
    pen = Pen.over(scene.image, TILE)
    for truth in scene.truths:
        pen.box(truth.box, PALETTE[2])
    add_matches(pen, [match], matcher.detector.keypoint_links)
    picture = _data_url("jpeg", encode_picture(pen.canvas, ".jpg"))
    return _Example(scene.name, [truth.label for truth in scene.truths], match, picture)


def _data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(data).decode()}"
