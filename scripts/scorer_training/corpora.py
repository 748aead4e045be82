"""The public corpora that episodes are drawn from, each as its authors' works."""

import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

PAN19_LANGUAGES = ("en", "fr", "it", "es")  # five problems each, in this order
_PAN14_LANGUAGES = {"du": "nl", "en": "en", "gr": "el", "sp": "es"}
# Each group is left out of one set of weights, which the benchmarks use for its languages.
LANGUAGE_GROUPS = {
    "english": ("en",),
    "design": ("pl", "ru", "es", "nl", "zh"),
    "report": ("hu", "sl", "el", "fr", "it"),
}


class Collection(NamedTuple):
    """Texts of one kind in one language.

    Attributes:
        name: Unique among the collections.
        language: ISO 639-1 code. Ancient and modern Greek count as one language.
        authors: For each author, the text of each work.
        weight: Relative number of training episodes.
    """

    name: str
    language: str
    authors: list[list[str]]
    weight: float


def get_held_out_weights_path(group_name: str) -> Path:
    """Return the file of the scorer that never saw the languages LANGUAGE_GROUPS[group_name]."""
    return Path(__file__).with_name("held_out") / f"without_{group_name}.npz"


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def _split_lines(lines: list[str], part_count: int) -> list[str]:
    """Cut a stream of `lines` into `part_count` consecutive texts."""
    bounds = [len(lines) * index // part_count for index in range(part_count + 1)]
    return ["\n".join(lines[start:end]) for start, end in zip(bounds, bounds[1:], strict=False)]


def read_literary_collections(corpora: Path) -> list[Collection]:
    """Read `collections/*.jsonl`, whose names end in their language."""
    collections = []
    for path in sorted((corpora / "collections").glob("*.jsonl")):
        works_by_author = defaultdict(list)
        with path.open(encoding="utf-8") as stream:
            for row in map(json.loads, stream):
                works_by_author[row["author"]].append(row["text"])
        language = path.stem.split("-")[-1].replace("grc", "el")
        collections.append(Collection(path.stem, language, list(works_by_author.values()), 1.0))
    return collections


def _read_pan19_authors(problem: Path) -> list[list[str]]:
    """Return each candidate's known texts, and their questioned texts as one more work."""
    truth = json.loads((problem / "ground-truth.json").read_bytes())["ground_truth"]
    authors = []
    for directory in sorted(problem.glob("candidate*")):
        works = [_read_text(path) for path in sorted(directory.glob("*.txt"))]
        names = [row["unknown-text"] for row in truth if row["true-author"] == directory.name]
        if names:
            works.append("\n".join(_read_text(problem / "unknown" / name) for name in names[:8]))
        authors.append(works)
    return authors


def _read_pan14_authors(directory: Path) -> list[list[str]]:
    """Return each author's texts. Problems that share a text are by one author."""
    authors: list[dict[str, str]] = []
    truth_lines = _read_text(directory / "truth.txt").strip().splitlines()
    for name, answer in sorted(map(str.split, truth_lines)):
        paths = sorted((directory / name).glob("*.txt" if answer == "Y" else "known*.txt"))
        texts = {"".join(text.split())[50:250]: text for text in map(_read_text, paths)}
        for other in [other for other in authors if other.keys() & texts.keys()]:
            authors.remove(other)
            texts |= other
        authors.append(texts)
    return [list(texts.values()) for texts in authors]


def read_messages(corpora: Path) -> list[list[str]]:
    """Return each sender's text messages, in order."""
    messages_by_sender = defaultdict(list)
    with (corpora / "messages/sms.csv").open(encoding="utf-8", newline="") as stream:
        for row in csv.DictReader(stream):
            messages_by_sender[row["author"]].append(row["text"])
    return [messages for _, messages in sorted(messages_by_sender.items())]


def _read_line_collections(corpora: Path) -> list[Collection]:
    """Read corpora without works. Every second sender is kept out, for the benchmarks."""
    senders = read_messages(corpora)[::2]
    collections = [
        Collection("messages", "en", [_split_lines(lines, 2) for lines in senders], 0.35),
        Collection("threads", "en", [_split_lines(lines, 5) for lines in senders], 0.15),
    ]
    for name, language in (("iliad", "en"), ("tang", "zh")):
        files = [_read_text(path).splitlines() for path in sorted((corpora / name).glob("*.txt"))]
        authors = [_split_lines(lines, 2) for lines in files]
        collections.append(Collection(name, language, authors, 0.06))
    return collections


def _read_long_novels(corpora: Path) -> Collection:
    works_by_author = defaultdict(list)
    for path in sorted((corpora / "british-novels").glob("*.txt")):
        works_by_author[path.name.split("_")[0]].append(_read_text(path)[:300_000])
    return Collection("long-novels", "en", list(works_by_author.values()), 0.2)


def read_training_collections(corpora: Path) -> list[Collection]:
    """Read every corpus that the scorer is trained on.

    Cowper's Odyssey, Pope's Iliad, the disputed Federalist papers and `plays/` are not among them.
    """
    collections = read_literary_collections(corpora)
    problems = sorted((corpora / "pan19").glob("problem*"))
    for index, language in enumerate(PAN19_LANGUAGES):
        authors = [
            works
            for problem in problems[5 * index : 5 * index + 5]
            for works in _read_pan19_authors(problem)
        ]
        collections.append(Collection(f"pan19-{language}", language, authors, 0.45))
    for directory in sorted((corpora / "pan14").iterdir()):
        authors = _read_pan14_authors(directory)
        language = _PAN14_LANGUAGES[directory.name[:2]]
        collections.append(Collection(f"pan14-{directory.name}", language, authors, 0.25))
    papers = [
        [_read_text(path) for path in sorted(directory.iterdir())]
        for directory in sorted((corpora / "federalist/known").iterdir())
    ]
    collections.append(Collection("federalist", "en", papers, 0.1))
    return [*collections, _read_long_novels(corpora), *_read_line_collections(corpora)]
