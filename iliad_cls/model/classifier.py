"""The components of a trained model, and the scoring of single examples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus.shared_passages import ShingleIndex
from iliad_cls.data.encoder_spec import EncoderSpec
from iliad_cls.data.text.characters import TokenizerRules
from iliad_cls.data.text.lexicon import Lexicon
from iliad_cls.data.text.normalizer import TextNormalizer
from iliad_cls.data.text.tokenizer import TokenizedBatch
from iliad_cls.model.ensemble import BranchEnsemble, Calibration, ViewScores, run_batched
from iliad_cls.model.metadata import TrainingMetadata
from iliad_cls.model.open_set.model import OpenSetModel
from iliad_cls.model.serialization import manifest
from iliad_cls.model.word_statistics import WordStatistics


class ScoredTexts(NamedTuple):
    """The result of `Classifier.score_texts`."""

    scores: ViewScores
    probabilities: np.ndarray  # [text_count, author_count]
    has_known_word: np.ndarray  # whether a word is in the training vocabulary, [text_count]


@dataclass(repr=False)
class Classifier:
    """Everything that a saved model stores."""

    authors: list[str]
    encoder_spec: EncoderSpec
    ensemble: BranchEnsemble
    calibration: Calibration
    open_set: OpenSetModel | None  # None in formats 1 and 2, and for a tiny corpus
    word_statistics: WordStatistics
    passage_tokens: int
    training_text_hashes: np.ndarray
    training_metadata: TrainingMetadata  # empty in format 1
    format_version: int = manifest.FORMAT_VERSION  # of the files that it was loaded from
    # Formats 1 and 2 have the defaults of the fields below.
    normalizer: TextNormalizer = field(default_factory=TextNormalizer)
    # By author, why no text may be `attributed` to that author.
    withholding_reasons: dict[str, str] = field(default_factory=dict)
    shared_passage_index: ShingleIndex | None = None  # of the training text before normalization

    @cached_property
    def rules(self) -> TokenizerRules:
        """The rules by which to tokenize an original text. They include `normalizer`."""
        return self.normalizer.extend_rules(self.encoder_spec.rules)

    @cached_property
    def lexicon(self) -> Lexicon:
        """The lookup table of the training vocabulary."""
        return Lexicon(self.word_statistics.known_words, self.encoder_spec.rules)

    def _score_batch(self, batch: TokenizedBatch) -> tuple[np.ndarray, ...]:
        scores = self.ensemble(batch)
        probabilities = self.calibration.line.compute_probabilities(scores)
        known_word_counts = self.lexicon.count_known_words(batch)[0]
        return scores.logits, scores.token_counts, probabilities, known_word_counts > 0

    def score_texts(self, texts: Sequence[str] | np.ndarray) -> ScoredTexts:
        """Score each text as a single example, without splitting it into windows."""
        outputs = run_batched(self._score_batch, texts, self.rules)
        logits, token_counts, probabilities, has_known_word = outputs
        return ScoredTexts(ViewScores(logits, token_counts), probabilities, has_known_word)
