import base64
import csv
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import trimesh

from pipeline.evaluate import evaluate
from pipeline.matcher import Matcher
from pipeline.matcher.suppression import iou
from pipeline.recipe import Recipe
from pipeline.samples import SampleSource
from synth.errors import InputError


@pytest.fixture(scope="module")
def matcher(tiny_detector):
    return Matcher.open(tiny_detector)


def write_labels(rows):
    with Path("labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("file", "label", "x0", "y0", "x1", "y1"), *rows])
    return "labels.csv"


def own_answers(matcher, photos):
    """Label each photo with the detector's first match, which is then right by definition."""
    firsts = {path: matcher.match(path, top=1)[0] for path in sorted(photos.iterdir())}
    return [[path, match.label, *match.box] for path, match in firsts.items()]


def test_figures_on_renders_equal_a_plain_count(run, tiny_detector, matcher, unseen, cluster):
    [result] = run("evaluate", tiny_detector, "--count", 12, "--json", *cluster).json
    assert (result["images"], result["objects"]) == (12, 12)
    assert list(result["measures"]) == list(matcher.measures)
    right, exact_ranks = [], []
    for sample in map(unseen.sample, range(12)):
        [truth], [first] = sample.objects, matcher.match(sample.image, 1, "data")
        right.append(first.label == truth.label and iou(first.box, truth.box) >= 0.4)
        maps = matcher.score_maps(sample.image, "data")
        y, x = np.indices(maps.shape[1:])
        near = np.hypot(x - truth.position[0], y - truth.position[1]) <= 2
        exact_ranks.append((maps > maps[truth.hypothesis][near].max()).sum())
    figures = result["measures"]["data"]
    assert figures["within_first"]["1"] == np.mean(right) > 0
    assert figures["exact"]["within_first"]["50"] == np.mean(np.less(exact_ranks, 50)) > 0


def test_figures_on_photos(run, tiny_detector, matcher, photos, cluster):
    rows = own_answers(matcher, photos)
    rows[0][1] = rows[0][1].upper()
    rows[2][1] = next(label for label in matcher.detector.labels if label != rows[2][1])
    rows[3][1:] = [""] * 5
    [result] = run(
        "evaluate", tiny_detector, "--labels", write_labels(rows), "--json", *cluster
    ).json
    figures = result["measures"][result["default_measure"]]
    assert (result["images"], result["objects"], figures["exact"]) == (4, 3, None)
    assert (figures["within_first"]["1"], figures["on_object"]["1"]) == (2 / 3, 1)


def test_the_rule_is_chosen_and_named(run, tiny_detector, matcher, photos, cluster):
    rows = own_answers(matcher, photos)
    for row in rows:
        centre, side = np.add(row[2:4], row[4:]) / 2, max(np.subtract(row[4:], row[2:4]))
        row[2:] = [*(centre - side), *(centre + side)]
    command = "evaluate", tiny_detector, "--labels", write_labels(rows), *cluster
    first_row = rf"^  {matcher.default_measure} +([\d.]+)%"
    tight, loose = run(*command).out, run(*command, "--rule", "loose").out
    assert "IoU at least 0.4" in tight and re.search(first_row, tight, re.M)[1] == "0.0"
    assert "square's side" in loose and re.search(first_row, loose, re.M)[1] == "100.0"


def test_an_unknown_label_is_named_and_not_counted(run, tiny_detector, matcher, photos, cluster):
    rows = own_answers(matcher, photos)
    meant = rows[0][1]
    rows[0][1] += "x"
    result = run("evaluate", tiny_detector, "--labels", write_labels(rows), "--json", *cluster)
    assert (result.json[0]["images"], result.json[0]["unknown_labels"]) == (3, {f"{meant}x": 1})
    assert f'Did you mean "{meant}"?' in result.err
    only = run("evaluate", tiny_detector, "--labels", write_labels(rows[:1]), *cluster, status=1)
    assert "no photo is left" in only.err


def test_a_bad_photo_or_box_stops_it_by_name(run, tiny_detector, matcher, photos, cluster):
    rows = own_answers(matcher, photos)
    (photos / "3.png").write_bytes(b"not a picture")
    command = "evaluate", tiny_detector, "--labels", write_labels(rows), *cluster
    assert "3.png: damaged" in run(*command, status=1).err
    write_labels([[*rows[0][:2], 3000, 10, 3100, 100]])
    assert "lies outside" in run(*command, status=1).err


def test_photos_without_objects_give_false_positives_only(run, tiny_detector, photos, cluster):
    table = write_labels([[path] for path in photos.iterdir()])
    out = run("evaluate", tiny_detector, "--labels", table, "--report", "r.html", *cluster).out
    assert "with 0 objects" in out and "FPPI" in out and "within 10" not in out


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_names_stay_text(run, matcher, photos, client):
    label = '"><script>$\\x$ {{ 7*7 }} 手'
    templates = tuple(replace(template, label=label) for template in matcher.detector.templates)
    detector = replace(matcher.detector, templates=templates)
    (photos / "0.png").rename(photos / "<u>&amp;0.png")
    table = write_labels(own_answers(Matcher(detector), photos))
    evaluation = evaluate(detector, table, subset="even", report="r.html", client=client)
    assert evaluation.images == 2

    page = Page(Path("r.html"))
    assert not page.tags & {"script", "u", "link"}
    assert label in page.text and "<u>&amp;0.png" in page.text
    kinds = [re.fullmatch(r"data:image/(.+);base64,(.+)", source) for source in page.sources]
    assert all(base64.b64decode(kind[2], validate=True) for kind in kinds)
    counts = [sum(kind[1] == name for kind in kinds) for name in ("svg+xml", "jpeg", "png")]
    assert counts == [5, 2, 2 + len(templates)]


def test_a_verifier_is_measured_as_match_uses_it(run, cluster):
    kept = Path(__file__).parents[1] / "stores/version-1/detector-verified.zarr.zip"
    shutil.unpack_archive(kept, "v.zarr")
    [result] = run(
        "evaluate", "v.zarr", "--count", 12, "--json", "--report", "r.html", *cluster
    ).json
    assert result["default_measure"] == "verified"

    matcher = Matcher.open("v.zarr")
    source = SampleSource.from_recipe(Recipe.from_stored(matcher.detector.recipe), held_out=True)
    first, found, listed = [], [], 0
    for sample in map(source.sample, range(12)):
        [truth], passing = sample.objects, matcher.match(sample.image)
        right = [
            match.label == truth.label and iou(match.box, truth.box) >= 0.4
            for match in [*matcher.match(sample.image, top=1), *passing]
        ]
        first.append(right[0])
        found.append(any(right[1:]))
        listed += len(passing)
    figures = result["measures"]["verified"]
    assert figures["within_first"]["1"] == np.mean(first) > 0
    assert (figures["found"], figures["fppi"]) == (np.mean(found), (listed - sum(found)) / 12)
    assert figures["exact"] is None
    assert (
        f"verified, the first match is right for {np.mean(first):.1%}" in Page(Path("r.html")).text
    )


def test_another_model_is_tested_in_the_same_scenes(run, tiny_detector, cluster):
    shutil.copy(Path(__file__).parents[3] / "assets/hand.glb", "same.glb")
    command = "evaluate", tiny_detector, "--count", 4, "--json", *cluster
    [own], [same] = run(*command).json, run(*command, "--model", "same.glb").json
    assert same == own | {"tested_on": "unseen renders of same.glb"}
    trimesh.creation.box().export("box.stl")
    assert 'box has no gesture "open"' in run(*command, "--model", "box.stl", status=1).err


def test_a_model_or_folder_that_has_moved_is_asked_for(matcher, client, tmp_path):
    def moved(**changes):
        recipe = Recipe.from_stored(matcher.detector.recipe, **changes).to_stored()
        return replace(matcher.detector, recipe=recipe)

    for option in ("model", "backgrounds"):
        with pytest.raises(InputError, match=f"gone: .* new place with --{option}"):
            evaluate(moved(**{option: tmp_path / "gone"}), client=client)
    hand = Path(__file__).parents[3] / "assets/hand.glb"
    assert evaluate(moved(model="gone"), count=1, model=hand, client=client).images == 1
