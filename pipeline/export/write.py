"""Write a dataset's images and labels into a folder, whole or not at all."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.disk import explained
from pipeline.export import coco, yolo
from pipeline.export.entry import Entry
from pipeline.export.splits import SPLITS, split_by_photo
from pipeline.outputs import check_apart
from pipeline.progress import progress_bar
from pipeline.stores.dataset import Dataset
from pipeline.stores.folder import LocalFolder, Location, open_folder
from pipeline.stores.header import WORK
from pipeline.stores.lock import hold_lock
from pipeline.stores.output import is_vacant
from pipeline.threads import map_in_order, usable_cores
from synth.errors import InputError, suggest

FORMATS = {"coco": coco, "yolo": yolo}

_MARK = ".chamferlab-export"
_OURS = ("data.yaml", "annotations", "labels", "images")
_GROUP = 16  # images for each job of the thread pool
_MOST_THREADS = 16
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)

log = logging.getLogger(__name__)


def export(
    dataset: Dataset | Location,
    output: Location,
    format: str,
    *,
    jpeg: bool = False,
    overwrite: bool = False,
) -> dict[str, int]:
    """Write a dataset as "coco" or "yolo", and return the number of images in each split.

    Parameters
    ----------
    output
        A local folder: new, empty or, with `overwrite`, an earlier export.
    jpeg
        Write JPEG files, which are smaller and quicker than PNG but not exact.
    """
    if format not in FORMATS:
        raise InputError(f'there is no export format "{format}". {suggest(format, FORMATS)}')
    store = dataset.folder if isinstance(dataset, Dataset) else open_folder(dataset)
    samples = Dataset(store, ["image", *FORMATS[format].FIELDS])
    check_apart(output, samples.recipe.get("backgrounds"))
    splits = split_by_photo(samples.column("background_id"))
    sizes = dict(zip(SPLITS, np.bincount(splits, minlength=len(SPLITS)).tolist(), strict=True))
    if empty := [split for split in SPLITS if not sizes[split]]:
        log.warning(
            "Splits share no background photo, and %s has too few to fill %s.",
            store.name,
            " and ".join(empty),
        )
    with _replacing(output, overwrite) as folder:
        for split in SPLITS:
            (folder / "images" / split).mkdir(parents=True)
        with closing(_write_images(samples, splits, folder, jpeg)) as entries:
            FORMATS[format].write_labels(folder, samples.layout, entries)
    return sizes


def _write_images(
    samples: Dataset, splits: NDArray[np.uint8], folder: Path, jpeg: bool
) -> Generator[Entry, None, None]:
    """Write images on all cores, a bounded number ahead, and yield them in order."""
    suffix, options = (".jpg", _JPEG) if jpeg else (".png", ())

    def write(index: int) -> Entry:
        entry = Entry(index, SPLITS[splits[index]], f"{index:08d}{suffix}", samples[index])
        pixels = cv2.cvtColor(entry.row.pop("image"), cv2.COLOR_RGB2BGR)
        encoded = cv2.imencode(suffix, pixels, options)[1]
        (folder / "images" / entry.split / entry.file_name).write_bytes(encoded.data)
        return entry

    def write_group(start: int) -> list[Entry]:
        return [write(index) for index in range(start, min(start + _GROUP, len(samples)))]

    starts, threads = range(0, len(samples), _GROUP), min(usable_cores(), _MOST_THREADS)
    with (
        progress_bar("export", len(samples)) as bar,
        closing(map_in_order(write_group, starts, threads, ahead=2)) as groups,
    ):
        for entries in groups:
            bar.update(len(entries))
            yield from entries


@contextmanager
def _replacing(output: Location, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder, whose contents replace an earlier export's if all goes well."""
    folder = open_folder(output)
    if not isinstance(folder, LocalFolder):
        raise InputError(f"{output}: exports go to a local folder. Copy it there afterwards.")
    if not is_vacant(folder) and not (folder.path / _MARK).is_file():
        raise InputError(f"{output}: exists, and is not an export of ours. Choose a new folder.")
    with hold_lock(folder), explained(output, "write"):
        if not overwrite and set(_OURS) & set(folder.names()):
            raise InputError(f"{output}: holds an export already. To replace it, pass --overwrite.")
        folder.remove([WORK])
        try:
            yield folder.path / WORK
            (folder.path / _MARK).touch()
            folder.remove(_OURS)
            # The images first, so that no labels are ever there without them.
            made = folder.names(WORK)
            folder.move({f"{WORK}/{name}": name for name in reversed(_OURS) if name in made})
        finally:
            folder.remove([WORK])
