"""Building the fields of a result, with the reason for its verdict."""

from collections.abc import Mapping, Sequence

import numpy as np

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.data.corpus.shared_passages import (
    SharedPassage,
    count_shared_words,
    format_shared_note,
)
from iliad_cls.inference import repetition
from iliad_cls.inference.predictor import Predictor, Span
from iliad_cls.inference.records import ClosedSetFields, VerdictFields
from iliad_cls.model.open_set import decision
from iliad_cls.model.open_set.decision import MIN_TOKEN_COUNT, OpenSetPrediction
from iliad_cls.model.open_set.model import OpenSetModel
from iliad_cls.model.serialization import format_2

_WEAKLY_MIXED_REASON = "its parts differ in style, but may be by one author"
MIXED_REASON = "its parts point to different authors"
# With less than these, more of the same is suggested as a remedy.
_AMPLE_TOKEN_COUNT = 2_500
_AMPLE_WORK_COUNT = 3
_AMPLE_AUTHOR_COUNT = 7
# A text has lost or gained its capitals or punctuation if their rate differs by this factor.
_EDITION_RATE_FACTOR = 8
_SHARE_TOLERANCE = 1e-9  # for rounding errors in a sum of fractions


def build_closed_set_fields(authors: list[str], probabilities: list[float]) -> ClosedSetFields:
    """Name the likeliest of `authors`, whose `probabilities` are in the same order."""
    return {
        "author": authors[probabilities.index(max(probabilities))],
        "probabilities": dict(zip(authors, probabilities, strict=True)),
    }


def _describe_edition_mismatch(open_set: OpenSetModel, span: Span, author: int) -> str | None:
    """Name a difference of case or punctuation between `span` and the known texts of `author`."""
    if not span.vector:
        return None
    known_rates = open_set.profiles.candidates.edition_rates[author]
    log_factors = np.abs(np.log((span.vector.edition_rates[0] + 0.005) / (known_rates + 0.005)))
    for name, log_factor in zip(("letter case", "punctuation"), log_factors, strict=False):
        if log_factor > np.log(_EDITION_RATE_FACTOR):
            return f"its {name} is not that of the corpus; the original text would help"
    return None


def _explain_uncertainty(predictor: Predictor, prediction: OpenSetPrediction, span: Span) -> str:
    """Say why there is no verdict, and what would help."""
    model = predictor.model
    if span.token_count < MIN_TOKEN_COUNT:
        return "too short" if span.token_count else "no text"
    if model.format_version <= format_2.FORMAT_VERSION:
        version = model.format_version
        return f"this model is of format {version}, and cannot exclude a stranger: train it again"
    if not model.open_set:
        return "the corpus was too small to exclude a stranger: train again on more text"
    if repetition.is_repetitive(span.sketch):
        return "much of it repeats itself; the text without the repeats would help"
    first, second = np.argsort(-prediction.probabilities, kind="stable")[:2]
    mismatch = _describe_edition_mismatch(model.open_set, span, first)
    if mismatch:
        return mismatch
    name = model.authors[first]
    remedies = ["a longer text"] if span.token_count < _AMPLE_TOKEN_COUNT else []
    if prediction.probabilities[first] < 1 - prediction.stranger:
        remedies.append("more works by both")
        problem = f"too close to call between {name} and {model.authors[second]}"
        return f"{problem}; {' or '.join(remedies)} would help"
    profiles = model.open_set.profiles
    if profiles.candidates.work_counts[first] < _AMPLE_WORK_COUNT:
        remedies.append(f"more works by {name}")
    if not profiles.reference and (len(model.authors) < _AMPLE_AUTHOR_COUNT or not remedies):
        remedies.append("other people's texts as data.reference")
    return (
        f"a stranger cannot be excluded; {' or '.join(remedies or ['more known text'])} would help"
    )


