"""Cross-validation: scores each fold, then fits and evaluates the ensemble on the scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from iliad_cls.common import metrics
from iliad_cls.common.history import EpochRecord
from iliad_cls.common.metrics import Predictions
from iliad_cls.data.corpus.splitting import Split
from iliad_cls.data.text.tokenizer import TokenizedBatch
from iliad_cls.model.classifier import Classifier
from iliad_cls.model.ensemble import CalibratedEnsemble, Calibration, ViewScores, run_batched
from iliad_cls.model.open_set.decision import MIN_TOKEN_COUNT, OpenSetCalibration
from iliad_cls.trainer import held_out
from iliad_cls.trainer.ensemble_fitting import EnsembleFitter
from iliad_cls.trainer.ensemble_trainer import EnsembleTrainer
from iliad_cls.trainer.held_out import HeldOutScores
from iliad_cls.trainer.open_set import text_scores
from iliad_cls.trainer.open_set.trials import OpenSetTrials

# Numbers of consecutive windows that are pooled to calibrate long texts.
_SPAN_LENGTHS = (4, 16, 64, 256)


@dataclass
class ValidationResult:
    """Everything that is selected or measured on validation text."""

    calibration: Calibration  # restricted to `kept_branch_names`
    single_branch_ensembles: dict[str, CalibratedEnsemble]
    predictions: Predictions  # out of fold
    cross_validation: dict[str, Any] | None  # fold summaries by level; None for a single fold
    view_weights: dict[str, dict[str, float]]  # by branch and view, including zero weights
    kept_branch_names: list[str]  # the branches with a non-zero weight
    trial_scores: ViewScores | None  # of the texts of the open-set trials


@dataclass
class _ValidationScores:
    """The held-out scores of all folds."""

    fitter: EnsembleFitter
    examples: HeldOutScores
    windows: HeldOutScores  # of running text; the same as `examples` in a corpus of passages
    fragments: HeldOutScores
    trial_scores: ViewScores | None


def _compute_accuracy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    return float(metrics.mark_correct(probabilities, labels).mean())


def _log_ensemble_epochs(
    trainer: EnsembleTrainer, fitter: EnsembleFitter, examples: HeldOutScores
) -> None:
    """Log the ensemble's validation metrics with each epoch of its first branch."""
    corpus = trainer.split.corpus
    first_trainer = next(iter(trainer.branch_trainers.values()))
    final_epoch_only = (examples.example_indices, [examples.scores.logits[:, 0]])
    monitored_indices, logits_by_epoch = first_trainer.history or final_epoch_only
    # Indexing with a mask copies, so the assignment below leaves `examples` unchanged.
    monitored = examples.select_rows(np.isin(examples.example_indices, monitored_indices))
    labels = corpus.labels[monitored.example_indices]
    for epoch_number, logits in enumerate(logits_by_epoch, start=1):
        monitored.scores.logits[:, 0] = logits
        ensemble = fitter.fit_weights(monitored, corpus.has_works)
        probabilities = ensemble.compute_probabilities(monitored.scores)
        scalars = {
            "validation_loss": metrics.compute_log_loss(probabilities, labels),
            "validation_accuracy": _compute_accuracy(probabilities, labels),
        }
        record = EpochRecord("blend", epoch_number, len(logits_by_epoch), scalars)
        trainer.context.callback.on_epoch(record, {})


