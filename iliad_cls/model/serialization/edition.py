"""The `edition` object of `model.json`: the normalizer, and the verdicts to withhold."""

from collections.abc import Mapping, Sequence
from typing import Any

from iliad_cls.data.text import normalizer, tokenizer
from iliad_cls.data.text.normalizer import TextNormalizer
from iliad_cls.model.base import require_valid

# What formats 1 and 2, which lack the object, imply.
EMPTY_EDITION: Mapping[str, Any] = {
    "normalize": [],
    "replacements": [],
    "typed": False,
    "withheld": {},
}


def serialize_edition(
    text_normalizer: TextNormalizer, withholding_reasons: Mapping[str, str]
) -> dict[str, Any]:
    """Return the stored form of a model's normalizer and of its reasons by author."""
    return {
        "normalize": list(text_normalizer.folds),
        "replacements": [list(pair) for pair in text_normalizer.replacements],
        "typed": text_normalizer.keeps_spacing,
        "withheld": dict(withholding_reasons),
    }


def restore_normalizer(stored: Mapping[str, Any]) -> TextNormalizer:
    """Return the normalizer of the `stored` object, or raise `ValueError` if it is invalid."""
    pairs = tuple((source, target) for source, target in stored["replacements"])
    has_valid_cells = all(
        isinstance(cell, str) and len(cell) <= normalizer.MAX_CELL_CHARACTERS
        for pair in pairs
        for cell in pair
    )
    require_valid(has_valid_cells, "edition.replacements")
    if pairs:
        counts = tokenizer.tokenize_texts([source for source, _ in pairs]).token_counts
        is_in_range = (counts > 0) & (counts <= normalizer.MAX_SOURCE_TOKEN_COUNT)
        require_valid(is_in_range.all(), "edition.replacements")
    require_valid(isinstance(stored["typed"], bool), "edition.typed")
    text_normalizer = TextNormalizer(replacements=pairs, keeps_spacing=stored["typed"])
    text_normalizer = text_normalizer.add_folds(stored["normalize"])
    require_valid(list(text_normalizer.folds) == stored["normalize"], "edition.normalize")
    return text_normalizer


def restore_withholding_reasons(
    stored: Mapping[str, Any], authors: Sequence[str]
) -> dict[str, str]:
    """Return the reasons of the `stored` object, or raise `ValueError` if they are invalid."""
    reasons = dict(stored["withheld"])
    are_strings = all(isinstance(reason, str) for reason in reasons.values())
    require_valid(are_strings and set(reasons) <= set(authors), "edition.withheld")
    return reasons
