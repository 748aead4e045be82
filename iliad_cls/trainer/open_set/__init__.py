"""Fitting the open-set model, and trying it on held-out works and authors."""