def _score_folds(
    trainer: EnsembleTrainer, window_word_count: int, trials: OpenSetTrials | None
) -> _ValidationScores:
    """Train the branches on each fold, and score its validation text."""
    split = trainer.split
    examples = []
    windows = []
    fragments = []
    trial_scorer = trials and text_scores.TrialTextScorer(trials, split, window_word_count)
    for fold in range(split.fold_count):
        indices = split.get_validation_indices(fold)
        ensemble = trainer.fit_fold(fold)
        fitter = trainer.build_fitter(ensemble.views)
        fold_examples = HeldOutScores(ensemble.score_texts(split.corpus.texts[indices]), indices)
        fold_windows = fold_examples
        if not split.corpus.has_passages:
            fold_windows = held_out.score_windows(
                ensemble, split, indices=indices, window_word_count=window_word_count
            )
        fold_fragments = held_out.score_fragments(
            ensemble, split, indices=indices, window_word_count=window_word_count
        )
        if trial_scorer:
            trial_scorer.score_fold(ensemble, fold_examples)
        del ensemble  # Frees the weights before the next fold allocates its own.
        examples.append(fold_examples)
        windows.append(fold_windows)
        fragments.append(fold_fragments)
        if fold == 0:
            _log_ensemble_epochs(trainer, fitter, fold_examples)
    return _ValidationScores(
        fitter=fitter,
        examples=held_out.concatenate_held_out(examples),
        windows=held_out.concatenate_held_out(windows),
        fragments=held_out.concatenate_held_out(fragments),
        trial_scores=trial_scorer.get_scores() if trial_scorer else None,
    )


def _pool_windows(split: Split, windows: HeldOutScores) -> list[HeldOutScores]:
    """Pool `windows` at each of `_SPAN_LENGTHS` that the longest block or work can half fill."""
    max_window_count = np.bincount(split.span_ids[windows.example_indices]).max()
    return [
        held_out.pool_held_out(windows, split.span_ids, span_length)
        for span_length in _SPAN_LENGTHS
        if span_length < 2 * max_window_count
    ]


def _evaluate_out_of_fold(
    fitter: EnsembleFitter,
    examples: HeldOutScores,
    trials: OpenSetTrials | None,
    ensemble_weight: float,
) -> tuple[Predictions, dict[str, Any] | None]:
    """Return the out-of-fold predictions and, for several folds, the fold summaries by level."""
    split = fitter.split
    corpus = split.corpus
    example_level = "passage" if corpus.has_passages else "example"
    targets = {example_level: examples}
    is_in_whole_work = np.isin(split.group_ids[examples.example_indices], corpus.work_ids)
    if corpus.has_works and is_in_whole_work.any():
        whole_works = examples.select_rows(is_in_whole_work)
        targets["document"] = held_out.pool_held_out(whole_works, split.span_ids)
    results = fitter.predict_out_of_fold(examples, list(targets.values()))

    labels = corpus.labels[examples.example_indices]
    branch_names = list(dict.fromkeys(fitter.view_branch_names))
    branch_accuracies = {}
    for name in branch_names:
        probabilities = results[0]
        if len(branch_names) > 1:
            [probabilities] = fitter.predict_out_of_fold(examples, [examples], name)
        branch_accuracies[name] = _compute_accuracy(probabilities, labels)
    if trials and ensemble_weight < 1:
        for (level, target), probabilities in zip(targets.items(), results, strict=True):
            if level != "example":  # Lines and rows are scored by the ensemble alone.
                log_ratios = trials.get_log_ratios(
                    target.example_indices, is_whole_work=level == "document"
                )
                is_scored = ~np.isnan(log_ratios[:, 0])
                probabilities[is_scored] = OpenSetCalibration(ensemble_weight).combine_evidence(
                    log_ratios[is_scored], probabilities[is_scored]
                )[0]
    predictions = Predictions(examples.example_indices, results[0], branch_accuracies)
    if split.fold_count <= 1:
        return predictions, None

    fold_summaries = {}
    for (level, target), probabilities in zip(targets.items(), results, strict=True):
        is_correct = metrics.mark_correct(probabilities, corpus.labels[target.example_indices])
        folds = split.assignments[target.example_indices]
        fold_summaries[level] = metrics.summarize_folds(is_correct, folds)
    return predictions, fold_summaries


