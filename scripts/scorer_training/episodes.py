"""Episodes: users' problems, drawn from a pool, with the scorer's inputs and the right answers."""

import random
from typing import NamedTuple, TypeVar

import numpy as np

from iliad_cls.data.text.views import find_common_words
from iliad_cls.model.open_set.counts import PassageCounts, count_passages
from iliad_cls.model.open_set.features import MEAN_RIDGE_SCORE_INDEX, compute_features
from iliad_cls.model.open_set.fitting import LabelledCounts, fit_profiles, select_passages
from scorer_training.pools import Author, Pool, Work

Item = TypeVar("Item")

STRANGER = -1
STRANGER_PRIOR = 0.3
_STRANGER_COUNT = 7
# With more candidates than these two together, the softmax is sampled: the best are kept, and a
# sample stands for the others.
_BEST_CANDIDATE_COUNT, _SAMPLED_CANDIDATE_COUNT = 6, 4


class Episode(NamedTuple):
    """One problem.

    Attributes:
        features: Shape [text_count, kept_candidate_count, input_count].
        log_priors: Log prior odds of each kept candidate against a stranger, including the
            correction for sampling, shape [text_count, kept_candidate_count].
        labels: Index of each text's author among the kept candidates, or STRANGER.
        weights: Shape [text_count]. Those of strangers add up to STRANGER_PRIOR, and all to 1.
        situation: What the episode exercises, for the validation log.
    """

    features: np.ndarray
    log_priors: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    situation: str


class _Cast(NamedTuple):
    """The authors of an episode. In a mixed one, the first candidate is the lone one."""

    candidates: list[Author]
    strangers: list[Author]
    reference: list[Author]
    situation: str


class _LabelledRows(NamedTuple):
    """Rows of a pool, with the author and the work of each."""

    rows: np.ndarray
    authors: np.ndarray
    works: np.ndarray


