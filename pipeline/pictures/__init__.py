"""Draws matches, labels and templates for people to look at."""
