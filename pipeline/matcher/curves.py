"""Turns a template's sum of field values into a measure, by interpolation in a table."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Curves:
    """A measure for each template, at evenly spaced chamfer scores from 0 to τ.

    Attributes
    ----------
    knots : (templates, bins) float
        Higher is better.
    ceilings : (templates, bins) float
        The best of the knots at or after each one.
    """

    knots: NDArray[np.float32]
    ceilings: NDArray[np.float32]

    @classmethod
    def through(cls, knots: ArrayLike) -> "Curves":
        """Return the curves through (templates, bins) values."""
        table = np.array(knots, np.float32, order="C")
        return cls(table, np.maximum.accumulate(table[:, ::-1], axis=1)[:, ::-1].copy())


@njit(nogil=True, cache=True, error_model="numpy")
def score_of(knots: NDArray, template: int, worst: int, total: int) -> np.float32:
    """Return the measure of a sum, where `worst` is the sum that stands for τ."""
    position = total * (knots.shape[1] - 1) / worst
    index = min(int(position), knots.shape[1] - 2)
    left, right = np.float64(knots[template, index]), np.float64(knots[template, index + 1])
    return np.float32(left + (right - left) * (position - index))


@njit(nogil=True, cache=True, error_model="numpy")
def limit_of(knots: NDArray, ceilings: NDArray, template: int, worst: int, score: float) -> int:
    """Return a sum above which none reaches `score`; -1 if none does."""
    last = knots.shape[1] - 1
    reaches, fails = -1, last + 1
    while fails - reaches > 1:
        middle = (reaches + fails) // 2
        reaches, fails = (
            (middle, fails) if ceilings[template, middle] >= score else (reaches, middle)
        )
    if reaches in (-1, last):
        return worst if reaches == last else -1
    # The curve crosses the score for the last time between these knots. Solve for where, and then
    # let `score_of` itself settle what rounding leaves open.
    left, right = np.float64(knots[template, reaches]), np.float64(knots[template, fails])
    limit = int((reaches + (left - score) / (left - right)) * worst / last)
    while limit < worst and score_of(knots, template, worst, limit + 1) >= score:
        limit += 1
    while limit * last > reaches * worst and score_of(knots, template, worst, limit) < score:
        limit -= 1
    return limit


@njit(nogil=True, cache=True, error_model="numpy")
def score_map(knots: NDArray, template: int, worst: int, sums: NDArray, scores: NDArray) -> None:
    """Write the measure of each of some (h, w) sums into `scores`."""
    table = np.empty(worst + 1, np.float32)
    for total in range(worst + 1):
        table[total] = score_of(knots, template, worst, total)
    for y in range(scores.shape[0]):
        for x in range(scores.shape[1]):
            scores[y, x] = table[sums[y, x]]
