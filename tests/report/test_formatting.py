"""Formatting of probabilities."""

import pytest

from iliad_cls.report.formatting import format_confidence


@pytest.mark.parametrize(
    ("probability", "expected"),
    [(0.001, "<1%"), (0.886, "89%"), (0.899, "89%"), (0.9, "90%"), (0.999, ">99%")],
)
def test_confidence_is_not_rounded_to_a_threshold_or_to_certainty(probability, expected):
    assert format_confidence(probability) == expected
