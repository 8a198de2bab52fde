"""Datasets in the formats that other people's training code reads."""

from pipeline.export.write import FORMATS, export

__all__ = ["FORMATS", "export"]
