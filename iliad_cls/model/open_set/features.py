"""The scorer's inputs for each pair of a text and a candidate.

They are statistics only, never a word, so a scorer carries over to other languages. Their order is
part of the saved format, because a model stores its scorer's weights.
"""

import numpy as np

from iliad_cls.model.open_set.profiles import CandidateProfiles, ReferenceProfiles, to_centroids
from iliad_cls.model.open_set.similarity import HELLINGER, Centroids, compute_similarities
from iliad_cls.model.open_set.vectors import (
    ALL_VIEWS,
    SUMMARY_COUNT,
    VIEW_COUNT,
    SpanVectors,
    join_columns,
)

_REFERENCE_FEATURE_COUNT = 11
_VIEW_FEATURE_COUNT = 41
_CORPUS_FEATURE_COUNT = 40
INPUT_COUNT = (VIEW_COUNT + 1) * _VIEW_FEATURE_COUNT + _CORPUS_FEATURE_COUNT
MEAN_RIDGE_SCORE_INDEX = VIEW_COUNT * _VIEW_FEATURE_COUNT
# Means over the views of a candidate's Hellinger similarity to their own held-out works, and to
# the nearest rival.
OWN_SIMILARITY_INDEX = MEAN_RIDGE_SCORE_INDEX + 13
RIVAL_SIMILARITY_INDEX = MEAN_RIDGE_SCORE_INDEX + 18
_MAX_TOKEN_COUNT = 30_000  # Longer texts are treated as this long.
# An edition rate is the logarithm of (count + 1) / (tokens + 100): a short text may have no hyphen.
_RATE_SMOOTHING_TOKENS = 100


def _compute_leads(similarities: np.ndarray) -> np.ndarray:
    """Subtract the best other author's value from `similarities` [..., author_count, n]."""
    two_best = np.partition(similarities, -2, axis=-2)
    second, best = two_best[..., -2:-1, :], two_best[..., -1:, :]
    return similarities - np.where(similarities >= best, second, best)


def _compute_reference_features(
    similarities: np.ndarray, texts: Centroids, authors: Centroids, others: Centroids
) -> list[np.ndarray]:
    """Compare the `similarities` of `texts` and `authors` with theirs to the reference `others`.

    The z-scores are a symmetric score normalization (S-norm), as in speaker verification.
    """
    text_to_others = compute_similarities(texts, others)[:, :, None]
    author_to_others = compute_similarities(authors, others)[:, None]
    text_means = text_to_others.mean(axis=-2)
    author_means = author_to_others.mean(axis=-2)
    deviations = (text_to_others.std(axis=-2) + author_to_others.std(axis=-2)) / 2
    z_scores = (similarities - (text_means + author_means) / 2) / (deviations + 0.01)
    return [
        np.arcsinh(z_scores / 3),
        similarities - text_to_others.max(axis=-2),
        text_means[..., HELLINGER, None],
        author_means[..., HELLINGER, None],
    ]


def _compute_view_features(
    spans: SpanVectors, candidates: CandidateProfiles, reference: ReferenceProfiles | None
) -> np.ndarray:
    """Return the features of each view, shape [VIEW_COUNT, span_count, author_count, width]."""
    views = spans.get_view(ALL_VIEWS)
    texts = to_centroids(views)
    similarities = compute_similarities(texts, candidates.centroids)
    ridge_scores = views.points @ candidates.ridge_weights.mT + candidates.ridge_biases[:, None]
    pair_features = np.concatenate([ridge_scores[..., None], similarities], axis=-1)

    norms = texts.norms[:, :, None]
    # The mean cosine between two passages of the span: how far they depart in one direction.
    passage_counts = spans.passage_counts[:, None, None]
    coherence = (norms[..., :1] ** 2 * passage_counts - 1) / np.maximum(passage_counts - 1, 1)
    statistics = candidates.statistics[:, None]
    author_summaries = statistics[..., -SUMMARY_COUNT:] + 0.01
    text_summaries = views.summaries[:, :, None] + 0.01
    leads = np.zeros(pair_features.shape[-1])
    typical_summaries = author_summaries
    if candidates.has_rivals:
        leads = _compute_leads(pair_features)
        typical_summaries = author_summaries.mean(axis=-2, keepdims=True)
    parts = [
        pair_features,
        leads,
        statistics[..., :-SUMMARY_COUNT],
        norms,
        coherence,
        np.log(text_summaries / author_summaries),
        np.log(author_summaries / typical_summaries),
    ]
    if reference:
        parts += _compute_reference_features(
            similarities, texts, candidates.centroids, reference.centroids
        )
        parts.append(reference.mutual_similarities[:, None, None, None])
    else:
        parts.append(np.zeros(_REFERENCE_FEATURE_COUNT))
    return join_columns(parts, ridge_scores.shape)


