"""Vectorized normalization and tokenization of any script, on a flat array of code points."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from iliad_cls.data.text import characters
from iliad_cls.data.text.array_ops import NUMPY_OPS, Array, ArrayOps
from iliad_cls.data.text.characters import (
    ATTACHES_LEFT,
    ATTACHES_RIGHT,
    BREAK,
    CODE_POINT_MASK,
    CURRENT_RULES,
    DROPPED,
    ENDS_CLAUSE,
    IGNORES_SPACING,
    LETTER,
    MARK,
    MAY_FOLLOW_CLAUSE,
    SPACE,
    TokenizerRules,
    has_flag,
)

Item = TypeVar("Item")

# Odd, hence invertible modulo 2**64, and irregular, so that the top bits depend on all the input.
HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_INVERSE_HASH_MULTIPLIER = int(np.uint64(pow(HASH_MULTIPLIER, -1, 2**64)).astype(np.int64))
_MIN_DENSE_MASK_FRACTION = 0.95
_BATCH_CHARACTERS = 100_000  # Keeps a batch's arrays within the CPU cache.
_TEXT_OVERHEAD_CHARACTERS = 8  # Added per text, which also bounds a chunk of empty texts.


@dataclass
class TokenizedBatch:
    """Normalized texts, concatenated. Each ends in a space, so no token spans two texts.

    Attributes:
        ops: The backend of all arrays.
        texts: The texts as given.
        entries: Values from `characters.build_character_table`, shape [character_count].
        character_splits: Offset of each text in `entries`, shape [text_count + 1].
        token_starts: Offset of each token in `entries`, shape [token_count].
        token_ends: Exclusive end offset of each token, shape [token_count].
        cache: N-gram counts that several consumers of the batch share.
        normalized_texts: `texts` after the rules' normalizer, for a branch that tokenizes again
            by rules without one, as the networks' encoders do.
    """

    ops: ArrayOps
    texts: Any
    entries: Array
    character_splits: Array
    token_starts: Array
    token_ends: Array
    cache: dict[Any, Any] = field(default_factory=dict)
    normalized_texts: Any = None

    @cached_property
    def text_count(self) -> Array:
        """The number of texts, a scalar."""
        return self.ops.size(self.character_splits) - 1

    @cached_property
    def code_points(self) -> Array:
        """The normalized code points, shape [character_count]."""
        return self.entries & CODE_POINT_MASK

    @cached_property
    def token_splits(self) -> Array:
        """The index of each text's first token, shape [text_count + 1]."""
        return self.ops.searchsorted(self.token_starts, self.character_splits)

    @cached_property
    def token_counts(self) -> Array:
        """The number of tokens in each text, shape [text_count]."""
        return self.token_splits[1:] - self.token_splits[:-1]

    @cached_property
    def token_hashes(self) -> Array:
        """Case-sensitive int64 hashes, shape [token_count]."""
        return self.hash_spans(self.code_points, self.token_starts)

    @cached_property
    def lowercase_code_points(self) -> Array:
        """The code points in lower case, shape [character_count]."""
        return self.ops.look_up(characters.build_lowercase_table, self.code_points)

    @cached_property
    def lowercase_token_hashes(self) -> Array:
        """Case-insensitive int64 hashes, shape [token_count]."""
        return self.hash_spans(self.lowercase_code_points, self.token_starts)

    @cached_property
    def _multiplier_powers(self) -> tuple[Array, Array]:
        """The powers of the hash multiplier and of its inverse, each [character_count]."""
        character_count = self.ops.size(self.entries)
        powers = self.ops.compute_powers(HASH_MULTIPLIER, character_count)
        inverse_powers = self.ops.compute_powers(_INVERSE_HASH_MULTIPLIER, character_count)
        return powers, inverse_powers

    def hash_spans(self, code_points: Array, starts: Array) -> Array:
        """Hash one suffix of each token.

        The polynomial hash sum_k code_points[start + k] * HASH_MULTIPLIER**k modulo 2**64 is a
        difference of prefix sums times an inverse power, so it needs no loop over tokens.

        Args:
            code_points: Shape [character_count].
            starts: Start offset of each span, shape [token_count]. It ends with its token.

        Returns:
            int64 hashes, shape [token_count].
        """
        ops = self.ops
        powers, inverse_powers = self._multiplier_powers
        prefix_sums = ops.shift_array(
            ops.cumsum(ops.cast_array(code_points, "int64") * powers), -1, 0
        )
        span_sums = ops.take_rows(prefix_sums, self.token_ends) - ops.take_rows(prefix_sums, starts)
        hashes = span_sums * ops.take_rows(inverse_powers, starts) * HASH_MULTIPLIER
        # Without a nonlinear step, the bigrams "ab c" and "a bc" would have related hashes.
        return hashes ^ ops.right_shift(hashes, 29)

    def has_character_flag(self, flags: int) -> Array:
        """Return whether each character has any of `flags`, shape [character_count]."""
        return has_flag(self.entries, flags)

    def starts_with_flag(self, flags: int) -> Array:
        """Return whether each token's first character has any of `flags`; [token_count]."""
        return has_flag(self.ops.take_rows(self.entries, self.token_starts), flags)

    def get_token_strings(
        self, token_indices: Any = slice(None), lowercase: bool = False
    ) -> list[str]:
        """Return the tokens at `token_indices` as strings. Requires the NumPy backend."""
        code_points = self.lowercase_code_points if lowercase else self.code_points
        text = characters.decode_code_points(code_points)
        starts = self.token_starts[token_indices].tolist()
        ends = self.token_ends[token_indices].tolist()
        return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def tokenize_texts(
    texts: Any, rules: TokenizerRules = CURRENT_RULES, ops: ArrayOps = NUMPY_OPS
) -> TokenizedBatch:
    """Normalize and tokenize `texts`.

    Accents are composed, typographic variants are unified and invisible characters are dropped. A
    run of white space becomes one space, or nothing next to Chinese, where a line may break
    anywhere, and next to punctuation where only editions differ. A token is a word, a punctuation
    mark, or one character of a script without spaces.

    Args:
        texts: A sequence of strings, or a string tensor of shape [text_count].
        rules: The rules of the model's format version.
        ops: The backend that matches the type of `texts`.
    """
    normalized_texts = rules.normalizer.normalize_batch(texts, ops) if rules.normalizer else texts
    code_points, splits = ops.decode_code_points(normalized_texts, rules)
    entries = ops.look_up(functools.partial(characters.build_character_table, rules), code_points)
    batch = tokenize_entries(ops, texts=texts, entries=entries, splits=splits, rules=rules)
    batch.normalized_texts = normalized_texts
    return batch


