"""Recognizing numbered files, such as the books of a poem, as parts of one work.

A name alone cannot tell "iliad_3" from "sermon_3", so a series is one work only if its members
also share their proper names.
"""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import regex

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.data.corpus.examples import Corpus, group_indices

_ROMAN_NUMERAL = r"(?<![^\W_])(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3})(?![^\W_])"
_NUMBER = re.compile(rf"\d+|{_ROMAN_NUMERAL}", re.I)
_ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50}
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]\w{1,4}$")
# After one of these words, a number may be followed by a subtitle.
_BOOK_WORD = re.compile(r"(?:book|bk|liber|libro|livre|buch|gesang|chant|canto|песнь)[\W_]*$", re.I)
# Numbered files with these titles, such as "essay3", are separate works.
_GENRE_WORD = re.compile(
    r"(?<![a-z])(?:known|text|doc(?:ument)?|file|essay|paper|work|sample|article|letter|e?mail|"
    r"message|post|thread|row|review|story|novel|poem|play|speech|sermon|no)s?[\W_]*$",
    re.I,
)
# A capitalized word that starts neither a sentence nor a line.
_INNER_CAPITALIZED_WORD = regex.compile(r"(?<=[\p{Ll},] )\p{Lu}\p{Ll}{2,}")
_MIN_PART_COUNT = 3
_MIN_PRESENT_FRACTION = 0.8  # of the numbers from the first part to the last
_MIN_IDENTIFIER = 1_000  # A larger number is a year or a catalog number.
_MIN_PART_PASSAGES = 4
_SAMPLE_CHARACTERS = 20_000  # of each part
_MAX_SAMPLED_PARTS = 24
# In one work, names that occur in half of the parts make up this fraction of all occurrences.
_MIN_SHARED_NAME_FRACTION = 0.3
_MIN_SHARED_NAME_COUNT = 6


class _Series(NamedTuple):
    """The works of one author whose names differ only in a number."""

    title: str  # the name up to the number
    suffix: str
    author: str


class _Part(NamedTuple):
    number: int
    example_indices: np.ndarray


def _parse_number(numeral: str) -> int:
    """Return the value of an Arabic or a Roman `numeral`."""
    if numeral.isdecimal():
        return int(numeral[-9:])
    values = [_ROMAN_VALUES.get(letter, 1) for letter in numeral.lower()]
    following_values = [*values[1:], 0]
    return sum(
        -value if value < following else value
        for value, following in zip(values, following_values, strict=True)
    )


def _find_series(corpus: Corpus) -> dict[_Series, list[_Part]]:
    """Group the works by name, unless the title is that of a genre."""
    if not corpus.has_works:
        return {}
    parts_by_series = defaultdict(list)
    for indices in group_indices(corpus.contribution_ids):
        example = corpus.examples[indices[0]]
        name = _FILE_SUFFIX.sub("", example.work) if corpus.has_passages else example.work
        matches = list(_NUMBER.finditer(name, name.rfind("/") + 1))
        book_matches = [match for match in matches if _BOOK_WORD.search(name[: match.start()])]
        if not matches:
            continue
        match = (book_matches or matches)[-1]
        title = name[: match.start()]
        if not _GENRE_WORD.search(title):
            suffix = "" if book_matches else name[match.end() :]
            series = _Series(title, suffix, example.author)
            parts_by_series[series].append(_Part(_parse_number(match[0]), indices))
    return {series: parts for series, parts in parts_by_series.items() if len(parts) > 1}


def _has_title(series: _Series) -> bool:
    """Return whether the names have a word besides the number and the author."""
    file_title = series.title.rpartition("/")[2] + series.suffix
    return any(map(str.isalpha, file_title.casefold().replace(series.author.casefold(), "")))


def _is_consecutive(parts: list[_Part]) -> bool:
    """Return whether `parts` are several, and few of their numbers are missing."""
    numbers = {part.number for part in parts}
    number_range = max(numbers) - min(numbers) + 1
    return len(numbers) >= max(_MIN_PART_COUNT, _MIN_PRESENT_FRACTION * number_range)


