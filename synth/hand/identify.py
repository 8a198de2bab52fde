"""Finds a hand's bones in someone else's skeleton, by their names or else by their layout."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from synth.errors import InputError, suggest
from synth.hand.anatomy import BONES, DIGIT_BONES, DIGITS
from synth.hand.rig import Rig, lineage

Roles = dict[str, int]  # from our bones' names to a rig's bones
ROLES = ("wrist", *(BONES[bone] for bone in DIGIT_BONES.ravel()))

# "middle" comes last, since it may also name a finger's second bone.
_DIGIT_WORDS = {
    "thumb": {"thumb", "親指"},
    "index": {"index", "pointer", "forefinger", "人指", "人差指"},
    "ring": {"ring", "薬指"},
    "little": {"little", "pinky", "pinkie", "小指"},
    "middle": {"middle", "mid", "中指"},
}
_SIDE_WORDS = {
    "r": "right",
    "right": "right",
    "右": "right",
    "l": "left",
    "left": "left",
    "左": "left",
}
# A second bone has the rank of no word, 0, whether it is called intermediate or middle.
_SEGMENT_RANKS = {"metacarpal": -2, "proximal": -1, "distal": 1, "tip": 2, "end": 2}


def identify(rig: Rig, mapping: Mapping[str, str]) -> Roles:
    """Return those bones of one hand that can be found, all of `ROLES` if it is whole.

    Of two hands the right is taken, unless `mapping`, which overrules all else, names the other.
    """
    given = {}
    for role, name in mapping.items():
        if role not in ROLES:
            raise InputError(f'a hand has no bone "{role}". {suggest(role, ROLES, 16)}')
        if name not in rig.names:
            raise InputError(
                f'"{role}" is mapped to bone "{name}", which it lacks. ' + suggest(name, rig.names)
            )
        given[role] = rig.names.index(name)

    hands = list(_by_names(rig))
    if not any(len(hand) == len(ROLES) for hand in hands):
        hands = list(_by_layout(rig, _tree(rig))) or hands
    if not hands:
        return given
    if not given:
        return max(hands, key=lambda hand: (len(hand), _side(rig, max(hand.values())) == "right"))
    target = rig.heads[list(given.values())].mean(axis=0)
    gaps = [np.linalg.norm(rig.heads[list(hand.values())].mean(axis=0) - target) for hand in hands]
    found = hands[np.argmin(gaps)]
    return {role: bone for role, bone in found.items() if bone not in given.values()} | given


def _side(rig: Rig, bone: int) -> str | None:
    return next((_SIDE_WORDS[word] for word in rig.words[bone] if word in _SIDE_WORDS), None)


def _by_names(rig: Rig) -> Iterator[Roles]:
    """Yield the bones of each side that has at least three named digits."""
    sides: dict[str | None, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for bone in rig.deforming:
        words = set(rig.words[bone])
        digit = next((digit for digit, known in _DIGIT_WORDS.items() if known & words), None)
        if digit and not words & {"toe", "foot"}:
            sides[_side(rig, bone)][digit].append(bone)

    def order(bone: int) -> tuple[int, int, list[int]]:
        words = rig.words[bone]
        segment = next((rank for word, rank in _SEGMENT_RANKS.items() if word in words), 0)
        numbers = [int(word) for word in words if word.isdecimal()]
        return len(lineage(rig.parents, bone)), segment, numbers

    for chains in sides.values():
        if len(chains) >= 3:
            ordered = {digit: sorted(chain, key=order) for digit, chain in chains.items()}
            yield _roles(rig, _wrist(rig, [chain[0] for chain in ordered.values()]), ordered)


def _wrist(rig: Rig, bases: list[int]) -> int | None:
    """Return the bone from which all `bases` hang or, if that has no skin, one named as a wrist."""
    gaps = np.linalg.norm(rig.heads - rig.heads[bases].mean(axis=0), axis=1)
    other = set().union(*_DIGIT_WORDS.values(), {"palm", "metacarpal", "finger", "twist"})
    first, *rest = (lineage(rig.parents, base) for base in bases)
    common = next((bone for bone in first if all(bone in line for line in rest)), None)
    if common in rig.deforming:
        return common
    for known in {"wrist", "手首"}, {"hand"}:
        named = [
            bone
            for bone in rig.deforming
            if known.intersection(rig.words[bone])
            and not other.intersection(rig.words[bone])
            and _side(rig, bone) in (None, _side(rig, bases[0]))
        ]
        if named:
            return min(named, key=lambda bone: gaps[bone])
    return common


def _roles(rig: Rig, wrist: int | None, chains: Mapping[str, list[int]]) -> Roles:
    """Name the three bones of each digit, among any metacarpals before and markers after them."""
    roles = {} if wrist is None else {"wrist": wrist}
    for digit, chain in chains.items():
        chain = _without_marker(rig, chain)
        if digit != "thumb" and wrist is not None:
            # A knuckle lies over half of the way to the last joint, a metacarpal's head far less.
            reach = np.linalg.norm(np.diff(rig.heads[[wrist, *chain]], axis=0), axis=1).cumsum()
            chain = [bone for bone, far in zip(chain, reach, strict=True) if far > 0.38 * reach[-1]]
        if len(chain) >= 3:
            roles |= {f"{digit}_{n}": bone for n, bone in enumerate(chain[-3:], start=1)}
    return roles


def _without_marker(rig: Rig, chain: list[int]) -> list[int]:
    """Drop a last bone that only marks the tip: it has hardly any skin beyond its head."""
    if len(chain) < 4:
        return chain
    before, head = rig.heads[chain[-2:]]
    skin = rig.vertices[rig.weights[:, [chain[-1]]].toarray().ravel() > 0.1]
    reach = np.linalg.norm(skin - before, axis=1).max()
    return chain if reach > 1.55 * np.linalg.norm(head - before) else chain[:-1]


def _tree(rig: Rig) -> NDArray[np.int32]:
    """Return the bones' parents. A flat list is given those that its shared skin suggests."""
    bones = np.array(rig.deforming, int)
    if len(bones) < len(ROLES) or len(set(rig.parents[bones])) > 2:
        return rig.parents
    shared = (rig.weights.T @ rig.weights).toarray()[np.ix_(bones, bones)]
    tree = minimum_spanning_tree(-np.triu(shared, 1))
    # The tree's ends are mostly fingertips, and the wrist is farthest from those.
    ends = bones[(tree + tree.T).count_nonzero(axis=1) == 1]
    gaps = np.linalg.norm(rig.heads[bones, None] - rig.heads[ends], axis=2)
    root = gaps.sum(axis=1).argmax()
    _, before = breadth_first_order(tree, root, directed=False)
    linked = np.full_like(rig.parents, -1)
    linked[bones] = np.where(before < 0, -1, bones[np.maximum(before, 0)])

    # Within the palm the links are arbitrary, so only the last three bones of a digit keep theirs.
    tips = ends[np.argsort(gaps[root])[-5:]]
    chains = [_without_marker(rig, lineage(linked, tip)[3::-1])[-3:] for tip in tips]
    others = np.setdiff1d(bones, np.concatenate(chains))
    if len(others) != len(bones) - 15:
        return rig.parents
    # A palm is about 1.3 times as long as a finger's first two bones.
    joints = rig.heads[chains]
    palm = 1.3 * np.median(np.linalg.norm(np.diff(joints, axis=1), axis=2).sum(axis=1))
    lengths = np.median(np.linalg.norm(rig.heads[others, None] - joints[:, 0], axis=2), axis=1)
    behind = gaps[np.searchsorted(bones, others)].sum(axis=1) > np.median(gaps.sum(axis=1))
    wrist = others[np.where(behind, np.abs(lengths - palm), np.inf).argmin()]
    parents = np.full_like(rig.parents, -1)
    for chain in chains:
        parents[chain] = wrist, *chain[:-1]
    return parents


