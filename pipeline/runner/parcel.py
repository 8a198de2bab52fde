"""An object packed into files, for workers to load once however many tasks use it.

A worker that sees the driver's disk reads the files where they lie, mapping large arrays into
memory without a copy. Any other worker is sent them. Local photos count among the files.
"""

import mmap
import pickle
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from pipeline.disk import explained
from synth.photos import Photo

_LARGE = 2**20  # bytes from which an array gets a file of its own


@dataclass(frozen=True)
class Shared:
    """Stands in a task's arguments for an object given to `Run.share`."""

    key: str


@dataclass(frozen=True)
class Parcel:
    """Where the driver keeps an object's files."""

    key: str
    parts: tuple[Path, ...]  # the pickle, then its large buffers
    photos: tuple[Photo, ...]

    @property
    def files(self) -> dict[str, Path]:
        """Every file, under a name that no file with other contents has."""
        photos = {photo.digest: Path(photo.location) for photo in self.photos}
        return {part.name: part for part in self.parts} | photos

    def discard(self) -> None:
        """Delete the driver's files."""
        for part in self.parts:
            part.unlink(missing_ok=True)


def pack(value: Any, scratch: Path) -> Parcel:
    """Write `value` into files under `scratch`."""
    key = uuid.uuid4().hex
    parts = [scratch / key]
    photos: dict[str, Photo] = {}

    def keep_inline(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LARGE:
            return True
        parts.append(scratch / f"{key}-{len(parts)}")
        parts[-1].write_bytes(buffer.raw())
        return False

    class Packer(cloudpickle.Pickler):
        def persistent_id(self, item: Any) -> tuple[str, ...] | None:
            if type(item) is Shared:
                return (item.key,)
            if type(item) is Photo and "://" not in item.location:
                photos[item.digest] = item
                return item.name, item.location, item.digest
            return None

    with explained(scratch, "write"), parts[0].open("wb") as file:
        Packer(file, protocol=5, buffer_callback=keep_inline).dump(value)
    return Parcel(key, tuple(parts), tuple(photos.values()))


def unpack(parcel: Parcel, copies: Mapping[str, Path], shared: Callable[[str], Any]) -> Any:
    """Return a parcel's object, reading `copies` in place of the files of those names."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, identity: tuple[str, ...]) -> Any:
            if len(identity) == 1:
                return shared(identity[0])
            photo = Photo(*identity)
            return replace(photo, location=str(copies.get(photo.digest, photo.location)))

    main, *large = (copies.get(part.name, part) for part in parcel.parts)
    with main.open("rb") as file:
        return Unpacker(file, buffers=map(_map, large)).load()


def _map(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
