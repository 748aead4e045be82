"""Stylometric views (feature sets): transformations of a text whose n-grams are counted.

Most views mask content words, so that they reflect style rather than topic (text distortion;
Stamatatos 2017, "Authorship Attribution Using Text Distortion").
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.data.text import ngrams
from iliad_cls.data.text.array_ops import Array, ArrayOps, SparseCounts
from iliad_cls.data.text.characters import ALPHABETIC, CAPITAL, DROPPED, LETTER, MARK, SPACE
from iliad_cls.data.text.count_cache import CountCache
from iliad_cls.data.text.tokenizer import (
    TokenizedBatch,
    batch_texts,
    filter_segments,
    tokenize_entries,
    tokenize_texts,
)

HASH_BITS = 20
COMMON_WORD_COUNT = 1_000
_MAX_SAMPLE_CHARACTERS = 1_500_000  # Bounds the cost of ranking the common words.
# Placeholders for the hash of a masked token.
_CAPITALIZED_MASK = np.int64(7)
_WORD_MASK = np.int64(9)


def find_common_words(
    texts: Sequence[str] | np.ndarray, work_ids: np.ndarray, names: bool = True
) -> np.ndarray:
    """Rank lowercase tokens by the number of works that contain them, then by count.

    Args:
        texts: The corpus, shape [text_count]. A large one is sampled at a fixed stride.
        work_ids: Work index of each text, shape [text_count].
        names: If false, exclude words of several letters that are always capitalized.

    Returns:
        The hashes of up to `COMMON_WORD_COUNT` tokens, most common first.
    """
    stride = 1 + sum(map(len, texts)) // _MAX_SAMPLE_CHARACTERS
    batches = [tokenize_texts(batch) for batch in batch_texts(texts[::stride])]
    hashes = np.concatenate([batch.lowercase_token_hashes for batch in batches])
    token_counts = np.concatenate([batch.token_counts for batch in batches])
    token_work_ids = np.repeat(work_ids[::stride], token_counts)
    type_hashes, type_indices, type_counts = np.unique(
        hashes, return_inverse=True, return_counts=True
    )
    pair_keys = np.sort(token_work_ids * len(type_hashes) + type_indices)
    distinct_pair_keys = pair_keys[np.diff(pair_keys, prepend=-1) > 0]
    work_counts = np.bincount(distinct_pair_keys % max(len(type_hashes), 1))
    order = np.lexsort([-type_counts, -work_counts])
    if not names:
        is_capitalized = np.concatenate([_is_capitalized_word(batch) for batch in batches])
        uncapitalized_counts = np.bincount(type_indices, ~is_capitalized)
        order = order[uncapitalized_counts[order] > 0]
    return type_hashes[order[:COMMON_WORD_COUNT]]


def _is_capitalized_word(batch: TokenizedBatch) -> np.ndarray:
    """Return whether each token starts with a capital and has several characters."""
    return batch.starts_with_flag(CAPITAL) & (batch.token_ends - batch.token_starts > 1)


@dataclasses.dataclass
class RankedTokenBatch:
    """A tokenized batch whose tokens are ranked against the common words of a corpus.

    Attributes:
        batch: The tokenized texts.
        common_word_hashes: Hashes of the common words, from `find_common_words`.
        count_cache: Shares counts with other batches of the same texts.
    """

    batch: TokenizedBatch
    common_word_hashes: np.ndarray
    count_cache: CountCache | None = None

    @cached_property
    def ranks(self) -> Array:
        """Each token's common-word rank, or `COMMON_WORD_COUNT` if it has none; [token_count]."""
        ops = self.batch.ops
        hashes = self.batch.lowercase_token_hashes
        order = np.argsort(self.common_word_hashes)
        # The sentinel keeps every result of the binary search in range.
        sorted_hashes = np.append(self.common_word_hashes[order], np.iinfo(np.int64).max)
        indices = ops.searchsorted(sorted_hashes, hashes)
        candidate_ranks = ops.take_rows(np.append(order, COMMON_WORD_COUNT), indices)
        is_common = ops.take_rows(sorted_hashes, indices) == hashes
        return ops.where(is_common, candidate_ranks, np.int64(COMMON_WORD_COUNT))

    @cached_property
    def is_word(self) -> Array:
        """Whether each token starts with a letter, shape [token_count]."""
        return self.batch.starts_with_flag(ALPHABETIC)

    @cached_property
    def is_name(self) -> Array:
        """Whether each token is capitalized and not a common word, shape [token_count]."""
        return self.batch.starts_with_flag(CAPITAL) & (self.ranks == COMMON_WORD_COUNT)

    def mask_names_and_punctuation(self, names: bool, punctuation: bool) -> "RankedTokenBatch":
        """Return the batch retokenized without the features that are switched off.

        Args:
            names: If false, replace each name by "X".
            punctuation: If false, replace all but letters, digits and marks by spaces.
        """
        if names and punctuation:
            return self
        batch = self.batch
        ops = batch.ops
        entries = batch.entries
        if not names:
            is_token_start = ops.build_mask(batch.token_starts, ops.size(entries))
            one_based_token_indices = ops.cumsum(ops.cast_array(is_token_start, "int64"))
            is_name = ops.take_rows(ops.concat([[False], self.is_name], 0), one_based_token_indices)
            is_in_name = is_name & ~batch.has_character_flag(SPACE)
            mask_entry = np.int32(ord("X") | LETTER | ALPHABETIC | CAPITAL)
            replacements = ops.where(is_token_start, mask_entry, np.int32(DROPPED))
            entries = ops.where(is_in_name, replacements, entries)
        if not punctuation:
            is_in_word = batch.has_character_flag(ALPHABETIC | LETTER | MARK)
            entries = ops.where(is_in_word, entries, np.int32(ord(" ") | SPACE))
        masked_batch = tokenize_entries(
            ops, texts=batch.texts, entries=entries, splits=batch.character_splits
        )
        return RankedTokenBatch(masked_batch, self.common_word_hashes)


