"""Deformable matching by variational mean field: Nguyen (2014), equations 6 to 19.

A site, which is a template point or a line segment, may step along its normal. Each step costs
α times the chamfer cost there, and each pair of nearby sites costs β times how far the line
between them has turned.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.matcher.edges import orientation_groups
from pipeline.matcher.fields import FIELD_MAX
from pipeline.matcher.strokes import arc_lengths
from pipeline.matcher.templates import Template
from synth.kernels import finite_kernel, kernel

MAX_EXTENDED = 3
_SITE_SPACING = 5.0  # pixels
_SETTLED = 0.01  # Sweeps stop once no probability changes by more than this.


@dataclass(frozen=True)
class Elasticity:
    """The field model's constants. The defaults are the paper's, which gives no radius.

    Attributes
    ----------
    spacing
        The pixels between a site's neighbouring extended points.
    radius
        Sites nearer than this many pixels are linked.
    alpha
        Equation 7's weight on the cost d, which runs from 0 to 1 at τ.
    beta
        Equation 18's weight on 1 - |cos| of a link's turn.
    """

    spacing: float = 3.0
    radius: float = 12.0
    alpha: float = 10.0
    beta: float = 5.0


@dataclass(frozen=True, eq=False)
class FieldModel:
    """The hidden layer of one template. It does not depend on where the template is placed.

    Attributes
    ----------
    shifts : (sites, states, 2) float
        The x and y that each state adds to its site. State 0 is no shift, so it wins a tie.
    starts : (sites + 1,) int
    neighbours : (links,) int
        Site i's links are `starts[i]:starts[i + 1]`. Each pair is listed from both ends.
    penalties : (links, states, states) float
        -log p(h_i, h_j), by the neighbour's state and then the site's own.
    """

    shifts: NDArray[np.float32]
    starts: NDArray[np.intp]
    neighbours: NDArray[np.intp]
    penalties: NDArray[np.float32]
    alpha: float


@dataclass(frozen=True, eq=False)
class Posterior:
    """What mean field inferred for each of several placements of one template.

    Attributes
    ----------
    beliefs : (placements, sites, states) float
        Q_i(h_i).
    states : (placements, sites) int
        The most probable state of each site: the estimate of the MAP configuration.
    bending : (placements,) float
        The prior's part of that configuration's energy, over α: so in units of d.
    """

    beliefs: NDArray[np.float32]
    states: NDArray[np.intp]
    bending: NDArray[np.float64]

    @property
    def peakedness(self) -> NDArray[np.float32]:
        """Equation 19, as a geometric mean over the sites. It is 1 for any rigid template."""
        return np.exp(np.log(self.beliefs.max(axis=2)).mean(axis=1))

    def chosen(self, values: NDArray) -> NDArray:
        """Pick each site's value in its best state, out of (placements, sites, states)."""
        return np.take_along_axis(values, self.states[..., None], axis=2)[..., 0]


def field_model(
    sites: ArrayLike, orientations: ArrayLike, extended: int, elasticity: Elasticity
) -> FieldModel:
    """Return the model of (n, 2) sites that have `extended` more states on each side.

    For line segments, pass their middles. `orientations` are the directions of the normals.
    """
    centres, angles = np.asarray(sites, np.float32), np.asarray(orientations, np.float32)
    steps = np.array(sorted(range(-extended, extended + 1), key=abs), np.float32)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    shifts = normals[:, None] * steps[:, None] * np.float32(elasticity.spacing)
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    own, neighbours = np.nonzero((gaps > 0) & (gaps < elasticity.radius))
    before = (centres[neighbours] - centres[own])[:, None, None]
    after = before + shifts[neighbours, :, None] - shifts[own, None]
    lengths = np.linalg.norm(before, axis=3) * np.linalg.norm(after, axis=3)
    cosines = np.abs((before * after).sum(axis=3)) / np.maximum(lengths, 1e-9)
    penalties = np.float32(elasticity.beta) * (1 - cosines).clip(0)
    penalties[:, 0, 0] = 0  # Exactly, so that a rigid template has the rigid cost.
    starts = np.searchsorted(own, np.arange(len(centres) + 1))
    return FieldModel(shifts, starts, neighbours.copy(), penalties, elasticity.alpha)


