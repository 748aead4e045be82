"""Fitting the open-set model on all the training text, and again without works or authors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.data.corpus.examples import Corpus, factorize_keys, group_indices
from iliad_cls.data.loading import Dataset
from iliad_cls.data.text import passages, views
from iliad_cls.data.text.characters import CURRENT_RULES
from iliad_cls.model.open_set import scorer as scorers
from iliad_cls.model.open_set.counts import PassageCounts, count_passages
from iliad_cls.model.open_set.decision import MIN_TOKEN_COUNT
from iliad_cls.model.open_set.fitting import (
    FittedProfiles,
    LabelledCounts,
    fit_profiles,
    select_passages,
)
from iliad_cls.model.open_set.model import MAX_PASSAGE_WORDS, score_spans
from iliad_cls.model.open_set.scorer import Scorer
from iliad_cls.model.open_set.storage import round_to_stored_precision
from iliad_cls.trainer.open_set.passages import (
    PassageTable,
    build_passage_table,
    measure_characters_per_word,
)
from iliad_cls.trainer.shared_counts import get_count_cache

WHOLE_WORK = 0  # the length of a span that is all of a work's held-out passages
_SPAN_PASSAGE_COUNTS = (1, 4, 16, 64)
_FRAGMENTS_PER_PASSAGE = 4  # A fragment is the first quarter of a passage.
_MAX_FRAGMENT_COUNT = 120
_MAX_TRIED_PASSAGE_COUNT = 2_500  # Of more held-out passages, only a sample is tried.
_AUTHOR_ROUND_COUNT = 4
_MAX_PASSAGES_FOR_ALL_ROUNDS = 1_000  # Beyond this, one round of each kind has trials enough.


class TrialSpan(NamedTuple):
    """Held-out text that is judged as one questioned text.

    Attributes:
        rows: Indices into the trials' `texts`.
        word_count: Its nominal length, or WHOLE_WORK.
    """

    rows: np.ndarray
    word_count: int


@dataclass
class OpenSetTrials:
    """The fitted profiles, and the scorer's output on text that a refit did not see.

    Attributes:
        common_word_hashes: For `OpenSetModel`.
        profiles: Fitted on training and validation text together.
        scorer: The one that gave the ratios below.
        texts: Held-out passages, and then fragments of some.
        passage_count: How many of `texts` are whole passages.
        first_examples: The corpus example that each of `texts` starts in.
        token_counts: Of `texts`.
        spans: The questioned texts.
        held_out_log_ratios: For each span, from a fit without its fold, shape
            [span_count, author_count]. -inf marks an author whom the fit lacked, and a row of NaN
            a span that was not tried.
        left_out_log_ratios: The same, from a fit without its author.
        is_exhaustive: Whether every held-out example was tried, whole and in every fold, so that
            validation can report probabilities that the scorer has a part in.
    """

    common_word_hashes: np.ndarray
    profiles: FittedProfiles
    scorer: Scorer
    texts: list[str]
    passage_count: int
    first_examples: np.ndarray
    token_counts: np.ndarray
    spans: list[TrialSpan]
    held_out_log_ratios: np.ndarray
    left_out_log_ratios: np.ndarray
    is_exhaustive: bool

    @property
    def span_examples(self) -> np.ndarray:
        """The corpus example that each span starts in, shape [span_count]."""
        return self.first_examples[[span.rows[0] for span in self.spans]]

    def get_log_ratios(self, example_indices: np.ndarray, *, is_whole_work: bool) -> np.ndarray:
        """Return the held-out ratios of the passages, or the works, that start in those examples.

        Returns:
            Shape [example_count, author_count], with NaN for one that is untried or too short.
        """
        log_ratios = np.full((len(example_indices), self.held_out_log_ratios.shape[1]), np.nan)
        rows_by_example = {example: row for row, example in enumerate(example_indices.tolist())}
        for span, span_log_ratios in zip(self.spans, self.held_out_log_ratios, strict=True):
            is_passage = len(span.rows) == 1 and span.rows[0] < self.passage_count
            is_match = span.word_count == WHOLE_WORK if is_whole_work else is_passage
            row = rows_by_example.get(self.first_examples[span.rows[0]])
            if (
                is_match
                and row is not None
                and self.token_counts[span.rows].sum() >= MIN_TOKEN_COUNT
            ):
                log_ratios[row] = span_log_ratios
        return log_ratios


class _Round(NamedTuple):
    """One refit: a mask of the known passages to fit on, and the indices of the spans to try."""

    is_known: np.ndarray
    span_indices: np.ndarray
    log_ratios: np.ndarray  # where its results go


def _count_reference(
    reference: Corpus, common_word_hashes: np.ndarray, passage_tokens: int
) -> LabelledCounts:
    """Count a balanced sample of the passages of `reference`."""
    indices = np.arange(len(reference.examples))
    table = build_passage_table(
        reference,
        indices,
        folds=np.zeros_like(indices),
        passage_tokens=passage_tokens,
        rules=CURRENT_RULES,
    )
    rows = select_passages(table.authors, table.works)
    counts = count_passages([table.texts[row] for row in rows], common_word_hashes)
    return LabelledCounts(counts, table.authors[rows], table.works[rows])


def _build_span(rows: np.ndarray, word_counts: np.ndarray, passage_words: int) -> TrialSpan:
    """Return the span of `rows`, whose length is rounded to `passage_words` times a power of 4."""
    exponent = round(math.log(max(word_counts[rows].sum(), 1) / passage_words, 4))
    return TrialSpan(rows, max(round(passage_words * 4**exponent), 1))


def _build_spans(
    work_ids: np.ndarray, word_counts: np.ndarray, passage_words: int
) -> list[TrialSpan]:
    """Return each work, its runs of each length, and the fragments.

    Args:
        work_ids: Of the passages, shape [passage_count].
        word_counts: Of the passages, and then of the fragments.
        passage_words: The length of a full passage.
    """
    spans = []
    for rows in group_indices(work_ids):
        spans.append(TrialSpan(rows, WHOLE_WORK))
        for length in _SPAN_PASSAGE_COUNTS:
            for start in range(0, len(rows) - length + 1, length):
                spans.append(_build_span(rows[start : start + length], word_counts, passage_words))
    for index in range(len(work_ids), len(word_counts)):
        spans.append(_build_span(np.array([index]), word_counts, passage_words))
    return spans


def _plan_rounds(
    trials: OpenSetTrials, data: Dataset, known_examples: np.ndarray
) -> Iterator[_Round]:
    """Yield a round for each fold, and one for each group of authors that can be left out.

    A corpus of very many authors gets only the first round of each kind.
    """
    labels, folds = data.split.corpus.labels, data.split.assignments
    span_examples = trials.span_examples
    has_all_rounds = len(known_examples) <= _MAX_PASSAGES_FOR_ALL_ROUNDS
    for fold in range(data.split.fold_count if has_all_rounds else 1):
        span_indices = np.flatnonzero(folds[span_examples] == fold)
        yield _Round(folds[known_examples] != fold, span_indices, trials.held_out_log_ratios)
    for group in range(_AUTHOR_ROUND_COUNT if has_all_rounds else 1):
        is_left_out = labels % _AUTHOR_ROUND_COUNT == group
        span_indices = np.flatnonzero(is_left_out[span_examples])
        yield _Round(~is_left_out[known_examples], span_indices, trials.left_out_log_ratios)


def _run_round(
    trial_round: _Round,
    trials: OpenSetTrials,
    *,
    known: LabelledCounts,
    reference: LabelledCounts | None,
    questioned: PassageCounts,
) -> None:
    """Refit on the round's passages, and write the ratios of its spans."""
    rows = np.flatnonzero(trial_round.is_known)
    candidates, authors = np.unique(known.authors[rows], return_inverse=True)
    if not len(trial_round.span_indices) or len(candidates) < (1 if reference else 2):
        return
    subset = LabelledCounts(known.counts.select_rows(rows), authors, known.works[rows])
    profiles = fit_profiles(subset, reference)
    span_rows = [trials.spans[index].rows for index in trial_round.span_indices]
    used_rows, columns = np.unique(np.concatenate(span_rows), return_inverse=True)
    vectors = profiles.vectorizer.transform(questioned.select_rows(used_rows))
    groups = np.repeat(np.arange(len(span_rows)), [*map(len, span_rows)])
    log_ratios = score_spans(trials.scorer, profiles, vectors.pool_groups(groups, columns))
    trial_round.log_ratios[trial_round.span_indices] = -np.inf
    trial_round.log_ratios[np.ix_(trial_round.span_indices, candidates)] = log_ratios


