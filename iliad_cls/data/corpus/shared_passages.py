"""Detection and removal of passages that a questioned text shares with known text.

Known text is indexed by the hashes of its shingles, which are sequences of `_SHINGLE_WORDS`
words. A large index keeps only the hashes that are 0 modulo an interval, as in Broder (1997), "On
the resemblance and containment of documents". Saved models store the index, so the character
folding and the hash function are part of the saved format.
"""

import functools
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import regex

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.data.text import characters, passages
from iliad_cls.data.text.passages import NumberedLine

MAX_HASH_COUNT = 1 << 21  # 8 MB. A corpus of 200 MB keeps about one shingle in 32.
_SHINGLE_WORDS = 8
_MIN_PASSAGE_WORDS = 25  # Shorter matches are common phrases and formulae.
_MAX_GAP_WORDS = 4  # A quotation may alter or insert this many consecutive words.
_MIN_MATCH_COUNT = 3  # Fewer matches in a sampled index may be phrases or hash collisions.
_CHUNK_CHARACTERS = 1 << 17
_CONTEXT_CHARACTERS = 4_000  # read on both sides of a chunk, for passages that cross its ends
_OPENING_WORDS = 8
_MAX_LINE_CHARACTERS = 200  # A longer text seldom has fewer words than a shared passage.

_HASH_BASE = 0x9E3779B97F4A7C15  # odd, and thus invertible modulo 2**64
_INVERSE_HASH_BASE = pow(_HASH_BASE, -1, 1 << 64)
_MIXING_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)  # from SplitMix64
_HALF_BITS = np.uint64(32)

# Character classes. In an unspaced script, each character is indexed as a word.
_SEPARATOR, _IGNORED, _LETTER, _LOGOGRAM, _UNSPACED_LETTER = range(5)
_WORD_WEIGHT_BY_CLASS = np.array([0, 0, 1, 0.7, 0.25])  # approximate length in English words
_PATTERN_BY_CLASS = {
    _IGNORED: regex.compile(r"[\p{M}\p{Cf}]"),
    _LOGOGRAM: regex.compile(r"[\p{Han}\p{Yi}]"),
    _UNSPACED_LETTER: regex.compile(r"[\p{Hiragana}\p{Katakana}\p{lb=SA}]"),
    _LETTER: regex.compile(r"(?!\u02bc)[\p{L}\p{N}]"),  # U+02BC is an apostrophe.
}
_ASCII_WORD = regex.compile("[A-Za-z0-9]+")
_ADJACENT_PUNCTUATION = regex.compile(r"\p{P}*")
_PRECEDING_PUNCTUATION = regex.compile(r"(?r)[\p{Ps}\p{Pi}\"']*")


class SharedPassage(NamedTuple):
    """A passage that was removed from a questioned text."""

    first_line: int
    last_line: int
    word_count: int
    opening: str  # its first words


class _Shingles(NamedTuple):
    """The words of a text, and the hash of the shingle that starts at each but the last few."""

    word_starts: np.ndarray  # [word_count] character offsets
    word_ends: np.ndarray  # [word_count] exclusive character offsets
    word_weights: np.ndarray  # [word_count]
    hashes: np.ndarray  # [max(0, word_count - _SHINGLE_WORDS + 1)] uint64


@functools.cache
def _classify_character(code_point: int) -> tuple[int, int]:
    """Return a character's class, and the code point of its lowercase base letter."""
    character = chr(code_point)
    for character_class, pattern in _PATTERN_BY_CLASS.items():
        if pattern.match(character):
            is_hangul = "가" <= character <= "힣"  # Decomposition would keep only a consonant.
            letters = character if is_hangul else unicodedata.normalize("NFKD", character)
            return character_class, ord(letters.casefold()[0])
    return _SEPARATOR, 0


def _compute_powers(base: int, count: int) -> np.ndarray:
    """Return base**1 to base**count modulo 2**64, shape [count]."""
    return np.cumprod(np.full(count, base, np.uint64))


