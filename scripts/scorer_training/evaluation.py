"""The figures by which open-set attribution is judged."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from iliad_cls.model.open_set.scorer import Scorer
from scorer_training.episodes import STRANGER, Episode

_MIN_PROBABILITY = 0.001


class Outcomes(NamedTuple):
    """What became of some questioned texts. Each array has shape [text_count].

    Attributes:
        true_probabilities: Given to the author or, for a stranger's text, to "none of them".
        is_known: Whether the author is a candidate.
        is_correct: Whether the likeliest candidate is the author.
        is_attributed: Whether the verdict is `attributed`.
        weights: 0.3 in all for an episode's strangers, and 0.7 for its candidates.
    """

    true_probabilities: np.ndarray
    is_known: np.ndarray
    is_correct: np.ndarray
    is_attributed: np.ndarray
    weights: np.ndarray


def summarize_outcomes(parts: Iterable[Outcomes]) -> dict[str, float]:
    """Pool `parts`, and return each figure under its name."""
    pooled = Outcomes(*map(np.concatenate, zip(*parts, strict=True)))

    def compute_mean(values: np.ndarray, mask: np.ndarray) -> float:
        weights = pooled.weights * mask
        return float(values @ weights / weights.sum()) if weights.any() else float("nan")

    losses = -np.log(np.maximum(pooled.true_probabilities, _MIN_PROBABILITY))
    return {
        "log loss": compute_mean(losses, np.ones(len(losses))),
        "accuracy": compute_mean(pooled.is_correct, pooled.is_known),
        "precision": compute_mean(pooled.is_correct, pooled.is_attributed),
        "recall": compute_mean(pooled.is_correct & pooled.is_attributed, pooled.is_known),
        "strangers attributed": compute_mean(pooled.is_attributed, ~pooled.is_known),
    }


def evaluate_scorer(
    scorer: Scorer, episodes: Iterable[Episode], threshold: float = 0.9
) -> dict[str, dict[str, float]]:
    """Return the figures of `scorer` alone on `episodes`, for each situation among them."""
    outcomes_by_situation = defaultdict(list)
    for episode in episodes:
        logits = scorer.compute_log_ratios(episode.features.astype(np.float32)) + episode.log_priors
        # The stranger's column comes last, where the label STRANGER (-1) finds it.
        probabilities = softmax(np.pad(logits, ((0, 0), (0, 1))), axis=1)
        outcomes = Outcomes(
            true_probabilities=probabilities[np.arange(len(logits)), episode.labels],
            is_known=episode.labels != STRANGER,
            is_correct=logits.argmax(axis=1) == episode.labels,
            is_attributed=probabilities[:, :-1].max(axis=1) >= threshold,
            weights=episode.weights,
        )
        outcomes_by_situation[episode.situation].append(outcomes)
        outcomes_by_situation["all"].append(outcomes)
    return {
        name: summarize_outcomes(parts) for name, parts in sorted(outcomes_by_situation.items())
    }
