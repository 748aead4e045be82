"""A corpus's n-grams as blocked sparse matrices, and the two products that fitting needs."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.data.corpus.examples import group_indices
from iliad_cls.data.text import ngrams
from iliad_cls.data.text.array_ops import NUMPY_OPS, SparseCounts, to_csr_matrix
from iliad_cls.data.text.tokenizer import batch_texts, tokenize_texts
from iliad_cls.model import vectorizer
from iliad_cls.model.ngram.branch import (
    apply_sublinear_scaling,
    count_ngram_families,
    normalize_rows,
)
from iliad_cls.model.ngram.storage import NgramShape

_BLOCK_ENTRY_COUNT = 1_000_000  # Non-zero entries per block; bounds the temporary memory.
# Each block yields a dense product with a row per column, which must not cost more than the block.
_MIN_ENTRIES_PER_COLUMN = 5


def count_corpus(texts: np.ndarray, shape: NgramShape) -> list[Any]:
    """Return CSR counts [text_count, 2**shape.bits] of the character and of the word n-grams."""

    def count_batch(batch: list[str]) -> list[Any]:
        return [
            ngrams.to_compact_matrix(counts, len(batch), shape.bits)
            for counts in count_ngram_families(tokenize_texts(batch), shape)
        ]

    batch_matrices = runtime.parallel_map(count_batch, batch_texts(texts))
    return [ngrams.stack_matrices(matrices) for matrices in zip(*batch_matrices, strict=True)]


class MatrixBlock(NamedTuple):
    """Consecutive rows of a feature matrix: the unit of parallel work."""

    rows: slice
    matrix: Any  # CSR [row_count, feature_count]


class NgramFeatures:
    """The n-grams of one family, selected by document frequency in the training texts.

    Args:
        count_matrix: CSR counts, shape [text_count, 2**bits].
        train_indices: The training rows, shape [train_count].
        bits: Width of a bucket index.
        min_text_count: Minimum document frequency; lowered if no n-gram reaches it.
        max_features: Maximum number of features.

    Attributes:
        buckets: Each feature's bucket, most frequent first, shape [feature_count].
        idf: 1 + ln((1 + train_count) / (1 + document frequency)), shape [feature_count].
        mean_row_size: Mean number of distinct n-grams in a training text.
    """

    def __init__(
        self,
        count_matrix: Any,
        train_indices: np.ndarray,
        bits: int,
        min_text_count: int,
        max_features: int,
    ) -> None:
        self._count_matrix = count_matrix
        self._train_indices = train_indices
        self._row_sizes = np.diff(count_matrix.indptr)[train_indices]
        self.mean_row_size = float(self._row_sizes.mean())

        frequencies = np.zeros(2**bits, np.int32)
        for rows in self._split_rows(_BLOCK_ENTRY_COUNT):
            np.add.at(frequencies, count_matrix[train_indices[rows]].indices, np.int32(1))
        frequencies[0] = 0  # Bucket 0 is not an n-gram.
        buckets = np.flatnonzero(frequencies >= min(min_text_count, max(frequencies.max(), 1)))
        # Sorting by frequency keeps the most used weights together in the CPU cache.
        order = np.argsort(-frequencies[buckets], kind="stable")[:max_features]
        self.buckets = buckets[order].astype(np.int32)
        self._frequencies = frequencies[self.buckets]
        self._column_table = ngrams.build_column_table(self.buckets, bits)
        self.idf = 1 + np.log((1 + len(train_indices)) / (1 + self._frequencies), dtype=np.float32)

    def _split_rows(self, entry_count: int) -> list[slice]:
        """Split the training rows into slices of about `entry_count` non-zero entries."""
        block_indices = np.cumsum(self._row_sizes) // entry_count
        inner_bounds = np.flatnonzero(np.diff(block_indices)) + 1
        bounds = [0, *inner_bounds.tolist(), len(self._train_indices)]
        return [slice(start, end) for start, end in itertools.pairwise(bounds)]

    def _select_counts(self, rows: slice | np.ndarray) -> SparseCounts:
        """Return the counts [row_count, feature_count] of the training texts at `rows`."""
        counts = ngrams.to_sparse_counts(self._count_matrix[self._train_indices[rows]])
        return ngrams.select_known_ngrams(NUMPY_OPS, counts, self._column_table)

    def compute_concentration(self, work_ids: np.ndarray) -> np.ndarray:
        """Return `vectorizer.compute_concentration` [feature_count] for `work_ids` [train_count].

        Works are counted one at a time, so memory does not grow with their number.
        """
        max_work_counts = np.ones(len(self.buckets), np.int32)
        work_counts = np.zeros(len(self.buckets), np.int32)
        for rows in group_indices(work_ids):
            if len(rows) > 1:
                columns = self._select_counts(rows).columns
                np.add.at(work_counts, columns, np.int32(1))
                max_work_counts[columns] = np.maximum(
                    max_work_counts[columns], work_counts[columns]
                )
                work_counts[columns] = 0
        concentration = vectorizer.compute_concentration(max_work_counts, self._frequencies)
        return concentration.astype(np.float32)

    def compute_variances(self) -> np.ndarray:
        """Return the variance of each sublinear count over the training texts; [feature_count]."""
        feature_count = len(self.buckets)
        sums = np.zeros(feature_count)
        square_sums = np.zeros(feature_count)
        for rows in self._split_rows(_BLOCK_ENTRY_COUNT):
            counts = self._select_counts(rows)
            values = apply_sublinear_scaling(NUMPY_OPS, counts.values)
            sums += np.bincount(counts.columns, values, feature_count)
            square_sums += np.bincount(counts.columns, values**2, feature_count)
        train_count = len(self._train_indices)
        return (square_sums / train_count - (sums / train_count) ** 2).astype(np.float32)

    def build_blocks(self, scale: np.ndarray | None) -> list[MatrixBlock]:
        """Return the training features in blocks. `scale` is as in `normalize_rows`."""

        def build_block(rows: slice) -> MatrixBlock:
            row_count = rows.stop - rows.start
            features = normalize_rows(
                NUMPY_OPS, self._select_counts(rows), text_count=row_count, scale=scale
            )
            return MatrixBlock(rows, to_csr_matrix(features, (row_count, len(self.buckets))))

        entry_count = max(_BLOCK_ENTRY_COUNT, _MIN_ENTRIES_PER_COLUMN * len(self.buckets))
        return list(runtime.parallel_map(build_block, self._split_rows(entry_count)))


def _flatten_blocks(family_blocks: list[list[MatrixBlock]]) -> list[tuple[int, MatrixBlock]]:
    """Return every block with the index of its family."""
    return [(index, block) for index, blocks in enumerate(family_blocks) for block in blocks]


def multiply_transposed(
    family_blocks: list[list[MatrixBlock]], values: np.ndarray
) -> list[np.ndarray]:
    """Return X.T @ values for each family's feature matrix X.

    Args:
        family_blocks: For each family, the blocks of X [train_count, feature_count].
        values: Shape [train_count, column_count].

    Returns:
        For each family, an array of shape [feature_count, column_count].
    """
    values = np.ascontiguousarray(values, np.float32)

    def multiply_block(job: tuple[int, MatrixBlock]) -> tuple[int, np.ndarray]:
        family_index, block = job
        return family_index, block.matrix.T @ values[block.rows]

    totals: dict[int, np.ndarray] = {}
    for index, product in runtime.parallel_map(multiply_block, _flatten_blocks(family_blocks)):
        if index in totals:
            totals[index] += product
        else:
            totals[index] = product
    return list(totals.values())


def multiply_blocks(
    family_blocks: list[list[MatrixBlock]], weights: list[np.ndarray]
) -> np.ndarray:
    """Return the sum over families of X @ weights, shape [train_count, column_count].

    Args:
        family_blocks: For each family, the blocks of X [train_count, feature_count].
        weights: For each family, an array of shape [feature_count, column_count].
    """

    def multiply_block(job: tuple[int, MatrixBlock]) -> tuple[slice, np.ndarray]:
        family_index, block = job
        return block.rows, block.matrix @ weights[family_index]

    train_count = family_blocks[0][-1].rows.stop
    scores = np.zeros((train_count, weights[0].shape[1]), np.float32)
    for rows, product in runtime.parallel_map(multiply_block, _flatten_blocks(family_blocks)):
        scores[rows] += product
    return scores
