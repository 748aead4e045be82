"""Classification metrics.

Throughout, `probabilities` has shape [example_count, author_count], and `labels` holds the true
author index of each example, shape [example_count].
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

_RELIABILITY_BIN_COUNT = 15  # As in Guo et al. (2017).
_BOOTSTRAP_RESAMPLE_COUNT = 2_000
_Z_95 = 1.96  # The standard normal quantile of a two-sided 95% interval.
_LOG_LOSS_EPSILON = 1e-15  # Caps the loss of one example at 34.5.
_POOLING_EPSILON = 1e-300  # Keeps the logarithm finite where a probability has underflowed.


class Predictions(NamedTuple):
    """A model's output on one split."""

    example_indices: np.ndarray  # Index of each example in the corpus, shape [example_count].
    probabilities: np.ndarray  # Shape [example_count, author_count].
    branch_accuracies: dict[str, float]  # Accuracy of each branch alone, by name.


class ReliabilityBin(NamedTuple):
    """One point of a reliability diagram."""

    confidence: float  # Mean of the highest probability of the examples in the bin.
    accuracy: float
    example_count: int


class AuthorScores(TypedDict):
    """An entry of `authors` in `metrics.json`."""

    precision: float | None  # None if the author is never predicted.
    recall: float | None  # None if the author has no examples.
    n: int


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return exp(logits), normalized along the last axis and shifted to avoid overflow."""
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def mark_correct(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return whether each example's most probable author is its label, shape [example_count]."""
    return probabilities.argmax(axis=1) == labels


