import pickle
import shutil

import fsspec
import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_storage_options
from PIL import Image

from synth import photos
from synth.errors import InputError
from synth.photos import PhotoSet


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "photos [1]"
    (root / "more").mkdir(parents=True)
    for level, name in enumerate(["a.png", "été b.PNG", "more/a.png"]):
        Image.new("RGB", (80, 40), (level, 100, 200)).save(root / name, "PNG")
    (root / ".DS_Store").write_bytes(b"x")
    (root / "notes.txt").write_bytes(b"x")
    return root


def test_photos_load_under_their_own_names(folder):
    found = PhotoSet.from_folder(folder, 20)
    levels = {name: found.load(i)[0, 0, 0] for i, name in enumerate(found.names)}
    assert levels == {"a.png": 0, "été b.PNG": 1, "more/a.png": 2}
    assert found.load(0).shape == (10, 20, 3)
    assert not found.load(0).flags.writeable
    assert PhotoSet.from_folder(folder, 500).load(0).shape == (40, 80, 3)
    assert found.subset([2, 0]).names == (found.names[2], found.names[0])
    assert pickle.loads(pickle.dumps(found)) == found


class Server(LocalFileSystem):
    """The local disk, addressed as fsspec's FTP and SFTP are: the host is no part of a path."""

    protocol = "server"

    def __init__(self, host, port, username, password):
        assert (host, port, username, password) == ("nas", 2121, "me", "secret")
        super().__init__()

    @classmethod
    def _strip_protocol(cls, path):
        return infer_storage_options(path)["path"]

    @staticmethod
    def _get_kwargs_from_urls(url):
        options = infer_storage_options(url)
        return {key: options[key] for key in options.keys() - {"protocol", "path"}}


@pytest.mark.parametrize(
    "url",
    [
        "server://me:secret@nas:2121{folder}",
        "server://me:secret@nas:2121{folder}/",
        "zip://photos [1]::{archive}",
        "zip://::server://me:secret@nas:2121{archive}",
    ],
)
def test_a_url_may_name_a_host_or_an_archive(folder, tmp_path, url):
    fsspec.register_implementation("server", Server)
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path, folder.name)
    found = PhotoSet.from_folder(url.format(folder=folder, archive=archive), 20)
    assert found.digest == PhotoSet.from_folder(folder, 20).digest


def test_digest_and_order_follow_contents_and_not_names(folder, tmp_path):
    before = PhotoSet.from_folder(folder, 20)
    moved = shutil.copytree(folder, tmp_path / "moved")
    (moved / "a.png").rename(moved / "z.png")
    shutil.copy(moved / "z.png", moved / "copy.png")
    after = PhotoSet.from_folder(moved, 20)
    assert (after.digest, len(after)) == (before.digest, 3)
    Image.new("RGB", (80, 40)).save(moved / "more/a.png")
    assert PhotoSet.from_folder(moved, 20).digest != before.digest
    assert PhotoSet.from_folder(folder, 21).digest != before.digest


@pytest.mark.parametrize("name", ["bad.jpg", "bad.png", "bad.webp"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_an_empty_or_cut_photo_is_refused_before_any_is_used(folder, name, kept):
    Image.effect_noise((64, 64), 50).save(folder / name)
    whole = (folder / name).read_bytes()
    (folder / name).write_bytes(whole + b"a phone's own data")
    assert name in PhotoSet.from_folder(folder, 22).names
    (folder / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=f"{name}: damaged"):
        PhotoSet.from_folder(folder, 22)


def test_a_corrupt_or_changed_photo_fails_by_name(folder):
    whole = (folder / "a.png").read_bytes()
    (folder / "a.png").write_bytes(whole[:41] + bytes(20) + whole[61:])
    found = PhotoSet.from_folder(folder, 22)
    with pytest.raises(InputError, match=r"^a\.png: damaged"):
        found.load(found.names.index("a.png"))
    Image.new("RGB", (8, 8)).save(folder / "more/a.png")
    with pytest.raises(InputError, match=r"a\.png: the photo changed"):
        found.load(found.names.index("more/a.png"))


def test_missing_and_empty_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        PhotoSet.from_folder(tmp_path / "absent", 20)
    with pytest.raises(InputError, match="holds no"):
        PhotoSet.from_folder(tmp_path, 20)


def test_the_cache_keeps_the_latest_photos_within_its_budget(folder, monkeypatch):
    monkeypatch.setattr(photos, "CACHE_BYTES", 2 * 12 * 24 * 3)
    found = PhotoSet.from_folder(folder, 24)
    first, _, last = map(found.load, range(3))
    assert found.load(2) is last
    assert found.load(0) is not first
    np.testing.assert_array_equal(found.load(0), first)


def test_an_error_shows_no_password():
    with pytest.raises(InputError, match="nowhere://me@host/photos: can't list") as caught:
        PhotoSet.from_folder("nowhere://me:secret@host/photos", 100)
    assert "secret" not in str(caught.value)
