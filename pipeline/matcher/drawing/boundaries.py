"""The edges of a photo or a ready edge map, at whatever size a search needs."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.drawing.histograms import photo_edges, tensor_edges
from pipeline.matcher.drawing.levels import Level, LevelPlan
from pipeline.matcher.edges import Edges
from synth.images import ImageLike, as_rgb

# Edges are found once an octave, in images whose mean side is this times a power of 2.
_COARSEST = 112
# A level takes its edges from an image about this much finer, where thin parts still show.
_OVERSAMPLING = 2.2
# Past this octave that would cost too much, and edges come from about the level's own size.
_LAST_OVERSAMPLED = 2
_FAINTEST = 0.05
# In a map of probabilities most true boundaries are faint; this brings them near to a photo's.
_FAINT_UP = np.cbrt(np.linspace(0, 1, 256, dtype=np.float32))


class Boundaries:
    """One image's edges, with strengths up to 1. To search for several drawings, make it once.

    Parameters
    ----------
    edge_map
        The image is a ready map of edges, light on dark or the reverse, whose greys are strengths.
    """

    def __init__(self, image: ImageLike, edge_map: bool = False) -> None:
        rgb = as_rgb(image)
        self.shape: tuple[int, int] = rgb.shape[0], rgb.shape[1]
        self._pixels = _light_on_dark(rgb) if edge_map else rgb
        self._detect = _mapped_edges if edge_map else photo_edges
        self._octaves: dict[int, Edges] = {}
        self._levels: dict[tuple[float, LevelPlan], Level] = {}

    def level(self, zoom: float, plan: LevelPlan) -> Level:
        """Return the fields of the edges `at` a zoom. They are kept for the next drawing."""
        if (zoom, plan) not in self._levels:
            self._levels[zoom, plan] = plan.level(self.at(zoom))
        return self._levels[zoom, plan]

    def at(self, zoom: float) -> Edges:
        """Return the edges for a pyramid level that has `zoom` pixels for each of the image's."""
        coarsest = _COARSEST / math.sqrt(math.prod(self.shape))
        finer = min(round(math.log2(_OVERSAMPLING * zoom / coarsest)), _LAST_OVERSAMPLED)
        octave = max(0, finer, round(math.log2(zoom / coarsest)))
        if octave not in self._octaves:
            height, width = self._zoomed(coarsest * 2**octave)
            self._octaves[octave] = self._detect(self._pixels, width, height)
        edges = self._octaves[octave]
        shape = self._zoomed(zoom)
        x = ((edges.x + 0.5) * (shape[1] / edges.shape[1])).astype(np.int32)
        y = ((edges.y + 0.5) * (shape[0] / edges.shape[0])).astype(np.int32)
        return replace(edges, shape=shape, x=x, y=y)

    def _zoomed(self, zoom: float) -> tuple[int, int]:
        return max(1, round(self.shape[0] * zoom)), max(1, round(self.shape[1] * zoom))


def _light_on_dark(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    stretched = cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX)
    return np.asarray(255 - stretched if stretched.mean() > 127 else stretched)


def _mapped_edges(strengths: NDArray[np.uint8], width: int, height: int) -> Edges:
    """Return a map's edges at the given size, with the directions that they have at that size."""
    pooled = np.zeros((height, width), np.uint8)
    if width < strengths.shape[1]:  # Averaging would fade thin lines, so keep the strongest.
        y, x = np.nonzero(strengths)
        rows, columns = (
            ((at + 0.5) * (new / old)).astype(np.intp)
            for at, new, old in zip((y, x), pooled.shape, strengths.shape, strict=True)
        )
        np.maximum.at(pooled.ravel(), rows * width + columns, strengths[y, x])
    else:
        cv2.resize(strengths, (width, height), pooled, interpolation=cv2.INTER_NEAREST_EXACT)
    lines = _FAINT_UP[pooled]
    smooth = cv2.GaussianBlur(lines, (5, 5), 0.7)
    gx, gy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    cosine, sine = (cv2.GaussianBlur(p, (9, 9), 1.5) for p in (gx * gx - gy * gy, 2 * gx * gy))
    y, x = np.nonzero(pooled > 255 * _FAINTEST)
    return tensor_edges(x, y, cosine, sine, lines[y, x])
