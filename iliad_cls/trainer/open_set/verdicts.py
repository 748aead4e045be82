"""The verdicts of the open-set trials: they calibrate a model, and are its stated error rates."""

import math
from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus.examples import Corpus
from iliad_cls.model.ensemble import CalibratedEnsemble, ViewScores
from iliad_cls.model.metadata import ErrorRates, TrialResult, WorkTrial
from iliad_cls.model.open_set import decision
from iliad_cls.model.open_set.decision import OpenSetCalibration, OpenSetPrediction
from iliad_cls.trainer.open_set.trials import WHOLE_WORK, OpenSetTrials

_SHRINKAGES = np.linspace(1, 0, 51).round(2)


class _Outcomes(NamedTuple):
    """One kind of trial. Each array has a row for each span that was tried."""

    span_indices: np.ndarray
    prediction: OpenSetPrediction
    is_known: np.ndarray  # whether the span's author was a candidate
    is_correct: np.ndarray  # whether that is also the likeliest candidate


def _discount_errors(error_count: int) -> float:
    """Return a lower confidence limit of a Poisson count: one standard error and 1 below it."""
    return max(error_count - math.sqrt(error_count) - 1, 0)


def is_borne_out(rates: ErrorRates) -> bool:
    """Return whether the `attributed` verdicts of `rates` are correct as often as they claim.

    Strangers weigh as much as their prior. A few wrong verdicts are put down to chance.
    """
    known, strangers = rates["held_out_works"], rates["left_out_authors"]
    known_weight = (1 - decision.DEFAULT_STRANGER_PRIOR) / max(known["n"], 1)
    stranger_weight = decision.DEFAULT_STRANGER_PRIOR / max(strangers["n"], 1)
    correct = known_weight * known["attributed_rightly"]
    wrong = known_weight * _discount_errors(known["attributed_wrongly"])
    wrong += stranger_weight * _discount_errors(strangers["attributed"])
    return correct >= decision.DEFAULT_THRESHOLD * (correct + wrong)


class TrialVerdicts:
    """Judges the trials' spans as `predict` judges a text, with the default prior and threshold.

    The ensemble's logits are those of the fold that held the span out. Where an author is left out,
    the open-set model is refitted, and the ensemble's probabilities are renormalized without them.
    """

    def __init__(
        self,
        trials: OpenSetTrials,
        corpus: Corpus,
        *,
        text_scores: ViewScores,
        ensemble: CalibratedEnsemble,
    ) -> None:
        """`text_scores` are the held-out scores of `trials.texts`."""
        self._trials = trials
        self._corpus = corpus
        self._examples = trials.span_examples
        self._word_counts = np.array([span.word_count for span in trials.spans])
        span_rows = [span.rows for span in trials.spans]
        starts = np.cumsum([0, *map(len, span_rows[:-1])])
        scores = text_scores.select_rows(np.concatenate(span_rows)).pool_spans(starts)
        self._token_counts = scores.token_counts
        self._ensemble_probabilities = ensemble.compute_probabilities(scores)

    def _judge_spans(self, log_ratios: np.ndarray, calibration: OpenSetCalibration) -> _Outcomes:
        is_tried = ~np.isnan(log_ratios[:, 0]) & (self._token_counts >= decision.MIN_TOKEN_COUNT)
        indices = np.flatnonzero(is_tried)
        probabilities, known_log_ratios = calibration.combine_evidence(
            log_ratios[indices], self._ensemble_probabilities[indices]
        )
        stranger = decision.compute_stranger_probabilities(
            known_log_ratios, decision.DEFAULT_STRANGER_PRIOR
        )
        labels = self._corpus.labels[self._examples[indices]]
        return _Outcomes(
            span_indices=indices,
            prediction=OpenSetPrediction(probabilities, stranger),
            is_known=np.isfinite(log_ratios[indices, labels]),
            is_correct=probabilities.argmax(axis=1) == labels,
        )

    def _judge_trials(self, calibration: OpenSetCalibration) -> tuple[_Outcomes, _Outcomes]:
        """Return the outcomes with works held out, and with authors left out."""
        return (
            self._judge_spans(self._trials.held_out_log_ratios, calibration),
            self._judge_spans(self._trials.left_out_log_ratios, calibration),
        )

    def fit_calibration(self, ensemble_weight: float) -> OpenSetCalibration:
        """Lower the confidence until the trials bear out the verdicts at every length."""
        for shrinkage in _SHRINKAGES.tolist():
            calibration = OpenSetCalibration(ensemble_weight, shrinkage)
            if all(map(is_borne_out, self.compute_error_rates(calibration))):
                break
        return calibration

    def compute_error_rates(self, calibration: OpenSetCalibration) -> list[ErrorRates]:
        """Count the `attributed` verdicts at each length."""
        outcomes = self._judge_trials(calibration)
        word_counts = np.concatenate([self._word_counts[each.span_indices] for each in outcomes])
        is_known = np.concatenate([each.is_known for each in outcomes])
        is_correct = np.concatenate([each.is_correct for each in outcomes])
        confidence = np.concatenate([each.prediction.confidence for each in outcomes])
        is_attributed = confidence >= decision.DEFAULT_THRESHOLD
        rows = []
        for word_count in np.unique(word_counts[word_counts != WHOLE_WORK]).tolist():
            known = (word_counts == word_count) & is_known
            strangers = (word_counts == word_count) & ~is_known
            row: ErrorRates = {
                "words": word_count,
                "held_out_works": {
                    "n": int(known.sum()),
                    "attributed_rightly": int((known & is_attributed & is_correct).sum()),
                    "attributed_wrongly": int((known & is_attributed & ~is_correct).sum()),
                },
                "left_out_authors": {
                    "n": int(strangers.sum()),
                    "attributed": int((strangers & is_attributed).sum()),
                },
            }
            rows.append(row)
        return rows

    def _describe_results(self, outcomes: _Outcomes) -> dict[int, TrialResult]:
        """Return the result of each whole work in `outcomes`, by its span index."""
        results: dict[int, TrialResult] = {}
        is_whole_work = self._word_counts[outcomes.span_indices] == WHOLE_WORK
        for row in np.flatnonzero(is_whole_work).tolist():
            prediction = outcomes.prediction.select_row(row)
            results[outcomes.span_indices[row]] = {
                "author": self._corpus.authors[prediction.probabilities.argmax()],
                "confidence": float(prediction.confidence),
                "verdict": decision.choose_verdict(prediction, decision.DEFAULT_THRESHOLD),
            }
        return results

    def list_work_trials(self, calibration: OpenSetCalibration) -> list[WorkTrial]:
        """Return each held-out work, or part of an author's only work, with its results."""
        held_out, left_out = map(self._describe_results, self._judge_trials(calibration))
        works = []
        for span_index in sorted(held_out.keys() | left_out.keys()):
            example = self._corpus.examples[self._examples[span_index]]
            work: WorkTrial = {
                "author": example.author,
                "work": example.work,
                "tokens": int(self._token_counts[span_index]),
                "held_out": held_out.get(span_index),
                "author_left_out": left_out.get(span_index),
            }
            works.append(work)
        return works
