"""Recalibrating and bounding the scorer's likelihood ratio by a reference's own trials."""

import math
from dataclasses import dataclass

import numpy as np

from iliad_cls.common import metrics
from iliad_cls.stylometry.verification.trials import Trials

# Precision of the Gaussian prior on the slope and on the offset, around the scorer's own (1, 0).
# Each author of a same-author trial adds a weight of 1 to each class.
_PRIOR_PRECISIONS = np.array([30.0, 3.0])
_PRIOR_MEANS = np.array([1.0, 0.0])
# Two works by one author score about halfway between two parts of one work and two authors.
_ACROSS_WORKS_FRACTION = 0.5
# The similarity takes a shared genre for a shared author far more readily than the scorer does, so
# it may raise the scorer's log10 ratio by no more than this, and not at all where that is
# clearly against one author.
_MAX_FUSION_GAIN = 0.3
_MAX_TRIALS_PER_AUTHOR = 2  # that count as independent evidence for the lower bound


def _fit_line(scores: np.ndarray, is_same_author: np.ndarray, author_count: int) -> np.ndarray:
    """Fit a logistic regression with balanced classes, shrunk towards the identity.

    Args:
        scores: log10 ratios, shape [trial_count].
        is_same_author: Same shape. It must have both values.
        author_count: The total weight of each class.

    Returns:
        The slope, and the offset in log10 units.
    """
    import scipy.optimize
    import scipy.special

    signs = np.where(is_same_author, 1, -1)
    features = signs[:, None] * np.column_stack([scores * math.log(10), np.ones(len(scores))])
    weights = author_count / np.bincount(is_same_author)[is_same_author.astype(int)]

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        margins = features @ parameters
        deviations = parameters - _PRIOR_MEANS
        loss = weights @ np.logaddexp(0, -margins) + _PRIOR_PRECISIONS @ deviations**2 / 2
        data_gradient = -(weights * scipy.special.expit(-margins)) @ features
        return loss, data_gradient + _PRIOR_PRECISIONS * deviations

    bounds = [(0, None), (None, None)]
    solution = scipy.optimize.minimize(compute_loss, _PRIOR_MEANS, jac=True, bounds=bounds)
    return solution.x / [1, math.log(10)]


def _fit_fusion(trials: Trials) -> np.ndarray:
    """Return weights for the two scores and for 1 that average them, on the scale of the first.

    The similarity is given the mean and the deviation that the scorer's ratio has in `trials`,
    with both classes weighing the same.
    """
    class_indices = trials.is_same_author.astype(int)
    weights = 1 / np.bincount(class_indices)[class_indices]
    means = np.average(trials.scores, axis=0, weights=weights)
    deviations = np.sqrt(np.average((trials.scores - means) ** 2, axis=0, weights=weights))
    scale = deviations[0] / (deviations[1] + 1e-6)
    return np.array([1, scale, means[0] - scale * means[1]]) / 2


def _fuse_scores(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Combine the two columns of `scores` [..., 2] with the `weights` of `_fit_fusion`."""
    max_gains = np.interp(scores[..., 0], (-0.5, 0), (0, _MAX_FUSION_GAIN))
    return np.minimum(scores @ weights[:2] + weights[2], scores[..., 0] + max_gains)


def _compute_bounds(trials: Trials) -> tuple[float, float]:
    """Return the log10 ratios that one misleading trial among so many would not refute.

    This follows the empirical lower and upper bounds of Vergeer et al. (2016), and counts authors
    and pairs of authors, because the trials of one author are not independent.
    """
    is_same_author = trials.is_same_author
    distinct_same_trials = np.unique(
        [trials.known_authors[is_same_author], trials.scores[is_same_author, 0]], axis=1
    )
    trial_counts = np.bincount(distinct_same_trials[0].astype(int))
    same_count = np.minimum(trial_counts, _MAX_TRIALS_PER_AUTHOR).sum()
    author_pairs = np.sort([trials.known_authors, trials.questioned_authors], axis=0)
    pair_count = np.unique(author_pairs[:, ~is_same_author], axis=1).shape[1]
    return -math.log10(same_count + 1), math.log10(pair_count + 1)


@dataclass(frozen=True)
class RatioCalibration:
    """A map from a case's scores to the reported log10 ratio.

    Attributes:
        fusion_weights: Of the two scores and of a constant, shape [3].
        slope: Of the linear map.
        offset: Of the linear map.
        bounds: The lowest and the highest log10 ratio that the trials can support.
        same_ratios: Unbounded log10 ratio of each same-author trial. Those within one work are
            lowered to what two works would give.
        different_ratios: That of each different-author trial.
        within_work_fraction: The fraction of `same_ratios` that were lowered.
        word_counts: The typical lengths of a trial's known and questioned sides.
    """

    fusion_weights: np.ndarray
    slope: float
    offset: float
    bounds: tuple[float, float]
    same_ratios: np.ndarray
    different_ratios: np.ndarray
    within_work_fraction: float
    word_counts: tuple[int, int]

    @classmethod
    def fit(cls, trials: Trials) -> "RatioCalibration":
        """Fit on `trials`, which must have both kinds.

        Two parts of one work are more alike than a real case is, so they do not steer the line.
        """
        is_same_author = trials.is_same_author
        is_realistic = ~trials.is_within_work
        author_count = len(np.unique(trials.known_authors[is_same_author & is_realistic]))
        fusion_weights = _fit_fusion(trials)
        scores = _fuse_scores(trials.scores, fusion_weights)
        slope, offset = _PRIOR_MEANS
        if author_count:
            slope, offset = _fit_line(
                scores[is_realistic], is_same_author[is_realistic], author_count
            )
        ratios = slope * scores + offset
        different_ratios = ratios[~is_same_author]
        if trials.is_within_work.any():
            lead = max(ratios[trials.is_within_work].mean() - different_ratios.mean(), 0)
            ratios[trials.is_within_work] -= (1 - _ACROSS_WORKS_FRACTION) * lead
        return cls(
            fusion_weights=fusion_weights,
            slope=float(slope),
            offset=float(offset),
            bounds=_compute_bounds(trials),
            same_ratios=ratios[is_same_author],
            different_ratios=different_ratios,
            within_work_fraction=float(trials.is_within_work[is_same_author].mean()),
            word_counts=trials.word_counts,
        )

    def fuse_scores(self, scores: np.ndarray) -> float:
        """Return one score for a row of `ReferenceModel.score_texts`."""
        return float(_fuse_scores(scores, self.fusion_weights))

    def calibrate_score(self, score: float) -> float:
        """Return the log10 ratio for a fused `score`, before `bounds` are applied."""
        return self.slope * score + self.offset

    @property
    def cllr(self) -> float:
        """The log-likelihood-ratio cost of the bounded ratios of the trials."""
        return metrics.compute_cllr(
            np.clip(self.same_ratios, *self.bounds), np.clip(self.different_ratios, *self.bounds)
        )