def compute_log_loss(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean negative natural logarithm of the true author's probability."""
    label_probabilities = probabilities[np.arange(len(labels)), labels]
    return float(-np.log(np.maximum(label_probabilities, _LOG_LOSS_EPSILON)).mean())


def compute_confusion_matrix(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return example counts, indexed by [true author, predicted author]."""
    author_count = probabilities.shape[1]
    cell_indices = labels * author_count + probabilities.argmax(axis=1)
    cell_counts = np.bincount(cell_indices, minlength=author_count**2)
    return cell_counts.reshape(author_count, author_count)


def compute_f1_scores(confusion_matrix: np.ndarray) -> np.ndarray:
    """Return each author's F1, 2 TP / (2 TP + FP + FN); 0 for an author without examples."""
    denominators = confusion_matrix.sum(axis=0) + confusion_matrix.sum(axis=1)
    return 2 * confusion_matrix.diagonal() / np.maximum(denominators, 1)


def compute_reliability_bins(probabilities: np.ndarray, labels: np.ndarray) -> list[ReliabilityBin]:
    """Group examples into equal-width bins of highest probability; omit the empty bins."""
    confidences = probabilities.max(axis=1)
    is_correct = mark_correct(probabilities, labels)
    bin_indices = (confidences * _RELIABILITY_BIN_COUNT).astype(int)
    bin_indices = np.minimum(bin_indices, _RELIABILITY_BIN_COUNT - 1)
    bins = []
    for bin_index in np.unique(bin_indices):
        is_in_bin = bin_indices == bin_index
        bins.append(
            ReliabilityBin(
                confidence=float(confidences[is_in_bin].mean()),
                accuracy=float(is_correct[is_in_bin].mean()),
                example_count=int(is_in_bin.sum()),
            )
        )
    return bins


def compute_calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Return the expected calibration error (ECE).

    This is the mean of |confidence - accuracy| over the reliability bins, weighted by example
    count. See Guo et al. (2017), "On Calibration of Modern Neural Networks".
    """
    bins = compute_reliability_bins(probabilities, labels)
    total_gap = sum(abs(confidence - accuracy) * count for confidence, accuracy, count in bins)
    return total_gap / len(labels)


def compute_bootstrap_interval(values: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Return the 95% percentile interval of the mean of `values`, by a seeded cluster bootstrap.

    Args:
        values: One number for each example, shape [example_count].
        groups: Group id of each example, shape [example_count]. Groups are resampled whole.
    """
    _, group_indices = np.unique(groups, return_inverse=True)
    group_sums = np.bincount(group_indices, weights=values)
    group_sizes = np.bincount(group_indices)
    group_totals = np.stack([group_sums, group_sizes], axis=1)
    # Groups with equal totals are interchangeable, so one multinomial draw over the distinct
    # totals is a resample. Single lines have only a few distinct totals, which makes this fast.
    distinct_totals, multiplicities = np.unique(group_totals, axis=0, return_counts=True)
    group_count = len(group_totals)
    draw_counts = np.random.default_rng(0).multinomial(
        group_count, multiplicities / group_count, size=_BOOTSTRAP_RESAMPLE_COUNT
    )
    resampled_sums, resampled_sizes = (draw_counts @ distinct_totals).T
    lower, upper = np.quantile(resampled_sums / resampled_sizes, [0.025, 0.975])
    return float(lower), float(upper)


def _compute_wilson_interval(proportion: float, count: int) -> tuple[float, float]:
    """Return the 95% score interval of a `proportion` of `count` trials (Wilson, 1927)."""
    denominator = 1 + _Z_95**2 / count
    center = (proportion + _Z_95**2 / (2 * count)) / denominator
    variance = proportion * (1 - proportion) / count + (_Z_95 / (2 * count)) ** 2
    half_width = _Z_95 * variance**0.5 / denominator
    return center - half_width, center + half_width


def compute_accuracy_interval(is_correct: np.ndarray, groups: np.ndarray) -> list[float]:
    """Return [lower, upper], a 95% confidence interval of accuracy.

    It spans both the cluster bootstrap interval, which allows for correlation within a group,
    and the Wilson interval, which does not collapse near 100% accuracy.

    Args:
        is_correct: Whether each prediction is correct, shape [example_count].
        groups: Group id of each example, shape [example_count].
    """
    wilson_lower, wilson_upper = _compute_wilson_interval(float(is_correct.mean()), len(is_correct))
    bootstrap_lower, bootstrap_upper = compute_bootstrap_interval(is_correct, groups)
    lower = min(bootstrap_lower, wilson_lower)
    upper = max(bootstrap_upper, wilson_upper)
    return [max(0.0, lower), min(1.0, upper)]


def _divide_or_none(numerator: int, denominator: int) -> float | None:
    return float(numerator / denominator) if denominator else None


def summarize_predictions(
    probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray, authors: Sequence[str]
) -> dict[str, Any]:
    """Return the scores of one split, as a section of `metrics.json` that callers extend.

    Args:
        probabilities: Shape [example_count, author_count].
        labels: True author indices, shape [example_count].
        groups: Group ids for the accuracy interval, shape [example_count].
        authors: Author names, in the order of the columns of `probabilities`.

    Returns:
        `accuracy` and its `interval`, `log_loss`, `ece`, `n`, `majority_baseline`, and the
        `AuthorScores` of `authors`. `macro_f1` is over all authors, and the `absent_authors`, who
        have no examples, count as 0; `macro_f1_present` is over the others.
    """
    confusion_matrix = compute_confusion_matrix(probabilities, labels)
    true_positives = confusion_matrix.diagonal()
    supports = confusion_matrix.sum(axis=1)
    predicted_counts = confusion_matrix.sum(axis=0)
    f1_scores = compute_f1_scores(confusion_matrix)
    author_scores = {
        author: AuthorScores(
            precision=_divide_or_none(true_positives[index], predicted_counts[index]),
            recall=_divide_or_none(true_positives[index], supports[index]),
            n=int(supports[index]),
        )
        for index, author in enumerate(authors)
    }
    return {
        "accuracy": float(true_positives.sum() / len(labels)),
        "macro_f1": float(f1_scores.mean()),
        "macro_f1_present": float(f1_scores[supports > 0].mean()),
        "absent_authors": [authors[index] for index in np.flatnonzero(supports == 0).tolist()],
        "log_loss": compute_log_loss(probabilities, labels),
        "ece": compute_calibration_error(probabilities, labels),
        "n": len(labels),
        "interval": compute_accuracy_interval(mark_correct(probabilities, labels), groups),
        "majority_baseline": float(supports.max() / len(labels)),
        "authors": author_scores,
    }


def summarize_folds(is_correct: np.ndarray, fold_indices: np.ndarray) -> dict[str, Any]:
    """Return cross-validation accuracy, as a section of `metrics.json`.

    Args:
        is_correct: Whether each prediction is correct, shape [example_count].
        fold_indices: The fold that held out each example, shape [example_count].

    Returns:
        The accuracy of the `folds`, their `mean` and sample standard deviation (`spread`), and
        the numbers of `correct` and of all (`n`) examples.
    """
    accuracies = [
        float(is_correct[fold_indices == fold_index].mean())
        for fold_index in np.unique(fold_indices)
    ]
    return {
        "mean": float(np.mean(accuracies)),
        "spread": float(np.std(accuracies, ddof=1)) if len(accuracies) > 1 else 0.0,
        "folds": accuracies,
        "correct": int(is_correct.sum()),
        "n": len(is_correct),
    }


def _count_at_or_above(bucket_indices: np.ndarray, bucket_count: int) -> np.ndarray:
    """Return how many of `bucket_indices` are at least i, for each i below `bucket_count`."""
    return np.bincount(bucket_indices, minlength=bucket_count)[::-1].cumsum()[::-1]


def compute_precision_recall_curve(
    probabilities: np.ndarray, is_positive: np.ndarray, threshold_count: int
) -> np.ndarray:
    """Return one author's precision-recall curve, in the layout of TensorBoard's plugin.

    Args:
        probabilities: The author's probability for each example, shape [example_count].
        is_positive: Whether the author wrote each example, shape [example_count].
        threshold_count: Number of evenly spaced thresholds from 0 to 1.

    Returns:
        Shape [6, threshold_count]: true positives, false positives, true negatives, false
        negatives, precision and recall.
    """
    bucket_indices = (probabilities * (threshold_count - 1)).astype(int)
    true_positives = _count_at_or_above(bucket_indices[is_positive], threshold_count)
    false_positives = _count_at_or_above(bucket_indices[~is_positive], threshold_count)
    true_negatives = false_positives[0] - false_positives
    false_negatives = true_positives[0] - true_positives
    precision = true_positives / np.maximum(true_positives + false_positives, 1)
    recall = true_positives / max(true_positives[0], 1)
    return np.stack(
        [true_positives, false_positives, true_negatives, false_negatives, precision, recall]
    )


def compute_cllr(same: np.ndarray, different: np.ndarray) -> float:
    """Return the log-likelihood-ratio cost (Brümmer and du Preez, 2006).

    Cllr = (mean log2(1 + 1 / LR_same) + mean log2(1 + LR_different)) / 2. It is 0 for a perfect
    system, and 1 for one that always returns LR = 1.

    Args:
        same: log10 likelihood ratios of same-author trials, shape [same_count].
        different: log10 likelihood ratios of different-author trials, shape [different_count].
    """
    same_author_cost = np.log2(1 + 10.0**-same).mean()
    different_author_cost = np.log2(1 + 10.0**different).mean()
    return float(same_author_cost + different_author_cost) / 2


def pool_by_work(
    probabilities: np.ndarray, labels: np.ndarray, works: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pool the passages of each work by the normalized geometric mean of their probabilities.

    Args:
        probabilities: Shape [passage_count, author_count].
        labels: True author indices, shape [passage_count]; constant within a work.
        works: Work id of each passage, shape [passage_count].

    Returns:
        Probabilities [work_count, author_count] and labels [work_count], sorted by work id.
    """
    _, first_indices, work_indices = np.unique(works, return_index=True, return_inverse=True)
    log_sums = np.zeros((len(first_indices), probabilities.shape[1]))
    np.add.at(log_sums, work_indices, np.log(np.maximum(probabilities, _POOLING_EPSILON)))
    passage_counts = np.bincount(work_indices)
    return softmax(log_sums / passage_counts[:, None]), labels[first_indices]
