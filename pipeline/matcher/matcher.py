"""Finds a detector's templates in photos."""

import math
from dataclasses import replace
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from pipeline.matcher.curves import Curves, score_map, score_of
from pipeline.matcher.detector import Detector
from pipeline.matcher.fields import Fields, image_fields
from pipeline.matcher.hierarchy import hierarchy_of
from pipeline.matcher.match import Match, place_template
from pipeline.matcher.meanfield import MAX_EXTENDED, deform_outline
from pipeline.matcher.probes import detector_probes
from pipeline.matcher.pyramid import Level, build_pyramid, plan_zooms, window
from pipeline.matcher.scores import sum_maps, sums_near
from pipeline.matcher.search import Search
from pipeline.matcher.suppression import check_top, suppress
from synth.errors import InputError, suggest
from synth.images import ImageLike, as_rgb

CHAMFER_MEASURES = ("chamfer", "feature", "data")
MAX_MAP_SCORES = 2**30


class Matcher:
    """A detector, ready to search. It never changes, so threads may share one.

    >>> matches = Matcher.open("hands.zarr").match("photo.jpg", top=5)  # doctest: +SKIP

    Attributes
    ----------
    measures
        What matches can be ranked by; higher is better for each. "chamfer" is minus the chamfer
        score in pixels, "feature" is log p(z|H_j), "data" is log p(z|H_j) / p(z|H_0), and
        "verified" is the score of the detector's verifier, if it has one.
    """

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.measures = CHAMFER_MEASURES + (("verified",) if detector.verifier else ())
        self.default_measure = self.measures[-1]
        self.probes = detector_probes(detector.templates, detector.settings)
        self.boxes = np.array([template.box for template in detector.templates], np.float64)
        sizes = (self.boxes[:, 2:] - self.boxes[:, :2]).max(axis=1)
        self._template_sizes = float(sizes.min()), float(sizes.max())
        tables = detector.likelihoods
        self.curves = {
            "chamfer": Curves.through(np.tile([0, -detector.settings.tau], (len(sizes), 1))),
            "feature": Curves.through(tables.feature),
            "reference": Curves.through(tables.reference),
            "data": Curves.through(tables.data),
        }

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "Matcher":
        """Return the matcher of a detector store, given its path or URL."""
        from pipeline.stores import read_arrays

        attrs, arrays = read_arrays(path, "detector")
        try:
            return cls(Detector.from_arrays(attrs, arrays))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def match(
        self,
        image: ImageLike,
        top: int | None = None,
        measure: str | None = None,
        *,
        threshold: float | None = None,
        overlap: float | None = None,
        deform: int = 0,
        smallest: float | None = None,
        native: bool = False,
        approximate: bool = False,
    ) -> list[Match]:
        """Return the objects in an image, best first.

        Parameters
        ----------
        image
            A path, a PIL image, or a grey, RGB or RGBA array.
        top
            List this many, whatever their score. By default, list all that pass the threshold.
        measure
            One of `measures`; by default the last.
        threshold, overlap
            Replace the detector's. An overlap of 1 suppresses nothing.
        deform
            Bend each outline to the edges, with this many extended points on each side.
        smallest
            Look for objects down to this share of the image's shorter side.
        native
            Search the image at its own size only.
        approximate
            Search through a hierarchy of templates. With thousands of them that is quicker, but it
            may miss a match. The "verified" measure is the same either way.
        """
        scan = self.prepare(image, smallest=smallest, native=native, approximate=approximate)
        return scan.match(top, measure, threshold=threshold, overlap=overlap, deform=deform)

    def prepare(
        self,
        image: ImageLike,
        *,
        smallest: float | None = None,
        native: bool = False,
        approximate: bool = False,
    ) -> "Scan":
        """Return an image that can be searched several times, on the same edges and fields."""
        if smallest is not None:
            if native:
                raise InputError("a search at the native size has no smallest size. Drop one.")
            replace(self.detector.settings, smallest=smallest)  # Checks its range.
        return Scan(self, as_rgb(image), smallest, native, approximate)

    def score_maps(self, image: ImageLike, measure: str = "data") -> NDArray[np.float32]:
        """Return (templates, h, w) scores, with each origin at each pixel, at the native size."""
        rgb, knots = as_rgb(image), self.curves[_checked(measure, CHAMFER_MEASURES)].knots
        shape = len(knots), *rgb.shape[:2]
        if math.prod(shape) > MAX_MAP_SCORES:
            raise InputError(f"{shape} score maps would take over 4 GB. Shrink the image.")
        fields = image_fields(rgb, self.detector.settings, self.probes.reach)
        maps = np.empty(shape, np.float32)
        for template, sums in enumerate(sum_maps(fields, self.probes)):
            score_map(knots, template, self.probes.worst[template], sums, maps[template])
        return maps

    def candidates(
        self, image: ImageLike, measure: str, top: int
    ) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.int64]]:
        """Return the scores, templates and (x, y) of the `top` highest values of `score_maps`.

        This is the ranking of the paper's table 1, in which nothing is suppressed.
        """
        curves = self.curves[_checked(measure, CHAMFER_MEASURES)]
        hits = self.prepare(image, native=True).search.run(curves, 1.0, top)
        places = np.array([(hit.template, hit.x, hit.y) for hit in hits], np.int64).reshape(-1, 3)
        return np.array([hit.score for hit in hits], np.float32), places[:, 0], places[:, 1:]

    def threshold(self, measure: str) -> float:
        """Return the score that a match must reach by default."""
        if measure == "verified" and self.detector.verifier:
            return self.detector.verifier.threshold
        if measure not in self.detector.thresholds:
            raise InputError(f'the detector has no threshold for "{measure}". Ask for the top few.')
        return self.detector.thresholds[measure]

    def zooms(self, shape: tuple[int, ...], smallest: float | None = None) -> list[float]:
        """Return the size of each pyramid level of an image, relative to the image."""
        settings, side = self.detector.settings, min(shape[:2])
        anchor = self.detector.frame / side
        # Enlarging adds no detail, so by default it goes no further than the learning images' size.
        least = max(settings.smallest * side, self._template_sizes[0] / max(anchor, 1))
        sizes = least if smallest is None else smallest * side, settings.largest * side
        return plan_zooms(shape, self._template_sizes, sizes, anchor)


