"""Our hand, exported as other people would, must come back as itself."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from synth.errors import InputError
from synth.hand.adopt import as_hand
from synth.hand.anatomy import BONES, DIGITS
from synth.hand.forearm import cut
from synth.hand.generator.glb import write_glb
from synth.hand.rig import Rig
from synth.model.files import read_model
from synth.model.load import load_model
from synth.model.meshes import join_meshes, make_mesh, transform_mesh
from synth.model.model import LIMB_LENGTH, Material, Skin
from synth.model.posing import bone_frames, pose_model

PINKY = ("thumb", "index", "middle", "ring", "pinky")
SEGMENTS = ("metacarpal", "proximal", "intermediate", "distal", "tip")


def segment(digit, n):
    return SEGMENTS[n if digit else (0, 0, 1, 3, 4)[n]]


# The wrist's name, and that of bone n of digit d: 0 is a finger's metacarpal and 4 marks the tip.
CONVENTIONS = {
    "webxr": ("wrist", lambda d, n: f"{PINKY[d]}-finger-{segment(d, n)}"),
    "godot": ("Wrist_R", lambda d, n: f"{DIGITS[d].title()}_{segment(d, n).title()}_R"),
    "mixamo": ("mixamorig:RightHand", lambda d, n: f"mixamorig:RightHand{PINKY[d].title()}{n}"),
    "rigify": ("DEF-hand.R", lambda d, n: f"DEF-f_{PINKY[d]}.0{n}.R" if n else f"DEF-palm.0{d}.R"),
    "unreal": ("hand_r", lambda d, n: f"{PINKY[d]}_{f'0{n}' if n else 'metacarpal'}_r"),
    "vrm": ("J_Bip_R_Hand", lambda d, n: f"J_Bip_R_{DIGITS[d].title()}{n}"),
    "biped": ("Bip01 R Hand", lambda d, n: f"Bip01 R Finger{d}{n - 1 or ''}"),
    "smplx": ("right_wrist", lambda d, n: f"right_{PINKY[d]}{n}"),
    "daz": ("rHand", lambda d, n: f"r{PINKY[d].title().replace('Middle', 'Mid')}{n}"),
    "makehuman": ("wrist.R", lambda d, n: f"finger{d + 1}-{n}.R" if n else f"metacarpal{d}.R"),
    "mmd": ("右手首", lambda d, n: f"右{('親', '人', '中', '薬', '小')[d]}指{n}"),
    "nameless": ("Bone", lambda d, n: f"Bone.{(d * 5 + n) * 7 % 31:03}"),
}


def export(
    hand, convention, *, seed=0, gesture=None, extras=False, flat=False, arm=True, move=None
):
    """Return a mesh and a skin with that convention's names, and bone axes at random.

    `extras` adds metacarpals and fingertip markers, with skin of their own.
    """
    wrist, name = CONVENTIONS[convention]
    mesh, points = hand.mesh, hand.keypoints.positions
    if gesture:
        posed = pose_model(hand, hand.gestures[gesture][0])
        mesh, points = (
            replace(mesh, vertices=posed.vertices, normals=posed.normals),
            posed.keypoints,
        )
    old = Rig.of(hand).weights.toarray().astype(float)
    if not arm:
        mesh, old = cut(mesh, old)

    palm = old[:, 0] + old[:, 2]
    bones = [["Armature", -1, (0, -0.3, 0), 0 * palm], ["lowerarm", 0, (0, -0.25, 0), old[:, 1]]]
    bones.append([wrist, 1, (0, 0, 0), palm * (0.6 if extras else 1)])
    for digit, (*joints, tip) in enumerate(points[1:].reshape(5, 4, 3)):
        parent = 2
        if extras and digit:
            bones.append([name(digit, 0), 2, joints[0] * 0.3, palm * 0.1 + 0.0])
            parent = len(bones) - 1
        for n, joint in enumerate(joints, start=1):
            bones.append(
                [name(digit, n), parent, joint, old[:, BONES.index(f"{DIGITS[digit]}_{n}")]]
            )
            parent = len(bones) - 1
        if extras:
            near = bones[-1][3] * (np.linalg.norm(mesh.vertices - tip, axis=1) < 0.008) / 2
            bones[-1][3] = bones[-1][3] - near
            bones.append([name(digit, 4), parent, 0.8 * tip + 0.2 * joints[2], near])
    names, parents, heads, weights = zip(*bones, strict=True)
    weights = np.transpose(weights)
    if extras:  # Each vertex of the palm keeps only the nearest metacarpal.
        metacarpals = [names.index(name(digit, 0)) for digit in range(1, 5)]
        nearest = np.abs(mesh.vertices[:, :1] - points[5::4, 0]).argmin(axis=1)
        weights[:, metacarpals] *= 4 * np.eye(4)[nearest]

    move = np.eye(4) if move is None else move
    bind = np.tile(np.eye(4), (len(names), 1, 1))
    bind[:, :3, :3] = Rotation.random(len(names), random_state=seed).as_matrix()
    bind[:, :3, 3] = trimesh.transform_points(heads, move)
    parents = np.array(parents).clip(max=0 if flat else None)
    strongest = np.argsort(-weights, axis=1)[:, :4]
    shares = np.take_along_axis(weights, strongest, axis=1)
    skin = Skin(
        names, parents, bind, np.linalg.inv(bind), strongest, shares / shares.sum(1)[:, None]
    )
    return transform_mesh(mesh, move), skin


def anywhere(seed, scale=1.0, mirrored=False):
    move = np.eye(4)
    move[:3, :3] = Rotation.random(random_state=seed).as_matrix() * scale * (-1 if mirrored else 1)
    move[:3, 3] = np.array([0.7, 1.4, -0.2]) * scale
    return move


@pytest.fixture
def saved(tmp_path):
    def save(mesh, skin):
        write_glb(tmp_path / "theirs.glb", mesh, skin)
        return tmp_path / "theirs.glb"

    return save


def assert_holds_our_gestures(model, hand, within=0.001):
    assert model.kind == "hand", model.notes
    for gesture in hand.gestures:
        theirs, ours = (pose_model(m, m.gestures[gesture][0]).keypoints for m in (model, hand))
        assert np.linalg.norm(theirs - ours, axis=1).max() < within, gesture


@pytest.mark.parametrize("extras", [False, True])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_names_axes_units_and_handedness_make_no_difference(hand, saved, convention, extras):
    seed = list(CONVENTIONS).index(convention) + extras
    move = anywhere(seed, scale=(1, 100, 39.37)[seed % 3], mirrored=seed % 2)
    model = load_model(saved(*export(hand, convention, seed=seed, extras=extras, move=move)))
    assert_holds_our_gestures(model, hand)
    assert ("left hand" in " ".join(model.notes)) == bool(seed % 2)
    assert trimesh.Trimesh(model.mesh.vertices, model.mesh.faces).volume > 0


@pytest.mark.parametrize("extras", [False, True])
@pytest.mark.parametrize("convention", ["webxr", "unreal", "nameless"])
def test_a_flat_list_of_bones_is_put_in_order(hand, saved, convention, extras):
    parts = export(hand, convention, flat=True, extras=extras, arm=False, move=anywhere(1))
    assert_holds_our_gestures(load_model(saved(*parts)), hand, within=0.004)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("gesture", ["flat", "fist", "victory", "sign-l"])
def test_a_hand_may_be_modelled_in_any_pose(hand, saved, gesture, mirrored):
    parts = export(hand, "nameless", gesture=gesture, move=anywhere(2, mirrored=mirrored))
    assert_holds_our_gestures(load_model(saved(*parts)), hand, within=0.016)


def test_a_hand_without_a_forearm_is_given_one(hand, saved):
    model = load_model(saved(*export(hand, "godot", arm=False)))
    assert model.limb.max() == pytest.approx(LIMB_LENGTH)
    assert trimesh.Trimesh(model.mesh.vertices, model.mesh.faces).is_volume


def test_the_thumb_of_a_fist_still_meets_fingers_of_other_proportions(hand, saved):
    def reach(model, angles):
        points = pose_model(model, model.gestures["fist"][0], angles).keypoints
        return points[3:5].mean(axis=0) - points[[6, 7, 10, 11]].mean(axis=0)

    mesh, skin = export(hand, "smplx")
    bind = np.linalg.inv(skin.inverse_bind)
    bind[[name[-1] == "1" and "thumb" not in name for name in skin.names], 1, 3] += 0.012
    model = load_model(saved(mesh, replace(skin, inverse_bind=np.linalg.inv(bind))))
    usual = hand.gestures["fist"][0].angles
    fitted, unfitted = (np.linalg.norm(reach(model, a) - reach(hand, usual)) for a in (None, usual))
    assert fitted < unfitted / 2
    np.testing.assert_array_equal(model.gestures["open"][0].angles, hand.gestures["open"][0].angles)


def body(hand, convention):
    """Return a left hand, a right hand and a trunk that almost touches the latter."""
    mirror = np.diag([-1.0, 1, 1, 1])
    mirror[0, 3] = 0.6
    (left_mesh, left), (mesh, right) = (
        export(hand, convention, move=mirror),
        export(hand, convention),
    )
    box = trimesh.creation.box(bounds=[(-0.05, -0.3, -0.2), (0.65, 0.3, -0.03)]).subdivide_to_size(
        0.1
    )
    count, more = len(left.names), len(box.vertices)
    skin = Skin(
        tuple(f"{name}_".replace("Right", "Left") for name in left.names) + right.names,
        np.r_[left.parents, 0, right.parents[1:] + count],
        np.vstack([left.local, right.local]),
        np.vstack([left.inverse_bind, right.inverse_bind]),
        np.vstack([left.vertex_bones, right.vertex_bones + count, np.zeros((more, 4), int)]),
        np.vstack([left.vertex_weights, right.vertex_weights, np.tile([1, 0, 0, 0], (more, 1))]),
    )
    return join_meshes(
        [left_mesh, mesh, make_mesh(box.vertices, box.faces, mesh.materials[0])]
    ), skin


@pytest.mark.parametrize("convention", ["mixamo", "nameless"])
def test_one_hand_is_cut_out_of_a_body(hand, saved, convention):
    model = load_model(saved(*body(hand, convention)))
    assert_holds_our_gestures(model, hand)
    for bound in np.min, np.max:
        np.testing.assert_allclose(
            *(bound(m.mesh.vertices, axis=0) for m in (model, hand)), atol=2e-3
        )


def test_the_right_hand_is_taken_unless_the_mapping_names_the_left(hand, saved):
    path = saved(*body(hand, "mixamo"))
    assert "right hand" in " ".join(load_model(path).notes)
    assert "left hand" in " ".join(load_model(path, bones={"wrist": "mixamorig:LeftHand_"}).notes)


def test_an_empty_mapping_keeps_the_whole_body(hand, saved):
    mesh, skin = body(hand, "mixamo")
    model = load_model(saved(mesh, skin), bones={})
    assert model.kind == "skinned" and len(model.mesh.faces) == len(mesh.faces)


def test_a_texture_atlas_is_kept_and_the_forearm_takes_the_colours_of_the_wrist(hand, saved):
    model = read_model(saved(*export(hand, "vrm")))
    uv = np.sin(40 * model.mesh.vertices[:, :2]) / 4 + 0.5
    materials = (Material(texture=np.zeros((4, 4, 3), np.uint8)),)
    adopted = as_hand(replace(model, mesh=replace(model.mesh, uv=uv, materials=materials)))
    assert adopted.mesh.materials == materials
    expected = np.sin(40 * adopted.mesh.vertices[:, :2]) / 4 + 0.5
    np.testing.assert_allclose(
        adopted.mesh.uv[adopted.limb < 0], expected[adopted.limb < 0], atol=0.01
    )
    wrist, arm = adopted.mesh.uv[adopted.limb == 0], adopted.mesh.uv[adopted.limb > 0]
    assert set(map(tuple, arm)) <= set(map(tuple, wrist))
    assert np.ptp(arm[:, 0]) > 0.8 * np.ptp(wrist[:, 0])


def test_a_dense_hand_is_simplified_and_keeps_its_clean_wrist(hand, saved):
    model = read_model(saved(*export(hand, "vrm")))
    mesh, skin = model.mesh, model.skin
    vertices, faces = mesh.vertices, mesh.faces
    for _ in range(2):
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    nearest = trimesh.PointCloud(mesh.vertices).kdtree.query(vertices)[1]
    skin = replace(
        skin, vertex_bones=skin.vertex_bones[nearest], vertex_weights=skin.vertex_weights[nearest]
    )
    dense = make_mesh(vertices, faces, normals=mesh.normals[nearest])
    adopted = as_hand(replace(model, mesh=dense, skin=skin))
    assert len(adopted.mesh.faces) < len(faces) / 2
    assert_holds_our_gestures(adopted, hand, within=0.004)
    corners = adopted.limb[adopted.mesh.faces]
    assert not ((corners.min(axis=1) < 0) & (corners.max(axis=1) > 0)).any()


def test_the_files_own_animations_stay_available(hand, saved):
    model = read_model(saved(*export(hand, "smplx", move=anywhere(3, scale=100, mirrored=True))))
    (rest,) = model.gestures["rest"]
    local = model.skin.local.copy()
    for name in "lowerarm", "right_index1", "right_ring2":
        local[model.skin.names.index(name), :3, :3] @= Rotation.from_rotvec(
            [0.3, 0.5, 0]
        ).as_matrix()
    pose = replace(rest, local=local)
    adopted = as_hand(replace(model, gestures={"rest": (rest,), "wave": (pose,), "fist": (pose,)}))
    assert list(adopted.gestures) == [*hand.gestures, "wave", "fist-file"]

    ends = [
        model.skin.names.index(f"right_{name}") for name in ("thumb3", "index3", "ring3", "pinky1")
    ]
    theirs = bone_frames(model, pose)[ends, :3, 3] / 100
    ours = pose_model(adopted, adopted.gestures["wave"][0]).keypoints[[3, 7, 15, 17]]
    np.testing.assert_allclose(
        *(np.linalg.norm(p - p[:, None], axis=2) for p in (ours, theirs)), atol=3e-4
    )


def without(parts, *lost):
    """Give the skin of some bones to their parents."""
    mesh, skin = parts
    bones = skin.vertex_bones.copy()
    for bone in map(skin.names.index, lost):
        bones[bones == bone] = skin.parents[bone]
    return mesh, replace(skin, vertex_bones=bones)


def test_an_incomplete_hand_stays_a_skinned_model_and_says_what_it_lacks(hand, saved):
    path = saved(*without(export(hand, "smplx"), "right_ring3"))
    model = load_model(path)
    assert model.kind == "skinned"
    assert "no bone was identified as ring_1, ring_2, ring_3" in model.notes[-1]
    with pytest.raises(InputError, match=r"theirs\.glb: no bone was identified as ring_2, ring_3"):
        load_model(path, bones={"ring_1": "right_ring1"})


def test_a_mapping_completes_or_overrules_what_was_found(hand, saved):
    mesh, skin = export(hand, "smplx")
    swapped = tuple(
        n.replace("ring", "?").replace("index", "ring").replace("?", "index") for n in skin.names
    )
    bones = {
        f"{a}_{n}": f"right_{b}{n}"
        for a, b in [("ring", "index"), ("index", "ring")]
        for n in "123"
    }
    assert_holds_our_gestures(
        load_model(saved(mesh, replace(skin, names=swapped)), bones=bones), hand
    )


@pytest.mark.parametrize(
    ("bones", "message"),
    [
        ({"indx_1": "right_index1"}, 'a hand has no bone "indx_1". Did you mean "index_1"'),
        ({"index_1": "rigt_index1"}, 'Did you mean "right_index1"'),
        ({"index_1": "right_ring1", "ring_1": "right_ring1"}, "index_1 and ring_1 can't share"),
        ({"index_1": "Armature"}, "index_1 move no skin"),
        ({"wrist": "lowerarm"}, "do not lie as a hand's do"),
    ],
)
def test_a_wrong_mapping_is_explained(hand, saved, bones, message):
    with pytest.raises(InputError, match=rf"theirs\.glb: .*{message}"):
        load_model(saved(*export(hand, "smplx")), bones=bones)


def test_a_mapping_for_a_rigid_mesh_is_refused(tmp_path):
    trimesh.creation.box().export(tmp_path / "box.stl")
    with pytest.raises(InputError, match=r"box\.stl: has no skinned bones"):
        load_model(tmp_path / "box.stl", bones={"wrist": "a"})


def test_five_limbs_around_a_trunk_are_no_hand(hand, saved):
    mesh, skin = export(hand, "nameless")
    bind = np.linalg.inv(skin.inverse_bind)
    angles = np.radians(72 * np.arange(5)).repeat(3)
    bind[3:, :3, 3] = np.c_[np.cos(angles), np.sin(angles), 0 * angles] * np.tile(
        [[0.05], [0.08], [0.11]], (5, 1)
    )
    assert as_hand(read_model(saved(mesh, replace(skin, inverse_bind=np.linalg.inv(bind))))) is None
