"""Cutting ids into windows, and padding those into batches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from iliad_cls.data.text.array_ops import Array, ArrayOps
from iliad_cls.data.text.tensor_ops import TENSOR_OPS

PADDING_ID = 0


class Windows(NamedTuple):
    """Texts split into windows of consecutive tokens, as arrays or tensors."""

    ids: np.ndarray  # [token_count, feature_count]
    lengths: np.ndarray  # [window_count]
    texts: np.ndarray  # [window_count] the index of each window's text


def compute_window_lengths(
    token_counts: Array, max_length: int, ops: ArrayOps
) -> tuple[Array, Array]:
    """Split texts of `token_counts` [text_count] evenly into windows of up to `max_length`.

    Returns:
        Each window's length and text index, shapes [window_count]. An empty text has no window.
    """
    window_counts = (token_counts + max_length - 1) // max_length
    text_indices = ops.repeat(ops.arange(ops.size(token_counts)), window_counts)
    text_lengths = ops.take_rows(token_counts, text_indices)
    divisors = ops.take_rows(window_counts, text_indices)
    first_windows = ops.take_rows(ops.cumsum(window_counts) - window_counts, text_indices)
    positions = ops.arange(ops.size(text_indices)) - first_windows
    starts = text_lengths * positions // divisors
    ends = text_lengths * (positions + 1) // divisors
    return ends - starts, text_indices


def cut_windows(ids: tf.RaggedTensor, max_length: int) -> Windows:
    """Split each row of `ids` [text_count, (token_count), feature_count] into equal windows."""
    return Windows(ids.values, *compute_window_lengths(ids.row_lengths(), max_length, TENSOR_OPS))


def pad_windows(ids: Array, starts: Array, lengths: Array, ops: ArrayOps = TENSOR_OPS) -> Array:
    """Gather windows into an array [window_count, max(lengths), feature_count], padded with 0.

    Args:
        ids: Shape [token_count, feature_count].
        starts: Offset of each window in `ids`, shape [window_count].
        lengths: Shape [window_count].
        ops: The array backend.
    """
    steps = ops.arange(ops.max(lengths))
    mask = ops.cast_array(steps < lengths[:, None], "int32")
    gathered_ids = ops.take_rows(ids, (starts[:, None] + steps) * ops.cast_array(mask, "int64"))
    return gathered_ids * mask[..., None]


def padded_batches(
    windows: Windows, columns: Sequence[np.ndarray], plan: Sequence[Sequence[int] | np.ndarray]
) -> tf.data.Dataset:
    """Return a dataset of tuples (padded ids, *columns), one for each batch.

    Args:
        windows: The encoded texts.
        columns: Values such as labels, each of shape [window_count].
        plan: The window indices of each batch.
    """
    ids = tf.constant(windows.ids)
    order = tf.constant(np.concatenate(plan))
    starts = tf.constant(np.cumsum(windows.lengths) - windows.lengths)
    lengths = tf.constant(windows.lengths)
    column_tensors = [tf.constant(column) for column in columns]

    @tf.autograph.experimental.do_not_convert
    def build_batch(first: tf.Tensor, end: tf.Tensor) -> tuple[tf.Tensor, ...]:
        window_indices = order[first:end]
        padded = pad_windows(
            ids, tf.gather(starts, window_indices), tf.gather(lengths, window_indices)
        )
        return padded, *(tf.gather(column, window_indices) for column in column_tensors)

    bounds = np.cumsum([0, *map(len, plan)])
    # Prefetch threads would compete with the network for cores, and padding is cheap.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    spans = tf.data.Dataset.from_tensor_slices((bounds[:-1], bounds[1:]))
    return spans.map(build_batch).with_options(options)


def plan_half_batches(
    lengths: np.ndarray, batch_size: int, seed: Sequence[int], by_length: bool
) -> list[list[np.ndarray]]:
    """Shuffle one epoch into batches, each as two halves of about equal token count.

    Args:
        lengths: Tokens per window, shape [window_count].
        batch_size: Mean number of windows in a batch.
        seed: Seed of the shuffle.
        by_length: Whether to group windows of similar length, which reduces padding.

    Returns:
        For each batch, the window indices of each half; one part if windows are too few.
    """
    generator = np.random.default_rng(seed)
    order = generator.permutation(len(lengths))
    if by_length:
        order = order[np.argsort(lengths[order], kind="stable")]
    batch_count = math.ceil(len(order) / batch_size)
    halves_per_batch = 2 if len(order) >= 2 * batch_count else 1
    half_count = halves_per_batch * batch_count
    # Each half gets at least one window. The other windows balance the token counts.
    min_ends = np.arange(1, half_count)
    cumulative_tokens = np.cumsum(lengths[order])
    target_tokens = cumulative_tokens[-1] * min_ends / half_count
    balanced_ends = np.searchsorted(cumulative_tokens, target_tokens, "right")
    offsets = np.clip(np.maximum.accumulate(balanced_ends - min_ends), 0, len(order) - half_count)
    halves = np.split(order, min_ends + offsets)
    # Pairing short with long windows prevents batches of only the author with the longest lines.
    return [
        [halves[index], halves[-1 - index]][:halves_per_batch]
        for index in generator.permutation(batch_count)
    ]
