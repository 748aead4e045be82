"""How far a text lies outside the reference, as one of another genre or period does.

The reference cannot show what is usual for such a text, so the scorer takes the traits of its genre
for those of its author, and finds them again in any stranger's text of that genre.
"""

import functools
from collections.abc import Collection

import numpy as np

from iliad_cls.data.corpus.examples import group_indices
from iliad_cls.model.open_set.similarity import HEAD_FEATURE_COUNT, compute_hellinger_similarities
from iliad_cls.model.open_set.vectors import ALL_VIEWS, VIEW_COUNT, SpanVectors
from iliad_cls.stylometry.verification.reference_model import ReferenceModel

# Similarity grows with length, so every text is measured in windows of one length.
_WINDOW_PASSAGE_COUNT = 2
_MAX_WINDOW_COUNT = 6  # per author
_MIN_DEVIATIONS = (0.02, 0.002, 0.002)  # A few authors may have equal measures by chance.


def _find_windows(rows: np.ndarray, window_length: int) -> np.ndarray:
    """Return evenly spaced runs of adjacent `rows`, shape [window_count, window_length]."""
    window_count = min(len(rows) // window_length, _MAX_WINDOW_COUNT)
    starts = np.linspace(0, len(rows) - window_length, window_count).astype(int)
    return rows[starts[:, None] + np.arange(window_length)]


def _compute_measures(vectors: SpanVectors, window_similarities: np.ndarray) -> np.ndarray:
    """Return three measures of one author's passages, each higher for a less typical text.

    They are the negated similarity to the reference, the negated fraction of n-grams that are in
    its vocabulary, and the mean inner product of two passages over the commonest n-grams. The
    first two are medians, because a foreign quotation may fill some passages.

    Args:
        vectors: The passages.
        window_similarities: Mean similarity of each window to the reference, shape [window_count].
    """
    views = vectors.get_view(ALL_VIEWS)
    coverages = views.summaries[..., 1].mean(axis=0)
    heads = views.points[..., :HEAD_FEATURE_COUNT]
    pair_count = max(len(coverages) * (len(coverages) - 1), 1)
    pair_product_sum = np.sum(heads.sum(axis=1) ** 2) - np.sum(heads**2)
    coherence = pair_product_sum / (pair_count * VIEW_COUNT)
    return np.array([-np.median(window_similarities), -np.median(coverages), coherence])


class AtypicalityScale:
    """Measures a text against the spread of the authors of a reference `model`."""

    def __init__(self, model: ReferenceModel) -> None:
        self._model = model
        self._get_author_measures = functools.cache(self._measure_authors)

    def _compare_windows(self, vectors: SpanVectors, windows: np.ndarray) -> np.ndarray:
        """Return the Hellinger similarity, a mean over the views, [window_count, author_count]."""
        window_ids = np.repeat(np.arange(len(windows)), windows.shape[1])
        spans = vectors.pool_groups(window_ids, windows.ravel())
        roots = np.sqrt(spans.get_view(ALL_VIEWS).frequencies)
        author_roots = self._model.background.profiles.root_frequencies
        return compute_hellinger_similarities(roots, author_roots).mean(axis=0)

    def _measure_authors(self, window_length: int) -> np.ndarray:
        """Return the measures of each author who fills a window, shape [author_count, 3]."""
        model = self._model
        author_rows = [rows for rows in group_indices(model.authors) if len(rows) >= window_length]
        windows = np.concatenate([_find_windows(rows, window_length) for rows in author_rows])
        window_authors = model.authors[windows[:, 0]]
        is_window_author = window_authors[:, None] == np.arange(model.author_count)
        similarities = self._compare_windows(model.vectors, windows)
        window_means = similarities.mean(axis=1, where=~is_window_author)
        return np.array(
            [
                _compute_measures(model.vectors.select_rows(rows), window_means[indices])
                for rows, indices in zip(author_rows, group_indices(window_authors), strict=True)
            ]
        )

    def measure_text(self, vectors: SpanVectors, excluded_authors: Collection[int]) -> float:
        """Return how much further from the reference a text is than its authors are.

        Args:
            vectors: The text's passages.
            excluded_authors: Indices of authors not to compare it with.

        Returns:
            The mean z-score of its measures: about 1 for a text of the reference's kind, since the
            vocabulary was fitted on the reference, and 3 or more for another genre.
        """
        rows = np.arange(len(vectors.token_counts))
        window_length = min(len(rows), _WINDOW_PASSAGE_COUNT)
        similarities = self._compare_windows(vectors, _find_windows(rows, window_length))
        window_means = np.delete(similarities, list(excluded_authors), axis=1).mean(axis=1)
        author_measures = self._get_author_measures(window_length)
        deviations = np.maximum(author_measures.std(axis=0), _MIN_DEVIATIONS)
        measures = _compute_measures(vectors, window_means)
        z_scores = (measures - author_measures.mean(axis=0)) / deviations
        return float(np.mean(z_scores if len(rows) > 1 else z_scores[:-1]))
