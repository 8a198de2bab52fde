import json
import random
from dataclasses import replace

import numpy as np
import pytest
import zarr

from pipeline.stores import read_arrays
from pipeline.stores.chunks import ArraySpec
from pipeline.stores.dataset import Dataset
from pipeline.stores.describe import describe_store
from pipeline.stores.folder import open_folder
from pipeline.stores.header import read_header, write_header
from synth.errors import InputError

ODD_VALUES = [None, -1, 0, 1.5, 10**12, "", "../x", "O", [], [-1], [10**9] * 3, {}, True, 1e400]


def read_all(path):
    if read_header(open_folder(path)).kind == "detector":
        return read_arrays(path)[1]
    dataset = Dataset.open(path)
    return [dataset[index] for index in (0, 255, -1)]


@pytest.mark.parametrize("read", [read_arrays, Dataset.open, describe_store])
def test_what_is_not_our_store_is_named_as_such(tmp_path, read):
    (tmp_path / "file").write_text("x")
    zarr.open_group(tmp_path / "foreign", mode="w")
    for name, message in [
        ("absent", "no such store"),
        ("file", "not a chamferlab store"),
        (".", "not a chamferlab store"),
        ("foreign", "not one that chamferlab wrote"),
    ]:
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)


def test_the_wrong_kind_is_named(small_dataset, small_detector):
    with pytest.raises(InputError, match="a dataset, not a detector"):
        read_arrays(small_dataset)
    with pytest.raises(InputError, match="a detector, not a dataset"):
        Dataset.open(small_detector)


def test_newer_and_edited_stores_are_refused(small_detector):
    group = zarr.open_group(small_detector, mode="r+")
    group["counts"][0, 0] = 7
    with pytest.raises(InputError, match=r"counts/c\.0\.0 fails its checksum"):
        read_arrays(small_detector)
    group.attrs["tau"] = 3
    with pytest.raises(InputError, match=r"zarr\.json fails its checksum"):
        read_arrays(small_detector)
    group.attrs["format_version"] = 2
    with pytest.raises(InputError, match=r"version 2, newer .* Upgrade"):
        read_arrays(small_detector)


def test_huge_sizes_are_refused_before_allocating(small_detector, small_dataset):
    folder = open_folder(small_detector)
    header = read_header(folder)
    header.contents["counts"]["shape"] = [10**6, 10**6]
    write_header(folder, header)
    with pytest.raises(InputError, match="limit of 2 GiB"):
        read_arrays(small_detector)
    folder = open_folder(small_dataset)
    header = read_header(folder)
    write_header(folder, replace(header, attrs={**header.attrs, "width": 10**9}))
    with pytest.raises(InputError, match="impossible sizes"):
        Dataset.open(small_dataset)


@pytest.mark.parametrize("size", [1, 255, 256, 65791, 65792, 2**22])
def test_a_sound_chunk_of_another_size_is_refused(size):
    stored = ArraySpec(("n",), (size,), "uint8").encode(np.ones(size, np.uint8))
    assert ArraySpec(("n",), (size,), "uint8").decode(stored).sum() == size
    for other in (size + 1, size // 2):
        with pytest.raises(ValueError, match="wrong length"):
            ArraySpec(("n",), (other,), "uint8").decode(stored)


@pytest.mark.parametrize("store", ["small_detector", "small_dataset"])
def test_fuzzed_bytes_give_the_same_values_or_a_clear_error(request, store):
    path, rng = request.getfixturevalue(store), random.Random(0)
    expected, refused = read_all(path), 0
    files = sorted(file for file in path.rglob("*") if file.is_file() and file.stat().st_size)
    for _ in range(200):
        file = rng.choice(files)
        whole = file.read_bytes()
        at = rng.randrange(len(whole))
        noise = rng.randbytes(rng.randrange(4))
        file.write_bytes(whole[:at] + noise + whole[at + rng.choice([1, len(noise), 10**9]) :])
        try:
            np.testing.assert_equal(read_all(path), expected)
        except InputError:
            refused += 1
        file.write_bytes(whole)
    assert refused > 100


@pytest.mark.parametrize("store", ["small_detector", "small_dataset"])
def test_fuzzed_headers_with_valid_checksums_never_crash(request, store):
    path, rng = request.getfixturevalue(store), random.Random(0)
    folder, refused = open_folder(path), 0
    header = read_header(folder)
    for _ in range(200):
        parts = json.loads(json.dumps({"attrs": header.attrs, "contents": header.contents}))
        node = parts[rng.choice(["attrs", "contents"])]
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.7):
                break
            node = node[key]
        node[key] = rng.choice(ODD_VALUES)
        write_header(folder, replace(header, **parts))
        try:
            read_all(path)
            describe_store(path)
        except InputError:
            refused += 1
    assert refused > 20
