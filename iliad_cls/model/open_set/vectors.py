"""Passages as dense vectors, whose token-weighted mean represents any longer span."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.data.text.array_ops import SparseCounts, to_csr_matrix
from iliad_cls.model.open_set.counts import (
    BUCKET_BITS,
    EDITION_RATE_COUNT,
    VIEW_NAMES,
    PassageCounts,
)
from iliad_cls.model.vectorizer import apply_variance_floor

VIEW_COUNT = len(VIEW_NAMES)
ALL_VIEWS = slice(None)
FEATURE_COUNT = 2_000  # n-grams per view
# The norm before normalization, the fraction of n-grams in the vocabulary, and n-gram types per
# token.
SUMMARY_COUNT = 3
_VIEW_WIDTH = 2 * FEATURE_COUNT + SUMMARY_COUNT
VECTOR_WIDTH = VIEW_COUNT * _VIEW_WIDTH + EDITION_RATE_COUNT
_FLOOR_FEATURE_COUNT = 100  # the commonest n-grams, whose variance sets the floor
# Rarer n-grams are noisier, so the weight of rank r is (1 + r / 300) ** -0.15.
_RANK_WEIGHTS = (1 + np.arange(FEATURE_COUNT, dtype=np.float32) / 300) ** np.float32(-0.15)


class ViewVectors(NamedTuple):
    """One view of some spans, or a stack of views. Each array is a mean over a span's passages.

    Attributes:
        points: Z-scores of unit length, shape [..., span_count, FEATURE_COUNT].
        frequencies: Frequencies that add up to 1, shape [..., span_count, FEATURE_COUNT].
        summaries: Shape [..., span_count, SUMMARY_COUNT].
    """

    points: np.ndarray
    frequencies: np.ndarray
    summaries: np.ndarray


def build_mean_operator(
    groups: np.ndarray, weights: np.ndarray, rows: np.ndarray | None = None
) -> Any:
    """Return a sparse matrix [group_count, row_count] that takes each group's weighted mean.

    Args:
        groups: Group of each member, counting up from 0, shape [member_count].
        weights: Weight of each row, shape [row_count].
        rows: Row of each member, so that groups can overlap. By default each row is one member.
    """
    rows = np.arange(len(groups)) if rows is None else rows
    totals = np.bincount(groups, weights[rows])
    fractions = (weights[rows] / np.maximum(totals, 1e-9)[groups]).astype(np.float32)
    order = np.argsort(groups, kind="stable")
    entries = SparseCounts(groups[order], rows[order].astype(np.int32), fractions[order])
    return to_csr_matrix(entries, (len(totals), len(weights)))


class SpanVectors(NamedTuple):
    """Spans of one or more passages.

    Attributes:
        values: The views and then the edition rates, shape [span_count, VECTOR_WIDTH].
        token_counts: Shape [span_count].
        passage_counts: Shape [span_count].
    """

    values: np.ndarray
    token_counts: np.ndarray
    passage_counts: np.ndarray

    @property
    def edition_rates(self) -> np.ndarray:
        """Shape [span_count, EDITION_RATE_COUNT]."""
        return self.values[:, -EDITION_RATE_COUNT:]

    def get_view(self, view_index: int | slice) -> ViewVectors:
        """Return one view, or a slice of the views on a leading axis, without copying them."""
        shape = (len(self.values), VIEW_COUNT, _VIEW_WIDTH)
        columns = self.values[:, :-EDITION_RATE_COUNT].reshape(shape).swapaxes(0, 1)[view_index]
        return ViewVectors(
            columns[..., :FEATURE_COUNT],
            columns[..., FEATURE_COUNT:-SUMMARY_COUNT],
            columns[..., -SUMMARY_COUNT:],
        )

    def select_rows(self, indices: np.ndarray | slice) -> "SpanVectors":
        """Return the spans at `indices`."""
        return SpanVectors(*(array[indices] for array in self))

    def pool_groups(self, groups: np.ndarray, rows: np.ndarray | None = None) -> "SpanVectors":
        """Join spans into one for each group; `build_mean_operator` describes the arguments."""
        rows = np.arange(len(groups)) if rows is None else rows
        return SpanVectors(
            build_mean_operator(groups, self.token_counts, rows) @ self.values,
            np.bincount(groups, self.token_counts[rows]),
            np.bincount(groups, self.passage_counts[rows]),
        )


def concatenate_vectors(parts: Sequence[SpanVectors]) -> SpanVectors:
    """Return the spans of all `parts`, in order."""
    return SpanVectors(*map(np.concatenate, zip(*parts, strict=True)))


def join_columns(parts: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Broadcast each of `parts` to [*shape, its width], and join the last axis, as float32."""
    joined = np.empty((*shape, sum(part.shape[-1] for part in parts)), np.float32)
    start = 0
    for part in parts:
        joined[..., start : start + part.shape[-1]] = part
        start += part.shape[-1]
    return joined


