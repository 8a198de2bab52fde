"""The images that a detector is tested on: unseen renders, or labelled photos."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.labels import LabelledPhoto, Subset, read_labels
from pipeline.evaluation.rules import Truth
from pipeline.matcher.detector import Detector
from pipeline.recipe import LEARNED_PHOTOS, Recipe
from pipeline.samples import SampleSource
from synth.errors import InputError, suggest
from synth.images import PathLike, read_image
from synth.photos import Photo

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Scene:
    """A test image and its objects. A render also has each one's template and its position."""

    name: str
    image: NDArray[np.uint8]
    truths: Sequence[Truth]
    poses: Sequence[tuple[int, tuple[float, float]]] = ()


@dataclass(frozen=True, eq=False)
class Renders:
    """Samples from other seeds than learning used, over photos that it never saw."""

    source: SampleSource
    count: int
    description: str
    unknown_labels: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def unseen_by(cls, detector: Detector, count: int, **overrides: Any) -> "Renders":
        """Return renders of the detector's own recipe, with the overrides of `load_recipe`."""
        recipe = Recipe.from_stored(detector.recipe, **overrides)
        learned = detector.recipe.get(LEARNED_PHOTOS)
        source = SampleSource.from_recipe(recipe, held_out=True, learned=learned)
        if [h.label for h in source.studio.hypotheses] != [t.label for t in detector.templates]:
            raise InputError(
                f"the model's classes ({', '.join(source.labels)}) or templates are not the "
                f"detector's ({', '.join(detector.labels)}). Give a --model of the same kind."
            )
        model = overrides.get("model")
        return cls(source, count, f"unseen renders of {model}" if model else "unseen renders")

    @property
    def most_objects(self) -> int:
        """The most objects in one scene."""
        return self.source.max_objects

    @property
    def exact(self) -> bool:
        """Whether each object is the size of its template, so that the paper's rule applies."""
        return not self.source.recipe.scene.object_sizes

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Scene:
        sample = self.source.sample(index)
        seen = [thing for thing in sample.objects if thing.visible_fraction > 0]
        truths = [Truth(thing.label, thing.box) for thing in seen]
        poses = [(thing.hypothesis, thing.position) for thing in seen]
        return Scene(f"render {index}", sample.image, truths, poses)


@dataclass(frozen=True, eq=False)
class Photos:
    """The photos of a label table, less those that hold a label which the detector lacks."""

    labelled: Sequence[LabelledPhoto]
    files: Sequence[Photo]  # The runner takes these to workers that can't see the disk.
    most_objects: int
    description: str
    unknown_labels: Mapping[str, int]
    exact: bool = False

    @classmethod
    def listed_in(cls, table: PathLike, subset: Subset, known: Sequence[str]) -> "Photos":
        """Return a table's photos, for a detector of the `known` labels."""
        listed = [_respelt(photo, known) for photo in read_labels(table, subset)]
        unknown = Counter(t.label for p in listed for t in p.objects if t.label not in known)
        for label, count in unknown.items():
            log.warning(
                '%s: the detector has no label "%s" (%d in all), so those photos are left out. %s',
                *(table, label, count, suggest(label, known)),
            )
        kept = [photo for photo in listed if not any(t.label in unknown for t in photo.objects)]
        most_objects = max((len(photo.objects) for photo in kept), default=0)
        if not kept or (unknown and not most_objects):
            raise InputError(f"{table}: no photo is left to test the labels {', '.join(known)} on.")
        files = [Photo.of(photo.path.name, str(photo.path.absolute())) for photo in kept]
        which = "" if subset == "all" else f"{subset}-numbered "
        return cls(kept, files, most_objects, f"{which}photos of {table}", dict(unknown))

    def __len__(self) -> int:
        return len(self.labelled)

    def __getitem__(self, index: int) -> Scene:
        photo, file = self.labelled[index], self.files[index]
        image = read_image(BytesIO(file.read()), name=str(photo.path))
        height, width = image.shape[:2]
        for x0, y0, x1, y1 in (truth.box for truth in photo.objects):
            if x0 >= width or y0 >= height or x1 <= 0 or y1 <= 0:
                raise InputError(
                    f"{photo.path}: the box {x0:g}, {y0:g}, {x1:g}, {y1:g} lies outside this "
                    f"{width}×{height} photo. Give boxes in pixels of the upright photo."
                )
        return Scene(file.name, image, photo.objects)


Scenes = Renders | Photos


def _respelt(photo: LabelledPhoto, known: Sequence[str]) -> LabelledPhoto:
    """Undo the capitals that a spreadsheet adds, where only one known label can be meant."""

    def respell(truth: Truth) -> Truth:
        alike = [label for label in known if _folded(label) == _folded(truth.label)]
        return replace(truth, label=alike[0]) if len(alike) == 1 else truth

    return replace(photo, objects=tuple(map(respell, photo.objects)))


def _folded(label: str) -> str:
    return normalize("NFC", label).casefold().strip()
