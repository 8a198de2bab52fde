"""How well our gestures carry over to other people's hands.

Prints, for each hand and gesture, the IoU of its silhouette with that of our own hand, once both
have the same centroid and area. Forearms are left out.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from synth.model.load import load_model
from synth.model.model import Model
from synth.model.posing import pose_model

HANDS = {
    "WebXR, left": "webxr-hand/left.glb",
    "WebXR, right": "webxr-hand/right.glb",
    "Godot": "godot-hand/Hand_Nails_R.gltf",
    "MakeHuman": "makehuman/body_mixamo.glb",
}
SIDE = 600


def silhouette(model: Model, gesture: str) -> NDArray[np.bool_]:
    """Return the gesture's usual pose and view, centred and filling a twelfth of the picture."""
    assert model.limb is not None
    pose = model.gestures[gesture][0]
    turn = Rotation.from_euler("yxz", pose.view, degrees=True)
    faces = model.mesh.faces[model.limb[model.mesh.faces].mean(axis=1) <= 0]
    triangles = turn.apply(pose_model(model, pose).vertices)[faces, :2] * SIDE / 0.45
    rows, columns = np.nonzero(filled(triangles))
    centre = np.array([columns.mean(), rows.mean()]) - SIDE / 2
    return filled((triangles - centre) * np.sqrt(SIDE**2 / 12 / len(rows)))


def filled(triangles: NDArray[np.float64]) -> NDArray[np.bool_]:
    picture = np.zeros((SIDE, SIDE), np.uint8)
    for corners in np.rint((triangles + SIDE / 2) * 16).astype(np.int32):
        cv2.fillConvexPoly(picture, corners, 1, shift=4)
    return picture > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds models/")
    folder = parser.parse_args().data / "models"
    hand = load_model()
    ours = {gesture: silhouette(hand, gesture) for gesture in hand.gestures}
    print("| hand |", " | ".join(ours), "|")
    print("| --- " * (len(ours) + 1) + "|")
    for name, file in HANDS.items():
        model = load_model(folder / file)
        pairs = [(mask, silhouette(model, gesture)) for gesture, mask in ours.items()]
        print(
            f"| {name} |", " | ".join(f"{(a & b).sum() / (a | b).sum():.2f}" for a, b in pairs), "|"
        )


if __name__ == "__main__":
    main()
