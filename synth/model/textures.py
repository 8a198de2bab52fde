"""Texture images."""

import io
import os
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from synth.errors import InputError
from synth.model.folder import Folder
from synth.model.limits import MAX_TEXTURE_PIXELS, MAX_TEXTURES, check_limit

# An object covers a few hundred pixels; more texels would only alias, and burden the workers.
TEXTURE_SIDE = 1024
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "DDS", "PPM", "TGA")


def read_texture(reference: str, base: Path, folder: Folder) -> NDArray[np.uint8]:
    """Return the texture that a model in the folder `base` names, decoding each file once."""
    # Exporters often write the path on their own machine; the file then travels beside the model.
    written = PureWindowsPath(reference)
    if written.anchor and os.path.isfile(base / written.name):  # noqa: PTH113 (it never raises)
        reference = written.name
    path = folder.locate(reference, base, "texture")
    if path not in folder.textures:
        check_limit(len(folder.textures) + 1, MAX_TEXTURES, "textures", "Bake them into fewer.")
        folder.textures[path] = decode_texture(folder.read(path), f'"{reference}"')
    return folder.textures[path]


def flip_v(uv: NDArray) -> NDArray:
    """Return (n, 2) texture coordinates counted from the top, given them from the bottom."""
    return uv[:, :2] * (1, -1) + (0, 1)


def decode_texture(data: bytes, name: str) -> NDArray[np.uint8]:
    """Return an image file's (h, w, 3) sRGB texels as stored, at most `TEXTURE_SIDE` a side."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            pixels = image.width * image.height
            check_limit(pixels, MAX_TEXTURE_PIXELS, f"pixels in the texture {name}", "Shrink it.")
            image.draft("RGB", (TEXTURE_SIDE, TEXTURE_SIDE))
            deep = image.mode.startswith("I")  # Pillow would clip 16-bit grey to white.
            texels = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if deep else image
            texels = texels.convert("RGB")
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"has more than the limit of {MAX_TEXTURE_PIXELS:,} pixels in the texture {name}. "
            "Shrink it."
        ) from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(
            f"the texture {name} is damaged or not an image. Save it as PNG or JPEG."
        ) from error
    texels.thumbnail((TEXTURE_SIDE, TEXTURE_SIDE), Image.Resampling.BOX)
    return np.array(texels)
