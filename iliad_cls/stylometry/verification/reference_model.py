"""The open-set model with one candidate, against a reference corpus that is prepared once."""

import dataclasses
import functools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus.examples import draw_balanced_indices
from iliad_cls.data.text import passages, views
from iliad_cls.data.text.normalizer import TextNormalizer
from iliad_cls.model.open_set.counts import count_passages
from iliad_cls.model.open_set.fitting import FittedProfiles, select_passages
from iliad_cls.model.open_set.model import MAX_PASSAGE_WORDS, score_spans
from iliad_cls.model.open_set.profiles import Background, CandidateProfiles, PassageLabels
from iliad_cls.model.open_set.scorer import Scorer
from iliad_cls.model.open_set.vectors import SpanVectorizer, SpanVectors
from iliad_cls.stylometry.verification.cohort import CohortSamples, CohortSimilarity
from iliad_cls.stylometry.verification.reference import MIN_AUTHOR_COUNT, ReferenceCorpus

# The scorer is trained on all but the last, which lets two passages fit into the shortest author.
_PASSAGE_LENGTHS = (MAX_PASSAGE_WORDS, 250, 120, 60, 25)
_MIN_TRAINED_PASSAGE_WORDS = 60
_MAX_REFERENCE_PASSAGE_COUNT = 360  # The time of each case is proportional to it.
_CACHED_COHORT_COUNT = 8


class CutText(NamedTuple):
    """One author's passages, in reading order.

    Attributes:
        texts: Shape [passage_count].
        works: Work of each, counting up from 0, shape [passage_count].
        is_joined: Whether several short texts were joined.
    """

    texts: list[str]
    works: np.ndarray
    is_joined: bool


class KnownVectors(NamedTuple):
    """A candidate's passages, and the work of each, shape [passage_count]."""

    vectors: SpanVectors
    works: np.ndarray


class Candidates(NamedTuple):
    """Known authors, each fitted alone.

    Attributes:
        profiles: Against the reference without `excluded_authors`.
        spans: Each one's text as one span.
        excluded_authors: Indices of the reference's authors.
    """

    profiles: FittedProfiles
    spans: SpanVectors
    excluded_authors: frozenset[int]


def _is_short(passage_texts: list[str], passage_words: int) -> bool:
    """Return whether the text that was cut into `passage_texts` is under half a passage."""
    return len(passage_texts) <= 1 and (
        passages.count_words("".join(passage_texts)) < passage_words // 2
    )


def cut_works(works: Sequence[str], passage_words: int) -> CutText:
    """Cut one author's `works` into passages of about `passage_words` words.

    Frequencies in a much shorter passage are biased alike for every author. Works under half a
    passage are therefore joined into one, or appended to another if they are still too short.
    """
    texts_by_work: list[list[str]] = []
    short_works = []
    for work in works:
        texts = passages.split_passages(work, passage_words)
        if _is_short(texts, passage_words):
            short_works.append(work)
        else:
            texts_by_work.append(texts)
    if short_works:
        joined_text = "\n".join(short_works)
        texts = passages.split_passages(joined_text, passage_words)
        if texts_by_work and _is_short(texts, passage_words):
            joined_text = "".join([*texts_by_work.pop(), "\n", joined_text])
            texts = passages.split_passages(joined_text, passage_words)
        texts_by_work.append(texts)
    return CutText(
        texts=[text for texts in texts_by_work for text in texts],
        works=np.repeat(np.arange(len(texts_by_work)), [len(texts) for texts in texts_by_work]),
        is_joined=len(short_works) > 1,
    )


