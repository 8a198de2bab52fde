"""Measures a detector on unseen renders or on labelled photos.

`labels`, `rules` and `curves` need only NumPy, and judge any matcher that gives labelled boxes.
"""
