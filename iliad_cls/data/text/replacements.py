"""Replacing words, phrases and letters by table, in one pass over a flat array of code points."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from iliad_cls.data.text import characters
from iliad_cls.data.text.array_ops import NUMPY_OPS, Array, ArrayOps
from iliad_cls.data.text.tokenizer import HASH_MULTIPLIER, TokenizedBatch, tokenize_texts


class _Matches(NamedTuple):
    """Disjoint matches in ascending order. Each field has shape [match_count]."""

    starts: Array  # offset of the first character
    ends: Array  # exclusive
    entry_indices: Array  # into the table


def _hash_ngrams(batch: TokenizedBatch, max_length: int) -> list[Array]:
    """Return, for n from 1 to `max_length`, the hash of the n tokens from each token on."""
    hashes = [batch.token_hashes]
    for offset in range(1, max_length):
        next_hashes = batch.ops.shift_array(batch.token_hashes, offset, 0)
        hashes.append(hashes[-1] * HASH_MULTIPLIER + next_hashes)
    return hashes


def _splice_code_points(
    ops: ArrayOps, *, sources: Array, offsets: Array, lengths: Array, splits: Array
) -> tuple[Array, Array]:
    """Replace each character i by `sources[offsets[i] : offsets[i] + lengths[i]]`.

    Args:
        ops: The array backend.
        sources: Code points to copy from.
        offsets: int64, shape [character_count].
        lengths: int64, shape [character_count].
        splits: Offset of each text among the characters, shape [text_count + 1].

    Returns:
        The new code points, and the offset of each text in them.
    """
    bounds = ops.concat([np.zeros(1, np.int64), ops.cumsum(lengths)], 0)
    indices = ops.repeat(offsets - bounds[:-1], lengths) + ops.arange(bounds[-1])
    return ops.take_rows(sources, indices), ops.take_rows(bounds, splits)


class PhraseReplacer:
    """Replaces sequences of whole tokens. The first and then the longest match wins.

    Args:
        targets: The replacement of each source. It must not be empty, and each source must have
            a token. Matching is case-sensitive, and ignores the white space between tokens.
    """

    def __init__(self, targets: Mapping[str, str]) -> None:
        sources = tokenize_texts(list(targets), characters.FORMAT_3_RULES)
        self._max_length = int(sources.token_counts.max())
        ngram_hashes = np.stack(_hash_ngrams(sources, self._max_length))
        keys = ngram_hashes[sources.token_counts - 1, sources.token_splits[:-1]]
        order = np.argsort(keys, kind="stable")
        # The sentinel keeps every result of the binary search in range.
        self._sorted_keys = np.append(keys[order], np.iinfo(np.int64).max)
        target_lengths = np.array([len(target) for target in targets.values()], np.int64)
        self._target_lengths = target_lengths[order]
        self._target_offsets = (np.cumsum(target_lengths) - target_lengths)[order]
        self._target_code_points = characters.encode_code_points("".join(targets.values()))

    def _find_matches(self, batch: TokenizedBatch) -> _Matches:
        ops = batch.ops
        text_indices = ops.repeat(ops.arange(batch.text_count), batch.token_counts)
        lengths = text_indices * 0  # in tokens, of the longest match that starts at each token
        entry_indices = lengths
        for length, hashes in enumerate(_hash_ngrams(batch, self._max_length), start=1):
            indices = ops.searchsorted(self._sorted_keys, hashes)
            is_match = ops.take_rows(self._sorted_keys, indices) == hashes
            if length > 1:
                is_match = is_match & (
                    ops.shift_array(text_indices, length - 1, -1) == text_indices
                )
            lengths = ops.where(is_match, np.int64(length), lengths)
            entry_indices = ops.where(is_match, indices, entry_indices)
        starts_match = lengths > 0
        for distance in range(1, self._max_length):
            starts_match = starts_match & (ops.shift_array(lengths, -distance, 0) <= distance)
        first_tokens = ops.nonzero(starts_match)
        last_tokens = first_tokens + ops.take_rows(lengths, first_tokens) - 1
        return _Matches(
            starts=ops.take_rows(batch.token_starts, first_tokens),
            ends=ops.take_rows(batch.token_ends, last_tokens),
            entry_indices=ops.take_rows(entry_indices, first_tokens),
        )

    def replace_phrases(self, batch: TokenizedBatch, code_points: Array) -> tuple[Array, Array]:
        """Return `code_points` with each match in `batch` replaced, and the new text offsets.

        Args:
            batch: The tokenized texts.
            code_points: The characters to keep outside matches, aligned with `batch.entries`.
        """
        ops = batch.ops
        matches = self._find_matches(batch)
        character_count = ops.size(code_points)
        is_start = ops.build_mask(matches.starts, character_count)
        is_end = ops.build_mask(matches.ends, character_count)
        started_counts = ops.cumsum(ops.cast_array(is_start, "int64"))
        is_kept = started_counts == ops.cumsum(ops.cast_array(is_end, "int64"))
        padded_entry_indices = ops.concat([np.zeros(1, np.int64), matches.entry_indices], 0)
        entry_indices = ops.take_rows(padded_entry_indices, started_counts)
        target_offsets = character_count + ops.take_rows(self._target_offsets, entry_indices)
        target_lengths = ops.take_rows(self._target_lengths, entry_indices)
        return _splice_code_points(
            ops,
            sources=ops.concat([code_points, self._target_code_points], 0),
            offsets=ops.where(is_start, target_offsets, ops.arange(character_count)),
            lengths=ops.where(is_start, target_lengths, ops.cast_array(is_kept, "int64")),
            splits=batch.character_splits,
        )


class LetterReplacer:
    """Replaces single characters, also inside words.

    Args:
        targets: The replacement, of any length, of each character.
    """

    def __init__(self, targets: Mapping[str, str]) -> None:
        sources = sorted(targets)
        self._sorted_sources = np.array([*map(ord, sources), characters.CODE_POINT_COUNT], np.int32)
        self._target_lengths = np.array(
            [*(len(targets[source]) for source in sources), 0], np.int64
        )
        self._target_offsets = np.cumsum(self._target_lengths) - self._target_lengths
        joined_targets = "".join(targets[source] for source in sources)
        self._target_code_points = characters.encode_code_points(joined_targets)

    def replace_letters(
        self, code_points: Array, splits: Array, ops: ArrayOps = NUMPY_OPS
    ) -> tuple[Array, Array]:
        """Return the replaced `code_points`, and the text offsets `splits` adjusted to them."""
        character_count = ops.size(code_points)
        indices = ops.searchsorted(self._sorted_sources, code_points)
        is_match = ops.take_rows(self._sorted_sources, indices) == code_points
        target_offsets = character_count + ops.take_rows(self._target_offsets, indices)
        return _splice_code_points(
            ops,
            sources=ops.concat([code_points, self._target_code_points], 0),
            offsets=ops.where(is_match, target_offsets, ops.arange(character_count)),
            lengths=ops.where(is_match, ops.take_rows(self._target_lengths, indices), np.int64(1)),
            splits=splits,
        )
