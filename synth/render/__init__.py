"""Renderers: posed triangles in, colour, depth and surface numbers out."""

from importlib import import_module

from synth.render.layers import Renderer

_MODULES = {"raster": "synth.render.raster", "pyrender": "synth.render.opengl"}


def get_renderer(name: str) -> Renderer:
    """Return the renderer of that name, importing it on first use."""
    return import_module(_MODULES[name]).render