def _hash_shingles(text: str) -> _Shingles:
    """Split `text` into words and hash each shingle.

    A shingle's hash is the polynomial sum(letter[i] * base**i) over its folded letters, computed
    as a difference of prefix sums and then mixed.
    """
    code_points = characters.encode_code_points(text)
    counts = np.bincount(code_points, minlength=1)
    class_table = np.zeros(len(counts), np.uint8)
    letter_table = np.zeros(len(counts), np.uint64)
    for code_point in np.flatnonzero(counts).tolist():
        class_table[code_point], letter_table[code_point] = _classify_character(code_point)
    classes = class_table[code_points]
    letter_offsets = np.flatnonzero(classes >= _LETTER)
    if len(letter_offsets) < _SHINGLE_WORDS:
        no_words = np.zeros(0, np.int64)
        return _Shingles(no_words, no_words, no_words, np.zeros(0, np.uint64))

    visible_classes = classes[classes != _IGNORED]
    continues_word = np.zeros(len(visible_classes), bool)
    continues_word[1:] = (visible_classes[1:] == _LETTER) & (visible_classes[:-1] == _LETTER)
    first_letters = np.flatnonzero(~continues_word[visible_classes >= _LETTER])
    word_bounds = np.append(first_letters, len(letter_offsets))

    letters = letter_table[code_points[letter_offsets]]
    prefix_sums = np.zeros(len(letters) + 1, np.uint64)
    np.cumsum(letters * _compute_powers(_HASH_BASE, len(letters)), out=prefix_sums[1:])
    shingle_starts = word_bounds[:-_SHINGLE_WORDS]
    shingle_ends = word_bounds[_SHINGLE_WORDS:]
    hashes = prefix_sums[shingle_ends] - prefix_sums[shingle_starts]
    hashes *= _compute_powers(_INVERSE_HASH_BASE, len(letters))[shingle_starts]
    hashes ^= hashes >> _HALF_BITS
    hashes *= _MIXING_MULTIPLIER
    hashes ^= hashes >> _HALF_BITS
    word_starts = letter_offsets[first_letters]
    return _Shingles(
        word_starts=word_starts,
        word_ends=letter_offsets[word_bounds[1:] - 1] + 1,
        word_weights=_WORD_WEIGHT_BY_CLASS[classes[word_starts]],
        hashes=hashes,
    )


def _is_too_short(text: str) -> bool:
    """Return whether `text` certainly has fewer words than a shared passage, without hashing it."""
    if len(text) <= _MAX_LINE_CHARACTERS and text.isascii():
        return len(_ASCII_WORD.findall(text)) < _MIN_PASSAGE_WORDS
    return len(text) < _MIN_PASSAGE_WORDS


def _mark_sampled(hashes: np.ndarray, sampling_interval: int) -> np.ndarray:
    """Return a mask of the `hashes` that are 0 modulo `sampling_interval`, a power of 2."""
    return (hashes & np.uint64(sampling_interval - 1)) == 0


def _truncate_hashes(hashes: np.ndarray) -> np.ndarray:
    """Return the upper 32 bits, which are independent of the bits that select the sample."""
    return (hashes >> _HALF_BITS).astype(np.uint32)


def _sort_distinct(values: np.ndarray) -> np.ndarray:
    """Return the sorted distinct `values`; for large arrays, faster than `np.unique`."""
    values = np.sort(values)
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return values[is_first]


def _iterate_overlapping_chunks(texts: Iterable[str]) -> Iterator[str]:
    """Yield the concatenation of `texts` in bounded chunks, so that each shingle is within one."""
    parts: list[str] = []
    character_count = 0
    for text in texts:
        for start in range(0, len(text), _CHUNK_CHARACTERS):
            parts.append(text[start : start + _CHUNK_CHARACTERS])
            character_count += len(parts[-1])
            if character_count >= _CHUNK_CHARACTERS:
                chunk = "".join(parts)
                yield chunk
                parts = [chunk[-_CONTEXT_CHARACTERS:]]
                character_count = 0
        parts.append("\n")
    yield "".join(parts)


