"""Renderers: posed triangles in, colour, depth and surface numbers out."""
