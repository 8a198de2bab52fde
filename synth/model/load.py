"""From a path to a model that is ready to pose."""

import os
from collections.abc import Mapping
from importlib.resources import as_file, files

from synth.errors import InputError
from synth.hand.adopt import as_hand
from synth.model.files import read_model
from synth.model.meshes import mark_closed
from synth.model.model import Model
from synth.model.simplify import simplify


def load_model(
    path: str | os.PathLike[str] | None = None,
    *,
    bones: Mapping[str, str] | None = None,
    allow_outside: bool = False,
) -> Model:
    """Return the model in a file, or the default hand; a skinned hand gains our gestures.

    `bones` is as in `as_hand`, but an empty mapping keeps the whole model and seeks no hand in it.
    """
    if path is None:
        with as_file(files("synth.assets") / "hand.glb") as default:
            return load_model(default, bones=bones)
    model = read_model(path, allow_outside=allow_outside)
    try:
        hand = as_hand(model, bones) if model.kind == "skinned" and bones != {} else None
        if bones and hand is None:
            raise InputError("has no skinned bones to map. Remove `bones` from the recipe.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return mark_closed(simplify(hand or model))
