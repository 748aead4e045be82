"""Dividing a run of passages into segments by different authors.

Optimal partitioning proposes more boundaries than there are changes of author. Neighbouring
segments are then scored whole, and merged until every remaining boundary has enough evidence. Both
steps weigh the scorer's probabilities, the distance between the two sides' own n-grams, which also
separates two unknown authors, and whether a section starts at the boundary.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iliad_cls.inference.predictor import Predictor, Span, join_spans
from iliad_cls.model.open_set.counts import VIEW_NAMES
from iliad_cls.model.open_set.vectors import SpanVectors


class SegmentationConstants(NamedTuple):
    """The weights of the evidence. The benchmark suite `segment_constants` chooses them.

    Attributes:
        boundary_cost: The log-likelihood that a proposed boundary must gain.
        kernel_weight: The log-likelihood of a unit of kernel scatter, in proposals.
        distance_weight: Log-odds of a change for each unit of distance.
        neutral_distance: The distance that is no evidence either way.
        noise_distance: Added to that, times 1 / m + 1 / n for spans of m and n passages.
        min_distance_log_odds: Collaborators share a subject, so nearness counts for no less.
        min_change_log_odds: What a boundary needs in order to remain.
    """

    boundary_cost: float
    kernel_weight: float
    distance_weight: float
    neutral_distance: float
    noise_distance: float
    min_distance_log_odds: float
    min_change_log_odds: float


CONSTANTS = SegmentationConstants(
    boundary_cost=4,
    kernel_weight=10,
    distance_weight=30,
    neutral_distance=0.08,
    noise_distance=0.1,
    min_distance_log_odds=-1,
    min_change_log_odds=2.75,
)
_DISTANCE_VIEWS = [
    VIEW_NAMES.index(name) for name in ("characters", "bare_endings", "function", "endings")
]
_FULL_WEIGHT_TOKEN_COUNT = 600  # A shorter passage has less weight.
_MIN_RELATIVE_LIKELIHOOD = 0.03  # No one passage rules out an author.
_MAX_STATE_COUNT = 16  # authors who are considered for proposals, which bounds their cost
MIN_SEGMENT_TOKEN_COUNT = 500
_SHORT_RUN_PENALTY = 1e6  # outweighs any evidence
_MIN_PROPOSED_LOG_PRIOR = 1.0
_MIN_SAME_PROBABILITY = 0.003  # bounds the log-odds that the scorer contributes


class Run(NamedTuple):
    """Consecutive passages that are taken to be by one author."""

    start: int  # an index that identifies its beginning to the caller
    span: Span
    log_prior: float  # of a change of author at its beginning, against an average boundary


def compute_emissions(
    joint: np.ndarray, token_counts: np.ndarray, stranger_prior: float
) -> np.ndarray:
    """Return tempered log-likelihoods of the likeliest outcomes, [passage_count, state_count].

    Args:
        joint: Each passage's `OpenSetPrediction.joint`, shape [passage_count, author_count + 1].
        token_counts: Shape [passage_count].
        stranger_prior: The prior within `joint`, which is divided out.
    """
    author_count = joint.shape[1] - 1
    author_priors = np.full(author_count, (1 - stranger_prior) / author_count)
    likelihoods = joint / np.append(author_priors, stranger_prior or 1)
    likelihoods /= likelihoods.max(axis=1, keepdims=True)
    states = np.argsort(-likelihoods.sum(axis=0), kind="stable")[:_MAX_STATE_COUNT]
    weights = np.sqrt(np.minimum(token_counts / _FULL_WEIGHT_TOKEN_COUNT, 1))
    return np.log(likelihoods[:, states] + _MIN_RELATIVE_LIKELIHOOD) * weights[:, None]


def _get_points(vector: SpanVectors) -> np.ndarray:
    """Return the mean of a span's passages as unit vectors, shape [feature_count]."""
    views = [vector.get_view(index).points[0] for index in _DISTANCE_VIEWS]
    return np.concatenate(views) / np.float32(np.sqrt(len(views)))


