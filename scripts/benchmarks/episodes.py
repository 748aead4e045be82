"""Open-set attribution on episodes drawn from each collection, through the Python API.

An episode is one user's problem: 2, 3, 5 or 9 candidates; all their other works, 3,000 words of
each, or one work; and questioned texts of 250, 1,000 and 4,000 words, from a held-out work of each
candidate and from 8 other authors. In a mixed episode, one candidate and the strangers come from
one collection, and the other candidates from another.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scorer_training.corpora import Collection, read_literary_collections
from scorer_training.evaluation import Outcomes, summarize_outcomes

from benchmarks.problems import Problem
from iliad_cls.cli.output import print_table

_CANDIDATE_COUNTS = (2, 3, 5, 9)
_KNOWN_TEXTS = ("all works", "3,000 words a work", "one work")
_QUESTIONED_WORD_COUNTS = (250, 1_000, 4_000)
_STRANGER_COUNT = 8
_STRANGER_WEIGHT = 0.3
_MIXED_COLLECTIONS = (("drama-en", "novels-en"), ("novels-en", "drama-en"))
_BASELINE_PROGRAM = """
import json, sys
from iliad_cls.sklearn import AuthorClassifier
for known, questioned in json.load(sys.stdin):
    texts, authors = zip(*known)
    model = AuthorClassifier().fit(texts, authors, range(len(texts))).model_
    print(json.dumps(model.predict([text for text, _ in questioned])))
"""


class EpisodeSet(NamedTuple):
    """The episodes of one collection, or of one mixture of two."""

    name: str
    problems: list[Problem]


def _draw_questioned_texts(work: str, generator: random.Random) -> Iterator[str]:
    words = work.split(" ")
    for word_count in _QUESTIONED_WORD_COUNTS:
        if len(words) >= word_count or word_count == _QUESTIONED_WORD_COUNTS[0]:
            start = generator.randrange(max(len(words) - word_count, 0) + 1)
            yield " ".join(words[start : start + word_count])


def _draw_problem(
    collection: Collection,
    other_collection: Collection,
    generator: random.Random,
    *,
    candidate_count: int,
    known_text: str,
) -> Problem:
    """Draw one candidate and the strangers from `collection`, and the rest from the other."""
    first = generator.choice([works for works in collection.authors if len(works) > 1])
    eligible = [
        works for works in other_collection.authors if len(works) > 1 and works is not first
    ]
    candidates = [first, *generator.sample(eligible, candidate_count - 1)]
    others = [works for works in collection.authors if works not in candidates]
    known, questioned = [], []
    for index, works in enumerate(candidates + generator.sample(others, _STRANGER_COUNT)):
        author = f"author {index}"
        works = [" ".join(work.split()) for work in generator.sample(works, len(works))]
        questioned += [(text, author) for text in _draw_questioned_texts(works[0], generator)]
        if index < candidate_count:
            # One essay is a single passage, which cannot be validated: three stand for one work.
            min_work_count = 1 if len(works[1].split()) > 1_000 else 3
            known_works = works[1 : 1 + min_work_count] if known_text == "one work" else works[1:]
            word_limit = 3_000 if known_text == "3,000 words a work" else None
            known += [(" ".join(work.split()[:word_limit]), author) for work in known_works]
    return Problem(collection.language, known, questioned)


def draw_episode_sets(corpora: Path, repeat_count: int = 1) -> Iterator[EpisodeSet]:
    """Yield `repeat_count` episodes of each of the 12 kinds, for each collection and mixture."""
    collections = {each.name: each for each in read_literary_collections(corpora)}
    for name, other_name in [*zip(collections, collections, strict=True), *_MIXED_COLLECTIONS]:
        set_name = name if name == other_name else f"{name} among {other_name}"
        generator = random.Random(set_name)
        problems = [
            _draw_problem(
                collections[name],
                collections[other_name],
                generator,
                candidate_count=candidate_count,
                known_text=known_text,
            )
            for _ in range(repeat_count)
            for candidate_count in _CANDIDATE_COUNTS
            for known_text in _KNOWN_TEXTS
        ]
        yield EpisodeSet(set_name, problems)


def to_outcomes(problem: Problem, results: list[dict]) -> Outcomes:
    """Compare the `results` of `predict` with the truth about the questioned texts of `problem`."""
    rows = []
    for result, (_, author) in zip(results, problem.questioned, strict=True):
        is_known = author in result["probabilities"]
        probability = result["stranger"]
        if is_known:
            probability = result["probabilities"][author] * (1 - result["stranger"])
        is_attributed = result["verdict"] == "attributed"
        rows.append((probability, is_known, result["author"] == author, is_attributed))
    probabilities, is_known, is_correct, is_attributed = map(np.array, zip(*rows, strict=True))
    weights = np.where(
        is_known, (1 - _STRANGER_WEIGHT) / is_known.sum(), _STRANGER_WEIGHT / (~is_known).sum()
    )
    return Outcomes(probabilities, is_known, is_correct, is_attributed, weights)


def print_outcomes(outcomes_by_set: dict[str, list[Outcomes]]) -> None:
    """Print a row for each set, and one that pools them all."""
    pooled = [outcomes for parts in outcomes_by_set.values() for outcomes in parts]
    rows = []
    for name, parts in (outcomes_by_set | {"all": pooled}).items():
        figures = summarize_outcomes(parts)
        log_loss, *rates = figures.values()
        rows.append([name, f"{log_loss:.2f}", *(f"{rate:.1%}" for rate in rates)])
    print_table([["collection", *figures], *rows])
    sys.stdout.flush()


def benchmark_episodes(context) -> None:
    """Each collection's episodes, by a scorer that never saw its language.

    If ILIAD_CLS_BASELINE_PYTHON names the interpreter of an environment with another release, that
    is measured on the same episodes too.
    """
    episode_sets = list(draw_episode_sets(context.corpora_directory))
    print("\nEpisodes")
    print_outcomes(
        {
            name: [to_outcomes(problem, problem.predict_questioned()) for problem in problems]
            for name, problems in episode_sets
        }
    )
    baseline_python = os.environ.get("ILIAD_CLS_BASELINE_PYTHON")
    if baseline_python:
        print("\nThe baseline release on the same episodes")
        print_outcomes(
            {
                name: predict_with_baseline(baseline_python, problems)
                for name, problems in episode_sets
            }
        )


def predict_with_baseline(python: str, problems: list[Problem]) -> list[Outcomes]:
    """Solve `problems` with the release that the interpreter `python` has installed."""
    completed = subprocess.run(
        [python, "-c", _BASELINE_PROGRAM],
        input=json.dumps([[problem.known, problem.questioned] for problem in problems]),
        stdout=subprocess.PIPE,
        cwd=tempfile.gettempdir(),  # Or it would import this checkout.
        text=True,
        check=True,
    )
    results = map(json.loads, completed.stdout.splitlines())
    return [to_outcomes(*pair) for pair in zip(problems, results, strict=True)]
