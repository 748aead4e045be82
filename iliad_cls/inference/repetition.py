"""Detecting a text that repeats itself, which the open-set scorer would take for a longer one."""

from collections.abc import Sequence

import numpy as np

from iliad_cls.data.text.tokenizer import HASH_MULTIPLIER, TokenizedBatch

_SHINGLE_TOKEN_COUNT = 12  # Shorter runs recur in ordinary prose.
_MAX_SKETCH_SIZE = 256
_MIN_DISTINCT_FRACTION = 0.7


def merge_sketches(sketches: Sequence[np.ndarray]) -> np.ndarray:
    """Return the lowest hashes of all `sketches`, with their repeats.

    All the occurrences of a shingle have one hash, so such a sample shows how often they recur.
    """
    return np.sort(np.concatenate(sketches))[:_MAX_SKETCH_SIZE].copy()


def sketch_shingles(batch: TokenizedBatch) -> list[np.ndarray]:
    """Return, for each text of `batch`, a sketch of the hashes of its runs of 12 tokens."""
    token_hashes = batch.lowercase_token_hashes
    shingle_count = max(len(token_hashes) - _SHINGLE_TOKEN_COUNT + 1, 0)
    hashes = np.zeros(shingle_count, np.int64)
    for offset in range(_SHINGLE_TOKEN_COUNT):
        hashes = (hashes + token_hashes[offset : offset + shingle_count]) * HASH_MULTIPLIER
    starts = batch.token_splits[:-1].tolist()
    counts = np.maximum(batch.token_counts - _SHINGLE_TOKEN_COUNT + 1, 0).tolist()
    return [
        merge_sketches([hashes[start : start + count]])
        for start, count in zip(starts, counts, strict=True)
    ]


def estimate_distinct_fraction(sketch: np.ndarray) -> float:
    """Return the fraction of a text that is not a repeat, given its sorted `sketch`."""
    return (np.count_nonzero(np.diff(sketch)) + 1) / max(len(sketch), 1)


def is_repetitive(sketch: np.ndarray) -> bool:
    """Return whether so much of a text is repeated that its length would mislead the scorer."""
    return estimate_distinct_fraction(sketch) < _MIN_DISTINCT_FRACTION
