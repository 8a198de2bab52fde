"""Render a recipe's samples into a dataset store."""

import logging
from contextlib import closing, suppress
from functools import partial
from os import PathLike

from pipeline.progress import progress_bar
from pipeline.recipe import Recipe, load_recipe
from pipeline.runner.cluster import ClientLike, Cluster
from pipeline.runner.stream import stream
from pipeline.samples import Role, SampleSource
from pipeline.stores.dataset import Dataset
from pipeline.stores.dataset_writer import DatasetWriter
from pipeline.stores.folder import Location
from pipeline.stores.layout import MAX_SAMPLES, Layout
from pipeline.stores.output import claim_output
from synth.errors import InputError

log = logging.getLogger(__name__)


def render(
    recipe: Recipe | str | PathLike[str],
    output: Location,
    *,
    count: int | None = None,
    workers: int | None = None,
    client: ClientLike = None,
    overwrite: bool = False,
) -> Dataset:
    """Write a dataset, or resume, extend or repair the one at `output`.

    Parameters
    ----------
    recipe
        A recipe, its file, or the name of a shipped one.
    output
        A path or an fsspec URL.
    count
        By default, exactly the samples that `learn` uses. A store that has more keeps them.
    workers, client
        The size of a local cluster; or else a `distributed.Client` or a scheduler's address.
    overwrite
        Replace a finished store, or one with another fingerprint.
    """
    if count is not None and not 1 <= count <= MAX_SAMPLES:
        raise InputError(f"--count must be from 1 to {MAX_SAMPLES:,}, not {count}.")
    source = SampleSource.from_recipe(load_recipe(recipe))
    count = count or source.learn_count
    cluster = Cluster(workers, client, warm_up=lambda: source.draw(0, Role("feature", 0)))
    with claim_output(output, "dataset", source.fingerprint, overwrite) as claimed:
        writer = DatasetWriter(
            claimed, layout_of(source), count, source.recipe.to_stored(), overwrite
        )
        if writer.count > count:
            log.warning("%s keeps the %d samples that it has.", output, writer.count)
        # 60 bits of each photo's hash, by which exports keep photos apart even after a renaming.
        ids = {photo.name: int(photo.digest[:15], 16) for photo in source.photos.photos}
        task = partial(writer.open_staging(ids).encode, source.sample)
        try:
            with (
                cluster,
                progress_bar("render", writer.count, writer.done) as bar,
                closing(stream(cluster, "render", task, writer.pending())) as results,
            ):
                for finished in results:
                    writer.commit([encoded for _, encoded in finished])
                    bar.update(sum(len(batch) for [batch], _ in finished))
        except BaseException:
            with suppress(InputError):
                writer.close_staging()
            raise
        writer.finish()
        return Dataset(claimed.folder)


def layout_of(source: SampleSource) -> Layout:
    """Return the layout of a dataset of these samples."""
    return Layout(
        *source.recipe.scene.size,
        labels=source.labels,
        keypoint_names=source.keypoint_names,
        keypoint_links=source.keypoint_links,
        joint_names=source.joint_names,
        max_objects=source.max_objects,
        has_depth=source.recipe.dataset.depth,
    )
