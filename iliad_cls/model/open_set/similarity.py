"""Four measures of the similarity between a text and an author, in each view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# The commonest n-grams of a view are mostly free of subject, so they get a cosine of their own.
HEAD_FEATURE_COUNT = 200
# In order: the cosine, the head's cosine, the negated logarithm of the squared Hellinger distance,
# and the negated logarithm of the fraction of the text's n-grams that the author never uses.
MEASURE_COUNT = 4
HELLINGER = 2  # its index among those


@dataclass
class Centroids:
    """Texts or authors in a stack of views.

    Attributes:
        points: Mean of the passages' unit vectors, shape [view_count, row_count, feature_count].
        root_frequencies: Square roots of the pooled frequencies, same shape.
    """

    points: np.ndarray
    root_frequencies: np.ndarray

    @cached_property
    def frequencies(self) -> np.ndarray:
        """The pooled frequencies, in the shape of `points`."""
        return np.square(self.root_frequencies)

    @cached_property
    def is_unused(self) -> np.ndarray:
        """1 for each n-gram that never occurs and otherwise 0, in the shape of `points`."""
        return (self.root_frequencies == 0).astype(np.float32)

    @cached_property
    def norms(self) -> np.ndarray:
        """The norms of the points and of their heads, shape [view_count, row_count, 2]."""
        parts = [self.points, self.points[..., :HEAD_FEATURE_COUNT]]
        squares = np.stack([np.vecdot(part, part) for part in parts], axis=-1)
        return np.sqrt(squares) + np.float32(1e-6)


def _convert_affinities(affinities: np.ndarray) -> np.ndarray:
    """Return the Hellinger similarity for each of the Bhattacharyya coefficients `affinities`."""
    return -np.log(np.maximum(1 - affinities, 0) + 0.001)


def compute_hellinger_similarities(text_roots: np.ndarray, author_roots: np.ndarray) -> np.ndarray:
    """Return that measure alone, from root frequencies; [view_count, text_count, author_count]."""
    return _convert_affinities(text_roots @ author_roots.mT)


def compute_similarities(texts: Centroids, authors: Centroids, paired: bool = False) -> np.ndarray:
    """Compare `texts` with `authors` by each measure. Higher is more similar.

    Args:
        texts: Shape [view_count, text_count, feature_count].
        authors: Shape [view_count, author_count, feature_count].
        paired: Compare each text only with the author in the same row.

    Returns:
        Shape [view_count, text_count, author_count, MEASURE_COUNT]; if `paired`, without the
        author axis.
    """

    def multiply_rows(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.vecdot(left, right) if paired else left @ right.mT

    if paired:
        norm_products = texts.norms * authors.norms
    else:
        norm_products = texts.norms[:, :, None] * authors.norms[:, None]
    head = np.s_[..., :HEAD_FEATURE_COUNT]
    measures = [
        multiply_rows(texts.points, authors.points) / norm_products[..., 0],
        multiply_rows(texts.points[head], authors.points[head]) / norm_products[..., 1],
        _convert_affinities(multiply_rows(texts.root_frequencies, authors.root_frequencies)),
        -np.log(multiply_rows(texts.frequencies, authors.is_unused) + 0.003),
    ]
    return np.stack(measures, axis=-1)
