"""A run's results: `metrics.json` and its predictions."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from iliad_cls.common import metrics
from iliad_cls.common.metrics import Predictions
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.common.score_records import (
    LengthBin,
    RunMetrics,
    RunSplitScores,
    SplitScores,
    SummaryScores,
    select_summary_scores,
)
from iliad_cls.data.loading import Dataset
from iliad_cls.model.metadata import ErrorRates, WorkTrial
from iliad_cls.report import length_bins
from iliad_cls.report.predictions_file import ScoredExample, format_predictions

_MAX_LISTED_ERRORS = 15
_EXCERPT_CHARACTERS = 400


class Misclassification(NamedTuple):
    """An excerpt of a misclassified example, with its true and predicted authors."""

    text: str
    author: str
    predicted: str
    confidence: float
    work: str


@dataclass
class RunResults:
    """A run's held-out predictions, and the metrics and files derived from them."""

    data: Dataset
    validation: Predictions
    test: Predictions | None
    cross_validation: dict[str, Any] | None
    view_weights: dict[str, dict[str, float]]  # the weight of each branch's views
    error_rates: Sequence[ErrorRates]  # of verdicts, at each length
    held_out_works: Sequence[WorkTrial]
    config: dict[str, Any]  # the run's settings, nested

    @property
    def authors(self) -> list[str]:
        """The author names, in label order."""
        return self.data.split.corpus.authors

    @property
    def headline_predictions(self) -> tuple[str, Predictions]:
        """The split name and predictions to report: test if there is one, else validation."""
        return ("test", self.test) if self.test else ("validation", self.validation)

    def get_labels(self, predictions: Predictions) -> np.ndarray:
        """Return the true author index of each prediction, shape [example_count]."""
        return self.data.split.corpus.labels[predictions.example_indices]

    def _get_bootstrap_groups(self, predictions: Predictions) -> np.ndarray:
        """Return each example's resampling group: its work if any, else its distinct text."""
        corpus = self.data.split.corpus
        groups = (corpus.work_ids if corpus.has_works else corpus.text_hashes)[
            predictions.example_indices
        ]
        return np.unique(groups, return_inverse=True)[1]

    def _summarize_predictions(self, predictions: Predictions) -> RunSplitScores:
        labels = self.get_labels(predictions)
        groups = self._get_bootstrap_groups(predictions)
        summary = metrics.summarize_predictions(
            predictions.probabilities, labels, groups, self.authors
        )
        return cast(RunSplitScores, {**summary, "branches": predictions.branch_accuracies})

    def _summarize_by_work(self, predictions: Predictions | None) -> SummaryScores | None:
        """Return scores with passages pooled per work, or None if there are no passages."""
        corpus = self.data.split.corpus
        if not (predictions and corpus.has_passages):
            return None
        works = corpus.contribution_ids[predictions.example_indices]
        pooled, labels = metrics.pool_by_work(
            predictions.probabilities, self.get_labels(predictions), works
        )
        summary = metrics.summarize_predictions(
            pooled, labels, np.arange(len(labels)), self.authors
        )
        return select_summary_scores(cast(SplitScores, summary))

    def _bin_by_length(self) -> list[LengthBin]:
        """Return the accuracy of the headline predictions in each length bin."""
        _, predictions = self.headline_predictions
        return length_bins.bin_by_length(
            self.data.token_counts[predictions.example_indices],
            metrics.mark_correct(predictions.probabilities, self.get_labels(predictions)),
        )

    def pool_consecutive_passages(self) -> list[LengthBin]:
        """Return the accuracy on spans of the headline predictions; none for a corpus of lines."""
        corpus = self.data.split.corpus
        if not corpus.has_passages:
            return []
        _, predictions = self.headline_predictions
        text_order = np.argsort(predictions.example_indices)
        indices = predictions.example_indices[text_order]
        return length_bins.pool_consecutive_passages(
            predictions.probabilities[text_order],
            corpus.labels[indices],
            work_ids=corpus.contribution_ids[indices],
            token_counts=self.data.token_counts[indices],
        )

    @cached_property
    def metrics(self) -> RunMetrics:
        """The contents of `metrics.json`."""
        return {
            "validation": self._summarize_predictions(self.validation),
            "test": self._summarize_predictions(self.test) if self.test else None,
            # A branch that was not saved has only its score on validation text.
            "branches": self.validation.branch_accuracies
            | self.headline_predictions[1].branch_accuracies,
            "blend": self.view_weights,
            "by_work": {
                "validation": self._summarize_by_work(self.validation),
                "test": self._summarize_by_work(self.test),
            },
            "accuracy_by_length": self._bin_by_length(),
            "error_rates": list(self.error_rates),
            "held_out_works": list(self.held_out_works),
            "cross_validation": self.cross_validation,
            "split": self.data.split.format_summary(),
            "notes": self.data.notes,
            "warnings": self.data.warnings,
        }

    def find_highest_confidence_errors(self) -> list[Misclassification]:
        """Return the misclassified headline examples with the highest predicted probability."""
        _, predictions = self.headline_predictions
        example_indices, probabilities, _ = predictions
        confidences = probabilities.max(axis=1)
        is_correct = metrics.mark_correct(probabilities, self.get_labels(predictions))
        order = np.argsort(-confidences, kind="stable")
        errors = []
        for index in order[~is_correct[order]][:_MAX_LISTED_ERRORS]:
            example = self.data.original_corpus.examples[example_indices[index]]
            is_truncated = len(example.text) > _EXCERPT_CHARACTERS
            error = Misclassification(
                text=example.text[:_EXCERPT_CHARACTERS] + ("…" if is_truncated else ""),
                author=example.author,
                predicted=self.authors[probabilities[index].argmax()],
                confidence=float(confidences[index]),
                work=example.work,
            )
            errors.append(error)
        return errors

    def _format_predictions(self, predictions: Predictions | None) -> str:
        """Return `predictions` as CSV text; only the header for None."""
        if not predictions:
            return format_predictions([], self.authors)
        indices = predictions.example_indices
        scored_examples = map(
            ScoredExample,
            [self.data.original_corpus.examples[index] for index in indices.tolist()],
            predictions.probabilities.tolist(),
            self._get_bootstrap_groups(predictions).tolist(),
            self.data.token_counts[indices].tolist(),
        )
        return format_predictions(list(scored_examples), self.authors)

    def write_files(self, registry: OutputRegistry) -> None:
        """Write `metrics.json`, `predictions.csv` and, with no test set, `validation.csv`."""
        registry.write_text("predictions.csv", self._format_predictions(self.test))
        if not self.test:
            registry.write_text("validation.csv", self._format_predictions(self.validation))
        metrics_json = json.dumps(self.metrics, indent=1, ensure_ascii=False)
        registry.write_text("metrics.json", metrics_json + "\n")
