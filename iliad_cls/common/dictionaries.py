"""Operations on nested dictionaries."""

from collections.abc import Mapping
from typing import Any


def flatten_dict(nested: Mapping[str, Any], prefix: str = "", depth: int = 9) -> dict[str, Any]:
    """Return the values of `nested` by dotted key after `prefix`, at most `depth` levels down."""
    flat = {}
    for key, value in nested.items():
        if depth and isinstance(value, dict):
            flat.update(flatten_dict(value, f"{prefix}{key}.", depth - 1))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
