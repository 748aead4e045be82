"""Corpus checks: errors that prevent training, and warnings about misleading scores."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.data.corpus import editions, label_leakage, numbered_works
from iliad_cls.data.corpus.editions import Edition
from iliad_cls.data.corpus.examples import Corpus, group_indices
from iliad_cls.data.readers.messages import WarningMessage

Grade = Literal["pass", "warn", "fail"]

_MIN_EXAMPLE_COUNT = 20  # per author; below it, per-author scores are noisy
_MAX_IMBALANCE_RATIO = 5  # largest to smallest author; above it, accuracy misleads
# A short text, such as "Ok." or a verse formula, recurs without being copied. Shared texts are
# reported if they are this fraction of the examples, or the long ones are the smaller fraction.
_MAX_SHARED_FRACTION = 0.2
_MAX_LONG_SHARED_FRACTION = 0.01
_MIN_LONG_TEXT_CHARACTERS = 40


class Finding(NamedTuple):
    """The result of one check."""

    grade: Grade
    topic: str
    message: str


class AuthorSize(NamedTuple):
    """The amount of text by one author."""

    author: str
    work_count: int
    example_count: int
    character_count: int


def compute_author_sizes(corpus: Corpus) -> list[AuthorSize]:
    """Return the size of each author's text, in the order of `corpus.authors`."""
    return [
        AuthorSize(
            author=author,
            work_count=len(set(corpus.work_ids[indices])),
            example_count=len(indices),
            character_count=sum(map(len, corpus.texts[indices])),
        )
        for author, indices in zip(corpus.authors, group_indices(corpus.labels), strict=True)
    ]


def _check_trainable(corpus: Corpus) -> Iterator[str]:
    """Yield an error unless there are two authors, and one has two distinct examples."""
    if len(corpus.authors) < 2:
        yield (
            f"There is only one author, {corpus.authors[0]}. Add text by at least one more; "
            "in data=documents, name the files Author_Title.txt or AUTHOR/title.txt. To ask "
            "whether this one author wrote a text, use the `verify` command."
        )
    elif all(len(set(corpus.text_hashes[indices])) < 2 for indices in group_indices(corpus.labels)):
        yield "No author has two distinct examples. Add text, or lower data.passage_tokens."


def _check_example_counts(sizes: list[AuthorSize]) -> Iterator[str]:
    """Warn about authors with fewer than `_MIN_EXAMPLE_COUNT` examples."""
    small_authors = [
        f"{size.author} ({size.example_count})"
        for size in sizes
        if size.example_count < _MIN_EXAMPLE_COUNT
    ]
    if small_authors:
        yield (
            f"Fewer than {_MIN_EXAMPLE_COUNT} examples, so scores are imprecise: "
            f"{format_truncated_list(small_authors)}."
        )


def _check_class_balance(sizes: list[AuthorSize]) -> Iterator[str]:
    """Warn if the authors' example counts differ by more than `_MAX_IMBALANCE_RATIO`."""
    smallest, *_, largest = sorted(sizes, key=lambda size: size.example_count)
    ratio = largest.example_count / smallest.example_count
    if ratio > _MAX_IMBALANCE_RATIO:
        yield (
            f"{largest.author} has {ratio:.0f} times the examples of {smallest.author}. "
            "Read each author's recall, not accuracy alone."
        )


def _check_work_counts(corpus: Corpus, sizes: list[AuthorSize]) -> Iterator[str]:
    """Warn about authors with a single work."""
    authors = [size.author for size in sizes if size.work_count == 1]
    if corpus.has_works and authors:
        yield (
            f"Only one work by {format_truncated_list(authors)}: style is confounded with "
            "subject, so their scores are optimistic or missing. Add another work."
        )


def _check_nested_directories(corpus: Corpus) -> Iterator[str]:
    """Warn about subdirectories of an author's directory."""
    if not corpus.has_passages:
        return
    works = {example.work for example in corpus.examples}
    directories = sorted({work.rpartition("/")[0] for work in works if work.count("/") > 1})
    if directories:
        yield (
            f"Subdirectories in an author's directory: {format_truncated_list(directories)}. If "
            "they are authors, point data.path one level down. If they are works, join each "
            "one's files, or the score is optimistic."
        )


def _check_duplicate_works(corpus: Corpus) -> Iterator[str]:
    """Warn about pairs of works that share most of their sentences."""
    pairs = []
    for first_index, second_index in corpus.duplicate_work_pairs:
        first = corpus.examples[first_index]
        second = corpus.examples[second_index]
        pairs.append(f"{first.work} ({first.author}) and {second.work} ({second.author})")
    if pairs:
        yield f"Copies of one work: {format_truncated_list(pairs)}. Remove one of each pair."


