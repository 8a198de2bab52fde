"""Random access to a rendered dataset."""

import operator
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from pipeline.stores.chunks import TEXT
from pipeline.stores.folder import Folder, Location, open_folder
from pipeline.stores.header import ROOT, check_metadata, damage_reported, read_finished_header
from pipeline.stores.layout import MAX_SAMPLES, Layout
from pipeline.stores.shards import read_labels, read_picture
from synth.errors import InputError, suggest
from synth.sample import Sample

_CACHE_BYTES = 64 * 2**20  # of labels, which are read a file at a time


class Dataset:
    """A finished dataset store. Every read is checked, and raises `InputError` on damage.

    It serves as a map-style PyTorch dataset: all items have the same shapes, and it can be
    shared between threads, forked and pickled.

    Attributes
    ----------
    fingerprint
        Equal for datasets whose samples of the same number are equal.
    layout
        The image size, and the names of the classes, keypoints and joints.
    recipe
        The recipe that it was rendered from, as plain values.
    """

    def __init__(self, folder: Folder, fields: Iterable[str] | None = None) -> None:
        header = read_finished_header(folder, "dataset")
        with damage_reported(folder, ROOT):
            self.layout = Layout.from_attrs(header.attrs)
            self.recipe: dict[str, Any] = header.attrs["recipe"]
            self._count = header.attrs["samples"]
            if type(self._count) is not int or not 0 < self._count <= MAX_SAMPLES:
                raise ValueError("declares an impossible number of samples")
        self.folder, self.fingerprint = folder, header.fingerprint
        self._specs = self.layout.specs(self._count)
        for name, spec in self._specs.items():
            check_metadata(folder, f"{name}/{ROOT}", spec)
        self.fields = tuple(map(self._checked, self._specs if fields is None else fields))
        sizes = [
            one.chunk_bytes for one in self._specs.values() if not one.sharded and one.dtype != TEXT
        ]
        self._labels = lru_cache(len(self._specs) * max(1, _CACHE_BYTES // sum(sizes)))(
            self._read_labels
        )

    @classmethod
    def open(cls, path: Location, fields: Iterable[str] | None = None) -> "Dataset":
        """Open a path or an fsspec URL. Items hold only `fields`, if given, which is faster."""
        return cls(open_folder(path), fields)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        """Return one row of each array, by name. docs/formats.md lists them."""
        return self._row(index, self.fields)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} samples at {self.folder.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.folder, self.fields, self.fingerprint)

    def sample(self, index: SupportsIndex) -> Sample:
        """Return a sample as it was rendered. Its depth is all 0 if the store has none."""
        return self.layout.to_sample(self._row(index, self._specs))

    def column(self, name: str) -> NDArray[Any]:
        """Return an array of labels for all samples, such as `box` or `background`."""
        if self._specs[self._checked(name)].sharded:
            raise InputError(f'"{name}" may not fit in memory. Read it by sample, or with Dask.')
        files = range(-(-len(self) // self.layout.rows))
        return np.concatenate([self._read_labels(name, file) for file in files])[: len(self)]

    def _checked(self, name: str) -> str:
        if name not in self._specs:
            raise InputError(f'{self.folder.name}: has no "{name}". {suggest(name, self._specs)}')
        return name

    def _row(self, index: SupportsIndex, names: Iterable[str]) -> dict[str, Any]:
        number = operator.index(index)
        if not -len(self) <= number < len(self):
            raise IndexError(f"{self.folder.name} has {len(self):,} samples, so none at {number}")
        number %= len(self)
        file, row = divmod(number, self.layout.rows)
        item: dict[str, Any] = {}
        for name in names:
            if self._specs[name].sharded:
                item[name] = read_picture(self.folder, name, self._specs[name], number)
            else:
                value = self._labels(name, file)[row]
                item[name] = value if isinstance(value, str) else value.copy()
        return item

    def _read_labels(self, name: str, file: int) -> NDArray[Any]:
        return read_labels(self.folder, name, self._specs[name], file)


def _reopen(folder: Folder, fields: tuple[str, ...], fingerprint: str) -> Dataset:
    try:
        dataset = Dataset(folder, fields)
    except InputError as error:
        raise InputError(
            f"{error} (On a worker, which needs the dataset on a shared disk or at a URL.)"
        ) from error
    if dataset.fingerprint != fingerprint:
        raise InputError(f"{folder.name}: a worker finds another dataset there. Start again.")
    return dataset
