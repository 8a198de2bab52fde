"""Stores and backgrounds on an S3 server of our own, on loopback."""

import os
import uuid
from pathlib import Path

import fsspec
import numpy as np
import pytest
from moto.server import ThreadedMotoServer

from pipeline.render import render
from pipeline.runner import local_cluster, open_run
from pipeline.stores import lock, read_arrays
from pipeline.stores.folder import open_folder
from synth.errors import InputError
from synth.photos import PhotoSet


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        files = fsspec.filesystem("s3")
        files.mkdir("bucket")
        yield files
        files.clear_instance_cache()
    server.stop()


@pytest.fixture
def url(s3):
    return f"s3://bucket/{uuid.uuid4().hex}.zarr"


def test_render_from_and_to_s3(s3, url, recipe, undisturbed):
    for photo in Path(recipe.backgrounds).iterdir():
        s3.pipe(f"bucket/photos/{photo.name}", photo.read_bytes())
    s3.pipe("bucket/photos/.DS_Store", b"x")
    on_s3 = recipe.overridden(backgrounds="s3://bucket/photos/")
    with local_cluster(1) as client:  # A new one, since workers need the endpoint too.
        render(on_s3, url, count=10, client=client)
        dataset = render(on_s3, url, count=260, client=client)
    assert dataset.fingerprint == undisturbed.fingerprint
    for index in (5, 259):
        np.testing.assert_equal(dataset[index], undisturbed[index])
    assert s3.cat(f"{url}/image/c.0.0.0.0") == undisturbed.folder.read("image/c.0.0.0.0")
    assert not [key for key in s3.find(url) if "/." in key]


def test_a_detector_on_s3_resumes_and_is_replaced(s3, url, local):
    def draw():
        return {"id": uuid.uuid4().hex}

    s3.call_s3("put_object", Bucket="bucket", Key=url.removeprefix("s3://bucket/") + "/")
    with open_run(url, "one", client=local) as run:
        first = run.together({"draw": (draw,)})["draw"]
    with open_run(url, "one", client=local) as run:
        assert run.together({"draw": (draw,)})["draw"] == first
        run.publish({}, {"old": (("n",), np.arange(3)), "older": ((), np.int8(1))})
    with pytest.raises(InputError, match="another fingerprint"), open_run(url, "two"):
        pass
    with open_run(url, "two", overwrite=True) as run:
        run.publish({}, {"new": (("n",), np.arange(4))})
    np.testing.assert_equal(read_arrays(url)[1], {"new": np.arange(4)})
    assert open_folder(url).names() == ["new", "zarr.json"]


def test_other_peoples_objects_are_never_replaced(s3, url):
    s3.pipe(f"{url}/precious", b"x")
    s3.pipe(f"{url}-file", b"x")
    for taken in (url, f"{url}-file"):
        with pytest.raises(InputError, match="never replaced"), open_run(taken, "", overwrite=True):
            pass
    assert open_folder(url).names() == ["precious"]


def test_a_live_lease_refuses_and_a_dead_one_does_not(s3, url, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.1)
    folder = open_folder(url)
    with lock.hold_lock(folder):
        left_behind = folder.read(lock.LOCK)
        with pytest.raises(InputError, match="another run is writing"), lock.hold_lock(folder):
            pass
    folder.write({lock.LOCK: left_behind})
    monkeypatch.setattr(lock, "STALE_SECONDS", 0.3)
    monkeypatch.setattr(lock, "RENEW_SECONDS", 1.0)
    with lock.hold_lock(folder) as check:
        check()
        folder.write({lock.LOCK: left_behind})
        with pytest.raises(InputError, match="taken this store over"):
            check()


def test_bad_urls_are_explained(s3):
    with pytest.raises(InputError, match="no such store"):
        read_arrays("s3://bucket/absent.zarr")
    for bad in ("s3://no-bucket/a.zarr", "nonsense://a.zarr"):
        with pytest.raises(InputError, match=f"{bad}: can't"), open_run(bad, ""):
            pass
    with pytest.raises(InputError, match="holds no photo"):
        PhotoSet.from_folder("s3://bucket/absent", 64)
