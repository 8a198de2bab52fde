import numpy as np
import pytest

from pipeline.matcher import Detector, Matcher
from pipeline.stores import write_arrays
from synth.errors import InputError


def test_a_stored_detector_comes_back_whole(shapes, shape_matcher, tmp_path):
    before = shape_matcher.detector
    write_arrays(tmp_path / "shapes.zarr", *before.to_arrays())
    matcher = Matcher.open(tmp_path / "shapes.zarr")
    after = matcher.detector
    for name in ("settings", "thresholds", "frame", "keypoint_names", "labels"):
        assert getattr(after, name) == getattr(before, name)
    for parts in zip(
        *([d.counts, d.likelihoods, *d.templates] for d in (before, after)), strict=True
    ):
        np.testing.assert_equal(*map(vars, parts))
    image = shapes.sample(1).image
    assert repr(matcher.match(image, 3)) == repr(shape_matcher.match(image, 3))


def test_only_newer_definitions_are_refused(shape_detector, monkeypatch):
    attrs, named = shape_detector.to_arrays()
    arrays = {name: array for name, (_, array) in named.items()}
    version = attrs["definitions_version"]
    with pytest.raises(InputError, match=r"newer than .* Upgrade chamferlab"):
        Detector.from_arrays(attrs | {"definitions_version": version + 1}, arrays)
    monkeypatch.setattr("pipeline.matcher.detector.DEFINITIONS_VERSION", version + 1)
    assert Detector.from_arrays(attrs, arrays).labels == shape_detector.labels


def replaced(name, change):
    return lambda _, arrays: arrays.update(
        {name: (("changed", *arrays[name][0][1:]), change(arrays[name][1]))}
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda attrs, _: attrs.update(definitions_version=999),
        lambda attrs, _: attrs.pop("definitions_version"),
        lambda attrs, _: attrs.update(labels=[]),
        lambda attrs, _: attrs.update(frame=0),
        lambda attrs, _: attrs["settings"].update(unknown=1),
        lambda _, arrays: arrays.pop("feature_counts"),
        replaced("log_data_likelihood", lambda table: table[1:]),
        replaced("log_data_likelihood", lambda table: table * np.nan),
        replaced("point_positions", lambda points: points[1:]),
        replaced("point_positions", lambda points: points * 1e9),
        replaced("point_orientations", lambda angles: angles + 100),
        replaced("template_box", lambda boxes: boxes * 0),
    ],
)
def test_an_unusable_store_is_refused_by_name(shape_detector, tmp_path, damage):
    attrs, arrays = shape_detector.to_arrays()
    damage(attrs, arrays)
    write_arrays(tmp_path / "bad.zarr", attrs, arrays)
    with pytest.raises(InputError, match=r"bad\.zarr"):
        Matcher.open(tmp_path / "bad.zarr")
