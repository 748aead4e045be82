"""Comparing questioned texts with the known texts of one author."""

from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data.corpus import shared_passages
from iliad_cls.data.text import passages
from iliad_cls.model.open_set.vectors import SpanVectors
from iliad_cls.stylometry.verification import ratios
from iliad_cls.stylometry.verification.case_texts import format_origin
from iliad_cls.stylometry.verification.edition_folds import find_required_folds, format_fold_note
from iliad_cls.stylometry.verification.prepared_reference import PreparedReference, ReferenceCache
from iliad_cls.stylometry.verification.ratio_calibration import RatioCalibration
from iliad_cls.stylometry.verification.reference import (
    MIN_AUTHOR_COUNT,
    Work,
)
from iliad_cls.stylometry.verification.reference_model import (
    Candidates,
    KnownVectors,
    ReferenceModel,
    pool_passages,
)

_MIN_WORD_COUNT = 20
_CACHED_CANDIDATE_COUNT = 8


class VerificationCase(NamedTuple):
    """A result, with what the page shows of how it came about.

    Attributes:
        result: The output fields.
        cautions: Those of its notes that concern the texts, which Python callers get as warnings.
        calibration: From the reference's trials at about the same lengths.
        unbounded_ratio: The case on the scale of those trials; None if it was not compared.
        model: The reference as it was compared.
        known_works: The known texts, normalized.
        text: The questioned text, normalized and without shared passages.
        error: Why the text is not one that can be verified, if it is not.
    """

    result: dict[str, Any]
    cautions: list[str]
    calibration: RatioCalibration
    unbounded_ratio: float | None
    model: ReferenceModel
    known_works: list[str]
    text: str
    error: str | None


class _FittedAuthor(NamedTuple):
    """The known author, fitted against a reference."""

    candidate: Candidates
    atypicality: float


class _Comparison(NamedTuple):
    """The known text and one questioned text, as vectors of the reference that suits them."""

    reference: PreparedReference
    known: KnownVectors
    questioned: SpanVectors  # its passages


