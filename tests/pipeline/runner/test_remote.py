"""Clusters that a user started, whose workers can't see the driver's files."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.config
import numpy as np
import pytest
from distributed import Security

from pipeline.render import render
from pipeline.runner import ClusterError, on_worker, open_run
from pipeline.runner import cluster as cluster_module
from pipeline.stores.dataset import Dataset
from synth.photos import PhotoSet

BATCHES = [range(start, start + 5) for start in range(0, 100, 5)]


@pytest.fixture(autouse=True)
def _hidden_scratch(hidden):
    with dask.config.set({"temporary-directory": str(hidden)}):
        yield


def test_rendering_needs_no_shared_disk(remote, recipe, hidden, undisturbed, files_of):
    dataset = render(recipe, hidden / "data.zarr", client=remote.scheduler.address)
    assert files_of(dataset.folder.path) == files_of(undisturbed.folder.path)


def test_large_arguments_and_photos_travel_in_pieces(remote, recipe, monkeypatch):
    def task(rows, photos):
        return {"sum": rows.sum(), "photo": photos.load(3), "at": photos.photos[3].location}

    monkeypatch.setattr(cluster_module, "_MESSAGE_BYTES", 2**19)
    held_before = remote.run(lambda: set(on_worker._held))
    rows, photos = np.arange(2**18), PhotoSet.from_folder(recipe.backgrounds, 50)
    with open_run(None, "", client=remote) as run:
        result = run.together({"fit": (task, rows, run.share(photos))})["fit"]
    assert result["sum"] == rows.sum()
    np.testing.assert_array_equal(result["photo"], photos.load(3))
    assert result["at"] != photos.photos[3].location
    assert remote.run(lambda: set(on_worker._held)) == held_before


def test_another_version_is_refused(remote):
    def pretend(release):
        on_worker.package_version.cache_clear()
        on_worker.version = lambda _: release

    remote.run(pretend, "0.0.1")
    try:
        refusal = pytest.raises(ClusterError, match=r"has chamferlab 0\.0\.1 .* same version")
        with refusal, open_run(None, "", client=remote) as run:
            run.together({"fit": (dict,)})
    finally:
        remote.run(pretend, on_worker.version("chamferlab"))


def test_nobody_at_the_address_is_a_clear_error():
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{ours.getsockname()[1]}", "nonsense://127.0.0.1:1"):
            refusal = pytest.raises(ClusterError, match="can't connect")
            with refusal, open_run(None, "", client=address) as run:
                run.together({"fit": (dict,)})


def test_a_tls_cluster_through_a_life_of_mishaps(new_remote, tmp_path, wait_until):
    security = Security.temporary()
    (tmp_path / "cert.pem").write_text(security.tls_ca_file)
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    settings = {"distributed.comm.tls.ca-file": str(tmp_path / "cert.pem")} | {
        f"distributed.comm.tls.{role}.{part}": str(tmp_path / f"{part}.pem")
        for role in ("client", "scheduler", "worker")
        for part in ("cert", "key")
    }
    env = {"DASK_" + k.upper().replace(".", "__").replace("-", "_"): v for k, v in settings.items()}

    def count(task):
        with open_run(None, "", client=remote.address) as run:
            return run.reduce("count", task, BATCHES, run.share(np.arange(100)))["sum"]

    def task(batch, table):
        if batch.start == 50 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            time.sleep(120)
        return {"sum": table[batch].sum()}

    with new_remote(protocol="tls", env=env) as remote:
        with pytest.raises(ClusterError, match="TLS__CA_FILE"):
            count(task)
        with dask.config.set(settings), ThreadPoolExecutor(1) as driver:
            with (
                dask.config.set({"chamferlab.worker-timeout": "0.2s"}),
                pytest.raises(ClusterError, match=r"no worker for 0\.2 s"),
            ):
                count(task)

            bare = remote.add_worker(missing=("pipeline", "synth"))
            with pytest.raises(ClusterError, match=r"no usable chamferlab .*No module named"):
                count(task)
            bare.kill()

            # The only worker dies midway, and the one that follows has never seen the run.
            first = remote.add_worker()
            total = driver.submit(count, task)
            wait_until(lambda: (tmp_path / "died").exists() or total.done())
            first.kill()
            remote.add_worker()
            assert total.result() == 4950

            (tmp_path / "died").unlink()
            with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
                total = driver.submit(count, task)
                wait_until(lambda: (tmp_path / "died").exists() or total.done())
                remote.processes[0].kill()
                with pytest.raises(ClusterError, match="lost the scheduler"):
                    total.result()


def test_counting_resumes_after_kill_9_while_the_dead_runs_tasks_go_on(
    remote, tmp_path, wait_until
):
    script = """
import sys, time
from pipeline.runner import open_run

def task(batch):
    time.sleep(2 * (batch.start >= 50))
    return {"sum": sum(batch), "first run": len(batch)}

with open_run(sys.argv[1], "one", client=sys.argv[2]) as run:
    run.reduce("count", task, [range(start, start + 5) for start in range(0, 100, 5)])
    time.sleep(600)
"""
    path = tmp_path / "out"
    driver = subprocess.Popen([sys.executable, "-c", script, path, remote.scheduler.address])
    try:
        wait_until(lambda: driver.poll() is not None or list(path.rglob("*.npz")))
    finally:
        driver.kill()
    assert driver.wait() == -9
    with open_run(path, "one", client=remote) as run:
        sums = run.reduce("count", lambda batch: {"sum": sum(batch)}, BATCHES)
    assert sums["sum"] == 4950
    assert sums["first run"] > 0


def test_the_cluster_script_renders_with_pyrender(recipe_file, tmp_path):
    script = Path(__file__).parents[3] / "workflows" / "cluster.sh"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [
        "render",
        recipe_file,
        "--renderer",
        "pyrender",
        "--count",
        "2",
        "-o",
        tmp_path / "data",
    ]
    subprocess.run([script, *command], env=os.environ | {"PATH": path, "WORKERS": "1"}, check=True)
    assert Dataset.open(tmp_path / "data")[0]["mask"].any()
