"""The words that `explore` is restricted to or excludes: users' lists, and proper names."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import regex

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import plain_text
from iliad_cls.data.text.normalizer import TextNormalizer
from iliad_cls.stylometry.exploration.options import ExplorationOptions, WordSource
from iliad_cls.stylometry.exploration.word_ids import split_words

SPACE_SYMBOL = "_"  # stands for the space in a character n-gram
_MAX_LINE_COUNT = 200_000
# After a lower-case word or a comma on the same line, neither syntax nor verse requires a capital.
_MID_SENTENCE_WORD = regex.compile(r"[\p{Ll},;][^\S\r\n]+(?=(\p{L}[\p{L}\p{M}]+))")


def _read_entries(source: WordSource, option_name: str, encoding: str) -> list[str]:
    """Return the stripped lines of `source`, without empty ones and `#` comments."""
    lines: Iterable[str]
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.is_file():
            raise UserError(f"{path} is not a file. {option_name} takes a text file of words.")
        lines = plain_text.read_lines(path, encoding)
    else:
        lines = map(str, source)
    entries = [line.strip() for line in itertools.islice(lines, _MAX_LINE_COUNT + 1)]
    if len(entries) > _MAX_LINE_COUNT:
        raise UserError(f"{option_name} has more lines than the limit of {_MAX_LINE_COUNT:,}.")
    entries = [entry for entry in entries if entry and not entry.startswith("#")]
    if not any(map(str.isalpha, "".join(entries))):
        raise UserError(f"{option_name}={source} has no words. Write one on each line.")
    return entries


def _normalize_words(entries: Iterable[str], normalizer: TextNormalizer) -> list[str]:
    """Return all the words in `entries`, spelled as they are counted."""
    return list(itertools.chain.from_iterable(split_words(normalizer.normalize_texts(entries))))


def read_excluded_words(options: ExplorationOptions, normalizer: TextNormalizer) -> set[str]:
    """Return every word in `options.exclude`, if that is given."""
    if options.exclude is None:
        return set()
    entries = _read_entries(options.exclude, "exclude", options.encoding)
    return set(_normalize_words(entries, normalizer))


def read_listed_features(
    options: ExplorationOptions, normalizer: TextNormalizer
) -> list[tuple[str, ...]] | None:
    """Return the distinct n-grams in `options.word_list`, each as its words or characters.

    Raises:
        UserError: The list is missing or empty, or an entry is not of the n-gram length.
    """
    if options.word_list is None:
        return None
    entries = _read_entries(options.word_list, "word_list", options.encoding)
    if options.features == "characters":
        # Each part is normalized alone, since the punctuation fold would remove `SPACE_SYMBOL`.
        parts_by_entry = [re.split(f"[ {SPACE_SYMBOL}]", entry) for entry in entries]
        parts = [part for entry_parts in parts_by_entry for part in entry_parts]
        folded_parts = TextNormalizer(normalizer.folds).normalize_texts(parts)
        spellings = map("".join, split_words(folded_parts))
        ngrams = [
            tuple(SPACE_SYMBOL.join(itertools.islice(spellings, len(entry_parts))))
            for entry_parts in parts_by_entry
        ]
    elif options.ngram_length == 1:
        return [(word,) for word in dict.fromkeys(_normalize_words(entries, normalizer))]
    else:
        ngrams = [tuple(words) for words in split_words(normalizer.normalize_texts(entries))]
    for entry, ngram in zip(entries, ngrams, strict=True):
        if len(ngram) != options.ngram_length:
            raise UserError(
                f"Invalid entry {entry[:50]!r} in word_list: expected {options.ngram_length} "
                f"{options.features}, not {len(ngram)}. Write one n-gram on each line, or change "
                "--ngram."
            )
    return list(dict.fromkeys(ngrams))


def find_proper_names(texts: Iterable[str], normalizer: TextNormalizer) -> set[str]:
    """Return the words of two or more letters that are usually capitalized in mid-sentence.

    Args:
        texts: The texts before normalization, which may remove case and punctuation.
        normalizer: Applied to the names, so that they are spelled as they are counted.
    """
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(_MID_SENTENCE_WORD.findall(text))
    capital_margins: Counter[str] = Counter()
    words_by_spelling = split_words(normalizer.normalize_texts(counts))
    for (spelling, count), words in zip(counts.items(), words_by_spelling, strict=True):
        if len(words) == 1:
            capital_margins[words[0]] += count if spelling[0].istitle() else -count
    return {word for word, margin in capital_margins.items() if margin > 0}