def _checked(measure: str, known: tuple[str, ...]) -> str:
    """Return a measure, if it is one of those known."""
    if measure not in known:
        raise InputError(f'there is no measure "{measure}" here. {suggest(measure, known)}')
    return measure


class Scan:
    """One image under one matcher. It makes the pyramid and fields on first use, and keeps them."""

    def __init__(
        self,
        matcher: Matcher,
        image: NDArray[np.uint8],
        smallest: float | None,
        native: bool,
        approximate: bool,
    ) -> None:
        self.matcher, self.image = matcher, image
        self.smallest, self.native, self.approximate = smallest, native, approximate
        self._levels: list[tuple[Level, Fields]] = []
        self._search: Search | None = None

    # Not a cached_property: before Python 3.12, those make all threads wait on one lock.
    @property
    def search(self) -> Search:
        """The pruned search over all levels."""
        if self._search is None:
            zooms = [1.0] if self.native else self.matcher.zooms(self.image.shape, self.smallest)
            self._levels = [self._with_fields(level) for level in build_pyramid(self.image, zooms)]
            levels, fields = zip(*self._levels, strict=True)
            scales, probes = [level.scale for level in levels], self.matcher.probes
            groups = self.matcher.detector.settings.orientations
            hierarchy = hierarchy_of(probes, groups) if self.approximate else None
            self._search = Search(fields, scales, probes, self.matcher.boxes, hierarchy)
        return self._search

    def match(
        self,
        top: int | None = None,
        measure: str | None = None,
        *,
        threshold: float | None = None,
        overlap: float | None = None,
        deform: int = 0,
    ) -> list[Match]:
        """Do as `Matcher.match`."""
        matcher, settings = self.matcher, self.matcher.detector.settings
        measure = _checked(measure or matcher.default_measure, matcher.measures)
        check_top(top)
        if not 0 <= deform <= MAX_EXTENDED:
            raise InputError(f"deform is {deform}; it must be 0 to {MAX_EXTENDED}.")
        if threshold is not None and math.isnan(threshold):
            raise InputError("the threshold is not a number.")
        if overlap is not None:
            settings = replace(settings, overlap=overlap)
        if threshold is None:
            threshold = matcher.threshold(measure) if top is None else -math.inf
        if measure == "verified":
            return self._verified(top, threshold, settings.overlap, deform)
        matches = []
        for hit in self.search.run(matcher.curves[measure], settings.overlap, top, threshold):
            level, fields = self._levels[hit.level]
            position = level.points_to_image((hit.x, hit.y))
            match = place_template(
                matcher.detector.templates, hit.template, hit.score, position, level.scale, hit.box
            )
            matches.append(self._measured(match, level, fields, deform))
        return matches

    def _with_fields(self, level: Level) -> tuple[Level, Fields]:
        settings, reach = self.matcher.detector.settings, self.matcher.probes.reach
        return level, image_fields(level.image, settings, reach)

    def _verified(self, top: int | None, floor: float, overlap: float, deform: int) -> list[Match]:
        templates, verifier = self.matcher.detector.templates, self.matcher.detector.verifier
        settings = self.matcher.detector.settings
        assert verifier is not None
        if self.native:
            raise InputError(
                'the measure "verified" has no search at the native size. '
                'Drop that, or choose the measure "data".'
            )
        found = verifier.search(self.image, smallest=self.smallest)
        rows = np.flatnonzero(found.score >= floor)
        labels = [templates[index].label for index in found.template[rows]]
        sure = min(verifier.threshold, floor) if top is None else verifier.threshold
        matches = []
        boxes, scores = found.box[rows], found.score[rows]
        for row in rows[suppress(boxes, scores, overlap, top, labels=labels, threshold=sure)]:
            scale = float(found.scale[row])
            match = place_template(
                templates,
                int(found.template[row]),
                found.score[row],
                found.position[row],
                (scale, scale),
                found.box[row],
            )
            level, fields = self._with_fields(window(self.image, match.box, scale, settings.tau))
            matches.append(self._measured(match, level, fields, deform, settings.neighbourhood))
        return matches

    def _measured(
        self, match: Match, level: Level, fields: Fields, deform: int, radius: int = 0
    ) -> Match:
        """Return the match with the four values of the paper's figure 4, and deformed if asked."""
        matcher, settings, index = self.matcher, self.matcher.detector.settings, match.template
        x, y = level.nearest_pixel(match.position)
        total = int(sums_near(fields, matcher.probes, index, x, y, radius).min())
        worst = matcher.probes.worst[index]
        values = {"chamfer_score": float(settings.tau * total / worst)}
        for name in ("feature", "reference", "data"):
            logarithm = score_of(matcher.curves[name].knots, index, worst, total)
            values[f"{name}_likelihood"] = math.exp(logarithm)
        if not deform:
            return replace(match, values=values)
        planes = fields.planes(settings.orientations)
        points = deform_outline(matcher.detector.templates[index], (x, y), planes, deform)
        return replace(
            match, values=values, outline=level.points_to_image(points).astype(np.float32)
        )
