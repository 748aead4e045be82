"""The open-set part of a trained model."""

from dataclasses import dataclass

import numpy as np

from iliad_cls.data.text import passages
from iliad_cls.data.text.characters import TokenizerRules
from iliad_cls.data.text.tokenizer import TokenizedBatch, tokenize_texts
from iliad_cls.model.open_set.counts import count_batch
from iliad_cls.model.open_set.decision import OpenSetCalibration
from iliad_cls.model.open_set.features import INPUT_COUNT, compute_features
from iliad_cls.model.open_set.fitting import FittedProfiles
from iliad_cls.model.open_set.scorer import Scorer
from iliad_cls.model.open_set.vectors import SpanVectors

# The scorer is trained on passages of at most this many words; longer ones are cut.
MAX_PASSAGE_WORDS = 500
_MAX_PAIR_COUNT = 10_000  # texts times candidates in one call of the scorer, to bound its memory
_MIN_SPAN_COUNT, _MAX_SPAN_COUNT = 8, 64  # in one call. More would not fit the processor's cache.


def score_spans(scorer: Scorer, profiles: FittedProfiles, spans: SpanVectors) -> np.ndarray:
    """Return each candidate's log likelihood ratio against a stranger, [span_count, authors]."""
    author_count = len(profiles.candidates.work_counts)
    log_ratios = np.empty((len(spans.token_counts), author_count))
    step = min(max(_MAX_PAIR_COUNT // author_count, _MIN_SPAN_COUNT), _MAX_SPAN_COUNT)
    for start in range(0, len(log_ratios), step):
        rows = slice(start, start + step)
        features = compute_features(
            spans.select_rows(rows), profiles.candidates, profiles.reference
        )
        if not profiles.candidates.has_rivals:  # Each pair is a problem with one candidate.
            features = features.reshape(-1, 1, INPUT_COUNT)
        log_ratios[rows] = scorer.compute_log_ratios(features).reshape(-1, author_count)
    return log_ratios


@dataclass
class OpenSetModel:
    """The known authors' profiles, with the scorer that they were trained beside.

    Attributes:
        common_word_hashes: The words that some views leave unmasked, commonest first.
        profiles: Of the candidates and of any reference.
        scorer: Stored with the model, so that a later release gives the same answers.
        calibration: Fitted on the corpus's own held-out works and authors.
    """

    common_word_hashes: np.ndarray
    profiles: FittedProfiles
    scorer: Scorer
    calibration: OpenSetCalibration

    def vectorize_batch(
        self, batch: TokenizedBatch, passage_tokens: int, rules: TokenizerRules
    ) -> SpanVectors:
        """Return a span for each text of `batch`, a passage of about `passage_tokens` words."""
        vectorizer = self.profiles.vectorizer
        if passage_tokens <= MAX_PASSAGE_WORDS:
            return vectorizer.transform(count_batch(batch, self.common_word_hashes))
        pieces_by_text = [
            passages.split_passages(text, MAX_PASSAGE_WORDS, rules) or [text]
            for text in batch.texts
        ]
        pieces = tokenize_texts([piece for pieces in pieces_by_text for piece in pieces], rules)
        groups = np.repeat(np.arange(batch.text_count), [*map(len, pieces_by_text)])
        return vectorizer.transform(count_batch(pieces, self.common_word_hashes)).pool_groups(
            groups
        )

    def combine_evidence(
        self, spans: SpanVectors, ensemble_probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score `spans`, and return what `OpenSetCalibration.combine_evidence` does."""
        log_ratios = score_spans(self.scorer, self.profiles, spans)
        return self.calibration.combine_evidence(log_ratios, ensemble_probabilities)
