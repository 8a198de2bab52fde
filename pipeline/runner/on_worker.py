"""What runs inside a worker: taking in parcels, and running tasks from them.

A worker runs a stage's tasks only after the driver has checked its version and admitted it. One
that joins midway turns its first task down, and the driver admits it then.
"""

import asyncio
import hashlib
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

import pipeline
import synth
from pipeline.disk import PARTIAL, explained
from pipeline.runner.parcel import Parcel, unpack
from pipeline.runner.processes import ONE_THREAD
from synth.errors import InputError
from synth.photos import Photo

# A driver that was killed never says that it has finished, so the oldest parcels are dropped.
_MOST_PARCELS = 32


class NotAdmitted(Exception):
    """The worker has not been given this stage's parcels."""


@dataclass
class _Held:
    parcel: Parcel
    copies: dict[str, Path]  # where the files are that this worker can't read from the driver
    threads: set[int] = field(default_factory=set)

    @cached_property
    def value(self) -> Any:
        return unpack(self.parcel, self.copies, lambda key: _find(key).value)


_held: dict[str, _Held] = {}
_admitted: set[str] = set()
_loading = threading.Lock()


@cache
def package_version() -> str:
    """Return the release and a hash of the source, since two checkouts may share a number."""
    source = hashlib.sha256()
    for package in (synth, pipeline):
        root = Path(package.__path__[0])
        for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py")):
            if not name.startswith(("assets/", "workflows/")):  # Only a wheel has them here.
                source.update((root / name).read_bytes().replace(b"\r\n", b"\n"))
    return f"{version('chamferlab')} (source {source.hexdigest()[:8]})"


async def offer(parcels: Sequence[Parcel], same_disk: bool, dask_worker: Any) -> list[str]:
    """Take note of parcels, and return the names of the files that must be sent."""
    inbox = _inbox(dask_worker)
    for parcel in parcels:
        held = _held.pop(parcel.key, None)
        if held is None:
            unseen = [] if same_disk else await asyncio.to_thread(_unseen, parcel)
            held = _Held(parcel, {name: inbox / name for name in unseen})
        _held[parcel.key] = held
    forget(list(_held)[: -max(_MOST_PARCELS, len(parcels))])
    copies = (copy for parcel in parcels for copy in _held[parcel.key].copies.values())
    return [copy.name for copy in copies if not copy.exists()]


def receive(pieces: Sequence[tuple[str, int, bytes, bool]], dask_worker: Any) -> None:
    """Store pieces of files: each one's name, offset, bytes, and whether it is the last."""
    inbox = _inbox(dask_worker)
    with explained(f"{inbox} on worker {dask_worker.address}", "write"):
        inbox.mkdir(exist_ok=True)
        for name, offset, data, last in pieces:
            partial = inbox / (name + PARTIAL)
            with partial.open("r+b" if offset else "wb") as file:
                file.seek(offset)
                file.write(data)
            if last:
                partial.replace(inbox / name)


def admit(key: str) -> None:
    """Allow tasks from the parcel `key`."""
    _admitted.add(key)


def forget(keys: Sequence[str]) -> None:
    """Drop parcels. Photos stay for later runs, until Dask clears the worker's folder."""
    for key in keys:
        _admitted.discard(key)
        if held := _held.pop(key, None):
            for part in held.parcel.parts:
                if copy := held.copies.get(part.name):
                    copy.unlink(missing_ok=True)


def run_task(key: str, item: Any) -> Any:
    """Call the function in the parcel `key` on `item`."""
    if key not in _admitted:
        raise NotAdmitted
    held = _find(key)
    with _loading:
        function = held.value
        # After loading, which imports the libraries; and OpenMP's limit is each thread's own.
        if threading.get_ident() not in held.threads:
            held.threads.add(threading.get_ident())
            os.environ.update(ONE_THREAD)
            threadpool_limits(1)
            cv2.setNumThreads(1)
    return function(item)


def _find(key: str) -> _Held:
    try:
        return _held[key]
    except KeyError:
        raise NotAdmitted from None


def _inbox(worker: Any) -> Path:
    return Path(worker.local_directory) / "chamferlab"


def _unseen(parcel: Parcel) -> list[str]:
    parts = [part.name for part in parcel.parts if not _opens(part)]
    return parts + [photo.digest for photo in parcel.photos if not _is_here(photo)]


def _opens(path: Path) -> bool:
    try:
        path.open("rb").close()
    except OSError:
        return False
    return True


def _is_here(photo: Photo) -> bool:
    try:
        photo.read()
    except InputError:
        return False
    return True
