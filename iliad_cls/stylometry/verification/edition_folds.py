"""Finding where a text has lost its letter case or punctuation, so that all texts can lose it."""

import itertools
from collections.abc import Sequence

import numpy as np

from iliad_cls.data.text import letter_case
from iliad_cls.model.open_set.vectors import SpanVectors
from iliad_cls.stylometry.verification.reference_model import ReferenceModel

_CAPITAL_RATE, _PUNCTUATION_RATE = 0, 1  # columns of the edition rates
_MIN_EXPECTED_MARK_COUNT = 15  # Fewer may be absent by chance.
_MAX_STRIPPED_FRACTION = 0.02  # of the expected marks, since a tool may leave some symbols


def find_required_folds(texts: Sequence[SpanVectors], model: ReferenceModel) -> tuple[str, ...]:
    """Return "case" and "punctuation", where one of `texts` or the reference lacks it.

    Otherwise two texts in lower case would share a trait that no author of the reference has.

    Args:
        texts: The passages of the known and of the questioned text.
        model: The reference.
    """
    profiles = model.background.profiles
    sides = []
    for text in texts:
        token_count = text.token_counts.sum()
        sides.append((text.token_counts @ text.edition_rates / max(token_count, 1), token_count))
    sides.append((profiles.edition_rates, np.sum(profiles.token_counts)))
    folds = set()
    for (rates, token_count), (other_rates, other_count) in itertools.permutations(sides, 2):
        capital_count = rates[_CAPITAL_RATE] * token_count
        if letter_case.has_case_mismatch(capital_count, token_count, other_rates[_CAPITAL_RATE]):
            folds.add("case")
        other_rate = other_rates[_PUNCTUATION_RATE]
        is_expected = other_rate * min(token_count, other_count) > _MIN_EXPECTED_MARK_COUNT
        if is_expected and rates[_PUNCTUATION_RATE] <= _MAX_STRIPPED_FRACTION * other_rate:
            folds.add("punctuation")
    return tuple(sorted(folds))


def format_fold_note(folds: Sequence[str]) -> str:
    """Return the note that reports `folds`."""
    names = " and ".join("letter case" if fold == "case" else fold for fold in folds)
    return f"Ignored {names} in all texts, because one of them or the reference has none."