def compute_kernel(spans: Sequence[Span]) -> np.ndarray:
    """Return the inner products of the spans' means, or zeros; [span_count, span_count]."""
    points = [_get_points(span.vector) for span in spans if span.vector]
    if len(points) < len(spans):
        return np.zeros((len(spans), len(spans)))
    matrix = np.array(points)
    return matrix @ matrix.T


def find_optimal_partition(
    emissions: np.ndarray, kernel: np.ndarray, log_priors: np.ndarray
) -> list[int]:
    """Return the first passage of each segment in the partition of the highest score.

    A segment scores the sum of its `emissions` in its best state, plus a multiple of the sum of
    the centered `kernel` over its pairs of passages, divided by its length. See Jackson et al.
    (2005) for optimal partitioning, and Arlot, Celisse and Harchaoui (2019) for the kernel term.

    Args:
        emissions: Shape [passage_count, state_count].
        kernel: Shape [passage_count, passage_count].
        log_priors: Of a change at the start of each passage, shape [passage_count].
    """
    passage_count = len(emissions)
    if passage_count == 1:
        return [0]
    centered_kernel = kernel - np.median(np.diagonal(kernel, 1))
    emission_sums = np.vstack([np.zeros(emissions.shape[1]), emissions.cumsum(axis=0)])
    start_scores = log_priors - CONSTANTS.boundary_cost
    pair_sums = np.zeros(passage_count)  # within the segment from each start to `end`
    best_starts = [0]
    for end in range(1, passage_count + 1):
        last = end - 1
        pair_sums[:last] += 2 * centered_kernel[last, :last][::-1].cumsum()[::-1]
        scores = start_scores[:end] + (emission_sums[end] - emission_sums[:end]).max(axis=1)
        scores += CONSTANTS.kernel_weight * pair_sums[:end] / np.arange(end, 0, -1)
        best_starts.append(int(scores.argmax()))
        if end < passage_count:
            start_scores[end] += scores.max()
    starts = [best_starts[-1]]
    while starts[-1]:
        starts.append(best_starts[starts[-1]])
    return starts[::-1]


def propose_boundaries(
    emissions: np.ndarray, kernel: np.ndarray, log_priors: np.ndarray
) -> list[int]:
    """Return `find_optimal_partition`, divided further where a major section starts."""
    section_starts = np.flatnonzero(log_priors >= _MIN_PROPOSED_LOG_PRIOR).tolist()
    return sorted({*find_optimal_partition(emissions, kernel, log_priors), *section_starts})


def estimate_distance(products: np.ndarray, passage_counts: np.ndarray) -> float:
    """Return the squared distance between two spans' means, over the variance of a passage.

    For n unit vectors with the mean m, (n |m|^2 - 1) / (n - 1) is an unbiased estimate of the
    squared norm of their expectation. So this is the unbiased maximum mean discrepancy of
    Gretton et al. (2012) with a linear kernel. It is 0 if either span is a single passage.

    Args:
        products: The inner products of the two means, shape [2, 2].
        passage_counts: Shape [2].
    """
    if passage_counts.min() < 2:
        return 0.0
    squared_norm = np.mean((passage_counts * products.diagonal() - 1) / (passage_counts - 1))
    return float(2 * (squared_norm - products[0, 1]) / max(1 - squared_norm, 0.01))


