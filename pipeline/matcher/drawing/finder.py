"""From one drawing to its matches: edges, rigid search, mean field, suppression."""

import os
from pathlib import Path
from typing import Any

from pipeline.matcher.drawing.boundaries import Boundaries
from pipeline.matcher.drawing.candidates import RigidSearch
from pipeline.matcher.drawing.deformation import deformed_matches
from pipeline.matcher.drawing.proposals import propose
from pipeline.matcher.drawing.settings import FindSettings
from pipeline.matcher.drawing.tracing import trace
from pipeline.matcher.drawing.variants import make_variants
from pipeline.matcher.match import Match
from pipeline.matcher.suppression import check_top, suppress
from synth.images import ImageLike


class Finder:
    """Searches images for one drawing. Threads may share it.

    Parameters
    ----------
    drawing
        A line drawing, a filled silhouette or a transparent cut-out; dark on light or the reverse.
    label
        What to call its matches. By default, the file's name without its suffix.
    """

    def __init__(
        self, drawing: ImageLike, settings: FindSettings | None = None, label: str | None = None
    ) -> None:
        if label is None:
            label = Path(drawing).stem if isinstance(drawing, str | os.PathLike) else "drawing"
        self.label, self.settings = label, settings or FindSettings()
        self.variants = make_variants(trace(drawing), label, self.settings)
        self.search = RigidSearch(self.variants, self.settings)

    def find(
        self, image: ImageLike | Boundaries, top: int | None = None, edge_map: bool = False
    ) -> list[Match]:
        """Return the matches that reach the threshold, or else the `top` best; best first.

        With `edge_map`, the image is a ready map of edges. Each match has the deformed outline,
        and these `values`: "rigid_cost" and "energy" per point before and after mean field, in τ;
        "chance", the cost in the clutter around; "peakedness", which is equation 19; "aspect".
        """
        check_top(top)
        boundaries = image if isinstance(image, Boundaries) else Boundaries(image, edge_map)
        matches = deformed_matches(propose(self.search, boundaries, top or 0), self.variants)
        if top is None:
            matches = [match for match in matches if match.score >= self.settings.threshold]
        boxes, scores = [match.box for match in matches], [match.score for match in matches]
        return [matches[i] for i in suppress(boxes, scores, self.settings.overlap, top)]


def find(
    drawing: ImageLike,
    image: ImageLike,
    top: int | None = None,
    edge_map: bool = False,
    **settings: Any,
) -> list[Match]:
    """Search one image for a drawing. The keywords are those of `FindSettings`."""
    return Finder(drawing, FindSettings(**settings)).find(image, top, edge_map)
