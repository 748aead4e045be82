"""Counting hashed n-grams of characters, words or any other units (the hashing trick).

An n-gram's bucket is the top `hash_bits` bits of a multiplicative hash of its units. Bucket 0 is
reserved for positions at which no n-gram starts. The hash is part of the saved format.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from iliad_cls.data.text.array_ops import (
    NUMPY_OPS,
    Array,
    ArrayOps,
    SparseCounts,
    count_distinct_values,
    to_csr_matrix,
)
from iliad_cls.data.text.tokenizer import HASH_MULTIPLIER

# Boundary markers. They are control characters, which the tokenizer removes from every text.
_TEXT_START = np.int64(2)
_TEXT_END = np.int64(3)


def _compute_buckets(ops: ArrayOps, hashes: Array, hash_bits: int) -> Array:
    """Return the top `hash_bits` bits of each int64 hash, as a non-negative integer."""
    return ops.right_shift(hashes, 64 - hash_bits) & (2**hash_bits - 1)


def _add_boundary_markers(ops: ArrayOps, units: Array, splits: Array) -> tuple[Array, Array]:
    """Frame each text with a start and an end marker; return text indices and framed units."""
    framed_lengths = splits[1:] - splits[:-1] + 2
    rows = ops.repeat(ops.arange(ops.size(splits) - 1), framed_lengths)
    unit_indices = ops.clip(ops.arange(ops.size(rows)) - 2 * rows - 1, 0, splits[-1])
    # One extra element keeps the index of the last end marker in range.
    framed_units = ops.take_rows(
        ops.concat([ops.cast_array(units, "int64"), splits[:1]], 0), unit_indices
    )
    del unit_indices  # Lowers the peak memory.
    rows = ops.cast_array(rows, "int32")
    framed_units = ops.where(ops.shift_array(rows, -1, -1) != rows, _TEXT_START, framed_units)
    framed_units = ops.where(ops.shift_array(rows, 1, -1) != rows, _TEXT_END, framed_units)
    return rows, framed_units


def hash_ngrams(
    ops: ArrayOps, units: Array, splits: Array, max_length: int, hash_bits: int, max_skip: int = 0
) -> tuple[Array, Iterator[Array]]:
    """Hash the n-grams that start at each position, boundary markers included.

    Args:
        ops: The array backend.
        units: Code points or token hashes of all texts, concatenated, shape [unit_count].
        splits: Offset of each text in `units`, shape [text_count + 1].
        max_length: Maximum n-gram length.
        hash_bits: There are 2**hash_bits buckets.
        max_skip: Also hash skip-bigrams with 1 to `max_skip` units between their two units.

    Returns:
        The text index of each position, shape [unit_count + 2 * text_count], and a lazy iterator
        over bucket arrays of that shape: one per length, then one per skip distance. An n-gram
        that would cross the end of its text has bucket 0.
    """
    rows, framed_units = _add_boundary_markers(ops, units, splits)

    def extend_hashes(hashes: Array, offset: int) -> Array:
        same_text_mask = ops.cast_array(ops.shift_array(rows, offset, -1) == rows, "int64")
        return (
            (hashes + ops.shift_array(framed_units, offset, -1)) * HASH_MULTIPLIER * same_text_mask
        )

    def generate_hashes() -> Iterator[Array]:
        hashes = framed_units * HASH_MULTIPLIER
        yield hashes
        for offset in range(1, max_length):
            hashes = extend_hashes(hashes, offset)
            yield hashes
        for skip in range(1, max_skip + 1):
            hashes = (framed_units * HASH_MULTIPLIER + skip) * HASH_MULTIPLIER
            yield extend_hashes(hashes, skip + 1)

    return rows, (_compute_buckets(ops, hashes, hash_bits) for hashes in generate_hashes())


def _count_ngrams_in_place(
    units: np.ndarray, splits: np.ndarray, *, max_length: int, hash_bits: int, max_skip: int
) -> SparseCounts:
    """Return `count_ngrams` with few NumPy calls and temporary arrays, which set its speed."""
    text_count = len(splits) - 1
    if text_count == 1:
        framed_units = np.concatenate([[_TEXT_START], units, [_TEXT_END]])
    else:
        framed_splits = splits + 2 * np.arange(text_count + 1)
        starts, ends = framed_splits[:-1], framed_splits[1:]
        framed_units = np.empty(framed_splits[-1], np.int64)
        is_unit = np.ones(len(framed_units), bool)
        is_unit[starts] = is_unit[ends - 1] = False
        framed_units[is_unit] = units
        framed_units[starts] = _TEXT_START
        framed_units[ends - 1] = _TEXT_END

    # A key is a text index and a bucket. 32-bit keys sort twice as fast.
    key_type: type = np.int32 if text_count <= 2 ** (31 - hash_bits) else np.int64
    keys: np.ndarray = np.zeros((max_length + max_skip, len(framed_units)), key_type)
    hashes = np.zeros(len(framed_units), np.int64)
    offsets = [*range(max_length), *range(2, max_skip + 2)]  # of each n-gram's last unit
    for index, offset in enumerate(offsets):
        if index >= max_length:
            hashes = (framed_units * HASH_MULTIPLIER + (offset - 1)) * HASH_MULTIPLIER
        last_units = framed_units[offset:]
        extended = hashes[: len(last_units)]
        extended += last_units
        extended *= HASH_MULTIPLIER
        buckets = keys[index, : len(last_units)]
        np.right_shift(extended.view(np.uint64), 64 - hash_bits, out=buckets, casting="unsafe")
    if text_count == 1:
        columns, values = count_distinct_values(keys.ravel())
        return SparseCounts(np.zeros(len(columns), np.int32), columns, values)

    for distance in range(1, max(offsets) + 1):
        crossing_indices = np.flatnonzero(np.greater_equal(offsets, distance))
        keys[crossing_indices[:, None], np.maximum(ends - distance, starts)] = 0
    keys += np.repeat(np.arange(text_count, dtype=key_type) << hash_bits, ends - starts)
    distinct_keys, values = count_distinct_values(keys.ravel())
    return SparseCounts(
        rows=(distinct_keys >> hash_bits).astype(np.int32, copy=False),
        columns=(distinct_keys & (2**hash_bits - 1)).astype(np.int32, copy=False),
        values=values,
    )


def count_ngrams(
    ops: ArrayOps, units: Array, splits: Array, max_length: int, hash_bits: int, max_skip: int = 0
) -> SparseCounts:
    """Return n-gram counts, shape [text_count, 2**hash_bits]. See `hash_ngrams` for arguments."""
    if ops is NUMPY_OPS:
        return _count_ngrams_in_place(
            units, splits, max_length=max_length, hash_bits=hash_bits, max_skip=max_skip
        )
    rows, buckets = hash_ngrams(
        ops, units, splits, max_length=max_length, hash_bits=hash_bits, max_skip=max_skip
    )
    return ops.count_buckets(rows, buckets, hash_bits)


def hash_unigrams(units: np.ndarray, hash_bits: int) -> np.ndarray:
    """Return the bucket that `count_ngrams` assigns to each of `units` as a unigram."""
    return _compute_buckets(NUMPY_OPS, units * HASH_MULTIPLIER, hash_bits)


def build_column_table(buckets: np.ndarray, hash_bits: int) -> np.ndarray:
    """Map each bucket to 1 + its index in `buckets`, or to 0 if absent; shape [2**hash_bits].

    0 stands for absent because untouched memory pages of zeros are never allocated.
    """
    column_table = np.zeros(2**hash_bits, np.int32)
    column_table[buckets] = np.arange(1, len(buckets) + 1)
    return column_table


def select_known_ngrams(ops: ArrayOps, counts: SparseCounts, column_table: Array) -> SparseCounts:
    """Drop the buckets that `column_table` lacks, and replace the others by their columns.

    Args:
        ops: The array backend.
        counts: Shape [text_count, 2**hash_bits].
        column_table: The result of `build_column_table(buckets, hash_bits)`.

    Returns:
        Counts of shape [text_count, len(buckets)].
    """
    one_based_columns = ops.take_rows(column_table, counts.columns)
    known_indices = ops.nonzero(one_based_columns > 0)
    return SparseCounts(
        rows=ops.take_rows(counts.rows, known_indices),
        columns=ops.take_rows(one_based_columns, known_indices) - 1,
        values=ops.take_rows(counts.values, known_indices),
    )


def to_compact_matrix(counts: SparseCounts, text_count: int, hash_bits: int) -> Any:
    """Convert to a CSR matrix [text_count, 2**hash_bits] of saturated uint16: 6 bytes an entry."""
    values = np.minimum(counts.values, 2**16 - 1).astype(np.uint16)
    return to_csr_matrix(counts._replace(values=values), (text_count, 2**hash_bits))


def stack_matrices(matrices: Sequence[Any]) -> Any:
    """Concatenate the rows of sparse `matrices` into one CSR matrix."""
    import scipy.sparse

    return scipy.sparse.vstack(matrices, "csr")


def to_sparse_counts(matrix: Any) -> SparseCounts:
    """Convert a CSR matrix to coordinate format. The columns and values are not copied."""
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    return SparseCounts(rows, matrix.indices, matrix.data)


def select_frequent_buckets(
    counts: SparseCounts, max_features: int
) -> tuple[np.ndarray, np.ndarray]:
    """Select up to `max_features` buckets by document frequency, then by total count.

    A bucket needs a document frequency of 2, unless none reaches that. Without any n-gram the
    result is bucket 1 alone, so that a feature matrix always has a column.

    Returns:
        The buckets, most frequent first, and their document frequencies; shapes [feature_count].
    """
    bucket_count = max(int(counts.columns.max(initial=0)) + 1, 2)
    frequencies = np.zeros(bucket_count, np.int32)
    np.add.at(frequencies, counts.columns, np.int32(1))
    frequencies[0] = 0
    if frequencies.any():
        buckets = np.flatnonzero(frequencies >= min(2, frequencies.max()))
    else:
        buckets = np.array([1])
    if len(buckets) > max_features:  # A linear-time selection shortens the sort below.
        min_frequency = np.partition(frequencies[buckets], -max_features)[-max_features]
        buckets = buckets[frequencies[buckets] >= min_frequency]
    total_counts = np.zeros(bucket_count, np.float32)
    np.add.at(total_counts, counts.columns, counts.values.astype(np.float32))
    order = np.lexsort([-total_counts[buckets], -frequencies[buckets]])
    buckets = buckets[order[:max_features]]
    return buckets.astype(np.int32), frequencies[buckets]


def drop_rare_columns(matrix: Any, bits: int) -> tuple[Any, np.ndarray]:
    """Keep a column only for the buckets that `select_frequent_buckets` can select.

    All other entries move to column 0, which preserves the row totals. Repeated fits on subsets
    of the rows then work within the CPU cache.

    Args:
        matrix: CSR counts, shape [text_count, 2**bits].
        bits: Width of a bucket index.

    Returns:
        The CSR matrix [text_count, column_count], and each column's bucket [column_count].
    """
    buckets, _ = select_frequent_buckets(to_sparse_counts(matrix), 2**bits)
    buckets = np.sort(buckets)
    columns = build_column_table(buckets, bits).take(matrix.indices)
    shape = (matrix.shape[0], len(buckets) + 1)
    reduced_matrix = type(matrix)((matrix.data, columns, matrix.indptr), shape)
    return reduced_matrix, np.append(np.int32(0), buckets)
