"""Accuracy by text length, computed from the rows of `predictions.csv`."""

import numpy as np

from iliad_cls.common import metrics
from iliad_cls.common.score_records import LengthBin
from iliad_cls.data.corpus.examples import group_indices

# A smaller bin is merged with the next one, since its accuracy would be mostly noise.
_MIN_BIN_SIZE = 20
_BINS_PER_DOUBLING = 2
_POOLED_PASSAGE_COUNTS = (2, 4, 8, 16, 32, 64)
_MIN_SPAN_COUNT = 10


def _summarize_bin(token_counts: np.ndarray, is_correct: np.ndarray) -> LengthBin:
    return LengthBin(
        min_tokens=int(token_counts.min()),
        max_tokens=int(token_counts.max()),
        mean_tokens=float(token_counts.mean()),
        n=len(token_counts),
        accuracy=float(is_correct.mean()),
    )


def bin_by_length(token_counts: np.ndarray, is_correct: np.ndarray) -> list[LengthBin]:
    """Partition the examples into logarithmic length bins, shortest first.

    Args:
        token_counts: The length of each example, shape [example_count].
        is_correct: Whether its prediction is correct, shape [example_count].
    """
    grid_indices = np.floor(_BINS_PER_DOUBLING * np.log2(np.maximum(token_counts, 1)))
    order = np.argsort(token_counts, kind="stable")
    boundaries = [0]
    for boundary in (np.flatnonzero(np.diff(grid_indices[order])) + 1).tolist():
        if min(boundary - boundaries[-1], len(order) - boundary) >= _MIN_BIN_SIZE:
            boundaries.append(boundary)
    return [
        _summarize_bin(token_counts[indices], is_correct[indices])
        for indices in np.split(order, boundaries[1:])
    ]


def pool_consecutive_passages(
    probabilities: np.ndarray, labels: np.ndarray, *, work_ids: np.ndarray, token_counts: np.ndarray
) -> list[LengthBin]:
    """Return the accuracy of spans of 2, 4, 8... consecutive passages, as `pool_by_work` pools.

    Args:
        probabilities: Shape [passage_count, author_count], in text order within each work.
        labels: True author indices, shape [passage_count].
        work_ids: The work of each passage, shape [passage_count].
        token_counts: The length of each passage, shape [passage_count].
    """
    works = group_indices(work_ids)
    bins = []
    for span_length in _POOLED_PASSAGE_COUNTS:
        whole_spans = [indices[: len(indices) - len(indices) % span_length] for indices in works]
        spans = np.concatenate(whole_spans).reshape(-1, span_length)
        if len(spans) < _MIN_SPAN_COUNT:
            break
        indices = spans.ravel()
        span_ids = np.repeat(np.arange(len(spans)), span_length)
        pooled = metrics.pool_by_work(probabilities[indices], labels[indices], span_ids)
        bins.append(_summarize_bin(token_counts[spans].sum(axis=1), metrics.mark_correct(*pooled)))
    return bins
