"""Renderers: posed triangles in, colour, depth and surface numbers out."""

from synth.render.layers import Renderer


def get_renderer(name: str) -> Renderer:
    """Return the renderer of that name, importing it on first use."""
    if name == "pyrender":
        from synth.render import opengl

        return opengl.render
    from synth.render import raster

    return raster.render


def check_renderer(name: str) -> None:
    """Fail now, with advice, if the renderer can't run on this machine."""
    if name == "pyrender":
        from synth.render import opengl

        opengl.check()
