"""Who wrote which part, and who wrote a batch of messages.

`segment_constants.py` chose the segmentation's constants on other collections than these.
"""

import json
import random
from collections import defaultdict

import numpy as np
from scorer_training.corpora import read_messages

from benchmarks.documents import print_rates
from benchmarks.problems import Problem
from iliad_cls.data.readers import formats
from iliad_cls.data.readers.messages import discard_message
from iliad_cls.sklearn import AuthorClassifier

# The usual divisions of the plays, after Hoy. They are model-labelled; "-" is left unassigned.
_ACT_AUTHORS = {
    "the-false-one": "MFFFM",
    "the-elder-brother": "MFFFM",
    "the-prophetess": "FMFM-",
    "the-sea-voyage": "FM-FM",
}
_REPORTED_COLLECTIONS = ("novels-hu", "novels-sl", "classics-grc", "novels-en", "drama-en")
_CANDIDATE_COUNT = 8
_STRANGER_COUNT = 6
_SPLICE_COUNT = 16  # of each kind, in each collection
_PART_WORD_RANGE = (2_000, 6_000)
_TOLERANCE_WORDS = 200
_MESSAGE_CANDIDATE_COUNT = 10
_BATCH_SIZE = 25
_KNOWN_MESSAGE_FRACTION = 0.7


def read_collection(corpora_directory, name):
    """Return the language of the collection `name`, and each author's works."""
    works_by_author = defaultdict(list)
    with (corpora_directory / "collections" / f"{name}.jsonl").open(encoding="utf-8") as stream:
        for row in map(json.loads, stream):
            works_by_author[row["author"]].append(row["text"])
    return name.split("-")[-1].replace("grc", "el"), works_by_author


def _read_known_plays(bench):
    """Return the path of each known play, and its text and author."""
    paths = sorted((bench.corpora_directory / "plays/known").glob("*/*.xml"))
    return {
        path: (formats.read_text(path, "utf-8", discard_message), path.parent.name)
        for path in paths
    }


def benchmark_collaborations(bench):
    """Four plays by Fletcher and Massinger: their verdicts, and the author of each act."""
    model = Problem("en", list(_read_known_plays(bench).values()), []).fit_model()
    outcomes = defaultdict(list)
    for name, initials in _ACT_AUTHORS.items():
        path = bench.corpora_directory / "plays/questioned" / f"{name}.xml"
        [result] = model.predict(path)
        outcomes["collaborations that are mixed"].append(result["verdict"] == "mixed")
        segments = model.predict(path, "segment")
        print(name, *(f"{segment['section']}: {segment['author']};" for segment in segments))
        authors = {act["section"]: act["author"] for act in model.predict(path, "section")}
        outcomes["acts with the expected likeliest author"] += [
            authors[str(number)][0].upper() == initial
            for number, initial in enumerate(initials, start=1)
            if initial != "-"
        ]
    print_rates("Collaborations", outcomes)


def benchmark_held_out_plays(bench):
    """Each play by one author, judged by a model of all the other plays."""
    plays = _read_known_plays(bench)
    is_mixed = []
    for path in plays:
        known = [play for other_path, play in plays.items() if other_path != path]
        [result] = Problem("en", known, []).fit_model().predict(path)
        print(path.name, result["verdict"], result["reason"], flush=True)
        is_mixed.append(result["verdict"] == "mixed")
    print_rates("Held-out plays", {"mixed": is_mixed})


def _draw_problem(language, works_by_author, generator):
    """Return candidates with one work of each held out, and one work by each of some strangers."""
    long_works = {
        author: [work for work in works if len(work.split()) > _PART_WORD_RANGE[1]]
        for author, works in works_by_author.items()
    }
    eligible_authors = [
        author for author, works in long_works.items() if works and works_by_author[author][1:]
    ]
    candidates = generator.sample(eligible_authors, _CANDIDATE_COUNT)
    others = [author for author, works in long_works.items() if works and author not in candidates]
    strangers = generator.sample(others, _STRANGER_COUNT)
    held_out = {author: generator.choice(long_works[author]) for author in candidates + strangers}
    known = [
        (work, author)
        for author in candidates
        for work in works_by_author[author]
        if work != held_out[author]
    ]
    return Problem(language, known, [(work, author) for author, work in held_out.items()])


