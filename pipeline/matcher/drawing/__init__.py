"""Finds an object from one drawing of it, with no training."""