class KnownAuthor:
    """The known texts of one call, fitted once for all its questioned texts."""

    def __init__(self, cache: ReferenceCache, works: list[str], is_strict: bool) -> None:
        self._cache = cache
        self._works = works
        self._is_strict = is_strict
        self._word_count = sum(map(passages.count_words, works))
        if self._word_count < _MIN_WORD_COUNT:
            raise UserError(f"The known texts have under {_MIN_WORD_COUNT} words. Give more.")
        reference = cache.reference
        language_error = reference.find_language_mismatch("\n".join(works), "The known text")
        if language_error:
            raise UserError(language_error)
        self._overlaps = [work for text in works for work in reference.find_overlapping_works(text)]
        self._shingle_index = shared_passages.ShingleIndex.from_texts(works)
        self._vectors_by_folds: dict[tuple[str, ...], KnownVectors] = {}
        self._candidates: dict[tuple[tuple[str, ...], frozenset[int]], _FittedAuthor] = {}

    def _find_excluded_authors(self, text: str, name: str) -> tuple[frozenset[int], list[str]]:
        """Return the reference's authors who hold `text` or a known text, and notes on them."""
        reference = self._cache.reference
        overlaps: list[tuple[str, Work]] = [("a known text", work) for work in self._overlaps]
        description = f"the questioned text {name}"
        overlaps += [(description, work) for work in reference.find_overlapping_works(text)]
        note_by_author = {
            work.author: f"The reference holds {description}, in {work.name}."
            for description, work in overlaps
        }
        authors = list(reference.works_by_author)
        indices = frozenset(index for index, name in enumerate(authors) if name in note_by_author)
        notes = list(note_by_author.values())
        if notes and (self._is_strict or len(authors) - len(indices) < MIN_AUTHOR_COUNT):
            raise UserError(
                f"{' '.join(notes[:3])} Take it out: the reference is for other people's texts."
            )
        if notes:
            notes.append(
                f"Left out of the reference: {format_truncated_list(list(note_by_author))}."
            )
        return indices, notes

    def _vectorize_texts(self, text: str, folds: tuple[str, ...]) -> _Comparison:
        reference = self._cache.prepare_reference(self._word_count, folds)
        if folds in self._vectors_by_folds:
            questioned = reference.model.vectorize_works([text])
        else:
            known, questioned = reference.model.vectorize_authors([self._works, [text]])
            self._vectors_by_folds[folds] = known
        return _Comparison(reference, self._vectors_by_folds[folds], questioned.vectors)

    def _fit_candidate(
        self, comparison: _Comparison, excluded_authors: frozenset[int]
    ) -> _FittedAuthor:
        model = comparison.reference.model
        key = (model.normalizer.folds, excluded_authors)
        if key not in self._candidates:
            if len(self._candidates) > _CACHED_CANDIDATE_COUNT:
                self._candidates.clear()
            known = comparison.known
            candidate = model.fit_candidates(
                known.vectors,
                authors=np.zeros_like(known.works),
                works=known.works,
                excluded_authors=excluded_authors,
            )
            self._candidates[key] = _FittedAuthor(
                candidate,
                comparison.reference.atypicality.measure_text(
                    comparison.known.vectors, excluded_authors
                ),
            )
        return self._candidates[key]

    def verify_text(self, text: str, origin: dict[str, Any]) -> VerificationCase:
        """Compare the questioned `text`, whose result starts with the fields of `origin`."""
        name = format_origin(origin)
        excluded_authors, cautions = self._find_excluded_authors(text, name)
        text, removed_passages = shared_passages.remove_shared_passages(text, self._shingle_index)
        word_count = passages.count_words(text)
        error = None
        if word_count >= _MIN_WORD_COUNT:
            error = self._cache.reference.find_language_mismatch(text, name)
        elif removed_passages:
            error = f"{name} repeats a known text, and no text can be compared with itself."
        if error:
            cautions.append(error)
        elif removed_passages:
            cautions.append(shared_passages.format_shared_note(removed_passages, "the known text"))
        elif word_count < _MIN_WORD_COUNT:
            cautions.append(f"Under {_MIN_WORD_COUNT} words are too few to compare.")

        comparison = None
        reference = self._cache.prepare_reference(self._word_count, ())
        if word_count >= _MIN_WORD_COUNT and not error:
            comparison = self._vectorize_texts(text, ())
            sides = [comparison.known.vectors, comparison.questioned]
            folds = find_required_folds(sides, reference.model)
            if folds:
                cautions.append(format_fold_note(folds))
                comparison = self._vectorize_texts(text, folds)
                reference = comparison.reference
        calibration = reference.get_calibration((self._word_count, word_count), excluded_authors)

        ratio = ratios.NO_EVIDENCE
        if comparison:
            candidate, atypicality = self._fit_candidate(comparison, excluded_authors)
            if word_count >= reference.model.passage_words:  # A shorter text always seems atypical.
                atypicality += reference.atypicality.measure_text(
                    comparison.questioned, excluded_authors
                )
                atypicality /= 2
            span = pool_passages(comparison.questioned)
            [[scores]] = reference.model.score_texts(candidate, span)
            ratio = ratios.convert_score(scores, calibration, atypicality)
        cautions += ratio.cautions
        result = origin | {
            "log10_lr": ratio.value,
            "verdict": ratios.choose_verdict(ratio.value),
            "cllr": calibration.cllr,
            "known_words": self._word_count,
            "words": word_count,
            "notes": cautions + ratio.remarks,
        }
        return VerificationCase(
            result=result,
            cautions=cautions,
            calibration=calibration,
            unbounded_ratio=ratio.unbounded_value,
            model=reference.model,
            known_works=self._works,
            text=text,
            error=error,
        )
