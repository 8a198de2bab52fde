"""The one way that render, learn and evaluate run on Dask."""

from pipeline.runner.cluster import Cluster, ClusterError
from pipeline.runner.local import local_cluster
from pipeline.runner.run import Run, open_run

__all__ = ["Cluster", "ClusterError", "Run", "local_cluster", "open_run"]
