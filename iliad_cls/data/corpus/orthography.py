"""The test for an orthography that comes with an author's files.

Two authors differ in orthography if one systematic edit, such as "v" for "u", turns many words of
one into the words that the other has in their place. Word choice fails this test because it is not
systematic, and inflection because each author uses both forms.
"""

import dataclasses
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus import spelling_variants
from iliad_cls.data.corpus.spelling_variants import Edit
from iliad_cls.data.text import characters, vocabulary

# The commonest words of each author are compared, up to a total that bounds the time.
_WORDS_PER_AUTHOR = 1_000
_MAX_WORD_COUNT = 5_000
_MIN_WORD_FREQUENCY = 3
# An author avoids a spelling that has at most this fraction of a word's occurrences. Edits inside a
# word are seldom inflections, so there the author's files need not all be in one orthography.
_MAX_AVOIDED_FRACTION = 0.03
_MAX_AVOIDED_FRACTION_INSIDE_WORD = 0.25
_MAX_RATE_RATIO = 4  # between two authors' rates of one word, in whichever spelling
# An edit is systematic if it separates this many pairs of words, and this fraction of those to
# which it applies.
_MIN_PAIR_COUNT = 5
_MIN_CONSISTENCY = 0.6
# A few pairs may be a paradigm, such as "our" and "your". So one edit must separate this many
# pairs, or else this fraction of the words of running text.
_DECISIVE_PAIR_COUNT = 10
_DECISIVE_TOKEN_FRACTION = 0.04
# The systematic edits must affect this fraction of the words of running text. British and
# American spelling stay below it.
_MIN_TOKEN_FRACTION = 0.01
_MIN_REPORTED_FRACTION = 0.005  # A rarer edit adds to the total, but alone may be chance.
_EXAMPLE_COUNT = 3
# An author's script is that of this fraction of the occurrences of the commonest words.
_MIN_SCRIPT_FRACTION = 0.9
_SCRIPT_SAMPLE_WORD_COUNT = 100

# An apostrophe is part of its word here, so that an elision such as "call'd" is not "call".
_WORD_RULES = dataclasses.replace(
    characters.CURRENT_RULES,
    flag_patterns={
        **characters.CURRENT_RULES.flag_patterns,
        characters.LETTER: f"[{characters.CURRENT_RULES.flag_patterns[characters.LETTER]}']",
    },
    spacing_patterns={},
)


class SpellingDifference(NamedTuple):
    """A systematic edit, with the two authors whom it separates most."""

    edit: Edit
    first_author: str
    second_author: str
    token_fraction: float  # of running text
    examples: list[tuple[str, str]]  # each as the first author and as the second spells it


@dataclass(frozen=True)
class OrthographyComparison:
    """The result of `compare_orthographies`.

    Attributes:
        authors: The authors' names.
        is_different: Whether two authors differ in orthography; [author_count, author_count].
        differences: The main edits that separate such authors, by descending `token_fraction`.
    """

    authors: list[str]
    is_different: np.ndarray
    differences: list[SpellingDifference]


class _WordTable(NamedTuple):
    words: list[str]  # commonest first
    counts: np.ndarray  # [author_count, word_count]
    rates: np.ndarray  # the same, per word of running text


def _count_common_words(samples: Mapping[str, Sequence[str]]) -> _WordTable:
    """Count, for each author, the lowercase words that are common in some author."""
    word_counters = []
    summed_rates: dict[str, float] = {}
    for texts in samples.values():
        token_counts = vocabulary.count_tokens(texts, _WORD_RULES, lowercase=True)
        counter = Counter(
            {token: count for token, count in token_counts.items() if token[0].isalpha()}
        )
        word_counters.append(counter)
        total_count = counter.total()
        for word, count in counter.most_common(_WORDS_PER_AUTHOR):
            if count >= _MIN_WORD_FREQUENCY and "'" not in word:
                summed_rates[word] = summed_rates.get(word, 0) + count / total_count
    words = sorted(summed_rates, key=lambda word: (-summed_rates[word], word))[:_MAX_WORD_COUNT]
    counts = np.array([[counter.get(word, 0) for word in words] for counter in word_counters])
    totals = np.array([max(counter.total(), 1) for counter in word_counters])
    return _WordTable(words, counts, counts / totals[:, None])


