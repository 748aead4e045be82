"""What the open-set model learns from known texts: a ridge regression and centroids per view."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus.examples import compute_balanced_weights, factorize_keys, group_indices
from iliad_cls.model import ridge
from iliad_cls.model.open_set.similarity import (
    HELLINGER,
    MEASURE_COUNT,
    Centroids,
    compute_hellinger_similarities,
    compute_similarities,
)
from iliad_cls.model.open_set.vectors import (
    ALL_VIEWS,
    SUMMARY_COUNT,
    VIEW_COUNT,
    SpanVectors,
    ViewVectors,
    build_mean_operator,
    join_columns,
)

_RIDGE_PENALTY = 0.3
# Views are fitted together while passages times views stay below this, which bounds the memory.
_MAX_STACKED_ROW_COUNT = 400
# Per author and view; `_compute_author_statistics` lists them.
AUTHOR_STATISTIC_COUNT = MEASURE_COUNT + SUMMARY_COUNT + 7


class PassageLabels:
    """The author and the work of each known passage, and the units in which they are held out.

    A unit is a work or, for an author with one work, a half of it.

    Args:
        authors: Author of each passage, counting up from 0, shape [passage_count].
        works: Work of each passage, shape [passage_count].
        is_joint: Whether the authors are candidates in one problem. Otherwise each is fitted and
            scored as if they were the only one.

    Attributes:
        authors: As given.
        has_rivals: Whether a candidate is compared with others.
        weights: Passage weights under which all authors count equally, shape [passage_count].
        work_counts: Shape [author_count].
        units: Unit of each passage, shape [passage_count].
        unit_authors: Shape [unit_count].
        unit_counts: Shape [author_count].
        unit_batches: For each size of unit, those units and their passages, [unit_count, size].
        author_means: Sparse matrix [author_count, unit_count] that averages each author's units.
    """

    def __init__(self, authors: np.ndarray, works: np.ndarray, *, is_joint: bool = True) -> None:
        works = factorize_keys(zip(authors.tolist(), works.tolist(), strict=True))
        self.authors = authors
        self.has_rivals = is_joint and bool(authors.any())
        self.weights = compute_balanced_weights(authors, works)
        if not self.has_rivals:  # Each author's weights have the mean 1.
            self.weights *= (np.bincount(authors) / np.bincount(authors, self.weights))[authors]
        self.work_counts = np.bincount(authors[np.unique(works, return_index=True)[1]])
        halves = np.zeros(len(authors), np.int64)
        for author, passage_indices in enumerate(group_indices(authors)):
            if self.work_counts[author] == 1:
                halves[passage_indices[len(passage_indices) // 2 :]] = 1
        self.units = factorize_keys(zip(works.tolist(), halves.tolist(), strict=True))
        self.unit_authors = authors[np.unique(self.units, return_index=True)[1]]
        self.unit_counts = np.bincount(self.unit_authors)
        rows_by_unit = group_indices(self.units)
        self.unit_batches = [
            (units, np.array([rows_by_unit[unit] for unit in units]))
            for units in group_indices(np.bincount(self.units))
        ]
        self.author_means = build_mean_operator(self.unit_authors, np.ones(len(self.unit_authors)))


def _pool_units(vectors: SpanVectors, labels: PassageLabels) -> tuple[SpanVectors, SpanVectors]:
    """Return the mean of each unit, and each author's unweighted mean over their units."""
    units = vectors.pool_groups(labels.units)
    authors = SpanVectors(
        labels.author_means @ units.values,
        np.bincount(labels.unit_authors, units.token_counts),
        np.bincount(labels.unit_authors, units.passage_counts),
    )
    return units, authors


def to_centroids(view: ViewVectors) -> Centroids:
    """Return the spans of `view` in the form that `compute_similarities` takes."""
    return Centroids(view.points, np.sqrt(view.frequencies))


def _compute_mutual_similarities(authors: Centroids) -> np.ndarray:
    """Return each view's mean Hellinger similarity between two of `authors`; 0 for one author."""
    roots = authors.root_frequencies
    similarities = compute_hellinger_similarities(roots, roots)
    author_count = roots.shape[1]
    pair_sums = similarities.sum(axis=(1, 2)) - similarities.trace(axis1=1, axis2=2)
    return pair_sums / max(author_count * (author_count - 1), 1)


@dataclass
class ReferenceProfiles:
    """The authors of a reference corpus, who are compared with a text but never named.

    Attributes:
        points: Shape [VIEW_COUNT, reference_author_count, FEATURE_COUNT].
        root_frequencies: Same shape.
        mutual_similarities: Their mean Hellinger similarity to each other, shape [VIEW_COUNT].
        edition_rates: Their mean, shape [EDITION_RATE_COUNT].
        token_counts: Shape [reference_author_count].
    """

    points: np.ndarray
    root_frequencies: np.ndarray
    mutual_similarities: np.ndarray
    edition_rates: np.ndarray
    token_counts: np.ndarray

    @cached_property
    def centroids(self) -> Centroids:
        """The authors in all views."""
        return Centroids(self.points, self.root_frequencies)


