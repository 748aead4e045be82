"""The array backend that the featurizer and the linear models are written against.

`ArrayOps` implements it in NumPy, and `tensor_ops.TensorOps` in TensorFlow, for the networks and
for `export`.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import regex

from iliad_cls.data.text import characters
from iliad_cls.data.text.characters import TokenizerRules

Array = Any  # A NumPy array or a TensorFlow tensor.
SMALL_ARRAY_SIZE = 2_000  # Up to this size, the overhead of a call outweighs its arithmetic.

_HYPHENATED_WORD = regex.compile(characters.HYPHENATED_WORD_PATTERN)
# Much faster patterns that rule out most texts before `_HYPHENATED_WORD` runs. There is one for
# each hyphen, because a search skips quickly to a literal, but not to a character class.
_LINE_END_PATTERNS = {
    hyphen: re.compile(f"{hyphen}(?<!--)[ \t\r]*\n") for hyphen in characters.HYPHEN.strip("[]")
}


class SparseCounts(NamedTuple):
    """A sparse matrix in coordinate format, sorted by row. Each field has shape [entry_count]."""

    rows: Array
    columns: Array
    values: Array


def _needs_dehyphenation(text: str, rules: TokenizerRules) -> bool:
    """Return whether `rules` join hyphenated words and a line of `text` ends in a hyphen."""
    if not (rules.dehyphenate and "\n" in text):
        return False
    return any(
        pattern.search(text) for hyphen, pattern in _LINE_END_PATTERNS.items() if hyphen in text
    )


def find_hyphenation_continuations(text: str, rules: TokenizerRules) -> list[int]:
    """Return the offset of the second part of each word that is hyphenated at a line end."""
    if not _needs_dehyphenation(text, rules):
        return []
    return [match.start(match.lastindex) for match in _HYPHENATED_WORD.finditer(text)]


def _normalize_string(text: str, rules: TokenizerRules) -> str:
    """Apply NFC and `rules.expansions`, and join words that are hyphenated at a line end."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
        for ligature, letters in rules.expansions.items():
            if ligature in text:  # This search is much faster than that of `replace`.
                text = text.replace(ligature, letters)
    if _needs_dehyphenation(text, rules):
        text = _HYPHENATED_WORD.sub(characters.DEHYPHENATED_WORD_TEMPLATE, text)
    return text


def _apply_substitutions(texts: list[str], rules: TokenizerRules) -> list[str]:
    """Apply `rules.substitutions`. One search of the whole batch rules out most of them."""
    joined_texts = "\n".join(texts) if rules.substitutions else ""
    for trigger, pattern, template in rules.substitutions:
        if trigger in joined_texts:
            texts = [
                regex.sub(pattern, template, text) if trigger in text else text for text in texts
            ]
    return texts


