"""Conversion of n-gram counts to scaled, centred feature vectors of unit length."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.data.text import ngrams, views
from iliad_cls.data.text.array_ops import NUMPY_OPS, Array, ArrayOps, SparseCounts, to_csr_matrix

# Strength of the down-weighting of n-grams that are concentrated in one work.
CONCENTRATION_PENALTY = 0.8
# Fraction of a reference variance that is added to each variance, so that z-scoring does not
# amplify rare n-grams without bound.
VARIANCE_FLOOR = 0.03
# The reference variance is the mean over this many of the most frequent n-grams.
_REFERENCE_NGRAM_COUNT = 100
# A variance below this fraction of the mean square is rounding error: the feature is constant.
_CONSTANT_FEATURE_TOLERANCE = 1e-5
# Keeps the norm of an empty text positive.
_MIN_SQUARED_NORM = 1e-6


def compute_sqrt_frequencies(ops: ArrayOps, counts: Array, totals: Array) -> Array:
    """Return sqrt(counts / totals), the variance-stabilizing transform of Poisson counts.

    Args:
        ops: Array operations for the type of `counts`.
        counts: Floating-point occurrence counts.
        totals: Total count of the text of each entry, broadcastable to `counts`.
    """
    return ops.sqrt(counts / totals)


def apply_variance_floor(variances: np.ndarray, reference_variance: float = 1.0) -> np.ndarray:
    """Return variances + VARIANCE_FLOOR * reference_variance, shape [feature_count]."""
    return variances + VARIANCE_FLOOR * reference_variance


def compute_concentration(max_work_counts: np.ndarray, text_counts: np.ndarray) -> np.ndarray:
    """Return 1 for an n-gram whose texts are all in one work, and 0 if no two share a work.

    Args:
        max_work_counts: Largest number of texts in one work that contain each n-gram,
            at least 1, shape [ngram_count].
        text_counts: Number of texts that contain each n-gram, shape [ngram_count].
    """
    return (max_work_counts - 1) / np.maximum(text_counts - 1, 1)


def compute_concentration_penalty(concentration: np.ndarray) -> np.ndarray:
    """Return the factor (1 - CONCENTRATION_PENALTY * concentration) ** 2 on each n-gram's scale.

    Names and topic words are concentrated in one work and absent from the next, unlike style.

    Args:
        concentration: Result of `compute_concentration`, in [0, 1], shape [ngram_count].
    """
    return (1 - CONCENTRATION_PENALTY * concentration) ** 2


class NormalizedRows(NamedTuple):
    """Unit vectors (matrix[i] - centre) / lengths[i], in a form that keeps `matrix` sparse."""

    matrix: SparseCounts  # scaled, uncentred values, [text_count, ngram_count]
    lengths: Array  # Euclidean norm of each centred row, [text_count]


@dataclass
class NgramScaler:
    """Z-scores square-root relative frequencies or, if `centre` is 0, computes sublinear TF-IDF."""

    buckets: np.ndarray  # hash buckets by descending document frequency, [ngram_count]
    scale: np.ndarray  # [ngram_count]
    centre: np.ndarray  # mean of the scaled values, [ngram_count]

    @cached_property
    def _column_table(self) -> np.ndarray:
        return ngrams.build_column_table(self.buckets, views.HASH_BITS)

    def scale_counts(self, ops: ArrayOps, counts: SparseCounts, text_count: Array) -> SparseCounts:
        """Select the n-grams in `buckets`, and transform and scale their counts.

        Args:
            ops: Array operations for the type of `counts`.
            counts: Counts by text and hash bucket.
            text_count: Number of rows of `counts`.

        Returns:
            Uncentred values, shape [text_count, ngram_count].
        """
        selected = ngrams.select_known_ngrams(ops, counts, self._column_table)
        values = ops.cast_array(selected.values, "float32")
        if self.centre.any():
            totals = ops.sum_rows(ops.cast_array(counts.values, "float32"), counts.rows, text_count)
            values = compute_sqrt_frequencies(ops, values, ops.take_rows(totals, selected.rows))
        else:
            values = 1 + ops.log(values)
        return selected._replace(values=values * ops.take_rows(self.scale, selected.columns))

    def normalize_rows(
        self, ops: ArrayOps, scaled: SparseCounts, text_count: Array
    ) -> NormalizedRows:
        """Compute the norm of each centred row of `scaled`, the result of `scale_counts`.

        Uses |x - c|^2 = x.(x - 2c) + c.c, whose first term needs only the non-zero entries of x.
        """
        terms = scaled.values * (scaled.values - 2 * ops.take_rows(self.centre, scaled.columns))
        squared_norms = ops.sum_rows(terms, scaled.rows, text_count) + self.centre @ self.centre
        return NormalizedRows(scaled, ops.sqrt(ops.clip(squared_norms, _MIN_SQUARED_NORM, np.inf)))

    def apply_weights(
        self, ops: ArrayOps, rows: NormalizedRows, text_count: Array, weights: np.ndarray
    ) -> Array:
        """Multiply the unit vectors `rows` by `weights`, shape [ngram_count, output_count].

        Returns:
            The products, shape [text_count, output_count].
        """
        products = ops.sparse_matmul(rows.matrix, text_count, weights) - self.centre @ weights
        return products / rows.lengths[:, None]


def _count_max_texts_per_work(
    values: SparseCounts, work_ids: np.ndarray, ngram_count: int
) -> np.ndarray:
    """Return the largest number of texts in one work that contain each n-gram, at least 1."""
    text_count = len(work_ids)
    membership = SparseCounts(np.arange(text_count), work_ids, np.ones(text_count, np.float32))
    membership_matrix = to_csr_matrix(membership, (text_count, work_ids.max() + 1))
    presence = values._replace(values=np.ones_like(values.values))
    presence_matrix = to_csr_matrix(presence, (text_count, ngram_count))
    counts_by_work = membership_matrix.T.tocsr() @ presence_matrix
    max_counts = np.ones(ngram_count, np.float32)
    np.maximum.at(max_counts, counts_by_work.indices, counts_by_work.data)
    return max_counts


def fit_ngram_scaler(
    count_matrix: Any, max_features: int, tfidf: bool = False, works: np.ndarray | None = None
) -> tuple[NgramScaler, SparseCounts]:
    """Fit a scaler on the n-grams with the highest document frequency.

    Args:
        count_matrix: SciPy CSR matrix of counts, shape [text_count, bucket_count].
        max_features: Maximum number of n-grams to keep.
        tfidf: Scale by the smoothed IDF, 1 + log((1 + text_count) / (1 + document frequency)),
            in place of z-scoring.
        works: Work index of each text, shape [text_count]. If given, z-scores are multiplied by
            `compute_concentration_penalty`.

    Returns:
        The scaler, and its `scale_counts` of `count_matrix`.
    """
    text_count = count_matrix.shape[0]
    counts = ngrams.to_sparse_counts(count_matrix)
    buckets, document_frequencies = ngrams.select_frequent_buckets(counts, max_features)
    ngram_count = len(buckets)
    unit_scale = np.ones(ngram_count, np.float32)
    # Only whether the centre is zero matters here: it selects the transform of the counts.
    initial_centre = np.zeros_like(unit_scale) if tfidf else unit_scale
    unit_scaler = NgramScaler(buckets, unit_scale, initial_centre)
    features = unit_scaler.scale_counts(NUMPY_OPS, counts, text_count)
    if tfidf:
        scale = 1 + np.log((1 + text_count) / (1 + document_frequencies))
        means = np.zeros(ngram_count)
    else:
        means = np.bincount(features.columns, features.values, ngram_count) / text_count
        mean_squares = np.bincount(features.columns, features.values**2, ngram_count) / text_count
        variances = np.maximum(mean_squares - means**2, 0)
        reference_variance = variances[:_REFERENCE_NGRAM_COUNT].mean()
        scale = (apply_variance_floor(variances, reference_variance) + 1e-9) ** -0.5
        scale[variances <= _CONSTANT_FEATURE_TOLERANCE * mean_squares] = 0
        if works is not None:
            max_work_counts = _count_max_texts_per_work(features, works, ngram_count)
            concentration = compute_concentration(max_work_counts, document_frequencies)
            scale *= compute_concentration_penalty(concentration)
    scaler = NgramScaler(buckets, scale.astype(np.float32), (means * scale).astype(np.float32))
    features.values[:] *= scaler.scale[features.columns]
    return scaler, features
