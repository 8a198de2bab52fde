import json
import logging
import re
from types import SimpleNamespace

import pytest
from PIL import Image

from pipeline.cli import main
from pipeline.recipe import load_recipe
from pipeline.samples import SampleSource


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    for package in ("pipeline", "synth"):  # `main` points these at this test's captured stderr.
        monkeypatch.setattr(logging.getLogger(package), "handlers", [])

    def run(*words, status=0):
        try:
            actual = main([str(word) for word in words])
        except SystemExit as stop:
            actual = stop.code
        out, err = capsys.readouterr()
        assert actual == status, err
        err = re.sub(r"(?m)^Compiling .*\n", "", err)  # That depends on numba's cache.
        lines = [json.loads(line) for line in out.splitlines()] if "--json" in words else None
        return SimpleNamespace(out=out, err=err, json=lines)

    return run


@pytest.fixture(scope="session")
def unseen(tiny_recipe):
    return SampleSource.from_recipe(load_recipe(tiny_recipe), held_out=True)


@pytest.fixture
def photos(tmp_path, unseen):
    """A folder with the renders 0.png to 3.png."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for index in range(4):
        Image.fromarray(unseen.sample(index).image).save(folder / f"{index}.png")
    return folder


@pytest.fixture
def cluster(client):
    """The options that send a command to the tests' cluster."""
    return "--scheduler", client.scheduler.address
