"""Learns a detector from a recipe, stage by stage, on Dask."""

from pipeline.learn.stages import learn

__all__ = ["learn"]
