"""Grids and searches."""
