"""What every 3D model becomes, whatever file it came from.

In a model's frame +Y is up and +Z faces the camera at the zero view. A hand is a right hand in
metres, wrist at the origin, fingers along +Y, palm toward +Z and so thumb toward +X.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Material:
    """A glTF-style material. The albedo is `color` × `texture` × the vertex colour."""

    color: tuple[float, float, float] = (1.0, 1.0, 1.0)  # linear RGB
    texture: NDArray[np.uint8] | None = None  # (h, w, 3) sRGB; repeats; uv (0, 0) is top left
    roughness: float = 0.6
    metallic: float = 0.0


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles, counter-clockwise from outside, with their looks."""

    vertices: NDArray[np.float32]  # (n, 3)
    faces: NDArray[np.int32]  # (m, 3)
    normals: NDArray[np.float32]  # (n, 3); a crease has a vertex for each side
    uv: NDArray[np.float32]  # (n, 2)
    colors: NDArray[np.float32]  # (n, 3) linear RGB
    face_material: NDArray[np.int32]  # (m,) into `materials`
    materials: tuple[Material, ...]
    closed: bool = False  # It bounds a solid, so no back can be seen and a renderer may skip them.


@dataclass(frozen=True, eq=False)
class Skin:
    """Bones, parents first, and how they carry the vertices. A rigid mesh has one bone."""

    names: tuple[str, ...]
    parents: NDArray[np.int32]  # (b,); -1 for a root
    local: NDArray[np.float64]  # (b, 4, 4) bone to parent, with every joint at zero
    inverse_bind: NDArray[np.float64]  # (b, 4, 4) mesh to bone
    vertex_bones: NDArray[np.int32]  # (n, k)
    vertex_weights: NDArray[np.float32]  # (n, k); rows sum to 1


@dataclass(frozen=True)
class Joint:
    """One degree of freedom, in degrees or, if it slides, in the model's units.

    The joints of one bone act in the model's order: `local @ first @ second`.
    """

    name: str
    bone: int
    axis: tuple[float, float, float]  # unit, in the bone's frame
    lower: float
    upper: float
    slides: bool = False
    mimic: tuple[int, float, float] | None = None  # (joint, multiplier, offset)


@dataclass(frozen=True, eq=False)
class Keypoints:
    """Named points, each carried by one bone."""

    names: tuple[str, ...]
    bones: NDArray[np.int32]  # (k,)
    positions: NDArray[np.float64]  # (k, 3), in the mesh's frame
    links: tuple[tuple[int, int], ...] = ()  # pairs to join when drawing


@dataclass(frozen=True, eq=False)
class Pose:
    """One way to hold a gesture, and how it varies.

    A random instance is `angles + z @ modes` with z standard normal, clipped to the limits. `view`
    turns the model before a template's own view does: by yaw about +Y, then pitch about +X, then
    roll about +Z (counter-clockwise on screen), all right-handed.
    """

    angles: NDArray[np.float64]  # (joints,)
    modes: NDArray[np.float64]  # (any, joints)
    view: tuple[float, float, float] = (0.0, 0.0, 0.0)  # yaw, pitch, roll in degrees
    weight: float = 1.0  # how common among the gesture's poses
    local: NDArray[np.float64] | None = None  # (b, 4, 4): replaces the skin's, from an animation
    offsets: NDArray[np.float32] | None = None  # (n, 3): morph targets, added before skinning


@dataclass(frozen=True, eq=False)
class Model:
    """A mesh that can be posed.

    Attributes
    ----------
    gestures
        The ways to hold each named gesture; templates come from the first. Never empty.
    shapes
        For each shape parameter, (b, 3): the log of each bone's scale along its own axes at one
        standard deviation. A bone's scale moves its children but does not scale them.
    limb
        (n,) float, for a hand: how far each vertex lies past the wrist, zero or less on the hand
        itself. Boxes, masks and templates stop at zero. The forearm ends at `LIMB_LENGTH`.
    notes
        What the loader recognised or changed, as sentences.
    digest
        A hash of the files that it was read from, and of the tables that gave it gestures.
    """

    name: str
    kind: Literal["hand", "skinned", "robot", "rigid"]
    mesh: Mesh
    skin: Skin
    joints: tuple[Joint, ...]
    keypoints: Keypoints
    gestures: Mapping[str, tuple[Pose, ...]]
    shapes: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    limb: NDArray[np.float32] | None = None
    notes: tuple[str, ...] = ()
    digest: str = ""


LIMB_LENGTH = 0.25