class ArrayOps:
    """The NumPy backend. An operation that is named after a NumPy function behaves like it."""

    where: Callable[..., Array] = staticmethod(np.where)
    nonzero: Callable[..., Array] = staticmethod(lambda mask: mask.nonzero()[0])
    searchsorted: Callable[..., Array] = staticmethod(np.searchsorted)
    cumsum: Callable[..., Array] = staticmethod(np.cumsum)
    repeat: Callable[..., Array] = staticmethod(np.repeat)
    arange: Callable[..., Array] = staticmethod(np.arange)
    concat: Callable[..., Array] = staticmethod(np.concatenate)
    stack: Callable[..., Array] = staticmethod(np.stack)
    clip: Callable[..., Array] = staticmethod(np.clip)
    log: Callable[..., Array] = staticmethod(np.log)
    exp: Callable[..., Array] = staticmethod(np.exp)
    sqrt: Callable[..., Array] = staticmethod(np.sqrt)
    right_shift: Callable[..., Array] = staticmethod(np.right_shift)
    sum: Callable[..., Array] = staticmethod(np.sum)
    max: Callable[..., Array] = staticmethod(np.max)
    size: Callable[..., Array] = staticmethod(len)

    def decode_code_points(self, texts: Any, rules: TokenizerRules) -> tuple[Array, Array]:
        """Normalize `texts`, append a space to each, and concatenate their code points.

        Returns:
            The code points [character_count], and the offset of each text [text_count + 1].
        """
        texts = [_normalize_string(text, rules) for text in texts]
        texts = _apply_substitutions(texts, rules)
        splits = np.cumsum([0, *(len(text) + 1 for text in texts)])
        return characters.encode_code_points(" ".join([*texts, ""])), splits

    def encode_strings(self, code_points: Array, splits: Array) -> Any:
        """Return one string for each span of `code_points` between consecutive `splits`."""
        text = characters.decode_code_points(code_points)
        return [text[start:end] for start, end in itertools.pairwise(splits.tolist())]

    def look_up(self, build_table: Callable[[int], np.ndarray], code_points: Array) -> Array:
        """Return `build_table(size)[code_points]`, for a size that covers `code_points`."""
        # A table of the Basic Multilingual Plane alone is much faster to build.
        is_basic = not len(code_points) or code_points.max() < characters.BASIC_PLANE_SIZE
        size = characters.BASIC_PLANE_SIZE if is_basic else characters.CODE_POINT_COUNT
        return build_table(size).take(code_points)

    def take_rows(self, values: Array, indices: Array) -> Array:
        """Gather `indices` along the first axis of `values`."""
        return values.take(indices, axis=0)

    def cast_array(self, values: Array, dtype: str) -> Array:
        """Convert `values` to `dtype`, without a copy if they have it."""
        return values.astype(dtype, copy=False)

    def shift_array(self, values: Array, offset: int, fill_value: Any) -> Array:
        """Return `values[i + offset]` for each i, or `fill_value` out of range. `offset` != 0."""
        shifted = np.empty(len(values), values.dtype)
        if offset > 0:
            shifted[:-offset] = values[offset:]
            shifted[-offset:] = fill_value
        else:
            shifted[-offset:] = values[:offset]
            shifted[:-offset] = fill_value
        return shifted

    def build_mask(self, indices: Array, size: Array) -> Array:
        """Return a boolean array of shape [size] that is true at `indices`."""
        mask = np.zeros(size, bool)
        mask[indices] = True
        return mask

    def compute_powers(self, base: int, count: Array) -> Array:
        """Return base**1 to base**count modulo 2**64, as int64."""
        return np.cumprod(np.full(count, base, np.int64))

    def count_buckets(self, rows: Array, buckets: Iterable[Array], hash_bits: int) -> SparseCounts:
        """Count each (row, bucket) pair, giving a matrix [row_count, 2**hash_bits].

        Only the TensorFlow backend needs this: `ngrams.count_ngrams` counts NumPy arrays in place.

        Args:
            rows: Ascending row indices, shape [position_count].
            buckets: Arrays of bucket indices, each of shape [position_count].
            hash_bits: Width of a bucket index.
        """
        raise NotImplementedError

    def sum_rows(self, values: Array, rows: Array, row_count: Array) -> Array:
        """Sum `values` by their ascending row indices `rows`; shape [row_count]."""
        if row_count == 1 and len(values):
            return np.add.reduceat(values, [0], dtype=values.dtype)
        row_starts = _find_row_starts(rows, row_count)
        nonempty_rows = np.flatnonzero(row_starts[1:] > row_starts[:-1])
        sums = np.zeros(row_count, values.dtype)
        sums[nonempty_rows] = np.add.reduceat(values, row_starts[nonempty_rows])
        return sums

    def sparse_matmul(self, matrix: SparseCounts, row_count: Array, dense: Array) -> Array:
        """Multiply `matrix` [row_count, n] by `dense` [n, column_count]."""
        if row_count == 1 and len(matrix.values) <= SMALL_ARRAY_SIZE:
            # Building a SciPy matrix would take ten times as long as this product.
            terms = matrix.values[:, None] * dense.take(matrix.columns, axis=0)
            return np.add.reduce(terms, axis=0, keepdims=True)
        return to_csr_matrix(matrix, (row_count, len(dense))) @ dense


NUMPY_OPS = ArrayOps()


def count_distinct_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort `values` in place, and return the distinct ones with their int32 counts."""
    values.sort()
    is_boundary = np.empty(len(values) + 1, bool)
    is_boundary[0] = is_boundary[-1] = True
    np.not_equal(values[1:], values[:-1], out=is_boundary[1:-1])
    [boundaries] = is_boundary.nonzero()
    counts = boundaries[1:] - boundaries[:-1]
    return values.take(boundaries[:-1]), counts.astype(np.int32)


def _find_row_starts(rows: np.ndarray, row_count: int) -> np.ndarray:
    """Return the offset of each row in the ascending indices `rows`, shape [row_count + 1]."""
    return np.searchsorted(rows, np.arange(row_count + 1, dtype=rows.dtype))


def to_csr_matrix(matrix: SparseCounts, shape: Sequence[int]) -> Any:
    """Convert `matrix` to a SciPy CSR array of the given `shape`."""
    import scipy.sparse

    row_starts = _find_row_starts(matrix.rows, shape[0]).astype(np.int32)
    return scipy.sparse.csr_array((matrix.values, matrix.columns, row_starts), shape)


def count_true_per_segment(mask: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Count the true elements of `mask` between consecutive `splits`; shape [len(splits) - 1]."""
    return np.diff(np.searchsorted(np.flatnonzero(mask), splits))
