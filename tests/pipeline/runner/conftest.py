"""Real clusters: a local one, and one of separate processes that share no disk with the driver."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from PIL import Image

from pipeline.recipe import load_recipe
from pipeline.render import render

RECIPE = """
backgrounds = "photos"
models = [{ gestures = ["open", "fist"] }]
templates.sizes = [24]
scene.size = [48, 32]
samples = { feature = 200, reference = 100, background = 100 }
"""

# Runs first in each of the cluster's processes.
GUARD = """
import sys

def guard(event, args):
    if event == "open" and str(args[0]).startswith({hidden!r}):
        raise FileNotFoundError(2, "No such file or directory", args[0])
    if event == "import" and args[0].partition(".")[0] in {missing!r}:
        raise ModuleNotFoundError(f"No module named {{args[0]!r}}")
    if event == "socket.connect" and isinstance(args[1], tuple) and args[1][0] != "127.0.0.1":
        raise SystemExit(f"reached beyond loopback, for {{args[1]}}")

sys.addaudithook(guard)
from dask.__main__ import main
main()
"""
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


def _wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return value


@dataclass
class Remote:
    """A scheduler without chamferlab, and workers that can't open anything under `hidden`."""

    folder: Path
    hidden: Path
    env: dict
    stack: ExitStack
    address: str = ""
    processes: list = field(default_factory=list)

    def start(self, *arguments, missing=()):
        guard = GUARD.format(hidden=str(self.hidden), missing=missing)
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-c", guard, *map(str, arguments), *LOOPBACK],
                env=os.environ | self.env | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)},
                stderr=log,
            )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        self.processes.append(process)
        return process

    def add_worker(self, threads=1, missing=()):
        return self.start(
            "worker", self.address, "--no-nanny", "--nthreads", threads, missing=missing
        )


@contextmanager
def _remote(folder, hidden, protocol="tcp", env=None):
    with ExitStack() as stack:
        remote = Remote(folder, hidden, env or {}, stack)
        file = folder / "scheduler.json"
        options = ["--port", 0, "--protocol", protocol, "--scheduler-file", file]
        remote.start("scheduler", *options, missing=("pipeline", "synth"))
        _wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        remote.address = json.loads(file.read_text())["address"]
        yield remote


@pytest.fixture(scope="session")
def wait_until():
    return _wait_until


@pytest.fixture(scope="session")
def hidden(tmp_path_factory):
    """The driver's disk, which remote workers can't see."""
    return tmp_path_factory.mktemp("hidden")


@pytest.fixture(scope="session")
def new_remote(tmp_path_factory, hidden):
    return lambda **options: _remote(tmp_path_factory.mktemp("remote"), hidden, **options)


@pytest.fixture(scope="session")
def local(client):
    client.wait_for_workers(2, timeout=120)
    return client


@pytest.fixture(scope="session")
def remote(new_remote):
    with new_remote() as cluster, Client(cluster.address, set_as_default=False) as client:
        cluster.add_worker(threads=4)
        client.wait_for_workers(1, timeout=120)
        yield client


@pytest.fixture(scope="session")
def recipe_file(hidden):
    (hidden / "photos").mkdir()
    for number in range(6):
        pixels = np.random.default_rng(number).integers(0, 256, (60, 80, 3), np.uint8)
        Image.fromarray(pixels).save(hidden / "photos" / f"{number}.png")
    (hidden / "tiny.toml").write_text(RECIPE)
    return hidden / "tiny.toml"


@pytest.fixture(scope="session")
def recipe(recipe_file):
    return load_recipe(recipe_file)


@pytest.fixture(scope="session")
def files_of():
    """Return a function that reads all the files of a store, to compare it with another."""

    def read(root):
        paths = (path for path in root.rglob("*") if path.is_file() and path.name != ".lock")
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}

    return read


@pytest.fixture(scope="session")
def undisturbed(recipe, local, tmp_path_factory):
    return render(recipe, tmp_path_factory.mktemp("data") / "data.zarr", client=local)
