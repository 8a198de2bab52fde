"""Background photos, known by their contents and decoded when first asked for."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from os import PathLike
from pathlib import Path

import cv2
import fsspec
import numpy as np
from numpy.typing import NDArray

from synth.digest import digest_bytes, digest_values
from synth.errors import InputError
from synth.images import check_image, is_image_name, list_images, read_image

CACHE_BYTES = 384 * 2**20  # for the whole process: about 400 photos of 640×480
MAX_FILE_BYTES = 2**30
_READERS = 8


@dataclass(frozen=True)
class Photo:
    """One file of a `PhotoSet`."""

    name: str
    location: str  # an absolute path or an fsspec URL
    digest: str  # of the file's bytes

    @classmethod
    def of(cls, name: str, location: str) -> "Photo":
        """Return the photo at `location`, reading it once for its digest."""
        data = _read(location)
        # Now, not hours into a run: without the photo, it has another fingerprint and starts anew.
        check_image(data, location)
        # A file's name may hold bytes that are not UTF-8, which no store or export could keep.
        text = name.encode(errors="backslashreplace").decode()
        return cls(text, location, digest_bytes(data))

    def read(self) -> bytes:
        """Return the file's bytes, which must be those that the digest was made from."""
        data = _read(self.location)
        if digest_bytes(data) != self.digest:
            raise InputError(f"{self.location}: the photo changed during the run. Start again.")
        return data


@dataclass(frozen=True)
class PhotoSet:
    """Photos in an order that follows from their contents, so that renaming changes no sample.

    Copies of one file count once. A set holds no pixels, so it is small when pickled.
    """

    photos: tuple[Photo, ...]
    longest_side: int

    @classmethod
    def from_folder(cls, folder: str | PathLike[str], longest_side: int) -> "PhotoSet":
        """Return the photos in a folder or fsspec URL and below it, named by relative path."""
        if "://" in str(folder):
            return cls._from_locations(_list_url(str(folder)), longest_side)
        root = Path(folder).absolute()
        if not root.is_dir():
            raise InputError(f"{folder}: there is no such folder of backgrounds.")
        found = [(path.relative_to(root).as_posix(), str(path)) for path in list_images(root)]
        return cls._from_locations(found, longest_side)

    @classmethod
    def from_files(cls, paths: Iterable[str | PathLike[str]], longest_side: int) -> "PhotoSet":
        """Return the given local photos, named by file name."""
        found = sorted((path.name, str(path.absolute())) for path in map(Path, paths))
        return cls._from_locations(found, longest_side)

    @classmethod
    def _from_locations(cls, found: list[tuple[str, str]], longest_side: int) -> "PhotoSet":
        with ThreadPoolExecutor(_READERS) as pool:
            photos = list(pool.map(lambda one: Photo.of(*one), found))
        distinct = {photo.digest: photo for photo in reversed(photos)}
        return cls(tuple(distinct[digest] for digest in sorted(distinct)), longest_side)

    def __len__(self) -> int:
        return len(self.photos)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """What each photo is called in labels and messages."""
        return tuple(photo.name for photo in self.photos)

    @cached_property
    def digest(self) -> str:
        """A hash of the photos' contents and of the size that they are loaded at."""
        return digest_values([self.longest_side, *(photo.digest for photo in self.photos)])

    def subset(self, indices: Iterable[int]) -> "PhotoSet":
        """Return the photos at `indices`, in that order."""
        return PhotoSet(tuple(self.photos[index] for index in indices), self.longest_side)

    def load(self, index: int) -> NDArray[np.uint8]:
        """Return a photo as read-only (h, w, 3) RGB, shrunk if it exceeds `longest_side`."""
        photo = self.photos[index]
        key = (photo.digest, self.longest_side)
        if (pixels := _cache.get(key)) is None:
            whole = read_image(
                BytesIO(photo.read()), longest_side=self.longest_side, name=photo.name
            )
            pixels = _shrink(whole, self.longest_side)
            pixels.flags.writeable = False
            _cache.put(key, pixels)
        return pixels


class _PixelCache:
    """The most recently used photos, up to `CACHE_BYTES`."""

    def __init__(self) -> None:
        self._photos: OrderedDict[tuple[str, int], NDArray[np.uint8]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: tuple[str, int]) -> NDArray[np.uint8] | None:
        with self._lock:
            if key in self._photos:
                self._photos.move_to_end(key)
            return self._photos.get(key)

    def put(self, key: tuple[str, int], pixels: NDArray[np.uint8]) -> None:
        with self._lock:
            if self._photos.setdefault(key, pixels) is pixels:
                self._bytes += pixels.nbytes
            while self._bytes > CACHE_BYTES:
                self._bytes -= self._photos.popitem(last=False)[1].nbytes


_cache = _PixelCache()


def _list_url(url: str) -> list[tuple[str, str]]:
    """Return the name and URL of each photo under `url`."""
    try:
        files, root = fsspec.url_to_fs(url)
        paths = {path.removeprefix(root).lstrip("/"): path for path in files.find(root)}
    # Each file system reports bad addresses and credentials through its own exceptions.
    except Exception as error:
        raise InputError(f"{url}: can't list the backgrounds: {error}") from error
    names = sorted(filter(is_image_name, paths))
    if not names:
        raise InputError(f"{url}: holds no photo. Give a folder of JPEG or PNG files.")
    if files.storage_options:  # A host, a login or an archive, which its paths leave out.
        return [(name, _below(url, name)) for name in names]
    return [(name, files.unstrip_protocol(paths[name])) for name in names]


def _below(url: str, name: str) -> str:
    """Return the URL of a file in the folder `url`, which may be a chain such as zip://a::b.zip."""
    protocols, _, rest = url.partition("://")
    folder, joint, outer = rest.partition("::")
    slash = "/" if folder and not folder.endswith("/") else ""
    return f"{protocols}://{folder}{slash}{name}{joint}{outer}"


def _read(location: str) -> bytes:
    try:
        if "://" not in location:
            if Path(location).stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"{location}: over 1 GB, too large for a photo. Remove it.")
            return Path(location).read_bytes()
        files, path = fsspec.url_to_fs(location)
        return files.cat_file(path)
    except InputError:
        raise
    except Exception as error:  # As in `_list_url`.
        cause = getattr(error, "strerror", None) or repr(error)
        raise InputError(f"{location}: can't read the photo: {cause}.") from error


def _shrink(pixels: NDArray[np.uint8], longest_side: int) -> NDArray[np.uint8]:
    height, width = pixels.shape[:2]
    scale = longest_side / max(height, width)
    if scale >= 1:
        return np.ascontiguousarray(pixels)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