@dataclass
class Background:
    """A reference corpus, prepared once for any number of candidates.

    Attributes:
        profiles: Its authors.
        points: Its passages, shape [VIEW_COUNT, passage_count, FEATURE_COUNT].
        inverses: Inverse of their ridge system, shape [VIEW_COUNT, passage_count, passage_count].
    """

    profiles: ReferenceProfiles
    points: np.ndarray
    inverses: np.ndarray

    @classmethod
    def fit(cls, vectors: SpanVectors, labels: PassageLabels) -> "Background":
        """Prepare the reference passages `vectors`."""
        authors = _pool_units(vectors, labels)[1]
        centroids = to_centroids(authors.get_view(ALL_VIEWS))
        profiles = ReferenceProfiles(
            points=np.ascontiguousarray(centroids.points),
            root_frequencies=np.ascontiguousarray(centroids.root_frequencies),
            mutual_similarities=_compute_mutual_similarities(centroids),
            edition_rates=authors.edition_rates.mean(axis=0),
            token_counts=authors.token_counts,
        )
        points = np.ascontiguousarray(vectors.get_view(ALL_VIEWS).points)
        systems = ridge.build_ridge_system(points @ points.mT, labels.weights, _RIDGE_PENALTY)
        return cls(profiles, points, ridge.invert_ridge_system(systems))


class _RidgeFit(NamedTuple):
    weights: np.ndarray  # [view_count, author_count, FEATURE_COUNT]
    biases: np.ndarray  # [view_count, author_count]
    held_out_scores: np.ndarray  # [view_count, unit_count, author_count]


def _fit_ridge(
    points: np.ndarray, labels: PassageLabels, background: Background | None, views: slice
) -> _RidgeFit:
    """Fit a one-hot ridge regression per view, and score each unit as if it had been left out.

    Background passages have the target 0 for every author. They enter through the Schur
    complement S = K_cc - K_cb inv(K_bb) K_bc of the ridge system, so their inverse is reused.
    With A = inv(S) and dual coefficients a = A y, the held-out scores of unit u are
    y_u - inv(A_uu) a_u (An, Liu and Venkatesh 2007). For authors without rivals, S is block
    diagonal.

    Args:
        points: The candidates' passages, shape [view_count, passage_count, FEATURE_COUNT].
        labels: Their authors and units.
        background: The reference, if there is one.
        views: The views of `background` that match `points`.
    """
    author_count = len(labels.unit_counts)
    one_hot = np.eye(author_count, dtype=np.float32)
    systems = ridge.build_ridge_system(points @ points.mT, labels.weights, _RIDGE_PENALTY)
    if background:
        cross_kernels = background.points[views] @ points.mT + 1
        projections = background.inverses[views] @ cross_kernels
        systems -= cross_kernels.mT @ projections
    if not labels.has_rivals:
        systems *= labels.authors[:, None] == labels.authors
    inverses = ridge.invert_ridge_system(systems)
    coefficients = inverses @ one_hot[labels.authors]
    weights = coefficients.mT @ points
    biases = coefficients.sum(axis=1)
    if background:
        background_coefficients = -projections @ coefficients
        weights += background_coefficients.mT @ background.points[views]
        biases += background_coefficients.sum(axis=1)

    held_out_scores = np.tile(one_hot[labels.unit_authors], (len(points), 1, 1))
    for units, rows in labels.unit_batches:
        unit_inverses = inverses[:, rows[:, :, None], rows[:, None]]
        mean_weights = np.full(rows.shape[1], 1 / rows.shape[1], np.float32)
        residual_weights = np.linalg.solve(unit_inverses, mean_weights)
        held_out_scores[:, units] -= np.einsum(
            "vur,vura->vua", residual_weights, coefficients[:, rows]
        )
    # A text by no one in particular then scores about 0, however many authors there are.
    class_count = author_count if labels.has_rivals else 1
    class_count += len(background.profiles.token_counts) if background else 0
    return _RidgeFit(weights, biases - 1 / class_count, held_out_scores - 1 / class_count)


