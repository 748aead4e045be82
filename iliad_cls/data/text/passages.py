"""Splitting running text into passages of a fixed word count, regardless of line breaks.

A word is the text between two line-break opportunities: after a space or a hyphen, or between the
characters of a script without spaces. From format 3, punctuation between spaces is no word.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from iliad_cls.data.text import characters
from iliad_cls.data.text.array_ops import NUMPY_OPS, find_hyphenation_continuations
from iliad_cls.data.text.characters import (
    ALPHABETIC,
    BREAK,
    CLOSING,
    CURRENT_RULES,
    LETTER,
    MARK,
    SINGLE_CHARACTER_WORD,
    SPACE,
    TokenizerRules,
    has_flag,
)

NumberedLine = tuple[int, str]  # The one-based line number in the file, and the line's text.

# As in "Emma 's", "do n't" and "I ' ll". A leading literal makes the search fast.
_DETACHED_CLITIC_PATTERNS = [
    re.compile(apostrophe + r"(?:(?<=\w .)|(?<= n.)) ?(?:s|t|d|m|ll|ve|re)\b")
    for apostrophe in "'’"
]
_MAX_DETACHED_MARKS = 6  # after one word. A longer run of symbols counts as words.
_BUFFER_CHARACTERS = 1 << 16  # Amortizes the cost of each call to `split_passages`.


class Passage(NamedTuple):
    """A passage, with the numbers of the lines on which it starts and ends."""

    text: str
    first_line: int
    last_line: int


def _find_last_true_indices(mask: np.ndarray) -> np.ndarray:
    """Return, for each index i, the largest j <= i at which `mask` is true, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask), dtype=np.int32), -1))


def find_word_ends(text: str, rules: TokenizerRules = CURRENT_RULES) -> np.ndarray:
    """Return the exclusive end offset of each word in `text`, shape [word_count]."""
    entries = NUMPY_OPS.look_up(
        functools.partial(characters.build_character_table, rules),
        characters.encode_code_points(text),
    )
    is_space = has_flag(entries, SPACE)
    is_break = has_flag(entries, BREAK)
    is_single = has_flag(entries, SINGLE_CHARACTER_WORD)
    follows_break = NUMPY_OPS.shift_array(is_break, -1, False) & ~is_break
    starts_word = NUMPY_OPS.shift_array(is_space, -1, True) | follows_break
    if is_single.any():
        is_suffix = _find_single_character_suffixes(entries, is_single)
        follows_single = NUMPY_OPS.shift_array(is_single | is_suffix, -1, False)
        starts_word = (starts_word | is_single | follows_single) & ~is_suffix
    starts_word[find_hyphenation_continuations(text, rules)] = False
    if rules.spacing_patterns:
        _attach_detached_tokens(text, entries, starts_word)
    non_space_indices = np.flatnonzero(~is_space)
    ends_word = NUMPY_OPS.shift_array(starts_word[non_space_indices], 1, True)
    return non_space_indices[ends_word] + 1


def _attach_detached_tokens(text: str, entries: np.ndarray, starts_word: np.ndarray) -> None:
    """Clear `starts_word` at punctuation and clitics that tokenization has set off by spaces.

    A tokenized text is then cut into the same passages as its original.
    """
    for pattern in _DETACHED_CLITIC_PATTERNS:
        for match in pattern.finditer(text):
            starts_word[match.start() - 1 : match.end()] = False
    starts = np.flatnonzero(starts_word)
    starts = starts[~has_flag(entries[starts], SPACE)]
    if not len(starts):
        return
    has_letter = has_flag(np.bitwise_or.reduceat(entries, starts), LETTER | ALPHABETIC)
    distances = np.arange(len(starts)) - _find_last_true_indices(has_letter)
    is_attached = ~has_letter & (distances <= _MAX_DETACHED_MARKS)
    is_attached[0] = False
    starts_word[starts[is_attached]] = False


def _find_single_character_suffixes(entries: np.ndarray, is_single: np.ndarray) -> np.ndarray:
    """Return a mask of the marks and closing punctuation attached to single-character words."""
    is_mark = has_flag(entries, MARK)
    previous_single_indices = NUMPY_OPS.shift_array(_find_last_true_indices(is_single), -1, -1)
    base_indices = np.maximum(_find_last_true_indices(~is_mark), 0)
    is_attached_mark = is_mark & (previous_single_indices >= base_indices)
    content_indices = _find_last_true_indices(~has_flag(entries, SPACE | CLOSING))
    follows_single = (content_indices >= 0) & (is_single | is_attached_mark)[content_indices]
    return is_attached_mark | (has_flag(entries, CLOSING) & follows_single)


def count_words(text: str, rules: TokenizerRules = CURRENT_RULES) -> int:
    """Return the number of words in `text`."""
    return len(find_word_ends(text, rules))


def split_passages(
    text: str, words_per_passage: int, rules: TokenizerRules = CURRENT_RULES
) -> list[str]:
    """Split `text` into passages whose concatenation is `text.rstrip()`.

    A remainder of less than half of `words_per_passage` joins the preceding passage.
    """
    text = text.rstrip()
    if len(text) <= words_per_passage:
        return [text] if text else []
    word_ends = find_word_ends(text, rules)
    passage_count = max(1, (len(word_ends) + words_per_passage // 2) // words_per_passage)
    passage_ends = word_ends[words_per_passage - 1 :: words_per_passage]
    bounds = [0, *passage_ends[: passage_count - 1].tolist(), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(bounds)]


def stream_passages(
    lines: Iterable[NumberedLine], words_per_passage: int, rules: TokenizerRules = CURRENT_RULES
) -> Iterator[Passage]:
    """Yield the passages of `split_passages`, left-stripped, without loading the whole text.

    Args:
        lines: Consecutive lines, with their line terminators.
        words_per_passage: Target length of a passage.
        rules: Determine the word boundaries.
    """
    buffer: list[str] = []
    new_character_count = 0  # appended since the buffer was last split
    current_line = 0  # the line on which the buffer starts

    def attach_line_numbers(passage_texts: list[str]) -> Iterator[Passage]:
        nonlocal current_line
        for passage_text in passage_texts:
            stripped = passage_text.lstrip()
            current_line += passage_text.count("\n")
            yield Passage(stripped, current_line - stripped.count("\n"), current_line)

    for line_number, text in lines:
        current_line = current_line or line_number
        buffer.append(text)
        new_character_count += len(text)
        # The threshold grows with the carried-over text, which keeps the total time linear.
        if new_character_count > _BUFFER_CHARACTERS + len(buffer[0]):
            buffered_text = "".join(buffer)
            # Later lines can still change the last two passages.
            complete_passages = split_passages(buffered_text, words_per_passage, rules)[:-2]
            yield from attach_line_numbers(complete_passages)
            buffer = [buffered_text[sum(map(len, complete_passages)) :]]
            new_character_count = 0
    yield from attach_line_numbers(split_passages("".join(buffer), words_per_passage, rules))
