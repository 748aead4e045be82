"""Fitting the vectorizer and the authors' profiles, for training, its trials and `verify`."""

from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus.examples import draw_balanced_indices, group_indices
from iliad_cls.model.open_set.counts import PassageCounts
from iliad_cls.model.open_set.profiles import (
    Background,
    CandidateProfiles,
    PassageLabels,
    ReferenceProfiles,
)
from iliad_cls.model.open_set.vectors import SpanVectorizer

# The cost of a fit is cubic in its passages. The scorer is trained within the same limits.
_MAX_PASSAGE_COUNT = 600
_MIN_PASSAGES_PER_AUTHOR = 2
_MAX_PASSAGES_PER_AUTHOR = 120
_MAX_PASSAGES_PER_WORK = 60


class LabelledCounts(NamedTuple):
    """Counted passages in reading order.

    Attributes:
        counts: Their n-grams.
        authors: Author of each, counting up from 0, shape [passage_count].
        works: Work of each, shape [passage_count].
    """

    counts: PassageCounts
    authors: np.ndarray
    works: np.ndarray

    @property
    def labels(self) -> PassageLabels:
        """The passages' weights and units."""
        return PassageLabels(self.authors, self.works)


class FittedProfiles(NamedTuple):
    """All that `compute_features` needs of a corpus."""

    vectorizer: SpanVectorizer
    candidates: CandidateProfiles
    reference: ReferenceProfiles | None


def _thin_groups(indices: np.ndarray, groups: np.ndarray, max_count: int) -> np.ndarray:
    """Keep up to `max_count` evenly spaced `indices` of each of their `groups`."""
    if len(indices) <= max_count:
        return indices
    kept = []
    for members in group_indices(groups[indices]):
        count = min(len(members), max_count)
        kept.append(members[np.arange(count) * len(members) // count])
    return indices[np.sort(np.concatenate(kept))]


def select_passages(authors: np.ndarray, works: np.ndarray) -> np.ndarray:
    """Return the sorted indices of the passages to fit on, drawn evenly from authors and works.

    Args:
        authors: Author of each passage, shape [passage_count].
        works: Work of each passage, shape [passage_count]. No work has two authors.
    """
    indices = _thin_groups(np.arange(len(authors)), works, _MAX_PASSAGES_PER_WORK)
    indices = _thin_groups(indices, authors, _MAX_PASSAGES_PER_AUTHOR)
    budget = max(_MAX_PASSAGE_COUNT, _MIN_PASSAGES_PER_AUTHOR * len(np.unique(authors)))
    sizes = np.ones(len(indices))
    return indices[draw_balanced_indices(authors[indices], works[indices], sizes, budget)]


def fit_profiles(known: LabelledCounts, reference: LabelledCounts | None = None) -> FittedProfiles:
    """Fit on the candidates' `known` passages, and on any `reference` by other authors.

    With several candidates, the vectorizer sees only them: a reference of another genre would
    otherwise make them, and every stranger of their genre, look alike. One candidate needs a
    reference.
    """
    labels = known.labels
    if reference and not labels.has_rivals:
        vectorizer, reference_vectors = SpanVectorizer.fit_transform(
            reference.counts, reference.labels.weights
        )
        vectors = vectorizer.transform(known.counts)
    else:
        vectorizer, vectors = SpanVectorizer.fit_transform(known.counts, labels.weights)
        if reference:
            reference_vectors = vectorizer.transform(reference.counts)
    background = Background.fit(reference_vectors, reference.labels) if reference else None
    candidates = CandidateProfiles.fit(vectors, labels, background)
    return FittedProfiles(vectorizer, candidates, background.profiles if background else None)