def _compute_consistency(
    units: ViewVectors, authors: ViewVectors, labels: PassageLabels, held_out_scores: np.ndarray
) -> np.ndarray:
    """Return the mean ridge score and similarities of an author's units to their other units.

    Returns:
        Shape [view_count, author_count, 1 + MEASURE_COUNT].
    """
    unit_authors = labels.unit_authors
    unit_counts = labels.unit_counts[unit_authors, None].astype(np.float32)
    other_counts = np.maximum(unit_counts - 1, 1)

    def sum_other_units(author_means: np.ndarray, unit_means: np.ndarray) -> np.ndarray:
        sums = author_means[:, unit_authors]
        sums *= unit_counts
        sums -= unit_means
        return sums

    other_points = sum_other_units(authors.points, units.points)
    other_points /= other_counts
    other_frequencies = sum_other_units(authors.frequencies, units.frequencies)
    other_frequencies *= other_frequencies >= 1e-8  # The subtraction leaves rounding errors.
    other_frequencies /= other_counts
    other_units = Centroids(other_points, np.sqrt(other_frequencies))
    parts = [
        held_out_scores[:, np.arange(len(unit_authors)), unit_authors, None],
        compute_similarities(to_centroids(units), other_units, paired=True),
    ]
    unit_statistics = np.concatenate(parts, axis=-1)
    unit_statistics *= unit_counts > 1  # An author's only unit has nothing to be compared with.
    return labels.author_means.toarray() @ unit_statistics


def _compute_author_statistics(
    units: ViewVectors, authors: ViewVectors, labels: PassageLabels, held_out_scores: np.ndarray
) -> np.ndarray:
    """Describe how consistent and how distinct each author is.

    Returns:
        Shape [view_count, author_count, AUTHOR_STATISTIC_COUNT].
    """
    consistency = _compute_consistency(units, authors, labels, held_out_scores)
    corpus_consistency = consistency[..., [0, 1 + HELLINGER]]
    centroids = to_centroids(authors)
    rival_statistics = np.zeros(2)
    if labels.has_rivals:
        corpus_consistency = corpus_consistency.mean(axis=1, keepdims=True)
        is_rival = ~np.eye(len(labels.unit_counts), dtype=bool)
        impostor_scores = held_out_scores.max(
            axis=1, where=is_rival[labels.unit_authors], initial=-np.inf
        )
        roots = centroids.root_frequencies
        nearest_similarities = compute_hellinger_similarities(roots, roots).max(
            axis=1, where=is_rival, initial=-np.inf
        )
        rival_statistics = np.stack([impostor_scores, nearest_similarities], axis=-1)
    parts = [consistency, corpus_consistency, rival_statistics, centroids.norms, authors.summaries]
    return join_columns(parts, consistency.shape[:2])


@dataclass
class CandidateProfiles:
    """The candidate authors.

    Attributes:
        ridge_weights: Shape [VIEW_COUNT, author_count, FEATURE_COUNT].
        ridge_biases: Shape [VIEW_COUNT, author_count].
        points: Their centroids, shape [VIEW_COUNT, author_count, FEATURE_COUNT].
        root_frequencies: Same shape.
        statistics: Shape [VIEW_COUNT, author_count, AUTHOR_STATISTIC_COUNT]. The last
            SUMMARY_COUNT columns are the means of their passages' summaries.
        edition_rates: Shape [author_count, EDITION_RATE_COUNT].
        sizes: Each one's tokens, passages and works, shape [author_count, 3].
        has_rivals: As in `PassageLabels`.
    """

    ridge_weights: np.ndarray
    ridge_biases: np.ndarray
    points: np.ndarray
    root_frequencies: np.ndarray
    statistics: np.ndarray
    edition_rates: np.ndarray
    sizes: np.ndarray
    has_rivals: bool

    @classmethod
    def fit(
        cls, vectors: SpanVectors, labels: PassageLabels, background: Background | None = None
    ) -> "CandidateProfiles":
        """Fit on the candidates' passages `vectors`, against each other and any `background`."""
        units, authors = _pool_units(vectors, labels)
        step = max(_MAX_STACKED_ROW_COUNT // len(labels.authors), 1)
        parts = []
        for start in range(0, VIEW_COUNT, step):
            views = slice(start, start + step)
            fit = _fit_ridge(vectors.get_view(views).points, labels, background, views)
            statistics = _compute_author_statistics(
                units.get_view(views), authors.get_view(views), labels, fit.held_out_scores
            )
            parts.append((fit.weights, fit.biases, statistics))
        weights, biases, statistics = map(np.concatenate, zip(*parts, strict=True))
        centroids = to_centroids(authors.get_view(ALL_VIEWS))
        return cls(
            ridge_weights=weights,
            ridge_biases=biases,
            points=np.ascontiguousarray(centroids.points),
            root_frequencies=np.ascontiguousarray(centroids.root_frequencies),
            statistics=statistics,
            edition_rates=authors.edition_rates.copy(),
            sizes=np.column_stack(
                [authors.token_counts, authors.passage_counts, labels.work_counts]
            ),
            has_rivals=labels.has_rivals,
        )

    @property
    def work_counts(self) -> np.ndarray:
        """Shape [author_count]."""
        return self.sizes[:, 2]

    @cached_property
    def centroids(self) -> Centroids:
        """The candidates in all views."""
        return Centroids(self.points, self.root_frequencies)
