"""Scoring passages, and predicting the author of any span of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iliad_cls.data.text import passages
from iliad_cls.data.text.tokenizer import TokenizedBatch, tokenize_texts
from iliad_cls.inference import repetition
from iliad_cls.model import running_text
from iliad_cls.model.classifier import Classifier
from iliad_cls.model.ensemble import ViewScores
from iliad_cls.model.open_set import decision
from iliad_cls.model.open_set.decision import MAX_LOG_RATIO, MIN_TOKEN_COUNT, OpenSetPrediction
from iliad_cls.model.open_set.vectors import SpanVectors, concatenate_vectors

_MIN_DISTINCT_TOKEN_COUNT = 25  # about one sentence


class Span(NamedTuple):
    """What one or more passages of running text show.

    Attributes:
        logits: The branches' mean logits, shape [view_count, author_count].
        token_count: Its length.
        known_word_count: How many of its words are in the training text.
        vector: One row, for the open-set model. None if the model has none, or if the span is
            a whole text that is too short to need it.
        sketch: Shows how much of it is repeated; see `repetition`. Empty if `vector` is None.
    """

    logits: np.ndarray
    token_count: int
    known_word_count: int
    vector: SpanVectors | None
    sketch: np.ndarray = np.zeros(0, np.int64)


def _stack_scores(spans: Sequence[Span]) -> ViewScores:
    logits = np.array([span.logits for span in spans])
    return ViewScores(logits, np.array([span.token_count for span in spans]))


def join_spans(spans: Sequence[Span]) -> Span:
    """Return the span that consists of all `spans`, each weighted by its tokens."""
    if len(spans) == 1:
        return spans[0]
    scores = _stack_scores(spans).pool_spans()
    vectors = [span.vector for span in spans if span.vector]
    vector = None
    if vectors:
        vector = concatenate_vectors(vectors).pool_groups(np.zeros(len(vectors), np.int64))
    return Span(
        logits=scores.logits[0],
        token_count=int(scores.token_counts[0]),
        known_word_count=sum(span.known_word_count for span in spans),
        vector=vector,
        sketch=repetition.merge_sketches([span.sketch for span in spans]),
    )


@dataclass
class Predictor:
    """A model, with the options that turn its scores into verdicts."""

    model: Classifier
    stranger_prior: float = decision.DEFAULT_STRANGER_PRIOR
    threshold: float = decision.DEFAULT_THRESHOLD

    def __post_init__(self) -> None:
        decision.validate_decision_options(self.stranger_prior, self.threshold)

    def tokenize_texts(self, texts: list[str]) -> TokenizedBatch:
        """Tokenize `texts` by the model's rules."""
        return tokenize_texts(texts, self.model.rules)

    def is_single_example(self, text: str, token_count: int) -> bool:
        """Return whether `text` is like a training example, and so is scored whole if alone."""
        calibration = self.model.calibration
        if "\n" in text and not calibration.allows_line_breaks:
            return False
        max_word_count = calibration.max_line_word_count
        return (
            token_count <= max_word_count  # Each word has at least one token.
            or passages.count_words(text, self.model.rules) <= max_word_count
        )

    def _vectorize_texts(
        self, batch: TokenizedBatch, is_whole_text: Sequence[bool]
    ) -> list[SpanVectors | None]:
        """Return the open-set vector of each text that needs one. Short rows may be very many."""
        model = self.model
        vectors: list[SpanVectors | None] = [None] * batch.text_count
        is_needed = (batch.token_counts >= MIN_TOKEN_COUNT) | ~np.array(is_whole_text, bool)
        indices = np.flatnonzero(is_needed).tolist()
        if model.open_set and indices:
            if not is_needed.all():
                batch = self.tokenize_texts([batch.texts[index] for index in indices])
            rows = model.open_set.vectorize_batch(batch, model.passage_tokens, model.rules)
            for row, index in enumerate(indices):
                vectors[index] = rows.select_rows(slice(row, row + 1))
        return vectors

    def _score_windows(
        self, batch: TokenizedBatch, is_single_example: Sequence[bool]
    ) -> ViewScores:
        """Score each text of `batch` whole if `is_single_example`, and otherwise in windows."""
        return running_text.score_in_windows(
            self.model.ensemble,
            batch,
            window_word_count=self.model.calibration.window_word_count,
            rules=self.model.rules,
            is_single_example=is_single_example,
        )

    def _score_rows(self, texts: list[str]) -> ViewScores:
        """Score each line of `texts` as a row by itself, and pool the rows of each text."""
        rows_by_text = [text.split("\n") for text in texts]
        row_texts = [row for text_rows in rows_by_text for row in text_rows]
        batch = self.tokenize_texts(row_texts)
        is_single_example = list(map(self.is_single_example, row_texts, batch.token_counts))
        scores = self._score_windows(batch, is_single_example)
        return scores.pool_spans(np.cumsum([0, *map(len, rows_by_text[:-1])]))

    def score_passages(
        self,
        batch: TokenizedBatch,
        *,
        is_whole_text: Sequence[bool],
        is_single_example: Sequence[bool] = (),
        has_row_lines: bool = False,
    ) -> list[Span]:
        """Return a span for each text of `batch`.

        Args:
            batch: Passages, from `tokenize_texts`.
            is_whole_text: Whether each is all of its document, and so is never joined to others.
            is_single_example: Whether each is scored as it is laid out, and not in windows.
            has_row_lines: Whether each line is a row of a table. A model that was trained on
                examples shorter than a passage scores such rows one by one.
        """
        model = self.model
        if has_row_lines and model.calibration.window_word_count < model.passage_tokens:
            scores = self._score_rows(batch.texts)
        else:
            scores = self._score_windows(batch, is_single_example)
        known_word_counts = model.lexicon.count_known_words(batch)[0]
        vectors = self._vectorize_texts(batch, is_whole_text)
        columns = (scores.logits, scores.token_counts.tolist(), known_word_counts.tolist(), vectors)
        spans = [Span(*row) for row in zip(*columns, strict=True)]
        if not any(vectors):
            return spans
        sketches = repetition.sketch_shingles(batch)
        return [
            span._replace(sketch=sketch) if span.vector else span
            for span, sketch in zip(spans, sketches, strict=True)
        ]

    def _limit_log_ratio(self, span: Span, author_index: int, known_log_ratio: float) -> float:
        """Discard evidence for or against a known author that `span` cannot really give."""
        if repetition.is_repetitive(span.sketch):
            distinct_count = repetition.estimate_distinct_fraction(span.sketch) * span.token_count
            # One phrase over and over is not running text, and so is unlike every author's.
            return -MAX_LOG_RATIO if distinct_count < _MIN_DISTINCT_TOKEN_COUNT else 0.0
        is_withheld = self.model.authors[author_index] in self.model.withholding_reasons
        if is_withheld or not span.known_word_count:
            return min(known_log_ratio, 0.0)
        return known_log_ratio

    def _compute_probabilities(
        self, scores: ViewScores, is_single_example: Sequence[bool]
    ) -> np.ndarray:
        """Calibrate each row of `scores` as a line or as a passage; [row_count, author_count]."""
        calibration = self.model.calibration
        if not any(is_single_example):
            return calibration.passage.compute_probabilities(scores)
        probabilities = calibration.line.compute_probabilities(scores)
        if not all(is_single_example):
            mask = ~np.array(is_single_example)
            probabilities[mask] = calibration.passage.compute_probabilities(
                scores.select_rows(mask)
            )
        return probabilities

    def predict_spans(
        self, spans: Sequence[Span], is_single_example: Sequence[bool] = ()
    ) -> OpenSetPrediction:
        """Return a row for each of `spans`; `is_single_example` is as for `score_passages`."""
        model = self.model
        probabilities = self._compute_probabilities(_stack_scores(spans), is_single_example)
        known_log_ratios = np.zeros(len(spans))
        vectors = {
            index: span.vector
            for index, span in enumerate(spans)
            if span.vector and span.token_count >= MIN_TOKEN_COUNT
        }
        if model.open_set and vectors:
            indices = list(vectors)
            probabilities[indices], known_log_ratios[indices] = model.open_set.combine_evidence(
                concatenate_vectors(list(vectors.values())), probabilities[indices]
            )
            for index in indices:
                known_log_ratios[index] = self._limit_log_ratio(
                    spans[index], probabilities[index].argmax(), known_log_ratios[index]
                )
        stranger = decision.compute_stranger_probabilities(known_log_ratios, self.stranger_prior)
        return OpenSetPrediction(probabilities, stranger)
