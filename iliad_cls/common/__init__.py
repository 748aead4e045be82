"""Errors, limits, atomic writes, the output registry, metrics and threads."""
