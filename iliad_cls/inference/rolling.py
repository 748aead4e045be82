"""Rolling attribution: the prediction for a window that slides along a text."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.common.errors import UserError
from iliad_cls.data.text.tokenizer import chunk_by_characters
from iliad_cls.inference.predictor import Predictor, Span, join_spans
from iliad_cls.model.open_set.decision import OpenSetPrediction

# A window below `decision.MIN_TOKEN_COUNT` would show only the prior of a stranger, in any text.
_DEFAULT_WINDOWS = (100, 200, 400, 1_000, 2_000)  # in words
_MIN_WINDOWS_PER_TEXT = 4  # The default is the longest window that fits this many times.
_STEPS_PER_WINDOW = 4  # by default
_MAX_WINDOW_COUNT = 5_000
_MAX_TOTAL_WORD_COUNT = 10_000_000  # in all windows, which bounds the time
_MAX_HELD_PIECE_COUNT = 800  # bounds the memory of their vectors
_BATCH_CHARACTERS = 100_000

_WordRange = tuple[int, int]  # start and exclusive end


class RollingAttribution(NamedTuple):
    """The predictions for windows of `window` words, which start every `step` words.

    Attributes:
        window: No longer than the text.
        step: The last window may follow sooner, so that it ends with the text.
        starts: Words before each window, shape [window_count].
        predictions: A row for each window.
    """

    window: int
    step: int
    starts: np.ndarray
    predictions: OpenSetPrediction

    @property
    def centers(self) -> np.ndarray:
        """The middle of each window, in words from the start; shape [window_count]."""
        return self.starts + self.window / 2


def validate_window_options(window: int | None, step: int | None) -> None:
    """Raise `UserError` unless each is a positive word count, or None for the default."""
    for flag, word_count in (("--window", window), ("--step", step)):
        if word_count is not None and word_count < 1:
            raise UserError(f"Invalid {flag} {word_count}: expected at least 1 word.")


def _choose_windows(word_count: int, window: int | None, step: int | None) -> tuple[int, int]:
    """Return `window` and `step` for a text of `word_count` words, with defaults for None."""
    if window is None:
        fitting = [size for size in _DEFAULT_WINDOWS if size * _MIN_WINDOWS_PER_TEXT <= word_count]
        window = max(fitting, default=_DEFAULT_WINDOWS[0])
    window = min(window, word_count)
    max_window_count = min(_MAX_WINDOW_COUNT, _MAX_TOTAL_WORD_COUNT // window)
    min_step = (word_count - window) // max_window_count + 1
    if step is None:
        return window, max(window // _STEPS_PER_WINDOW, min_step)
    if step < min_step:
        raise UserError(
            f"Invalid --step {step}: a window of {window:,} words in a text of {word_count:,} "
            f"exceeds the limit of {max_window_count:,} windows. Use at least {min_step}."
        )
    return window, step


def _score_pieces(
    predictor: Predictor, texts: dict[_WordRange, str], has_row_lines: bool
) -> dict[_WordRange, Span]:
    def score_batch(batch: list[tuple[_WordRange, str]]) -> list[Span]:
        return predictor.score_passages(
            predictor.tokenize_texts([text for _, text in batch]),
            is_whole_text=[False] * len(batch),
            has_row_lines=has_row_lines,
        )

    batches = chunk_by_characters(texts.items(), _BATCH_CHARACTERS)
    spans = itertools.chain.from_iterable(runtime.parallel_map(score_batch, batches))
    return dict(zip(texts, spans, strict=True))


def compute_rolling_attribution(
    predictor: Predictor,
    text: str,
    word_offsets: Sequence[int],
    *,
    window: int | None,
    step: int | None,
    has_row_lines: bool,
) -> RollingAttribution:
    """Predict each window of `text` as one span. A passage that windows share is scored once.

    Args:
        predictor: The model and the prior.
        text: The questioned text.
        word_offsets: 0, and then the end offset of each word; length word_count + 1.
        window: Words in a window, or None for a default that suits the text's length.
        step: Words between the starts of windows, or None for a quarter of `window`.
        has_row_lines: As for `Predictor.score_passages`.

    Raises:
        UserError: If `step` gives too many windows.
    """
    word_count = len(word_offsets) - 1
    window, step = _choose_windows(word_count, window, step)
    starts = [*range(0, word_count - window, step), word_count - window]
    passage_words = predictor.model.passage_tokens
    piece_count = max((window + passage_words // 2) // passage_words, 1)
    piece_bounds = [*range(0, piece_count * passage_words, passage_words), window]
    windows_per_chunk = max(_MAX_HELD_PIECE_COUNT // piece_count, 1)
    parts = []
    for first_index in range(0, len(starts), windows_per_chunk):
        ranges_by_window = [
            [(start + first, start + last) for first, last in itertools.pairwise(piece_bounds)]
            for start in starts[first_index : first_index + windows_per_chunk]
        ]
        texts = {
            (first, last): text[word_offsets[first] : word_offsets[last]].strip()
            for first, last in itertools.chain.from_iterable(ranges_by_window)
        }
        with runtime.limit_blas_threads():
            pieces = _score_pieces(predictor, texts, has_row_lines)
            spans = [join_spans([pieces[key] for key in ranges]) for ranges in ranges_by_window]
            parts.append(predictor.predict_spans(spans))
    predictions = OpenSetPrediction(*map(np.concatenate, zip(*parts, strict=True)))
    return RollingAttribution(window, step, np.array(starts), predictions)