class UnitSequences(NamedTuple):
    """The units (code points or token hashes) of all texts of a batch, concatenated."""

    units: Array  # [unit_count]
    splits: Array  # [text_count + 1] offset of each text

    def filter_units(self, ops: ArrayOps, is_kept: Array) -> "UnitSequences":
        """Keep the units at which `is_kept` [unit_count] is true."""
        return UnitSequences(*filter_segments(ops, self.units, self.splits, is_kept=is_kept))


def _extract_characters(ranked: RankedTokenBatch) -> UnitSequences:
    """Return the normalized characters."""
    return UnitSequences(ranked.batch.code_points, ranked.batch.character_splits)


def _extract_letters(ranked: RankedTokenBatch) -> UnitSequences:
    """Return the lowercase letters and marks, with a space for every other character."""
    batch = ranked.batch
    is_letter = batch.has_character_flag(ALPHABETIC | MARK)
    code_points = batch.ops.where(is_letter, batch.lowercase_code_points, np.int32(ord(" ")))
    return UnitSequences(code_points, batch.character_splits)


def _extract_tokens(ranked: RankedTokenBatch) -> UnitSequences:
    """Return the lowercase tokens, punctuation included."""
    return UnitSequences(ranked.batch.lowercase_token_hashes, ranked.batch.token_splits)


def _extract_words(ranked: RankedTokenBatch) -> UnitSequences:
    """Return the lowercase tokens that start with a letter."""
    return _extract_tokens(ranked).filter_units(ranked.batch.ops, ranked.is_word)


def _extract_words_without_names(ranked: RankedTokenBatch) -> UnitSequences:
    """Return the lowercase words, with one placeholder for all names."""
    batch = ranked.batch
    hashes = batch.ops.where(ranked.is_name, _CAPITALIZED_MASK, batch.lowercase_token_hashes)
    return UnitSequences(hashes, batch.token_splits).filter_units(batch.ops, ranked.is_word)


def _mask_rare_words(
    ranked: RankedTokenBatch, kept_word_count: int, replacements: Array = _WORD_MASK
) -> UnitSequences:
    """Return the lowercase tokens, with all words but the `kept_word_count` commonest masked.

    A masked word becomes `_CAPITALIZED_MASK` if capitalized, and otherwise its element of
    `replacements`, which is a scalar or has shape [token_count].
    """
    batch = ranked.batch
    masks = batch.ops.where(batch.starts_with_flag(CAPITAL), _CAPITALIZED_MASK, replacements)
    is_kept = (ranked.ranks < kept_word_count) | ~ranked.is_word
    hashes = batch.ops.where(is_kept, batch.lowercase_token_hashes, masks)
    return UnitSequences(hashes, batch.token_splits)


def _hash_suffixes(batch: TokenizedBatch) -> Array:
    """Return the hash of each token's last two letters in lower case, shape [token_count]."""
    suffix_starts = batch.token_ends - 2
    suffix_starts = batch.ops.where(
        suffix_starts > batch.token_starts, suffix_starts, batch.token_starts
    )
    # Adding 1 distinguishes a suffix from the two-letter word with the same spelling.
    return batch.hash_spans(batch.lowercase_code_points, suffix_starts) + 1


def _extract_word_endings(ranked: RankedTokenBatch) -> UnitSequences:
    """Return the tokens, with all but the 300 commonest words cut to their last two letters."""
    return _mask_rare_words(ranked, 300, _hash_suffixes(ranked.batch))


def _extract_bare_endings(ranked: RankedTokenBatch) -> UnitSequences:
    """Cut all but the 200 commonest words to two last letters, ignoring case and punctuation."""
    batch = ranked.batch
    is_common = ranked.ranks < 200
    hashes = batch.ops.where(is_common, batch.lowercase_token_hashes, _hash_suffixes(batch))
    return UnitSequences(hashes, batch.token_splits).filter_units(batch.ops, ranked.is_word)


