"""Nearest-neighbour classification by Delta: leave-one-out, and of unlabelled texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iliad_cls.stylometry.exploration.word_counts import WordCounts


class AuthorDistance(NamedTuple):
    """A candidate author, with the distance to that author's nearest text."""

    author: str
    distance: float
    nearest_text: str


class ClassifiedText(NamedTuple):
    """The leave-one-out result of one labelled text or sample."""

    text: str
    author: str
    predicted: str
    distance: float
    nearest_text: str
    is_correct: bool | None  # None if the author has no other text


class DeltaClassifier:
    """Ranks authors by the Delta distance to their nearest text.

    The z-scores behind `distances` include the classified text, though no label. Without it, a word
    that is frequent only there, such as its hero's name, gets a z-score that outweighs all others.

    Args:
        word_counts: The names, authors and source texts of the rows of `distances`.
        distances: Delta distances, shape [text_count, text_count].
    """

    def __init__(self, word_counts: WordCounts, distances: np.ndarray) -> None:
        self._names = word_counts.names
        self._authors = word_counts.authors
        self._source_ids = np.array(word_counts.source_ids)
        self._distances = distances
        self._is_labelled = np.array([bool(author) for author in self._authors])
        self._has_candidates = len(set(filter(None, self._authors))) >= 2

    def _rank_authors(self, query_index: int, is_training: np.ndarray) -> list[AuthorDistance]:
        """Return the authors of the texts in the mask `is_training` [text_count], nearest first."""
        distances = self._distances[query_index]
        ranking = np.argsort(distances, kind="stable")
        nearest_by_author: dict[str, AuthorDistance] = {}
        for index in ranking[is_training[ranking]].tolist():
            author = self._authors[index]
            if author not in nearest_by_author:
                distance = float(distances[index])
                nearest_by_author[author] = AuthorDistance(author, distance, self._names[index])
        return list(nearest_by_author.values())

    def classify_labelled_texts(self) -> list[ClassifiedText]:
        """Classify each labelled text, with all its samples and copies left out of training.

        The result is empty unless there are two authors, and one of them has two texts.
        """
        if not self._has_candidates:
            return []
        results = []
        for index in np.flatnonzero(self._is_labelled).tolist():
            is_training = self._is_labelled & (self._source_ids != self._source_ids[index])
            ranking = self._rank_authors(index, is_training)
            if not ranking:  # All labelled texts are identical.
                return []
            author = self._authors[index]
            is_candidate = any(candidate.author == author for candidate in ranking)
            result = ClassifiedText(
                text=self._names[index],
                author=author,
                predicted=ranking[0].author,
                distance=ranking[0].distance,
                nearest_text=ranking[0].nearest_text,
                is_correct=ranking[0].author == author if is_candidate else None,
            )
            results.append(result)
        return results if any(result.is_correct is not None for result in results) else []

    def rank_authors_of_unlabelled_texts(self) -> dict[str, list[AuthorDistance]]:
        """Map each unlabelled text to all authors, nearest first; empty with under two authors."""
        if not self._has_candidates:
            return {}
        return {
            self._names[index]: self._rank_authors(index, self._is_labelled)
            for index in np.flatnonzero(~self._is_labelled).tolist()
        }


def count_correct_results(results: Sequence[ClassifiedText]) -> tuple[int, int]:
    """Return the number of correct results, and of those whose author was a candidate."""
    outcomes = [result.is_correct for result in results if result.is_correct is not None]
    return sum(outcomes), len(outcomes)
