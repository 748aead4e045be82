"""Verification trials among the reference's own authors, whose right answers are known."""

import functools
import itertools
import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.data.corpus.examples import group_indices
from iliad_cls.data.text import passages
from iliad_cls.model.open_set.vectors import SpanVectors
from iliad_cls.stylometry.verification.reference_model import Candidates, ReferenceModel

_CANDIDATE_COUNT = 24  # per set of trials
_MAX_GROUP_SIZE = 12
_MAX_AUTHORS_FOR_ALL_PAIRS = 7
_ALL_PASSAGES = 1_000
_MAX_FRAGMENT_HALVINGS = 3


class TrialLengths(NamedTuple):
    """Upper limits on the two sides of a trial, in passages. A fraction is part of one passage."""

    known: int
    questioned: float


class Trials(NamedTuple):
    """Pairs of a candidate and a questioned text. Each array has a row for each trial.

    Attributes:
        scores: From `ReferenceModel.score_texts`, with both authors left out of the reference.
        known_authors: Index of the candidate.
        questioned_authors: Index of the text's author.
        is_within_work: Whether both sides are parts of one text.
        word_counts: The typical lengths of the known and of the questioned side.
    """

    scores: np.ndarray
    known_authors: np.ndarray
    questioned_authors: np.ndarray
    is_within_work: np.ndarray
    word_counts: tuple[int, int]

    @property
    def is_same_author(self) -> np.ndarray:
        """Shape [trial_count]."""
        return self.known_authors == self.questioned_authors

    def exclude_authors(self, authors: Collection[int]) -> "Trials":
        """Return the trials in which none of `authors` takes part."""
        is_kept = ~np.isin([self.known_authors, self.questioned_authors], list(authors)).any(axis=0)
        return Trials(
            scores=self.scores[is_kept],
            known_authors=self.known_authors[is_kept],
            questioned_authors=self.questioned_authors[is_kept],
            is_within_work=self.is_within_work[is_kept],
            word_counts=self.word_counts,
        )


class _AuthorSplit(NamedTuple):
    """An author's rows in the reference, divided between the two sides of their trials."""

    known_rows: np.ndarray
    questioned_rows: np.ndarray
    is_within_work: bool