def filter_segments(
    ops: ArrayOps, values: Array, splits: Array, is_kept: Array
) -> tuple[Array, Array]:
    """Return the `values` at which `is_kept` is true, and the offsets `splits` adjusted to them."""
    # Most texts have little or nothing to drop, and NumPy copies long runs fastest by mask.
    if ops is NUMPY_OPS and np.count_nonzero(is_kept) >= _MIN_DENSE_MASK_FRACTION * len(values):
        dropped_indices = ops.nonzero(~is_kept)
        if not len(dropped_indices):
            return values, splits
        return values[is_kept], splits - dropped_indices.searchsorted(splits)
    indices = ops.nonzero(is_kept)
    return ops.take_rows(values, indices), ops.searchsorted(indices, splits)


def _find_punctuation_neighbors(ops: ArrayOps, entries: Array, rules: TokenizerRules) -> Array:
    """Return the offsets next to punctuation at which `rules` allow no space.

    Args:
        ops: The array backend.
        entries: Character table entries without repeated spaces, shape [character_count].
        rules: The rules of the model's format version.
    """
    spacing_table = characters.build_spacing_table(rules)

    def look_up_flags(indices: Array) -> Array:
        code_points = ops.take_rows(entries, indices) & CODE_POINT_MASK
        is_in_table = code_points < len(spacing_table)
        return ops.take_rows(spacing_table, ops.where(is_in_table, code_points, np.int32(0)))

    # Letters have no spacing flags, so only the other characters, a small part, are looked up.
    offsets = ops.nonzero(~has_flag(entries, LETTER | SPACE))
    flags = look_up_flags(offsets)
    next_flags = look_up_flags(offsets + 1)  # The last entry is a space, so this is in range.
    ends_clause = has_flag(flags, ENDS_CLAUSE) & has_flag(next_flags, MAY_FOLLOW_CLAUSE)
    attaches_left = (has_flag(flags, ATTACHES_LEFT) | ends_clause) & (offsets > 0)
    previous_offsets = ops.take_rows(offsets, ops.nonzero(attaches_left)) - 1
    next_offsets = ops.take_rows(offsets, ops.nonzero(has_flag(flags, ATTACHES_RIGHT))) + 1
    neighbor_offsets = ops.concat([previous_offsets, next_offsets], 0)
    is_typed_space = has_flag(ops.take_rows(entries, neighbor_offsets), BREAK)
    return ops.take_rows(neighbor_offsets, ops.nonzero(~is_typed_space))


