"""The files of a store, on a local disk or behind an fsspec URL.

Keys are relative paths written with `/`. A file appears whole or not at all, and every failure
is an `InputError` that names the store.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from pipeline.disk import Bytes, explained, write_whole
from synth.errors import InputError

Location: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class LocalFolder:
    """A directory."""

    name: str
    path: Path

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes | None:
        """Return up to `size` bytes from `start` (from the end if negative), or None if absent."""
        path = self.path / key
        with explained(self.name, "read"):
            if not path.is_file():
                return None
            with path.open("rb") as file:
                length = file.seek(0, os.SEEK_END)
                file.seek(max(0, length + start) if start < 0 else min(start, length))
                return file.read(length if size is None else min(size, length))

    def write(self, files: Mapping[str, Bytes], *, durable: bool = False) -> None:
        """Write files. `durable` ones have reached the disk itself when this returns."""
        for key, data in files.items():
            path = self.path / key
            with explained(self.name, "write"):
                path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, data, durable=durable, name=self.name)

    def move(self, targets: Mapping[str, str]) -> None:
        """Move each key to its target, replacing what is there."""
        with explained(self.name, "write"):
            for key, target in targets.items():
                (self.path / target).parent.mkdir(parents=True, exist_ok=True)
                (self.path / key).replace(self.path / target)

    def remove(self, keys: Iterable[str]) -> None:
        """Remove files or whole trees, where they exist. Links are removed, not followed."""
        with explained(self.name, "write"):
            for path in (self.path / key for key in keys):
                if path.is_dir() and not path.is_symlink():
                    # A dead run's tasks may still be writing here. The next run clears up.
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    path.unlink(missing_ok=True)

    def names(self, key: str = "") -> list[str]:
        """Return the names directly inside `key`; none if it is absent."""
        with explained(self.name, "read"):
            path = self.path / key
            return sorted(entry.name for entry in path.iterdir()) if path.exists() else []


@dataclass(frozen=True)
class RemoteFolder:
    """A prefix in an object store. The methods are those of `LocalFolder`."""

    name: str

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes | None:
        with self._connected("read") as (files, root):
            end = None if size is None or start < 0 else start + size
            try:
                return files.cat_file(f"{root}/{key}", start=start, end=end)
            except FileNotFoundError:
                return None

    def write(self, files: Mapping[str, Bytes], *, durable: bool = False) -> None:
        with self._connected("write") as (system, root):
            if files:
                system.pipe({f"{root}/{key}": bytes(data) for key, data in files.items()})

    def create(self, key: str, data: bytes) -> bool:
        """Write a file unless it exists, and say whether it was written."""
        with self._connected("write") as (files, root):
            try:
                files.pipe_file(f"{root}/{key}", data, mode="create")
            except FileExistsError:
                return False
            return True

    def move(self, targets: Mapping[str, str]) -> None:
        with self._connected("write") as (files, root):
            if targets:
                sources = [f"{root}/{key}" for key in targets]
                files.copy(sources, [f"{root}/{key}" for key in targets.values()], on_error="raise")
                files.rm(sources)

    def remove(self, keys: Iterable[str]) -> None:
        with self._connected("write") as (files, root):
            if found := [path for key in keys for path in files.find(f"{root}/{key}")]:
                files.rm(found)

    def names(self, key: str = "") -> list[str]:
        with self._connected("read") as (files, root):
            folder = f"{root}/{key}".rstrip("/")
            try:
                paths = files.ls(folder, detail=False)
            except FileNotFoundError:
                return []
            # A web console marks an empty folder with an object named for it.
            inside = (path.rstrip("/") for path in paths if path != f"{folder}/")
            return sorted(path.rpartition("/")[2] for path in inside)

    @contextmanager
    def _connected(self, action: str) -> Iterator[tuple[Any, str]]:
        import fsspec  # Here, so that opening a local detector doesn't wait for it.

        # Each file system reports bad addresses and credentials through its own exceptions.
        with explained(self.name, action, Exception):
            # fsspec keeps one connection for each process, which makes this safe after a fork.
            files, root = fsspec.url_to_fs(self.name)
            files.invalidate_cache()
            yield files, root.rstrip("/")


Folder: TypeAlias = LocalFolder | RemoteFolder


def open_folder(location: Location) -> Folder:
    """Return the folder at a path or an fsspec URL. It need not exist yet."""
    name = os.fspath(location)
    path = name.removeprefix("file://")
    if "://" not in path:
        # Path.expanduser would raise on a name such as "~old.zarr".
        return LocalFolder(name, Path(os.path.expanduser(path)).absolute())  # noqa: PTH111
    if any(character in name for character in "*?["):
        raise InputError(f"{name}: fsspec reads *, ? and [ as patterns. Choose a URL without them.")
    return RemoteFolder(name)
