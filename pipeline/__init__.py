"""Learns and uses detectors: recipes, stores, Dask graphs, evaluation and the command line."""
