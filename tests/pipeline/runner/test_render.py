import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import psutil
import pytest

from pipeline.render import render
from pipeline.samples import SampleSource
from pipeline.stores.dataset import Dataset
from synth.errors import InputError

# A user's script, with no `if __name__ == "__main__"`. It stalls from the third batch on.
SCRIPT = """
import sys, time
import pipeline.render
from pipeline.recipe import load_recipe
from pipeline.samples import SampleSource

class Stalling(SampleSource):
    def sample(self, index):
        time.sleep(600 * (index >= 512))
        return SampleSource.sample(self, index)

pipeline.render.SampleSource = Stalling
pipeline.render.render(load_recipe(sys.argv[1]), sys.argv[2], workers=1)
"""


def test_the_store_holds_the_samples_that_learning_uses(undisturbed, recipe):
    source = SampleSource.from_recipe(recipe)
    assert (len(undisturbed), undisturbed.fingerprint) == (source.learn_count, source.fingerprint)
    for index in (*range(8), 255, 256, 599):
        expected = asdict(source.sample(index)) | {"depth": np.zeros((32, 48))}
        np.testing.assert_equal(asdict(undisturbed.sample(index)), expected)


def test_extending_gives_the_same_bytes_as_one_run(local, recipe, undisturbed, files_of, tmp_path):
    assert len(render(recipe, tmp_path, count=300, client=local)) == 300
    render(recipe, tmp_path, client=local)
    assert files_of(tmp_path) == files_of(undisturbed.folder.path)
    assert len(render(recipe, tmp_path, count=5, client="tcp://never contacted")) == 600
    with pytest.raises(InputError, match="another fingerprint"):
        render(recipe.overridden(seed=1), tmp_path, client=local)
    with pytest.raises(InputError, match="--count"):
        render(recipe, tmp_path, count=0)


def test_a_corrupt_background_fails_by_name(local, recipe, tmp_path):
    photos = shutil.copytree(recipe.backgrounds, tmp_path / "photos")
    for name in ("cut 1.png", "cut 2.png"):  # One of them may be held out for evaluation.
        (photos / name).write_bytes((photos / "0.png").read_bytes()[: 500 + int(name[4])])
    with pytest.raises(InputError, match=r"cut \d\.png: damaged"):
        render(recipe.overridden(backgrounds=photos), tmp_path / "out", client=local)
    assert len(render(recipe, tmp_path / "out", count=1, client=local)) == 1


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_driver_leaves_no_worker_and_resumes(
    blow, local, recipe, recipe_file, undisturbed, files_of, wait_until, tmp_path
):
    script, path = tmp_path / "script.py", tmp_path / "data.zarr"
    script.write_text(SCRIPT)

    def two_batches_written():
        root = path / "zarr.json"
        return root.exists() and json.loads(root.read_text())["attributes"]["written"] == [[0, 512]]

    driver = subprocess.Popen(
        [sys.executable, script, recipe_file, path],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_until(lambda: driver.poll() is not None or two_batches_written())
        [worker] = psutil.Process(driver.pid).children()
        with pytest.raises(InputError, match="another run is writing"):
            render(recipe, path, client=local)
        os.killpg(driver.pid, blow)
        errors = driver.communicate(timeout=60)[1]
        assert driver.returncode == -blow
        assert "never retrieved" not in errors
        assert blow == signal.SIGKILL or errors.endswith("KeyboardInterrupt\n")
    finally:
        driver.kill()
    wait_until(
        lambda: (
            not any(
                process.pid == worker.pid and process.info["status"] != psutil.STATUS_ZOMBIE
                for process in psutil.process_iter(["status"])
            )
        )
    )
    with pytest.raises(InputError, match="unfinished"):
        Dataset.open(path)
    kept = (path / "image/c.1.0.0.0").stat().st_mtime_ns
    render(recipe, path, client=local)
    assert (path / "image/c.1.0.0.0").stat().st_mtime_ns == kept
    assert files_of(path) == files_of(undisturbed.folder.path)
