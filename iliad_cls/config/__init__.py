"""The config schema, and its composition with Hydra."""