def _split_authors(model: ReferenceModel) -> dict[int, _AuthorSplit]:
    """Question each author's last work, or the second half of their only one."""
    splits = {}
    for author, rows in enumerate(group_indices(model.authors)):
        if len(rows) < 2:
            continue
        is_questioned = model.works[rows] == model.works[rows[-1]]
        has_one_work = is_questioned.all()
        if has_one_work:
            is_questioned[: (len(rows) + 1) // 2] = False
        is_within_work = bool(has_one_work and not model.has_separate_texts[author])
        splits[author] = _AuthorSplit(rows[~is_questioned], rows[is_questioned], is_within_work)
    return splits


def _draw_groups(splits: dict[int, _AuthorSplit]) -> list[list[int]]:
    """Return groups of authors to leave out together, each about a third of them or less."""
    if len(splits) <= _MAX_AUTHORS_FOR_ALL_PAIRS:
        return [list(pair) for pair in itertools.combinations(splits, 2)]
    group_size = min(math.ceil(len(splits) / 3), _MAX_GROUP_SIZE)
    group_count = _CANDIDATE_COUNT // group_size
    generator = np.random.default_rng(0)
    groups: list[list[int]] = []
    while len(groups) < group_count:
        authors = generator.permutation(list(splits)).tolist()
        if not groups:  # Authors with several works give the better trials, so they come first.
            authors.sort(key=lambda author: splits[author].is_within_work)
        starts = range(0, len(authors) - group_size + 1, group_size)
        groups += [authors[start : start + group_size] for start in starts]
    return groups[:group_count]


class TrialRunner:
    """Runs the trials of one `ReferenceModel`, once for each class of lengths."""

    def __init__(self, model: ReferenceModel) -> None:
        self._model = model
        self._splits = _split_authors(model)
        self._groups = _draw_groups(self._splits)
        splits = self._splits.values()
        self._typical_known_count = np.median([len(split.known_rows) for split in splits])
        self._typical_questioned_count = np.median([len(split.questioned_rows) for split in splits])
        self._get_candidates = functools.cache(self._fit_candidates)
        self.run_trials = functools.cache(self._run_trials)

    def choose_lengths(self, known_word_count: int, questioned_word_count: int) -> TrialLengths:
        """Round the lengths of a case, so that similar cases share their trials.

        A side is rounded to a power of 4 passages, and a questioned text under one passage to a
        power of 2. All lengths beyond what the reference has are alike.
        """
        passage_words = self._model.passage_words
        known_count = 4 ** max(round(math.log(known_word_count / passage_words, 4)), 0)
        if known_count >= self._typical_known_count:
            known_count = _ALL_PASSAGES
        log2_count = math.log2(max(questioned_word_count, 1) / passage_words)
        if round(log2_count) < 0:
            return TrialLengths(known_count, 2 ** max(round(log2_count), -_MAX_FRAGMENT_HALVINGS))
        questioned_count = 4 ** round(log2_count / 2)
        if questioned_count >= self._typical_questioned_count:
            questioned_count = int(self._typical_questioned_count)
        return TrialLengths(known_count, questioned_count)

    def _build_questioned_spans(
        self, authors: list[int], passage_count: float
    ) -> tuple[SpanVectors, np.ndarray]:
        """Return up to two questioned texts by each of `authors`, and the author of each."""
        span_length = math.ceil(passage_count)
        rows_by_span = []
        span_authors = []
        for author in authors:
            rows = self._splits[author].questioned_rows
            starts = [0, len(rows) - span_length] if len(rows) >= 2 * span_length else [0]
            rows_by_span += [rows[start : start + span_length] for start in starts]
            span_authors += [author] * len(starts)
        model = self._model
        if passage_count < 1:
            word_count = round(passage_count * model.passage_words)
            texts = [model.texts[row] for [row] in rows_by_span]
            fragments = [(passages.split_passages(text, word_count) or [""])[0] for text in texts]
            return model.vectorize_passages(fragments), np.array(span_authors)
        span_ids = np.repeat(np.arange(len(rows_by_span)), [len(rows) for rows in rows_by_span])
        spans = model.vectors.pool_groups(span_ids, np.concatenate(rows_by_span))
        return spans, np.array(span_authors)

    def _fit_candidates(self, max_passage_count: int) -> list[Candidates]:
        """Fit each author of each group, against the reference without that group."""
        model = self._model

        def fit_group(authors: list[int]) -> Candidates:
            rows_by_author = [
                self._splits[author].known_rows[:max_passage_count] for author in authors
            ]
            rows = np.concatenate(rows_by_author)
            return model.fit_candidates(
                model.vectors.select_rows(rows),
                authors=np.repeat(np.arange(len(authors)), [*map(len, rows_by_author)]),
                works=model.works[rows],
                excluded_authors=frozenset(authors),
            )

        return list(runtime.parallel_map(fit_group, self._groups))

    def _run_trials(self, lengths: TrialLengths) -> Trials:
        """Verify each author of each group against the texts of the whole group."""
        model = self._model
        parts = []
        known_lengths = []
        questioned_lengths = []
        candidates_by_group = self._get_candidates(lengths.known)
        for authors, candidates in zip(self._groups, candidates_by_group, strict=True):
            spans, span_authors = self._build_questioned_spans(authors, lengths.questioned)
            questioned_lengths += np.minimum(spans.passage_counts, lengths.questioned).tolist()
            for author, scores in zip(authors, model.score_texts(candidates, spans), strict=True):
                split = self._splits[author]
                is_within_work = (span_authors == author) & split.is_within_work
                parts.append((scores, np.full(len(scores), author), span_authors, is_within_work))
                known_lengths.append(min(len(split.known_rows), lengths.known))
        scores, known_authors, questioned_authors, is_within_work = map(
            np.concatenate, zip(*parts, strict=True)
        )
        return Trials(
            scores=scores,
            known_authors=known_authors,
            questioned_authors=questioned_authors,
            is_within_work=is_within_work,
            word_counts=(
                round(np.median(known_lengths) * model.passage_words),
                round(np.median(questioned_lengths) * model.passage_words),
            ),
        )
