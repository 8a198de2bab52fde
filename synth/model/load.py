"""From a path to a model that is ready to pose."""

import os
from collections.abc import Mapping
from importlib.resources import as_file, files

from synth.hand.adopt import as_hand
from synth.model.files import read_model
from synth.model.model import Model


def load_model(
    path: str | os.PathLike[str] | None = None,
    *,
    bones: Mapping[str, str] | None = None,
    allow_outside: bool = False,
) -> Model:
    """Return the model in a file, or the default hand; a skinned hand gains our gestures."""
    if path is None:
        with as_file(files("synth.assets") / "hand.glb") as default:
            return load_model(default, bones=bones)
    model = read_model(path, allow_outside=allow_outside)
    if model.kind != "skinned":
        return model
    return as_hand(model, bones) or model