def _draw_splice(works, generator):
    """Join spans of two or three of `works`, one word to a line, and locate each change."""
    words = []
    changes = []
    chosen_works = generator.sample(works, generator.choice([2, 3]))
    for text, _ in chosen_works:
        work_words = text.split()
        word_count = generator.randrange(*_PART_WORD_RANGE)
        start = generator.randrange(len(work_words) - word_count)
        changes.append(len(words))
        words += work_words[start : start + word_count]
    return "\n".join(words), changes[1:], [author for _, author in chosen_works]


def _measure_splices(problem, generator):
    """Return lists of outcomes, by name, for splices of the questioned works of `problem`."""
    model = problem.fit_model()
    outcomes = defaultdict(list)
    known_works = [work for work in problem.questioned if work[1] in model.authors]
    for works in [known_works] * _SPLICE_COUNT + [problem.questioned] * _SPLICE_COUNT:
        text, changes, authors = _draw_splice(works, generator)
        segments = model.predict(text, "segment")
        starts = np.array([segment["first_line"] - 1 for segment in segments])
        for index, change in enumerate(changes):
            is_known = set(authors[index : index + 2]) <= set(model.authors)
            kind = "between known authors" if is_known else "to or from a stranger"
            is_found = np.abs(starts - change).min() <= _TOLERANCE_WORDS
            outcomes[f"changes found, {kind}"].append(is_found)
        outcomes["splices with too many segments"].append(len(segments) > len(authors))
    for text, author in problem.questioned:
        kind = "known authors" if author in model.authors else "strangers"
        outcomes[f"unspliced works divided, {kind}"].append(len(model.predict(text, "segment")) > 1)
    return outcomes


def benchmark_splices(bench, collection_names=_REPORTED_COLLECTIONS):
    """Changes of author that are found within 200 words, and whole works that are divided."""
    pooled_outcomes = defaultdict(list)
    for name in collection_names:
        generator = random.Random(name)
        problem = _draw_problem(*read_collection(bench.corpora_directory, name), generator)
        outcomes = _measure_splices(problem, generator)
        print_rates(name, dict(sorted(outcomes.items())))
        for key, values in outcomes.items():
            pooled_outcomes[key] += values
    print_rates("All collections", dict(sorted(pooled_outcomes.items())))


def _build_batch_rows(sender, messages):
    """Return table rows for the complete batches of `messages`."""
    row_count = len(messages) // _BATCH_SIZE * _BATCH_SIZE
    return [
        {"text": text, "batch": f"{sender}/{index // _BATCH_SIZE}"}
        for index, text in enumerate(messages[:row_count])
    ]


def benchmark_message_groups(bench, first_sender=1):
    """Batches of 25 later text messages, with 10 candidates, on senders that no scorer saw."""
    senders = read_messages(bench.corpora_directory)[first_sender::2]
    outcomes = defaultdict(list)
    for first in range(0, len(senders) - _MESSAGE_CANDIDATE_COUNT + 1, _MESSAGE_CANDIDATE_COUNT):
        known = []
        rows = []
        for index, messages in enumerate(senders):
            known_count = int(_KNOWN_MESSAGE_FRACTION * len(messages))
            rows += _build_batch_rows(index, messages[known_count:])
            if first <= index < first + _MESSAGE_CANDIDATE_COUNT:
                known += [(text, str(index)) for text in messages[:known_count]]
        model = AuthorClassifier().fit(*zip(*known, strict=True)).model_
        for result in model.predict(rows, group_by="batch"):
            sender = result["group"].split("/")[0]
            is_attributed = result["verdict"] == "attributed"
            if sender not in model.authors:
                outcomes["strangers' batches attributed"].append(is_attributed)
                continue
            is_correct = result["author"] == sender
            outcomes["known batches with the correct likeliest author"].append(is_correct)
            outcomes["known batches attributed correctly"].append(is_attributed and is_correct)
            outcomes["known batches misattributed"].append(is_attributed and not is_correct)
    print_rates("Groups of messages", dict(sorted(outcomes.items())))
