"""A corpus as passages of running text, which is what the open-set model learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iliad_cls.data.corpus.examples import Corpus, group_indices
from iliad_cls.data.text import passages
from iliad_cls.data.text.characters import TokenizerRules
from iliad_cls.model.open_set.model import MAX_PASSAGE_WORDS

_LENGTH_SAMPLE_SIZE = 200  # examples, from which the characters per word are estimated
_MIN_WORK_FRACTION = 0.25  # of a passage; a shorter work is joined to the author's next


@dataclass
class PassageTable:
    """Passages in reading order. None spans two authors or two folds.

    Attributes:
        texts: Shape [passage_count].
        first_examples: Index in the corpus of each one's first example, shape [passage_count].
        corpus: Where they come from.
    """

    texts: list[str]
    first_examples: np.ndarray
    corpus: Corpus

    @cached_property
    def authors(self) -> np.ndarray:
        """Shape [passage_count]."""
        return self.corpus.labels[self.first_examples]

    @cached_property
    def works(self) -> np.ndarray:
        """Shape [passage_count]. Without works, all of an author's text counts as one."""
        return _get_work_ids(self.corpus)[self.first_examples]


def _get_work_ids(corpus: Corpus) -> np.ndarray:
    return corpus.contribution_ids if corpus.has_works else corpus.labels


def measure_characters_per_word(texts: Sequence[str] | np.ndarray, rules: TokenizerRules) -> float:
    """Return the mean length of a word with its spacing, from a sample of `texts`."""
    sample = texts[:: 1 + len(texts) // _LENGTH_SAMPLE_SIZE]
    return sum(map(len, sample)) / max(passages.count_words("\n".join(sample), rules), 1)


def _join_examples(
    corpus: Corpus, indices: np.ndarray, passage_characters: float
) -> Iterator[tuple[int, str]]:
    """Yield the first example and the text of each passage, for `indices` of one author."""
    work_ids = _get_work_ids(corpus)[indices]
    order = np.argsort(work_ids, kind="stable")
    indices = indices[order]
    is_last_of_work = np.diff(work_ids[order], append=-1) != 0
    texts = corpus.texts[indices].tolist()
    start = character_count = 0
    for position, (text, is_last) in enumerate(zip(texts, is_last_of_work.tolist(), strict=True)):
        character_count += len(text)
        min_fraction = _MIN_WORK_FRACTION if is_last else 1
        is_only_passage = start == 0 and position == len(texts) - 1
        if character_count >= min_fraction * passage_characters or is_only_passage:
            yield indices[start], "\n".join(texts[start : position + 1])
            start, character_count = position + 1, 0


def build_passage_table(
    corpus: Corpus,
    indices: np.ndarray,
    *,
    folds: np.ndarray,
    passage_tokens: int,
    rules: TokenizerRules,
) -> PassageTable:
    """Cut or join the examples `indices` of `corpus` into passages, as `predict` reads a text.

    Args:
        corpus: Passages are kept; lines and rows are joined.
        indices: The examples to use, shape [example_count].
        folds: The fold of each of those, shape [example_count].
        passage_tokens: The value of `data.passage_tokens`.
        rules: By which words are counted.
    """
    passage_words = min(passage_tokens, MAX_PASSAGE_WORDS)
    entries = []
    if corpus.has_passages:
        for index, text in zip(indices, corpus.texts[indices], strict=True):
            pieces = [text]
            if passage_tokens > passage_words:
                pieces = passages.split_passages(text, passage_words, rules)
            entries += [(index, piece) for piece in pieces]
    else:
        passage_characters = passage_words * measure_characters_per_word(
            corpus.texts[indices], rules
        )
        fold_ids = folds - folds.min()
        for group in group_indices(corpus.labels[indices] * (fold_ids.max() + 1) + fold_ids):
            entries += _join_examples(corpus, indices[group], passage_characters)
        entries.sort()
    first_examples, texts = zip(*entries, strict=True)
    return PassageTable(list(texts), np.array(first_examples), corpus)
