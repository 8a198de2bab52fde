"""Keep two live runs out of one store, without letting a dead one block it."""

import json
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count

from filelock import FileLock, Timeout

from pipeline.disk import explained
from pipeline.stores.folder import Folder, LocalFolder, RemoteFolder
from synth.errors import InputError

LOCK = ".lock"
RENEW_SECONDS = 2.0
STALE_SECONDS = 15.0

log = logging.getLogger(__name__)


def hold_lock(folder: Folder) -> AbstractContextManager[Callable[[], None]]:
    """Hold the store, and yield a function that raises if another run has since taken it."""
    return _file_lock(folder) if isinstance(folder, LocalFolder) else _lease(folder)


@contextmanager
def _file_lock(folder: LocalFolder) -> Iterator[Callable[[], None]]:
    """The operating system frees this lock when its process dies, and never before."""
    lock = FileLock(folder.path / LOCK, blocking=False)
    with explained(folder.name, "write"):
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise _busy(folder) from None
    try:
        yield lambda: None
    finally:
        # Zarr warns of a stray file. Delete it while it is held: filelock then sends a run that
        # had just opened it to a new one.
        with suppress(OSError):
            (folder.path / LOCK).unlink()
        lock.release()


@contextmanager
def _lease(folder: RemoteFolder) -> Iterator[Callable[[], None]]:
    """Object stores have no locks, so the holder keeps rewriting a file to show that it lives."""
    holder = uuid.uuid4().hex
    beats = (json.dumps([holder, beat]).encode() for beat in count())
    if not folder.create(LOCK, next(beats)):
        _wait_until_stale(folder)
        folder.remove([LOCK])
        if not folder.create(LOCK, next(beats)):
            raise _busy(folder)

    def check() -> None:
        if holder.encode() not in (folder.read(LOCK) or b""):
            raise InputError(f"{folder.name}: another run has taken this store over.")

    def renew() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(InputError):  # The run's own next write reports it.
                check()
                folder.write({LOCK: next(beats)})

    released = threading.Event()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield check
    finally:
        released.set()
        renewer.join()
        with suppress(InputError):
            check()
            folder.remove([LOCK])


def _wait_until_stale(folder: RemoteFolder) -> None:
    """Watch for a renewal. Unlike a timestamp, this needs no agreement between clocks."""
    log.warning("%s is locked. Waiting up to %g s for a sign of life.", folder.name, STALE_SECONDS)
    seen = folder.read(LOCK)
    deadline = time.monotonic() + STALE_SECONDS
    while seen is not None and time.monotonic() < deadline:
        time.sleep(RENEW_SECONDS / 4)
        before, seen = seen, folder.read(LOCK)
        if seen not in (None, before):
            raise _busy(folder)


def _busy(folder: Folder) -> InputError:
    return InputError(
        f"{folder.name}: another run is writing this store. Wait for it, or choose another output."
    )
