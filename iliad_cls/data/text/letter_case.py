"""Detecting texts that were converted to upper or lower case, unlike a reference corpus."""

import numpy as np

# Rates are in capital letters per token.
_MIN_UPPERCASE_RATE = 1.5  # Only text in all capitals exceeds this.
_MIN_MIXED_CASE_RATE = 0.02  # Text with ordinary capitalization exceeds this.
_MIN_RATE_RATIO = 3  # Between text in all capitals and the text that it is compared with.
_MIN_CAPITAL_COUNT = 15  # Fewer capitals, observed or expected, may be present or absent by chance.


def has_case_mismatch(
    capital_count: np.ndarray | int, token_count: np.ndarray | int, reference_rate: float
) -> np.ndarray:
    """Return whether either a text or the reference, but not both, was case-converted.

    Args:
        capital_count: Capital letters per text, a scalar or of shape [text_count].
        token_count: Tokens per text, of the same shape.
        reference_rate: Capital letters per token in the reference corpus.
    """
    rate = capital_count / np.maximum(token_count, 1)
    only_text_is_lowercase = (
        (rate == 0)
        & (reference_rate > _MIN_MIXED_CASE_RATE)
        & (reference_rate * token_count > _MIN_CAPITAL_COUNT)
    )
    only_reference_is_lowercase = (
        (reference_rate == 0) & (rate > _MIN_MIXED_CASE_RATE) & (capital_count > _MIN_CAPITAL_COUNT)
    )
    threshold = np.maximum(_MIN_RATE_RATIO * np.minimum(rate, reference_rate), _MIN_UPPERCASE_RATE)
    only_one_is_uppercase = np.maximum(rate, reference_rate) > threshold
    return only_text_is_lowercase | only_reference_is_lowercase | only_one_is_uppercase
