"""Counting, ranking and numbering the distinct tokens (types) of a corpus."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.data.text.characters import CURRENT_RULES, TokenizerRules
from iliad_cls.data.text.tokenizer import TokenizedBatch, batch_texts, tokenize_texts

_CHUNK_CHARACTERS = 400_000  # Keeps the arrays of one chunk within the CPU cache.


def _factorize_tokens(batch: TokenizedBatch, lowercase: bool) -> tuple[list[str], np.ndarray]:
    """Return the distinct tokens, and each token's index among them, shape [token_count]."""
    hashes = batch.lowercase_token_hashes if lowercase else batch.token_hashes
    # Each token's position replaces the low bits of its hash: sort is much faster than argsort.
    position_bits = len(hashes).bit_length()
    position_mask = (1 << position_bits) - 1
    keys = np.sort((hashes & ~position_mask) | np.arange(len(hashes)))
    order = keys & position_mask
    is_first_of_type = np.diff(keys >> position_bits, prepend=np.iinfo(np.int64).min) != 0
    type_indices = np.empty(len(hashes), np.int32)
    type_indices[order] = np.cumsum(is_first_of_type) - 1
    return batch.get_token_strings(order[is_first_of_type], lowercase), type_indices


def count_tokens(
    texts: Sequence[str] | np.ndarray,
    rules: TokenizerRules = CURRENT_RULES,
    lowercase: bool = False,
) -> Counter[str]:
    """Return the total count of each token in `texts`, punctuation included."""

    def count_batch(batch: list[str]) -> dict[str, int]:
        tokens, type_indices = _factorize_tokens(tokenize_texts(batch, rules), lowercase)
        return dict(zip(tokens, np.bincount(type_indices).tolist(), strict=True))

    total_counts: Counter[str] = Counter()
    for counts in runtime.parallel_map(count_batch, batch_texts(texts, _CHUNK_CHARACTERS)):
        total_counts.update(counts)
    return total_counts


def rank_tokens(counts: Counter[str], min_count: int = 1) -> list[str]:
    """Return the tokens with at least `min_count`, by descending count and then by code point."""
    sort_keys = [(-count, token) for token, count in counts.items() if count >= min_count]
    return [token for _, token in sorted(sort_keys)]
