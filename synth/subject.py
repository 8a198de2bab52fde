"""A model made ready for scenes: its classes, its looks, and its object apart from its limb."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from synth.digest import digest_bytes, digest_values
from synth.errors import InputError, suggest
from synth.hand.gestures import GestureTable, add_gestures
from synth.model.load import load_model
from synth.model.model import Material, Mesh, Model
from synth.model.rigid import REST
from synth.model.textures import decode_texture
from synth.model.vertices import remeshed
from synth.settings import ModelSettings

DEFAULT_GESTURES = ("open", "fist", "point", "victory", "thumb")


@dataclass(frozen=True, eq=False)
class Part:
    """Some faces of a model, as a mesh of their own."""

    mesh: Mesh
    rows: NDArray[np.integer]  # which of the model's vertices those of `mesh` are

    @classmethod
    def of(cls, mesh: Mesh, chosen: NDArray[np.bool_]) -> "Part":
        """Return the part made of the chosen faces."""
        rows, faces = np.unique(mesh.faces[chosen], return_inverse=True)
        return cls(remeshed(mesh, rows, faces.reshape(-1, 3), mesh.face_material[chosen]), rows)


@dataclass(frozen=True, eq=False)
class Subject:
    """A model as a recipe uses it.

    Attributes
    ----------
    labels
        The class of each gesture in use.
    body
        What boxes, masks and templates cover. `limb` is the rest, if there is any.
    keypoint_depths : (k,) float
        How far behind the visible surface each keypoint may lie and still count as seen.
    digest
        A hash of the files and settings that all this was made from.
    """

    model: Model
    labels: Mapping[str, str]
    body: Part
    limb: Part | None
    colors: Literal["own", "skin", "random"]
    textures: tuple[Material, ...]
    extent: float
    keypoint_depths: NDArray[np.float64]
    digest: str


def load_subject(
    settings: ModelSettings, gestures: Mapping[str, GestureTable], source: str
) -> Subject:
    """Load a recipe's model and add the recipe's gestures. `source` names the recipe in errors."""
    model = load_model(settings.file, bones=settings.bones, allow_outside=settings.allow_outside)
    listed = settings.gestures
    own = {name: table for name, table in gestures.items() if listed is None or name in listed}
    if listed is None:
        known = DEFAULT_GESTURES if model.kind == "hand" else () if own else model.gestures
        listed = tuple(dict.fromkeys([*known, *own]))
    try:
        model = add_gestures(model, _with_bases(own, gestures), source=source)
    except InputError as error:
        if settings.gestures or model.kind != "rigid":
            raise
        raise InputError(
            f'{error} If that is for another model, give this one gestures = ["{REST}"].'
        ) from None
    for gesture in listed:
        if gesture not in model.gestures:
            why_no_hand = model.notes if model.kind == "skinned" else ()
            advice = " ".join([suggest(gesture, [*model.gestures, *gestures]), *why_no_hand])
            raise InputError(f'{source}: {model.name} has no gesture "{gesture}". {advice}')
    label = settings.label
    if label is None and settings.file and model.kind != "hand" and len(listed) == 1 and not own:
        label = settings.file.stem

    mesh = model.mesh
    if settings.textures and not mesh.uv.any():
        raise InputError(
            f"{source}: {model.name} has no texture coordinates. Remove `textures`, or unwrap it."
        )
    past = np.zeros(len(mesh.vertices)) if model.limb is None else model.limb
    on_limb = past[mesh.faces].mean(axis=1) > 0
    body = Part.of(mesh, ~on_limb)
    extent = float(np.ptp(body.mesh.vertices, axis=0).max())
    buried = [np.linalg.norm(mesh.vertices - p, axis=1).min() for p in model.keypoints.positions]
    textured = settings.textures or any(m.texture is not None for m in mesh.materials)
    colors = settings.colors or ("skin" if model.kind == "hand" and not textured else "own")
    labels = {gesture: label or gesture for gesture in listed}
    files = [_read_texture(path) for path in settings.textures]
    textures = map(decode_texture, files, map(str, settings.textures))
    return Subject(
        model=model,
        labels=labels,
        body=body,
        limb=Part.of(mesh, on_limb) if on_limb.any() else None,
        colors=colors,
        textures=tuple(Material(texture=texels) for texels in textures),
        extent=extent,
        keypoint_depths=0.03 * extent + (0 if model.kind == "rigid" else 2) * np.array(buried),
        digest=digest_values(
            [model.digest, settings.bones, [*labels.items()], colors, [*map(digest_bytes, files)]]
        ),
    )


def _read_texture(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path}: no such texture. Paths start at the recipe's folder.")
    return path.read_bytes()


def _with_bases(
    wanted: Mapping[str, GestureTable], tables: Mapping[str, GestureTable]
) -> dict[str, GestureTable]:
    """Return the wanted tables and those that they are `like`, in the recipe's order."""
    names, unseen = set(wanted), list(wanted)
    while unseen:
        base = tables[unseen.pop()].like
        if base and base in tables and base not in names:
            names.add(base)
            unseen.append(base)
    return {name: table for name, table in tables.items() if name in names}
