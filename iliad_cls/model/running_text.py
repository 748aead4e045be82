"""Scoring running text with branches that were trained on examples of another length."""

from collections.abc import Sequence

import numpy as np

from iliad_cls.data.text import passages
from iliad_cls.data.text.characters import TokenizerRules
from iliad_cls.data.text.tokenizer import TokenizedBatch, tokenize_texts
from iliad_cls.model.ensemble import BranchEnsemble, ViewScores


def score_in_windows(
    ensemble: BranchEnsemble,
    batch: TokenizedBatch,
    *,
    window_word_count: int,
    rules: TokenizerRules,
    is_single_example: Sequence[bool] = (),
) -> ViewScores:
    """Cut each text into windows, whatever its line breaks, and average the windows' logits.

    Args:
        ensemble: The branches.
        batch: The texts.
        window_word_count: The length of a typical training example.
        rules: Those that `batch` was tokenized by.
        is_single_example: Whether each text is to be scored whole instead. By default none is.
    """
    windows_by_text = [
        [text] if is_whole else passages.split_passages(text, window_word_count, rules) or [text]
        for text, is_whole in zip(
            batch.texts, is_single_example or [False] * batch.text_count, strict=True
        )
    ]
    windows = [window for text_windows in windows_by_text for window in text_windows]
    if windows == batch.texts:  # The batch's cached n-gram counts are shared with other readers.
        return ensemble(batch)
    starts = np.cumsum([0, *map(len, windows_by_text[:-1])])
    return ensemble(tokenize_texts(windows, rules)).pool_spans(starts)
