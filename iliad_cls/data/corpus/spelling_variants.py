"""Candidate pairs of words that may be two spellings of one word, grouped by their difference."""

import itertools
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from iliad_cls.data.text.normalizer import TextNormalizer

_MAX_EDIT_LENGTH = 2  # as in "ph" for "f"
_MIN_STEM_LENGTH = 2  # Shorter words are within one edit of too many others.
_MAX_CONTEXT_CHARACTERS = 1_500  # the commonest, which bounds the matrix of neighbors
_MAX_AUTHOR_OVERLAP = 0.3  # of two characters that different authors use for one word


class Edit(NamedTuple):
    """A systematic difference between two spellings.

    Attributes:
        kind: "letters", "marks" (diacritics), "characters" (whole Chinese ones) or "script".
        first: The letters of the first spelling, or the name of its script.
        second: What the second spelling has in their place.
        is_final: Whether they end the word, as an inflection does.
    """

    kind: str
    first: str = ""
    second: str = ""
    is_final: bool = False


MARKS_EDIT = Edit("marks")
CHARACTERS_EDIT = Edit("characters")
WordPairs = dict[Edit, list[tuple[int, int]]]  # ordered pairs of indices into a vocabulary


def _find_letter_edit(first: str, second: str) -> Edit | None:
    """Return the one short replacement that turns `first` into `second`, if there is one."""
    prefix_length = len(os.path.commonprefix([first, second]))
    first = first[prefix_length:]
    second = second[prefix_length:]
    suffix_length = len(os.path.commonprefix([first[::-1], second[::-1]]))
    first = first[: len(first) - suffix_length]
    second = second[: len(second) - suffix_length]
    is_short = max(len(first), len(second)) <= _MAX_EDIT_LENGTH
    if is_short and prefix_length + suffix_length >= _MIN_STEM_LENGTH:
        return Edit("letters", first, second, is_final=not suffix_length)
    return None


def _iterate_gapped_forms(word: str) -> Iterator[tuple[str, str]]:
    """Yield each (prefix, suffix) of `word` around a gap of up to `_MAX_EDIT_LENGTH` letters."""
    for gap_length in range(min(_MAX_EDIT_LENGTH, len(word) - _MIN_STEM_LENGTH) + 1):
        for start in range(len(word) - gap_length + 1):
            yield word[:start], word[start + gap_length :]


def _count_code_points(word: str) -> int:
    """Return the number of letters and marks in `word`."""
    return len(unicodedata.normalize("NFD", word))


def pair_similar_words(words: Sequence[str]) -> WordPairs:
    """Return, in both orders, the pairs of `words` that differ in diacritics or in one edit."""
    bare_words = TextNormalizer(("diacritics",)).normalize_texts(words)
    indices_by_key: dict[object, list[int]] = defaultdict(list)
    for index, (word, bare_word) in enumerate(zip(words, bare_words, strict=True)):
        for key in (bare_word, *_iterate_gapped_forms(word)):
            indices_by_key[key].append(index)
    index_pairs = {
        pair
        for indices in indices_by_key.values()
        if len(indices) > 1
        for pair in itertools.combinations(indices, 2)
    }
    pairs: WordPairs = defaultdict(list)
    for first, second in sorted(index_pairs):
        if bare_words[first] == bare_words[second]:
            # Words with equally many marks are mostly different words, as in Greek.
            if _count_code_points(words[first]) != _count_code_points(words[second]):
                pairs[MARKS_EDIT] += [(first, second), (second, first)]
            continue
        edit = _find_letter_edit(words[first], words[second])
        if edit:
            pairs[edit].append((first, second))
            pairs[Edit(edit.kind, edit.second, edit.first, edit.is_final)].append((second, first))
    return pairs


def _mark_unencodable(characters: Sequence[str], encoding: str) -> np.ndarray:
    """Return whether each of `characters` is absent from the character set `encoding`."""
    return np.array([not character.encode(encoding, "ignore") for character in characters])


def _compute_context_vectors(characters: Sequence[str], texts: Sequence[str]) -> np.ndarray:
    """Return unit vectors of each character's left and right neighbors; [count, 2 * count]."""
    index_by_character = {character: index for index, character in enumerate(characters)}
    counts = np.zeros((len(characters), len(characters)), np.float32)
    for (left, right), count in Counter(itertools.pairwise("\n".join(texts))).items():
        if left in index_by_character and right in index_by_character:
            counts[index_by_character[left], index_by_character[right]] = count
    vectors = np.sqrt(np.hstack([counts, counts.T]))
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


def pair_chinese_characters(
    words: Sequence[str], rates: np.ndarray, texts: Sequence[str], min_pair_count: int
) -> WordPairs:
    """Pair traditional characters with the simplified ones that take their place.

    Their code points are unrelated, so they are paired by distribution: different authors use
    them, and each is the other's nearest in the neighbors that it has.

    Args:
        words: The vocabulary, commonest first. A Chinese word is one character.
        rates: Each author's rate of each word, shape [author_count, word_count].
        texts: The texts in which `rates` were counted.
        min_pair_count: With fewer candidates than this, the costly pairing is skipped.
    """
    indices = [index for index, word in enumerate(words) if "\u3400" <= word <= "\u9fff"]
    indices = indices[:_MAX_CONTEXT_CHARACTERS]
    if not indices:
        return {}
    characters = [words[index] for index in indices]
    is_simplified = _mark_unencodable(characters, "big5")
    is_traditional = _mark_unencodable(characters, "gb2312") & ~is_simplified
    # The dot product of these unit vectors is the Bhattacharyya coefficient over authors.
    author_vectors = np.sqrt(rates[:, indices] / rates[:, indices].sum(axis=0))
    is_candidate = author_vectors.T @ author_vectors < _MAX_AUTHOR_OVERLAP
    is_candidate &= np.outer(is_traditional, is_simplified)
    if is_candidate.any(axis=0).sum() < min_pair_count:
        return {}
    context_vectors = _compute_context_vectors(characters, texts)
    similarities = np.where(is_candidate, context_vectors @ context_vectors.T, 0)
    nearest_traditional = similarities.argmax(axis=0)
    pairs = [
        (indices[traditional], indices[simplified])
        for traditional, simplified in enumerate(similarities.argmax(axis=1))
        if similarities[traditional, simplified] and nearest_traditional[simplified] == traditional
    ]
    return {CHARACTERS_EDIT: pairs} if pairs else {}
