"""Decide whether a run may write to a place, and hold it for the run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pipeline.disk import is_partial
from pipeline.stores.chunks import NAME
from pipeline.stores.folder import Folder, LocalFolder, Location, open_folder
from pipeline.stores.header import WORK, Header, read_attributes, read_header
from pipeline.stores.lock import LOCK, hold_lock
from synth.errors import InputError

_IGNORED = (LOCK, WORK, ".DS_Store", "lost+found")


@dataclass(frozen=True)
class Output:
    """A store that this run alone may write."""

    folder: Folder
    kind: str
    fingerprint: str
    existing: Header | None  # what is there, if it has this kind and fingerprint
    check_held: Callable[[], None]  # raises if another run has taken the store over

    def array_names(self) -> list[str]:
        """Return the arrays of whichever store is there. Nothing else in it is ours to delete."""
        if is_vacant(self.folder):
            return []
        contents = read_attributes(self.folder).get("contents")
        return list(filter(NAME.fullmatch, contents)) if isinstance(contents, dict) else []


@contextmanager
def claim_output(
    location: Location, kind: str, fingerprint: str, overwrite: bool
) -> Iterator[Output]:
    """Lock a place that is empty, holds this very store or, with `overwrite`, one of its kind."""
    folder = open_folder(location)
    # Once before locking, so that not even a lock file is left among a user's own files.
    _inspect(folder, kind, fingerprint, overwrite=True)
    with hold_lock(folder) as check_held:
        existing = _inspect(folder, kind, fingerprint, overwrite)
        folder.remove(filter(is_partial, folder.names()))
        yield Output(folder, kind, fingerprint, existing, check_held)


def is_vacant(folder: Folder) -> bool:
    """Say whether a folder is absent, or holds only what a run or the system leaves about."""
    if isinstance(folder, LocalFolder) and folder.path.is_file():
        return False
    return all(name in _IGNORED or is_partial(name) for name in folder.names())


def _inspect(folder: Folder, kind: str, fingerprint: str, overwrite: bool) -> Header | None:
    if is_vacant(folder):
        return None
    try:
        found = read_attributes(folder)["format"].removeprefix("chamferlab-")
    except InputError as error:
        raise InputError(
            f"{folder.name}: exists and can't be read as a chamferlab store, so it is never "
            "replaced, even with --overwrite. Choose another output, or delete it yourself."
        ) from error
    if found != kind:
        raise InputError(
            f"{folder.name}: holds a {found}, which a {kind} never replaces, even with "
            "--overwrite. Choose another output, or delete it yourself."
        )
    try:
        header = read_header(folder)
    except InputError as error:
        if overwrite:
            return None
        raise InputError(f"{error} To replace it, pass --overwrite.") from error
    if header.fingerprint == fingerprint:
        return header
    if overwrite:
        return None
    raise InputError(
        f"{folder.name}: holds a {kind} with another fingerprint (other settings, seed, "
        "model or backgrounds). Choose another output, or pass --overwrite to replace it."
    )
