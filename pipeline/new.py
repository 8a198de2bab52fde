"""Writes a commented recipe for a user's 3D model."""

import json
import os
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from pipeline.disk import write_whole
from pipeline.model_info import printable
from pipeline.outputs import prepare_folder
from synth.errors import InputError
from synth.model.load import load_model
from synth.model.meshes import PLAIN
from synth.model.model import Joint, Model
from synth.model.rigid import REST
from synth.subject import DEFAULT_GESTURES

_MOST_ANIMATIONS = 3  # Each one multiplies the templates.


@dataclass(frozen=True)
class _Views:
    """Templates' angles, and an object's deviation from them: a third of their steps."""

    yaws: tuple[int, ...]
    pitches: tuple[int, ...]
    rolls: tuple[int, ...]
    turn: tuple[int, int, int]


_PALM = _Views((0,), (0,), (-36, -18, 0, 18, 36), (15, 13, 6))
# Between the axes, so that no template shows a flat model edge-on.
_UPRIGHT = _Views(tuple(range(15, 360, 30)), (0, 30), (-20, 0, 20), (10, 10, 7))
# CAD files disagree on which way is up, and a part may lie any way round.
_TUMBLING = _Views(
    tuple(range(22, 360, 45)), (-66, -22, 22, 66), tuple(range(0, 360, 30)), (15, 15, 10)
)
_VIEWS = {"hand": _PALM, "skinned": _UPRIGHT, "robot": _UPRIGHT, "rigid": _TUMBLING}


def new_recipe(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    overwrite: bool = False,
    *,
    allow_outside: bool = False,
) -> Path:
    """Write a recipe that learns a detector for the model as it is, and return its path.

    The views suit the model: a hand shows its palm, a figure or robot stands upright, and a rigid
    part may lie any way round. `allow_outside` is as for `load_model`, and goes into the recipe.
    """
    path = Path(output)
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: a recipe's name must end in .toml.")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: this exists. Name another file, or pass --overwrite.")
    loaded = load_model(model, allow_outside=allow_outside)
    prepare_folder(path.parent)

    gestures = _gestures(loaded)
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"toml": _toml, "comment": printable}
    template = (files("pipeline") / "new.toml.jinja").read_text(encoding="utf-8")
    text = environment.from_string(template).render(
        model=loaded,
        file=_from_recipe(Path(model), path),
        allow_outside=allow_outside,
        gestures=gestures,
        other_gestures=[name for name in loaded.gestures if name not in gestures],
        colors=_colors(loaded),
        joint=_example_joint(loaded),
        views=_VIEWS[loaded.kind],
    )
    try:
        write_whole(path, text.encode())
    except UnicodeEncodeError as error:
        raise InputError(f"{printable(str(model))}: this name is not UTF-8. Rename it.") from error
    return path


def _gestures(model: Model) -> list[str]:
    if model.kind == "hand":
        return list(DEFAULT_GESTURES)
    # An animated figure is seen as it moves, and seldom as it was modelled.
    return [name for name in model.gestures if name != REST][:_MOST_ANIMATIONS] or [REST]


def _colors(model: Model) -> str:
    """Return the recipe's `colors`: a model that states none could be of any."""
    materials = model.mesh.materials
    if model.kind == "hand":
        return "skin" if all(material.texture is None for material in materials) else "own"
    return "random" if all(material is PLAIN for material in materials) else "own"


def _example_joint(model: Model) -> Joint | None:
    return next((j for j in model.joints if j.mimic is None and j.lower < j.upper), None)


def _from_recipe(model: Path, recipe: Path) -> str:
    """Return the model's path from the recipe's folder, so that the two can move together."""
    target = model.parent.resolve() / model.name
    try:
        return Path(os.path.relpath(target, recipe.parent.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return target.as_posix()


def _toml(value: object) -> str:
    """Return a string, number or list in TOML, which writes them as JSON does, but for DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