def tokenize_entries(
    ops: ArrayOps, texts: Any, entries: Array, splits: Array, rules: TokenizerRules | None = None
) -> TokenizedBatch:
    """Drop invisible characters, normalize white space and find the token boundaries.

    Args:
        ops: The array backend.
        texts: The original texts, which are only stored in the result.
        entries: Character table entries, shape [character_count]. Each text ends in a space.
        splits: Offset of each text in `entries`, shape [text_count + 1].
        rules: If given, their `spacing_patterns` are applied.
    """
    entries, splits = filter_segments(ops, entries, splits, is_kept=~has_flag(entries, DROPPED))

    is_space = has_flag(entries, SPACE)
    is_repeated_space = is_space & ops.shift_array(is_space, -1, True)
    entries, splits = filter_segments(ops, entries, splits, is_kept=~is_repeated_space)

    character_count = ops.size(entries)
    ends_text = ops.build_mask(splits, character_count + 1)[1:]
    ignores_spacing = has_flag(entries, IGNORES_SPACING)
    is_adjacent = ops.shift_array(ignores_spacing, -1, False) | ops.shift_array(
        ignores_spacing, 1, False
    )
    if rules and rules.spacing_patterns:
        offsets = _find_punctuation_neighbors(ops, entries, rules)
        is_adjacent = is_adjacent | ops.build_mask(offsets, character_count)
    is_ignored_space = has_flag(entries, SPACE) & is_adjacent
    entries, splits = filter_segments(ops, entries, splits, is_kept=ends_text | ~is_ignored_space)
    return find_tokens(ops, texts=texts, entries=entries, splits=splits)


def find_tokens(ops: ArrayOps, texts: Any, entries: Array, splits: Array) -> TokenizedBatch:
    """Find the token boundaries in `entries`. The arguments are those of `tokenize_entries`."""
    is_space = has_flag(entries, SPACE)
    follows_letter = ops.shift_array(has_flag(entries, LETTER | MARK), -1, False)
    joins_previous = has_flag(entries, MARK) | (has_flag(entries, LETTER) & follows_letter)
    starts_token = ~is_space & (~joins_previous | ops.shift_array(is_space, -1, True))
    ends_token = ~is_space & ops.shift_array(starts_token | is_space, 1, True)
    return TokenizedBatch(
        ops=ops,
        texts=texts,
        entries=entries,
        character_splits=splits,
        token_starts=ops.nonzero(starts_token),
        token_ends=ops.nonzero(ends_token) + 1,
    )


def chunk_by_characters(
    items: Iterable[tuple[Item, str]], chunk_characters: int
) -> Iterator[list[tuple[Item, str]]]:
    """Group consecutive (key, text) pairs into chunks of about `chunk_characters` characters."""
    chunk = []
    character_count = 0
    for item in items:
        chunk.append(item)
        character_count += len(item[1]) + _TEXT_OVERHEAD_CHARACTERS
        if character_count >= chunk_characters:
            yield chunk
            chunk = []
            character_count = 0
    if chunk:
        yield chunk


def batch_texts(
    texts: Iterable[str], batch_characters: int = _BATCH_CHARACTERS
) -> Iterator[list[str]]:
    """Group `texts` into batches of about `batch_characters`. No texts give one empty batch."""
    chunks = chunk_by_characters(enumerate(texts), batch_characters)
    batches = ([text for _, text in chunk] for chunk in chunks)
    return itertools.chain([next(batches, [])], batches)
