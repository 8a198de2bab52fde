"""The one way that render, learn and evaluate run on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.runner.cluster import Cluster, ClusterError
    from pipeline.runner.local import local_cluster
    from pipeline.runner.run import Run, open_run

__all__ = ["Cluster", "ClusterError", "Run", "local_cluster", "open_run"]

# Each is imported on first use, so that `processes` can start workers before the rest loads.
_HOMES = {
    "Cluster": "cluster",
    "ClusterError": "cluster",
    "Run": "run",
    "local_cluster": "local",
    "open_run": "run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