def find_max_passage_words(reference: ReferenceCorpus) -> int:
    """Return the longest passage length at which enough authors have two, as a trial needs."""
    author_works = reference.works_by_author.values()
    min_author_count = max(MIN_AUTHOR_COUNT, len(author_works) // 3)
    sample_length = 30 * MAX_PASSAGE_WORDS
    samples = [[work.text[:sample_length] for work in works[:1_000]] for works in author_works]
    for passage_words in _PASSAGE_LENGTHS:
        author_count = 0
        for works in samples:
            author_count += len(cut_works(works, passage_words).texts) > 1
            if author_count == min_author_count:
                return passage_words
    return _PASSAGE_LENGTHS[-1]


def choose_passage_words(max_passage_words: int, known_word_count: int) -> int:
    """Return the longest passage length of which the known text fills at least a half."""
    limit = min(max_passage_words, max(2 * known_word_count, _MIN_TRAINED_PASSAGE_WORDS))
    return next(length for length in _PASSAGE_LENGTHS if length <= limit)


class ReferenceModel:
    """A reference at one passage length and with one set of folds.

    Attributes:
        passage_words: The length of a passage.
        normalizer: Applied to the reference, and to every text that is vectorized.
        texts: The reference's passages, normalized, shape [passage_count].
        authors: Index of each one's author in `reference.works_by_author`, same shape.
        works: Work of each, same shape. No work has two authors.
        has_separate_texts: Whether an author's passages come from more than one text, shape
            [author_count].
        vectorizer: Fitted on `texts`.
        vectors: Of `texts`.
        background: The ridge system and the centroids of all the authors.
    """

    def __init__(
        self,
        reference: ReferenceCorpus,
        scorer: Scorer,
        *,
        passage_words: int,
        normalizer: TextNormalizer,
    ) -> None:
        self.passage_words = passage_words
        self.normalizer = normalizer
        self._scorer = scorer
        texts: list[str] = []
        author_ids = []
        work_ids = []
        has_separate_texts = []
        for author, works in enumerate(reference.works_by_author.values()):
            cut_text = cut_works([work.text for work in works], passage_words)
            author_ids.append(np.full(len(cut_text.texts), author))
            work_ids.append(cut_text.works + len(texts))
            texts += cut_text.texts
            has_separate_texts.append(cut_text.is_joined or works[0].is_collection)
        all_authors = np.concatenate(author_ids)
        all_works = np.concatenate(work_ids)
        rows = draw_balanced_indices(
            all_authors, all_works, np.ones(len(texts)), _MAX_REFERENCE_PASSAGE_COUNT
        )
        self.texts = normalizer.normalize_texts(texts[row] for row in rows)
        self.authors = all_authors[rows]
        self.works = all_works[rows]
        self.has_separate_texts = np.array(has_separate_texts)

        self._common_word_hashes = views.find_common_words(self.texts, self.works)
        counts = count_passages(self.texts, self._common_word_hashes)
        labels = PassageLabels(self.authors, self.works)
        self.vectorizer, self.vectors = SpanVectorizer.fit_transform(counts, labels.weights)
        self.background = Background.fit(self.vectors, labels)
        samples = CohortSamples(self.vectors, self.authors)
        self._get_cohort = functools.lru_cache(_CACHED_COHORT_COUNT)(
            functools.partial(CohortSimilarity, samples)
        )

    @property
    def author_count(self) -> int:
        """The number of authors in `background`."""
        return len(self.has_separate_texts)

    def vectorize_passages(self, texts: Sequence[str]) -> SpanVectors:
        """Return one span for each of `texts`."""
        counts = count_passages(self.normalizer.normalize_texts(texts), self._common_word_hashes)
        return self.vectorizer.transform(counts)

    def vectorize_authors(self, works_by_author: Sequence[Sequence[str]]) -> list[KnownVectors]:
        """Return each author's passages, or an even sample of very many, counted in one batch."""
        texts: list[str] = []
        parts = []
        for works in works_by_author:
            cut_text = cut_works(works, self.passage_words)
            rows = select_passages(np.zeros_like(cut_text.works), cut_text.works)
            parts.append((slice(len(texts), len(texts) + len(rows)), cut_text.works[rows]))
            texts += [cut_text.texts[row] for row in rows]
        vectors = self.vectorize_passages(texts)
        return [KnownVectors(vectors.select_rows(rows), work_ids) for rows, work_ids in parts]

    def vectorize_works(self, works: Sequence[str]) -> KnownVectors:
        """Return the result of `vectorize_authors` for one author."""
        return self.vectorize_authors([works])[0]

    def exclude_authors(self, authors: Collection[int]) -> Background:
        """Return the background without `authors`, which are indices.

        With A the inverse of the ridge system and e the excluded passages, the inverse without
        them is A - A[:, e] inv(A[e, e]) A[e, :], whose rows and columns e are 0.
        """
        if not len(authors):
            return self.background
        rows = np.flatnonzero(np.isin(self.authors, list(authors)))
        inverses = self.background.inverses
        excluded_rows = inverses[:, rows]
        solution = np.linalg.solve(excluded_rows[:, :, rows], excluded_rows)
        is_kept = ~np.isin(np.arange(self.author_count), list(authors))
        profiles = self.background.profiles
        kept_profiles = dataclasses.replace(
            profiles,
            points=np.ascontiguousarray(profiles.points[:, is_kept]),
            root_frequencies=np.ascontiguousarray(profiles.root_frequencies[:, is_kept]),
            token_counts=profiles.token_counts[is_kept],
        )
        kept_inverses = inverses - excluded_rows.transpose(0, 2, 1) @ solution
        return Background(kept_profiles, self.background.points, kept_inverses)

    def fit_candidates(
        self,
        vectors: SpanVectors,
        *,
        authors: np.ndarray,
        works: np.ndarray,
        excluded_authors: frozenset[int],
    ) -> Candidates:
        """Fit each of several authors alone, against the reference without `excluded_authors`.

        Args:
            vectors: Their passages.
            authors: Author of each, counting up from 0, shape [passage_count].
            works: Work of each, same shape.
            excluded_authors: Indices of the reference's authors.
        """
        background = self.exclude_authors(excluded_authors)
        labels = PassageLabels(authors, works, is_joint=False)
        candidates = CandidateProfiles.fit(vectors, labels, background)
        profiles = FittedProfiles(self.vectorizer, candidates, background.profiles)
        return Candidates(profiles, vectors.pool_groups(authors), excluded_authors)

    def score_texts(self, candidates: Candidates, spans: SpanVectors) -> np.ndarray:
        """Return the scorer's log10 ratio and the cohort similarity, [candidate, span, 2]."""
        log_ratios = score_spans(self._scorer, candidates.profiles, spans).T / math.log(10)
        cohort = self._get_cohort(candidates.excluded_authors)
        return np.stack([log_ratios, cohort.compare_spans(candidates.spans, spans)], axis=-1)


def pool_passages(vectors: SpanVectors) -> SpanVectors:
    """Return all passages of `vectors` as one span."""
    return vectors.pool_groups(np.zeros(len(vectors.token_counts), np.int64))
