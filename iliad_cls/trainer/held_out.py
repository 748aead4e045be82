"""Scoring held-out text at several lengths, for calibration."""

from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus.examples import group_indices
from iliad_cls.data.corpus.splitting import Split
from iliad_cls.data.text import passages
from iliad_cls.data.text.tokenizer import batch_texts
from iliad_cls.model.ensemble import BranchEnsemble, ViewScores, concatenate_scores

_FRAGMENT_WORD_COUNTS = (8, 32, 128)
# A fragment length is used only if a window is at least this many times as long.
_MIN_WINDOW_TO_FRAGMENT_RATIO = 3
# The limits below bound the time that scoring takes.
_FRAGMENTS_PER_LENGTH = 600  # over all folds
_MAX_FRAGMENT_CHARACTERS_PER_WORD = 40
_TOTAL_WINDOW_CHARACTERS = 1_000_000  # over all folds
_MIN_WINDOW_CHARACTERS_PER_WORD = 20  # Every span gets at least a few windows.
_LENGTH_SAMPLE_SIZE = 4_000


class HeldOutScores(NamedTuple):
    """Scores of texts that the scoring branches were not trained on."""

    scores: ViewScores
    example_indices: np.ndarray  # a corpus example with each text's label and group, [text_count]

    def select_rows(self, selection: np.ndarray) -> "HeldOutScores":
        """Return the texts that an index array or mask selects."""
        return HeldOutScores(self.scores.select_rows(selection), self.example_indices[selection])


def concatenate_held_out(parts: list[HeldOutScores]) -> HeldOutScores:
    """Concatenate `parts` along the text axis."""
    return HeldOutScores(
        scores=concatenate_scores([part.scores for part in parts]),
        example_indices=np.concatenate([part.example_indices for part in parts]),
    )


def _count_words_per_text(texts: list[str]) -> np.ndarray:
    """Return the word count of each of `texts`, in one pass over their concatenation."""
    word_ends = passages.find_word_ends(" ".join(texts))
    text_ends = np.cumsum([len(text) + 1 for text in texts])
    return np.diff(np.searchsorted(word_ends, text_ends), prepend=0)


def measure_example_lengths(split: Split, passage_tokens: int) -> tuple[int, int]:
    """Return the typical word count of a training example, and the maximum for a single example.

    For lines, these are the mean, capped at `passage_tokens`, and 1.25 times the 99.9th percentile.
    """
    if split.corpus.has_passages:
        return passage_tokens, 2 * passage_tokens
    indices = split.train_validation_indices
    stride = max(1, len(indices) // _LENGTH_SAMPLE_SIZE)
    batches = batch_texts(split.corpus.texts[indices[::stride]])
    word_counts = np.concatenate([_count_words_per_text(batch) for batch in batches])
    mean_word_count = max(round(float(np.mean(word_counts))), 1)
    max_word_count = int(1.25 * np.quantile(word_counts, 0.999)) + 1
    return min(mean_word_count, passage_tokens), max_word_count


def score_windows(
    ensemble: BranchEnsemble, split: Split, *, indices: np.ndarray, window_word_count: int
) -> HeldOutScores:
    """Join the examples `indices` of each block or work, and score windows as `predict` does."""
    texts = []
    example_indices = []
    groups = group_indices(split.span_ids[indices])
    max_characters = _TOTAL_WINDOW_CHARACTERS // (split.fold_count * len(groups))
    max_characters += _MIN_WINDOW_CHARACTERS_PER_WORD * window_word_count
    for group in groups:
        span_indices = indices[group]
        running_text = "\n".join(split.corpus.texts[span_indices])[:max_characters]
        windows = passages.split_passages(running_text, window_word_count)
        texts += windows
        example_indices += [span_indices[0]] * len(windows)
    return HeldOutScores(ensemble.score_texts(texts), np.array(example_indices, np.int64))


def score_fragments(
    ensemble: BranchEnsemble, split: Split, *, indices: np.ndarray, window_word_count: int
) -> HeldOutScores:
    """Score short prefixes of a sample of the examples `indices`, to calibrate short queries."""
    stride = max(1, len(indices) * split.fold_count // _FRAGMENTS_PER_LENGTH)
    texts = []
    example_indices = []
    for word_count in _FRAGMENT_WORD_COUNTS:
        if _MIN_WINDOW_TO_FRAGMENT_RATIO * word_count > window_word_count:
            continue
        for index in indices[::stride]:
            prefix = split.corpus.texts[index][: _MAX_FRAGMENT_CHARACTERS_PER_WORD * word_count]
            fragments = passages.split_passages(prefix, word_count)
            if len(fragments) > 1:
                texts.append(fragments[0])
                example_indices.append(index)
    return HeldOutScores(ensemble.score_texts(texts), np.array(example_indices, np.int64))


def pool_held_out(
    held_out: HeldOutScores, group_ids: np.ndarray, span_length: int | None = None
) -> HeldOutScores:
    """Average the scores of consecutive texts within each group.

    Args:
        held_out: The scores to pool.
        group_ids: Group of each corpus example, shape [example_count].
        span_length: Approximate number of texts per span. If None, each group is one span.
    """
    spans = []
    for group in group_indices(group_ids[held_out.example_indices]):
        span_count = max(1, round(len(group) / span_length)) if span_length else 1
        spans += np.array_split(group, span_count)
    ordered = held_out.select_rows(np.concatenate(spans))
    starts = np.cumsum([0, *map(len, spans[:-1])])
    return HeldOutScores(ordered.scores.pool_spans(starts), ordered.example_indices[starts])
