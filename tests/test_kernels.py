"""Kernels whose numbers end up in a store must round the same way however they were compiled."""

import importlib
import pkgutil

from numba.core.dispatcher import Dispatcher

import pipeline.matcher.verifier
import synth


def test_no_kernel_of_samples_or_features_may_reorder_its_arithmetic():
    """With that freedom, freshly compiled code gives other pixels than code from the cache."""
    names = [
        module.name
        for package in (synth, pipeline.matcher.verifier)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        if not module.name.endswith("__main__")
    ]
    flags = {
        f"{name}.{title}": kernel.targetoptions.get("fastmath", set())
        for name in names
        for title, kernel in vars(importlib.import_module(name)).items()
        if isinstance(kernel, Dispatcher)
    }
    assert len(flags) > 20
    assert [
        k for k, given in flags.items() if given is True or given - {"nnan", "ninf", "nsz"}
    ] == []
