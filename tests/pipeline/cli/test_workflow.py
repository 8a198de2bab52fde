import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import trimesh

from pipeline import demo
from pipeline.matcher import Matcher
from pipeline.recipe import load_recipe
from synth.images import read_image


def test_new_info_and_preview_of_a_part(run):
    trimesh.creation.box((30, 20, 10)).export("my part.stl")
    assert "12" in run("info", "my part.stl").out
    run("new", "--model", "my part.stl", "-o", "part.toml")
    assert "--overwrite" in run("new", "--model", "my part.stl", "-o", "part.toml", status=1).err
    run("new", "--model", "my part.stl", "-o", "part.toml", "--overwrite")
    run("preview", "part.toml", "-o", "sheets/part.jpg")
    sheet = read_image("sheets/part.jpg")
    assert sheet[:240].std() > 20 and np.median(sheet[-100:]) == 255 > sheet[-100:].min()


def test_preview_follows_the_seed_and_replaces_its_own_sheet(run, tiny_recipe):
    sheets = []
    for seed in (0, 1, 0):
        run("preview", tiny_recipe, "-o", "sheet.png", "--seed", seed)
        sheets.append(Path("sheet.png").read_bytes())
    assert sheets[0] == sheets[2] != sheets[1]


def test_render_and_export(run, tiny_recipe, cluster):
    assert run("render", tiny_recipe, "-o", "data.zarr", "--count", 12, *cluster).out == ""
    assert "12" in run("info", "data.zarr").out
    run("export", "data.zarr", "--format", "coco", "--jpeg", "-o", "coco")
    splits = [json.loads(path.read_text()) for path in Path("coco").rglob("*.json")]
    assert sum(len(split.get("images", ())) for split in splits) == 12
    assert len(list(Path("coco").rglob("*.jpg"))) == 12


def test_learn_from_a_dataset(run, tiny_recipe, tiny_dataset, tiny_detector, cluster):
    assert run("learn", tiny_recipe, "-o", "d.zarr", "--data", tiny_dataset, *cluster).out == ""
    ours, expected = Matcher.open("d.zarr").detector, Matcher.open(tiny_detector).detector
    np.testing.assert_array_equal(ours.counts.feature, expected.counts.feature)
    assert all(label in run("info", "d.zarr").out for label in ours.labels)
    other = run("learn", tiny_recipe, "-o", "d.zarr", "--seed", 77, *cluster, status=1)
    assert "--overwrite" in other.err


def test_the_demo_runs_twice_in_its_photos_folder(run, tiny_recipe, photos, client, monkeypatch):
    monkeypatch.setattr(demo, "local_cluster", lambda: nullcontext(client))
    monkeypatch.setattr(demo, "demo_recipe", lambda: load_recipe(tiny_recipe))
    monkeypatch.setattr(demo, "TEST_RENDERS", 10)
    outs = [run("demo", photos, "-o", photos).out for _ in range(2)]
    assert outs[0] == outs[1]
    assert len(list(photos.glob("photos/*.matches.jpg"))) == 4
    for name in ("preview.png", "matches.png", "report.html", "hands.zarr"):
        assert str(photos / name) in outs[0] and (photos / name).exists()
