import os
import time
import uuid
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

from pipeline.runner import Cluster, ClusterError, on_worker, open_run
from pipeline.runner import cluster as cluster_module
from pipeline.runner.stream import MAX_FAILURES, stream
from pipeline.stores import read_arrays
from synth.errors import InputError

BATCHES = [range(start, min(start + 7, 100)) for start in range(0, 100, 7)]


@pytest.fixture(params=["local", "remote"])
def either(request):
    return request.getfixturevalue(request.param)


def test_stages_equal_plain_python(either, tmp_path):
    table = np.arange(100) ** 2

    def count(batch, table, modulus):
        return {"bins": np.bincount(table[batch] % modulus, minlength=modulus).astype("u1") * 30}

    def mine(batch, tables):
        time.sleep(0.1 * (batch.start == 0))
        return {"file": tables["squares"][batch], "odd": [i for i in batch if i % 50 == 1]}

    with open_run(tmp_path / "out", "one", client=either) as run:
        shared = run.share(table)
        sums = run.reduce("count", count, BATCHES, shared, 9)
        rows = run.collect("mine", mine, BATCHES, {"squares": shared})
        fit = run.together({"fit": (lambda rows: {"total": rows["file"].sum()}, rows)})["fit"]
        assert run.reduce("none", count, []) == run.collect("none", mine, []) == {}
        with pytest.raises(InputError, match="unfinished"):
            read_arrays(tmp_path / "out")
        run.publish({}, {"bins": (("bin",), sums["bins"])})
    expected = 30 * np.bincount(table % 9, minlength=9)
    np.testing.assert_array_equal(read_arrays(tmp_path / "out")[1]["bins"], expected)
    np.testing.assert_equal(rows, {"file": table, "odd": [1, 51]})
    assert (rows["odd"].dtype, fit["total"]) == (np.int64, table.sum())


def test_a_shared_object_is_loaded_once_by_each_worker(local):
    class Loaded:
        def __reduce__(self):
            return uuid.uuid4, ()

    with open_run(None, "", client=local) as run:
        shared = run.share(Loaded())
        seen = [
            run.collect("ids", lambda _, one: {"id": [f"{os.getpid()} {one}"]}, BATCHES, shared)
            for _ in range(2)
        ]
    loads = {text for rows in seen for text in rows["id"].tolist()}
    assert len(loads) == len({text.split()[0] for text in loads})


def test_two_fits_run_at_once_on_one_thread_each(local, tmp_path):
    def fit(rows, me, other):
        (tmp_path / me).touch()
        deadline = time.monotonic() + 60
        while not (tmp_path / other).exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        rows += 1
        threads = [cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpool_info())]
        return {"sum": rows.sum(), "threads": threads}

    rows = np.ones((2000, 1000), np.uint8)
    with open_run(None, "", client=local) as run:
        fits = run.together({"a": (fit, rows, "a", "b"), "b": (fit, rows, "b", "a")})
    assert fits["a"]["sum"] == fits["b"]["sum"] == 2 * rows.sum()
    assert set(fits["a"]["threads"]) == {1}


@pytest.mark.parametrize("stage", ["reduce", "collect"])
def test_a_failed_run_redoes_only_unfinished_batches(local, tmp_path, stage):
    def attempt(log, bad):
        def task(batch):
            if batch.start == bad:
                time.sleep(0.5)
                raise InputError("bad batch")
            (log / str(batch.start)).touch()
            return {"sum": [sum(batch)]}

        log.mkdir()
        with open_run(tmp_path / "out", "one", client=local) as run:
            return getattr(run, stage)("stage", task, BATCHES)["sum"].sum()

    with pytest.raises(InputError, match="bad batch"):
        attempt(tmp_path / "first", 98)
    assert attempt(tmp_path / "second", None) == 4950
    redone = {path.name for path in (tmp_path / "second").iterdir()}
    assert "98" in redone
    assert len(redone) <= 5  # the most that were in flight
    for checkpoint in (tmp_path / "out").rglob("*.npz"):
        checkpoint.write_bytes(checkpoint.read_bytes()[:-30])
    assert attempt(tmp_path / "third", None) == 4950
    assert len(list((tmp_path / "third").iterdir())) == len(BATCHES)


