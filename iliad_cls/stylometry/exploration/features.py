"""The frequency table of `explore`: counting and selecting word or character n-grams."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.text import characters
from iliad_cls.data.text.array_ops import NUMPY_OPS
from iliad_cls.data.text.tokenizer import HASH_MULTIPLIER
from iliad_cls.stylometry.exploration.options import ExplorationOptions
from iliad_cls.stylometry.exploration.word_counts import WordCounts
from iliad_cls.stylometry.exploration.word_ids import RaggedTable
from iliad_cls.stylometry.exploration.word_lists import SPACE_SYMBOL

_EXCLUDED_UNIT = -1
_UNKNOWN_UNIT = -2  # a listed word that occurs in no text


class _NgramCounts(NamedTuple):
    """The n-grams of one text."""

    keys: np.ndarray  # sorted and distinct, without n-grams that overlap an excluded word
    counts: np.ndarray  # parallel to `keys`
    total_count: int  # of all n-grams, excluded ones too


def _hash_ngrams(ngrams: np.ndarray) -> np.ndarray:
    """Return an int64 key for each row of `ngrams` [ngram_count, n]. A lone unit is its own key."""
    keys = ngrams[:, 0].astype(np.int64)
    for units in ngrams.T[1:]:
        keys *= HASH_MULTIPLIER
        keys += units
    return keys


def _build_character_table(word_counts: WordCounts) -> RaggedTable:
    """Return the code points of each word, followed by a space if its script has spaces."""
    initials = np.array([ord(word[0]) for word in word_counts.spellings], np.int32)
    build_table = functools.partial(characters.build_character_table, characters.CURRENT_RULES)
    entries = NUMPY_OPS.look_up(build_table, initials)
    is_unspaced = characters.has_flag(entries, characters.IGNORES_SPACING).tolist()
    rows = [
        word if omits_space else word + SPACE_SYMBOL
        for word, omits_space in zip(word_counts.spellings, is_unspaced, strict=True)
    ]
    row_lengths = np.array([len(row) for row in rows])
    code_points = np.frombuffer("".join(rows).encode("utf-32-le"), "<i4").copy()
    code_points[np.repeat(word_counts.is_excluded, row_lengths)] = _EXCLUDED_UNIT
    # The space after an excluded word also begins the next word's first n-gram.
    has_space = ~np.array(is_unspaced)
    code_points[np.cumsum(row_lengths)[has_space] - 1] = ord(SPACE_SYMBOL)
    return RaggedTable(code_points, row_lengths)


class _NgramCounter:
    """Counts n-grams of units, which are word ids or code points, by their 64-bit hashes."""

    def __init__(self, word_counts: WordCounts, options: ExplorationOptions) -> None:
        self._word_counts = word_counts
        self._length = options.ngram_length
        self._character_table = None
        if options.features == "characters":
            self._character_table = _build_character_table(word_counts)

    def _build_ngrams(self, word_ids: np.ndarray) -> np.ndarray:
        """Return all the n-grams of a text, as a view of shape [ngram_count, n]."""
        if self._character_table is None:
            units = np.where(self._word_counts.is_excluded[word_ids], _EXCLUDED_UNIT, word_ids)
        else:
            units = self._character_table.concatenate_rows(word_ids)
            if units[-1] == ord(SPACE_SYMBOL):
                units = units[:-1]
        if len(units) < self._length:
            return np.empty((0, self._length), units.dtype)
        return np.lib.stride_tricks.sliding_window_view(units, self._length)

    def count_ngrams(self, word_ids: np.ndarray) -> _NgramCounts:
        """Count the n-grams of the text with `word_ids`."""
        if self._character_table is None and self._length == 1:  # This needs no sort.
            counts = np.bincount(word_ids, minlength=len(self._word_counts.spellings))
            keys = np.flatnonzero((counts > 0) & ~self._word_counts.is_excluded)
            return _NgramCounts(keys, counts[keys], len(word_ids))
        ngrams = self._build_ngrams(word_ids)
        is_kept = np.logical_and.reduce([units != _EXCLUDED_UNIT for units in ngrams.T])
        keys, counts = np.unique(_hash_ngrams(ngrams)[is_kept], return_counts=True)
        return _NgramCounts(keys, counts, len(ngrams))

    def compute_keys(self, ngrams: Sequence[tuple[str, ...]]) -> np.ndarray:
        """Return the key of each n-gram, which is given as its words or characters."""
        if self._character_table is None:
            id_by_word = {word: index for index, word in enumerate(self._word_counts.spellings)}
            units = [[id_by_word.get(word, _UNKNOWN_UNIT) for word in ngram] for ngram in ngrams]
        else:
            units = [[ord(character) for character in ngram] for ngram in ngrams]
        return _hash_ngrams(np.array(units, np.int64).reshape(-1, self._length))

    def find_ngrams(self, keys: np.ndarray) -> list[tuple[str, ...]]:
        """Return the words or characters of the n-gram with each of the distinct `keys`."""
        units_by_key: dict[int, list[int]] = {}
        missing_keys = keys
        if self._length == 1:
            units_by_key = {key: [key] for key in keys.tolist()}
        for word_ids in self._word_counts.word_ids:
            if len(units_by_key) == len(keys):
                break
            ngrams = self._build_ngrams(word_ids)
            text_keys = _hash_ngrams(ngrams)
            matches = np.flatnonzero(np.isin(text_keys, missing_keys))
            found_keys, first_indices = np.unique(text_keys[matches], return_index=True)
            found_units = ngrams[matches[first_indices]].tolist()
            units_by_key.update(zip(found_keys.tolist(), found_units, strict=True))
            missing_keys = np.setdiff1d(missing_keys, found_keys)
        is_word_unit = self._character_table is None
        spell_unit = self._word_counts.spellings.__getitem__ if is_word_unit else chr
        return [tuple(map(spell_unit, units_by_key[key])) for key in keys.tolist()]


def _look_up_counts(text_counts: _NgramCounts, keys: np.ndarray) -> np.ndarray:
    """Return the count of each of `keys` in one text."""
    if not len(text_counts.keys):
        return np.zeros(len(keys), np.int64)
    indices = np.searchsorted(text_counts.keys, keys).clip(max=len(text_counts.keys) - 1)
    return np.where(text_counts.keys[indices] == keys, text_counts.counts[indices], 0)


def _total_culled_counts(
    counts_by_text: list[_NgramCounts], culling: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys of the n-grams that occur in enough texts, and their total counts."""
    keys, key_indices, document_frequencies = np.unique(
        np.concatenate([counts.keys for counts in counts_by_text]),
        return_inverse=True,
        return_counts=True,
    )
    totals = np.bincount(key_indices, np.concatenate([counts.counts for counts in counts_by_text]))
    min_fraction = culling if culling < 1 else culling / 100
    is_kept = document_frequencies >= min_fraction * len(counts_by_text) - 1e-9
    return keys[is_kept], totals[is_kept].astype(float)


