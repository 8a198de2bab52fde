import json
from dataclasses import replace

import numpy as np
import pytest
import supervision
import yaml
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pipeline.export import export
from pipeline.export.coco import run_lengths
from pipeline.export.splits import SPLITS, split_by_photo
from pipeline.recipe import load_recipe
from pipeline.render import layout_of, render
from pipeline.samples import SampleSource
from pipeline.stores.dataset import Dataset
from pipeline.stores.dataset_writer import DatasetWriter
from pipeline.stores.output import claim_output
from synth.errors import InputError

RECIPE = """
models = [{ gestures = ["open", "fist"] }]
templates.sizes = [40]
scene = { size = [96, 64], objects = [1, 3], occluders = [0, 2], outside = 0.5 }
samples = { feature = 3, reference = 0, background = 1 }
"""
NAMES = {"open": "no", "fist": '../a: "é" #1'}  # YAML would read the first as false.


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "recipe.toml").write_text(RECIPE)
    source = SampleSource.from_recipe(load_recipe(folder / "recipe.toml"))

    def renamed(index):
        sample = source.sample(index)
        return replace(sample, objects=[replace(o, label=NAMES[o.label]) for o in sample.objects])

    layout = replace(layout_of(source), labels=tuple(NAMES.values()))
    with claim_output(folder / "data.zarr", "dataset", "", False) as output:
        writer = DatasetWriter(output, layout, 60, {}, False)
        encoder = writer.open_staging({name: i for i, name in enumerate(source.photos.names)})
        writer.commit([encoder.encode(renamed, range(60))])
        writer.finish()
    return Dataset.open(folder / "data.zarr")


def visible(sample):
    return [
        (one, mask) for i, one in enumerate(sample.objects) if (mask := sample.mask == i + 1).any()
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_reads_back_boxes_masks_and_keypoints(dataset, tmp_path):
    sizes = export(dataset, tmp_path, "coco")
    backgrounds, states = [], set()
    for split in SPLITS:
        coco = COCO(tmp_path / "annotations" / f"instances_{split}.json")
        assert len(coco.imgs) == sizes[split] > 0
        backgrounds.append({dataset[number - 1]["background"] for number in coco.imgs})
        for number, image in coco.imgs.items():
            sample = dataset.sample(number - 1)
            pixels = Image.open(tmp_path / "images" / split / image["file_name"])
            np.testing.assert_array_equal(pixels, sample.image)
            for found, (one, mask) in zip(coco.imgToAnns[number], visible(sample), strict=True):
                assert coco.cats[found["category_id"]]["name"] == one.label
                np.testing.assert_array_equal(coco.annToMask(found), mask)
                assert found["bbox"] == coco_mask.toBbox(coco.annToRLE(found)).tolist()
                assert found["area"] == mask.sum()
                points = np.reshape(found["keypoints"], (-1, 3))
                placed = points[:, 2] > 0
                np.testing.assert_array_equal(points[:, 2] == 2, ~one.keypoints_hidden)
                np.testing.assert_allclose(
                    points[placed, :2], one.keypoints[placed] + 0.5, atol=0.01
                )
                states |= set(points[:, 2])
        perfect = [{**found, "score": 1} for found in coco.anns.values()]
        scoring = COCOeval(coco, coco.loadRes(perfect), "bbox")
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
        assert scoring.stats[0] == pytest.approx(1)
    assert sum(sizes.values()) == len(dataset)
    assert sum(map(len, backgrounds)) == len(set.union(*backgrounds))
    assert states == {0, 1, 2}


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_supervision_reads_back_the_same_objects(dataset, tmp_path, format):
    export(dataset.folder.name, tmp_path, format, jpeg=True)
    seen = 0
    for split in SPLITS:
        images = f"{tmp_path}/images/{split}"
        if format == "coco":
            labels = f"{tmp_path}/annotations/instances_{split}.json"
            read = supervision.DetectionDataset.from_coco(images, labels, force_masks=True)
        else:
            assert yaml.safe_load((tmp_path / "data.yaml").read_text())[split] == f"images/{split}"
            labels = f"{tmp_path}/labels/{split}"
            read = supervision.DetectionDataset.from_yolo(images, labels, f"{tmp_path}/data.yaml")
        for path, pixels, detections in read:
            sample = dataset.sample(int(path[-12:-4]))
            assert np.abs(pixels[..., ::-1] - sample.image.astype(int)).mean() < 8
            for found, (one, mask) in zip(detections, visible(sample), strict=True):
                assert read.classes[found[3]] == one.label
                np.testing.assert_allclose(found[0], one.box, atol=1e-3)
                assert format == "yolo" or np.array_equal(found[1], mask)
            seen += 1
    assert seen == len(dataset)


def test_run_lengths_equal_pycocotools():
    rng = np.random.default_rng(0)
    for share in (1, *rng.random(50)):
        mask = np.asfortranarray(rng.random((3, 4)) < share, np.uint8)
        ours = coco_mask.frPyObjects({"size": [3, 4], "counts": run_lengths(mask, 1, 0, 4)}, 3, 4)
        assert ours == coco_mask.encode(mask)


@pytest.mark.parametrize(
    ("photos", "expected"), [(1, [1, 0, 0]), (2, [1, 1, 0]), (3, [1, 1, 1]), (200, [160, 20, 20])]
)
def test_splits_are_filled_where_photos_allow(photos, expected):
    splits = split_by_photo(np.tile(np.arange(photos) * 7, 2)).reshape(2, photos)
    assert np.bincount(splits[0], minlength=3).tolist() == expected
    np.testing.assert_array_equal(*splits)


def test_only_our_own_export_is_replaced_and_only_when_asked(dataset, tmp_path):
    (tmp_path / "theirs/images").mkdir(parents=True)
    with pytest.raises(InputError, match="not an export of ours"):
        export(dataset, tmp_path / "theirs", "yolo", overwrite=True)
    out = tmp_path / "out"
    export(dataset, out, "yolo")
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        export(dataset, out, "coco")
    export(dataset, out, "coco", overwrite=True)
    assert {p.name for p in out.glob("[!.]*")} == {"annotations", "images", "notes.txt"}

    shard = dataset.folder.path / "image/c.0.0.0.0"
    whole = shard.read_bytes()
    shard.write_bytes(whole[:-1])
    try:
        with pytest.raises(InputError, match="damaged"):
            export(dataset, out, "yolo", overwrite=True)
    finally:
        shard.write_bytes(whole)
    assert json.loads((out / "annotations/instances_train.json").read_text())["images"]


def test_renders_are_not_put_among_the_backgrounds(tiny_recipe, client, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "wall.png")
    recipe = load_recipe(tiny_recipe, backgrounds=tmp_path)
    dataset = render(recipe, tmp_path / "data.zarr", count=1, client=client)
    with pytest.raises(InputError, match="would become a background"):
        export(dataset, tmp_path / "yolo", "yolo")