class _EditStatistics:
    """How each author spells the pairs of words that one edit relates.

    Args:
        table: The word counts.
        edit: The edit.
        pairs: Indices into `table.words` of the first and second spellings, shape [pair_count, 2].
    """

    def __init__(self, table: _WordTable, edit: Edit, pairs: np.ndarray) -> None:
        self._table = table
        self._edit = edit
        self._pairs = pairs
        # All of these have shape [author_count, pair_count].
        first_counts = table.counts[:, pairs[:, 0]]
        second_counts = table.counts[:, pairs[:, 1]]
        self._first_rates = table.rates[:, pairs[:, 0]]
        self._second_rates = table.rates[:, pairs[:, 1]]
        self._first_fractions = first_counts / np.maximum(first_counts + second_counts, 1)
        self._uses_first = first_counts >= _MIN_WORD_FREQUENCY
        self._prefers_first = self._uses_first & (first_counts >= second_counts)
        is_inside_word = edit.kind == "letters" and not edit.is_final
        max_fraction = (
            _MAX_AVOIDED_FRACTION_INSIDE_WORD if is_inside_word else _MAX_AVOIDED_FRACTION
        )
        self._avoids_first = self._first_fractions <= max_fraction
        self._prefers_second = (second_counts >= _MIN_WORD_FREQUENCY) & self._avoids_first

    def _compute_pair_rates(self, first_author: int) -> np.ndarray:
        """Return the rate of each word that each author spells unlike `first_author`, else 0.

        Returns:
            The lesser of the two authors' rates, shape [author_count, pair_count].
        """
        word_rates = self._first_rates + self._second_rates
        lesser_rates = np.minimum(word_rates, word_rates[first_author])
        is_same_word = np.maximum(word_rates, word_rates[first_author]) < (
            _MAX_RATE_RATIO * lesser_rates
        )
        is_separated = self._prefers_first[first_author] & self._prefers_second & is_same_word
        rates = np.minimum(self._first_rates[first_author], self._second_rates)
        return np.where(is_separated, rates, 0)

    def compare_authors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the fraction of words that the edit changes, and whether that is decisive.

        Both have shape [author_count, author_count], by the author of the first and of the second
        spellings. The fraction is 0 where the edit is not systematic.
        """
        author_count = len(self._first_rates)
        fractions = np.zeros((author_count, author_count))
        is_decisive = np.zeros((author_count, author_count), bool)
        if self._prefers_second.sum(axis=1).max() < _MIN_PAIR_COUNT:
            return fractions, is_decisive
        # A second author who uses the first spelling as well contradicts the edit. Diacritics
        # distinguish some words in any orthography, so for them that shows nothing.
        is_contradiction = self._uses_first & ~self._avoids_first & (self._edit.kind == "letters")
        for author in np.flatnonzero(self._prefers_first.sum(axis=1) >= _MIN_PAIR_COUNT).tolist():
            rates = self._compute_pair_rates(author)
            pair_counts = np.count_nonzero(rates, axis=1)
            contradiction_counts = is_contradiction[:, self._uses_first[author]].sum(axis=1)
            min_counts = _MIN_CONSISTENCY * (pair_counts + contradiction_counts)
            is_systematic = pair_counts >= np.maximum(min_counts, _MIN_PAIR_COUNT)
            fractions[author] = np.where(is_systematic, rates.sum(axis=1), 0)
            is_decisive[author] = is_systematic & (pair_counts >= _DECISIVE_PAIR_COUNT)
        return fractions, is_decisive | (fractions >= _DECISIVE_TOKEN_FRACTION)

    def list_examples(self, first_author: int, second_author: int) -> list[tuple[str, str]]:
        """Return the commonest words that the two authors spell differently."""
        rates = self._compute_pair_rates(first_author)[second_author]
        top_pairs = self._pairs[np.argsort(-rates, kind="stable")[:_EXAMPLE_COUNT]]
        return [
            (self._table.words[first], self._table.words[second]) for first, second in top_pairs
        ]


def _find_main_script(words: Sequence[str], rates: np.ndarray) -> str:
    """Return the script, such as "Latin", of nearly all of an author's `words`, or else ""."""
    script_rates: dict[str, float] = defaultdict(float)
    for index in np.argsort(-rates, kind="stable")[:_SCRIPT_SAMPLE_WORD_COUNT]:
        character_name = unicodedata.name(words[index][0], "")
        script_rates[character_name.partition(" ")[0].title()] += rates[index]
    min_rate = _MIN_SCRIPT_FRACTION * sum(script_rates.values())
    return next((script for script, rate in script_rates.items() if rate > min_rate), "")


