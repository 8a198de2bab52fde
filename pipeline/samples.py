"""A recipe's numbered samples. Each is a pure function of the recipe, its seed and its number."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal

import numpy as np

from pipeline.recipe import LEARNED_PHOTOS, Recipe
from synth import scene
from synth.backgrounds import BLOCK, Backgrounds, default_photos
from synth.digest import digest_values
from synth.errors import InputError
from synth.model.model import Keypoints
from synth.photos import PhotoSet
from synth.placement import Hypothesis, list_hypotheses
from synth.sample import Sample
from synth.scene import Studio
from synth.settings import MOST_TEMPLATES, SceneSettings
from synth.subject import Subject, load_subject

_HELD_OUT_EVERY = 8  # One photo in so many of a user's folder is kept for evaluation.


class Stream(IntEnum):
    """Independent series of random numbers, one for each use of samples."""

    COUNT = 1
    EVALUATE = 2
    THRESHOLD = 3
    EXAMPLES = 4
    MINE = 5
    MINE_AGAIN = 6
    CALIBRATE = 7


_MEASURING = (Stream.EVALUATE, Stream.THRESHOLD, Stream.CALIBRATE)


@dataclass(frozen=True)
class Role:
    """What a sample is for: p(z|H_j) of one hypothesis, or one of the two parts of p(z|H_0)."""

    kind: Literal["feature", "reference", "background"]
    hypothesis: int | None = None


@dataclass(frozen=True, eq=False)
class SampleSource:
    """Makes samples by number. It holds the models themselves, so a worker needs no file."""

    recipe: Recipe
    studio: Studio
    backgrounds: Backgrounds
    stream: Stream = Stream.COUNT

    @classmethod
    def from_recipe(
        cls, recipe: Recipe, held_out: bool = False, learned: Collection[str] | None = None
    ) -> "SampleSource":
        """Load and check all that a recipe names.

        With `held_out`, every sample has an object, from other seeds and over photos that learning
        never sees: all but the `learned` digests, if a detector's record gives them.
        """
        subjects = tuple(load_subject(m, recipe.gestures, recipe.name) for m in recipe.models)
        studio = Studio(subjects, _hypotheses(recipe, subjects), recipe.scene, recipe.renderer)
        side = max(640, 2 * max(recipe.scene.size))
        if recipe.backgrounds is None:
            photos, collages = default_photos(side, held_out), 1.0
        else:
            photos, collages = PhotoSet.from_folder(recipe.backgrounds, side), recipe.scene.collages
            photos = _split(photos, held_out, learned, recipe.backgrounds)
        people = any(subject.model.kind == "hand" for subject in subjects)
        stream = Stream.EVALUATE if held_out else Stream.COUNT
        return cls(_pinned(recipe, subjects), studio, Backgrounds(photos, collages, people), stream)

    def on(self, stream: Stream, settings: SceneSettings | None = None) -> "SampleSource":
        """Return a source of other samples of the same models, perhaps in other scenes."""
        studio = replace(self.studio, scene=settings or self.studio.scene)
        return replace(self, studio=studio, stream=stream)

    def record(self) -> dict[str, Any]:
        """Return the recipe as a detector stores it, with the digests of the photos in use."""
        return self.recipe.to_stored() | {LEARNED_PHOTOS: [p.digest for p in self.photos.photos]}

    def role(self, index: int) -> Role:
        """Return a sample's role. Roles are interleaved, so any run of samples is a fair mix."""
        counts, templates = self.recipe.samples, len(self.studio.hypotheses)
        if self.stream == Stream.THRESHOLD:
            return Role("background")
        if self.stream == Stream.COUNT:
            others = counts.reference + counts.background
            is_other, before = _interleaved(index, others, self.learn_count)
            if is_other:
                is_plain, _ = _interleaved(before, counts.background, others)
                return Role("background" if is_plain else "reference")
            index -= before
        return Role("feature", index * self._stride % templates)

    def sample(self, index: int) -> Sample:
        """Return the sample of that number."""
        return self.draw(index, self.role(index))

    def draw(self, index: int, role: Role) -> Sample:
        """Return the sample that this number would be in the given role."""
        stream = (self.recipe.seed, self.stream)
        rng = self.rng(index)
        shared = self.stream not in _MEASURING
        image, name = self.backgrounds.crop(stream, index, self.studio.scene.size, rng, shared)
        hypothesis = role.hypothesis
        if role.kind == "reference":
            hypothesis = int(rng.integers(len(self.studio.hypotheses)))
        return self.studio.shoot(hypothesis, image, name, rng)

    def rng(self, index: int, use: int = 0) -> np.random.Generator:
        """Return a sample's random numbers. Use 0 draws the sample, and the others are free."""
        return np.random.default_rng([self.recipe.seed, self.stream, index, use, 0, 3])

    @property
    def learn_count(self) -> int:
        """How many samples the histograms are learned from."""
        counts = self.recipe.samples
        return counts.feature * len(self.studio.hypotheses) + counts.reference + counts.background

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides the samples: never paths, the count or matcher settings.

        Settings at their defaults are left out, so that a release may add one and still take up
        the stores of the last.
        """
        counts, sampling = self.recipe.samples, {"seed", "renderer", "scene", "dataset"}
        mix = (self.learn_count, counts.reference, counts.background)
        facts = {
            "version": scene.VERSION,
            "settings": self.recipe.model_dump(include=sampling, exclude_defaults=True),
            "stream": self.stream,
            "mix": [count // math.gcd(*mix) for count in mix],
            "photos": self.photos.digest,
            "collages": self.backgrounds.collages,
            "models": [subject.digest for subject in self.studio.subjects],
            "hypotheses": [(h.subject, h.size, h.view, h.mirrored) for h in self.studio.hypotheses],
        }
        return digest_values(facts)

    @property
    def photos(self) -> PhotoSet:
        """The photos behind the samples."""
        return self.backgrounds.photos

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The classes, in the recipe's order."""
        return tuple(dict.fromkeys(hypothesis.label for hypothesis in self.studio.hypotheses))

    @property
    def keypoint_names(self) -> tuple[str, ...]:
        """The keypoints of the models that have most, as "a/b" where their names differ.

        Another model's objects may have fewer.
        """
        columns = zip(*(keypoints.names for keypoints in self._richest), strict=True)
        return tuple("/".join(dict.fromkeys(names)) for names in columns)

    @property
    def keypoint_links(self) -> tuple[tuple[int, int], ...]:
        """The pairs of those keypoints to join when drawing."""
        first, *others = self._richest
        return tuple(link for link in first.links if all(link in other.links for other in others))

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The joints of the model that has most. Another model's objects may have fewer."""
        joints = max((subject.model.joints for subject in self.studio.subjects), key=len)
        return tuple(joint.name for joint in joints)

    @property
    def max_objects(self) -> int:
        """The most objects in one sample."""
        return self.recipe.scene.objects[1]

    @property
    def _richest(self) -> list[Keypoints]:
        sets = [subject.model.keypoints for subject in self.studio.subjects]
        most = max(len(one.names) for one in sets)
        return [one for one in sets if len(one.names) == most]

    @cached_property
    def _stride(self) -> int:
        """A step through the hypotheses that visits them all and spreads the first few widely."""
        count = len(self.studio.hypotheses)
        return next(s for s in range(round(0.38 * count), count + 2) if math.gcd(s, count) == 1)