@dataclass(frozen=True, eq=False)
class ShingleIndex:
    """The shingles of known text, whatever its layout, letter case, accents and punctuation."""

    hashes: np.ndarray  # [hash_count] uint32, sorted and distinct
    sampling_interval: int = 1  # One shingle in this many is indexed.

    @classmethod
    def from_texts(cls, texts: Iterable[str], max_hash_count: int = MAX_HASH_COUNT) -> Self:
        """Index `texts`, which are documents, or passages or lines in reading order.

        The sampling interval doubles until at most `max_hash_count` hashes remain.
        """
        sampling_interval = 1
        batches = []
        hash_count = 0
        for chunk in _iterate_overlapping_chunks(texts):
            hashes = _hash_shingles(chunk).hashes
            batches.append(hashes[_mark_sampled(hashes, sampling_interval)])
            hash_count += len(batches[-1])
            while hash_count > max_hash_count:
                sampling_interval *= 2
                hashes = _sort_distinct(np.concatenate(batches))
                batches = [hashes[_mark_sampled(hashes, sampling_interval)]]
                hash_count = len(batches[0])
        return cls(_sort_distinct(_truncate_hashes(np.concatenate(batches))), sampling_interval)

    def to_array(self) -> np.ndarray:
        """Return the stored form: `sampling_interval`, then `hashes`; uint32 [1 + hash_count]."""
        return np.insert(self.hashes, 0, self.sampling_interval)

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        """Return the index that `to_array` stored."""
        return cls(np.asarray(array[1:], np.uint32), int(array[0]))

    def find_spans(self, text: str) -> list[tuple[int, int]]:
        """Return the (start, end) character offsets of the shared passages of `text`, in order."""
        if _is_too_short(text) or not len(self.hashes):
            return []
        shingles = _hash_shingles(text)
        sampled_indices = np.flatnonzero(_mark_sampled(shingles.hashes, self.sampling_interval))
        queries = _truncate_hashes(shingles.hashes[sampled_indices])
        is_match = self.hashes.take(np.searchsorted(self.hashes, queries), mode="clip") == queries
        # bounds[rank] and bounds[rank + 2] are the sampled shingles on both sides of `rank`.
        bounds = np.concatenate([[-1], sampled_indices, [len(shingles.hashes)]])
        spans: list[tuple[int, int]] = []
        for ranks in _group_matches(sampled_indices, is_match, self.sampling_interval):
            matched_words = slice(
                sampled_indices[ranks[0]], sampled_indices[ranks[-1]] + _SHINGLE_WORDS
            )
            if shingles.word_weights[matched_words].sum() < _MIN_PASSAGE_WORDS:
                continue
            # The passage may extend over unsampled shingles, up to the nearest mismatch.
            first_word = bounds[ranks[0]] + 1
            last_word = bounds[ranks[-1] + 2] + _SHINGLE_WORDS - 2
            start, end = _include_punctuation(
                text, int(shingles.word_starts[first_word]), int(shingles.word_ends[last_word])
            )
            if spans and start <= spans[-1][1]:
                start = spans.pop()[0]
            spans.append((start, end))
        return spans


def _group_matches(
    sampled_indices: np.ndarray, is_match: np.ndarray, sampling_interval: int
) -> list[np.ndarray]:
    """Group the matching shingles into runs of at least `_MIN_MATCH_COUNT`.

    Args:
        sampled_indices: Index of the first word of each sampled shingle, shape [sample_count].
        is_match: Whether the index has that shingle, shape [sample_count].
        sampling_interval: Mean distance between sampled shingles.

    Returns:
        For each run, the indices of its matches in `sampled_indices`.
    """
    ranks = np.flatnonzero(is_match)
    if len(ranks) < _MIN_MATCH_COUNT:
        return []
    max_distance = _SHINGLE_WORDS + _MAX_GAP_WORDS + 2 * (sampling_interval - 1)
    is_break = (np.diff(ranks) > 1) & (np.diff(sampled_indices[ranks]) > max_distance)
    runs = np.split(ranks, np.flatnonzero(is_break) + 1)
    return [run for run in runs if len(run) >= _MIN_MATCH_COUNT]


def _include_punctuation(text: str, start: int, end: int) -> tuple[int, int]:
    """Extend the span (`start`, `end`) over opening quotation marks and final punctuation."""
    start = _PRECEDING_PUNCTUATION.match(text, 0, start).start()
    return start, _ADJACENT_PUNCTUATION.match(text, end).end()


def _iterate_line_chunks(lines: Iterable[NumberedLine]) -> Iterator[list[NumberedLine]]:
    """Yield lists of `lines`. All but the last have at least `_CHUNK_CHARACTERS` characters."""
    chunk = []
    character_count = 0
    for numbered_line in lines:
        chunk.append(numbered_line)
        character_count += len(numbered_line[1])
        if character_count >= _CHUNK_CHARACTERS:
            yield chunk
            chunk = []
            character_count = 0
    if chunk:
        yield chunk


