"""From the scorer's likelihood ratios and the ensemble's probabilities to a verdict."""

from typing import Literal, NamedTuple

import numpy as np

from iliad_cls.common.errors import UserError

Verdict = Literal["attributed", "unknown", "uncertain", "mixed"]

DEFAULT_STRANGER_PRIOR = 0.3
DEFAULT_THRESHOLD = 0.9
MIN_TOKEN_COUNT = 80  # A shorter text is no evidence for or against a stranger.
MAX_LOG_RATIO = 6.0  # The scorer's training episodes cannot vouch for more than 400 to 1.
_MIN_PROBABILITY = 1e-300


class OpenSetPrediction(NamedTuple):
    """A distribution over the known authors and a stranger, for one text or for a row of each.

    Attributes:
        probabilities: Given that a known author wrote the text, shape [..., author_count].
        stranger: The probability that none of them did, shape [...].
    """

    probabilities: np.ndarray
    stranger: np.ndarray

    @classmethod
    def from_joint(cls, joint: np.ndarray) -> "OpenSetPrediction":
        """Invert `joint`."""
        known = joint[..., :-1]
        return cls(known / known.sum(axis=-1, keepdims=True), joint[..., -1])

    @property
    def joint(self) -> np.ndarray:
        """The probability of each author and, last, of a stranger, [..., author_count + 1]."""
        stranger = np.asarray(self.stranger)[..., None]
        return np.concatenate([self.probabilities * (1 - stranger), stranger], axis=-1)

    @property
    def confidence(self) -> np.ndarray:
        """The probability that the likeliest known author wrote the text, shape [...]."""
        return self.probabilities.max(axis=-1) * (1 - self.stranger)

    def select_row(self, index: int) -> "OpenSetPrediction":
        """Return the prediction for one text."""
        return OpenSetPrediction(self.probabilities[index], self.stranger[index])


class OpenSetCalibration(NamedTuple):
    """How a model's corpus modifies what the pretrained scorer says.

    Attributes:
        ensemble_weight: From 0 to 1: the ensemble's part in `probabilities`, against the scorer's.
        shrinkage: From 0 to 1: the factor on log likelihood ratios in favour of a known author.
    """

    ensemble_weight: float = 1.0
    shrinkage: float = 1.0

    def combine_evidence(
        self, log_ratios: np.ndarray, ensemble_probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pool the scorer with the ensemble.

        `probabilities` p are the weighted geometric mean of the ensemble's and the scorer's, q.
        The likelihood ratio of "a known author" is the mean of the candidates' ratios, times the
        overlap sum(min(p, q)). So an author whom only the ensemble favours gets no more confidence
        than the scorer gives to that author.

        Args:
            log_ratios: From the scorer, shape [text_count, author_count]. An author with -inf is
                not a candidate.
            ensemble_probabilities: Same shape.

        Returns:
            p, shape [text_count, author_count], and the log likelihood ratio of a known author
            against a stranger, shape [text_count].
        """
        is_candidate = np.isfinite(log_ratios)
        log_totals = np.logaddexp.reduce(log_ratios, axis=1)
        scorer_probabilities = np.exp(log_ratios - log_totals[:, None])
        pooled = np.maximum(ensemble_probabilities, _MIN_PROBABILITY) ** self.ensemble_weight
        pooled *= scorer_probabilities ** (1 - self.ensemble_weight) * is_candidate
        pooled /= pooled.sum(axis=1, keepdims=True)
        overlaps = np.minimum(pooled, scorer_probabilities).sum(axis=1)
        known_log_ratios = log_totals + np.log(overlaps / is_candidate.sum(axis=1))
        known_log_ratios = np.clip(known_log_ratios, -MAX_LOG_RATIO, MAX_LOG_RATIO)
        return pooled, np.minimum(known_log_ratios, self.shrinkage * known_log_ratios)


def compute_stranger_probabilities(known_log_ratios: np.ndarray, prior: float) -> np.ndarray:
    """Apply Bayes' rule to the log likelihood ratios of a known author against a stranger."""
    return prior / (prior + (1 - prior) * np.exp(known_log_ratios))


def choose_verdict(prediction: OpenSetPrediction, threshold: float) -> Verdict:
    """Return the verdict on one text that is by a single author."""
    if prediction.confidence >= threshold:
        return "attributed"
    return "unknown" if prediction.stranger >= threshold else "uncertain"


def validate_decision_options(stranger_prior: float, threshold: float) -> None:
    """Raise `UserError` unless both are probabilities that a decision can use."""
    if not (isinstance(stranger_prior, int | float) and 0 <= stranger_prior < 1):
        raise UserError(
            f"Invalid stranger prior {stranger_prior!r}: expected a number from 0 to below 1."
        )
    if not (isinstance(threshold, int | float) and 0 < threshold <= 1):
        raise UserError(
            f"Invalid threshold {threshold!r}: expected a probability above 0, such as 0.9."
        )
