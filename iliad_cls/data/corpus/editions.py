"""Handling a corpus's orthography: folding it, or withholding the verdicts that rest on it."""

import dataclasses
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import regex

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.data.corpus import orthography
from iliad_cls.data.corpus.examples import Corpus, group_indices
from iliad_cls.data.corpus.orthography import OrthographyComparison, SpellingDifference
from iliad_cls.data.text.normalizer import TextNormalizer

# Characters sampled per author: an equal part of the total, within these bounds.
_TOTAL_SAMPLE_CHARACTERS = 2_000_000
_MIN_SAMPLE_CHARACTERS = 30_000
_MAX_SAMPLE_CHARACTERS = 150_000
# A verdict for an author stands if this many other authors share the orthography, since the model
# has then learned, and been tested on, what else sets the author apart.
_MIN_PEER_COUNT = 4
# Doubled marks and emoticons, which editors remove. Typed messages have them in this many rows.
_TYPING_HABIT = regex.compile(
    r"(?<!\.)\.\.(?!\.)|[?!]{2}|[:;=]-?[()DPp](?!\w)|\p{Emoji_Presentation}"
)
_MIN_TYPED_FRACTION = 0.05
_TYPING_SAMPLE_SIZE = 2_000
_MAX_LISTED_DIFFERENCES = 3


@dataclass(frozen=True)
class Edition:
    """How the texts of a corpus are to be read.

    Attributes:
        normalizer: The user's folds and replacements, and what the corpus calls for besides.
        is_typed: Whether the examples are messages as their authors typed them.
        samples: Normalized texts of each author.
        warnings: What was found, with examples and the remedy.
        withholding_reasons: By author, why no verdict may name that author.
    """

    normalizer: TextNormalizer
    is_typed: bool = False
    samples: dict[str, list[str]] = field(default_factory=dict, repr=False)
    warnings: list[str] = field(default_factory=list)
    withholding_reasons: dict[str, str] = field(default_factory=dict)