def compute_change_log_odds(
    joints: np.ndarray, *, products: np.ndarray, passage_counts: np.ndarray, log_prior: float
) -> float:
    """Return the evidence that two adjacent spans are by different authors.

    Two unknown authors count as one only as far as they resemble the same candidates, by the
    Bhattacharyya coefficient of the two spans' probabilities among the known authors.

    Args:
        joints: Their `OpenSetPrediction.joint`, shape [2, author_count + 1].
        products: Their `compute_kernel`, shape [2, 2].
        passage_counts: Shape [2].
        log_prior: Of a change at their boundary.
    """
    agreements = joints[0] * joints[1]
    resemblance = np.sqrt(agreements[:-1] / joints[:, :-1].sum(axis=1).prod()).sum()
    same = agreements[:-1].sum() + resemblance * agreements[-1]
    scorer_log_odds = np.log((1 - same + _MIN_SAME_PROBABILITY) / (same + _MIN_SAME_PROBABILITY))
    distance = estimate_distance(products, passage_counts)
    noise = CONSTANTS.noise_distance * np.sum(1 / passage_counts)
    distance_log_odds = CONSTANTS.distance_weight * (distance - CONSTANTS.neutral_distance - noise)
    distance_log_odds = max(distance_log_odds, CONSTANTS.min_distance_log_odds)
    return float(scorer_log_odds + distance_log_odds + log_prior)


def _score_boundary(first: Run, second: Run, joints: np.ndarray) -> float:
    """Return `compute_change_log_odds`, lowered so that a run that is too short is merged first."""
    spans = (first.span, second.span)
    passage_counts = [span.vector.passage_counts[0] if span.vector else 1 for span in spans]
    log_odds = compute_change_log_odds(
        joints,
        products=compute_kernel(spans),
        passage_counts=np.array(passage_counts),
        log_prior=second.log_prior,
    )
    is_short = min(span.token_count for span in spans) < MIN_SEGMENT_TOKEN_COUNT
    return log_odds - _SHORT_RUN_PENALTY if is_short else log_odds


def select_merged_boundaries(log_odds: np.ndarray) -> np.ndarray:
    """Return the indices of the local minima of `log_odds` that are too low. None are adjacent."""
    padded = np.pad(log_odds, 1, constant_values=np.inf)
    is_minimum = (log_odds < padded[:-2]) & (log_odds <= padded[2:])
    return np.flatnonzero(is_minimum & (log_odds < CONSTANTS.min_change_log_odds))


def merge_runs(predictor: Predictor, runs: Sequence[Run]) -> list[Run]:
    """Merge neighbours that may share an author, in rounds of one call of the scorer each."""
    runs = list(runs)
    if len(runs) == 1:
        return runs
    joints = predictor.predict_spans([run.span for run in runs]).joint
    while len(runs) > 1:
        log_odds = [
            _score_boundary(first, second, joints[index : index + 2])
            for index, (first, second) in enumerate(itertools.pairwise(runs))
        ]
        indices = select_merged_boundaries(np.array(log_odds))
        if not len(indices):
            break
        for index in indices:
            span = join_spans([runs[index].span, runs[index + 1].span])
            runs[index] = runs[index]._replace(span=span)
        if len(runs) > 2:
            joints[indices] = predictor.predict_spans([runs[index].span for index in indices]).joint
        joints = np.delete(joints, indices + 1, axis=0)
        absorbed_indices = set((indices + 1).tolist())
        runs = [run for index, run in enumerate(runs) if index not in absorbed_indices]
    return runs


def find_segments(
    predictor: Predictor, spans: Sequence[Span], joint: np.ndarray, log_priors: np.ndarray
) -> list[Run]:
    """Return the segments of the passages `spans`, each with the index of its first passage.

    Args:
        predictor: Scores the proposed segments.
        spans: Consecutive passages.
        joint: Their `OpenSetPrediction.joint`, shape [passage_count, author_count + 1].
        log_priors: Of a change at the start of each, shape [passage_count].
    """
    token_counts = np.array([span.token_count for span in spans])
    emissions = compute_emissions(joint, token_counts, predictor.stranger_prior)
    starts = propose_boundaries(emissions, compute_kernel(spans), log_priors)
    runs = [
        Run(start, join_spans(spans[start:end]), float(log_priors[start]))
        for start, end in itertools.pairwise([*starts, len(spans)])
    ]
    return merge_runs(predictor, runs)
