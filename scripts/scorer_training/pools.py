"""Pools of authors whose passages are counted once, and then used by many episodes."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iliad_cls.data.text import passages, views
from iliad_cls.model.open_set.counts import PassageCounts, count_passages
from iliad_cls.model.open_set.vectors import SpanVectorizer
from scorer_training import editions, simulation
from scorer_training.corpora import Collection

_EXCERPT_COUNT = 3  # per work
_MIN_EXCERPT_WORDS = 30


class Work(NamedTuple):
    """Rows of a pool's counts.

    Attributes:
        passages: Its consecutive passages.
        excerpts: Pieces of any length up to one and a half passages, as short questioned texts are.
    """

    passages: list[int]
    excerpts: list[int]


Author = list[Work]


class Pool:
    """Authors of one collection, with others to contrast them with.

    Attributes:
        authors: Of the main collection.
        other_authors: Of another collection in the same language, if there is one.
        foreign_authors: A few texts that look like another language.
        texts: All passages and excerpts, followed by all of them in another edition.
        counts: Of `texts`, with the common words of a few of `authors`' works.
        edition_offset: The row at which the other edition starts; 0 if there is none.
    """

    def __init__(
        self,
        author_groups: Sequence[Sequence[Sequence[str]]],
        generator: random.Random,
        *,
        passage_words: int,
        max_passage_count: int,
        has_other_edition: bool,
    ) -> None:
        """Count the texts of the three `author_groups`, up to `max_passage_count` a work."""
        self._generator = generator
        self.texts: list[str] = []
        self.authors, self.other_authors, self.foreign_authors = (
            [
                [self._add_work(text, passage_words, max_passage_count) for text in works]
                for works in group
            ]
            for group in author_groups
        )
        common_word_hashes = self._find_common_words()
        self.edition_offset = 0
        if has_other_edition:
            self.edition_offset = len(self.texts)
            edit = editions.draw_edit(" ".join(self.texts[:20]), generator)
            self.texts += [edit(text) for text in self.texts]
        self.counts: PassageCounts = count_passages(self.texts, common_word_hashes)

    def _add_work(self, text: str, passage_words: int, max_passage_count: int) -> Work:
        pieces = passages.split_passages(text, passage_words)
        start = self._generator.randrange(max(len(pieces) - max_passage_count, 0) + 1)
        pieces = pieces[start : start + max_passage_count]
        excerpts = []
        for _ in range(_EXCERPT_COUNT):
            index = self._generator.randrange(len(pieces))
            length = self._generator.triangular(_MIN_EXCERPT_WORDS, 1.5 * passage_words, 0)
            context = "".join(pieces[index : index + 2])
            excerpts.append(passages.split_passages(context, max(int(length), 20))[0])
        first_row = len(self.texts)
        self.texts += pieces + excerpts
        rows = list(range(first_row, len(self.texts)))
        return Work(rows[: len(pieces)], rows[len(pieces) :])

    def _find_common_words(self) -> np.ndarray:
        """Rank the words of a few works, as a user's small corpus would."""
        works = [work for author in self.authors for work in author]
        works = self._generator.sample(works, min(len(works), self._generator.choice([4, 12, 30])))
        texts = [" ".join(self.texts[row] for row in work.passages) for work in works]
        return views.find_common_words(texts, np.arange(len(texts)))

    def compute_author_similarities(self) -> np.ndarray:
        """Return the cosines between `authors`, shape [author_count, author_count]."""
        rows_by_author = [
            [row for work in author[:3] for row in work.passages[:4]] for author in self.authors
        ]
        counts = self.counts.select_rows(np.concatenate(rows_by_author))
        groups = np.repeat(np.arange(len(self.authors)), [len(rows) for rows in rows_by_author])
        vectors = SpanVectorizer.fit(counts, np.ones(len(groups))).transform(counts)
        centroids = vectors.pool_groups(groups).get_view(0).points
        centroids = centroids / np.linalg.norm(centroids, axis=1, keepdims=True)
        return centroids @ centroids.T


def _sample_authors(
    collection: Collection, max_count: int, generator: random.Random
) -> list[list[str]]:
    return generator.sample(collection.authors, min(max_count, len(collection.authors)))


def _is_independent(first: Collection, second: Collection) -> bool:
    """Return whether two collections have no author in common."""
    overlapping = [{"messages", "threads"}, {"novels-en", "long-novels"}]
    return first is not second and {first.name, second.name} not in overlapping


def draw_pool(
    collection: Collection, collections: Sequence[Collection], generator: random.Random
) -> Pool:
    """Draw a pool from `collection`, with contrasting authors from the other `collections`."""
    others = [other for other in collections if _is_independent(collection, other)]
    same_language = [other for other in others if other.language == collection.language]
    other_authors = []
    if same_language:
        [other] = generator.choices(same_language, [other.weight for other in same_language])
        other_authors = [works[:4] for works in _sample_authors(other, 12, generator)]
    # Enciphered text stands in for other languages, so that a pool holds only its own language.
    sample = collection.authors[0][0][:5_000]
    foreign_authors = [[editions.scramble_letters(sample, generator)] for _ in range(3)]
    max_author_count = 24 if collection.weight == 1 else 45
    groups = [_sample_authors(collection, max_author_count, generator), other_authors]
    groups.append(foreign_authors)
    if collection.weight == 1 and generator.random() < 0.08:
        groups = [
            [[editions.transliterate_to_han(text[:50_000]) for text in works] for works in group]
            for group in groups
        ]
    [passage_words] = generator.choices([500, 250, 120, 60], [0.85, 0.05, 0.06, 0.04])
    return Pool(
        groups,
        generator,
        passage_words=passage_words,
        max_passage_count=60 if len(collection.authors) < 12 else 24,
        has_other_edition=generator.random() < 0.6,
    )


def draw_two_genre_pool(
    collection: Collection, collections: Sequence[Collection], generator: random.Random
) -> Pool:
    """Draw a pool whose other authors write in a very different genre, real or simulated."""
    authors = _sample_authors(collection, 32, generator)
    other_genres = [
        other
        for other in collections
        if other.language == collection.language
        and other.name[:5] != collection.name[:5]
        and _is_independent(collection, other)
        and other.weight >= 0.45
    ]
    if other_genres and generator.random() < 0.75:
        other_authors = _sample_authors(generator.choice(other_genres), 14, generator)
    else:
        is_dialogue = generator.random() < 0.7
        other_authors = [
            [simulation.simulate_genre(text, is_dialogue) for text in works]
            for works in authors[20:]
        ]
        authors = authors[:20]
        if generator.random() < 0.4:
            authors = [
                [simulation.simulate_genre(text, not is_dialogue) for text in works]
                for works in authors
            ]
    return Pool(
        [authors[:24], [works[:4] for works in other_authors], []],
        generator,
        passage_words=500,
        max_passage_count=24,
        has_other_edition=False,
    )


def draw_large_pool(collections: Sequence[Collection], generator: random.Random) -> Pool:
    """Draw a pool of all the authors of `collections`, with little text each."""
    authors = [
        [text[:12_000] for text in works[:3]]
        for collection in collections
        if collection.name not in ("threads", "long-novels")
        for works in collection.authors
    ]
    return Pool(
        [authors, [], []],
        generator,
        passage_words=500,
        max_passage_count=3,
        has_other_edition=False,
    )
