"""The settings under `model.custom`."""

from typing import Any

# For each name: a `_target_` that returns a Keras model, and its arguments.
Settings = dict[str, Any]
