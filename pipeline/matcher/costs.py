"""The chamfer costs that weigh edges by strength and orientation: Nguyen (2014), equations 1-4.

Distances are divided by τ, so every cost runs from 0 to 1, and λ is in τ per radian.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.matcher.edges import Edges
from synth.kernels import kernel

_ANGLES = 256  # OCM reads its orientation term from a table with this many steps in π.


def surcharges(edges: Edges, eta: float) -> NDArray[np.float32]:
    """Return the pixels that equation 2 adds to the distance of each edge, for being weak."""
    return np.divide(eta, np.maximum(edges.strengths, 1e-6), dtype=np.float32)


def nearest_edges(
    edges: Edges, tau: float, eta: float = 0.0
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return the distance transform D(t) up to τ, and the edge e(t) that gives it.

    This is equation 1, or equation 2 if `eta` is above 0. The usual linear-time transform is not
    exact for equation 2, which adds to an unsquared distance; lowering a cone round each edge is.

    Returns
    -------
    distances : (h, w) float
    indices : (h, w) int
        Into the edges' arrays; -1 where the distance reaches τ.
    """
    height, width = edges.shape
    across, down = (math.ceil(min(tau, side)) - 1 for side in (width, height))
    y, x = np.ogrid[-down : down + 1, -across : across + 1]
    shape = height + 2 * down, width + 2 * across
    distances, indices = np.full(shape, tau, np.float32), np.full(shape, -1, np.int32)
    cone = np.hypot(x, y).astype(np.float32)
    _lower(distances, indices, edges.x, edges.y, surcharges(edges, eta), cone)
    inside = slice(down, down + height), slice(across, across + width)
    return distances[inside], indices[inside]


def ocm_planes(
    edges: Edges, count: int, tau: float, weight: float, eta: float, *, sine: bool, full: int
) -> NDArray[np.uint8]:
    """Return the oriented chamfer cost of equation 3, for each of `count` template orientations.

    With `sine` it is the root of D² + λ sin² of the angle to the nearest edge (Nguyen et al. 2009);
    without, D + λ times that angle (Shotton et al. 2008). `weight` is λ.

    Returns
    -------
    (count, h, w) uint8
        `full` stands for a cost of 1 or more.
    """
    distances, indices = nearest_edges(edges, tau, eta)
    turns = np.arange(_ANGLES)[:, None] * np.pi / _ANGLES - np.arange(count) * np.pi / count
    angles = np.abs((turns + np.pi / 2) % np.pi - np.pi / 2)
    d = np.linspace(0, 1, 2 * full + 1)[:, None, None]
    costs = np.sqrt(d**2 + weight * np.sin(angles) ** 2) if sine else d + weight * angles
    table = np.rint(np.minimum(costs, 1) * full).astype(np.uint8)
    steps = np.rint(edges.orientations * (_ANGLES / np.pi)).astype(np.int32) % _ANGLES
    return _look_up(table, distances * np.float32(2 * full / tau), indices, steps)


def join_orientations(planes: NDArray[np.uint8], weight: float, full: int) -> None:
    """Turn each orientation's distances into the directional cost of equation 4, in place.

    `planes` is contiguous (orientations, pixels), with `full` standing for τ. `weight` is λ; its
    price for one step of orientation is rounded to a whole byte value.
    """
    _spread(planes, min(round(full * weight * math.pi / len(planes)), full))


@njit(nogil=True, cache=True)
def _lower(
    distances: NDArray, indices: NDArray, xs: NDArray, ys: NDArray, extras: NDArray, cone: NDArray
) -> None:
    for edge in range(len(xs)):
        x, y = xs[edge], ys[edge]
        for row in range(cone.shape[0]):
            best, which = distances[y + row, x:], indices[y + row, x:]
            for column in range(cone.shape[1]):
                distance = cone[row, column] + extras[edge]
                if distance < best[column]:
                    best[column], which[column] = distance, edge


@njit(nogil=True, cache=True)
def _look_up(table: NDArray, distances: NDArray, indices: NDArray, steps: NDArray) -> NDArray:
    height, width = distances.shape
    planes = np.full((table.shape[2], height, width), table[-1, 0, 0], np.uint8)
    for y in range(height):
        for x in range(width):
            if indices[y, x] >= 0:
                costs = table[int(distances[y, x] + 0.5), steps[indices[y, x]]]
                for plane in range(len(costs)):
                    planes[plane, y, x] = costs[plane]
    return planes


@kernel
def _spread(planes: NDArray, step: int) -> None:
    """Run the dynamic programme of Liu et al. (2010): a turn and a half round, each way."""
    count, pixels = planes.shape
    price = np.uint8(step)
    for start in range(0, pixels, 1024):  # Blocks of all planes that fit the first-level cache.
        for way in (1, -1):
            for turn in range(count + count // 2):
                source = planes[way * turn % count, start : start + 1024]
                target = planes[way * (turn + 1) % count, start : start + 1024]
                for i in range(len(target)):
                    target[i] = min(target[i], np.uint8(source[i] + price))
