"""Finds an object from one drawing of it, with no training."""

from pipeline.matcher.drawing.boundaries import Boundaries
from pipeline.matcher.drawing.finder import Finder, find
from pipeline.matcher.drawing.settings import FindSettings

__all__ = ["Boundaries", "FindSettings", "Finder", "find"]
