import pytest

from synth.model.load import load_model


@pytest.fixture(scope="package")
def hand():
    return load_model()
