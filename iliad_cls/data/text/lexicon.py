"""Membership tests against a model's training vocabulary."""

from collections.abc import Iterable

import numpy as np

from iliad_cls.data.text.array_ops import count_true_per_segment
from iliad_cls.data.text.characters import ALPHABETIC, LETTER, TokenizerRules
from iliad_cls.data.text.tokenizer import TokenizedBatch, tokenize_texts


class Lexicon:
    """A set of words, stored as sorted token hashes.

    Args:
        words: Lowercase words. Those without a letter are ignored.
        rules: The rules with which queries are tokenized, without their normalizer.
    """

    def __init__(self, words: Iterable[str], rules: TokenizerRules) -> None:
        alphabetic_words = [word for word in words if any(map(str.isalpha, word))]
        batch = tokenize_texts(alphabetic_words, rules)
        # A word such as "i'll" is several tokens, of which the apostrophe is no word.
        hashes = np.unique(batch.token_hashes[batch.starts_with_flag(ALPHABETIC | LETTER)])
        # The sentinel keeps every result of the binary search in range.
        self._sorted_hashes = np.append(hashes, np.iinfo(np.int64).max)

    def count_known_words(self, batch: TokenizedBatch) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of known words and of all words per text, each [text_count]."""
        hashes = batch.lowercase_token_hashes
        is_known = self._sorted_hashes[np.searchsorted(self._sorted_hashes, hashes)] == hashes
        known_counts = count_true_per_segment(is_known, batch.token_splits)
        word_counts = count_true_per_segment(batch.starts_with_flag(ALPHABETIC), batch.token_splits)
        return known_counts, word_counts
