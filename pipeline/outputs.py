"""Writes pictures and reports whole or not at all, and never over a file that is not one of them.

Each carries `MARK` near its start. That lets a command replace its own earlier output unasked,
while a photo, texture or page that happens to lie at the same path is safe.
"""

import os
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from pipeline.disk import write_whole
from synth.errors import InputError

MARK = "made by chamferlab"
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")

_LONGEST_JPEG = 65_500


def is_ours(path: Path) -> bool:
    """Say whether `path` is a picture or a report that was written here."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return MARK.encode() in file.read(512)


def is_replaceable(path: Path) -> bool:
    """Say whether writing to `path` would lose nothing but an earlier output."""
    return not path.exists() or is_ours(path) or (path.is_file() and path.stat().st_size == 0)


def prepare_folder(folder: Path) -> None:
    """Make `folder` if need be, and fail now if it can't be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise InputError(f"{folder}: this is a file. Name a folder.") from None
    except OSError as error:
        raise InputError(f"{folder}: can't make this folder ({error.strerror}).") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: this folder can't be written to. Name another.")


def prepare_output(output: str | os.PathLike[str], suffixes: tuple[str, ...]) -> Path:
    """Return `output` as a path that is fit to be written, so that no work is done in vain."""
    path = Path(output)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}.")
    if not is_replaceable(path):
        raise InputError(f"{path}: this exists, and chamferlab did not make it. Name another file.")
    prepare_folder(path.parent)
    return path


def check_apart(output: str | os.PathLike[str], backgrounds: str | None) -> None:
    """Refuse to put renders where the next run would take them for photos with no object."""
    if backgrounds and Path(output).resolve().is_relative_to(Path(backgrounds).resolve()):
        raise InputError(f"{output}: in that folder it would become a background. Name another.")


def encode_picture(pixels: NDArray[np.uint8], suffix: str) -> bytes:
    """Return (h, w, 3) RGB pixels as a marked file of the kind that `suffix` names."""
    file = BytesIO()
    if suffix.lower() == ".png":
        text = PngImagePlugin.PngInfo()
        text.add_text("Comment", MARK)
        Image.fromarray(pixels).save(file, "PNG", pnginfo=text, compress_level=3)
    else:
        # Full-resolution colour keeps thin coloured lines sharp.
        Image.fromarray(pixels).save(file, "JPEG", quality=88, subsampling=0, comment=MARK)
    return file.getvalue()


def write_picture(path: Path, pixels: NDArray[np.uint8]) -> None:
    """Write (h, w, 3) RGB pixels to a PNG or JPEG file."""
    if path.suffix.lower() != ".png" and max(pixels.shape) > _LONGEST_JPEG:
        raise InputError(f"{path}: a JPEG holds {_LONGEST_JPEG:,} pixels a side. Shrink the image.")
    write_whole(path, encode_picture(pixels, path.suffix))