def compute_frequencies(
    word_counts: WordCounts,
    options: ExplorationOptions,
    listed_ngrams: list[tuple[str, ...]] | None,
    on_message: MessageHandler,
) -> tuple[list[str], np.ndarray]:
    """Select the features, and compute their frequencies relative to all of a text's n-grams.

    Args:
        word_counts: The encoded texts.
        options: The kind and number of features, and the culling.
        listed_ngrams: The user's features in their order, or None to rank the corpus's n-grams
            by descending count and then alphabetically.
        on_message: Receives the listed n-grams that are omitted.

    Returns:
        The features, and their relative frequencies, shape [text_count, feature_count].

    Raises:
        UserError: Fewer than two features remain.
    """
    counter = _NgramCounter(word_counts, options)
    counts_by_text = list(runtime.parallel_map(counter.count_ngrams, word_counts.word_ids))
    keys, totals = _total_culled_counts(counts_by_text, options.culling)
    join_units = " ".join if options.features == "words" else "".join
    if listed_ngrams is None:
        # Filtering by count first keeps the Python sort short.
        is_candidate = totals >= np.sort(totals)[-options.max_feature_count :].min(initial=np.inf)
        candidates = zip(
            -totals[is_candidate], counter.find_ngrams(keys[is_candidate]), strict=True
        )
        ngrams = [ngram for _, ngram in sorted(candidates)]
    else:
        is_counted = np.isin(counter.compute_keys(listed_ngrams), keys)
        ngrams = [listed_ngrams[index] for index in np.flatnonzero(is_counted)]
        omitted = [join_units(listed_ngrams[index]) for index in np.flatnonzero(~is_counted)]
        if omitted:
            on_message(
                f"Omitted {len(omitted):,} of the word list's {options.feature_name}, which are "
                f"in no text, culled or excluded: {format_truncated_list(omitted)}."
            )
    ngrams = ngrams[: options.max_feature_count]
    if len(ngrams) < 2:
        raise UserError(
            f"Fewer than 2 {options.feature_name} pass culling={options.culling:g} and any word "
            "list or exclusions. Relax those, or add text."
        )
    selected_keys = counter.compute_keys(ngrams)
    frequencies = [
        _look_up_counts(counts, selected_keys) / max(counts.total_count, 1)
        for counts in counts_by_text
    ]
    return [join_units(ngram) for ngram in ngrams], np.array(frequencies)
