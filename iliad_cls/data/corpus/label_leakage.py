"""Detection of label leakage: markup and typography that occur in only one author's files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import regex

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.data.corpus.editions import Edition
from iliad_cls.data.corpus.examples import Corpus, group_indices

# Sample sizes that bound the running time: characters per author, and works or rows in all.
_SAMPLE_CHARACTERS = 100_000
_SAMPLE_UNITS = 5_000
# Rarer artifacts and bylines are not reported, since they may be chance.
_MIN_ARTIFACT_COUNT = 5
_MIN_BYLINE_COUNT = 2
# What is rarer than this touches too few passages to be learned: an artifact per character, and a
# byline, which occurs once in a work.
_MIN_ARTIFACT_RATE = 1 / 5_000
_MIN_BYLINE_RATE = 1 / 30_000
# Authors type these themselves, between scenes or in quotations, but seldom.
_KEYBOARD_SYMBOLS = "*~<>[]#"
_MIN_KEYBOARD_SYMBOL_RATE = 1 / 300
_MIN_RATE_RATIO = 30  # relative to the other authors' rate per character
_MAX_WARNINGS = 10
_MARKUP = re.compile(
    r"</?[A-Za-z][^<>]{0,200}>|&#?\w{1,8};|\\[a-z]+"  # tags, entities and commands
    r"|[\[{]\w[^\[\]{}]{0,20}[\]}]"  # references
    r"|\n[ \t]*\d+[ \t]*(?=\n)|\d(?<=[a-z.,]\d)(?<!\d[.,]\d)"  # page and note numbers
)
# Ligatures, superscripts, and symbols other than emoji and what writers use in prose.
_ARTIFACT_CHARACTER = regex.compile(
    r"(?V1)[æÆ\p{dt=Super}\p{Co}[\p{S}*#\\\[\]{}¶§†‡•]--[\p{Emoji_Presentation}\p{Sc}+=❤☺°]]"
)
_HEADING = regex.compile(
    r"(?i)\W*(?:(?:act(?:us|o|e)?|sc(?:ene|[aeoæ]+na)|chap(?:ter|itre)?|kapitel|cap[ií]tulo|book|"
    r"liber|canto|part|volume|section|глава)\b.{0,30}"
    r"|(?:the )?end|finis|fin|preface|prologue|epilogue|introduction|contents|[\divxlc]+)\W*"
)


def _describe_markup(markup: str) -> str:
    """Return the category of a match of `_MARKUP`, such as "'[1]'" for any numeric reference."""
    if markup[0] in "[{":
        placeholder = "1" if markup[1].isdigit() else "…"
        return repr(markup[0] + placeholder + markup[-1])
    if markup[0] == "<":
        return repr(f"<{markup.strip('</>').split()[0]}>")
    if markup[0] in "&\\":
        return repr(markup)
    return "lines that are only a number" if markup[0] == "\n" else "numbers attached to words"


def _count_artifacts(text: str, is_typed: bool) -> Counter[str]:
    """Count the markup and edition-dependent characters in `text`, by description.

    If `is_typed`, only tags and entities count, since the author chose every other character.
    """
    markup = _MARKUP.findall(text)
    if is_typed:
        return Counter(_describe_markup(match) for match in markup if match[0] in "<&")
    counts = Counter(map(_describe_markup, markup))
    remainder = _MARKUP.sub("", text)
    for character in filter(_ARTIFACT_CHARACTER.match, set(remainder)):
        count = remainder.count(character)
        is_frequent = count >= _MIN_KEYBOARD_SYMBOL_RATE * len(text)
        if is_frequent or character not in _KEYBOARD_SYMBOLS:
            counts[repr(character)] += count
    return counts


def _count_bylines(lines: set[str]) -> Counter[str]:
    """Count, by description, those of a work's first and last `lines` that are not headings."""
    bylines = (line for line in lines if len(line) > 3 and not _HEADING.fullmatch(line))
    return Counter({f"the byline or signature {line[:40]!r}" for line in bylines})