def _smooth_log_rates(rates: np.ndarray, token_counts: np.ndarray) -> np.ndarray:
    """Return the smoothed logarithms of `rates` [row_count, n], for texts of `token_counts`."""
    token_counts = np.minimum(token_counts, 2_000)[:, None]
    return np.log((rates * token_counts + 1) / (token_counts + _RATE_SMOOTHING_TOKENS))


def _compute_edition_features(
    spans: SpanVectors, candidates: CandidateProfiles, reference: ReferenceProfiles | None
) -> list[np.ndarray]:
    """Show where case or punctuation differ between the text, a candidate and the others."""
    text_rates = _smooth_log_rates(spans.edition_rates, spans.token_counts)[:, None]
    author_rates = _smooth_log_rates(candidates.edition_rates, candidates.sizes[:, 0])
    typical_rates = np.median(author_rates, axis=0) if candidates.has_rivals else author_rates
    reference_gaps = np.zeros_like(author_rates)
    if reference:
        token_count = reference.token_counts.sum(keepdims=True)
        reference_rates = _smooth_log_rates(reference.edition_rates[None], token_count)
        reference_gaps = author_rates - reference_rates
    return [
        np.abs(text_rates - author_rates),
        np.abs(author_rates - typical_rates),
        np.abs(reference_gaps),
        spans.edition_rates[:, None] == 0,
        candidates.edition_rates == 0,
        spans.edition_rates[:, None, :1] > 1,  # all in capitals
    ]


def _compute_size_features(
    spans: SpanVectors, candidates: CandidateProfiles, reference: ReferenceProfiles | None
) -> list[np.ndarray]:
    """Describe how much text there is on each side."""
    token_counts = np.clip(spans.token_counts, 1, _MAX_TOKEN_COUNT)
    text_sizes = np.column_stack(
        [
            np.log(token_counts),
            300 / (token_counts + 300),
            np.log(np.maximum(spans.token_counts / spans.passage_counts, 1)),
        ]
    )
    author_sizes = np.column_stack(
        [
            np.log(np.maximum(candidates.sizes, 1)),
            1 / candidates.work_counts,
            candidates.sizes[:, 1] == 1,
        ]
    )
    author_count = len(author_sizes) if candidates.has_rivals else 1
    corpus_sizes = [np.log(author_count), 1 / author_count, author_count == 1]
    reference_sizes = [0.0, 0.0, 0.0]
    if reference:
        log_token_count = np.log(reference.token_counts.mean() + 1)
        reference_sizes = [1.0, np.log(len(reference.token_counts)), log_token_count]
    return [
        text_sizes[:, None],
        author_sizes,
        author_sizes.mean(axis=0) if candidates.has_rivals else author_sizes,
        np.array([*corpus_sizes, *reference_sizes]),
    ]


def compute_features(
    spans: SpanVectors, candidates: CandidateProfiles, reference: ReferenceProfiles | None = None
) -> np.ndarray:
    """Describe each of `spans` against each of `candidates`.

    Returns:
        Shape [span_count, author_count, input_count]: each view's features, their mean over the
        views, and then the edition and size features.
    """
    by_view = _compute_view_features(spans, candidates, reference)
    parts = [
        *by_view,
        by_view.mean(axis=0),
        *_compute_edition_features(spans, candidates, reference),
        *_compute_size_features(spans, candidates, reference),
    ]
    return join_columns(parts, by_view.shape[1:3])


def compute_isolation(features: np.ndarray) -> np.ndarray:
    """Return how much closer each candidate is to their own works than to the nearest rival.

    The gap is the log ratio of two squared Hellinger distances. It is wide for the only candidate
    in a genre or an edition, but also where all authors are distinctive. So it counts only as far
    as the candidate is further from a rival than the median candidate is; few candidates cannot
    show that, so at least gap / rival_count counts. The result is never negative.

    Args:
        features: From `compute_features`, shape [span_count, author_count, INPUT_COUNT].

    Returns:
        Shape [span_count, author_count].
    """
    rival_count = features.shape[1] - 1
    rival_similarities = features[..., RIVAL_SIMILARITY_INDEX]
    if not rival_count:
        return np.zeros_like(rival_similarities)
    gaps = np.maximum(features[..., OWN_SIMILARITY_INDEX] - rival_similarities, 0)
    excess_distances = np.median(rival_similarities, axis=1, keepdims=True) - rival_similarities
    return np.clip(excess_distances, gaps / rival_count, gaps)
