"""Datasets and detectors as Zarr stores. Reading one loads neither Dask nor `zarr` itself."""

from pipeline.stores.detector import read_arrays, write_arrays

__all__ = ["read_arrays", "write_arrays"]
