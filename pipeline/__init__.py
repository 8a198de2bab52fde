"""Learns and uses detectors.

Each command is a function in a module of its own name, such as `pipeline.learn.learn`, and
`pipeline.matcher` does the matching. This file imports nothing, so that the matcher loads quickly.
"""
