"""Rough painted people. Faces, necks and bare arms are what a hand detector most often mistakes."""

import math

import numpy as np

from synth.painter import Blot
from synth.palette import Color, everyday_color, skin_color


def figure(x: float, y: float, size: float, rng: np.random.Generator) -> list[Blot]:
    """Return a head and shoulders. The head's centre is (x, y) and its half-height `size`."""
    skin = skin_color(rng) * rng.uniform(0.45, 1.05)
    hair = np.array([1, 0.8, 0.6]) * (0.04 + 0.55 * rng.random() ** 4)
    cloth = everyday_color(rng)
    tilt, gaze = rng.normal(0, 0.15), float(np.clip(rng.normal(0, 0.25), -0.5, 0.5))
    cos, sin = math.cos(tilt), math.sin(tilt)
    light = {"slope_x": rng.normal(0, 0.18), "slope_y": rng.normal(-0.05, 0.1)}
    weave = {"photo_x": rng.uniform(0, 500), "photo_y": rng.uniform(0, 500)}
    blots: list[Blot] = []

    def add(
        color: Color, u: float, v: float, a: float, b: float, turn: float = 0, **look: float
    ) -> None:
        """Add an ellipse, in head half-heights from the head's centre."""
        du, dv, da, db = rng.normal(0, 0.03, 4).tolist()
        u, v = u + du * a, v + dv * b
        place = x + size * (cos * u - sin * v), y + size * (sin * u + cos * v)
        sides = size * a * (1 + 3 * da), size * b * (1 + 3 * db)
        look = {"roundness": 1.0, "grain": 0.12, **weave, **look}
        blots.append(Blot(*place, *sides, tilt + turn, *color.tolist(), **look))

    plaid = rng.uniform(0.1, 0.4) * (rng.random() < 0.35)
    fabric = {"stripes_x": plaid, "stripes_y": plaid * rng.random(), "grain": rng.random() ** 2}
    fabric |= {"stripe_period": size * rng.uniform(0.12, 0.6), "wobble": 0.05, **light}
    for side in (-1, 1):
        swing = -side * rng.uniform(0, 0.9)
        u, v = side * 1.5 - 1.7 * math.sin(swing), 2 + 1.7 * math.cos(swing)
        add(skin, u, v, 0.42, 2.0, swing, roundness=0.6, bulge=0.35, taper=-0.12, **light)
        add(cloth, side * 1.55, 2.3, 0.62, 1.0, swing, **fabric)
    add(cloth, 0, 4.2, 1.75, 3.0, roundness=0.55, **fabric)
    add(hair, -0.4 * gaze, -0.2, 0.85, 0.95 + 0.6 * rng.random() ** 4, wobble=0.05, grain=1)
    add(skin * 0.8, 0, 1.0, 0.46, rng.uniform(0.5, 0.9), slope_y=0.25, bulge=0.2)
    for side in (-1, 1):
        add(skin * 0.9, side * 0.74 - 0.5 * gaze, 0.05, 0.13, 0.22, bulge=-0.2)
    add(skin, 0.2 * gaze, 0.08, 0.72, 0.92, taper=-0.1, bulge=rng.uniform(0.1, 0.45), **light)
    if rng.random() < 0.25:
        add((hair + skin * 0.5) / 1.6, 0.6 * gaze, 0.7, 0.48, 0.3, softness=0.2 * size, grain=1)
    add(hair, -0.3 * gaze, rng.uniform(-0.9, -0.68), 0.68, 0.3, rng.normal(0, 0.2), wobble=0.15)
    glasses = rng.random() < 0.3
    for side in (-1, 1):
        u = gaze + side * 0.3 * (1 - abs(gaze))
        if glasses:
            add(hair * 0.5, u, -0.05, 0.28, 0.18, roundness=0.6)
            add(skin * 0.85, u, -0.04, 0.22, 0.13, roundness=0.6)
        add(skin * 0.65, u, -0.08, 0.2, 0.12, softness=0.15 * size)
        add(hair, u, -0.23, 0.18, 0.035, 0.1 * side, softness=0.05 * size)
        add(skin * 0.5 + 0.15, u, -0.05, 0.12, 0.045)
        add(hair * 0.5, u, -0.06, 0.07, 0.05)
    add(skin * 0.75, gaze + rng.normal(0, 0.1), 0.15, 0.06, 0.2, softness=0.12 * size)
    add(skin * 0.5, 1.2 * gaze, 0.34, 0.15, 0.045, softness=0.08 * size)
    add(skin * (0.75, 0.5, 0.55), gaze, 0.58, 0.24, rng.uniform(0.04, 0.1), softness=0.05 * size)
    return blots
