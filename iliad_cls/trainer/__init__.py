"""Folds, the blend and the refit. Knows no branch by name."""
