"""Recipes and cluster set-ups that run as they are."""
