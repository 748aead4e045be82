"""The stored form of the n-gram branch, and its validation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from iliad_cls.model.base import LoadContext, Shape, Shapes, is_integer_in_range, require_valid

FAMILIES = ("characters", "words")
COUNTING_VIEWS = ("tfidf", "zscore")  # The other views use binary features.
# Each view's weight in the ensemble before that is fitted.
PRIOR_VIEW_WEIGHTS = {"tfidf": 0.35, "zscore": 0.6, "nbsvm": 0.2, "bayes": 0.05}
MAX_HASH_BITS = 24  # Bounds a column table at 64 MiB.


class NgramShape(NamedTuple):
    """Which n-grams are counted, and the width of their hashes."""

    characters: int  # maximum length of a character n-gram
    words: int  # maximum length of a word n-gram
    skips: int  # maximum number of words between the two words of a skip-bigram
    bits: int  # each family has 2**bits buckets


def serialize_shape(shape: NgramShape) -> dict[str, Any]:
    """Return the `shape` object of the branch's entry in `model.json`."""
    return {
        "characters": shape.characters,
        "words": shape.words,
        "skips": shape.skips,
        "bits": shape.bits,
    }


def deserialize_shape(stored: Mapping[str, Any]) -> NgramShape:
    """Invert `serialize_shape`. The values are not validated."""
    return NgramShape(
        characters=stored["characters"],
        words=stored["words"],
        skips=stored["skips"],
        bits=stored["bits"],
    )


def get_expected_shapes(
    description: dict[str, Any], stored_shapes: Shapes, context: LoadContext
) -> Shapes:
    """Validate the branch's entry in `model.json`, and return the array shapes that it implies.

    Args:
        description: The entry.
        stored_shapes: Shapes in the weights file, which supply each family's feature count.
        context: Supplies the number of authors.
    """
    shape = deserialize_shape(description["shape"])
    require_valid(
        is_integer_in_range(shape.characters, 1, 8)
        and is_integer_in_range(shape.words, 1, 5)
        and is_integer_in_range(shape.skips, 0, 4)
        and is_integer_in_range(shape.bits, 1, MAX_HASH_BITS),
        "n-gram shape",
    )
    views = description["views"]
    known_views = set(views) & set(PRIOR_VIEW_WEIGHTS)
    require_valid(0 < len(views) == len(known_views), "n-gram views")
    counting_view_count = len(known_views & set(COUNTING_VIEWS))
    expected: dict[str, Shape] = {"bias": (len(views), context.author_count)}
    for family in FAMILIES:
        (feature_count,) = stored_shapes[f"{family}/buckets"]
        scales_shape = (counting_view_count, feature_count) if counting_view_count else (0,)
        expected[f"{family}/buckets"] = (feature_count,)
        expected[f"{family}/scales"] = scales_shape
        expected[f"{family}/weights"] = (len(views), feature_count, context.author_count)
    return expected
