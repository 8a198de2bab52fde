"""Places worth a closer look, from a small network run over every window of a pyramid."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.verifier.channels import CELL, CHANNELS, cell_channels, sample_planes
from pipeline.matcher.verifier.features import GLANCE_CELLS, GLANCE_SIZE, Places, Pyramid
from pipeline.matcher.verifier.network import Floats, Network

FIRST_LEVEL = 2  # The finer ones serve only for closer looks.
_SURE = 0.0  # log odds
_MARGIN = 3  # cells past the frame, so that an object may be partly outside it


def propose(pyramid: Pyramid, network: Network, count: int, most: int = 0) -> Places:
    """Return the best `count` places, no two nearly the same; up to `most` if more look sure."""
    weights = network.layers[0][0].reshape(GLANCE_CELLS, GLANCE_CELLS * CHANNELS, -1)
    found = []
    for level in pyramid.levels[FIRST_LEVEL:]:
        height, width = level.image.shape[:2]
        rows, columns = (max(-(-n // CELL) + 2 * _MARGIN, GLANCE_CELLS) for n in (height, width))
        x0, y0 = (width - columns * CELL) // 2, (height - rows * CELL) // 2
        planes = sample_planes(
            level.image, x0 - 3.0, y0 - 3.0, 1.0, rows * CELL + 6, columns * CELL + 6
        )
        # With each window's row of cells laid out once, the first layer is a few matrix products.
        strips = _strips(cell_channels(planes))
        across, down = columns - GLANCE_CELLS + 1, rows - GLANCE_CELLS + 1
        products = strips[: down * across] @ weights[0]
        for row in range(1, GLANCE_CELLS):
            products += strips[row * across : (row + down) * across] @ weights[row]
        scores = network.finish(products).reshape(down, across)
        middle = GLANCE_CELLS * CELL / 2
        found.append(_peaks(scores, x0 + middle, y0 + middle, *level.scale))
    peaks = np.concatenate(found)
    return _distinct(peaks[np.argsort(-peaks[:, 3], kind="stable")], count, max(count, most))


@njit(nogil=True, cache=True)
def _strips(cells: NDArray[np.uint8]) -> Floats:
    rows, across = cells.shape[0], cells.shape[1] - GLANCE_CELLS + 1
    strips = np.empty((rows * across, GLANCE_CELLS * CHANNELS), np.float32)
    for y in range(rows):
        line = cells[y].ravel()
        for x in range(across):
            source, target = line[x * CHANNELS :], strips[y * across + x]
            for i in range(GLANCE_CELLS * CHANNELS):
                target[i] = source[i]
    return strips


@njit(nogil=True, cache=True)
def _peaks(scores: Floats, x0: float, y0: float, scale_x: float, scale_y: float) -> Places:
    """Return x, y, size and score for each window that none of its four neighbours beats."""
    rows, columns = scores.shape
    peaks = np.empty((scores.size, 4))
    n = 0
    for y in range(rows):
        for x in range(columns):
            beside = max(scores[y, max(x - 1, 0)], scores[y, min(x + 1, columns - 1)])
            if scores[y, x] >= max(
                beside, scores[max(y - 1, 0), x], scores[min(y + 1, rows - 1), x]
            ):
                peaks[n, 0], peaks[n, 1] = (x0 + x * CELL) * scale_x, (y0 + y * CELL) * scale_y
                peaks[n, 2], peaks[n, 3] = GLANCE_SIZE * (scale_x + scale_y) / 2, scores[y, x]
                n += 1
    return peaks[:n]


@njit(nogil=True, cache=True)
def _distinct(peaks: Places, count: int, most: int) -> Places:
    """Return the first places that lie apart from all earlier ones of their own size."""
    kept = np.empty((most, 3))
    n = 0
    for peak in peaks:
        if n >= (most if peak[3] > _SURE else count):
            break
        fresh = True
        for other in kept[:n]:
            near = max(abs(peak[0] - other[0]), abs(peak[1] - other[1])) < 0.2 * peak[2]
            fresh &= not (near and other[2] == peak[2])
        if fresh:
            kept[n, 0], kept[n, 1], kept[n, 2] = peak[0], peak[1], peak[2]
            n += 1
    return kept[:n]
