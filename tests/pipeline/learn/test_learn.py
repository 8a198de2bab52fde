"""Learning from end to end, on real clusters and into real stores."""

import shutil

import cv2
import numpy as np
import pytest
import xarray

from pipeline.evaluation.scenes import Renders
from pipeline.learn import learn
from pipeline.learn.verify import number_views
from pipeline.matcher import Matcher
from pipeline.matcher.suppression import iou
from pipeline.recipe import load_recipe
from pipeline.render import render
from pipeline.samples import SampleSource
from pipeline.stores import read_arrays, write_arrays
from pipeline.templates import build_template
from synth.errors import InputError

VERIFIED = """
[[models]]
gestures = ["open", "fist"]

[templates]
sizes = [64]
mirror = true

[scene]
object_sizes = [0.3, 0.8]

[samples]
feature = 16
reference = 8
background = 8

[verifier]
scenes = 1400
"""


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("verified") / "verified.toml"
    path.write_text(VERIFIED)
    return path


@pytest.fixture(scope="module")
def verified(recipe, client):
    learn(recipe, recipe.with_suffix(".zarr"), client=client)
    return recipe.with_suffix(".zarr")


@pytest.fixture(scope="module")
def scenes(verified):
    renders = Renders.unseen_by(Matcher.open(verified).detector, 40)
    return [renders[index] for index in range(len(renders))]


def assert_same_arrays(first, second):
    (_, first), (_, second) = read_arrays(first, "detector"), read_arrays(second, "detector")
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], name)


def share_found(matcher, scenes, change=np.asarray, zoom=1):
    found = [matcher.match(change(scene.image), top=1)[0] for scene in scenes]
    return np.mean(
        [
            match.label == truth.label and iou(np.divide(match.box, zoom), truth.box) > 0.5
            for match, [truth] in zip(found, (scene.truths for scene in scenes), strict=True)
        ]
    )


def test_one_worker_and_two_learn_the_same_bits(recipe, client, tmp_path):
    small = load_recipe(recipe).reduced(0.2)
    learn(small, tmp_path / "one.zarr", workers=1)
    learn(small, tmp_path / "two.zarr", client=client)
    assert_same_arrays(tmp_path / "one.zarr", tmp_path / "two.zarr")


def test_a_dataset_gives_the_same_counts(
    tiny_recipe, tiny_dataset, tiny_detector, client, tmp_path
):
    learn(tiny_recipe, tmp_path / "stored.zarr", data=tiny_dataset, client=client)
    assert_same_arrays(tmp_path / "stored.zarr", tiny_detector)


def test_a_short_or_foreign_dataset_is_refused(tiny_recipe, tiny_dataset, client, tmp_path):
    render(tiny_recipe, tmp_path / "short.zarr", count=5, client=client)
    with pytest.raises(InputError, match=r"short\.zarr: holds 5 samples"):
        learn(tiny_recipe, tmp_path / "a.zarr", data=tmp_path / "short.zarr", client=client)
    with pytest.raises(InputError, match="other settings"):
        learn(load_recipe(tiny_recipe, seed=1), tmp_path / "a.zarr", data=tiny_dataset)
    assert not (tmp_path / "a.zarr").exists()


def test_a_detector_never_replaces_its_own_dataset(tiny_recipe, tiny_dataset, tmp_path):
    (tmp_path / "link.zarr").symlink_to(tiny_dataset)
    with pytest.raises(InputError, match="the dataset to learn from"):
        learn(tiny_recipe, tmp_path / "link.zarr", data=tiny_dataset, overwrite=True)


def test_other_match_settings_do_not_reuse_a_detector(tiny_recipe, tiny_detector, tmp_path):
    shutil.copytree(tiny_detector, tmp_path / "a.zarr")
    (tmp_path / "tau.toml").write_text(tiny_recipe.read_text() + "[match]\ntau = 8\n")
    with pytest.raises(InputError, match="--overwrite"):
        learn(tmp_path / "tau.toml", tmp_path / "a.zarr")