def _compare_scripts(authors: list[str], table: _WordTable) -> OrthographyComparison:
    """Find the authors who are in different scripts, as after transliteration."""
    scripts = np.array([_find_main_script(table.words, rates) for rates in table.rates])
    is_different = (scripts[:, None] != scripts) & np.outer(scripts != "", scripts != "")
    differences = []
    if is_different.any():
        first, second = np.argwhere(is_different)[0]
        first_word, second_word = (
            table.words[table.rates[row].argmax()] for row in (first, second)
        )
        difference = SpellingDifference(
            edit=Edit("script", str(scripts[first]), str(scripts[second])),
            first_author=authors[first],
            second_author=authors[second],
            token_fraction=1.0,
            examples=[(first_word, second_word)],
        )
        differences.append(difference)
    return OrthographyComparison(authors, is_different, differences)


def compare_orthographies(samples: Mapping[str, Sequence[str]]) -> OrthographyComparison:
    """Find the pairs of authors whose texts differ in orthography.

    Args:
        samples: Texts by author, spread over all of the author's works.
    """
    authors = list(samples)
    table = _count_common_words(samples)
    all_texts = [text for texts in samples.values() for text in texts]
    pairs_by_edit = spelling_variants.pair_similar_words(table.words)
    pairs_by_edit |= spelling_variants.pair_chinese_characters(
        table.words, table.rates, all_texts, _MIN_PAIR_COUNT
    )
    systematic_edits = []
    total_fractions = np.zeros((len(authors), len(authors)))
    has_decisive_edit = np.zeros((len(authors), len(authors)), bool)
    for edit, pairs in pairs_by_edit.items():
        if len(pairs) < _MIN_PAIR_COUNT:
            continue
        statistics = _EditStatistics(table, edit, np.array(pairs))
        fractions, is_decisive = statistics.compare_authors()
        if fractions.any():
            systematic_edits.append((edit, statistics, fractions))
            total_fractions += fractions
            has_decisive_edit |= is_decisive
    is_different = has_decisive_edit & (total_fractions >= _MIN_TOKEN_FRACTION)
    is_different = is_different | is_different.T

    differences = []
    for edit, statistics, fractions in systematic_edits:
        first, second = divmod(int((fractions * is_different).argmax()), len(authors))
        if fractions[first, second] and is_different[first, second]:
            difference = SpellingDifference(
                edit=edit,
                first_author=authors[first],
                second_author=authors[second],
                token_fraction=float(fractions[first, second]),
                examples=statistics.list_examples(first, second),
            )
            differences.append(difference)
    differences.sort(key=lambda difference: -difference.token_fraction)
    main_differences = [
        difference
        for difference in differences
        if difference.token_fraction >= min(_MIN_REPORTED_FRACTION, differences[0].token_fraction)
    ]
    scripts = _compare_scripts(authors, table)
    return OrthographyComparison(
        authors, is_different | scripts.is_different, scripts.differences + main_differences
    )