def _mask_letters(ranked: RankedTokenBatch) -> UnitSequences:
    """Replace the letters of every script by "*", but for accented Latin ones.

    That leaves punctuation, accents and word lengths, and nothing of the subject.
    """
    batch = ranked.batch
    is_accented_latin = (batch.code_points >= 0xC0) & (batch.code_points <= 0x24F)
    is_masked = batch.has_character_flag(ALPHABETIC | MARK) & ~is_accented_latin
    code_points = batch.ops.where(is_masked, np.int32(ord("*")), batch.code_points)
    return UnitSequences(code_points, batch.character_splits)


def _mask_ascii_letters(ranked: RankedTokenBatch) -> UnitSequences:
    """Replace ASCII letters by "*", as the `distorted` view of format 2 does."""
    batch = ranked.batch
    is_ascii_letter = batch.has_character_flag(ALPHABETIC) & (batch.code_points < 128)
    code_points = batch.ops.where(is_ascii_letter, np.int32(ord("*")), batch.code_points)
    return UnitSequences(code_points, batch.character_splits)


def _extract_word_shapes(ranked: RankedTokenBatch) -> UnitSequences:
    """Reduce each word to "A" or "a", which leaves punctuation, spacing and capitalization."""
    batch = ranked.batch
    ops = batch.ops
    is_letter = batch.has_character_flag(ALPHABETIC | MARK)
    symbols = ops.where(batch.has_character_flag(CAPITAL), np.int32(ord("A")), np.int32(ord("a")))
    is_kept = ~is_letter | ops.build_mask(batch.token_starts, ops.size(is_letter))
    code_points = ops.where(is_letter, symbols, batch.code_points)
    return UnitSequences(code_points, batch.character_splits).filter_units(ops, is_kept)


class View(NamedTuple):
    """A feature set: the n-grams of 1 to `max_ngram_length` units from `extract_units`."""

    extract_units: Callable[[RankedTokenBatch], UnitSequences]
    max_ngram_length: int
    uses_common_words: bool = False


# The keys are config values, and are stored in saved models.
VIEWS = {
    "characters": View(_extract_characters, 4),
    "letters": View(_extract_letters, 5),
    "words": View(_extract_tokens, 2),
    "vocabulary": View(_extract_words_without_names, 2, uses_common_words=True),
    "endings": View(_extract_word_endings, 3, uses_common_words=True),
    "bare_endings": View(_extract_bare_endings, 2, uses_common_words=True),
    "function": View(
        functools.partial(_mask_rare_words, kept_word_count=100), 3, uses_common_words=True
    ),
    "skeleton": View(
        functools.partial(_mask_rare_words, kept_word_count=40), 4, uses_common_words=True
    ),
    "distorted": View(_mask_letters, 4),
    "distorted_ascii": View(_mask_ascii_letters, 4),
    "shapes": View(_extract_word_shapes, 6),
    "frequent": View(_extract_words, 1),
}


def count_view_ngrams(ranked: RankedTokenBatch, view_name: str) -> SparseCounts:
    """Return a view's n-gram counts, shape [text_count, 2**HASH_BITS], cached on the batch."""
    batch = ranked.batch
    view = VIEWS[view_name]
    cache_key = (view_name, ranked.common_word_hashes.tobytes() if view.uses_common_words else None)
    if cache_key in batch.cache:
        return batch.cache[cache_key]
    count_cache = ranked.count_cache
    counts = count_cache.find_counts(cache_key, batch.texts) if count_cache else None
    if counts is None:
        units, splits = view.extract_units(ranked)
        counts = ngrams.count_ngrams(
            batch.ops, units, splits, max_length=view.max_ngram_length, hash_bits=HASH_BITS
        )
        if count_cache:
            count_cache.store_counts(cache_key, batch.texts, counts)
    batch.cache[cache_key] = counts
    return counts


def build_count_matrices(
    texts: Sequence[str] | np.ndarray,
    view_names: Sequence[str],
    rank_tokens: Callable[[TokenizedBatch], RankedTokenBatch],
) -> dict[str, Any]:
    """Count the n-grams of several views, in parallel over batches of texts.

    Args:
        texts: Shape [text_count].
        view_names: Keys of `VIEWS`.
        rank_tokens: Attaches the common words to a tokenized batch, and applies any masking.

    Returns:
        For each view name, a CSR matrix of shape [text_count, 2**HASH_BITS].
    """

    def count_batch(batch: list[str]) -> list[Any]:
        ranked = rank_tokens(tokenize_texts(batch))
        return [
            ngrams.to_compact_matrix(count_view_ngrams(ranked, name), len(batch), HASH_BITS)
            for name in view_names
        ]

    blocks_by_view = list(zip(*runtime.parallel_map(count_batch, batch_texts(texts)), strict=True))
    # Popping frees the blocks of each view as soon as they are stacked.
    return {name: ngrams.stack_matrices(blocks_by_view.pop(0)) for name in view_names}
