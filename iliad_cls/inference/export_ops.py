"""The TensorFlow backend for `export`, which keeps a SavedModel near the size of the model."""

from typing import Any

import numpy as np
import tensorflow as tf

from iliad_cls.data.text.array_ops import Array, SparseCounts
from iliad_cls.data.text.tensor_ops import TensorOps

# A hash table stores a key with each value, so it is smaller only below this density.
_MAX_HASH_TABLE_DENSITY = 0.5
_MIN_HASH_TABLE_SIZE = 2**18  # A smaller array costs little, and is faster to index.


def _is_sparse_table(values: Array) -> bool:
    """Return whether `values` is a long NumPy vector of int32 with few nonzero entries."""
    if not (isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype == np.int32):
        return False
    density = np.count_nonzero(values) / max(len(values), 1)
    return bool(len(values) >= _MIN_HASH_TABLE_SIZE and 0 < density < _MAX_HASH_TABLE_DENSITY)


def _narrow_losslessly(weights: np.ndarray) -> np.ndarray:
    """Return `weights` as float16 if that changes no value, and otherwise unchanged."""
    with np.errstate(over="ignore"):
        narrow_weights = weights.astype(np.float16)
    return narrow_weights if np.array_equal(narrow_weights, weights) else weights


class ExportOps(TensorOps):
    """Stores sparse lookup tables as hash tables, and weights in the precision that they have.

    Attributes:
        hash_tables: The tables created so far, which the SavedModel must track.
    """

    def __init__(self) -> None:
        self.hash_tables: list[Any] = []

    def take_rows(self, values: Array, indices: Array) -> Array:
        if not _is_sparse_table(values):
            return super().take_rows(values, indices)
        keys = np.flatnonzero(values).astype(np.int32)
        with tf.init_scope():
            initializer = tf.lookup.KeyValueTensorInitializer(keys, values[keys])
            table = tf.lookup.StaticHashTable(initializer, 0, experimental_is_anonymous=True)
        self.hash_tables.append(table)
        return table.lookup(tf.cast(indices, tf.int32))

    def sparse_matmul(self, matrix: SparseCounts, row_count: Array, dense: Array) -> Array:
        used_rows, columns = tf.unique(matrix.columns)
        weights = tf.cast(self.take_rows(_narrow_losslessly(dense), used_rows), dense.dtype)
        return super().sparse_matmul(matrix._replace(columns=columns), row_count, weights)