def is_typed_corpus(corpus: Corpus) -> bool:
    """Return whether `corpus` is of short messages that no editor has touched."""
    if corpus.has_passages:
        return False
    texts = corpus.texts[:: 1 + len(corpus.texts) // _TYPING_SAMPLE_SIZE]
    typed_count = sum(1 for text in texts if _TYPING_HABIT.search(text))
    return typed_count >= _MIN_TYPED_FRACTION * len(texts)


def _sample_texts(corpus: Corpus) -> dict[str, list[str]]:
    """Return, by author, a sample of texts at a fixed stride."""
    equal_part = _TOTAL_SAMPLE_CHARACTERS // len(corpus.authors)
    max_characters = min(max(equal_part, _MIN_SAMPLE_CHARACTERS), _MAX_SAMPLE_CHARACTERS)
    samples = {}
    for author, indices in zip(corpus.authors, group_indices(corpus.labels), strict=True):
        texts = corpus.texts[indices]
        stride = 1 + sum(map(len, texts)) // max_characters
        samples[author] = list(texts[::stride])
    return samples


def _normalize_samples(
    samples: dict[str, list[str]], normalizer: TextNormalizer
) -> dict[str, list[str]]:
    return {author: normalizer.normalize_texts(texts) for author, texts in samples.items()}


def _select_folds(difference: SpellingDifference) -> tuple[str, ...]:
    """Return the values of `data.normalize` that undo `difference`, if there are any."""
    edit = difference.edit
    if edit.kind == "marks":
        return ("diacritics",)
    # Printers who had one letter for u and v had one for i and j, which few words show.
    letters = {edit.first, edit.second}
    return ("u_v", "i_j") if letters in ({"u", "v"}, {"i", "j"}) else ()


def _name_difference(difference: SpellingDifference) -> str:
    """Return a name such as "'u' for 'v'"."""
    edit = difference.edit
    if edit.kind == "marks":
        return "diacritics (accents or vowel points)"
    if edit.kind == "characters":
        return "traditional for simplified characters"
    if edit.kind == "script":
        return f"{edit.first} for {edit.second} script"
    position = "final " if edit.is_final else ""
    if edit.first and edit.second:
        return f"{position}{edit.first!r} for {edit.second!r}"
    return f"{position}{edit.first or edit.second!r} {'added' if edit.first else 'omitted'}"


def _format_examples(difference: SpellingDifference) -> str:
    return ", ".join(f"{first}/{second}" for first, second in difference.examples)


def _describe_differences(differences: Iterable[SpellingDifference]) -> str:
    """Describe the first few `differences`, each edit in one direction only."""
    descriptions: dict[object, str] = {}
    for difference in differences:
        edit = difference.edit
        descriptions.setdefault(
            (edit.kind, frozenset([edit.first, edit.second])),
            f"{_name_difference(difference)} in {difference.first_author} against "
            f"{difference.second_author} ({_format_examples(difference)})",
        )
    return "; ".join(list(descriptions.values())[:_MAX_LISTED_DIFFERENCES])


def _find_withholding_reasons(comparison: OrthographyComparison) -> dict[str, str]:
    """Return a reason for each author whose orthography differs and has too few other users."""
    different_counts = comparison.is_different.sum(axis=1)
    peer_counts = len(comparison.authors) - 1 - different_counts
    reasons = {}
    for index in np.flatnonzero((different_counts > 0) & (peer_counts < _MIN_PEER_COUNT)):
        author = comparison.authors[index]
        others = list(itertools.compress(comparison.authors, comparison.is_different[index]))
        reasons[author] = (
            f"the files of {author} differ in orthography from those of "
            f"{format_truncated_list(others, 3)} ({_format_examples(comparison.differences[0])}), "
            "so the edition may be what matches; train on one orthography, or use data.replacements"
        )
    return reasons


def _describe_remaining_orthography(
    comparison: OrthographyComparison, withheld_authors: list[str]
) -> str:
    """Return the warning about differences that no fold undoes."""
    consequence = "Scores are optimistic."
    if withheld_authors:
        author_list = format_truncated_list(withheld_authors)
        consequence += f" No text will be `attributed` to {author_list}."
    return (
        "An orthography comes with some authors' files: "
        f"{_describe_differences(comparison.differences)}. {consequence} Use editions in one "
        "orthography, or convert the texts or list their spellings in data.replacements. If the "
        "spelling is the authors' own, set data.keep_orthography=true."
    )


def examine_edition(
    corpus: Corpus, normalizer: TextNormalizer | None = None, keep_orthography: bool = False
) -> Edition:
    """Test `corpus` for orthographies that come with its authors' files, and choose the remedy.

    Args:
        corpus: The examples as they were read.
        normalizer: The user's folds and replacements, which are applied before the test.
        keep_orthography: Whether spelling is the authors' own. In typed messages it always is.
    """
    normalizer = normalizer or TextNormalizer()
    is_typed = is_typed_corpus(corpus)
    original_samples = _sample_texts(corpus)
    samples = _normalize_samples(original_samples, normalizer)
    if is_typed:
        return Edition(dataclasses.replace(normalizer, keeps_spacing=True), is_typed, samples)
    if keep_orthography or len(samples) < 2:
        return Edition(normalizer, is_typed, samples)

    warnings = []
    comparison = orthography.compare_orthographies(samples)
    foldable_differences = list(filter(_select_folds, comparison.differences))
    if foldable_differences:
        normalizer = normalizer.add_folds(
            fold for difference in foldable_differences for fold in _select_folds(difference)
        )
        warnings.append(
            "An orthography comes with some authors' files: "
            f"{_describe_differences(foldable_differences)}. It is folded in all that the model "
            f"reads, as by data.normalize=[{','.join(normalizer.folds)}]; set that to confirm it, "
            "or data.keep_orthography=true if the spelling is the authors' own."
        )
        samples = _normalize_samples(original_samples, normalizer)
        comparison = orthography.compare_orthographies(samples)
    reasons = _find_withholding_reasons(comparison)
    if comparison.differences:
        warnings.append(_describe_remaining_orthography(comparison, list(reasons)))
    return Edition(
        normalizer=normalizer,
        is_typed=is_typed,
        samples=samples,
        warnings=warnings,
        withholding_reasons=reasons,
    )
