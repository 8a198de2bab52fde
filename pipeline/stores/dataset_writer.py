"""Write a dataset, so that no crash and no stray task can spoil it.

Workers encode batches, and leave the large files in a folder that belongs to one run. Only the
driver moves them into place and records them. So the tasks of a dead run touch nothing that
counts, and a file that the driver can't see is never counted as written.
"""

import json
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pipeline.stores.folder import Folder
from pipeline.stores.header import ROOT, WORK, Header, damage_reported, write_header
from pipeline.stores.layout import Layout
from pipeline.stores.output import Output
from pipeline.stores.shards import damaged_files
from pipeline.stores.spans import Spans
from synth.errors import InputError
from synth.sample import Sample

_STAGING = f"{WORK}/staging"


@dataclass(frozen=True)
class EncodedBatch:
    """The files of one batch: their bytes, or the keys of those that were left in staging."""

    batch: range
    files: dict[str, bytes]
    staged: tuple[str, ...]


@dataclass
class BatchEncoder:
    """The workers' half of a `DatasetWriter`."""

    layout: Layout
    background_ids: Mapping[str, int]
    folder: Folder
    staging: str
    reachable: bool = True

    def encode(self, make_sample: Callable[[int], Sample], batch: range) -> EncodedBatch:
        """Make a batch's samples, and compress each while it is still in the processor's cache."""
        specs = self.layout.specs(batch.stop)
        pictures: dict[str, list[bytes]] = {name: [] for name in specs if specs[name].sharded}
        labels = self.layout.blank_labels()
        for row, sample in enumerate(map(make_sample, batch)):
            for name, chunks in pictures.items():
                chunks.append(specs[name].encode(getattr(sample, name)))
            self.layout.put_labels(labels, row, sample)
            labels["background_id"][row] = self.background_ids[sample.background]
        keys = {
            name: spec.key(name, batch.start // self.layout.rows) for name, spec in specs.items()
        }
        small = {keys[name]: specs[name].encode(rows) for name, rows in labels.items() if rows.size}
        large = {keys[name]: specs[name].pack_shard(chunks) for name, chunks in pictures.items()}
        if self._stage(large):
            return EncodedBatch(batch, small, tuple(large))
        return EncodedBatch(batch, small | large, ())

    def _stage(self, files: Mapping[str, bytes]) -> bool:
        """Write into the run's own folder, if this worker can. Else the driver gets the bytes."""
        try:
            self.reachable = self.reachable and self.folder.read(f"{self.staging}/open") is not None
            if self.reachable:
                self.folder.write({f"{self.staging}/{key}": data for key, data in files.items()})
        except InputError:
            self.reachable = False
        return self.reachable


class DatasetWriter:
    """Brings a store up to at least `count` samples. It never drops any, unless it overwrites.

    Attributes
    ----------
    count
        How many samples the finished store has.
    """

    def __init__(
        self, output: Output, layout: Layout, count: int, recipe: Mapping[str, Any], overwrite: bool
    ) -> None:
        self._output, self._layout, self._recipe = output, layout, recipe
        self._staging = f"{_STAGING}/{uuid.uuid4().hex}"
        self._written, self._kept = Spans(), 0
        existing = output.existing
        # An unfinished store resumes even so, since that is the same command run again.
        if existing and not (overwrite and existing.complete):
            with damage_reported(output.folder, ROOT):
                self._written = Spans.of(existing.attrs["written"])
                self._kept = int(existing.attrs["samples"])
        self.count = max(count, self._kept)
        self._is_fresh = not self._written
        self._drop_damaged()

    @property
    def done(self) -> int:
        """How many samples need no rendering."""
        return self.count - sum(map(len, self.pending())) if self._written else 0

    def pending(self) -> Iterator[range]:
        """Yield the batches that are still to be written."""
        written, rows = self._written, self._layout.rows
        batches = (range(i, min(i + rows, self.count)) for i in range(0, self.count, rows))
        return (batch for batch in batches if not written.covers(batch.start, batch.stop))

    def open_staging(self, background_ids: Mapping[str, int]) -> BatchEncoder:
        """Shut out the tasks of earlier runs, and return what this run's tasks need."""
        self.close_staging()
        self._output.folder.write({f"{self._staging}/open": b"open"})
        return BatchEncoder(self._layout, background_ids, self._output.folder, self._staging)

    def close_staging(self) -> None:
        """Delete whatever tasks have left that was not committed."""
        self._output.check_held()
        self._output.folder.remove([_STAGING])

    def commit(self, batches: Sequence[EncodedBatch]) -> None:
        """Put finished batches in place, and then record them in one atomic write."""
        folder = self._output.folder
        self._output.check_held()
        if self._is_fresh:
            # Only now, so that a run that can't render at all destroys nothing.
            replaced = self._output.array_names()
            self._record(also_owning=replaced)
            folder.remove(replaced)
            self._is_fresh = False
        folder.move({f"{self._staging}/{key}": key for one in batches for key in one.staged})
        folder.write({key: data for one in batches for key, data in one.files.items()})
        self._written = self._written.adding((one.batch.start, one.batch.stop) for one in batches)
        self._record()

    def finish(self) -> None:
        """Declare the arrays. Until now, Zarr's own readers saw none."""
        folder = self._output.folder
        metadata = {name: spec.metadata() for name, spec in self._layout.specs(self.count).items()}
        self._output.check_held()
        documents = {f"{name}/{ROOT}": json.dumps(one).encode() for name, one in metadata.items()}
        folder.write({key: text for key, text in documents.items() if folder.read(key) != text})
        self._kept = self.count
        self._record(metadata)
        folder.remove([WORK])

    def _record(
        self, metadata: Mapping[str, Any] | None = None, also_owning: Sequence[str] = ()
    ) -> None:
        attrs = asdict(self._layout) | {
            "samples": self._kept,
            "requested": self.count,
            "written": self._written.pairs,
            "recipe": self._recipe,
        }
        contents: dict[str, Any] = {name: {} for name in [*self._layout.specs(0), *also_owning]}
        header = Header("dataset", self._output.fingerprint, bool(metadata), contents, attrs)
        write_header(self._output.folder, header, metadata)

    def _drop_damaged(self) -> None:
        """Forget batches whose files are bad. With nothing else to do, check every byte."""
        rows = self._layout.rows
        batches = {
            first // rows: (first, min(first + rows, stop))
            for start, stop in self._written.pairs
            for first in range(start, min(stop, self.count), rows)
        }
        thorough = self._kept == self.count
        bad = damaged_files(self._output.folder, self._layout.specs(0), batches, thorough)
        self._written = self._written.without((file * rows, (file + 1) * rows) for file in bad)
