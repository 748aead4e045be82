"""Authorship verification: the likelihood ratio that two texts share an author."""