def test_the_verifier_finds_unseen_hands_at_any_size_and_in_grey(verified, scenes):
    matcher = Matcher.open(verified)
    assert matcher.default_measure == "verified"
    assert share_found(matcher, scenes) >= 0.8
    assert share_found(matcher, scenes, lambda rgb: cv2.resize(rgb, None, fx=5, fy=5), 5) >= 0.75
    assert share_found(matcher, scenes, lambda rgb: rgb[..., 1]) >= 0.5


def test_most_hands_of_a_crowd_are_found(verified):
    matcher = Matcher.open(verified)
    source = Renders.unseen_by(matcher.detector, 1).source
    tile = source.studio.scene.model_copy(update={"size": (160, 160), "object_sizes": (0.6, 0.7)})
    samples = [source.on(source.stream, tile).sample(index) for index in range(9)]
    image = np.vstack([np.hstack([s.image for s in samples[row : row + 3]]) for row in (0, 3, 6)])
    boxes = [match.box for match in matcher.match(image)]
    truths = [
        np.add(s.objects[0].box, (i % 3 * 160, i // 3 * 160) * 2) for i, s in enumerate(samples)
    ]
    assert sum(any(iou(box, truth) > 0.5 for box in boxes) for truth in truths) >= 6


def test_keypoints_lie_near_the_true_ones(verified):
    matcher = Matcher.open(verified)
    source, errors = Renders.unseen_by(matcher.detector, 20).source, []
    for sample in map(source.sample, range(20)):
        [match], [truth] = matcher.match(sample.image, top=1), sample.objects
        error = np.linalg.norm(match.keypoints - truth.keypoints, axis=1).mean()
        errors.append(error / (64 * truth.scale))
    assert np.median(errors) < 0.1


@pytest.mark.parametrize("shape", [(240, 320), (1, 1), (3, 900), (700, 9)])
def test_a_blank_image_of_any_shape_gives_no_match(verified, shape):
    matcher, blank = Matcher.open(verified), np.full(shape, 128, np.uint8)
    assert matcher.match(blank) == []
    assert np.isfinite(matcher.match(blank, top=1)[0].score)


def test_the_store_opens_in_xarray_with_the_verifiers_histograms(verified):
    store = xarray.open_zarr(verified)
    z = store["verifier_z"].values
    feature, reference = (store[f"verifier_{k}_counts"].values for k in ("feature", "reference"))
    assert (feature @ z / feature.sum(axis=1) > reference @ z / reference.sum(axis=1)).all()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("verifier_judge_weights_0", lambda array: array[:-1]),
        ("verifier_aligner_biases_1", lambda array: array * np.nan),
        ("verifier_view_template", lambda array: array + 99),
        ("verifier_log_ratio", lambda array: array[:1]),
        ("verifier_smallest", lambda array: array * 0),
    ],
)
def test_a_verifier_that_does_not_add_up_is_refused(verified, tmp_path, name, damage):
    attrs, arrays = Matcher.open(verified).detector.to_arrays()
    dimensions, array = arrays[name]
    arrays[name] = tuple(f"odd_{d}" for d in dimensions), np.asarray(damage(array))
    write_arrays(tmp_path / "odd.zarr", attrs, arrays)
    with pytest.raises(InputError, match=r"odd\.zarr.*damaged"):
        Matcher.open(tmp_path / "odd.zarr")


def test_a_views_mirror_image_has_the_mirrored_outline():
    source = SampleSource.from_recipe(load_recipe("hands"))
    views, hypotheses = number_views(source), source.studio.hypotheses
    for index in (0, 13, 47):
        twin = views[:, 0].tolist().index(views[index, 1])
        own, other = (build_template(source, hypotheses[i]) for i in (index, twin))
        np.testing.assert_allclose(own.keypoints * (-1, 1), other.keypoints, atol=0.01)