def _select_tried_rows(table: PassageTable, folds: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the held-out passages to try, and whether those are all of them."""
    rows = np.flatnonzero(folds[table.first_examples] >= 0)
    if len(rows) <= _MAX_TRIED_PASSAGE_COUNT:
        return rows, True
    return rows[select_passages(table.authors[rows], table.works[rows])], False


def run_open_set_trials(data: Dataset, passage_tokens: int) -> OpenSetTrials | None:
    """Fit the profiles and run the trials. Return None if the authors have too little text."""
    split = data.split
    corpus, indices = split.corpus, split.train_validation_indices
    if np.median(np.bincount(corpus.labels[indices], data.token_counts[indices])) < MIN_TOKEN_COUNT:
        return None
    table = build_passage_table(
        corpus,
        indices,
        folds=split.assignments[indices],
        passage_tokens=passage_tokens,
        rules=CURRENT_RULES,
    )
    known_rows = select_passages(table.authors, table.works)
    tried_rows, is_exhaustive = _select_tried_rows(table, split.assignments)
    tried_examples = table.first_examples[tried_rows]
    passage_words = min(passage_tokens, MAX_PASSAGE_WORDS)
    work_keys = zip(table.works[tried_rows], split.assignments[tried_examples], strict=True)

    fragment_words = max(passage_words // _FRAGMENTS_PER_PASSAGE, 1)
    fragment_rows = tried_rows[:: 1 + len(tried_rows) // _MAX_FRAGMENT_COUNT]
    fragments = [
        passages.split_passages(table.texts[row], fragment_words)[0] for row in fragment_rows
    ]
    texts = [table.texts[row] for row in tried_rows] + fragments
    word_counts = np.array([len(text) for text in texts]) / measure_characters_per_word(
        texts, CURRENT_RULES
    )
    spans = _build_spans(factorize_keys(work_keys), word_counts, passage_words)

    known_texts = [table.texts[row] for row in known_rows]
    common_word_hashes = views.find_common_words(known_texts, table.works[known_rows])
    counted_rows = np.union1d(known_rows, tried_rows)
    counts = count_passages(
        [table.texts[row] for row in counted_rows] + fragments,
        common_word_hashes,
        get_count_cache(data),
    )
    known = LabelledCounts(
        counts.select_rows(np.searchsorted(counted_rows, known_rows)),
        table.authors[known_rows],
        table.works[known_rows],
    )
    questioned = counts.select_rows(
        np.append(np.searchsorted(counted_rows, tried_rows), np.arange(-len(fragments), 0))
    )
    del counts
    reference = None
    if data.reference:
        reference = _count_reference(data.reference, common_word_hashes, passage_tokens)

    trials = OpenSetTrials(
        common_word_hashes=common_word_hashes,
        profiles=round_to_stored_precision(fit_profiles(known, reference)),
        scorer=scorers.get_default_scorer(),
        texts=texts,
        passage_count=len(tried_rows),
        first_examples=np.append(tried_examples, table.first_examples[fragment_rows]),
        token_counts=questioned.token_counts,
        spans=spans,
        held_out_log_ratios=np.full((len(spans), len(corpus.authors)), np.nan),
        left_out_log_ratios=np.full((len(spans), len(corpus.authors)), np.nan),
        is_exhaustive=is_exhaustive
        and passage_tokens == passage_words
        and len(known_rows) <= _MAX_PASSAGES_FOR_ALL_ROUNDS,
    )

    def run_round(trial_round: _Round) -> None:
        _run_round(trial_round, trials, known=known, reference=reference, questioned=questioned)

    rounds = _plan_rounds(trials, data, table.first_examples[known_rows])
    # Two large fits at once would double the peak memory.
    is_large = len(known_rows) > _MAX_PASSAGES_FOR_ALL_ROUNDS
    list(map(run_round, rounds) if is_large else runtime.parallel_map(run_round, rounds))
    return trials