def _check_shared_texts(corpus: Corpus) -> Iterator[str]:
    """Warn about identical texts with different labels."""
    # XOR gives one key per (text, author) pair, which is faster than a row-wise np.unique.
    _, pair_indices = np.unique(corpus.text_hashes ^ corpus.labels, return_index=True)
    hashes, author_counts = np.unique(corpus.text_hashes[pair_indices], return_counts=True)
    shared_texts = corpus.texts[np.isin(corpus.text_hashes, hashes[author_counts > 1])]
    long_text_count = sum(len(text) >= _MIN_LONG_TEXT_CHARACTERS for text in shared_texts)
    if len(shared_texts) and (
        corpus.has_passages
        or len(shared_texts) >= _MAX_SHARED_FRACTION * len(corpus.examples)
        or long_text_count >= _MAX_LONG_SHARED_FRACTION * len(corpus.examples)
    ):
        yield (
            f"{len(shared_texts):,} texts are shared between authors, such as "
            f"{max(shared_texts, key=len)[:60]!r}. No model can attribute those."
        )


def _check_similar_names(corpus: Corpus) -> Iterator[str]:
    """Warn about author names that differ only in case or separators."""
    spellings = defaultdict(list)
    for author in corpus.authors:
        spellings[re.sub(r"[\s_.-]", "", author.casefold())].append(repr(author))
    collisions = [" and ".join(names) for names in spellings.values() if len(names) > 1]
    if collisions:
        yield (
            "Names that differ only in case or spacing count as two authors: "
            f"{format_truncated_list(collisions)}."
        )


def _check_bylines(edge_lines: dict[str, list[set[str]]]) -> Iterator[str]:
    """Warn about an author's surname in a short first or last line. Other mentions are allowed."""
    authors_with_bylines = []
    for author, line_sets in edge_lines.items():
        words = re.sub(r"(?<=[A-Za-z])(?=[A-Z][a-z])|_", " ", author).split()
        surname = words[-1] if words else ""
        min_length = 4 if surname.isascii() else 2
        if len(surname) < min_length:
            continue
        titles = r"(?:(?:(?i:by|von|par|di|por|signed|author)|[A-Z][\w.]*)\W+){0,4}"
        byline = re.compile(rf"(?:.*\b(?i:by)\s+|\W*){titles}(?i:{re.escape(surname)})\W*")
        if any(len(line) < 80 and byline.fullmatch(line) for lines in line_sets for line in lines):
            authors_with_bylines.append(author)
    if authors_with_bylines:
        yield (
            "An author's own name heads or signs their text: "
            f"{format_truncated_list(authors_with_bylines)}. Remove bylines."
        )


def _check_line_lengths(samples: dict[str, list[str]]) -> Iterator[str]:
    """Warn if the interquartile range of an author's example lengths is 15% apart from all."""
    quartiles = {}
    for author, texts in samples.items():
        quartiles[author] = np.percentile([len(text) for text in texts], [25, 75])
    for author, (low, high) in quartiles.items():
        other_ranges = (bounds for other, bounds in quartiles.items() if other != author)
        if all(
            low > 1.15 * other_high or other_low > 1.15 * high
            for other_low, other_high in other_ranges
        ):
            yield (
                f"Line lengths set {author} apart ({low:.0f}-{high:.0f} characters), which a model "
                "may learn. If they come from wrapping, use data=documents."
            )
            if len(quartiles) == 2:  # The second author's warning would be redundant.
                return


def check_corpus(corpus: Corpus, edition: Edition | None = None) -> list[Finding]:
    """Return at least one finding per topic, or a single "fail" if `corpus` is untrainable.

    Args:
        corpus: The examples as they were read.
        edition: From `editions.examine_edition`. If None, it is called with its defaults.
    """
    failures = [Finding("fail", "authors", message) for message in _check_trainable(corpus)]
    if failures:
        return failures
    sizes = compute_author_sizes(corpus)
    edition = edition or editions.examine_edition(corpus)
    # No model sees the line breaks in a passage, and a message's length is its author's choice.
    has_visible_lines = not corpus.has_passages and not edition.is_typed
    edge_lines = label_leakage.collect_edge_lines(corpus)
    topics: dict[str, Iterable[str]] = {
        "reading": (note for note in corpus.notes if isinstance(note, WarningMessage)),
        "parts": numbered_works.find_suspected_parts(corpus),
        "sizes": _check_example_counts(sizes),
        "imbalance": _check_class_balance(sizes),
        "works": _check_work_counts(corpus, sizes),
        "folders": _check_nested_directories(corpus),
        "copies": _check_duplicate_works(corpus),
        "shared texts": _check_shared_texts(corpus),
        "names": _check_similar_names(corpus),
        "own names": _check_bylines(edge_lines),
        "edition marks": label_leakage.find_label_leakage(corpus, edge_lines, edition),
        "orthography": edition.warnings,
        "line lengths": _check_line_lengths(edition.samples) if has_visible_lines else [],
    }
    findings = []
    for topic, problems in topics.items():
        warnings = [Finding("warn", topic, str(message)) for message in problems]
        findings += warnings or [Finding("pass", topic, "Nothing found.")]
    return findings
