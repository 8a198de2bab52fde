"""Finds templates in images. Loads without Dask, OpenGL, trimesh or matplotlib."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.matcher.detector import Detector
    from pipeline.matcher.match import Match
    from pipeline.matcher.matcher import Matcher
    from pipeline.matcher.settings import MatchSettings
    from pipeline.matcher.templates import Template

__all__ = ["Detector", "Match", "MatchSettings", "Matcher", "Template"]

# Each is imported on first use, so that reading a recipe's settings does not load numba.
_HOMES = {
    "Detector": "detector",
    "Match": "match",
    "MatchSettings": "settings",
    "Matcher": "matcher",
    "Template": "templates",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
