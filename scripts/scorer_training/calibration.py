"""Fitting the temperature of isolated candidates, on languages that a scorer has not seen.

A network is calibrated on the genres of its training episodes. On others it is overconfident about
a candidate who is unlike all the rivals, so this fit needs held-out predictions.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from iliad_cls.model.open_set.features import compute_isolation
from iliad_cls.model.open_set.scorer import Scorer, apply_isolation_temperature
from scorer_training.episodes import Episode

_MAX_SLOPE = 2.0


class ScoredEpisode(NamedTuple):
    """An episode with its uncalibrated ratios. Arrays have shape [text_count, candidate_count]."""

    episode: Episode
    log_ratios: np.ndarray
    isolation: np.ndarray


def score_episodes(scorer: Scorer, episodes: Iterable[Episode]) -> list[ScoredEpisode]:
    """Apply the networks of `scorer` to those `episodes` that have several candidates."""
    scored_episodes = []
    for episode in episodes:
        if episode.features.shape[1] > 1:
            features = episode.features.astype(np.float32)
            log_ratios = scorer.compute_network_outputs(features)
            scored_episodes.append(ScoredEpisode(episode, log_ratios, compute_isolation(features)))
    return scored_episodes


def _compute_log_loss(scored: ScoredEpisode, slope: float) -> float:
    episode, log_ratios, isolation = scored
    logits = apply_isolation_temperature(log_ratios, isolation, slope) + episode.log_priors
    # The stranger's column comes last, where the label STRANGER (-1) finds it.
    logits = np.pad(logits, ((0, 0), (0, 1)))
    true_logits = logits[np.arange(len(logits)), episode.labels]
    return float((np.logaddexp.reduce(logits, axis=1) - true_logits) @ episode.weights)


def fit_isolation_slope(scored_episodes: Sequence[ScoredEpisode]) -> float:
    """Return the slope that minimizes the log loss of `scored_episodes`."""
    result = minimize_scalar(
        lambda slope: sum(_compute_log_loss(scored, slope) for scored in scored_episodes),
        bounds=(0, _MAX_SLOPE),
        options={"xatol": 0.01},
    )
    return round(float(result.x), 2)
