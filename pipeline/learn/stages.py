"""The stages of learning, in order."""

from dataclasses import dataclass, replace
from os import PathLike

from pipeline.learn.count import best_scores_batch, build_detector, count_batch, set_thresholds
from pipeline.learn.verify import Course, number_views
from pipeline.matcher import Matcher
from pipeline.matcher.detector import Detector
from pipeline.matcher.settings import DEFINITIONS_VERSION
from pipeline.recipe import Recipe, load_recipe
from pipeline.runner import open_run
from pipeline.runner.cluster import ClientLike
from pipeline.samples import Role, SampleSource, Stream, batches_of
from pipeline.stores.dataset import Dataset
from pipeline.stores.folder import LocalFolder, Location, open_folder
from pipeline.templates import build_templates
from synth.digest import digest_values
from synth.errors import InputError
from synth.render import check_renderer
from synth.sample import Sample

_MOST_CALIBRATION_IMAGES = 768


def learn(
    recipe: Recipe | str | PathLike[str],
    output: Location,
    *,
    data: Location | None = None,
    workers: int | None = None,
    client: ClientLike = None,
    overwrite: bool = False,
) -> Detector:
    """Learn a detector into the Zarr store `output`, or resume doing so, and return it.

    Parameters
    ----------
    recipe
        A recipe, its file, or the name of a shipped one.
    data
        A dataset that `render` made from the same recipe. The histograms are then counted on its
        images, with the same result.
    workers, client
        The size of a local cluster, or else a `distributed.Client` or a scheduler's address.
    overwrite
        Replace another store at `output`. It stays usable until the new one is whole.
    """
    source = SampleSource.from_recipe(load_recipe(recipe))
    recipe, settings = source.recipe, source.recipe.match
    if recipe.samples.background == 0:
        raise InputError(
            f"{recipe.name}: learning needs images without an object. Raise samples.background."
        )
    if data is not None and _address(data) == _address(output):
        raise InputError(f"{output}: is the dataset to learn from. Name another output.")
    samples = source if data is None else _StoredSamples(source, _dataset(data, source))
    if recipe.verifier:
        number_views(source)  # Refuses too many before any work is done.
    if client is None:
        check_renderer(recipe.renderer)
    templates = build_templates(source)
    with open_run(
        output,
        _fingerprint(source),
        workers=workers,
        client=client,
        overwrite=overwrite,
        warm_up=lambda: count_batch(range(2), source, templates, settings),
    ) as run:
        if run.finished:
            return Matcher.open(output).detector
        shared = run.share(source)
        sums = run.reduce(
            "count",
            count_batch,
            batches_of(source.learn_count),
            shared if data is None else run.share(samples),
            templates,
            settings,
        )
        detector = build_detector(
            sums,
            templates,
            settings,
            recipe=source.record(),
            keypoint_names=source.keypoint_names,
            keypoint_links=source.keypoint_links,
        )
        batches = batches_of(min(recipe.samples.background, _MOST_CALIBRATION_IMAGES), 128)
        best = run.collect("thresholds", _best_scores, batches, shared, detector)
        detector = set_thresholds(detector, best)
        if recipe.verifier:
            verifier = Course(run, source, recipe.verifier).learn(templates)
            detector = replace(detector, verifier=verifier)
        run.publish(*detector.to_arrays())
    return detector


def _best_scores(batch: range, source: SampleSource, detector: Detector) -> dict:
    return best_scores_batch(batch, source.on(Stream.THRESHOLD), detector)


@dataclass(frozen=True)
class _StoredSamples:
    """A source's samples, read back instead of rendered."""

    source: SampleSource
    dataset: Dataset

    def role(self, index: int) -> Role:
        return self.source.role(index)

    def sample(self, index: int) -> Sample:
        return self.dataset.sample(index)


def _dataset(data: Location, source: SampleSource) -> Dataset:
    dataset = Dataset.open(data)
    if dataset.fingerprint != source.fingerprint:
        raise InputError(
            f"{data}: was rendered from other settings, models, backgrounds or another seed than"
            f" {source.recipe.name}. Give the same ones, or leave out --data."
        )
    if len(dataset) < source.learn_count:
        raise InputError(
            f"{data}: holds {len(dataset):,} samples, and learning needs {source.learn_count:,}."
            " Render it again without --count, which adds the rest."
        )
    return dataset


def _address(location: Location) -> object:
    folder = open_folder(location)
    return folder.path.resolve() if isinstance(folder, LocalFolder) else folder.name.rstrip("/")


def _fingerprint(source: SampleSource) -> str:
    """Return a hash of all that a detector depends on."""
    tables = {"samples", "match", "verifier"}
    learning = source.recipe.model_dump(mode="json", include=tables, exclude_defaults=True)
    return digest_values([source.fingerprint, DEFINITIONS_VERSION, learning])
