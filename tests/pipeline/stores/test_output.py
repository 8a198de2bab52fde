import errno
import itertools
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

from pipeline.stores import read_arrays, write_arrays
from pipeline.stores.dataset import Dataset
from pipeline.stores.dataset_writer import DatasetWriter
from pipeline.stores.output import claim_output
from pipeline.stores.spans import Spans
from synth.errors import InputError


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.mark.parametrize("name", ["photos", "photos/a.jpg", "foreign.zarr"])
def test_overwrite_never_touches_what_is_not_ours(tmp_path, write_dataset, name):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.jpg").write_text("precious")
    zarr.create_array(tmp_path / "foreign.zarr", shape=(1,), dtype="u1")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="never replaced"):
        write_dataset(tmp_path / name, 1, overwrite=True)
    assert snapshot(tmp_path) == before


def test_another_fingerprint_needs_overwrite(small_dataset, write_dataset):
    (small_dataset / "notes.txt").write_text("mine")
    before = snapshot(small_dataset)
    with pytest.raises(InputError, match=r"another fingerprint.*--overwrite"):
        write_dataset(small_dataset, 3, "two")
    assert snapshot(small_dataset) == before
    write_dataset(small_dataset, 3, "two", overwrite=True)
    assert len(Dataset.open(small_dataset)) == 3
    assert not (small_dataset / "image/c.1.0.0.0").exists()
    assert (small_dataset / "notes.txt").read_text() == "mine"


def test_one_kind_of_store_never_replaces_the_other(small_dataset, small_detector, write_dataset):
    with pytest.raises(InputError, match="holds a detector, which a dataset never replaces"):
        write_dataset(small_detector, 3, overwrite=True)
    with pytest.raises(InputError, match="holds a dataset, which a detector never replaces"):
        write_arrays(small_dataset, {}, {}, overwrite=True)
    assert "counts" in read_arrays(small_detector)[1]
    assert len(Dataset.open(small_dataset)) == 260


def test_a_run_that_fails_at_once_destroys_and_blocks_nothing(small_dataset, write_dataset):
    fresh = small_dataset.with_name("fresh")
    for path in (small_dataset, fresh):
        with pytest.raises(ZeroDivisionError):
            write_dataset(path, 3, "two", overwrite=True, make=lambda _: 1 / 0)
    assert len(list(Dataset.open(small_dataset))) == 260
    assert write_dataset(fresh, 3, "three") == [range(3)]


def test_a_second_live_run_is_refused(small_dataset, write_dataset):
    with claim_output(small_dataset, "dataset", "one", False):
        with pytest.raises(InputError, match="another run is writing"):
            write_dataset(small_dataset, 300, "two", overwrite=True)
        assert len(Dataset.open(small_dataset)) == 260


def test_a_dead_runs_tasks_spoil_nothing(small_dataset, write_dataset, made_up_sample):
    layout = Dataset.open(small_dataset).layout
    with claim_output(small_dataset, "dataset", "old", True) as output:
        stray = DatasetWriter(output, layout, 9, {}, True).open_staging({"photo é0.jpg": 0})
    write_dataset(small_dataset, 3, "new", overwrite=True)
    before = snapshot(small_dataset)
    stray.encode(lambda _: made_up_sample(5), range(9))
    assert snapshot(small_dataset) == before


def test_a_full_disk_is_explained_and_the_store_resumes(tmp_path, write_dataset, monkeypatch):
    replace = Path.replace

    def fill_up(source, target):
        if target.name.startswith("c.1."):
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fill_up)
        with pytest.raises(InputError, match="the disk is full"):
            write_dataset(tmp_path / "data", 300)
    assert not list(tmp_path.rglob("*.partial"))
    assert write_dataset(tmp_path / "data", 300) == [range(256, 300)]


def test_spans_behave_as_sets():
    rng = random.Random(0)
    spans, members = Spans(), set()
    for _ in range(300):
        start = rng.randrange(40)
        stop = start + rng.randrange(1, 6)
        assert spans.covers(start, stop) == members.issuperset(range(start, stop))
        if rng.random() < 0.6:
            spans, members = spans.adding([(start, stop)]), members | set(range(start, stop))
        else:
            spans, members = spans.without([(start, stop)]), members - set(range(start, stop))
        assert len(spans) == len(members)


@pytest.mark.parametrize(("fingerprint", "overwrite"), [("old", False), ("new", True)])
def test_extending_or_overwriting_cut_off_at_any_step_resumes(
    tmp_path, write_dataset, made_up_sample, cut_off, fingerprint, overwrite
):
    def write(name, count, fingerprint, overwrite=False):
        shift = 7 * (fingerprint == "new")
        write_dataset(
            tmp_path / name, count, fingerprint, overwrite, lambda i: made_up_sample(i + shift)
        )

    def contents(name):
        return {
            str(path.relative_to(tmp_path / name)): data
            for path, data in snapshot(tmp_path / name).items()
        }

    write("before", 2, "old")
    write("after", 3, fingerprint)
    whole = {
        (one.fingerprint, len(one)): list(one) for one in map(Dataset.open, tmp_path.iterdir())
    }
    for steps in itertools.count(0, 3):
        shutil.copytree(tmp_path / "before", tmp_path / str(steps))
        with cut_off(steps):
            write(str(steps), 3, fingerprint, overwrite)
            break
        try:
            found = Dataset.open(tmp_path / str(steps))
            np.testing.assert_equal(list(found), whole[found.fingerprint, len(found)])
        except InputError as error:
            assert "unfinished" in str(error)
        write(str(steps), 3, fingerprint, overwrite)
        assert contents(str(steps)) == contents("after")
    assert steps > 40


@pytest.mark.filterwarnings("error")
def test_a_finished_store_holds_nothing_that_zarr_warns_of(small_dataset, small_detector):
    for path, kind in ((small_dataset, "dataset"), (small_detector, "detector")):
        (path / ".lock").touch()  # as a killed run leaves it
        with claim_output(path, kind, "two", overwrite=True):
            pass
        group = zarr.open_group(path, mode="r", use_consolidated=False)
        assert sorted(group.array_keys()) == sorted(group.attrs["contents"])
