"""Backgrounds: random crops of photos, or of collages made from them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from synth.collage import make_collage
from synth.crop import turned_crop
from synth.photos import PhotoSet

# Openly licensed photos that come with our dependencies; docs/recipes.md gives their credits.
_LEARNING = {
    "skimage/data": "astronaut.png brick.png chelsea.png coffee.png grass.png ihc.png text.png",
    "matplotlib/mpl-data/sample_data": "grace_hopper.jpg",
    "sklearn/datasets/images": "china.jpg",
}
_HELD_OUT = {
    "skimage/data": "coins.png gravel.png rocket.jpg",
    "sklearn/datasets/images": "flower.jpg",
}

# Each block of samples draws on a few sheets, so that decoding and pasting are shared.
BLOCK = 256
_SHEETS = 32
_SHEET_SIDE = 448


@dataclass(frozen=True, eq=False)
class Backgrounds:
    """Crops for numbered samples. Each crop comes from one photo, so that splits can be kept apart.

    Attributes
    ----------
    collages
        The share of crops that come from a collage of the photo with painted clutter.
    people
        Whether that clutter includes figures and skin-coloured things.
    """

    photos: PhotoSet
    collages: float
    people: bool

    def crop(
        self,
        stream: tuple[int, ...],
        index: int,
        size: tuple[int, int],
        rng: np.random.Generator,
        shared: bool = True,
    ) -> tuple[NDArray[np.uint8], str]:
        """Return a new (height, width, 3) image for a stream's sample, and its photo's name.

        Unless `shared`, no other sample has its collage. That is slower, but a rate that is
        measured on such samples has as many independent trials as it has samples.
        """
        slot = divmod(index, BLOCK) if shared else (index, 0)
        sheet, name = _sheet(self, (*stream, slot[0], slot[1] % _SHEETS))
        width, height = size
        room_x, room_y = sheet.shape[1] - 1, sheet.shape[0] - 1
        angle = rng.normal(0, 0.12)
        zoom, x, y, flip = rng.random(4).tolist()
        cos, sin = math.cos(angle), math.sin(angle)
        span_x, span_y = cos * width + abs(sin) * height, abs(sin) * width + cos * height
        # A small image shows a part of a scene, not a whole scene shrunk.
        widest = min(room_x / span_x, room_y / span_y, 2.5)
        step = widest * (1 - zoom * (0.6 if widest > 2 else 0.4))
        centre = (
            step * span_x / 2 + x * (room_x - step * span_x),
            step * span_y / 2 + y * (room_y - step * span_y),
        )
        across = math.copysign(step, flip - 0.5)
        axes = (across * cos, across * sin), (-step * sin, step * cos)
        return turned_crop(sheet, size, centre, *axes), name


def default_photos(longest_side: int, held_out: bool) -> PhotoSet:
    """Return the photos that are used when a recipe names none."""
    paths = []
    for folder, names in (_HELD_OUT if held_out else _LEARNING).items():
        package, _, inside = folder.partition("/")
        spec = find_spec(package)  # Importing these packages would take a second.
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(f"No module named {package!r}")
        paths += [Path(spec.origin).parent / inside / name for name in names.split()]
    return PhotoSet.from_files(paths, longest_side)


@lru_cache(maxsize=_SHEETS)
def _sheet(backgrounds: Backgrounds, key: tuple[int, ...]) -> tuple[NDArray[np.uint8], str]:
    photos = backgrounds.photos
    # Within a block no photo comes twice before all have come once.
    order = np.random.default_rng([*key[:-1], 1]).choice(
        len(photos), min(len(photos), _SHEETS), replace=False
    )
    index = int(order[key[-1] % len(order)])
    sheet = photos.load(index)
    rng = np.random.default_rng([*key, 2])
    if rng.random() < backgrounds.collages:
        side = max(_SHEET_SIDE, photos.longest_side // 2)
        sheet = make_collage(sheet, (side, side * 3 // 4), backgrounds.people, rng)
    return sheet, photos.names[index]
