"""A similarity that is learned from the reference itself, as a second opinion to the scorer's.

The scorer sees only statistics, so it cannot learn which n-grams vary between one author's texts
in this corpus. These cosines discount them, by within-class covariance normalization (Hatch,
Kajarekar and Stolcke 2006), and are z-scored against the reference's samples (S-norm).
"""

import math
from collections.abc import Collection

import numpy as np

from iliad_cls.data.corpus.examples import group_indices
from iliad_cls.model.open_set.vectors import ALL_VIEWS, SpanVectors

_FEATURE_COUNT = 1_200  # per view
_HALF_WEIGHT_RANK = 150  # An n-gram of this rank has half the variance weight of the commonest.
_MIN_RELIABILITY, _MAX_RELIABILITY = 0.2, 1.1
_SAMPLE_COUNT = 60  # Few authors give several samples each.
_FLOOR_FRACTION = 0.03  # of the variance of the commonest n-grams
_FLOOR_FEATURE_COUNT = 100


def _to_root_frequencies(spans: SpanVectors) -> np.ndarray:
    """Return shape [VIEW_COUNT, span_count, _FEATURE_COUNT]."""
    return np.sqrt(spans.get_view(ALL_VIEWS).frequencies[..., :_FEATURE_COUNT], order="C")


class CohortSamples:
    """Samples of the reference's authors, each with one half from either end of their text.

    Args:
        vectors: The reference's passages, in reading order.
        authors: Author of each, shape [passage_count].

    Attributes:
        authors: Of each sample, shape [sample_count].
        first_halves: Root frequencies, shape [VIEW_COUNT, sample_count, feature_count].
        second_halves: Same shape.
    """

    def __init__(self, vectors: SpanVectors, authors: np.ndarray) -> None:
        author_rows = [rows for rows in group_indices(authors) if len(rows) > 1]
        max_samples_per_author = math.ceil(_SAMPLE_COUNT / len(author_rows))
        first_rows: list[np.ndarray] = []
        second_rows: list[np.ndarray] = []
        for rows in author_rows:
            sample_count = min(len(rows) // 2, max_samples_per_author)
            first_half, second_half = np.array_split(rows, 2)
            first_rows += np.array_split(first_half, sample_count)
            second_rows += np.array_split(second_half, sample_count)

        def pool_rows(rows_by_sample: list[np.ndarray]) -> np.ndarray:
            lengths = [len(rows) for rows in rows_by_sample]
            sample_ids = np.repeat(np.arange(len(lengths)), lengths)
            spans = vectors.pool_groups(sample_ids, np.concatenate(rows_by_sample))
            return _to_root_frequencies(spans)

        self.authors = authors[[rows[0] for rows in first_rows]]
        self.first_halves = pool_rows(first_rows)
        self.second_halves = pool_rows(second_rows)


class CohortSimilarity:
    """Fitted on `samples`, without those of `excluded_authors`."""

    def __init__(self, samples: CohortSamples, excluded_authors: Collection[int]) -> None:
        is_kept = ~np.isin(samples.authors, list(excluded_authors))
        if is_kept.sum() < 2:
            is_kept[:] = True  # A variance needs two samples.
        first = samples.first_halves[:, is_kept]
        second = samples.second_halves[:, is_kept]
        whole = np.sqrt((first**2 + second**2) / 2)
        self._means = whole.mean(axis=1, keepdims=True)
        variances = whole.var(axis=1, keepdims=True)

        differences = first - second
        total_variances = first.var(axis=1, keepdims=True) + second.var(axis=1, keepdims=True)
        correlations = 1 - (differences**2).mean(axis=1, keepdims=True) / (total_variances + 1e-12)
        reliabilities = np.clip(correlations + _MIN_RELIABILITY, _MIN_RELIABILITY, _MAX_RELIABILITY)
        weights = reliabilities / (np.arange(_FEATURE_COUNT, dtype=np.float32) + _HALF_WEIGHT_RANK)
        head_variances = variances[..., :_FLOOR_FEATURE_COUNT].mean(axis=2, keepdims=True)
        floors = _FLOOR_FRACTION * head_variances + 1e-12
        self._scales = np.sqrt(weights / (variances + floors)) * (variances > 0)

        self._differences = differences * self._scales
        gram = self._differences @ self._differences.transpose(0, 2, 1)
        penalties = gram.diagonal(0, 1, 2).mean(axis=1)[:, None, None] + 1e-9
        self._inverses = np.linalg.inv(gram + penalties * np.eye(gram.shape[1], dtype=np.float32))
        self._cohort = self._project_frequencies(whole)

    def _project_frequencies(self, root_frequencies: np.ndarray) -> np.ndarray:
        """Scale, subtract the ridge fit on within-author differences, and normalize to length 1."""
        points = (root_frequencies - self._means) * self._scales
        coefficients = points @ self._differences.transpose(0, 2, 1) @ self._inverses
        points -= coefficients @ self._differences
        return points / np.sqrt(np.einsum("vtf,vtf->vt", points, points) + 1e-12)[..., None]

    def compare_spans(self, known: SpanVectors, questioned: SpanVectors) -> np.ndarray:
        """Return the z-score of each cosine, a mean over views, [known_count, questioned_count]."""
        known_points = self._project_frequencies(_to_root_frequencies(known))
        questioned_points = self._project_frequencies(_to_root_frequencies(questioned))
        cohort = self._cohort.transpose(0, 2, 1)
        known_cosines = (known_points @ cohort)[:, :, None]
        questioned_cosines = (questioned_points @ cohort)[:, None]
        means = (known_cosines.mean(axis=3) + questioned_cosines.mean(axis=3)) / 2
        deviations = (known_cosines.std(axis=3) + questioned_cosines.std(axis=3)) / 2
        cosines = known_points @ questioned_points.transpose(0, 2, 1)
        return ((cosines - means) / (deviations + 1e-6)).mean(axis=0)
