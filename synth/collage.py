"""Endless clutter from one photo: its pieces, recoloured, among walls, furniture and figures."""

import math

import numpy as np
from numpy.typing import NDArray

from synth.figures import figure
from synth.painter import Blot, paint
from synth.palette import everyday_color, skin_color


def make_collage(
    photo: NDArray[np.uint8], size: tuple[int, int], people: bool, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """Return a (height, width, 3) collage. With `people` it has figures and skin colours too."""
    width, height = size
    skin_share = 0.15 if people else 0.0
    wall = _filled(Blot(width / 2, height / 2, width, height, 0, 0, 0, 0), photo, skin_share, rng)
    blots = [wall._replace(softness=1, stripes_x=0, stripes_y=0, photo=float(rng.random() < 0.5))]
    things = [_thing(size, photo, skin_share, rng) for _ in range(int(45 * rng.random() ** 1.5))]
    for thing in sorted(things, key=lambda blot: -blot.half_width * blot.half_height):
        blots += _repeated(thing, rng)
    for _ in range(rng.integers(3) if people else 0):
        x, y, side = rng.uniform((0, 0, 0.07), (width, 0.7 * height, 0.2))
        blots += figure(x, y, side * height, rng)
    sheet = np.zeros((height, width, 3), np.uint8)
    paint(sheet, photo, blots)
    return sheet


def _thing(
    size: tuple[int, int], photo: NDArray[np.uint8], skin_share: float, rng: np.random.Generator
) -> Blot:
    """Return a panel, a bar or a lump. Panels and bars mostly stand upright or lie level."""
    x, y, extent, thin, kind, turn, blur, bend = rng.random(8).tolist()
    length = size[1] * 0.03 * 14**extent
    angle = math.pi * turn if kind > 0.5 else math.pi / 2 * (turn > 0.5) + rng.normal(0, 0.1)
    blot = Blot(x * size[0], y * size[1], length * 0.3**thin, length, angle, 0, 0, 0)
    blot = blot._replace(softness=1 + 12 * blur**8, taper=rng.normal(0, 0.15))
    if kind < 0.2:
        blot = blot._replace(half_width=0.6 * 14**thin, half_height=2.5 * length)
    elif kind > 0.55:
        blot = blot._replace(roundness=0.6 + 0.4 * blur, wobble=0.35 * bend, bulge=0.6 * turn)
    return _filled(blot, photo, skin_share, rng)


def _filled(
    blot: Blot, photo: NDArray[np.uint8], skin_share: float, rng: np.random.Generator
) -> Blot:
    hue, kind, amount, x, y, zoom, period, light = rng.random(8).tolist()
    color = skin_color(rng) * (0.6 + 0.4 * light) if hue < skin_share else everyday_color(rng)
    striped = kind > 0.88
    return blot._replace(
        red=color[0],
        green=color[1],
        blue=color[2],
        slope_x=rng.normal(0, 0.15),
        slope_y=rng.normal(0, 0.15),
        photo=float(kind < 0.25),
        grain=2 * amount if kind < 0.55 else 0.25 * amount**2,
        stripes_x=striped * 0.4 * amount,
        stripes_y=striped * 0.3 * (kind > 0.94),
        stripe_period=5 * 7**period,
        photo_x=x * photo.shape[1],
        photo_y=y * photo.shape[0],
        photo_step=0.7 * 3.5**zoom,
    )


def _repeated(blot: Blot, rng: np.random.Generator) -> list[Blot]:
    """Return a blot, and now and then a row or a fan of its like: books, rails, leaves, legs."""
    if blot.half_width > 14 or rng.random() > 0.25:
        return [blot]
    gap, fan = blot.half_width * rng.uniform(2, 5), rng.normal(0, 0.2) * (rng.random() < 0.4)
    dx, dy = gap * math.cos(blot.angle), gap * math.sin(blot.angle)
    return [
        blot._replace(
            x=blot.x + i * dx,
            y=blot.y + i * dy,
            angle=blot.angle + i * fan,
            half_height=blot.half_height * rng.uniform(0.8, 1.1),
            photo_x=blot.photo_x + i * gap,
        )
        for i in range(rng.integers(2, 8))
    ]
