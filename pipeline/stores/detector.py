"""The detector store: named arrays that are written and read whole."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipeline.stores.chunks import NAME, TEXT, ArraySpec
from pipeline.stores.folder import Folder, Location, open_folder
from pipeline.stores.header import (
    ROOT,
    WORK,
    Header,
    check_metadata,
    damage_reported,
    read_finished_header,
    write_header,
)
from pipeline.stores.output import Output, claim_output
from synth.errors import InputError

NamedArrays: TypeAlias = Mapping[str, tuple[Sequence[str], NDArray[Any]]]

MAX_BYTES = 2 * 2**30


def read_arrays(
    path: Location, kind: str = "detector"
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return the attributes, `fingerprint` among them, and all arrays of a finished store."""
    folder = open_folder(path)
    header = read_finished_header(folder, kind)
    with damage_reported(folder, ROOT):
        specs = {
            name: ArraySpec(tuple(entry["dimensions"]), tuple(entry["shape"]), entry["dtype"])
            for name, entry in header.contents.items()
        }
        _check_size(folder, specs)
        arrays = {name: _read(folder, name, specs[name], header.contents[name]) for name in specs}
    return {**header.attrs, "fingerprint": header.fingerprint}, arrays


def write_arrays(
    path: Location,
    attrs: Mapping[str, Any],
    arrays: NamedArrays,
    *,
    fingerprint: str = "",
    overwrite: bool = False,
) -> None:
    """Write a detector store outside any run. `arrays` gives each one's dimension names too."""
    with claim_output(path, "detector", fingerprint, overwrite) as output:
        if output.existing is None and not output.array_names():
            write_header(output.folder, Header("detector", fingerprint))
        elif not overwrite and output.existing and output.existing.complete:
            raise InputError(f"{path}: holds a detector already. To replace it, pass overwrite.")
        publish_arrays(output, attrs, arrays)


def publish_arrays(output: Output, attrs: Mapping[str, Any], arrays: NamedArrays) -> None:
    """Replace what `output` holds, so that at every moment it reads as the old or the new.

    Object stores can't rename a folder. So the arrays are written aside, the header is pointed
    at them, and only then are they written in place and the header pointed back.
    """
    folder = output.folder
    files: dict[str, bytes] = {}
    specs, contents, metadata = {}, {}, {}
    for name, (dimensions, values) in arrays.items():
        if not NAME.fullmatch(name):
            raise ValueError(f"{name!r} can't name an array")
        array = np.asarray(values)
        dtype = TEXT if array.dtype.kind in "OTU" else array.dtype.name
        spec = specs[name] = ArraySpec(tuple(dimensions), array.shape, dtype)
        stored = spec.encode(array) if array.size else b""
        if stored:
            files[spec.key(name)] = stored
        metadata[name] = spec.metadata()
        files[f"{name}/{ROOT}"] = json.dumps(metadata[name]).encode()
        contents[name] = {
            "dimensions": spec.dimensions,
            "shape": spec.shape,
            "dtype": dtype,
            "sha256": hashlib.sha256(stored).hexdigest(),
        }
    _check_size(folder, specs)

    header = Header("detector", output.fingerprint, True, contents, attrs)
    aside = f"{WORK}/{hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:16]}/"
    folder.write({aside + key: data for key, data in files.items()}, durable=True)
    output.check_held()
    replaced = output.array_names()
    pointers = {name: {**entry, "under": aside} for name, entry in contents.items()}
    write_header(folder, replace(header, contents=pointers), durable=True)
    folder.remove({*replaced, *contents})
    folder.write(files, durable=True)
    write_header(folder, header, metadata, durable=True)
    folder.remove([WORK])


def is_settled(output: Output) -> bool:
    """Say whether `output` holds this run's detector, undamaged and in its final place."""
    if output.existing is None:
        return False
    try:
        read_arrays(output.folder.name)
    except InputError:
        return False
    return not any("under" in entry for entry in output.existing.contents.values())


def _read(folder: Folder, name: str, spec: ArraySpec, entry: Mapping[str, Any]) -> NDArray[Any]:
    under = entry.get("under", "")
    if under and not (under.startswith(f"{WORK}/") and under[len(WORK) + 1 : -1].isalnum()):
        raise ValueError("points outside the store")
    check_metadata(folder, f"{under}{name}/{ROOT}", spec)
    if 0 in spec.shape:
        return np.empty(spec.shape, object if spec.dtype == TEXT else spec.dtype)
    key = under + spec.key(name)
    with damage_reported(folder, key):
        stored = folder.read(key, 0, spec.stored_bytes)
        if stored is not None and hashlib.sha256(stored).hexdigest() != entry["sha256"]:
            raise ValueError("fails its checksum")
        return spec.decode(stored)


def _check_size(folder: Folder, specs: Mapping[str, ArraySpec]) -> None:
    if sum(spec.chunk_bytes for spec in specs.values()) > MAX_BYTES:
        raise InputError(
            f"{folder.name}: its arrays exceed a detector's limit of {MAX_BYTES >> 30} GiB. "
            "Learn fewer templates."
        )
