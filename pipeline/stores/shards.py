"""Read and check a dataset's files. File number n of every array holds the same samples."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.progress import progress_bar
from pipeline.stores.chunks import ArraySpec, unwrap
from pipeline.stores.folder import Folder, LocalFolder
from pipeline.stores.header import damage_reported
from synth.errors import InputError


def read_picture(folder: Folder, name: str, spec: ArraySpec, index: int) -> NDArray[Any]:
    """Return one row of a sharded array, reading just its bytes and the shard's index."""
    file, row = divmod(index, spec.file_shape[0])
    key = spec.key(name, file)
    with _damage_reported(folder, key):
        offset, size = spec.shard_index(folder.read(key, -spec.index_bytes))[row].tolist()
        if size > spec.stored_bytes:
            raise ValueError(f"lacks sample {index}")
        return spec.decode(folder.read(key, offset, size))[0]


def read_labels(folder: Folder, name: str, spec: ArraySpec, file: int) -> NDArray[Any]:
    """Return all rows of one file of an array that is not sharded."""
    if not spec.chunk_bytes:
        return np.empty(spec.file_shape, spec.dtype)
    key = spec.key(name, file)
    with _damage_reported(folder, key):
        return spec.decode(folder.read(key, 0, spec.stored_bytes))


def damaged_files(
    folder: Folder, specs: Mapping[str, ArraySpec], files: Iterable[int], thorough: bool = False
) -> list[int]:
    """Return the numbers at which any array's file is missing, cut short or fails a checksum.

    Unless `thorough`, only a shard's index is read, and not its pictures.
    """

    def is_sound(file: int) -> bool:
        try:
            for name, spec in specs.items():
                key = spec.key(name, file)
                if spec.sharded:
                    index = spec.shard_index(folder.read(key, -spec.index_bytes))
                    for offset, size in index[index[:, 1] <= spec.stored_bytes] if thorough else ():
                        unwrap(folder.read(key, int(offset), int(size)))
                elif spec.chunk_bytes:
                    unwrap(folder.read(key, 0, spec.stored_bytes))
        except InputError:  # A store out of reach is not a damaged one.
            raise
        except ValueError:
            return False
        return True

    numbers, damaged = list(files), []
    with (
        ThreadPoolExecutor(2 if isinstance(folder, LocalFolder) else 32) as pool,
        progress_bar("check", len(numbers), unit=" batches", delay=2) as bar,
    ):
        for file, sound in zip(numbers, pool.map(is_sound, numbers), strict=True):
            if not sound:
                damaged.append(file)
            bar.update()
    return damaged


def _damage_reported(folder: Folder, key: str) -> AbstractContextManager[None]:
    return damage_reported(folder, key, "Run the same `chamferlab render` again to repair it.")
