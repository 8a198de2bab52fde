"""Turn image files, PIL images and arrays into upright 8-bit pixels, as a viewer shows them."""

import math
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from synth.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
ImageLike: TypeAlias = NDArray[Any] | Image.Image | PathLike

MAX_PIXELS = 120_000_000

# Pillow knows more formats, but some of those run other programs on the file.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".avif", ".jp2"}
    # Unreadable, but listed so that a folder of phone photos is reported, not passed over.
    | {".heic", ".heif"}
)
_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_TAG = ExifTags.Base
_EXIF_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(
    file: PathLike | IO[bytes], *, longest_side: int | None = None, name: str | None = None
) -> NDArray[np.uint8]:
    """Return the upright pixels of an image file, with any transparency laid over white.

    Parameters
    ----------
    file
        A path or an open binary file.
    longest_side
        A hint that the caller will shrink the image to this size. A JPEG then decodes at a half,
        a quarter or an eighth of its size, where that leaves its longer side at least this long.
    name
        What error messages call the file, if not its path.

    Returns
    -------
    (height, width, 3) uint8
    """
    return _over_white(_read(file, longest_side, name))


def check_image(data: bytes, name: str) -> None:
    """Refuse a file that is no image, too large or cut short, far sooner than `read_image` could.

    Only a JPEG or PNG that ends oddly is decoded, so damage in the middle of a file may pass.
    """
    with _opened(BytesIO(data), name) as image:
        if not data.endswith(_ENDINGS.get(image.format or "", b"")):
            image.draft(None, (1, 1))
            image.load()


def as_rgb(image: ImageLike) -> NDArray[np.uint8]:
    """Return a path, PIL image or array as contiguous (height, width, 3) uint8.

    An array is (height, width), or (height, width, c) for grey, grey and alpha, RGB or RGBA.
    White is True, 65535 in uint16 and 255 in other integers. In floats it is 1, unless some value
    exceeds 2, when it is 255. A contiguous uint8 RGB array is returned as it is.
    """
    return _over_white(as_pixels(image))


def as_pixels(image: ImageLike) -> NDArray[np.uint8]:
    """Like `as_rgb`, but keep the channels: 1 to 4, of which an even count ends in alpha."""
    if isinstance(image, str | os.PathLike):
        return _read(image, None, None)
    if isinstance(image, Image.Image):
        _check_size(*image.size, "the image")
        return _from_pil(image, "the image")
    if (array := np.asarray(image)).ndim == 0:  # such as the None of a failed cv2.imread
        raise InputError(f"the image is {image!r:.40}. Give a path, a PIL image or an array.")
    return _from_array(array, "the image")


