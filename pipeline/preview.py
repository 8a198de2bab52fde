"""A contact sheet of a recipe's samples and templates, to look at before learning."""

from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

from pipeline.outputs import PICTURE_SUFFIXES, check_apart, prepare_output, write_picture
from pipeline.pictures.overlay import draw_labels
from pipeline.pictures.pen import WHITE, Pen
from pipeline.pictures.sheet import TILE, draw_templates, lay_out, spread_over_labels
from pipeline.recipe import Recipe, load_recipe
from pipeline.samples import Role, SampleSource
from pipeline.templates import build_template
from synth.images import PathLike

_TEMPLATE_TILE = 110
_CAPTION_HEIGHT = 12
_LEAST_SAMPLES = 20
_MOST_TEMPLATES = 70


def preview(recipe: Recipe | PathLike, output: PathLike) -> None:
    """Write a PNG or JPEG of labelled samples of every class, with the templates below them."""
    recipe = load_recipe(recipe)
    check_apart(output, recipe.backgrounds)
    path = prepare_output(output, PICTURE_SUFFIXES)
    source = SampleSource.from_recipe(recipe)
    groups = spread_over_labels([h.label for h in source.studio.hypotheses], _MOST_TEMPLATES)
    sheets = [lay_out(draw(source, groups)) for draw in (_samples, _templates)]
    write_picture(path, np.vstack(sheets))


def _samples(source: SampleSource, groups: dict[str, list[int]]) -> list[NDArray[np.uint8]]:
    rng = np.random.default_rng(source.recipe.seed)
    classes = islice(cycle(groups.values()), max(_LEAST_SAMPLES, len(groups)))
    samples = (
        source.draw(index, Role("feature", int(rng.choice(group))))
        for index, group in enumerate(classes)
    )
    return [draw_labels(sample, source.keypoint_links, TILE) for sample in samples]


def _templates(source: SampleSource, groups: dict[str, list[int]]) -> list[NDArray[np.uint8]]:
    hypotheses = source.studio.hypotheses
    shown = [build_template(source, hypotheses[i]) for group in groups.values() for i in group]
    margins = ((_CAPTION_HEIGHT, 0), (0, 0), (0, 0))
    tiles = [np.pad(t, margins, constant_values=255) for t in draw_templates(shown, _TEMPLATE_TILE)]
    for template, tile in zip(shown, tiles, strict=True):
        Pen(tile).caption(template.label, 0, 0, WHITE)
    return tiles