def collect_edge_lines(corpus: Corpus) -> dict[str, list[set[str]]]:
    """Return, by author, the first three and last two lines of each sampled work or row."""
    units = (
        group_indices(corpus.contribution_ids)
        if corpus.has_passages
        else np.arange(len(corpus.examples))[:, None]
    )
    edge_lines = defaultdict(list)
    stride = max(1, len(units) // _SAMPLE_UNITS)
    for indices in units[::stride]:
        first = corpus.examples[indices[0]]
        last = corpus.examples[indices[-1]]
        lines = first.text[:300].split("\n")[:3] + last.text[-300:].split("\n")[-2:]
        edge_lines[first.author].append({line.strip() for line in lines if len(line.strip()) > 1})
    return edge_lines


class _ArtifactStatistics:
    """Per-author counts of each artifact, and the authors of whom it is typical."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.typical_authors: dict[str, list[str]] = defaultdict(list)

    def add_author(self, author: str, file_counts: list[Counter[str]], min_count: float) -> None:
        """Record counts per file. An artifact is typical with `min_count` uses in half of them."""
        totals: Counter[str] = Counter()
        document_frequencies: Counter[str] = Counter()
        for counts in file_counts:
            totals.update(counts)
            document_frequencies.update(counts.keys())
        for artifact, total in totals.items():
            self.counts[artifact][author] = total
            if document_frequencies[artifact] >= len(file_counts) / 2 and total >= min_count:
                self.typical_authors[artifact].append(author)


def find_label_leakage(
    corpus: Corpus, edge_lines: dict[str, list[set[str]]], edition: Edition
) -> Iterator[str]:
    """Yield warnings about artifacts that are typical of a few authors and rare in the others.

    Args:
        corpus: The labelled examples.
        edge_lines: The result of `collect_edge_lines(corpus)`.
        edition: Its normalizer is applied first, so that nothing is reported that no model sees.
    """
    statistics = _ArtifactStatistics()
    sample_sizes: Counter[str] = Counter()
    for author, indices in zip(corpus.authors, group_indices(corpus.labels), strict=True):
        character_count = sum(map(len, corpus.texts[indices]))
        sample = indices[:: 1 + character_count // _SAMPLE_CHARACTERS]
        sample_sizes[author] = sum(map(len, corpus.texts[sample]))
        files = [sample]
        if corpus.has_passages:
            files = [sample[positions] for positions in group_indices(corpus.work_ids[sample])]
        file_texts = ["\n\n".join(corpus.texts[file]) for file in files]
        artifact_counts = [
            _count_artifacts(text, edition.is_typed)
            for text in edition.normalizer.normalize_batch(file_texts)
        ]
        min_artifact_count = max(_MIN_ARTIFACT_COUNT, _MIN_ARTIFACT_RATE * sample_sizes[author])
        statistics.add_author(author, artifact_counts, min_artifact_count)
        byline_counts = [_count_bylines(lines) for lines in edge_lines.get(author, [])]
        min_byline_count = _MIN_BYLINE_RATE * character_count
        statistics.add_author(author, byline_counts, max(_MIN_BYLINE_COUNT, min_byline_count))

    max_author_count = max(1, len(sample_sizes) // 3)
    artifacts_by_authors = defaultdict(list)
    for artifact, authors in sorted(statistics.typical_authors.items()):
        count = sum(statistics.counts[artifact][author] for author in authors)
        size = sum(sample_sizes[author] for author in authors)
        other_count = statistics.counts[artifact].total() - count
        other_size = sample_sizes.total() - size
        # The rates are cross-multiplied, since other_size may be 0.
        is_distinctive = count * other_size > _MIN_RATE_RATIO * other_count * size
        if len(authors) <= max_author_count and is_distinctive:
            artifacts_by_authors[format_truncated_list(authors)].append(artifact)
    for author_list, artifacts in list(artifacts_by_authors.items())[:_MAX_WARNINGS]:
        yield (
            f"Only {author_list} has {format_truncated_list(artifacts)}: an artifact of the "
            "source or edition, which a model may learn (label leakage). Remove it, or take each "
            "author from several sources."
        )
