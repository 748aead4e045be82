"""Validation of a stored style branch."""

from typing import Any

from iliad_cls.model.base import LoadContext, Shape, Shapes, require_valid
from iliad_cls.model.style.settings import VIEWS


def get_expected_shapes(
    description: dict[str, Any], stored_shapes: Shapes, context: LoadContext
) -> Shapes:
    """Validate the branch's entry in `model.json`, and return the shape of each of its arrays."""
    views = description["views"]
    require_valid(0 < len(views) == len(set(views) & set(VIEWS)), "style views")
    expected: dict[str, Shape] = {"common": stored_shapes["common"][:1]}
    for view in views:
        (ngram_count,) = stored_shapes[f"{view}/buckets"]
        expected |= {f"{view}/{key}": (ngram_count,) for key in ("buckets", "scale", "centre")}
        expected |= {
            f"{view}/weights": (ngram_count, context.author_count),
            f"{view}/bias": (context.author_count,),
        }
    return expected
