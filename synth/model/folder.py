"""The files that a model may read: those in its own folder tree, and never the network."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from synth.errors import InputError
from synth.model.limits import MAX_FILE_BYTES, check_limit

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://|//")


@dataclass
class Folder:
    """Reads a model's files, and counts their bytes against the limit."""

    roots: tuple[Path, ...]
    allow_outside: bool = False
    bytes_read: int = 0
    textures: dict[Path, NDArray[np.uint8]] = field(default_factory=dict)  # decoded so far

    def locate(self, reference: str, base: Path, what: str) -> Path:
        """Return the file that a model in the folder `base` means by `reference`.

        `what` names the kind of file in errors. Links are followed before the check.
        """
        reference = reference.replace("\\", "/").removeprefix("file://")
        if _URL.match(reference):
            raise InputError(
                f'the {what} "{reference}" is a network address, and models are read from disk '
                "alone. Save it beside the model and refer to it by name."
            )
        try:
            path = (base / reference).resolve()
            inside = self.allow_outside or any(path.is_relative_to(r.resolve()) for r in self.roots)
            found = inside and path.is_file()
        except (OSError, ValueError, RuntimeError) as error:  # too long, a null, a loop of links
            raise InputError(f"the {what} {reference[:80]!r} is not a usable path.") from error
        if not inside:
            raise InputError(
                f'the {what} "{reference}" lies outside the model\'s folder, {self.roots[0]}. '
                "Move it inside or, if you trust the model, pass --allow-outside to `new` "
                "or `info`, or set allow_outside = true in the recipe."
            )
        if not found:
            raise InputError(
                f'the {what} "{reference}" is missing. Put it at {path}, or remove '
                "the model's reference to it."
            )
        return path

    def read(self, path: Path) -> bytes:
        """Return the contents of the model's own file, or of one that `locate` gave."""
        try:
            self.bytes_read += path.stat().st_size
            check_limit(self.bytes_read, MAX_FILE_BYTES, "bytes", "Export a lighter version.")
            return path.read_bytes()
        except OSError as error:
            raise InputError(f"can't read {path.name}: {error.strerror}.") from error
