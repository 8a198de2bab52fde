import hashlib
import json
import pickle
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import dask.array
import numpy as np
import pytest
import xarray
import zarr

from pipeline.stores.dataset import Dataset
from pipeline.stores.describe import describe_store
from synth.errors import InputError


def test_samples_come_back_exactly(small_dataset, made_up_sample):
    dataset = pickle.loads(pickle.dumps(Dataset.open(small_dataset)))
    assert len(dataset) == 260
    for index in (0, 1, 2, 254, 255, 256, 259):
        np.testing.assert_equal(asdict(dataset.sample(index)), asdict(made_up_sample(index)))
    one = dataset.sample(1).objects[0]
    assert (type(one.box), type(one.mirrored), type(one.hypothesis)) == (tuple, bool, int)


def test_items_suit_a_data_loader(small_dataset):
    dataset = Dataset.open(small_dataset)
    items = list(dataset)
    assert len(items) == 260
    for name in items[0]:
        assert len({np.shape(item[name]) for item in items}) == 1
    items[-1]["box"] += 1
    items[-1]["image"] += 1
    assert dataset[np.int64(-1)]["box"][0].tolist() == [1, 2, 5, 6]
    assert list(Dataset.open(small_dataset, ["image", "label"])[0]) == ["image", "label"]
    with pytest.raises(IndexError):
        dataset[260]
    with pytest.raises(InputError, match='Did you mean "label"'):
        Dataset.open(small_dataset).column("labels")
    with pytest.raises(InputError, match='Did you mean "box"'):
        Dataset.open(small_dataset, ["boxs"])


@pytest.mark.filterwarnings("error")
def test_zarr_xarray_and_dask_read_the_same_values(small_dataset):
    items = list(Dataset.open(small_dataset))
    group, labelled = zarr.open_group(small_dataset, mode="r"), xarray.open_zarr(small_dataset)
    assert set(group) == set(labelled) == set(items[0])
    for name in items[0]:
        np.testing.assert_array_equal(group[name][:], [item[name] for item in items])
    assert labelled["keypoints"].dims == ("sample", "object", "keypoint", "xy")
    np.testing.assert_array_equal(labelled["label"][257], items[257]["label"])
    images = dask.array.from_zarr(str(small_dataset), component="image")
    np.testing.assert_array_equal(images[258].compute(scheduler="sync"), items[258]["image"])


def test_a_model_without_joints_or_keypoints(
    tmp_path, small_dataset, write_dataset, made_up_sample
):
    bare = {"keypoint_names": (), "keypoint_links": (), "joint_names": (), "has_depth": False}
    layout = replace(Dataset.open(small_dataset).layout, **bare)
    write_dataset(tmp_path / "bare", 2, make=lambda _: made_up_sample(0), layout=layout)
    assert Dataset.open(tmp_path / "bare")[1]["angles"].shape == (2, 0)
    assert "depth" not in xarray.open_zarr(tmp_path / "bare").load(scheduler="sync")


def test_extending_keeps_the_samples_and_shrinking_drops_none(small_dataset, write_dataset):
    shard = small_dataset / "image/c.0.0.0.0"
    before, last = shard.stat().st_mtime_ns, Dataset.open(small_dataset)[259]
    assert write_dataset(small_dataset, 600) == [range(256, 512), range(512, 600)]
    assert write_dataset(small_dataset, 10) == []
    assert shard.stat().st_mtime_ns == before
    assert len(Dataset.open(small_dataset)) == zarr.open(small_dataset)["mask"].shape[0] == 600
    np.testing.assert_equal(Dataset.open(small_dataset)[259], last)


def test_an_unfinished_store_reads_as_nothing_and_resumes(tmp_path, write_dataset, made_up_sample):
    path = tmp_path / "data.zarr"
    with pytest.raises(ZeroDivisionError):
        write_dataset(path, 300, make=lambda i: made_up_sample(i) if i < 290 else 1 / 0)
    with pytest.raises(InputError, match="unfinished"):
        Dataset.open(path)
    assert not list(zarr.open_group(path, mode="r"))
    with pytest.raises(FileNotFoundError):
        zarr.open_array(path / "image", mode="r")
    assert "unfinished: 256 of 300" in describe_store(path)
    assert write_dataset(path, 300, overwrite=True) == [range(256, 300)]
    assert "300 of 12×8" in describe_store(path)


@pytest.mark.parametrize("key", ["image/c.1.0.0.0", "box/c.1.0.0", "background/c.1"])
@pytest.mark.parametrize("damage", ["delete", "cut", "flip"])
def test_damage_is_reported_and_repaired(small_dataset, write_dataset, key, damage):
    path = small_dataset / key
    whole = path.read_bytes()
    path.unlink()
    if damage != "delete":
        flipped = whole[:20] + bytes([whole[20] ^ 1]) + whole[21:]
        path.write_bytes(whole[:-9] if damage == "cut" else flipped)
    with pytest.raises(InputError, match=f"damaged: {key}"):
        Dataset.open(small_dataset)[256]
    if damage != "flip":
        with pytest.raises(InputError, match="damaged from sample 256"):
            describe_store(small_dataset)
    assert write_dataset(small_dataset, 260) == [range(256, 260)]
    assert path.read_bytes() == whole


def test_a_worker_that_finds_another_dataset_refuses_it(small_dataset, write_dataset):
    sent = pickle.dumps(Dataset.open(small_dataset))
    write_dataset(small_dataset, 3, "two", overwrite=True)
    with pytest.raises(InputError, match="another dataset"):
        pickle.loads(sent)


def test_a_dataset_of_format_version_1_still_opens(tmp_path):
    """The expected digests are of what `zarr` read when it was made. Never make either again."""
    kept = Path(__file__).with_name("version-1")
    shutil.unpack_archive(kept / "dataset.zarr.zip", tmp_path)
    dataset = Dataset.open(tmp_path)
    texts = {
        name: json.dumps(np.array([item[name] for item in dataset]).tolist())
        for name in dataset.fields
    }
    digests = {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()}
    assert digests == json.loads((kept / "dataset.json").read_text())
    assert [[(one.label, one.box) for one in dataset.sample(i).objects] for i in range(3)] == [
        [("open", (11, 3, 33, 27))],
        [("fist", (16, 7, 35, 31)), ("fist", (6, 6, 25, 29))],
        [],
    ]