def cross_validate(
    trainer: EnsembleTrainer,
    passage_tokens: int,
    *,
    trials: OpenSetTrials | None = None,
    ensemble_weight: float = 1.0,
) -> ValidationResult:
    """Train on each fold, then fit and evaluate the ensemble on the held-out scores.

    Args:
        trainer: Trains the branches.
        passage_tokens: The value of `data.passage_tokens`.
        trials: Of the open-set model. Their texts are scored too.
        ensemble_weight: The ensemble's part in the probabilities, against the open-set scorer's.
    """
    split = trainer.split
    corpus = split.corpus
    window_word_count, max_line_word_count = trainer.context.data.cache.get_or_compute(
        "example lengths", lambda: held_out.measure_example_lengths(split, passage_tokens)
    )
    scores = _score_folds(trainer, window_word_count, trials)
    fitter = scores.fitter
    pooled_spans = _pool_windows(split, scores.windows)
    passage_ensemble = fitter.fit_calibrated_ensemble(
        scores.windows, fragments=scores.fragments, pooled_spans=pooled_spans, is_balanced=True
    )
    line_ensemble = passage_ensemble
    if not corpus.has_passages:
        line_ensemble = fitter.fit_calibrated_ensemble(
            scores.examples,
            fragments=scores.fragments,
            pooled_spans=[],
            is_balanced=corpus.has_works,
        )
    calibration = Calibration(
        line=line_ensemble,
        passage=passage_ensemble,
        window_word_count=window_word_count,
        max_line_word_count=max_line_word_count,
        allows_line_breaks=any(
            "\n" in text for text in corpus.texts[split.train_validation_indices]
        ),
    )
    kept_names, calibration = calibration.drop_zero_weight_branches(fitter.view_branch_names)
    for name in trainer.branch_trainers:
        if name not in kept_names:
            trainer.context.callback.on_message(
                f"The {name} branch has zero weight in the ensemble, and is not saved."
            )

    is_view_kept = [name in kept_names for name in fitter.view_branch_names]
    trial_scores = scores.trial_scores
    if trial_scores:
        trial_scores = trial_scores._replace(logits=trial_scores.logits[:, is_view_kept])
    single_branch_ensembles = {}
    for name in kept_names:
        ensemble = line_ensemble
        if len(kept_names) > 1:
            ensemble = fitter.fit_weights(scores.examples, corpus.has_works, name)
        single_branch_ensembles[name] = ensemble.select_views(is_view_kept)
    predictions, fold_summaries = _evaluate_out_of_fold(
        fitter, scores.examples, trials=trials, ensemble_weight=ensemble_weight
    )
    return ValidationResult(
        calibration=calibration,
        single_branch_ensembles=single_branch_ensembles,
        predictions=predictions,
        cross_validation=fold_summaries,
        view_weights=fitter.get_named_weights(line_ensemble),
        kept_branch_names=kept_names,
        trial_scores=trial_scores,
    )


def predict_test(
    split: Split, model: Classifier, validation: ValidationResult
) -> Predictions | None:
    """Predict the test set, if any, with the finished `model`."""
    if not len(split.test_indices):
        return None
    open_set = model.open_set if split.corpus.has_passages else None

    def score_batch(batch: TokenizedBatch) -> tuple[np.ndarray, ...]:
        scores = model.ensemble(batch)
        probabilities = model.calibration.line.compute_probabilities(scores)
        if open_set and open_set.calibration.ensemble_weight < 1:
            spans = open_set.vectorize_batch(batch, model.passage_tokens, model.rules)
            is_long = scores.token_counts >= MIN_TOKEN_COUNT
            probabilities[is_long] = open_set.combine_evidence(spans, probabilities)[0][is_long]
        return *scores, probabilities

    logits, token_counts, probabilities = run_batched(
        score_batch, split.corpus.texts[split.test_indices]
    )
    scores = ViewScores(logits, token_counts)
    labels = split.corpus.labels[split.test_indices]
    branch_accuracies = {
        name: _compute_accuracy(ensemble.compute_probabilities(scores), labels)
        for name, ensemble in validation.single_branch_ensembles.items()
    }
    return Predictions(split.test_indices, probabilities, branch_accuracies)