def _by_layout(rig: Rig, parents: NDArray[np.int32]) -> Iterator[Roles]:
    """Yield the bones of each limb that ends in five chains, laid out as a hand's are."""
    deforming = set(rig.deforming)
    lines = [lineage(parents, bone) for bone in rig.deforming]
    inner = {bone for line in lines for bone in line[1:]}
    lines = [line for line in lines if line[0] not in inner]
    users = np.bincount([bone for line in lines for bone in line], minlength=len(parents))
    branches = defaultdict(list)
    for line in lines:
        chain = [bone for bone in reversed(line) if users[bone] == 1 and bone in deforming]
        if len(chain) >= 3 and "toe" not in rig.words[chain[0]]:
            for bone in line:
                branches[bone].append(chain)

    for wrist, chains in branches.items():
        below = np.flatnonzero(parents == wrist)
        if len(chains) != 5 or any(len(branches.get(int(bone), ())) == 5 for bone in below):
            continue
        heads = rig.heads - rig.heads[wrist]
        chains = [_without_marker(rig, chain) for chain in chains]
        thumb = min(chains, key=lambda chain: np.linalg.norm(heads[chain[-3]]))
        fingers = [chain for chain in chains if chain is not thumb]
        knuckles = heads[[chain[-3] for chain in fingers]]
        centre = knuckles.mean(axis=0)
        row = np.linalg.svd(knuckles - centre)[2][0]
        row -= centre * (row @ centre) / max(centre @ centre, 1e-30)
        places = knuckles @ row * -np.sign(heads[thumb[1]] @ row)
        ordered = [thumb, *(fingers[n] for n in np.argsort(places))]
        roles = _roles(rig, wrist, dict(zip(DIGITS, ordered, strict=True)))
        if len(roles) == len(ROLES) and has_hand_proportions(rig, roles):
            yield roles


def has_hand_proportions(rig: Rig, roles: Roles) -> bool:
    """Return whether four knuckles lie in a row across a palm, with fingers of a likely length."""
    joints = rig.heads[[roles[role] for role in ROLES[1:]]].reshape(5, 3, 3)
    knuckles = joints[1:, 0] - rig.heads[roles["wrist"]]
    palm = np.linalg.norm(knuckles, axis=1)
    breadth = np.linalg.norm(np.cross(knuckles[0] - knuckles[3], knuckles[1]))
    bones = np.linalg.norm(np.diff(joints, axis=1), axis=2)
    return bool(
        palm.min() > 0.55 * palm.max()
        and 0.25 * palm[1] ** 2 < breadth < 1.5 * palm[1] ** 2
        and 0.08 * palm[1] < bones.min() <= bones.max() < 1.2 * palm[1]
    )
