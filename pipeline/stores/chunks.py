"""An array's Zarr v3 metadata, and the bytes of its chunks and shards.

`zarr` writes the metadata. Chunks go straight through `numcodecs`, since `zarr` adds about a
millisecond to each, which rivals rendering, and is slow to import. The codecs are fixed by the
format, so a store's metadata never decides what code runs.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numcodecs import CRC32C, VLenUTF8, Zstd
from numpy.typing import NDArray

from pipeline.disk import Bytes

TEXT = "string"
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,99}")
_NUMBERS = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)")
_LONGEST_TEXT = 4096  # bytes
_LEVEL = 1
_ABSENT = 2**64 - 1  # a shard index's mark for a chunk past the array's end


@dataclass(frozen=True)
class ArraySpec:
    """An array that is split into files along its first axis only."""

    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: str
    rows: int | None = None  # in each file; None if one file holds all
    sharded: bool = False  # whether each row of a file is a chunk that can be read alone

    def __post_init__(self) -> None:
        if (
            len(self.dimensions) != len(self.shape)
            or not all(type(side) is int and side >= 0 for side in self.shape)
            or not (self.dtype == TEXT or _NUMBERS.fullmatch(self.dtype))
        ):
            raise ValueError(f"no store holds {self}")

    @property
    def file_shape(self) -> tuple[int, ...]:
        """The shape of the part that one file holds."""
        return self.shape if self.rows is None else (self.rows, *self.shape[1:])

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        """The shape of the part that is compressed together."""
        return (1, *self.shape[1:]) if self.sharded else self.file_shape

    @property
    def chunk_bytes(self) -> int:
        """The most that a chunk holds before compression."""
        item = _LONGEST_TEXT if self.dtype == TEXT else np.dtype(self.dtype).itemsize
        return math.prod(self.chunk_shape) * item

    @property
    def stored_bytes(self) -> int:
        """A bound on a chunk's size after compression."""
        return self.chunk_bytes + self.chunk_bytes // 64 + 1024

    def key(self, name: str, file: int = 0) -> str:
        """Return where the array `name` keeps one of its files."""
        return ".".join([f"{name}/c", *map(str, [file, *[0] * len(self.shape)][: len(self.shape)])])

    def metadata(self) -> dict[str, Any]:
        """Return the array's `zarr.json`."""
        import zarr
        from zarr.codecs import Crc32cCodec, ZstdCodec

        written: dict[str, Any] = {}
        checksum = [Crc32cCodec()]
        zarr.create_array(
            written,
            shape=self.shape,
            dtype=str if self.dtype == TEXT else self.dtype,
            chunks=tuple(max(1, side) for side in self.chunk_shape),
            shards=self.file_shape if self.sharded else None,
            compressors=checksum if self.dtype == TEXT else [ZstdCodec(level=_LEVEL), *checksum],
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=self.dimensions,
            zarr_format=3,
        )
        return json.loads(written["zarr.json"].to_bytes())

    def encode(self, chunk: NDArray[Any]) -> bytes:
        """Return a chunk's stored bytes."""
        if self.dtype == TEXT:
            packed = VLenUTF8().encode(chunk.astype(object).ravel())
        else:
            packed = Zstd(_LEVEL).encode(np.ascontiguousarray(chunk, self._little_endian))
        return bytes(CRC32C().encode(packed))

    def decode(self, stored: bytes | None) -> NDArray[Any]:
        """Return a chunk, or raise `ValueError` if its bytes are missing or not as written."""
        packed = unwrap(stored)
        if self.dtype == TEXT:
            if int.from_bytes(packed[:4], "little") != math.prod(self.chunk_shape):
                raise ValueError("has the wrong length")
            return VLenUTF8().decode(packed).reshape(self.chunk_shape)
        if _frame_size(packed) != self.chunk_bytes:
            raise ValueError("has the wrong length")
        chunk = np.empty(self.chunk_shape, self._little_endian)
        try:
            Zstd().decode(packed, out=chunk.reshape(-1).view(np.uint8))
        except RuntimeError as error:
            raise ValueError("can't be decompressed") from error
        return chunk

    def pack_shard(self, chunks: Sequence[bytes]) -> bytes:
        """Return a shard: the encoded rows, and then the offset and size of each."""
        index = np.full((self.file_shape[0], 2), _ABSENT, "<u8")
        sizes = np.array([len(chunk) for chunk in chunks])
        index[: len(chunks)] = np.column_stack([np.cumsum(sizes) - sizes, sizes])
        return b"".join([*chunks, bytes(CRC32C().encode(index.tobytes()))])

    @property
    def index_bytes(self) -> int:
        """The size of the index that ends a shard."""
        return 16 * self.file_shape[0] + 4

    def shard_index(self, tail: bytes | None) -> NDArray[np.uint64]:
        """Return the (rows, 2) offsets and sizes in a shard's last `index_bytes`."""
        return np.frombuffer(unwrap(tail), "<u8").reshape(self.file_shape[0], 2)

    @property
    def _little_endian(self) -> np.dtype[Any]:
        return np.dtype(self.dtype).newbyteorder("<")


def unwrap(stored: Bytes | None) -> memoryview:
    """Return bytes without the checksum that ends them, or raise `ValueError`."""
    if stored is None:
        raise ValueError("is missing")
    if len(stored) <= 4:
        raise ValueError("is cut short")
    try:
        return memoryview(CRC32C().decode(stored))
    except RuntimeError as error:
        raise ValueError("fails its checksum") from error


def _frame_size(frame: memoryview) -> int | None:
    """Return the size that a Zstandard frame declares (RFC 8878, section 3.1.1.1).

    `numcodecs` doesn't expose it, and would leave the rest of a larger output uninitialised.
    """
    if len(frame) < 6:
        return None
    flags = frame[4]
    single_segment = flags >> 5 & 1
    start = 6 - single_segment + (0, 1, 2, 4)[flags & 3]
    width = (single_segment, 2, 4, 8)[flags >> 6]
    return int.from_bytes(frame[start : start + width], "little") + 256 * (width == 2)
