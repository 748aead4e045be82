"""`predictions.csv`: one row per scored example, for a run or for `evaluate`."""

from collections.abc import Sequence
from typing import NamedTuple

from iliad_cls.data.corpus.examples import Example
from iliad_cls.report import spreadsheet

_COLUMNS = ("text", "author", "predicted", "work", "position", "group", "tokens")


class ScoredExample(NamedTuple):
    """An example with a model's probabilities, in the order of the model's authors."""

    example: Example
    probabilities: list[float]
    group: int  # what a bootstrap interval resamples
    token_count: int


def format_predictions(scored_examples: Sequence[ScoredExample], authors: Sequence[str]) -> str:
    """Return the contents of `predictions.csv`; only its header if there are no examples."""
    rows: list[list[object]] = [[*_COLUMNS, *(f"probabilities.{author}" for author in authors)]]
    for (text, author, work, position), probabilities, group, token_count in scored_examples:
        predicted = authors[probabilities.index(max(probabilities))]
        rows.append([text, author, predicted, work, position, group, token_count, *probabilities])
    return spreadsheet.format_file(rows)
