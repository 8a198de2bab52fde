"""Finds templates in images. Loads without Dask, OpenGL, trimesh or matplotlib."""
