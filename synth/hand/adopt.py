"""Gives any rigged hand our skeleton, so that our gestures, keypoints and shapes fit it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.errors import InputError
from synth.hand import anatomy
from synth.hand.anatomy import ARCH, BONES, DIGIT_BONES, HAND_LENGTH, PALM, ramp
from synth.hand.forearm import Weights, add_forearm, cut, wrist_centre
from synth.hand.frames import bone_frames, fingertip, hand_frame, hand_length
from synth.hand.gestures import add_gestures, shipped_gestures
from synth.hand.identify import ROLES, Rig, Roles, has_hand_proportions, identify, lineage
from synth.model.meshes import transform_mesh
from synth.model.model import Mesh, Model

_HOW_TO_MAP = 'Name them in the recipe, as in bones = { index_1 = "the bone at the knuckle" }.'


def as_hand(model: Model, bones: Mapping[str, str] | None = None) -> Model | None:
    """Return the hand in a skinned model, in the hand frame, or None if it has none.

    Parameters
    ----------
    bones
        The model's own names for any of "wrist", "thumb_1" to "thumb_3", "index_1" and so on to
        "little_3". A finger's first bone starts at its knuckle, the thumb's by the wrist.

    Returns
    -------
    Model
        If only part of a hand is found and no `bones` were given: the model as it was, with a note
        of what is missing, for it may still serve as an ordinary skinned model.
    """
    rig = Rig.of(model)
    roles = identify(rig, bones or {}, model.name)
    if not roles:
        return None
    try:
        hand = _rebuilt(model, rig, roles)
    except _UnfitError as error:
        if bones:
            raise InputError(f"{model.name}: {error} {_HOW_TO_MAP}") from None
        return replace(model, notes=(*model.notes, f"Not used as a hand: {error} {_HOW_TO_MAP}"))
    return add_gestures(hand, shipped_gestures(), "gestures.toml")


class _UnfitError(Exception):
    """Why the bones that were found will not do for a hand."""


def _rebuilt(model: Model, rig: Rig, roles: Roles) -> Model:
    _check(rig, roles)
    weights = rig.weights @ _inheritance(rig, roles)
    points = _digit_points(model.mesh, weights, rig.heads[[roles[role] for role in ROLES[1:]]])
    origin = rig.heads[roles["wrist"]]
    linear = hand_frame(points - origin)
    mesh, weights = _hand_alone(_moved(model.mesh, origin, linear), weights)
    points = (points - origin) @ linear.T

    # Riggers put the wrist bone in various places, so the skin has the last word.
    centre = wrist_centre(mesh)
    if centre is None:
        raise _UnfitError("it has no skin around the wrist bone.")
    points -= centre
    scale = HAND_LENGTH / hand_length(points)
    points *= scale
    mesh, weights = add_forearm(*cut(_moved(mesh, centre, scale * np.eye(3)), weights))

    arched = weights[:, PALM] * ramp(mesh.vertices[:, 0], points[2, 0, 0], points[3, 0, 0])
    arched *= ramp(mesh.vertices[:, 1], 0.005, 0.06)
    weights[:, ARCH] += arched
    weights[:, PALM] -= arched
    return Model(
        name=model.name,
        kind="hand",
        mesh=mesh,
        skin=anatomy.skeleton(points, bone_frames(points), weights),
        joints=anatomy.joints(),
        keypoints=anatomy.keypoints(points),
        gestures={},
        shapes=anatomy.shapes(),
        limb=-mesh.vertices[:, 1],
        notes=(*model.notes, *_notes(rig, roles, scale * linear)),
    )


def _check(rig: Rig, roles: Roles) -> None:
    if missing := [role for role in ROLES if role not in roles]:
        raise _UnfitError(f"no bone was identified as {', '.join(missing)}.")
    taken = list(roles.values())
    if twice := [role for role in ROLES if taken.count(roles[role]) > 1]:
        raise _UnfitError(f"{' and '.join(twice)} can't share a bone.")
    if idle := [role for role in ROLES[1:] if roles[role] not in rig.deforming]:
        raise _UnfitError(f"the bones taken for {', '.join(idle)} move no skin.")
    if not has_hand_proportions(rig, roles):
        raise _UnfitError("the bones taken for the wrist and fingers do not lie as a hand's do.")


def _digit_points(mesh: Mesh, weights: Weights, heads: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each digit's (5, 4, 3) joints and tip. Many rigs have no bone at the tip."""
    joints = heads.reshape(5, 3, 3)
    tips = [
        fingertip(joint, mesh.vertices[share >= share.max() / 2].astype(np.float64))
        for joint, share in zip(joints[:, 2], weights[:, DIGIT_BONES[:, 2]].T, strict=True)
    ]
    return np.concatenate([joints, np.array(tips)[:, None]], axis=1)


def _inheritance(rig: Rig, roles: Roles) -> NDArray[np.float64]:
    """Return which of our bones takes over the skin of each of the rig's: (theirs, ours).

    Bones that have nothing to do with this hand go to none.
    """
    ours = {bone: BONES.index(role) for role, bone in roles.items()}
    known = np.array(list(ours))
    shared = (rig.weights.T @ rig.weights).toarray()
    np.fill_diagonal(shared, 0)
    knuckle = np.linalg.norm(rig.heads[roles["middle_1"]] - rig.heads[roles["wrist"]])
    table = np.zeros((len(rig.names), len(BONES)))
    for bone in range(len(rig.names)):
        heir = next((ours[b] for b in lineage(rig.parents, bone) if b in ours), None)
        if heir is None and shared[bone, known].any():
            # The forearm or, in a flat list, a metacarpal or a fingertip.
            nearest = known[np.linalg.norm(rig.heads[known] - rig.heads[bone], axis=1).argmin()]
            is_tip = ours[nearest] in DIGIT_BONES[:, 2]
            near = np.linalg.norm(rig.heads[nearest] - rig.heads[bone]) < knuckle / 2
            heir = ours[nearest] if is_tip and near else PALM
        if heir is not None:
            table[bone, heir] = 1
    return table


def _moved(mesh: Mesh, origin: NDArray[np.float64], linear: NDArray[np.float64]) -> Mesh:
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([linear, -linear @ origin])
    return transform_mesh(mesh, matrix)


def _hand_alone(mesh: Mesh, weights: Weights) -> tuple[Mesh, Weights]:
    """Drop the faces of the rest of the body."""
    own = weights.sum(axis=1)
    keep = (own[mesh.faces] > 0.5).any(axis=1)
    keep &= (np.linalg.norm(mesh.vertices, axis=1)[mesh.faces] < 1.3 * HAND_LENGTH).any(axis=1)
    weights[:, PALM] += np.maximum(1 - own, 0)
    return replace(mesh, faces=mesh.faces[keep], face_material=mesh.face_material[keep]), weights


def _notes(rig: Rig, roles: Roles, matrix: NDArray[np.float64]) -> list[str]:
    side = "left hand, which was mirrored" if np.linalg.det(matrix) < 0 else "right hand"
    length = HAND_LENGTH / np.linalg.norm(matrix[0])
    chains = (", ".join(rig.names[roles[BONES[bone]]] for bone in bones) for bones in DIGIT_BONES)
    return [
        f'Recognised a {side}, at bone "{rig.names[roles["wrist"]]}".',
        f"It was {length:.3g} units long and is now {HAND_LENGTH} m, with a plain forearm.",
        *(f"The {digit} is {chain}." for digit, chain in zip(anatomy.DIGITS, chains, strict=True)),
    ]
