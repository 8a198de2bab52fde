"""A store's root `zarr.json`, which says what the store is and whether it is whole.

Writing this one file is what makes any change to a store take effect.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pipeline.stores.chunks import NAME, ArraySpec
from pipeline.stores.folder import Folder, LocalFolder
from synth.errors import InputError

FORMAT_VERSIONS = {"dataset": 1, "detector": 1}
ROOT = "zarr.json"
WORK = ".chamferlab-work"  # what a run keeps inside its store until it has finished
MAX_HEADER_BYTES = 64 * 2**20

_COMMANDS = {"dataset": "render", "detector": "learn"}
_OWN = ("format", "format_version", "fingerprint", "complete", "contents", "checksum")


@dataclass(frozen=True)
class Header:
    """The root group's attributes."""

    kind: str
    fingerprint: str
    complete: bool = False
    contents: Mapping[str, Any] = field(default_factory=dict)  # by array name
    attrs: Mapping[str, Any] = field(default_factory=dict)


def write_header(
    folder: Folder, header: Header, metadata: Mapping[str, Any] | None = None, durable: bool = False
) -> None:
    """Write the root, consolidating the `metadata` of the arrays that other readers may see."""
    own = {
        "format": f"chamferlab-{header.kind}",
        "format_version": FORMAT_VERSIONS[header.kind],
        "fingerprint": header.fingerprint,
        "complete": header.complete,
        "contents": header.contents,
    }
    # Through JSON first, so that the checksum is of what a reader will see.
    attributes = json.loads(json.dumps({**header.attrs, **own}))
    root = {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": {**attributes, "checksum": _checksum(attributes)},
        "consolidated_metadata": {
            "kind": "inline",
            "must_understand": False,
            "metadata": metadata or {},
        },
    }
    folder.write({ROOT: json.dumps(root).encode()}, durable=durable)


def read_header(folder: Folder, kind: str | None = None) -> Header:
    """Return the checked header of a store, finished or not, of the given kind or of any."""
    attributes = read_attributes(folder)
    found = attributes["format"].removeprefix("chamferlab-")
    if kind not in (None, found):
        raise InputError(
            f"{folder.name}: this is a {found}, not a {kind}. "
            f"Make a {kind} with `chamferlab {_COMMANDS[str(kind)]}`."
        )
    version = attributes.get("format_version")
    if type(version) is int and version > FORMAT_VERSIONS[found]:
        raise InputError(
            f"{folder.name}: has format version {version}, newer than this chamferlab reads "
            f"({FORMAT_VERSIONS[found]}). Upgrade chamferlab."
        )
    with damage_reported(folder, ROOT):
        if attributes.get("checksum") != _checksum(attributes):
            raise ValueError("fails its checksum")
        if not all(NAME.fullmatch(name) for name in attributes["contents"].keys()):  # noqa: SIM118
            raise ValueError("names an array wrongly")
        attrs = {name: value for name, value in attributes.items() if name not in _OWN}
        fingerprint, complete = str(attributes["fingerprint"]), attributes["complete"] is True
        return Header(found, fingerprint, complete, attributes["contents"], attrs)


def read_finished_header(folder: Folder, kind: str) -> Header:
    """Like `read_header`, but refuse a store that is not finished."""
    header = read_header(folder, kind)
    if not header.complete:
        raise InputError(
            f"{folder.name}: this {kind} is unfinished. "
            f"Run the same `chamferlab {_COMMANDS[kind]}` command again to resume it."
        )
    return header


def read_attributes(folder: Folder) -> dict[str, Any]:
    """Return the root's attributes unchecked, provided that they claim to be chamferlab's."""
    text = folder.read(ROOT, 0, MAX_HEADER_BYTES)
    if text is None:
        if isinstance(folder, LocalFolder) and folder.path.is_file():
            advice = " Unpack it first." * (folder.path.suffix.lower() in (".zip", ".tar", ".gz"))
            raise InputError(f"{folder.name}: not a chamferlab store, which is a folder.{advice}")
        if not folder.names():
            raise InputError(f"{folder.name}: there is no such store.")
        raise InputError(f"{folder.name}: not a chamferlab store: it holds no {ROOT}.")
    with damage_reported(folder, ROOT):
        attributes = json.loads(text).get("attributes", {})
        if attributes.get("format") not in [f"chamferlab-{kind}" for kind in FORMAT_VERSIONS]:
            raise InputError(f"{folder.name}: a Zarr store, but not one that chamferlab wrote.")
        return attributes


def check_metadata(folder: Folder, key: str, spec: ArraySpec) -> None:
    """Check that an array's own `zarr.json` tells other readers what the header tells us."""
    with damage_reported(folder, key):
        text = folder.read(key, 0, MAX_HEADER_BYTES)
        if text is None:
            raise ValueError("is missing")
        metadata = json.loads(text)
        if (tuple(metadata["shape"]), metadata["data_type"]) != (spec.shape, spec.dtype):
            raise ValueError("was changed")


@contextmanager
def damage_reported(
    folder: Folder, key: str, advice: str = "Copy the store again, or make it anew."
) -> Iterator[None]:
    """Turn a failure to make sense of the file `key` into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = str(error)[:100] if type(error) is ValueError else "is malformed or cut short"
        raise InputError(f"{folder.name}: damaged: {key} {cause}. {advice}") from error


def _checksum(attributes: Mapping[str, Any]) -> str:
    covered = {name: value for name, value in attributes.items() if name != "checksum"}
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()
