"""One-vs-rest ridge regression in the dual form, through the Gram matrix of the training texts."""

import numpy as np

from iliad_cls.data.text.array_ops import SparseCounts, to_csr_matrix
from iliad_cls.model.vectorizer import NgramScaler, NormalizedRows

# A dense product is faster for n-grams that occur in more than this fraction of the rows.
_MIN_DENSE_FRACTION = 0.06
# Number of columns that are made dense at a time, which bounds the memory use.
_DENSE_BLOCK_WIDTH = 2_048
# Larger matrices are inverted in blocks, by matrix products.
_MAX_DIRECT_INVERSE_SIZE = 32


class LinearKernel:
    """Inner products of the centred unit vectors of the training texts.

    Row i is `matrix[i] - centre_factors[i] * centre`. The centre is never subtracted explicitly,
    so the matrix stays sparse.

    Args:
        scaler: The scaler that produced `vectors`.
        vectors: The training texts.
        row_indices: Gram matrix row of each text, shape [text_count]. Texts that share a row
            are averaged.
    """

    def __init__(
        self, scaler: NgramScaler, vectors: NormalizedRows, row_indices: np.ndarray
    ) -> None:
        text_count = len(vectors.lengths)
        row_count = row_indices.max() + 1
        self._centre = scaler.centre
        self._centre_factors = 1 / vectors.lengths
        unit_values = vectors.matrix.values * self._centre_factors[vectors.matrix.rows]
        self._matrix = to_csr_matrix(
            vectors.matrix._replace(values=unit_values), (text_count, len(scaler.buckets))
        )
        if row_count < text_count:
            text_weights = (1 / np.bincount(row_indices)[row_indices]).astype(np.float32)
            membership = SparseCounts(np.arange(text_count), row_indices, text_weights)
            averaging_matrix = to_csr_matrix(membership, (text_count, row_count)).T.tocsr()
            self._matrix = averaging_matrix @ self._matrix
            self._centre_factors = averaging_matrix @ self._centre_factors

    def compute_gram_matrix(self) -> np.ndarray:
        """Return the inner product of each pair of rows, shape [row_count, row_count]."""
        matrix = self._matrix.tocsc()
        factors = self._centre_factors
        # Columns are sorted by descending document frequency, so the dense ones come first.
        is_dense = np.diff(matrix.indptr) > _MIN_DENSE_FRACTION * len(factors)
        dense_count = int(is_dense.sum())
        sparse_block = matrix[:, dense_count:]
        gram = (sparse_block.tocsr() @ sparse_block.T).toarray()
        for start in range(0, dense_count, _DENSE_BLOCK_WIDTH):
            stop = min(start + _DENSE_BLOCK_WIDTH, dense_count)
            dense_block = matrix[:, start:stop].toarray()
            gram += dense_block @ dense_block.T
        # (x - f c).(y - g c) = x.y - g (x.c - f c.c / 2) - f (y.c - g c.c / 2)
        corrections = self._matrix @ self._centre - factors * (self._centre @ self._centre) / 2
        return gram - np.outer(corrections, factors) - np.outer(factors, corrections)

    def compute_primal_weights(self, coefficients: np.ndarray) -> np.ndarray:
        """Combine the rows with the dual `coefficients`, shape [row_count, output_count].

        Returns:
            Feature weights, shape [ngram_count, output_count].
        """
        coefficients = coefficients.astype(np.float32)
        centre_term = np.outer(self._centre, self._centre_factors @ coefficients)
        return self._matrix.T @ coefficients - centre_term


def build_ridge_system(gram: np.ndarray, weights: np.ndarray, ridge: float) -> np.ndarray:
    """Return gram + 1 + diag(ridge / weights), which maps dual coefficients to targets.

    Adding 1 appends a constant feature, so the intercept is the sum of the coefficients.

    Args:
        gram: Gram matrices, shape [..., row_count, row_count].
        weights: Sample weight of each row, shape [row_count].
        ridge: L2 regularization strength.
    """
    system = gram + 1
    rows = np.arange(len(weights))
    system[..., rows, rows] += ridge / weights
    return system


def _invert_cholesky_factor(matrices: np.ndarray) -> np.ndarray:
    """Return inv(L) for the lower triangular L with L L' = `matrices`, shape [..., size, size]."""
    size = matrices.shape[-1]
    if size <= _MAX_DIRECT_INVERSE_SIZE:
        return np.linalg.inv(np.linalg.cholesky(matrices))
    half = size // 2
    first = _invert_cholesky_factor(matrices[..., :half, :half])
    lower_factor = matrices[..., half:, :half] @ first.mT
    second = _invert_cholesky_factor(matrices[..., half:, half:] - lower_factor @ lower_factor.mT)
    inverses = np.zeros_like(matrices)
    inverses[..., :half, :half] = first
    inverses[..., half:, :half] = -second @ (lower_factor @ first)
    inverses[..., half:, half:] = second
    return inverses


def invert_ridge_system(systems: np.ndarray) -> np.ndarray:
    """Invert symmetric positive definite `systems`, shape [..., row_count, row_count].

    The work is done by matrix products in their own precision, which for float32 is several times
    as fast as the float64 LU decomposition of `np.linalg.inv`.
    """
    inverse_factors = _invert_cholesky_factor(systems)
    return inverse_factors.mT @ inverse_factors


def build_ridge_targets(labels: np.ndarray, author_count: int) -> np.ndarray:
    """Return one-hot `labels` minus 1 / author_count, shape [row_count, author_count].

    With centred targets, a text that resembles no author scores 0 for all of them.
    """
    one_hot = (labels[:, None] == np.arange(author_count)).astype(np.float32)
    return one_hot - np.float32(1 / author_count)
