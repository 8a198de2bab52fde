"""A glTF file's container, buffers and accessors, with every offset checked."""

import base64
import binascii
import codecs
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.gltf import schema
from synth.model.limits import MAX_ELEMENTS, MAX_JSON_ITEMS, MAX_VALUES, check_limit

T = TypeVar("T")

_EXTENSIONS = {
    "EXT_texture_webp",
    "KHR_lights_punctual",  # A scene brings its own lights.
    "KHR_mesh_quantization",
    "KHR_texture_transform",
}
_MATERIAL_EXTENSIONS = "KHR_materials_"  # They refine a finish, and never change the shape.
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def invalid(cause: str) -> InputError:
    """Return the error for a file that breaks the specification."""
    return InputError(f"is not valid glTF: {cause}. Export it again.")


def pick(items: Sequence[T], index: int, what: str) -> T:
    """Return the item that the file refers to by number."""
    if index >= len(items):
        raise invalid(f"it refers to {what} {index}, but has {len(items)}")
    return items[index]


class Document:
    """A parsed glTF or GLB file, which reads its binary data on demand."""

    def __init__(self, path: Path, folder: Folder) -> None:
        text, self._chunk = _split(folder.read(path))
        self.gltf = _parse(text)
        self._base, self._folder = path.parent, folder
        self._buffers: dict[int, memoryview] = {}
        self._accessors: dict[int, NDArray] = {}  # mostly views of the buffers
        self._values = 0

    def floats(
        self, index: int, *types: str, rows: NDArray[np.int64] | slice = slice(None)
    ) -> NDArray[np.float32]:
        """Return `rows` of an accessor of one of `types`, normalised if it says so."""
        values = self._rows(index, types, rows)
        if self.gltf.accessors[index].normalized and values.dtype.kind != "f":
            return np.maximum(values / np.float32(np.iinfo(values.dtype).max), -1, dtype=np.float32)
        return values.astype(np.float32)

    def integers(
        self, index: int, *types: str, rows: NDArray[np.int64] | slice = slice(None)
    ) -> NDArray[np.int64]:
        """Return `rows` of an accessor of vertex or joint numbers."""
        values = self._rows(index, types, rows)
        if values.dtype.kind != "u":
            raise invalid(f"accessor {index} must hold unsigned integers")
        return values.astype(np.int64)

    def image(self, index: int) -> tuple[bytes, str]:
        """Return an image's file, and its name for errors."""
        image = pick(self.gltf.images, index, "image")
        if image.buffer_view is not None:
            return bytes(self._view(image.buffer_view)), str(index)
        if image.uri is None:
            raise invalid(f"image {index} has no data")
        name = str(index) if image.uri.startswith("data:") else f'"{image.uri}"'
        return self._fetch(image.uri, "texture"), name

    def spend(self, values: int) -> None:
        """Count numbers that are about to be made: a small file can ask for very many."""
        self._values += values
        check_limit(self._values, MAX_VALUES, "numbers in its arrays", "Export a lighter version.")

    def _rows(self, index: int, types: Sequence[str], rows: NDArray[np.int64] | slice) -> NDArray:
        if pick(self.gltf.accessors, index, "accessor").type not in types:
            raise invalid(f"accessor {index} must be {' or '.join(types)}")
        if index not in self._accessors:
            self._accessors[index] = self._read(index)
        values = self._accessors[index][rows]
        self.spend(values.size)
        return values

    def _read(self, index: int) -> NDArray:
        accessor = self.gltf.accessors[index]
        check_limit(accessor.count, MAX_ELEMENTS, "elements in an accessor", "Simplify it.")
        component, shape = accessor.component_type, (accessor.count, _WIDTHS[accessor.type])
        if accessor.buffer_view is not None:
            values = self._array(accessor.buffer_view, accessor.byte_offset, component, shape)
        elif accessor.count <= self._folder.bytes_read:  # Zeros go with vertices that are stored.
            values = np.zeros(shape, _COMPONENTS[component])
        else:
            raise invalid(f"accessor {index} has no data")
        if (sparse := accessor.sparse) and sparse.count:
            where, what = sparse.indices, sparse.values
            rows = self._array(
                where.buffer_view, where.byte_offset, where.component_type, (sparse.count, 1)
            )[:, 0]
            if sparse.count > accessor.count or rows.max() >= accessor.count:
                raise invalid(f"sparse accessor {index} replaces values that it lacks")
            self.spend(values.size)
            values = values.copy()
            values[rows] = self._array(
                what.buffer_view, what.byte_offset, component, (sparse.count, shape[1])
            )
        return values

    def _array(self, view: int, offset: int, component: int, shape: tuple[int, int]) -> NDArray:
        data, dtype = self._view(view), np.dtype(_COMPONENTS[component])
        size = shape[1] * dtype.itemsize
        stride = self.gltf.buffer_views[view].byte_stride or size
        if stride < size or offset + max(0, stride * (shape[0] - 1) + size) > len(data):
            raise invalid(f"an accessor does not fit buffer view {view}")
        return np.ndarray(shape, dtype, data, offset, (stride, dtype.itemsize))

    def _view(self, index: int) -> memoryview:
        view = pick(self.gltf.buffer_views, index, "buffer view")
        data = self._buffer(view.buffer)[view.byte_offset :][: view.byte_length]
        if len(data) < view.byte_length:
            raise invalid(f"buffer {view.buffer} is cut short")
        return data

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            buffer = pick(self.gltf.buffers, index, "buffer")
            if buffer.uri is not None:
                self._buffers[index] = memoryview(self._fetch(buffer.uri, "buffer"))
            elif index == 0 and self._chunk is not None:
                self._buffers[index] = self._chunk
            else:
                raise invalid(f"buffer {index} has no data")
        return self._buffers[index]

    def _fetch(self, uri: str, what: str) -> bytes:
        if not uri.startswith("data:"):
            return self._folder.read(self._folder.locate(unquote(uri), self._base, what))
        try:
            return base64.b64decode(uri.partition(",")[2])
        except (binascii.Error, ValueError) as error:
            raise invalid(f"an embedded {what} is not base64") from error


