"""Families of templates that look alike, so that one prototype can scout for each."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.lanes import LANES
from pipeline.matcher.probes import Probes

_FAMILIES = 3  # times the square root of the number of templates
_WAVES = 96
_BLUR = 0.3  # of the typical distance of a point from its origin


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Each family's most central template, and each template's family."""

    prototypes: NDArray[np.int64]
    families: NDArray[np.int64]

    def handed_down(self, bounds: NDArray[np.uint16], probes: Probes) -> NDArray[np.uint16]:
        """Return (tiles, templates) guesses at bounds, from the prototypes' own."""
        padding = 0, -len(self.families) % LANES
        lengths = probes.worst / probes.worst[self.prototypes][self.families]
        inherited = bounds.take(np.pad(self.families, padding), axis=1)
        return (inherited * np.pad(lengths, padding).astype(np.float32)).astype(np.uint16)


@lru_cache(maxsize=16)
def hierarchy_of(probes: Probes, orientations: int) -> Hierarchy:
    """Return the families of a template set, by k-means on a description of each outline."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin

    outlines = _describe(probes, orientations)
    count = min(round(_FAMILIES * math.sqrt(len(outlines))), len(np.unique(outlines, axis=0)))
    centres = KMeans(count, n_init=1, max_iter=20, random_state=0).fit(outlines).cluster_centers_
    prototypes = np.unique(pairwise_distances_argmin(centres, outlines))
    return Hierarchy(prototypes, pairwise_distances_argmin(outlines, outlines[prototypes]))


def _describe(probes: Probes, orientations: int) -> NDArray[np.float32]:
    """Return each template's mean of some random waves over position and direction.

    The distance between two such rows is that between the two blurred outlines.
    """
    rng = np.random.default_rng(0)
    blur = _BLUR * max(float(np.hypot(probes.x, probes.y).mean()), 1)
    turns = rng.integers(2, size=_WAVES) * 2 * np.pi / orientations
    waves = np.column_stack([rng.normal(0, 1 / blur, (_WAVES, 2)), turns]).astype(np.float32)
    points = np.array([probes.x, probes.y, probes.groups], np.float32)
    phases = (wave @ points for wave in waves)
    sums = [np.add.reduceat(f(p), probes.starts[:-1]) for p in phases for f in (np.cos, np.sin)]
    return (np.array(sums) / np.diff(probes.starts)).T.astype(np.float32, order="C")