def _replace_line_text(line: str, text: str) -> str:
    """Return `text` with the type and attributes of `line`, which may mark a section's start."""
    if type(line) is str:
        return text
    replacement = type(line)(text)
    vars(replacement).update(vars(line))
    return replacement


def _delete_span(
    chunk: list[NumberedLine], line_offsets: np.ndarray, start: int, end: int
) -> tuple[int, int]:
    """Delete the characters from `start` to `end` in `chunk`, in place, except line terminators.

    Args:
        chunk: Consecutive lines. Text before `end` must not have been deleted yet.
        line_offsets: Offset of each line's first character, shape [line_count + 1].
        start: Offset of the first deleted character.
        end: Exclusive offset of the last one.

    Returns:
        The numbers of the first and last lines of the span.
    """
    first_index, last_index = np.searchsorted(line_offsets, [start, end - 1], side="right") - 1
    for index in range(first_index, last_index + 1):
        line_number, line = chunk[index]
        line_start = max(start - line_offsets[index], 0)
        line_end = end - line_offsets[index]
        terminators = "\n" * line.count("\n", line_start, line_end)
        text = line[:line_start] + terminators + line[line_end:]
        chunk[index] = (line_number, _replace_line_text(line, text))
    return chunk[first_index][0], chunk[last_index][0]


def filter_shared_lines(
    lines: Iterable[NumberedLine], index: ShingleIndex, shared_passages: list[SharedPassage]
) -> Iterator[NumberedLine]:
    """Yield every one of `lines` with its number and terminator, but without shared passages.

    Args:
        lines: The questioned text. It is read at most two chunks ahead.
        index: The known text.
        shared_passages: Receives each removed passage. It is complete after the last line.
    """
    preceding_text = ""
    chunks = itertools.chain(_iterate_line_chunks(lines), [[]])
    for chunk, next_chunk in itertools.pairwise(chunks):
        text = "".join([line for _, line in chunk])
        following_text = "".join([line for _, line in next_chunk])[:_CONTEXT_CHARACTERS]
        spans = index.find_spans(preceding_text + text + following_text)
        line_offsets = np.cumsum([0, *(len(line) for _, line in chunk)])
        removed_passages = []
        for span_start, span_end in reversed(spans):  # Deletion keeps earlier offsets valid.
            start = max(span_start - len(preceding_text), 0)
            end = min(span_end - len(preceding_text), len(text))
            if start >= end:
                continue
            first_line, last_line = _delete_span(chunk, line_offsets, start, end)
            word_count = passages.count_words(text[start:end])
            if span_start < len(preceding_text) and shared_passages:
                head = shared_passages[-1]
                shared_passages[-1] = head._replace(
                    last_line=last_line, word_count=head.word_count + word_count
                )
                continue
            opening = " ".join(text[start:end][:100].split()[:_OPENING_WORDS])
            removed_passages.append(SharedPassage(first_line, last_line, word_count, opening))
        shared_passages += reversed(removed_passages)
        preceding_text = text[-_CONTEXT_CHARACTERS:]
        yield from chunk


def remove_shared_passages(text: str, index: ShingleIndex) -> tuple[str, list[SharedPassage]]:
    """Return `text` with all its line breaks but without shared passages, and those passages."""
    shared_passages: list[SharedPassage] = []
    lines = enumerate((line + "\n" for line in text.split("\n")), 1)
    remaining_lines = filter_shared_lines(lines, index, shared_passages)
    remaining_text = "".join([line for _, line in remaining_lines])
    return remaining_text.removesuffix("\n"), shared_passages


def count_shared_words(shared_passages: Iterable[SharedPassage]) -> int:
    """Return the total number of words in `shared_passages`."""
    return sum(passage.word_count for passage in shared_passages)


def format_shared_note(shared_passages: Sequence[SharedPassage], known_name: str) -> str:
    """Return a sentence that reports `shared_passages`; `known_name` is such as "the corpus"."""
    locations = [f"line {passage.first_line} ('{passage.opening}')" for passage in shared_passages]
    return (
        f"Left out {count_shared_words(shared_passages):,} words shared with {known_name}, "
        f"from {format_truncated_list(locations, 3)}."
    )
