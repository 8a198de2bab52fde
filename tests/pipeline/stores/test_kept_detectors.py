"""Detectors that the first release wrote. If one fails, mend the code: never write them anew."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from pipeline.matcher import Matcher
from pipeline.recipe import Recipe
from pipeline.stores import read_arrays

KEPT = Path(__file__).with_name("version-1")


@pytest.fixture(params=sorted(KEPT.glob("detector*.json")), ids=lambda path: path.stem)
def expected(request, tmp_path):
    """What a kept detector held and found. The store itself is unpacked into `tmp_path`."""
    shutil.unpack_archive(request.param.with_suffix(".zarr.zip"), tmp_path)
    return json.loads(request.param.read_text())


def test_it_opens_whole(expected, tmp_path):
    attrs, arrays = read_arrays(tmp_path)
    digests = {name: hashlib.sha256(one.tobytes()).hexdigest()[:16] for name, one in arrays.items()}
    assert digests == expected["arrays"]
    assert Recipe.from_stored(attrs["recipe"]).models[0].gestures == ("open", "fist")


def test_it_finds_what_it_found(expected, tmp_path):
    matcher = Matcher.open(tmp_path)
    assert matcher.measures == tuple(expected["measures"])
    for measure, then in expected["measures"].items():
        assert matcher.threshold(measure) == then["threshold"]
        matches = matcher.match(KEPT / "render.png", 2, measure)
        for match, old in zip(matches, then["matches"], strict=True):
            assert (match.label, match.template) == (old["label"], old["template"])
            # A verifier's floats differ a little from one CPU type to another.
            slack = 0.1 if measure == "verified" else 0.006
            assert match.score == pytest.approx(old["score"], abs=slack)
            assert match.box == pytest.approx(old["box"], abs=slack)
