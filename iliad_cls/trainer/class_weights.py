"""The weight of each example under `trainer.class_weight`."""

import numpy as np

from iliad_cls.data.corpus.splitting import Split

# `auto` leaves authors unweighted up to this ratio of example counts, at which the rarer author's
# recall is still usable and weighting would only cost accuracy.
_MAX_UNWEIGHTED_RATIO = 4
# `auto` weights an author as if with at least this many examples, so that a few stray rows cannot
# take an equal share of the loss.
_MIN_EXAMPLE_COUNT = 50


def compute_author_weights(split: Split, class_weight: str) -> np.ndarray:
    """Return the relative weight of an example by each author, shape [author_count].

    The weights are all 1, or inversely proportional to the authors' training example counts.
    """
    corpus = split.corpus
    labels = corpus.labels[split.train_validation_indices]
    counts = np.bincount(labels, minlength=len(corpus.authors))
    counts = np.maximum(counts, _MIN_EXAMPLE_COUNT if class_weight == "auto" else 1)
    is_imbalanced = counts.max() > _MAX_UNWEIGHTED_RATIO * counts.min()
    if class_weight == "balanced" or (class_weight == "auto" and is_imbalanced):
        return counts.max() / counts
    return np.ones(len(counts))


def compute_loss_weights(split: Split, indices: np.ndarray, class_weight: str) -> np.ndarray:
    """Return the weights, with mean 1, of the examples at `indices` in a network's loss."""
    if class_weight != "none" and split.corpus.has_works:
        return split.compute_sample_weights(indices)
    labels = split.corpus.labels[indices]
    author_count = len(split.corpus.authors)
    corpus_labels = split.corpus.labels[split.train_validation_indices]
    author_weights = compute_author_weights(split, class_weight)
    if author_weights.max() == 1:
        return np.ones(len(indices))
    # A sample within the token budget is already more balanced than the corpus.
    author_totals = author_weights * np.bincount(corpus_labels, minlength=author_count)
    weights = author_totals[labels] / np.bincount(labels)[labels]
    return weights / weights.mean()
