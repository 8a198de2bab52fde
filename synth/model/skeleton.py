"""What glTF and URDF skeletons have in common: order, names and keypoints."""

from collections.abc import Iterable, Sequence

import numpy as np

from synth.model.model import Keypoints, Skin


def distinct_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return the names with a number after each repeat."""
    taken: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in taken:
            taken[name] += 1
            candidate = f"{name}_{taken[name]}"
        taken[candidate] = 1
    return tuple(taken)


def bone_keypoints(skin: Skin, bones: Sequence[int]) -> Keypoints:
    """Return a keypoint at the origin of each of `bones`, linked to the nearest one above it."""
    slots = {bone: slot for slot, bone in enumerate(bones)}
    links = []
    for bone, slot in slots.items():
        above = int(skin.parents[bone])
        while above >= 0 and above not in slots:
            above = int(skin.parents[above])
        if above >= 0:
            links.append((slots[above], slot))
    return Keypoints(
        names=tuple(skin.names[bone] for bone in bones),
        bones=np.array(bones, np.int32),
        positions=np.linalg.inv(skin.inverse_bind[list(bones)])[:, :3, 3].astype(np.float64),
        links=tuple(links),
    )
