"""The MTL material libraries of an OBJ file."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from synth.color import to_linear
from synth.model.folder import Folder
from synth.model.limits import MAX_PARTS, check_limit
from synth.model.meshes import PLAIN, roughness_of
from synth.model.model import Material
from synth.model.textures import read_texture

# What may come before a texture's name, as in `map_Kd -s 2 2 1 -clamp on wood.png`.
_OPTIONS = re.compile(r"^(?:-[a-z]+(?: +(?:[-+.\d]+|on|off|[rgbmlz]))+ +)+")


def read_libraries(
    references: Sequence[str], used: Sequence[str], base: Path, folder: Folder
) -> dict[str, Material]:
    """Return those of the `used` materials that the libraries define."""
    check_limit(len(used), MAX_PARTS, "materials", "Join them.")
    materials: dict[str, Material] = {}
    if not used:
        return materials
    for reference in dict.fromkeys(references):
        # One statement may list several files, and a file's name may hold spaces.
        for name in re.split(r"(?i)(?<=\.mtl) +", reference.strip()):
            path = folder.locate(name, base, "mtllib file")
            text = folder.read(path).decode("utf-8-sig", errors="replace")
            # The format names no colour space. Blender writes linear light, and the rest sRGB.
            defined, linear = _parse(text), text.startswith("# Blender")
            for key in used:
                if key in defined:
                    materials[key] = _material(defined[key], linear, path.parent, folder)
    return materials


def _parse(text: str) -> dict[str, dict[str, str]]:
    defined: dict[str, dict[str, str]] = {}
    statements: dict[str, str] = {}
    for line in text.replace("\t", " ").splitlines():
        keyword, _, rest = line.partition(" #")[0].strip().partition(" ")
        if keyword.lower() == "newmtl":
            statements = defined[rest.strip()] = {}
        else:
            statements[keyword.lower()] = rest.strip()
    return defined


def _material(statements: dict[str, str], linear: bool, base: Path, folder: Folder) -> Material:
    def numbers(keyword: str) -> list[float]:
        return np.nan_to_num(np.array(statements[keyword].split(), np.float64)).tolist()

    roughness, metallic = PLAIN.roughness, PLAIN.metallic
    if "pr" in statements:
        roughness = float(np.clip(numbers("pr")[0], 0, 1))
    elif "ns" in statements:
        roughness = roughness_of(numbers("ns")[0])
    if "pm" in statements:
        metallic = float(np.clip(numbers("pm")[0], 0, 1))
    if "map_kd" in statements:
        # Exporters leave Kd at grey or black beside a texture, and viewers ignore it.
        texture = read_texture(_OPTIONS.sub("", statements["map_kd"]).strip('"'), base, folder)
        return Material(texture=texture, roughness=roughness, metallic=metallic)
    red, green, blue = PLAIN.color
    if "kd" in statements:
        color = np.resize(numbers("kd"), 3).clip(0, 1)
        red, green, blue = (color if linear else to_linear(color)).tolist()
    return Material((red, green, blue), None, roughness, metallic)
