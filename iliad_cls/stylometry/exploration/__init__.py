"""Exploration of a corpus: Delta distances, clustering and principal components."""
