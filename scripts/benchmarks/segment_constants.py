"""Choosing `segments.CONSTANTS`, on collections and spans that no other suite reports.

Texts are assembled from passages that are scored once, which makes each trial cheap.
"""

import functools
import itertools
import random
from collections import defaultdict
from dataclasses import dataclass
from unittest import mock

import numpy as np

from benchmarks.corpora import read_text
from benchmarks.documents import print_rates
from benchmarks.problems import Problem
from benchmarks.segments import read_collection
from iliad_cls.data.text import passages
from iliad_cls.inference import segments
from iliad_cls.inference.predictor import Predictor, join_spans

_COLLECTIONS = ("novels-pl", "novels-es", "drama-ru")
_NOVEL_WORDS = slice(40_000, 60_000)
_CANDIDATE_COUNTS = (4, 7)
_STRANGER_COUNT = 4
_MIN_PASSAGE_COUNT = 12
# Collaborators share a subject, so most of their kernel is taken from a single work.
_SHARED_SUBJECT_WEIGHT = 0.65
_GRID = {
    "boundary_cost": (2, 3, 4, 5),
    "kernel_weight": (5, 10, 15),
    "distance_weight": (20, 30, 40),
    "neutral_distance": (0.06, 0.08, 0.1),
    "noise_distance": (0.05, 0.1, 0.15),
    "min_distance_log_odds": (-2, -1, 0),
    "min_change_log_odds": (2, 2.5, 2.75, 3, 3.5),
}
# The objective is the sum of each rate times its weight.
_WEIGHTS = {
    "changes found, known authors": 1.5,
    "changes found, strangers": 1.0,
    "changes found, collaborations": 0.7,
    "texts with too many segments": -0.5,
    "single works divided": -5.0,
    "two works by one author divided": -0.3,
}


class _PassagePool:
    """The scored passages of the questioned works of `problem`."""

    def __init__(self, problem):
        model = problem.fit_model()
        self._predictor = Predictor(model)
        self._spans = []
        self.works = []  # pairs of an author and the indices of a work's passages
        for text, author in problem.questioned:
            texts = passages.split_passages(text, model.passage_tokens)
            if len(texts) >= _MIN_PASSAGE_COUNT:
                self.works.append((author, range(len(self._spans), len(self._spans) + len(texts))))
                self._spans += self._predictor.score_passages(
                    self._predictor.tokenize_texts(texts), is_whole_text=[False] * len(texts)
                )
        self.authors = model.authors
        self.kernel = segments.compute_kernel(self._spans)
        self._joint = self._predictor.predict_spans(self._spans).joint
        self.predict_joint = functools.cache(self._predict_joint)

    def _predict_joint(self, indices):
        span = join_spans([self._spans[index] for index in indices])
        return self._predictor.predict_spans([span]).joint[0]

    def compute_emissions(self, indices):
        """Return `segments.compute_emissions` of the passages at `indices`."""
        token_counts = np.array([self._spans[index].token_count for index in indices])
        prior = self._predictor.stranger_prior
        return segments.compute_emissions(self._joint[list(indices)], token_counts, prior)


@dataclass
class _Text:
    """A sequence of passages of `pool`, with the outcome's name for each true change."""

    pool: _PassagePool
    indices: tuple[int, ...]
    changes: dict[int, str]
    section_starts: tuple[int, ...] = ()
    subject_indices: tuple[int, ...] = ()  # of the single work that a collaboration resembles
    division_name: str = "texts with too many segments"

    def __post_init__(self):
        self._emissions = self.pool.compute_emissions(self.indices)
        self._kernel = self.pool.kernel[np.ix_(self.indices, self.indices)]
        if self.subject_indices:
            subject_kernel = self.pool.kernel[np.ix_(self.subject_indices, self.subject_indices)]
            self._kernel += _SHARED_SUBJECT_WEIGHT * (subject_kernel - self._kernel)
        self._log_priors = np.zeros(len(self.indices))
        if self.section_starts:  # as `SectionPrior` gives for sections of one level
            weights = np.ones(len(self.indices))
            weights[list(self.section_starts)] += 2 * len(weights) / len(self.section_starts)
            self._log_priors = np.log(weights / 3)

    def _score_boundary(self, start, middle, end):
        counts = np.array([middle - start, end - middle])
        sums = self._kernel[start:end, start:end]
        for axis in (0, 1):
            sums = np.add.reduceat(sums, [0, middle - start], axis=axis)
        sides = (self.indices[start:middle], self.indices[middle:end])
        return segments.compute_change_log_odds(
            np.array([*map(self.pool.predict_joint, sides)]),
            products=sums / np.outer(counts, counts),
            passage_counts=counts,
            log_prior=self._log_priors[middle],
        )

    def find_changes(self):
        """Return the boundaries that `segments.find_segments` would."""
        starts = segments.propose_boundaries(self._emissions, self._kernel, self._log_priors)
        bounds = [*starts, len(self.indices)]
        while True:
            log_odds = [*map(self._score_boundary, bounds, bounds[1:], bounds[2:])]
            merged_indices = segments.select_merged_boundaries(np.array(log_odds))
            if not len(merged_indices):
                return bounds[1:-1]
            bounds = np.delete(bounds, merged_indices + 1).tolist()


