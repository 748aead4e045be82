"""The types of the records that `predict` returns. docs/attribution.md describes each field."""

from typing import Any, NotRequired, TypedDict

from iliad_cls.model.open_set.decision import Verdict


class Location(TypedDict, total=False):
    """The fields that say which text a result is for."""

    source: Any  # a path, or a label of the caller's
    row: int
    input: dict[str, Any]  # the row's cells
    group: str | None
    row_count: int
    passage: int
    segment: int
    section: str | None
    opening: str
    first_line: int
    last_line: int
    first_token: int
    last_token: int


class ClosedSetFields(TypedDict):
    """The likeliest known author, and the probability of each."""

    author: str
    probabilities: dict[str, float]


class VerdictFields(ClosedSetFields):
    """The same, with what allows for a stranger."""

    confidence: float
    stranger: float
    verdict: Verdict
    reason: str
    tokens: int
    no_evidence: bool
    shared_words: int
    shares: NotRequired[dict[str, float]]  # if the verdict is `mixed`


class VerdictResult(Location, VerdictFields):
    """The result for a document, group, section, segment or passage."""


class LineResult(Location, ClosedSetFields):
    """The result for a line."""

    line: int
    no_evidence: bool
    text: str


Result = VerdictResult | LineResult