def _has_shared_names(corpus: Corpus, parts: list[_Part]) -> bool:
    """Return whether the same proper names run through `parts`."""
    texts = [
        "\n".join(corpus.texts[part.example_indices])[:_SAMPLE_CHARACTERS]
        for part in parts[:: 1 + len(parts) // _MAX_SAMPLED_PARTS]
    ]
    name_counts: Counter[str] = Counter()
    part_counts: Counter[str] = Counter()
    for text in texts:
        names = _INNER_CAPITALIZED_WORD.findall(text)
        name_counts.update(names)
        part_counts.update(set(names))
    words = set(re.findall(r"\w+", "\n".join(texts)))
    proper_names = [name for name in name_counts if name.lower() not in words]
    shared_names = [name for name in proper_names if part_counts[name] >= max(2, len(texts) / 2)]
    shared_count = sum(name_counts[name] for name in shared_names)
    total_count = sum(name_counts[name] for name in proper_names)
    return (
        len(shared_names) >= _MIN_SHARED_NAME_COUNT
        and shared_count >= _MIN_SHARED_NAME_FRACTION * total_count
    )


def merge_numbered_works(corpus: Corpus) -> Corpus:
    """Return `corpus` with one work, named with "*" for the number, for each work in parts.

    The parts have a title, are numbered consecutively from the start, and share their proper
    names. Numbers that several authors divide between them, as in a journal, fail the second test.
    """
    parts_by_series = _find_series(corpus)
    examples = list(corpus.examples) if parts_by_series else []
    merged_names = []
    for series, parts in parts_by_series.items():
        starts_at_beginning = min(part.number for part in parts) <= 1
        is_numbered_work = _has_title(series) and starts_at_beginning and _is_consecutive(parts)
        if is_numbered_work and _has_shared_names(corpus, parts):
            name = f"{series.title}*{series.suffix}"
            merged_names.append(name)
            for index in np.concatenate([part.example_indices for part in parts]):
                examples[index] = examples[index]._replace(work=name)
    if not merged_names:
        return corpus
    note = (
        "Numbered parts that share their proper names count as one work each: "
        f"{format_truncated_list(sorted(set(merged_names)))}. If they are separate works, give "
        "them titles of their own."
    )
    return dataclasses.replace(corpus, examples=examples, notes=[*corpus.notes, note])


def _ends_in_mid_sentence(corpus: Corpus, parts: list[_Part]) -> bool:
    """Return whether most of `parts`, and at least two, end in a letter, comma or semicolon."""
    last_characters = [corpus.texts[part.example_indices[-1]][-1:] for part in parts]
    count = sum(character.isalpha() or character in ",;" for character in last_characters)
    return count > max(len(parts) / 2, 1)


def find_suspected_parts(corpus: Corpus) -> Iterator[str]:
    """Yield a warning about series that `merge_numbered_works` leaves, but that may be one work."""
    names = []
    for series, parts in _find_series(corpus).items():
        if not _is_consecutive(parts) or parts[0].number >= _MIN_IDENTIFIER:
            continue
        is_cut = corpus.has_passages and _has_title(series) and _ends_in_mid_sentence(corpus, parts)
        # Short files such as "Smith_01" are usually separate works by one author.
        is_named_for_author = series.author in series.title.rpartition("/")[2]
        is_short = np.mean([len(part.example_indices) for part in parts]) < _MIN_PART_PASSAGES
        is_related = not (is_named_for_author and is_short) and _has_shared_names(corpus, parts)
        if is_cut or is_related or _BOOK_WORD.search(series.title):
            names.append(f"{series.title}*{series.suffix}")
    if names:
        yield (
            f"Numbered files may be parts of one work: {format_truncated_list(names)}. If so, name "
            "them Title_part1 and so on, or the score is optimistic."
        )