def _draw_problems(language, works_by_author, generator):
    """Yield problems in which up to two works of each candidate and stranger are questioned."""
    eligible_authors = [author for author, works in works_by_author.items() if works[1:]]
    for candidate_count in _CANDIDATE_COUNTS:
        candidates = generator.sample(eligible_authors, candidate_count)
        others = [author for author in works_by_author if author not in candidates]
        problem = Problem(language, [], [])
        for author in candidates + generator.sample(others, _STRANGER_COUNT):
            works = [(work, author) for work in works_by_author[author]]
            generator.shuffle(works)
            questioned_count = 1 if author in candidates and len(works) < 4 else 2
            problem.questioned.extend(works[:questioned_count])
            if author in candidates:
                problem.known.extend(works[questioned_count:])
        yield problem


def _draw_span(indices, count_range, generator):
    count = min(generator.randint(*count_range), len(indices))
    start = generator.randint(0, len(indices) - count)
    return tuple(indices[start : start + count])


def _draw_splices(pool, generator):
    """Yield splices of two works, and simulated collaborations whose acts are sections."""
    pairs = [pair for pair in itertools.permutations(pool.works, 2) if pair[0][0] != pair[1][0]]
    for (first_author, first), (second_author, second) in generator.choices(pairs, k=70):
        head, tail = (_draw_span(work, (4, 12), generator) for work in (first, second))
        is_known = {first_author, second_author} <= set(pool.authors)
        name = "changes found, known authors" if is_known else "changes found, strangers"
        yield _Text(pool, head + tail, {len(head): name})
        count = len(head + tail)
        if is_known and count <= len(first):
            yield _Text(
                pool,
                head + tail,
                changes={len(head): "changes found, collaborations"},
                section_starts=(len(head) // 2, len(head), len(head) + len(tail) // 2),
                subject_indices=_draw_span(first, (count, count), generator),
            )


def _draw_unspliced_texts(pool, generator):
    """Yield each work without and with sections, and each pair of works by one author."""
    for _, work in pool.works:
        quarters = tuple(len(work) * index // 4 for index in range(1, 4))
        for section_starts in ((), quarters):
            yield _Text(pool, tuple(work), {}, section_starts, division_name="single works divided")
    for (author, first), (other_author, second) in itertools.combinations(pool.works, 2):
        if author == other_author:
            head, tail = (_draw_span(work, (4, 12), generator) for work in (first, second))
            yield _Text(pool, head + tail, {}, division_name="two works by one author divided")


def _evaluate_constants(constants, texts):
    """Return the objective and the lists of outcomes. A change may be found a passage away."""
    outcomes = defaultdict(list)
    with mock.patch.object(segments, "CONSTANTS", constants):
        for text in texts:
            found_changes = text.find_changes()
            outcomes[text.division_name].append(len(found_changes) > len(text.changes))
            for change, name in text.changes.items():
                outcomes[name].append(any(abs(index - change) <= 1 for index in found_changes))
    objective = sum(weight * np.mean(outcomes[name]) for name, weight in _WEIGHTS.items())
    return objective, dict(sorted(outcomes.items()))


def _read_collections(corpora_directory):
    """Yield each language and its authors' works, with longer spans of the British novels."""
    for name in _COLLECTIONS:
        yield read_collection(corpora_directory, name)
    works_by_author = defaultdict(list)
    for path in sorted((corpora_directory / "british-novels").glob("*.txt")):
        words = read_text(path).split()[: _NOVEL_WORDS.stop]
        word_count = _NOVEL_WORDS.stop - _NOVEL_WORDS.start
        works_by_author[path.name.split("_")[0]].append(" ".join(words[-word_count:]))
    yield "en", works_by_author


def choose_segment_constants(bench):
    """One pass of coordinate search from the current constants, which prints the best."""
    generator = random.Random(0)
    texts = []
    for language, works_by_author in _read_collections(bench.corpora_directory):
        for pool in map(_PassagePool, _draw_problems(language, works_by_author, generator)):
            texts += [*_draw_splices(pool, generator), *_draw_unspliced_texts(pool, generator)]
    evaluate = functools.cache(functools.partial(_evaluate_constants, texts=texts))
    best_constants = segments.CONSTANTS
    print_rates(f"Current: {best_constants}", evaluate(best_constants)[1])
    for name, values in _GRID.items():
        alternatives = [best_constants._replace(**{name: value}) for value in values]
        best_constants = max([best_constants, *alternatives], key=lambda item: evaluate(item)[0])
    print_rates(f"Best: {best_constants}", evaluate(best_constants)[1])
