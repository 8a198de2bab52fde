"""A small real cluster, and the tiny stores that many tests read."""

import pytest

TINY_RECIPE = """
[[models]]
gestures = ["open", "fist"]

[templates]
sizes = [56, 64]

[scene]
size = [160, 120]

[samples]
feature = 48
reference = 32
background = 32
"""


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY_RECIPE)
    return path


@pytest.fixture(scope="session")
def client():
    from pipeline.runner import local_cluster

    with local_cluster(2) as client:
        yield client


@pytest.fixture(scope="session")
def tiny_detector(tiny_recipe, client, tmp_path_factory):
    from pipeline.learn import learn

    path = tmp_path_factory.mktemp("detector") / "tiny.zarr"
    learn(tiny_recipe, path, client=client)
    return path


@pytest.fixture(scope="session")
def tiny_dataset(tiny_recipe, client, tmp_path_factory):
    from pipeline.render import render

    path = tmp_path_factory.mktemp("dataset") / "data.zarr"
    render(tiny_recipe, path, client=client)
    return path
