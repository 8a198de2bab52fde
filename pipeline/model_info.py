"""What a 3D model holds, in words."""

import os
import textwrap
from collections.abc import Iterator

import numpy as np

from synth.model.load import load_model
from synth.model.model import Joint, Model
from synth.model.posing import pose_model

_KINDS = {
    "hand": "a human hand",
    "skinned": "a skinned or animated model",
    "robot": "a URDF robot",
    "rigid": "a rigid mesh",
}


def describe_model(path: str | os.PathLike[str], *, allow_outside: bool = False) -> str:
    """Return a model's kind, size, materials, gestures, keypoints and joints, for a terminal."""
    model = load_model(path, allow_outside=allow_outside)
    lines = [f"{path}: {_KINDS[model.kind]}"]
    for heading, text in _facts(model):
        lines += textwrap.wrap(
            text,
            100,
            initial_indent=f"  {heading:<11}",
            subsequent_indent=" " * 13,
            break_on_hyphens=False,
        )
    width = max((len(joint.name) for joint in model.joints), default=0)
    lines += [f"    {joint.name:<{width}}  {_range(joint, model)}" for joint in model.joints]
    return "\n".join(printable(line) for line in lines)


def printable(text: str) -> str:
    """Return one line of text with control characters replaced: a model's names are anyone's."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _facts(model: Model) -> Iterator[tuple[str, str]]:
    mesh = model.mesh
    name, poses = next(iter(model.gestures.items()))
    vertices = pose_model(model, poses[0]).vertices
    size = np.ptp(vertices if model.limb is None else vertices[model.limb <= 0], axis=0)
    units = "in the file's units" if model.kind == "rigid" else f'm in the pose "{name}"'
    yield "size", f"{' x '.join(f'{side:.4g}' for side in size)} {units} (X, Y, Z)"
    yield "mesh", f"{len(mesh.faces):,} triangles, {len(mesh.vertices):,} vertices"
    textured = sum(material.texture is not None for material in mesh.materials)
    painted = "; vertex colours" if (mesh.colors != 1).any() else ""
    yield "materials", f"{len(mesh.materials)}, {textured} with a texture{painted}"
    for note in model.notes:
        yield "note", note
    counted = (n if len(p) == 1 else f"{n} ({len(p)} poses)" for n, p in model.gestures.items())
    yield "gestures", ", ".join(counted)
    if model.shapes:
        yield "shapes", ", ".join(model.shapes)
    yield "keypoints", f"{len(model.keypoints.names)}: {', '.join(model.keypoints.names)}"
    yield "joints", str(len(model.joints) or "none")


def _range(joint: Joint, model: Model) -> str:
    text = f"{joint.lower:7.4g} to {joint.upper:.4g} {'m' if joint.slides else 'degrees'}"
    if joint.mimic is None:
        return text
    leader, multiplier, offset = joint.mimic
    return f"{text}; follows {multiplier:.4g} x {model.joints[leader].name} {offset:+.4g}"
