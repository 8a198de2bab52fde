import itertools
import subprocess
import sys

import numpy as np
import pytest
import xarray

from pipeline.stores import read_arrays, write_arrays
from pipeline.stores.describe import describe_store
from synth.errors import InputError


@pytest.mark.filterwarnings("error")
def test_we_and_xarray_read_what_was_written(small_detector, named_arrays):
    attrs, arrays = read_arrays(small_detector)
    assert attrs == {"labels": ["a", "é"], "tau": 12.5, "fingerprint": "one"}
    labelled = xarray.open_zarr(small_detector, chunks=None)
    for name, (dimensions, values) in named_arrays.items():
        assert arrays[name].tolist() == labelled[name].values.tolist() == values.tolist()
        assert labelled[name].dims == dimensions
    assert "(template: 3, bin: 200)" in describe_store(small_detector)


def test_reading_loads_no_heavy_library(small_detector):
    program = (
        "import sys; from pipeline.stores import read_arrays; read_arrays(sys.argv[1]);"
        "assert not {'dask', 'distributed', 'zarr', 'fsspec', 'pydantic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, small_detector], check=True)


def test_an_overwrite_cut_off_at_any_step_leaves_the_old_or_the_new(
    small_detector, named_arrays, cut_off
):
    new = {"counts": (("n",), np.arange(4)), "extra": (("n",), np.ones(4))}
    seen = set()
    for steps in itertools.count():
        write_arrays(small_detector, {}, named_arrays, fingerprint="one", overwrite=True)
        with cut_off(steps):
            write_arrays(small_detector, {}, new, fingerprint="two", overwrite=True)
            break
        attrs, arrays = read_arrays(small_detector)
        seen.add(attrs["fingerprint"])
        expected = {"one": named_arrays, "two": new}[attrs["fingerprint"]]
        np.testing.assert_equal(arrays, {name: array for name, (_, array) in expected.items()})
    assert seen == {"one", "two"}
    left = {path.name for path in small_detector.iterdir()}
    assert left == {"zarr.json", "counts", "extra"}


def test_a_detector_is_not_replaced_unasked(small_detector):
    for fingerprint in ("one", "two"):
        with pytest.raises(InputError, match="overwrite"):
            write_arrays(small_detector, {}, {}, fingerprint=fingerprint)
    assert "counts" in read_arrays(small_detector)[1]


def test_a_description_gives_every_measures_threshold(tmp_path):
    arrays = {"verifier_threshold": ((), np.array(2.5))}
    write_arrays(tmp_path / "d.zarr", {"thresholds": {"data": 7.0}}, arrays)
    assert "data 7, verified 2.5" in describe_store(tmp_path / "d.zarr")
