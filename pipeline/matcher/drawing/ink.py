"""Tell a drawing's ink from its paper."""

import cv2
import numpy as np
from numpy.typing import NDArray

from synth.images import as_rgb

_DUST = 0.03  # Marks smaller than this share of the largest one are specks.


def find_ink(pixels: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Return the ink in (h, w, 1 to 4) pixels, perhaps cropped; none if the ground is not plain.

    With transparency, the ink is whatever is opaque. Otherwise it is whatever differs from the
    paper, whose colour is taken from the picture's border.
    """
    if pixels.shape[2] % 2:
        return _without_dust(_marks(as_rgb(pixels)))
    opaque = pixels[..., -1] > pixels[..., -1].max() // 2
    x, y, width, height = cv2.boundingRect(opaque.astype(np.uint8))
    card = slice(y, y + height), slice(x, x + width)
    # An opaque rectangle with marks on it is a screenshot or a pasted sheet, not a cut-out.
    if opaque.any() and opaque[card].mean() > 0.98:
        marks = _without_dust(_marks(as_rgb(pixels[card][..., :-1])) & opaque[card])
        if marks.any() or opaque.all():
            return marks
    return _without_dust(opaque)


def _marks(rgb: NDArray[np.uint8]) -> NDArray[np.bool_]:
    paper, roughness = _paper(rgb)
    contrast = cv2.absdiff(rgb, paper).max(axis=2)
    threshold, marks = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)
    return (marks > 0) & (roughness <= 1 + 0.3 * threshold)


def _paper(rgb: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], float]:
    """Return the bare paper, and how far the border typically is from it.

    A photographed sheet is unevenly lit, so its colour is a quadratic fitted to the border. The
    fit is reweighted to ignore ink that touches the border.
    """
    height, width = rgb.shape[:2]
    v, u = np.meshgrid(*[np.linspace(-1, 1, 64)] * 2, indexing="ij")
    terms = np.dstack([np.ones_like(u), u, v, u * u, u * v, v * v])
    border = np.maximum(abs(u), abs(v)) == 1
    rows, columns = (np.rint((t[border] + 1) / 2 * (n - 1)) for t, n in ((v, height), (u, width)))
    colours = rgb[rows.astype(int), columns.astype(int)].astype(float)
    misfits = np.abs(colours - np.median(colours, axis=0)).max(axis=1)
    for _ in range(6):
        weights = (misfits <= 3 * np.median(misfits) + 0.5)[:, None]
        fit = np.linalg.lstsq(terms[border] * weights, colours * weights)[0]
        misfits = np.abs(colours - terms[border] @ fit).max(axis=1)
    paper = np.rint(terms @ fit).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.resize(paper, (width, height))), float(np.median(misfits))


def _without_dust(ink: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Drop the specks that a scan leaves, which would stretch the drawing's box."""
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    sizes = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    sizes[0] = 0
    return (sizes > sizes.max() * _DUST)[blobs]
