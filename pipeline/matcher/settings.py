"""How images are turned into scores: a recipe's [match] table."""

from dataclasses import dataclass
from typing import Literal, get_args

from synth.errors import InputError, check_ranges, suggest

# The version of resampling, edges, fields, scores and the verifier's features. A stored detector
# must match in every later release as it did when it was learned. So a change that would give
# another number for the same image raises this, and keeps the old code for detectors that store an
# older version. Only a newer version is refused.
DEFINITIONS_VERSION = 1

Cost = Literal["oriented", "ocm", "ocm-sine", "dcm"]

_RANGES = {
    "tau": (1, 64),
    "orientations": (1, 64),
    "orientation_weight": (0, 100),
    "eta": (0, 10_000),
    "edge_low": (0, 255),
    "edge_high": (0, 255),
    "crowding": (0, 100),
    "points": (8, 1024),
    "neighbourhood": (0, 16),
    "object_prior": (0, 1),
    "false_positive_rate": (1e-4, 1),
    "overlap": (0, 1),
    "smallest": (0.01, 1),
    "largest": (0.01, 4),
}


@dataclass(frozen=True)
class MatchSettings:
    """What learning and matching must agree on, and the defaults of a search.

    Attributes
    ----------
    cost
        What a template point pays. "oriented" is the distance to the nearest edge of its own
        orientation group; the others add a price for the difference in orientation instead.
    tau
        Where distances are truncated, in pixels of a pyramid level.
    orientations
        The number of orientation groups.
    orientation_weight
        λ: what a radian of difference in orientation costs, in τ. "oriented" has no use for it.
    eta
        An edge counts as η / strength pixels further away, with its strength in grey levels.
    edge_low, edge_high
        Canny's thresholds, as the height of a sharp step in grey levels.
    crowding
        An edge is dropped as texture if its surroundings hold more than this many lines of its own
        strength. 0 keeps every edge.
    points
        The most points of a template that are scored, evenly spaced along it.
    neighbourhood
        p(z|H_j) takes the best score within this many pixels of the true position.
    object_prior
        The share of p(z|H_0) that comes from images with an object.
    false_positive_rate
        The share of images without an object that may give a match at the default threshold.
    overlap
        A match is dropped if it shares more than this much of the smaller box with a better one.
    smallest, largest
        The objects to look for: their longer side as a share of the image's shorter side.
        The sizes that the templates had in the learning images are always searched.
    """

    cost: Cost = "oriented"
    tau: float = 12.0
    orientations: int = 8
    orientation_weight: float = 1.0
    eta: float = 0.0
    edge_low: float = 8.0
    edge_high: float = 16.0
    crowding: float = 2.5
    points: int = 64
    neighbourhood: int = 2
    object_prior: float = 0.5
    false_positive_rate: float = 0.05
    overlap: float = 0.5
    smallest: float = 0.2
    largest: float = 0.5

    def __post_init__(self) -> None:
        if self.cost not in get_args(Cost):
            raise InputError(
                f'there is no cost "{self.cost}". {suggest(self.cost, get_args(Cost))}'
            )
        check_ranges(self, _RANGES)
        if self.edge_low > self.edge_high:
            raise InputError(f"edge_low is {self.edge_low}; it must not be above edge_high.")
