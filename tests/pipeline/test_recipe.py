"""Recipes as people write and save them."""

import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

from pipeline.matcher.settings import MatchSettings
from pipeline.recipe import TABLES, Recipe, load_recipe, shipped_recipes
from synth.errors import InputError

TEXT = 'seed = 3  # é\nbackgrounds = "photos"\n[[models]]\nfile = "../pièce.stl"\n'


@pytest.fixture
def load(tmp_path):
    def write_and_load(contents, **overrides):
        (tmp_path / "my.toml").write_bytes(
            contents.encode() if isinstance(contents, str) else contents
        )
        return load_recipe(tmp_path / "my.toml", **overrides)

    return write_and_load


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_shipped_recipe_survives_being_stored(name):
    recipe = load_recipe(name)
    assert Recipe.from_stored(json.loads(json.dumps(recipe.to_stored()))) == recipe


def test_paths_start_at_the_recipe_but_overrides_at_the_current_folder(load, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    recipe = load(TEXT)
    assert recipe.backgrounds == str(tmp_path / "photos")
    assert recipe.models[0].file == tmp_path / "../pièce.stl"
    recipe = load(TEXT, model="a.glb", backgrounds="b", seed=0, renderer="pyrender")
    assert (recipe.models[0].file, recipe.backgrounds) == (
        elsewhere / "a.glb",
        str(elsewhere / "b"),
    )
    assert (recipe.seed, recipe.renderer) == (0, "pyrender")
    assert load('backgrounds = "s3://bucket/photos"').backgrounds == "s3://bucket/photos"


def test_a_path_may_be_written_as_on_windows(load, tmp_path):
    assert load("[[models]]\nfile = 'cad\\a.stl'").models[0].file == tmp_path / "cad/a.stl"


def test_a_recipe_from_notepad_is_the_same_recipe(load):
    assert load(TEXT.replace("\n", "\r\n").encode("utf-8-sig")) == load(TEXT)


def test_a_reduced_recipe_keeps_its_zeros_and_some_of_each_count(load):
    samples = load("[samples]\nfeature = 1000\nreference = 0\nbackground = 20").reduced(0.1).samples
    assert (samples.feature, samples.reference, samples.background) == (100, 0, 8)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("sead = 1", 'unknown key "sead". Did you mean "seed"'),
        ("[tempaltes]", 'Did you mean "templates"'),
        ("[scene.variation]\npoze = 1", '"scene.variation.poze". Did you mean "pose"'),
        ("[match]\ntua = 1", 'Did you mean "tau"'),
        ("[[models]]\ntemplates = { yaw = [1] }", 'Did you mean "yaws"'),
        ("[gestures.scene]\nangels = {}", 'Did you mean "angles"'),
        ("[gestures.a]\nposes = [{ wieght = 2 }]", 'Did you mean "weight"'),
        ("[scene]\nseed = 1", "belongs above the first table"),
        ("rolls = [1]", r"belongs under \[templates\]"),
        ('file = "a.stl"', r"belongs under \[\[models\]\]"),
        ('[models]\nfile = "a.stl"', r"must be \[\[models\]\] tables"),
        ('models = ["a.stl"]', r"must be \[\[models\]\] tables"),
        ('gestures = ["open"]', r"belongs under \[\[models\]\]"),
        ("[gestures.a]\nangles = { index = 'x' }", "gestures.a.angles.index = 'x'"),
        ("[scene]\nsize = [640, 480, 3]", "scene.size must list at most 2"),
        ("[scene]\nintrinsics = { fx = 99, fy = 99, cx = 9 }", "intrinsics.cy is missing"),
        ("[scene]\nintrinsics = { fx = 99, fy = 99, cx = 960, cy = 540 }", "outside the 320×240"),
        ("[templates]\nmirror = True", "lower case"),
        ("[[scene]]", r"scene must be one table"),
        ("[templates]\nsizes = 64", "sizes must be a list"),
        ("[templates]\nsizes = []", "at least 1"),
        ("[templates]\nsizes = [64, 5]", r"templates.sizes\[1\] = 5: .* 16"),
        ("[scene]\nfov = [70, 30]", "lower end first"),
        ("[scene]\nfov = [70]", "scene.fov .*too few"),
        ("[scene]\nsize = [320, 99999]", "4096"),
        ("[scene]\nblur = nan", "finite"),
        ("[scene]\nblur = 0,5", "not valid TOML.*line 2"),
        ("[match]\ntau = 0", "tau is 0"),
        ('renderer = "opengl"', "'raster' or 'pyrender'"),
        ('backgrounds = ""', "backgrounds"),
        ('[[models]]\ngestures = ["open"]\n[gestures.mine]', 'no model lists the gesture "mine"'),
        (r'backgrounds = "C:\Users\me"', "single quotes"),
        (r'backgrounds = "D:\new\tables"', "single quotes"),
        ("backgrounds = “photos”", "straight quotes"),
        (TEXT.encode("utf-16"), "Save the recipe as UTF-8"),
        (TEXT.encode("cp1252"), "Save the recipe as UTF-8"),
        ("seed = " + "[" * 5000, "not valid TOML"),
        ("seed = " + "9" * 5000, "not valid TOML"),
        ("#" * 2**21, "over 1 MB"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_faults_name_the_file_and_the_cause(load, contents, message):
    with pytest.raises(InputError, match=rf"my\.toml: .*{message}"):
        load(contents)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match='Did you mean "hands"'):
        load_recipe("hand")


def test_the_manual_describes_every_key():
    docs = Path(__file__).parents[2] / "docs"
    page = "".join(
        (docs / f"{name}.md").read_text("utf-8") for name in ("recipes", "matching", "hands")
    )
    tables = [Recipe, *TABLES.values()]
    keys = {key for table in tables for key in table.model_fields}
    keys |= {field.name for field in fields(MatchSettings)}
    assert not sorted(keys - set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", page)))))


def test_a_password_is_used_but_never_stored(load):
    recipe = load('backgrounds = "https://me:p@ss@host:8443/a@b"', seed=1).reduced(0.5)
    assert recipe.backgrounds == "https://me:p@ss@host:8443/a@b"
    assert recipe.to_stored()["backgrounds"] == "https://me@host:8443/a@b"
    spaced = load('backgrounds = "ftp://m e:two words@host/a"')
    assert spaced.to_stored()["backgrounds"] == "ftp://m e@host/a"