class EpisodeSampler:
    """Draws episodes from one pool."""

    def __init__(
        self,
        pool: Pool,
        generator: random.Random,
        *,
        mixed_fraction: float = 0.24,
        is_exact: bool = False,
    ) -> None:
        """Prepare to draw from `pool`.

        Args:
            pool: The authors.
            generator: The source of randomness.
            mixed_fraction: Of the episodes, those with one candidate alone in the strangers' genre.
            is_exact: Count each episode with the common words of its own known texts, as training
                does. That takes four times as long as using the pool's counts.
        """
        self._is_exact = is_exact
        self._situation_weights = [0.94 - mixed_fraction, mixed_fraction, 0.06]
        self._pool = pool
        self._generator = generator
        self._similarities = pool.compute_author_similarities()

    def _sample_items(self, items: list[Item], max_count: int) -> list[Item]:
        return self._generator.sample(items, min(max_count, len(items)))

    def _draw_cast(self, candidate_count: int) -> _Cast:
        """Choose the candidates, the strangers and any reference."""
        generator = self._generator
        authors = self._pool.authors
        first = generator.choice([index for index, works in enumerate(authors) if len(works) > 1])
        ranking = np.argsort(-self._similarities[first])
        by_similarity = [authors[index] for index in ranking if index != first]
        near = by_similarity[: max(len(by_similarity) // 3, 1)]
        far = self._pool.other_authors or by_similarity[len(by_similarity) * 2 // 3 :]
        unused = self._sample_items(by_similarity, len(by_similarity))
        [situation] = generator.choices(
            ["ordinary", "mixed", "close strangers"], self._situation_weights
        )
        is_mixed = situation == "mixed"
        if situation == "close strangers" or (is_mixed and not self._pool.other_authors):
            strangers = self._sample_items(near, _STRANGER_COUNT)
        else:
            strangers = unused[: min(_STRANGER_COUNT, max(len(unused) // 3, 1))]
        unused = [author for author in unused if author not in strangers]
        far = [author for author in self._sample_items(far, len(far)) if author not in strangers]
        other_candidates = [author for author in (far if is_mixed else unused) if len(author) > 1]
        other_candidates = other_candidates[: candidate_count - 1]

        reference: list[Author] = []
        if not other_candidates or generator.random() < 0.15:
            is_matched = generator.random() < 0.7 if other_candidates else not is_mixed
            available = [
                author
                for author in (unused if is_matched else far)
                if author not in other_candidates
            ]
            reference = available[: generator.choice([5, 8, 15, 40])]
            role = "reference" if other_candidates else "verification"
            situation = f"{role}, {'matched' if is_matched else 'mismatched'}"
        if generator.random() < 0.15:
            strangers += self._sample_items(self._pool.foreign_authors, 1)
        if generator.random() < 0.15:
            strangers += self._sample_items(
                [author for author in far if author not in other_candidates], 1
            )
        return _Cast([authors[first], *other_candidates], strangers, reference, situation)

    def _split_works(self, author: Author) -> tuple[list[Work], list[Work]]:
        """Return the known works and the questioned: one, or a third of many short ones."""
        works = self._sample_items(author, len(author))
        questioned_count = max(len(works) // 3, 1) if len(works[0].passages) < 3 else 1
        return works[questioned_count:], works[:questioned_count]

    def _draw_questioned_rows(self, works: list[Work]) -> list[list[int]]:
        """Return the rows of a short, a medium and, if `works` allow, a long questioned text."""
        rows = [row for work in works for row in work.passages]
        lengths = [self._generator.choice([1, 2, 2, 3])]
        if len(rows) > 3:
            lengths.append(self._generator.choice([4, 6, 8, 8, 12, 60]))
        texts = [[self._generator.choice(works[0].excerpts)]]
        for length in lengths:
            start = self._generator.randrange(max(len(rows) - length, 0) + 1)
            texts.append(rows[start : start + length])
        return texts

    def _draw_known_sizes(self) -> tuple[int, int]:
        """Return the maximum numbers of works per author and of passages per work."""
        return (
            self._generator.choice([1, 1, 2, 3, 4, 9, 50]),
            self._generator.choice([2, 3, 6, 6, 12, 24, 60, 60]),
        )

    def _label_rows(self, rows_by_author: list[list[list[int]]]) -> _LabelledRows:
        """Select passages from each author's works, within the budget that training has."""
        rows, authors, works = np.array(
            [
                (row, author, work)
                for author, rows_by_work in enumerate(rows_by_author)
                for work, work_rows in enumerate(rows_by_work)
                for row in work_rows
            ]
        ).T
        works = works + authors * (works.max() + 1)
        selected = select_passages(authors, works)
        return _LabelledRows(rows[selected], authors[selected], works[selected])

    def draw_episode(self, candidate_count: int) -> Episode | None:
        """Draw an episode with up to `candidate_count` candidates; None if the pool has too few."""
        generator = self._generator
        cast = self._draw_cast(candidate_count)
        if len(cast.candidates) == 1 and len(cast.reference) < 4:
            return None
        scope = "none"
        if self._pool.edition_offset and generator.random() < 0.4:
            scope = generator.choice(["author", "author", "questioned", "all but reference"])
        if cast.reference and scope == "author" and generator.random() < 0.7:
            scope = "all but reference"
        edit_probability = {"none": 0, "all but reference": 1}.get(scope, 0.7)

        def edit_rows(rows: list[int], is_edited: bool) -> list[int]:
            return [row + self._pool.edition_offset for row in rows] if is_edited else rows

        sizes = self._draw_known_sizes()
        is_uneven = generator.random() < 0.3
        known_rows = []
        questioned: list[tuple[list[int], int]] = []
        for index, author in enumerate([*cast.candidates, *cast.strangers]):
            known_works, questioned_works = self._split_works(author)
            label = index if index < len(cast.candidates) else STRANGER
            if label != STRANGER:
                work_count, passage_count = self._draw_known_sizes() if is_uneven else sizes
                is_edited = scope == "all but reference" or (scope == "author" and index == 0)
                known_rows.append(
                    [
                        edit_rows(work.passages[:passage_count], is_edited)
                        for work in known_works[:work_count]
                    ]
                )
            if label < 20:
                # Other candidates share one author's edition less often than strangers do.
                is_other = scope == "author" and label > 0
                is_edited = generator.random() < edit_probability * (0.5 if is_other else 1)
                for rows in self._draw_questioned_rows(questioned_works):
                    questioned.append((edit_rows(rows, is_edited), label))
        if generator.random() < 0.1:  # Users also ask about text that the model was trained on.
            questioned.append((known_rows[0][0][: generator.choice([1, 4, 24])], 0))

        reference = None
        if cast.reference:
            work_count, passage_count = self._draw_known_sizes()
            reference = self._label_rows(
                [
                    [work.passages[: min(passage_count, 12)] for work in author[:work_count]]
                    for author in cast.reference
                ]
            )
        situation = cast.situation if scope == "none" else f"edition: {scope}"
        if len(cast.candidates) > 10:
            situation = "many candidates"
        features = self._compute_features(self._label_rows(known_rows), reference, questioned)
        labels = np.array([label for _, label in questioned])
        return self._build_episode(features, labels, situation)

    def _compute_features(
        self,
        known: _LabelledRows,
        reference: _LabelledRows | None,
        questioned: list[tuple[list[int], int]],
    ) -> np.ndarray:
        texts = self._pool.texts
        count_rows = self._pool.counts.select_rows
        if self._is_exact:
            source = reference if reference and known.authors.max() == 0 else known
            common_words = find_common_words([texts[row] for row in source.rows], source.works)

            def count_rows(rows: np.ndarray) -> PassageCounts:
                return count_passages([texts[row] for row in rows], common_words)

        def count_labelled(labelled: _LabelledRows) -> LabelledCounts:
            return LabelledCounts(count_rows(labelled.rows), labelled.authors, labelled.works)

        vectorizer, candidates, reference_profiles = fit_profiles(
            count_labelled(known), count_labelled(reference) if reference else None
        )
        row_lists = [rows for rows, _ in questioned]
        distinct_rows, members = np.unique(np.concatenate(row_lists), return_inverse=True)
        vectors = vectorizer.transform(count_rows(distinct_rows))
        groups = np.repeat(np.arange(len(row_lists)), [len(rows) for rows in row_lists])
        return compute_features(
            vectors.pool_groups(groups, members), candidates, reference_profiles
        )

    def _build_episode(self, features: np.ndarray, labels: np.ndarray, situation: str) -> Episode:
        """Add priors and weights, and sample the candidates if there are many."""
        text_count, candidate_count = features.shape[:2]
        prior_odds = (1 - STRANGER_PRIOR) / STRANGER_PRIOR / candidate_count
        log_priors = np.full((text_count, candidate_count), np.log(prior_odds), np.float32)
        kept_count = _BEST_CANDIDATE_COUNT + _SAMPLED_CANDIDATE_COUNT
        if candidate_count > kept_count:
            rankings = np.argsort(-features[..., MEAN_RIDGE_SCORE_INDEX], axis=1).tolist()
            kept = []
            for ranking, label in zip(rankings, labels, strict=True):
                tail = ranking[_BEST_CANDIDATE_COUNT:]
                sample = self._generator.sample(tail, _SAMPLED_CANDIDATE_COUNT)
                if label in tail and label not in sample:
                    sample[0] = label
                kept.append(ranking[:_BEST_CANDIDATE_COUNT] + sample)
            features = np.take_along_axis(features, np.array(kept)[..., None], axis=1)
            log_priors = log_priors[:, :kept_count].copy()
            log_priors[:, _BEST_CANDIDATE_COUNT:] += np.log(len(tail) / _SAMPLED_CANDIDATE_COUNT)
            labels = np.where(labels == STRANGER, STRANGER, (kept == labels[:, None]).argmax(1))
        is_stranger = labels == STRANGER
        weights = np.where(
            is_stranger,
            STRANGER_PRIOR / is_stranger.sum(),
            (1 - STRANGER_PRIOR) / (~is_stranger).sum(),
        )
        return Episode(features.astype(np.float16), log_priors, labels, weights, situation)
