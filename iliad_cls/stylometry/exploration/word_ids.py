"""Encoding long texts as word ids, with the tokenizer applied only once to each distinct string.

ASCII white space and punctuation end a word in every script. Texts are split there into fragments,
of which a corpus has few distinct ones, and only those are tokenized.
"""

import itertools
import string
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.data.text.characters import ALPHABETIC
from iliad_cls.data.text.tokenizer import HASH_MULTIPLIER, batch_texts, tokenize_texts

_SEPARATORS = (string.whitespace + string.punctuation).encode()
_SEPARATORS_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_KEY_BYTES = 8  # A fragment of up to this length is compared as one integer.
_KEY_MASKS = np.array([256**length - 1 for length in range(_KEY_BYTES + 1)], "<u8")


class RaggedTable(NamedTuple):
    """Rows of different lengths: their concatenated `values`, and each row's length."""

    values: np.ndarray
    row_lengths: np.ndarray

    def concatenate_rows(self, row_indices: np.ndarray) -> np.ndarray:
        """Return the rows at `row_indices`, concatenated in that order."""
        lengths = self.row_lengths[row_indices]
        source_ends = np.cumsum(self.row_lengths)[row_indices]
        offsets = np.repeat(source_ends - np.cumsum(lengths), lengths)
        return self.values[offsets + np.arange(len(offsets))]


def split_words(texts: Sequence[str]) -> list[list[str]]:
    """Return the lower-case words of each of `texts`: the tokens that start with a letter.

    An underscore separates words here, unlike in the tokenizer: plain text marks _italics_ with it.
    """
    words_by_text = []
    for batch_of_texts in batch_texts(text.replace("_", " ") for text in texts):
        batch = tokenize_texts(batch_of_texts)
        token_indices = np.flatnonzero(batch.starts_with_flag(ALPHABETIC))
        words = batch.get_token_strings(token_indices, lowercase=True)
        splits = np.asarray(np.searchsorted(token_indices, batch.token_splits)).tolist()
        words_by_text += [words[start:end] for start, end in itertools.pairwise(splits)]
    return words_by_text


def _factorize_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `values` and `indices` such that `values[indices]` equals the uint64 `keys`.

    Each key's position replaces the low bits of its hash, as sort is much faster than argsort.
    A hash collision only repeats a key in `values`.
    """
    position_mask = np.uint64((1 << len(keys).bit_length()) - 1)
    hashes = (keys * np.uint64(HASH_MULTIPLIER)) & ~position_mask
    order = (np.sort(hashes | np.arange(len(keys), dtype=np.uint64)) & position_mask).view(np.int64)
    sorted_keys = keys[order]
    starts_run = np.ones(len(keys), bool)
    starts_run[1:] = sorted_keys[1:] != sorted_keys[:-1]
    indices = np.empty(len(keys), np.int32)
    indices[order] = np.cumsum(starts_run, dtype=np.int32) - 1
    return sorted_keys[starts_run], indices


def _factorize_fragments(text: str) -> tuple[list[bytes], np.ndarray]:
    """Return fragments of `text` in UTF-8, and each occurrence's index among them."""
    content = text.encode(errors="replace").translate(_SEPARATORS_TO_SPACES)
    content = b" " + content + b" " * _KEY_BYTES
    is_space = np.frombuffer(content, np.uint8) == ord(" ")
    boundaries = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
    starts = boundaries[0::2]
    ends = boundaries[1::2]
    lengths = ends - starts

    # Element i is the integer that the 8 bytes from offset i spell.
    windows: np.ndarray = np.ndarray(len(content) - _KEY_BYTES + 1, "<u8", content, strides=(1,))
    is_long = lengths > _KEY_BYTES
    keys = windows[starts] & _KEY_MASKS[np.where(is_long, 0, lengths)]
    distinct_keys, fragment_indices = _factorize_keys(keys)
    fragments = distinct_keys.view(f"S{_KEY_BYTES}").tolist()

    long_spans = zip(starts[is_long].tolist(), ends[is_long].tolist(), strict=True)
    index_by_fragment: dict[bytes, int] = {}
    long_indices = [
        index_by_fragment.setdefault(content[start:end], len(index_by_fragment))
        for start, end in long_spans
    ]
    fragment_indices[is_long] = np.array(long_indices, np.int64) + len(fragments)
    return [*fragments, *index_by_fragment], fragment_indices


def encode_word_ids(texts: Sequence[str]) -> tuple[list[np.ndarray], list[str]]:
    """Encode the words that `split_words` finds in `texts`.

    Returns:
        The word ids of each text, shape [word_count], and the spelling of each id.
    """
    id_by_fragment: dict[bytes, int] = {}
    fragment_ids_by_text = []
    for fragments, fragment_indices in runtime.parallel_map(_factorize_fragments, texts):
        ids = [id_by_fragment.setdefault(fragment, len(id_by_fragment)) for fragment in fragments]
        fragment_ids_by_text.append(np.array(ids, np.int32)[fragment_indices])

    words_by_fragment = split_words([fragment.decode() for fragment in id_by_fragment])
    id_by_word: dict[str, int] = {}
    word_ids = [
        id_by_word.setdefault(word, len(id_by_word))
        for words in words_by_fragment
        for word in words
    ]
    table = RaggedTable(
        values=np.array(word_ids, np.int32),
        row_lengths=np.array([len(words) for words in words_by_fragment], np.int64),
    )
    encoded_texts = list(runtime.parallel_map(table.concatenate_rows, fragment_ids_by_text))
    return encoded_texts, list(id_by_word)
