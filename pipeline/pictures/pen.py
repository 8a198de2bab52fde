"""Lines, dots and captions on an RGB array, at a weight that suits its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

Color = tuple[int, int, int]
Links = Sequence[Sequence[int]] | NDArray[np.integer]

BLACK: Color = (0, 0, 0)
WHITE: Color = (255, 255, 255)
# Bright, so that they stand out of a photo and black text reads on them.
PALETTE: tuple[Color, ...] = (
    (60, 255, 90),
    (0, 220, 255),
    (255, 220, 0),
    (255, 130, 255),
    (255, 150, 60),
    (170, 170, 255),
)

_FRACTION_BITS = 4
_LONGEST_CAPTION = 60


@dataclass(frozen=True, eq=False)
class Pen:
    """Draws on `canvas` in place, which shows an image at `zoom` times its size.

    Coordinates are the image's, with its top left pixel's centre at (0, 0).
    """

    canvas: NDArray[np.uint8]
    zoom: float = 1.0

    @classmethod
    def over(cls, image: NDArray[np.uint8], fit: tuple[int, int] | None = None) -> "Pen":
        """Return a pen on a copy of `image`, resized to `fit` a width and height if given."""
        if fit is None:
            return cls(image.copy())
        height, width = image.shape[:2]
        zoom = min(fit[0] / width, fit[1] / height)
        size = max(1, round(width * zoom)), max(1, round(height * zoom))
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        return cls(np.asarray(cv2.resize(image, size, interpolation=method), np.uint8), zoom)

    @property
    def weight(self) -> int:
        """The width of a line, in pixels."""
        return max(1, round(max(self.canvas.shape[:2]) / 500))

    def lines(self, lines: Sequence[ArrayLike], color: Color, *, closed: bool = False) -> None:
        """Draw each (n, 2) run of points."""
        fixed = [self._fixed_point(line) for line in lines]
        cv2.polylines(self.canvas, fixed, closed, color, self.weight, cv2.LINE_AA, _FRACTION_BITS)

    def dots(self, points: ArrayLike, color: Color) -> None:
        """Draw a disc on each of (n, 2) points."""
        radius = round(1.5 * self.weight * 2**_FRACTION_BITS)
        for centre in self._fixed_point(points).tolist():
            cv2.circle(self.canvas, centre, radius, color, cv2.FILLED, cv2.LINE_AA, _FRACTION_BITS)

    def box(self, box: Sequence[float], color: Color) -> None:
        """Draw the outermost pixels of a box given along pixel borders."""
        x0, y0, x1, y1 = np.round(box) - (0, 0, 1, 1)
        self.lines([[(x0, y0), (x1, y0), (x1, y1), (x0, y1)]], color, closed=True)

    def caption(self, text: str, x: float, y: float, color: Color) -> None:
        """Write on a tag whose bottom left corner is at (x, y), or as near as fits the canvas."""
        height, width = self.canvas.shape[:2]
        tag = _tag(text, max(11, max(height, width) // 55), color)[:height, :width]
        left = int(np.clip(round(x * self.zoom), 0, width - tag.shape[1]))
        top = int(np.clip(round(y * self.zoom) - tag.shape[0], 0, height - tag.shape[0]))
        self.canvas[top : top + tag.shape[0], left : left + tag.shape[1]] = tag

    def _fixed_point(self, points: ArrayLike) -> NDArray[np.int32]:
        on_canvas = (np.reshape(points, (-1, 2)) + 0.5) * self.zoom - 0.5
        return np.rint(on_canvas * 2**_FRACTION_BITS).astype(np.int32)


def _tag(text: str, size: int, color: Color) -> NDArray[np.uint8]:
    text = "".join(c if c.isprintable() else " " for c in text[:_LONGEST_CAPTION])
    font, margin = _font(size), size // 4
    tag = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, size + 2 * margin), color)
    ImageDraw.Draw(tag).text((margin, tag.height / 2), text, BLACK, font, anchor="lm")
    return np.asarray(tag)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Return matplotlib's font, without its slow import. Pillow's own font has no accents."""
    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(file), size)
