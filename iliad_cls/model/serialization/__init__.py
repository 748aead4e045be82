"""Saving and loading a model."""
