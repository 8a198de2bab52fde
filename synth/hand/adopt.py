"""Gives any rigged hand our skeleton, so that our gestures, keypoints and shapes fit it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from synth.errors import InputError
from synth.hand import anatomy
from synth.hand.anatomy import ARCH, BONES, DIGIT_BONES, HAND_LENGTH, PALM, ramp
from synth.hand.animations import carried_over
from synth.hand.forearm import Weights, add_forearm, cut, wrist_centre
from synth.hand.frames import bone_frames, fingertip, hand_frame, hand_length
from synth.hand.gestures import add_gestures, shipped_gestures
from synth.hand.identify import ROLES, Roles, has_hand_proportions, identify
from synth.hand.rig import Rig, lineage
from synth.hand.thumb import fit_thumb
from synth.model.meshes import transform_mesh
from synth.model.model import Mesh, Model
from synth.model.simplify import simplify
from synth.model.vertices import keep_faces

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
    roles = identify(rig, bones or {})
    if not roles:
        return None
    try:
        return _rebuilt(model, rig, roles)
    except _UnfitError as error:
        if bones:
            raise InputError(f"{error} {_HOW_TO_MAP}") from None
        return replace(model, notes=(*model.notes, f"Not used as a hand: {error} {_HOW_TO_MAP}"))


class _UnfitError(Exception):
    """Why the bones that were found will not do for a hand."""


def _rebuilt(model: Model, rig: Rig, roles: Roles) -> Model:
    _check(rig, roles)
    heirs = _inheritance(rig, roles)
    heads = rig.heads[[roles[role] for role in ROLES]]
    model = simplify(_hand_alone(model, rig.weights @ heirs.sum(axis=1), heads))
    weights = Rig.of(model).weights @ heirs
    weights[:, PALM] += np.maximum(1 - weights.sum(axis=1), 0)
    points = _digit_points(model.mesh, weights, heads[1:])

    linear = hand_frame(points - heads[0])
    # Riggers put the wrist bone in various places, so the skin has the last word.
    centre = wrist_centre(transform_mesh(model.mesh, _about(heads[0], linear)))
    if centre is None:
        raise _UnfitError("it has no skin around the wrist bone.")
    origin = heads[0] + np.linalg.inv(linear) @ centre
    linear *= HAND_LENGTH / hand_length((points - origin) @ linear.T)
    points = (points - origin) @ linear.T
    to_hand = _about(origin, linear)
    mesh, weights = add_forearm(*cut(transform_mesh(model.mesh, to_hand), weights))

    arched = weights[:, PALM] * ramp(mesh.vertices[:, 0], points[2, 0, 0], points[3, 0, 0])
    arched *= ramp(mesh.vertices[:, 1], 0.005, 0.06)
    weights[:, ARCH] += arched
    weights[:, PALM] -= arched
    hand = Model(
        name=model.name,
        kind="hand",
        mesh=mesh,
        skin=anatomy.skeleton(points, bone_frames(points), weights),
        joints=anatomy.joints(),
        keypoints=anatomy.keypoints(points),
        gestures={},
        shapes=anatomy.shapes(),
        limb=-mesh.vertices[:, 1],
        notes=(*model.notes, *_notes(rig, roles, linear)),
        digest=model.digest,
    )
    hand = fit_thumb(add_gestures(hand, shipped_gestures(), "gestures.toml"))
    return replace(hand, gestures={**hand.gestures, **carried_over(model, roles, to_hand, hand)})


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
    lines = [lineage(rig.parents, bone) for bone in range(len(rig.names))]
    heirs = [next((ours[bone] for bone in line if bone in ours), None) for line in lines]
    share = rig.weights @ np.array([heir is not None for heir in heirs], float)
    blended = rig.weights.T @ (share > 0.2) > 0.2

    known = np.array(list(ours))
    wrist, knuckle = rig.heads[[roles["wrist"], roles["middle_1"]]]
    near = 0.6 * np.linalg.norm(knuckle - wrist)
    table = np.zeros((len(rig.names), len(BONES)))
    for bone, heir in enumerate(heirs):
        if heir is None:
            # The forearm or, in a flat list, a metacarpal or a fingertip.
            gaps = np.linalg.norm(rig.heads[known] - rig.heads[bone], axis=1)
            nearest = ours[known[gaps.argmin()]]
            if gaps.min() < near:
                heir = nearest if nearest in DIGIT_BONES[:, 2] else PALM
            elif blended[bone] or bone == rig.parents[roles["wrist"]]:
                heir = PALM
        if heir is not None:
            table[bone, heir] = 1
    return table


def _hand_alone(model: Model, share: NDArray[np.float64], heads: NDArray[np.float64]) -> Model:
    """Drop the rest of the body, given the hand's `share` of each vertex and its bones' heads."""
    reach = 1.8 * np.linalg.norm(heads - heads[0], axis=1).max()
    own = (share > 0.5) & (np.linalg.norm(model.mesh.vertices - heads[0], axis=1) < reach)
    return keep_faces(model, own[model.mesh.faces].any(axis=1))


def _about(origin: NDArray[np.float64], linear: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the (4, 4) matrix that applies `linear` to places measured from `origin`."""
    return np.vstack([np.column_stack([linear, -linear @ origin]), (0, 0, 0, 1)])


def _notes(rig: Rig, roles: Roles, matrix: NDArray[np.float64]) -> list[str]:
    side = "left hand, which was mirrored" if np.linalg.det(matrix) < 0 else "right hand"
    length = HAND_LENGTH / np.linalg.norm(matrix[0])
    chains = (", ".join(rig.names[roles[BONES[bone]]] for bone in bones) for bones in DIGIT_BONES)
    return [
        f'Recognised a {side}, at bone "{rig.names[roles["wrist"]]}".',
        f"It was {length:.3g} units long and is now {HAND_LENGTH} m, with a plain forearm.",
        *(f"The {digit} is {chain}." for digit, chain in zip(anatomy.DIGITS, chains, strict=True)),
    ]
