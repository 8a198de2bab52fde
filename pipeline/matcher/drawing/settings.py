"""What a search for a drawing covers, and how it scores."""

import math
from dataclasses import dataclass
from typing import Self

from pipeline.matcher.meanfield import MAX_EXTENDED, Elasticity
from pipeline.matcher.settings import Cost, MatchSettings
from synth.errors import InputError, check_ranges

_ELASTICITY = Elasticity(spacing=1.2, radius=6.5)
_RANGES = {
    "threshold": (-math.inf, math.inf),
    "rotation": (0, 180),
    "stretch": (1, 4),
    "min_size": (0.04, 10),
    "max_size": (0.04, 10),
    "overlap": (0, 1),
    "scale_step": (1.02, 2),
    "resolution": (32, 256),
}


@dataclass(frozen=True)
class FindSettings:
    """The defaults are one setting for every drawing, for photos and for edge maps.

    Attributes
    ----------
    cost
        What a point of the outline pays, as in `MatchSettings`.
    deform
        Mean field's extended points on each side of the outline; 0 keeps it rigid.
    segments
        Treat the outline as line segments rather than points, in the search and in mean field.
    rotation
        Search this many degrees each way; 180 is the full circle.
    mirror
        Also search for the mirror image.
    stretch
        The object's width over its height may differ from the drawing's by this factor.
    min_size, max_size
        The object's diagonal, over the image's shorter side.
    threshold
        The least score to report, unless `top` is given. Clutter reaches 1 in about one photo
        in ten.
    overlap
        A match is dropped if it shares more than this much of the smaller box with a better one.
    scale_step
        The ratio between one size and the next.
    resolution
        The drawing's diagonal in a pyramid level. `tau`, `eta` and `elasticity` are in those
        pixels.
    tau, orientations, orientation_weight, eta
        As in `MatchSettings`, for edge strengths that run from 0 to 1.
    calibrate
        Measure the cost against that of the clutter around, and favour large, unstretched
        matches. Without it, matches rank by their cost alone.
    """

    cost: Cost = "dcm"
    deform: int = 2
    segments: bool = False
    rotation: float = 10.0
    mirror: bool = False
    stretch: float = 1.42
    min_size: float = 0.15
    max_size: float = 10.0
    threshold: float = 1.0
    overlap: float = 0.3
    scale_step: float = 1.15
    resolution: int = 64
    tau: float = 6.0
    orientations: int = 16
    orientation_weight: float = 1.0
    eta: float = 1.5
    elasticity: Elasticity = _ELASTICITY
    calibrate: bool = True

    def __post_init__(self) -> None:
        check_ranges(self, _RANGES)
        if self.deform not in range(MAX_EXTENDED + 1):
            raise InputError(f"deform is {self.deform}; it must be 0, 1, 2 or 3.")
        if self.min_size > self.max_size:
            raise InputError(f"min_size is {self.min_size}; it must not be above max_size.")
        self.match_settings()

    def match_settings(self) -> MatchSettings:
        """Return the part that decides the fields and the rigid cost."""
        return MatchSettings(
            cost=self.cost,
            tau=self.tau,
            orientations=self.orientations,
            orientation_weight=self.orientation_weight,
            eta=self.eta,
            points=1024,
        )

    @classmethod
    def paper(cls, cost: Cost = "dcm", deform: int = 2) -> Self:
        """Return the settings that Nguyen (2014) states, and nothing that we added to the method.

        That is 8 sizes 1.2 apart, line segments for DCM, λ = 1, α = 10, β = 5, and extended points
        3 pixels apart.
        """
        return cls(
            cost=cost,
            deform=deform,
            segments=cost == "dcm",
            rotation=0,
            stretch=1,
            min_size=0.35,
            max_size=0.35 * 1.2**7,
            scale_step=1.2,
            resolution=160,
            tau=15,
            orientation_weight=1,
            eta=3.75,
            elasticity=Elasticity(radius=16),
            calibrate=False,
        )
