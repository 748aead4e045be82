"""The weight shapes of a custom branch. Does not import TensorFlow."""

from typing import Any

from iliad_cls.model.base import LoadContext, Shapes
from iliad_cls.model.network.storage import format_weight_key, name_weight_shapes


def get_expected_shapes(
    description: dict[str, Any], stored_shapes: Shapes, context: LoadContext
) -> Shapes:
    """Return `stored_shapes` if its keys are consecutive; `restore_branch` checks the shapes."""
    keys = [format_weight_key(0, index) for index in range(len(stored_shapes))]
    return name_weight_shapes([stored_shapes[key] for key in keys])
