import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from pipeline.matcher import Matcher
from pipeline.matcher.suppression import iou
from synth.images import read_image


@pytest.mark.parametrize("measure", ["chamfer", "feature", "data"])
def test_json_is_what_the_matcher_finds(run, tiny_detector, photos, measure):
    (photos / ".DS_Store").write_bytes(b"\0")
    lines = run("match", tiny_detector, "photos", "--top", 3, "--measure", measure, "--json").json
    assert [line["image"] for line in lines] == [str(Path(f"photos/{i}.png")) for i in range(4)]
    matcher = Matcher.open(tiny_detector)
    for line in lines:
        expected = matcher.match(line["image"], top=3, measure=measure)
        for printed, match in zip(line["matches"], expected, strict=True):
            assert (printed["label"], printed["score"]) == (match.label, match.score)
            assert printed["values"] == match.values
            np.testing.assert_allclose(printed["box"], match.box, atol=0.051)
            np.testing.assert_allclose(np.vstack(printed["outline"]), match.outline, atol=0.051)


def test_without_top_only_what_passes_is_listed(run, tiny_detector):
    Image.new("RGB", (160, 120), "grey").save("wall.png")
    assert run("match", tiny_detector, "wall.png").out == "wall.png: no match\n"
    assert run("match", tiny_detector, "wall.png", "--top", 2).out.count("score") == 2


def test_options_may_stand_between_photos(run, tiny_detector, photos):
    (photos / "2.png").rename("-2.png")
    words = "photos/1.png", "--top", 1, "photos/0.png", "--json", "--", "-2.png"
    lines = run("match", tiny_detector, *words).json
    assert [Path(line["image"]).name for line in lines] == ["1.png", "0.png", "-2.png"]
    assert [len(line["matches"]) for line in lines] == [1, 1, 1]


def test_a_corrupt_photo_is_reported_and_the_rest_matched(run, tiny_detector, photos):
    (photos / "1.png").write_bytes((photos / "1.png").read_bytes()[:300])
    result = run("match", tiny_detector, photos, "--top", 1, "--json", status=1)
    assert [len(line["matches"]) for line in result.json] == [1, 0, 1, 1]
    assert result.err == f"error: {result.json[1]['error']}\n"
    assert "1.png" in result.err


def test_an_overlay_draws_on_the_match_only(run, tiny_detector, photos):
    [line] = run("match", tiny_detector, photos / "0.png", "--top", 1, "--json", "--draw", "o").json
    changed = np.abs(read_image(line["overlay"]) - read_image(line["image"]).astype(int)) > 80
    rows, columns = np.nonzero(changed.any(axis=2))
    x0, y0, x1, y1 = line["matches"][0]["box"]
    assert len(rows) > 100
    assert y0 - 20 <= rows.min() and rows.max() <= y1 + 3
    assert np.mean((x0 - 2 <= columns) & (columns <= x1 + 2)) > 0.5


def test_photos_of_one_name_get_an_overlay_each(run, tiny_detector, photos):
    names = ["a/x.png", "b/x.png", "b/X.PNG", "b/x-2.png", "b/é " + "é" * 120 + ".png"]
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(photos / "0.png", name)
    run("match", tiny_detector, *names, "--draw", "out")
    assert len({path.name.casefold() for path in Path("out").iterdir()}) == len(names)


def test_drawing_among_the_photos_replaces_none_and_can_be_repeated(run, tiny_detector, photos):
    Image.open(photos / "1.png").save(photos / "0.matches.jpg")
    before = {path: path.read_bytes() for path in photos.iterdir()}
    first = run("match", tiny_detector, photos, "--draw", photos, "--json").json
    assert run("match", tiny_detector, photos, "--draw", photos, "--json").json == first
    assert len(list(photos.iterdir())) == 2 * len(before)
    assert {path: path.read_bytes() for path in before} == before


def test_an_overlay_that_is_an_input_is_kept(run, tiny_detector, photos):
    [line] = run("match", tiny_detector, photos / "0.png", "--draw", "out", "--json").json
    Path("link.jpg").symlink_to(line["overlay"])
    before = Path("link.jpg").read_bytes()
    run("match", tiny_detector, photos / "0.png", "link.jpg", "--draw", "out", "--top", 3)
    assert Path("link.jpg").read_bytes() == before


@pytest.mark.parametrize("edge_map", [False, True])
def test_find_locates_a_planted_drawing(run, edge_map):
    corners = np.array([(0, 0), (60, 0), (60, 25), (25, 25), (25, 80), (0, 80)])
    drawing, photo = Image.new("L", (100, 100), 255), Image.new("L", (320, 240), 0)
    ImageDraw.Draw(drawing).polygon((corners + 10).ravel().tolist(), outline=0)
    planted = (1.5 * corners + (150, 60)).ravel().tolist()
    ImageDraw.Draw(photo).polygon(planted, fill=0 if edge_map else 200, outline=200)
    drawing.save("ell.png")
    photo.save("photo.png")
    options = ["--top", 1, "--json", "--draw", "out", *["--edge-maps"] * edge_map]
    [line] = run("find", "ell.png", "photo.png", *options).json
    assert line["matches"][0]["label"] == "ell"
    assert iou(line["matches"][0]["box"], (150, 60, 240, 180)) > 0.8
    assert read_image(line["overlay"]).shape == (240, 320, 3)


def test_earlier_overlays_are_not_taken_for_photos(run, tiny_detector, photos):
    run("match", tiny_detector, photos, "--draw", photos / "found")
    assert len(run("match", tiny_detector, photos, "--json").json) == 4
    assert "holds only pictures" in run("match", tiny_detector, photos / "found", status=1).err


def test_pillow_does_not_warn_of_a_photo_within_our_limit(run, tiny_detector, photos, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 160 * 119)
    with warnings.catch_warnings(record=True) as caught:
        run("match", tiny_detector, photos)
    assert not caught
