"""The files that a model may read: those in its own folder tree, and never the network."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from synth.digest import digest_bytes
from synth.errors import InputError
from synth.model.limits import MAX_FILE_BYTES, check_limit

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://|//")
_PACKAGE_DEPTH = 4  # how many folders above a URDF its package.xml may lie


def package_roots(path: Path) -> tuple[Path, ...]:
    """Return the folders that a URDF may read, its package first.

    The layout on disk decides, never the file's contents, which could name any folder.
    """
    here = path.parent.resolve()
    for folder in [here, *here.parents][: _PACKAGE_DEPTH + 1]:
        if (folder / "package.xml").is_file():
            return (folder,)
    if here.name.lower() in ("urdf", "urdfs"):
        return (here.parent,)
    return here, here.parent / "meshes"


@dataclass
class Folder:
    """Reads a model's files, hashes them, and counts their bytes against the limit."""

    roots: tuple[Path, ...]
    allow_outside: bool = False
    bytes_read: int = 0
    digests: list[str] = field(default_factory=list)  # of the files read so far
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
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"can't read {path.name}: {error.strerror}.") from error
        self.digests.append(digest_bytes(data))
        return data
