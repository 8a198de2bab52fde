import psutil
import pytest

from pipeline.runner import local_cluster
from pipeline.runner.processes import head_start
from synth.errors import InputError


def children():
    return {child.pid for child in psutil.Process().children()}


def test_a_local_cluster_takes_the_processes_that_started_early():
    before = children()
    with head_start(1):
        early = children() - before
        with local_cluster(1) as client:
            client.wait_for_workers(1, timeout=120)
            assert set(client.run(lambda: psutil.Process().pid).values()) == early
    assert children() <= before


def test_processes_that_no_cluster_took_are_stopped():
    before = children()
    with pytest.raises(InputError), head_start(2):
        assert len(children() - before) == 2
        raise InputError("no such recipe")
    assert children() <= before