def test_a_finished_store_needs_no_work_and_survives_a_failed_overwrite(local, tmp_path):
    path = tmp_path / "out"
    with open_run(path, "one", client="tcp://never contacted") as run:
        assert not run.finished
        run.publish({}, {"x": (("n",), np.arange(3))})
    with open_run(path, "one") as run:
        assert run.finished
    with pytest.raises(InputError, match="another fingerprint"), open_run(path, "two"):
        pass
    for _ in range(2):
        with open_run(path, "two", client=local, overwrite=True) as run:
            drawn = run.together({"draw": (lambda: {"id": uuid.uuid4().hex},)})["draw"]["id"].item()
            (tmp_path / drawn).mkdir(exist_ok=True)
        assert read_arrays(path)[0]["fingerprint"] == "one"
    assert len(list(tmp_path.iterdir())) == 2  # The second attempt resumed the first.
    (path / "x/c.0").unlink()
    with open_run(path, "one") as run:
        assert not run.finished


def test_retries_are_bounded_and_mend_a_passing_fault(local, tmp_path):
    def task(folder, needed):
        Path(folder, uuid.uuid4().hex).touch()
        if len(list(folder.iterdir())) < needed:
            raise RuntimeError("flaky")
        return {"ok": True}

    with open_run(None, "", client=local) as run:
        with pytest.raises(RuntimeError, match="flaky"):
            run.together({"fit": (task, tmp_path, 99)})
        assert len(list(tmp_path.iterdir())) == MAX_FAILURES
        assert run.together({"fit": (task, tmp_path, MAX_FAILURES + 2)})["fit"]["ok"]
        with pytest.raises(TypeError, match="cast"):
            run.reduce("floats", lambda _: {"x": 0.5}, BATCHES[:1])


def test_a_huge_stage_keeps_few_tasks_in_the_scheduler(local):
    asked = iter(range(10**12))
    with Cluster(client=local) as cluster:
        for turn, _ in enumerate(stream(cluster, "huge", abs, asked)):
            assert len(local.futures) <= 5
            if turn == 20:
                break
    assert next(asked) < 120


def test_only_the_workers_that_fit_are_sent_the_rows(local):
    def held():
        return set(on_worker._held)

    before = local.run(held)
    with Cluster(client=local) as cluster:
        for _ in stream(cluster, "fit", abs, [1], most_workers=1):
            assert sum(bool(now - before[one]) for one, now in local.run(held).items()) == 1


def test_a_local_cluster_listens_on_loopback_only(local):
    listening = [
        connection.laddr.ip
        for pid in (os.getpid(), *(process.pid for process in local.processes))
        for connection in psutil.Process(pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert len(listening) >= 3
    assert set(listening) == {"127.0.0.1"}


def test_a_killed_worker_is_replaced_but_not_for_ever(tmp_path, monkeypatch):
    def task(batch, table):
        if batch.start == 49 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(9)
        return {"sum": table[batch].sum()}

    with open_run(None, "", workers=1) as run:
        assert run.reduce("count", task, BATCHES, run.share(np.arange(100)))["sum"] == 4950
        monkeypatch.setattr(cluster_module, "MAX_DEATHS", 0)
        with pytest.raises(ClusterError, match=r"keep dying \(exit status 9\)"):
            run.together({"fit": (os._exit, 9)})


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": 2, "client": "tcp://x:1"}])
def test_senseless_options_are_refused_before_any_write(tmp_path, options):
    with pytest.raises(InputError, match="--workers"), open_run(tmp_path / "out", "", **options):
        pass
    assert not (tmp_path / "out").exists()
