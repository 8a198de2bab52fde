"""Turns tables of joint angles into poses, for the shipped gestures and for a recipe's own."""

import json
import tomllib
import warnings
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat
from scipy.spatial.transform import Rotation

from synth.digest import digest_values
from synth.errors import InputError, suggest
from synth.model.model import Model, Pose

# By joint. `index = [a, b]` is short for the first two joints whose names start with "index_".
Angles = dict[str, float | tuple[float, ...]]
View = tuple[float, float, float]  # yaw, pitch, roll

_DEFAULT_SPREAD = 0.03  # of each joint's range, for a gesture that says nothing of its variation


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class PoseTable(_Table):
    """One way to hold a gesture, as changes to the gesture's own angles and view."""

    angles: Angles = {}
    view: View | None = None
    weight: PositiveFloat = 1.0


class GestureTable(_Table):
    """A gesture, in degrees.

    Attributes
    ----------
    like
        A gesture to start from: its poses and their variation are kept, but for what is set here.
    spread
        The standard deviation of single joints.
    modes
        Movements of several joints together, each at one standard deviation.
    poses
        The ways to hold it, the usual one first. They replace those of `like`.
    """

    like: str | None = None
    angles: Angles = {}
    view: View | None = None
    spread: dict[str, NonNegativeFloat] = {}
    modes: tuple[Angles, ...] = ()
    poses: tuple[PoseTable, ...] = ()


def add_gestures(model: Model, tables: Mapping[str, GestureTable], source: str) -> Model:
    """Return `model` with these gestures too. `source` names their file in errors."""
    for name, table in tables.items():
        where = f'{source}: gesture "{name}"'
        if table.like in tables.keys() - model.gestures.keys() - {name}:
            raise InputError(f'{where} is like "{table.like}", which comes later. Swap the two.')
        poses = _poses(model, table, where)
        # As text, since the order of the joints decides which random number moves each.
        written = json.dumps(table.model_dump(exclude_defaults=True))
        digest = digest_values([model.digest, name, written])
        model = replace(model, gestures={**model.gestures, name: poses}, digest=digest)
    return model


def shipped_gestures() -> dict[str, GestureTable]:
    """Return the gestures that every hand gets."""
    file = tomllib.loads((files("synth.assets") / "gestures.toml").read_text(encoding="utf-8"))
    return {
        name: GestureTable(**{**table, "modes": file["modes"] + table["modes"]})
        for name, table in file["gestures"].items()
    }


def plain_pose(model: Model) -> Pose:
    """Return the pose with every joint as near zero as it goes, and varying a little."""
    lower, upper = np.reshape([(joint.lower, joint.upper) for joint in model.joints], (-1, 2)).T
    modes = np.diag(_DEFAULT_SPREAD * np.minimum(upper - lower, 360))
    return Pose(np.clip(0.0, lower, upper), modes)


def _poses(model: Model, table: GestureTable, where: str) -> tuple[Pose, ...]:
    if table.like is None:
        plain = plain_pose(model)
        varied = table.modes or table.spread
        starts: tuple[Pose, ...] = (replace(plain, modes=plain.modes[:0]) if varied else plain,)
    elif table.like in model.gestures:
        starts = model.gestures[table.like]
    else:
        raise InputError(
            f'{where} is like "{table.like}", which {model.name} lacks. '
            + suggest(table.like, model.gestures)
        )

    spread = _by_joint(model, table.spread, where)
    moves = [_by_joint(model, mode, where) for mode in table.modes]
    moves += [{joint: deviation} for joint, deviation in spread.items()]
    modes = np.zeros((len(moves), len(model.joints)))
    for mode, move in zip(modes, moves, strict=True):
        mode[list(move)] = list(move.values())

    poses = []
    for start in starts:
        inherited = start.modes.copy()
        inherited[:, list(spread)] = 0
        angles = _set(model, start.angles, table.angles, where)
        view = _turned(start.view, starts[0].view, table.view)
        poses.append(replace(start, angles=angles, modes=np.vstack([inherited, modes]), view=view))
    first = poses[0]
    return tuple(
        replace(
            first,
            angles=_set(model, first.angles, pose.angles, where),
            view=pose.view or first.view,
            weight=pose.weight,
        )
        for pose in table.poses
    ) or tuple(poses)


def _turned(view: View, before: View, after: View | None) -> View:
    """Return `view` after the turn that takes `before` to `after`."""
    if after is None or view == before:
        return after or view
    own, old, new = Rotation.from_euler("yxz", [view, before, after], degrees=True)
    with warnings.catch_warnings(action="ignore"):  # In gimbal lock any of the answers will do.
        yaw, pitch, roll = (new * old.inv() * own).as_euler("yxz", degrees=True).tolist()
    return yaw, pitch, roll


def _set(
    model: Model, start: NDArray[np.float64], angles: Angles, where: str
) -> NDArray[np.float64]:
    result = start.copy()
    for index, angle in _by_joint(model, angles, where).items():
        joint = model.joints[index]
        # Limits are printed rounded, and whoever copies one means the limit itself.
        slack = 1e-3 * max(abs(joint.lower), abs(joint.upper))
        if not joint.lower - slack <= angle <= joint.upper + slack:
            raise InputError(
                f'{where} sets joint "{joint.name}" to {angle:g}, past its limits in {model.name}. '
                f"Choose from {joint.lower:.4g} to {joint.upper:.4g}."
            )
        result[index] = np.clip(angle, joint.lower, joint.upper)
    return result


def _by_joint(
    model: Model, values: Mapping[str, float | tuple[float, ...]], where: str
) -> dict[int, float]:
    names = [joint.name for joint in model.joints]
    numbered: dict[int, float] = {}
    for name, value in values.items():
        if isinstance(value, tuple):
            group = [index for index, known in enumerate(names) if known.startswith(f"{name}_")]
            if len(group) < len(value):
                raise InputError(
                    f'{where} lists {len(value)} angles for "{name}", but {model.name} has '
                    f'{len(group)} joints named "{name}_...". {suggest(name, names)}'
                )
            numbered.update(zip(group, value, strict=False))
        elif name in names:
            numbered[names.index(name)] = value
        else:
            raise InputError(
                f'{where} moves joint "{name}", which {model.name} lacks. {suggest(name, names)}'
            )
    for index in numbered:
        if mimic := model.joints[index].mimic:
            raise InputError(
                f'{where} moves joint "{names[index]}", which only follows another in '
                f'{model.name}. Move "{names[mimic[0]]}" instead.'
            )
    return numbered
