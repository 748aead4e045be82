"""N-gram frequencies and edition statistics of passages: the input of the open-set model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.data.text import ngrams, views
from iliad_cls.data.text.array_ops import NUMPY_OPS, SparseCounts, to_csr_matrix
from iliad_cls.data.text.characters import (
    ALPHABETIC,
    CAPITAL,
    LETTER,
    MARK,
    SPACE,
)
from iliad_cls.data.text.count_cache import CountCache
from iliad_cls.data.text.tokenizer import TokenizedBatch, batch_texts, tokenize_texts

# `letters`, `frequent` and `bare_endings` ignore letter case, and all but ignore punctuation.
VIEW_NAMES = ("characters", "letters", "frequent", "bare_endings", "function", "endings", "shapes")
# Fewer than the views' own hash bits, so that a table of all buckets fits the processor's cache.
BUCKET_BITS = 18
# Capitals, punctuation marks, apostrophes and hyphens, each per token.
EDITION_RATE_COUNT = 4


class PassageCounts(NamedTuple):
    """What is counted in passages, before any statistic of a corpus is applied.

    Attributes:
        frequencies: For each view, a CSR matrix of relative frequencies, shape
            [passage_count, 2**BUCKET_BITS].
        edition_rates: Rates of what an editor may change, shape [passage_count, 4].
        token_counts: Shape [passage_count].
    """

    frequencies: list[Any]
    edition_rates: np.ndarray
    token_counts: np.ndarray

    def select_rows(self, indices: np.ndarray) -> "PassageCounts":
        """Return the passages at `indices`."""
        return PassageCounts(
            [matrix[indices] for matrix in self.frequencies],
            self.edition_rates[indices],
            self.token_counts[indices],
        )


def concatenate_counts(parts: Sequence[PassageCounts]) -> PassageCounts:
    """Return the passages of all `parts`, in order."""
    if len(parts) == 1:
        return parts[0]
    matrices_by_view = zip(*(part.frequencies for part in parts), strict=True)
    return PassageCounts(
        [ngrams.stack_matrices(matrices) for matrices in matrices_by_view],
        np.concatenate([part.edition_rates for part in parts]),
        np.concatenate([part.token_counts for part in parts]),
    )


def _compute_edition_rates(batch: TokenizedBatch) -> np.ndarray:
    """Return capitals, punctuation marks, apostrophes and hyphens per token, [text_count, 4]."""
    masks = [
        batch.has_character_flag(CAPITAL),
        ~batch.has_character_flag(ALPHABETIC | LETTER | MARK | SPACE),
        batch.code_points == ord("'"),
        batch.code_points == ord("-"),
    ]
    counts = [
        np.diff(np.searchsorted(np.flatnonzero(mask), batch.character_splits)) for mask in masks
    ]
    rates = np.column_stack(counts) / np.maximum(batch.token_counts, 1)[:, None]
    return rates.astype(np.float32)


def _to_frequency_matrix(counts: SparseCounts, text_count: int) -> Any:
    """Convert one view's `counts` to a CSR matrix whose rows add up to 1."""
    values = counts.values.astype(np.float32)
    totals = NUMPY_OPS.sum_rows(values, counts.rows, text_count)
    buckets = counts.columns >> (views.HASH_BITS - BUCKET_BITS)
    frequencies = SparseCounts(counts.rows, buckets, values / totals[counts.rows])
    return to_csr_matrix(frequencies, (text_count, 2**BUCKET_BITS))


def count_batch(
    batch: TokenizedBatch, common_word_hashes: np.ndarray, count_cache: CountCache | None = None
) -> PassageCounts:
    """Count each text of `batch` as one passage.

    Args:
        batch: Tokenized passages.
        common_word_hashes: The result of `views.find_common_words`, which some views mask by.
        count_cache: Shares the counts with other models.
    """
    ranked_batch = views.RankedTokenBatch(batch, common_word_hashes, count_cache)
    frequencies = [
        _to_frequency_matrix(views.count_view_ngrams(ranked_batch, name), batch.text_count)
        for name in VIEW_NAMES
    ]
    return PassageCounts(frequencies, _compute_edition_rates(batch), batch.token_counts)


def count_passages(
    texts: Sequence[str], common_word_hashes: np.ndarray, count_cache: CountCache | None = None
) -> PassageCounts:
    """Tokenize `texts` and count each as one passage, on every core."""

    def count_texts(batch: list[str]) -> PassageCounts:
        return count_batch(tokenize_texts(batch), common_word_hashes, count_cache)

    return concatenate_counts(list(runtime.parallel_map(count_texts, batch_texts(texts))))