def build_verdict_fields(
    predictor: Predictor, prediction: OpenSetPrediction, span: Span
) -> VerdictFields:
    """Return the result for `span`, a text by a single author."""
    model = predictor.model
    verdict = decision.choose_verdict(prediction, predictor.threshold)
    if predictor.stranger_prior and not model.open_set:
        verdict = "uncertain"  # Nothing but the prior would speak for or against a stranger.
    is_tested = predictor.stranger_prior and span.token_count >= MIN_TOKEN_COUNT
    closed_set_fields = build_closed_set_fields(model.authors, prediction.probabilities.tolist())
    withholding_reason = model.withholding_reasons.get(closed_set_fields["author"])
    if withholding_reason and verdict != "unknown" and span.token_count:
        verdict = "uncertain"
        reason = withholding_reason
    elif verdict == "uncertain":
        reason = _explain_uncertainty(predictor, prediction, span)
    elif not is_tested:
        reason = "the likeliest, given the prior for a stranger"
    elif verdict == "attributed":
        reason = "within this author's usual range"
    else:
        reason = "unlike each of the known authors"
    return {
        **closed_set_fields,
        "confidence": float(prediction.confidence),
        "stranger": float(prediction.stranger),
        "verdict": verdict,
        "reason": reason,
        "tokens": span.token_count,
        "no_evidence": not span.known_word_count,
        "shared_words": 0,
    }


def rank_shares(shares: Mapping[str, float]) -> list[tuple[str, float]]:
    """Return the authors who have a part in `shares`, largest first, and then any remainder."""
    ranked = sorted((item for item in shares.items() if item[1]), key=lambda item: -item[1])
    remainder = 1 - sum(shares.values())
    return [*ranked, ("unknown authors", remainder)] if remainder > _SHARE_TOLERANCE else ranked


def build_segmented_fields(
    predictor: Predictor, joint: np.ndarray, *, token_counts: Sequence[int], whole: Span
) -> VerdictFields:
    """Return the result for a text of several segments.

    If one known author is the likeliest outcome of them all, the least confident segment stands for
    the text. Otherwise its probabilities are those for a token drawn at random, and it is `mixed`
    if the probability that some two segments have different outcomes reaches the threshold.
    An author's share is the fraction of the tokens in the segments that are likeliest theirs.

    Args:
        predictor: Scored the segments.
        joint: Their `OpenSetPrediction.joint`, shape [segment_count, author_count + 1].
        token_counts: Of each segment.
        whole: All the segments.
    """
    authors = predictor.model.authors
    outcomes = joint.argmax(axis=1)
    if outcomes[0] < len(authors) and np.all(outcomes == outcomes[0]):
        least_confident = OpenSetPrediction.from_joint(joint[joint[:, outcomes[0]].argmin()])
        return build_verdict_fields(predictor, least_confident, whole)
    fractions = np.array(token_counts) / sum(token_counts)
    fields = build_verdict_fields(predictor, OpenSetPrediction.from_joint(fractions @ joint), whole)
    author_shares = np.bincount(outcomes, fractions, len(authors) + 1)[:-1]
    shares = dict(zip(authors, author_shares.tolist(), strict=True))
    for author, reason in predictor.model.withholding_reasons.items():
        if shares.get(author):
            return {**fields, "verdict": "uncertain", "reason": reason}
    if 1 - (joint @ joint.T).min() < predictor.threshold:
        if fields["verdict"] == "unknown":
            return fields
        return {**fields, "verdict": "uncertain", "reason": _WEAKLY_MIXED_REASON}
    descriptions = [f"{name} {share:.0%}" for name, share in rank_shares(shares)]
    reason = f"{MIXED_REASON}: {format_truncated_list(descriptions)}"
    return {**fields, "verdict": "mixed", "reason": reason, "shares": shares}


def report_shared_passages(fields: VerdictFields, shared_passages: Sequence[SharedPassage]) -> None:
    """Record in `fields` that `shared_passages` were left out of their text."""
    if not shared_passages:
        return
    fields["shared_words"] = count_shared_words(shared_passages)
    reason = fields["reason"]
    if fields["tokens"] < min(MIN_TOKEN_COUNT, fields["shared_words"]):
        reason = "it repeats known text, which is no evidence of its author"
    fields["reason"] = f"{reason}. {format_shared_note(shared_passages, 'the known texts')}"