def _split(data: bytes) -> tuple[bytes, memoryview | None]:
    """Return the JSON and, for a GLB that has one, the binary chunk."""
    if not data.startswith(b"glTF"):
        return data.removeprefix(codecs.BOM_UTF8), None
    if len(data) < 20:
        raise invalid("the file is cut short")
    version, length = struct.unpack_from("<II", data, 4)
    if version != 2:
        raise InputError(f"is glTF version {version}. Export it as glTF 2.0.")
    if length > len(data):
        raise invalid("the file is cut short")
    (size,) = struct.unpack_from("<I", data, 12)
    rest = memoryview(data)[20 + size :]
    return data[20 : 20 + size], rest[8:] if rest[4:8] == b"BIN\0" else None


def _parse(text: bytes) -> schema.Gltf:
    # Commas bound the parser's memory, whatever the size of the embedded buffers.
    check_limit(text.count(b","), MAX_JSON_ITEMS, "JSON items", "Join its meshes.")
    try:
        gltf = schema.Gltf.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        if len(first["loc"]) == 1 and isinstance(first["input"], dict):  # a table, not a list
            raise InputError("looks like glTF version 1. Export it as glTF 2.0.") from error
        where = ".".join(map(str, first["loc"]))
        raise invalid(f"{where}: {first['msg']}" if where else first["msg"]) from error
    if not gltf.asset.version.startswith("2."):
        raise InputError(f"is glTF version {gltf.asset.version}. Export it as glTF 2.0.")
    for name in gltf.extensions_required:
        if name not in _EXTENSIONS and not name.startswith(_MATERIAL_EXTENSIONS):
            raise InputError(
                f"needs the glTF extension {name}, which is not supported. Export it again "
                "without that extension; for Draco, meshopt or KTX2, turn compression off."
            )
    return gltf