def batches_of(count: int, size: int = BLOCK) -> list[range]:
    """Return runs of sample numbers. A whole block shares its backgrounds, so it is cheapest."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def _interleaved(index: int, chosen: int, total: int) -> tuple[bool, int]:
    """Spread `chosen` in every `total` evenly: is `index` one, and how many came before it?"""
    before = index * chosen // total
    return (index + 1) * chosen // total > before, before


def _hypotheses(recipe: Recipe, subjects: tuple[Subject, ...]) -> tuple[Hypothesis, ...]:
    tables = [model.templates or recipe.templates for model in recipe.models]
    count = sum(
        len(subject.labels)
        * (1 + t.mirror)
        * math.prod(map(len, (t.sizes, t.yaws, t.pitches, t.rolls)))
        for subject, t in zip(subjects, tables, strict=True)
    )
    if count > MOST_TEMPLATES:
        raise InputError(
            f"{recipe.name}: asks for {count:,} templates, and the limit is {MOST_TEMPLATES:,}."
            " List fewer sizes, yaws, pitches or rolls."
        )
    largest = max(max(table.sizes) for table in tables)
    if not recipe.scene.object_sizes and largest > min(recipe.scene.size):
        raise InputError(
            f"{recipe.name}: a template of {largest:g} px does not fit the scene."
            " Lower templates.sizes or raise scene.size."
        )
    camera = recipe.scene.camera()
    return tuple(
        hypothesis
        for index, subject in enumerate(subjects)
        for hypothesis in list_hypotheses(index, subject, tables[index], camera)
    )


def _split(
    photos: PhotoSet, held_out: bool, learned: Collection[str] | None, folder: str
) -> PhotoSet:
    """Return the photos for learning, or those kept back for evaluation."""
    digests = [photo.digest for photo in photos.photos]
    kept_back = set(digests[1::_HELD_OUT_EVERY])
    if learned is not None:
        kept_back = set(digests) - set(learned)
    if held_out and not kept_back:
        raise InputError(f"{folder}: every photo was learned on. Give others with --backgrounds.")
    return photos.subset(i for i, one in enumerate(digests) if (one in kept_back) == held_out)


def _pinned(recipe: Recipe, subjects: tuple[Subject, ...]) -> Recipe:
    """Spell out the gestures and labels, so that they stay when another model is swapped in."""
    models = []
    for settings, subject in zip(recipe.models, subjects, strict=True):
        label = next((label for name, label in subject.labels.items() if label != name), None)
        update = {"gestures": tuple(subject.labels), "label": settings.label or label}
        models.append(settings.model_copy(update=update))
    return recipe.model_copy(update={"models": tuple(models)})
