"""Sample `i` is a pure function of the recipe, and the fingerprint says when it changes."""

import pickle
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_array_equal
from PIL import Image

from pipeline.recipe import LEARNED_PHOTOS, load_recipe
from pipeline.samples import Role, SampleSource, batches_of
from synth.errors import InputError
from synth.hand import adopt

RECIPE = """
backgrounds = "photos"
[[models]]
file = "box.stl"
[templates]
sizes = [32, 40]
yaws = [0, 20, 40]
[scene]
size = [64, 48]
collages = 0.5
shadows = 0.5
[samples]
feature = 7
reference = 5
background = 11
"""


def add_photo(path, seed):
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 50, 3), np.uint8)).save(path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "one/photos").mkdir(parents=True)
    for index in range(12):
        add_photo(tmp_path / f"one/photos/{index:02}.png", index)
    trimesh.creation.box((3, 2, 1)).export(tmp_path / "one/box.stl")
    return tmp_path / "one"


def source_in(folder, old="", new="", **options):
    (folder / "r.toml").write_text(RECIPE.replace(old, new) if old else RECIPE + new)
    return SampleSource.from_recipe(load_recipe(folder / "r.toml"), **options)


def test_a_sample_depends_on_no_order_thread_or_file(folder):
    source, indices = source_in(folder), [0, 1, 2, 3, 255, 256, 9000, 10**9]
    expected = {index: source.sample(index) for index in indices}
    copy = pickle.loads(pickle.dumps(source))
    with ThreadPoolExecutor(3) as pool:
        for index, sample in zip(indices[::-1], pool.map(copy.sample, indices[::-1]), strict=True):
            assert_array_equal(sample.image, expected[index].image)
            assert_array_equal(sample.depth, expected[index].depth)
    assert len({sample.image.tobytes() for sample in expected.values()}) == len(indices)


def test_every_run_of_samples_has_the_recipes_mix(folder):
    source = source_in(folder)
    mix = {Role("feature", j): 7 for j in range(6)} | {Role("reference"): 5, Role("background"): 11}
    assert source.learn_count == 58
    for start in (0, 58, 58 * 1000):
        assert Counter(map(source.role, range(start, start + 58))) == mix
    assert len({source.role(index).kind for index in range(12)}) == 3
    for index in range(12):
        role, objects = source.role(index), source.sample(index).objects
        assert len(objects) == (role.kind != "background")
        assert role.kind != "feature" or objects[0].hypothesis == role.hypothesis


def test_batches_cover_the_count_once():
    assert [index for batch in batches_of(600) for index in batch] == list(range(600))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("backgrounds", "seed = 1\nbackgrounds"),
        ("backgrounds", 'renderer = "pyrender"\nbackgrounds'),
        ("[32, 40]", "[32, 41]"),
        ("shadows = 0.5", "shadows = 0.6"),
        ("feature = 7", "feature = 8"),
        ('"box.stl"', '"box.stl"\ncolors = "random"'),
        ('"box.stl"', '"box.stl"\nlabel = "crate"'),
    ],
)
def test_the_fingerprint_follows_the_sampling(folder, old, new):
    assert source_in(folder, old, new).fingerprint != source_in(folder).fingerprint


def test_the_fingerprint_follows_contents_but_not_paths_or_the_matcher(folder):
    fingerprint = source_in(folder).fingerprint
    moved = shutil.copytree(folder, folder.with_name("two"))
    assert source_in(moved, new="[match]\ntau = 7").fingerprint == fingerprint
    add_photo(moved / "photos/00.png", 99)
    assert source_in(moved).fingerprint != fingerprint
    trimesh.creation.box((3, 2, 1.01)).export(folder / "box.stl")
    assert source_in(folder).fingerprint != fingerprint


def test_evaluation_sees_no_photo_that_learning_saw_under_any_name(folder):
    learning = source_in(folder)
    held_out = source_in(folder, held_out=True)
    assert sorted(learning.photos.names + held_out.photos.names) == [
        f"{i:02}.png" for i in range(12)
    ]
    assert {held_out.sample(index).background for index in range(8)} == set(held_out.photos.names)

    (folder / "photos" / learning.photos.names[0]).rename(folder / "photos/renamed.png")
    add_photo(folder / "photos/new.png", 99)
    later = source_in(folder, held_out=True, learned=learning.record()[LEARNED_PHOTOS])
    assert set(later.photos.names) == {*held_out.photos.names, "new.png"}


def test_copies_of_one_photo_can_be_learned_on_but_not_evaluated_on(folder):
    for path in (folder / "photos").iterdir():
        add_photo(path, 0)
    assert source_in(folder).sample(0).image.any()
    with pytest.raises(InputError, match="every photo was learned on"):
        source_in(folder, held_out=True)


def test_the_default_photos_are_split_too(folder):
    one, other = (source_in(folder, 'backgrounds = "photos"', held_out=h) for h in (False, True))
    assert not set(one.photos.names) & set(other.photos.names)


def test_models_are_variants_of_a_class_or_classes_of_their_own(folder):
    more = '[[models]]\nfile = "box.stl"\nlabel = "{}"\ntemplates = {{ sizes = [20] }}\n'
    source = source_in(folder, new=more.format("box") + more.format("crate"))
    assert source.labels == ("box", "crate")
    assert [(h.subject, h.size) for h in source.studio.hypotheses[-3:]] == [
        (0, 40),
        (1, 20),
        (2, 20),
    ]