def infer(model: FieldModel, costs: NDArray[np.floating], sweeps: int = 12) -> Posterior:
    """Maximise J(Q) for each placement, given d as (placements, sites, states).

    Q starts uniform. The sites are updated in turn by equations 14 and 17, so J(Q) never falls.
    """
    energies = np.ascontiguousarray(costs * model.alpha, np.float32)
    links = model.starts, model.neighbours, model.penalties
    count = energies.shape[2]
    beliefs = np.full(energies.shape, 1 / count, np.float32)
    _mean_field(energies, *links, sweeps, (0,) * count, np.empty(count, np.float32), beliefs)
    states = beliefs.argmax(axis=2)
    bending = np.zeros(len(states))
    _add_penalties(states, *links, bending)
    return Posterior(beliefs, states, bending / 2 / model.alpha)  # Each pair was listed twice.


def point_costs(
    planes: NDArray[np.uint8], points: NDArray[np.floating], orientations: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return d at (..., n, states, 2) points, from (orientations, h, w) fields; 1 outside them."""
    count, height, width = planes.shape
    pixels = np.rint(points).astype(np.intp)
    x, y = pixels[..., 0], pixels[..., 1]
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    values = planes[orientation_groups(orientations, count)[:, None], y * inside, x * inside]
    return np.where(inside, values / np.float32(FIELD_MAX), np.float32(1))


def deform_outline(
    template: Template, position: ArrayLike, planes: NDArray[np.uint8], extended: int
) -> NDArray[np.float32]:
    """Return the (n, 2) points of a template at `position`, bent onto the edges of some fields.

    `planes` is (orientations, h, w), of any cost. The model's constants are the paper's. Sites as
    dense as a template's points would be too stiff to bend, so they are a sample of the points.
    Each moves by its mean step under Q, and the points between them follow.
    """
    points = template.points + np.asarray(position, np.float32)
    arc = arc_lengths(points)
    _, sites = np.unique([template.strokes, arc // _SITE_SPACING], axis=1, return_index=True)
    model = field_model(points[sites], template.orientations[sites], extended, Elasticity())
    choices = points[sites, None] + model.shifts
    posterior = infer(model, point_costs(planes, choices[None], template.orientations[sites]))
    shifts = (posterior.beliefs[0, ..., None] * model.shifts).sum(axis=1)
    for stroke in np.unique(template.strokes):
        own, known = template.strokes == stroke, template.strokes[sites] == stroke
        for axis in range(2):
            points[own, axis] += np.interp(arc[own], arc[sites[known]], shifts[known, axis])
    return points


@finite_kernel
def _mean_field(
    energies: NDArray,
    starts: NDArray,
    neighbours: NDArray,
    penalties: NDArray,
    sweeps: int,
    each_state: tuple[int, ...],
    expected: NDArray,
    beliefs: NDArray,
) -> None:
    """Update the beliefs. A tuple's length is known on compiling, so the state loops unroll."""
    sites, states = energies.shape[1], len(each_state)
    for placement in range(len(energies)):
        q = beliefs[placement]
        for sweep in range(sweeps):
            change = np.float32(0)
            for step in range(sites):
                # Alternate the direction, so that evidence travels both ways along a stroke.
                i = step if sweep % 2 == 0 else sites - 1 - step
                for a in range(states):
                    expected[a] = energies[placement, i, a]
                for link in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    for b in range(states):
                        weight = q[np.uint64(neighbours[link]), b]
                        for a in range(states):
                            expected[a] += weight * penalties[link, b, a]
                least, total = expected[0], np.float32(0)
                for a in range(states):
                    least = min(least, expected[a])
                for a in range(states):
                    expected[a] = np.exp(least - expected[a])
                    total += expected[a]
                for a in range(states):
                    change = max(change, abs(expected[a] / total - q[i, a]))
                    q[i, a] = expected[a] / total
            if change < _SETTLED:
                break


@kernel
def _add_penalties(
    states: NDArray, starts: NDArray, neighbours: NDArray, penalties: NDArray, sums: NDArray
) -> None:
    for placement in range(len(states)):
        chosen = states[placement]
        for i in range(len(chosen)):
            for link in range(starts[i], starts[i + 1]):
                sums[placement] += penalties[link, chosen[neighbours[link]], chosen[i]]
