"""Random colours, as sRGB from 0 to 1."""

import colorsys

import numpy as np
from numpy.typing import NDArray

Color = NDArray[np.float64]

# Skin in even white light, from the lightest to the darkest.
_SKIN = ((244, 214, 196), (226, 180, 154), (198, 146, 112), (146, 98, 70), (74, 50, 40))


def skin_color(rng: np.random.Generator, tones: tuple[float, float] = (0.0, 1.0)) -> Color:
    """Return a skin colour. Tone 0 is the lightest and 1 the darkest."""
    place = min(rng.uniform(*tones), 1 - 1e-9) * (len(_SKIN) - 1)
    lighter, darker = _SKIN[int(place)], _SKIN[int(place) + 1]
    red, green, blue = (
        (a + (b - a) * (place % 1)) / 255 for a, b in zip(lighter, darker, strict=True)
    )
    ruddy, vivid = rng.normal(0, 0.035), rng.uniform(0.7, 1.3)
    green, blue = (
        (red + (green - red) * vivid) * (1 - ruddy),
        (red + (blue - red) * vivid) * (1 + ruddy),
    )
    return np.array([min(max(value, 0.02), 1.0) for value in (red, green, blue)])


def everyday_color(rng: np.random.Generator) -> Color:
    """Return a colour as rooms and clothes have them: mostly dull, often warm, black or white."""
    hue, saturation, value, kind = rng.random(4).tolist()
    if kind < 0.35:
        hue = 0.03 + 0.12 * hue
    saturation = saturation**3 * 0.3 if kind > 0.65 else saturation**1.5 * 0.85
    return np.array(colorsys.hsv_to_rgb(hue, saturation, min(max(1.1 * value - 0.02, 0.04), 1)))
