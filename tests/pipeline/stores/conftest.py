"""Stores of made-up contents, written without a renderer or a cluster."""

from contextlib import contextmanager, suppress

import numpy as np
import pytest

from pipeline.stores import write_arrays
from pipeline.stores.dataset_writer import DatasetWriter
from pipeline.stores.folder import LocalFolder
from pipeline.stores.layout import Layout
from pipeline.stores.output import claim_output
from synth.camera import Camera
from synth.sample import ObjectLabel, Sample

LAYOUT = Layout(12, 8, ("cup", "=é"), ("a", "b", "c"), ((0, 1),), ("j", "k"), 2, True)
PHOTOS = {f"photo é{number}.jpg": number for number in range(5)}


def _sample(index):
    rng = np.random.default_rng(index)

    def floats(*shape):
        return rng.random(shape, np.float32)

    objects = tuple(
        ObjectLabel(
            label=LAYOUT.labels[slot],
            model=slot,
            hypothesis=index,
            position=tuple(rng.random(2).tolist()),
            scale=rng.random(),
            box=(1.0, 2.0, 5.0, 6.0),
            full_box=tuple(rng.random(4).tolist()),
            visible_fraction=rng.random(),
            keypoints=floats(3 - slot, 2),
            keypoints_3d=floats(3 - slot, 3),
            keypoints_hidden=floats(3 - slot) > 0.5,
            angles=floats(2 - 2 * slot),
            rotation=floats(3, 3),
            translation=floats(3),
            mirrored=bool(index % 2),
        )
        for slot in range(index % 3)
    )
    image = rng.integers(0, 256, (8, 12, 3), np.uint8)
    mask = rng.integers(0, len(objects) + 1, (8, 12), np.uint8)
    camera = Camera.from_fov(12, 8, 40 + rng.random())
    return Sample(image, mask, floats(8, 12), camera, list(PHOTOS)[index % 5], objects)


def _write(path, count, fingerprint="one", overwrite=False, make=_sample, layout=LAYOUT):
    """Write as `render` does, and return the batches that were made."""
    with claim_output(path, "dataset", fingerprint, overwrite) as output:
        writer = DatasetWriter(output, layout, count, {"name": "made up"}, overwrite)
        encoder = writer.open_staging(PHOTOS)
        batches = list(writer.pending())
        for batch in batches:
            writer.commit([encoder.encode(make, batch)])
        writer.finish()
    return batches


@pytest.fixture
def cut_off():
    """Return a context in which the process seems to die after changing so many files."""

    @contextmanager
    def dying(steps):
        left = iter(range(steps))

        def stepwise(method):
            def change(folder, keys, **options):
                for key in list(keys):
                    if next(left, None) is None:
                        raise KeyboardInterrupt
                    method(folder, {key: keys[key]} if isinstance(keys, dict) else [key])

            return change

        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            for name in ("write", "move", "remove"):
                patch.setattr(LocalFolder, name, stepwise(getattr(LocalFolder, name)))
            yield

    return dying


@pytest.fixture
def made_up_sample():
    return _sample


@pytest.fixture
def write_dataset():
    return _write


@pytest.fixture
def small_dataset(tmp_path):
    _write(tmp_path / "data [1].zarr", 260)
    return tmp_path / "data [1].zarr"


@pytest.fixture
def named_arrays():
    return {
        "counts": (("template", "bin"), np.arange(600).reshape(3, 200)),
        "weights": (("bin", "template"), np.linspace(0, 1, 600, dtype=">f4").reshape(3, 200).T),
        "names": (("template",), np.array(["a", "é", ""])),
        "flags": (("template",), np.zeros(3, bool)),
        "scalar": ((), np.float64(2.5)),
        "empty": (("template", "keypoint"), np.zeros((3, 0), np.float32)),
    }


@pytest.fixture
def small_detector(tmp_path, named_arrays):
    path = tmp_path / "detector.zarr"
    write_arrays(path, {"labels": ["a", "é"], "tau": 12.5}, named_arrays, fingerprint="one")
    return path