def test_keypoints_are_not_named_after_another_models(folder):
    box = '<visual><geometry><box size="3 2 1"/></geometry></visual>'
    for name in ("arm", "leg"):
        (folder / f"{name}.urdf").write_text(
            f'<robot name="{name}"><link name="base">{box}</link><link name="{name}">{box}</link>'
            f'<joint name="j" type="continuous"><parent link="base"/><child link="{name}"/>'
            '<origin xyz="2 0 0"/></joint></robot>'
        )
    source = source_in(folder, '"box.stl"', '"arm.urdf"\n[[models]]\nfile = "leg.urdf"')
    assert source.keypoint_names == ("base", "arm/leg")
    assert source.keypoint_links == ((0, 1),)


def test_each_sample_wears_one_of_a_set_of_textures(folder):
    (folder / "card.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0.5 0.5\nf 1/1 2/1 3/1")
    for name in ("red", "blue"):
        Image.new("RGB", (4, 4), name).save(folder / f"{name}.png")
    entry = '"card.obj"\ntextures = ["red.png", "blue.png"]'
    samples = map(source_in(folder, '"box.stl"', entry, held_out=True).sample, range(12))
    assert {sample.image[sample.mask > 0].mean(axis=0).argmax() for sample in samples} == {0, 2}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[32, 40]", "[32, 400]", "does not fit the scene"),
        ("[0, 20, 40]", f"{list(range(200))}\nrolls = {list(range(200))}", "80,000 templates"),
        ('"box.stl"', '"lost.stl"', "lost.stl: no such file"),
        ('"box.stl"', f'"{"long" * 100}.stl"', "no such file"),
        ('"box.stl"', '"box.stl"\ngestures = ["rset"]', 'no gesture "rset". Did you mean "rest"'),
        ('"box.stl"', '"box.stl"\ntextures = ["photos/00.png"]', "no texture coordinates"),
        ('"photos"', '"fotos"', "fotos"),
        ('"box.stl"', '"box.stl"\n[[models]]\n[gestures.a]\nlike = "fist"', "for another model"),
        ('file = "box.stl"', 'gestures = ["Open"]', r'Did you mean "open"\?$'),
        (
            '"box.stl"',
            '"box.stl"\ngestures = ["a"]\n[gestures.a]\nlike = "b"\n[gestures.b]',
            '"b", which comes later',
        ),
    ],
    ids=lambda text: text[:20],
)
def test_faults_are_named_before_any_work(folder, old, new, message):
    with pytest.raises(InputError, match=message):
        source_in(folder, old, new)


def test_the_fingerprint_is_the_same_in_every_release(tmp_path, monkeypatch):
    """If it changed by itself, stores would stop resuming, and `learn --data` would refuse them."""
    monkeypatch.setattr("synth.scene.VERSION", 1)
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.pgm").write_bytes(b"P5 2 2 255 abcd")
    (tmp_path / "box.obj").write_bytes(b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3")
    assert (
        source_in(tmp_path, "box.stl", "box.obj").fingerprint == "15887c15fb3673fe98ae6c5f289db535"
    )


def test_the_fingerprint_ignores_how_a_library_rounds(folder, monkeypatch):
    before = source_in(folder, 'file = "box.stl"')
    monkeypatch.setattr(adopt, "HAND_LENGTH", adopt.HAND_LENGTH + 1e-7)
    after = source_in(folder, 'file = "box.stl"')
    assert after.studio.subjects[0].extent != before.studio.subjects[0].extent
    assert after.fingerprint == before.fingerprint


ROBOT = """<robot name="r"><link name="a"><visual><geometry><mesh filename="card.obj"/></geometry>
</visual></link></robot>"""


@pytest.mark.parametrize("changed", ["r.urdf", "card.obj", "card.mtl", "own.png", "other.png"])
def test_the_fingerprint_follows_every_file_of_a_model(folder, changed):
    (folder / "r.urdf").write_text(ROBOT)
    (folder / "card.mtl").write_text("newmtl m\nmap_Kd own.png")
    (folder / "card.obj").write_text(
        "mtllib card.mtl\nusemtl m\nv 0 0 0\nv 0 1 0\nv 0 0 1\nvt 0.5 0.5\nf 1/1 2/1 3/1"
    )
    for name in ("own.png", "other.png"):
        add_photo(folder / name, 0)
    entry = '"box.stl"', '"r.urdf"\ntextures = ["other.png"]'
    before = source_in(folder, *entry).fingerprint
    with (folder / changed).open("ab") as file:
        file.write(b"\n")
    assert source_in(folder, *entry).fingerprint != before


def test_the_fingerprint_follows_a_gesture_but_not_the_name_of_a_labelled_model(folder):
    def fingerprint(file, pitch):
        entry = f'"{file}"\nlabel = "box"\n[gestures.up]\nview = [0, {pitch}, 0]'
        return source_in(folder, '"box.stl"', entry).fingerprint

    shutil.copy(folder / "box.stl", folder / "copy.stl")
    assert fingerprint("box.stl", 90) == fingerprint("copy.stl", 90) != fingerprint("box.stl", 80)