def list_images(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """Return the files given, and for each folder the images anywhere inside it, sorted.

    Inside a folder, hidden files, hidden folders and files that are not named as images are
    passed over. A path that does not exist, or a folder with no image, is an error.
    """
    images: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        found = sorted(_walk(path, set())) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: this folder holds no JPEG, PNG, WebP, TIFF or BMP image.")
        images += found
    return list(dict.fromkeys(images))


def is_image_name(relative: str) -> bool:
    """Say whether a folder's listing should keep this path, given with / from that folder."""
    parts = relative.split("/")
    return Path(parts[-1]).suffix.lower() in _SUFFIXES and not any(map(_is_hidden, parts))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _walk(folder: Path, ancestors: set[Path]) -> Iterator[Path]:
    """Yield the images under a folder, following links except those that loop."""
    real = folder.resolve()
    if real in ancestors:
        return
    try:
        entries = list(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot list this folder ({error.strerror}).") from error
    for entry in entries:
        if entry.is_dir():
            if not _is_hidden(entry.name):
                yield from _walk(entry, ancestors | {real})
        elif is_image_name(entry.name):
            yield entry


def _read(
    file: PathLike | IO[bytes], longest_side: int | None, name: str | None
) -> NDArray[np.uint8]:
    if name is None:
        name = str(file if isinstance(file, str | os.PathLike) else getattr(file, "name", "image"))
    with _opened(file, name) as image:
        if longest_side is not None:
            shrink = longest_side / max(image.size)
            width, height = (math.ceil(side * shrink) for side in image.size)
            image.draft(None, (width, height))
        _fix_colour_key(image)
        return _from_pil(image, name)


@contextmanager
def _opened(file: PathLike | IO[bytes], name: str) -> Iterator[Image.Image]:
    """Yield an image that is not yet decoded, and put any failure to do so into words."""
    try:
        with Image.open(file, formats=_FORMATS) as image:
            _check_size(*image.size, name)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{name}: damaged, or not a format that can be read. Save it as JPEG or PNG."
        ) from error
    # Pillow's decoders report damage through many exception types.
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{name}: cannot read this file ({error.strerror}).") from error
        raise InputError(f"{name}: damaged or cut short ({error}). Copy it again.") from error


def _check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(name)


def _too_large(name: str) -> InputError:
    return InputError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it.")


def _upright(image: Image.Image) -> Image.Image:
    """Like `ImageOps.exif_transpose`, which writes all tags back and fails on any mistyped one."""
    image.load()  # A TIFF turns itself as it loads, and drops the tag.
    try:
        turn = _EXIF_TURNS.get(image.getexif().get(_TAG.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # A viewer ignores EXIF that it can't read.
        return image
    return image if turn is None else image.transpose(turn)


def _fix_colour_key(image: Image.Image) -> None:
    """Bring a PNG's transparent colour to 8 bits, as Pillow does its pixels but not the key."""
    key = image.info.get("transparency")
    if image.format != "PNG" or key is None:
        return
    stored_as = image.tile[0].args  # type: ignore[attr-defined]
    if stored_as == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in key)
    elif largest := {"L;2": 3, "L;4": 15}.get(stored_as):
        image.info["transparency"] = key * 255 // largest if key <= largest else key


def _from_pil(image: Image.Image, name: str) -> NDArray[np.uint8]:
    # Pillow reads two kinds of 16-bit TIFF wrongly, and says nothing.
    tags = getattr(image, "tag_v2", {})
    is_deep = max(tags.get(_TAG.BitsPerSample, [8])) == 16
    in_planes = tags.get(_TAG.PlanarConfiguration) == 2 and len(image.getbands()) > 1
    if is_deep and in_planes and tags.get(_TAG.Compression, 1) == 1:
        raise InputError(
            f"{name}: holds its 16-bit channels apart. Save it interleaved, or as PNG."
        )
    zero_is_white = is_deep and tags.get(_TAG.PhotometricInterpretation) == 0

    image = _upright(image)
    if image.mode[0] in "IF":  # Deep grey, which `convert` would clip to white.
        values = np.asarray(image)
        grey = _from_array(~values if zero_is_white else values, name)
        if "transparency" not in image.info:
            return grey
        return np.dstack([grey, (values != image.info["transparency"]) * np.uint8(255)])
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return _from_array(np.array(image if image.mode == mode else image.convert(mode)), name)


def _from_array(array: NDArray[Any], name: str) -> NDArray[np.uint8]:
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0:
        raise InputError(
            f"{name}: expected shape (height, width) or (height, width, 1 to 4 channels), "
            f"not {array.shape}."
        )
    _check_size(pixels.shape[1], pixels.shape[0], name)
    if pixels.dtype == np.uint8:
        return pixels
    levels = np.multiply(pixels, 255 / _white(pixels, name), dtype=np.float32)
    return np.rint(levels.clip(0, 255)).astype(np.uint8)


def _white(pixels: NDArray[Any], name: str) -> int:
    """Return the value that stands for white."""
    kind = pixels.dtype.kind
    if kind not in "buif":
        raise InputError(f"{name}: pixels must be numbers, not {pixels.dtype}.")
    if kind == "b":
        return 1
    if kind == "u" and pixels.dtype.itemsize == 2:
        return 65535
    low, high = float(pixels.min()), float(pixels.max())
    if kind == "f":
        # Resampling overshoots a little, so the ranges have some slack.
        white = 1 if high <= 2 else 255
        if low >= -0.25 * white and high <= 2 * white:
            return white
    elif low >= 0 and high <= 65535:
        return 255 if high <= 255 else 65535
    raise InputError(f"{name}: values run from {low:g} to {high:g}. Scale them to 0..1 or 0..255.")


def _over_white(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if pixels.shape[2] % 2 == 0:
        ink = (255 - pixels[..., :-1]).astype(np.uint16) * pixels[..., -1:]
        pixels = (255 - (ink + 127) // 255).astype(np.uint8)
    if pixels.shape[2] == 1:
        pixels = np.repeat(pixels, 3, axis=2)
    return np.ascontiguousarray(pixels)
