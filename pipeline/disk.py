"""Writes a file whole or not at all, and puts a failure to read or write into words."""

import errno
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from synth.errors import InputError

Bytes: TypeAlias = bytes | bytearray | memoryview

PARTIAL = ".partial"  # ends the name of a file that is still being written


def write_whole(path: Path, data: Bytes, *, durable: bool = False, name: str | None = None) -> None:
    """Write a file, so that an interruption leaves what was there before.

    Parameters
    ----------
    durable
        Return only once the bytes have reached the disk itself.
    name
        What an error calls the place, if not its path.
    """
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    with explained(name or path, "write"):
        try:
            with partial.open("wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def is_partial(name: str) -> bool:
    """Say whether a file of this name is what a killed `write_whole` leaves."""
    return bool(re.fullmatch(r"\.[0-9a-f]{32}" + re.escape(PARTIAL), name))


@contextmanager
def explained(name: object, action: str, caught: type[Exception] = OSError) -> Iterator[None]:
    """Turn a failure to read or write `name` into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except caught as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            advice = "Free some space and run the same command again."
            raise InputError(f"{name}: the disk is full. {advice}") from error
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"{name}: can't {action} there: {cause}.") from error