def _select_buckets(matrix: Any) -> np.ndarray:
    """Return the buckets that most rows of `matrix` have, padded with 0 to FEATURE_COUNT."""
    indices = matrix.indices.astype(np.intp)  # Each `bincount` would convert them.
    row_counts = np.bincount(indices, minlength=1)
    row_counts[0] = 0  # Bucket 0 is not an n-gram.
    buckets = np.flatnonzero(row_counts >= 2)
    if len(buckets) > FEATURE_COUNT:  # Only those that can be selected need to be sorted.
        min_row_count = np.partition(row_counts[buckets], -FEATURE_COUNT)[-FEATURE_COUNT]
        buckets = buckets[row_counts[buckets] >= min_row_count]
    mean_frequencies = np.bincount(indices, matrix.data, 1)[buckets] / matrix.shape[0]
    # A mean frequency is below 1, so it only breaks ties.
    order = np.argsort(-(row_counts[buckets] + mean_frequencies), kind="stable")
    selected = buckets[order[:FEATURE_COUNT]]
    return np.pad(selected, (0, FEATURE_COUNT - len(selected))).astype(np.int32)


def _build_column_table(buckets: np.ndarray) -> np.ndarray:
    """Map each bucket to its index in `buckets`, or else to FEATURE_COUNT."""
    table = np.full(2**BUCKET_BITS, FEATURE_COUNT, np.int16)
    table[buckets] = np.arange(FEATURE_COUNT)
    table[0] = FEATURE_COUNT
    return table


def _gather_frequencies(matrix: Any, column_table: np.ndarray) -> np.ndarray:
    """Return the columns of `matrix` that `column_table` selects, [row_count, FEATURE_COUNT]."""
    columns = column_table.take(matrix.indices).astype(np.int32)
    shape = (matrix.shape[0], FEATURE_COUNT + 1)
    return type(matrix)((matrix.data, columns, matrix.indptr), shape).toarray()[:, :-1]


def _allocate_vectors(counts: PassageCounts) -> SpanVectors:
    """Return a span for each passage of `counts`, with only what needs no vocabulary filled in."""
    passage_count = len(counts.token_counts)
    values = np.empty((passage_count, VECTOR_WIDTH), np.float32)
    vectors = SpanVectors(values, counts.token_counts, np.ones(passage_count))
    vectors.edition_rates[:] = counts.edition_rates
    type_counts = np.diff([matrix.indptr for matrix in counts.frequencies])
    vectors.get_view(ALL_VIEWS).summaries[..., 2] = type_counts / np.maximum(counts.token_counts, 1)
    return vectors


@dataclass
class SpanVectorizer:
    """Maps a passage to z-scores of the square roots of its n-gram frequencies.

    Attributes:
        buckets: Each view's n-grams, commonest first, shape [VIEW_COUNT, FEATURE_COUNT].
        means: Mean of each square root, same shape.
        scales: Factor that makes it a z-score, same shape.
    """

    buckets: np.ndarray
    means: np.ndarray
    scales: np.ndarray

    @classmethod
    def fit(cls, counts: PassageCounts, weights: np.ndarray) -> "SpanVectorizer":
        """Fit on passages `counts`, each with one of `weights` [passage_count]."""
        return cls.fit_transform(counts, weights)[0]

    @classmethod
    def fit_transform(
        cls, counts: PassageCounts, weights: np.ndarray
    ) -> tuple["SpanVectorizer", SpanVectors]:
        """Return the result of `fit`, and its `transform` of `counts`."""
        fractions = (weights / weights.sum()).astype(np.float32)
        vectors = _allocate_vectors(counts)
        shape = (VIEW_COUNT, FEATURE_COUNT)
        buckets = np.array([_select_buckets(matrix) for matrix in counts.frequencies])
        vectorizer = cls(buckets, np.empty(shape, np.float32), np.empty(shape, np.float32))
        for view_index, matrix in enumerate(counts.frequencies):
            frequencies = _gather_frequencies(matrix, vectorizer._column_tables[view_index])
            roots = np.sqrt(frequencies)
            means = fractions @ roots
            variances = np.maximum(fractions @ frequencies - means**2, 0)
            floored = apply_variance_floor(variances, variances[:_FLOOR_FEATURE_COUNT].mean())
            vectorizer.means[view_index] = means
            vectorizer.scales[view_index] = _RANK_WEIGHTS / np.sqrt(floored + 1e-9)
            vectorizer._write_view(vectors, view_index, frequencies=frequencies, roots=roots)
        return vectorizer, vectors

    @cached_property
    def _column_tables(self) -> list[np.ndarray]:
        return [_build_column_table(buckets) for buckets in self.buckets]

    def _write_view(
        self, vectors: SpanVectors, view_index: int, *, frequencies: np.ndarray, roots: np.ndarray
    ) -> None:
        """Fill a view of `vectors` from `frequencies` and their `roots`, which are overwritten."""
        points = roots
        points -= self.means[view_index]
        points *= self.scales[view_index]
        norms = np.sqrt(np.vecdot(points, points)) + np.float32(1e-9)
        coverages = frequencies.sum(axis=1) + np.float32(1e-9)
        view = vectors.get_view(view_index)
        np.divide(points, norms[:, None], out=view.points)
        np.divide(frequencies, coverages[:, None], out=view.frequencies)
        view.summaries[:, 0] = norms
        view.summaries[:, 1] = coverages

    def transform(self, counts: PassageCounts) -> SpanVectors:
        """Return one span for each passage of `counts`."""
        vectors = _allocate_vectors(counts)
        for view_index, matrix in enumerate(counts.frequencies):
            frequencies = _gather_frequencies(matrix, self._column_tables[view_index])
            self._write_view(
                vectors, view_index, frequencies=frequencies, roots=np.sqrt(frequencies)
            )
        return vectors
