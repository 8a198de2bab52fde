"""Bend the rigid search's candidates onto the edges, and score them again."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.drawing.proposals import Proposals
from pipeline.matcher.drawing.variants import Variant
from pipeline.matcher.match import Match
from pipeline.matcher.meanfield import infer, point_costs


def deformed_matches(proposals: Proposals, variants: Sequence[Variant]) -> list[Match]:
    """Return a match for each candidate, with the energy of equation 8 in place of its cost."""
    owners = proposals.candidates["variant"]
    return [
        match
        for index in np.unique(owners)
        for match in _deform(proposals.candidates[owners == index], proposals, variants[index])
    ]


def _deform(
    candidates: NDArray[np.void], proposals: Proposals, variant: Variant
) -> Iterator[Match]:
    """Run mean field for all the candidates of one variant at once."""
    template, model, sites = variant.template, variant.model, variant.sites
    origins = np.column_stack([candidates["x"], candidates["y"]])
    choices = template.points[:, None] + model.shifts[sites]
    orientations = variant.orientations[sites]
    pixels = np.rint(choices) + proposals.margin + origins[:, None, None]
    costs = np.empty(pixels.shape[:3], np.float32)
    for level in set(candidates["level"].tolist()):
        own = candidates["level"] == level
        costs[own] = point_costs(proposals.planes[level], pixels[own], orientations)
    if variant.settings.segments:  # A segment pays for all its points.
        paid, costs = costs, np.zeros((len(candidates), *model.shifts.shape[:2]), np.float32)
        np.add.at(costs.swapaxes(0, 1), sites, paid.swapaxes(0, 1))
    posterior = infer(model, costs)
    energies = (posterior.chosen(costs).sum(axis=1) + posterior.bending) / len(sites)
    scores = proposals.calibration.scores(candidates, energies)

    points = choices[np.arange(len(sites)), posterior.states[:, sites]]
    axes = np.ascontiguousarray(points.swapaxes(1, 2))  # NumPy is slow along rows of two.
    growth = [axes.min(2) - template.points.min(0), axes.max(2) - template.points.max(0)]
    scales = proposals.scales[candidates["level"]]
    boxes = (template.box + np.hstack(growth) + np.tile(origins, 2)) * np.tile(scales, 2)
    positions = (origins + 0.5) * scales - 0.5
    outlines = (positions[:, None] + points * scales[:, None]).astype(np.float32)
    values = {
        "rigid_cost": candidates["cost"],
        "energy": energies,
        "chance": candidates["chance"],
        "peakedness": posterior.peakedness,
    }
    for i, index in enumerate(candidates["variant"].tolist()):
        yield Match(
            label=template.label,
            score=float(scores[i]),
            box=tuple(boxes[i].tolist()),
            template=index,
            position=tuple(positions[i].tolist()),
            scale=float(scales[i, 0]),
            outline=outlines[i],
            strokes=template.strokes,
            keypoints=template.keypoints,
            view=template.view,
            mirrored=template.mirrored,
            values={name: float(v[i]) for name, v in values.items()} | {"aspect": variant.aspect},
        )
