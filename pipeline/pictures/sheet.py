"""Many small pictures on one sheet."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.templates import Template
from pipeline.pictures.overlay import split_strokes
from pipeline.pictures.pen import BLACK, WHITE, Pen

TILE = 320, 320  # the room for one image

_GAP = 4
_WIDTH = 5 * TILE[0] + 4 * _GAP


def lay_out(tiles: Sequence[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """Return tiles of one size in rows, on a white sheet five images wide."""
    tile_height, tile_width = tiles[0].shape[:2]
    columns = (_WIDTH + _GAP) // (tile_width + _GAP)
    rows = -(-len(tiles) // columns)
    sheet = np.full((rows * (tile_height + _GAP), _WIDTH, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = np.multiply(divmod(index, columns), (tile_height + _GAP, tile_width + _GAP))
        sheet[top : top + tile_height, left : left + tile_width] = tile
    return sheet


def spread_over_labels(labels: Sequence[str], most: int) -> dict[str, list[int]]:
    """Given each template's label, return by label the indices of at most `most` to show."""
    groups: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        groups.setdefault(label, []).append(index)
    if len(labels) <= most:
        return groups
    # Templates are a product of sizes, views and rolls, so an even stride could freeze one of them.
    rng, each = np.random.default_rng(0), max(1, most // len(groups))
    return {
        label: sorted(rng.permutation(group)[:each].tolist())
        for label, group in islice(groups.items(), most)
    }


def draw_templates(templates: Sequence[Template], side: int) -> list[NDArray[np.uint8]]:
    """Return a square tile for each template, all at one scale so that sizes can be compared."""
    scale = 0.8 * side / max(np.ptp(template.points, axis=0).max() for template in templates)
    tiles = []
    for template in templates:
        centre = (template.points.min(axis=0) + template.points.max(axis=0)) / 2
        points = (template.points - centre) * scale + side / 2
        pen = Pen(np.full((side, side, 3), WHITE, np.uint8))
        pen.lines(split_strokes(points, template.strokes), BLACK)
        tiles.append(pen.canvas)
    return tiles
