"""`new` writes recipes that work as they are."""

import re
import shutil
import tomllib

import pytest

from pipeline.model_info import describe_model
from pipeline.new import new_recipe
from pipeline.recipe import load_recipe, shipped_recipes
from pipeline.samples import SampleSource
from synth.errors import InputError

PART = shipped_recipes()["part"].with_name("pillow-block.stl")
GRIPPER = """<robot name="gripper">
<link name="palm"><visual><geometry><box size="0.02 0.1 0.04"/></geometry></visual></link>
<link name="left"><visual><geometry><box size="0.01 0.01 0.1"/></geometry></visual></link>
<link name="right"/>
<joint name="left.&quot;slide&quot;&#10;" type="prismatic"><parent link="palm"/><child link="left"/>
  <axis xyz="0 1 0"/><limit lower="0" upper="0.04"/></joint>
<joint name="right" type="revolute"><parent link="palm"/><child link="right"/>
  <limit lower="0" upper="1.5707963"/><mimic joint="left.&quot;slide&quot;&#10;"/></joint>
</robot>"""


@pytest.fixture
def models(tmp_path):
    (tmp_path / "gripper.urdf").write_text(GRIPPER)
    hand = PART.parent.parent / "assets" / "hand.glb"
    return {"rigid": PART, "robot": tmp_path / "gripper.urdf", "hand": hand}


def source_of(recipe):
    return SampleSource.from_recipe(load_recipe(recipe), held_out=True)


@pytest.mark.parametrize(
    ("kind", "label"), [("rigid", "pillow-block"), ("robot", "gripper"), ("hand", "open")]
)
def test_a_new_recipe_draws_its_model(models, tmp_path, kind, label):
    source = source_of(new_recipe(models[kind], tmp_path / "recipes" / "my.toml"))
    assert source.labels[0] == label
    assert source.sample(0).mask.sum() > 100


@pytest.mark.parametrize("kind", ["robot", "hand"])
def test_the_example_gesture_works_once_uncommented(models, tmp_path, kind):
    path = new_recipe(models[kind], tmp_path / "my.toml")
    text = re.sub(r"(?m)^# (\[gestures|like|angles)", r"\1", path.read_text())
    path.write_text(text.replace("\ngestures = [", '\ngestures = ["mine", '))
    gestures = source_of(path).studio.subjects[0].model.gestures
    assert (gestures["mine"][0].angles != next(iter(gestures.values()))[0].angles).sum() == 1


@pytest.mark.parametrize("name", ['a "b" \\ é 🔩', "x\nseed = 7\n#", "~", "{{ 1 }}\x7f"])
def test_any_name_stays_text_and_the_pair_can_move(tmp_path, name):
    (tmp_path / "before").mkdir()
    model = shutil.copy(PART, tmp_path / "before" / f"{name}.stl")
    new_recipe(model, tmp_path / "before" / "my.toml")
    moved = (tmp_path / "before").rename(tmp_path / "after")
    assert "seed" not in tomllib.loads((moved / "my.toml").read_text())
    (entry,) = load_recipe(moved / "my.toml").models
    assert entry.file.samefile(moved / f"{name}.stl")
    assert entry.label == name


def test_nothing_is_lost_or_left_behind(tmp_path):
    (path := tmp_path / "my.toml").write_text("seed = 7")
    with pytest.raises(InputError, match="--overwrite"):
        new_recipe(PART, path)
    with pytest.raises(InputError, match="no such file"):
        new_recipe(tmp_path / "lost.stl", path, overwrite=True)
    with pytest.raises(InputError, match=r"end in \.toml"):
        new_recipe(PART, tmp_path / "part.stl", overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["seed = 7"]
    assert "[[models]]" in new_recipe(PART, path, overwrite=True).read_text()


@pytest.mark.parametrize(
    ("name", "labels"), [("part", ("pillow-block",)), ("pbr", ("open", "point", "pillow-block"))]
)
def test_the_shipped_part_recipes_draw(name, labels):
    source = source_of(name)
    assert source.labels == labels
    assert source.sample(0).mask.any()


def test_info_gives_size_joints_and_what_was_recognised(models):
    assert "100 x 32 x 51 in the file's units" in describe_model(PART)
    robot = describe_model(models["robot"])
    assert re.search(r'left\."slide"\? +0 to 0.04 m\n', robot)
    assert re.search(r"right +0 to 90 degrees; follows 57.3 x left", robot)
    hand = describe_model(models["hand"])
    assert "a human hand" in hand
    assert "victory" in hand
