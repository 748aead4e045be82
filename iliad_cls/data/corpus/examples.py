"""Labelled examples, and a corpus of them."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iliad_cls.data.corpus import duplicates


class Example(NamedTuple):
    """One labelled line, row or passage."""

    text: str  # as read, not normalised
    author: str
    work: str  # the file, or the table's work column
    position: int  # the line, row or passage within it, from 1


def label_lines(lines: Iterable[tuple[int, str]], author: str, work: str) -> Iterator[Example]:
    """Yield an example by `author` in `work` for each non-blank (position, text) of `lines`."""
    for position, line in lines:
        if text := line.replace("\ufeff", "").strip():
            yield Example(text, author, work, position)


def compute_fingerprint(examples: Iterable[Example]) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of the authors and texts, in order."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(f"{example.author}\0{example.text}\0".encode())
    return digest.hexdigest()[:16]


def factorize_keys(keys: Iterable[object]) -> np.ndarray:
    """Return an integer id per key, numbered from 0 in order of first appearance."""
    id_by_key: dict[object, int] = {}
    return np.array([id_by_key.setdefault(key, len(id_by_key)) for key in keys], np.int64)


def group_indices(ids: np.ndarray) -> list[np.ndarray]:
    """Return the ascending indices of each distinct value of `ids`, ordered by value."""
    if not len(ids):
        return []
    order = np.argsort(ids, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)


def compute_balanced_weights(labels: np.ndarray, works: np.ndarray) -> np.ndarray:
    """Compute sample weights that give every author the same total weight.

    Within an author, a weight is proportional to 1 / sqrt(example count of the work).

    Args:
        labels: Author index of each example, shape [example_count].
        works: Work id of each example, shape [example_count].

    Returns:
        Weights with mean 1, shape [example_count].
    """
    weights = np.bincount(works)[works] ** -0.5
    weights /= np.bincount(labels, weights)[labels]
    return weights / weights.mean()


def draw_balanced_indices(
    labels: np.ndarray, works: np.ndarray, sizes: np.ndarray, budget: float
) -> np.ndarray:
    """Draw a deterministic sample, round-robin over authors and over each author's works.

    Args:
        labels: Author index of each example, shape [example_count].
        works: Work id of each example, shape [example_count].
        sizes: Size of each example, shape [example_count].
        budget: Maximum total size, exceeded only to include one example per author.

    Returns:
        The sorted indices of the sample.
    """
    if sizes.sum() <= budget:
        return np.arange(len(sizes))
    order = np.random.default_rng(0).permutation(len(sizes))
    for group_ids in (works, labels):
        # Sorting by the cumulative size within each group interleaves the groups.
        preceding_sizes = np.zeros(len(order))
        for positions in group_indices(group_ids[order]):
            member_sizes = sizes[order[positions]]
            preceding_sizes[positions] = np.cumsum(member_sizes) - member_sizes
        order = order[np.argsort(preceding_sizes, kind="stable")]
    count_within_budget = np.count_nonzero(np.cumsum(sizes[order]) <= budget)
    author_count = labels.max() + 1
    return np.sort(order[: max(count_within_budget, author_count)])


@dataclass
class Corpus:
    """Examples in reading order."""

    examples: list[Example]
    has_works: bool = False  # whether works are real, and must stay within one split
    has_passages: bool = False  # whether the examples were cut from documents
    notes: list[str] = field(default_factory=list)  # what reading left out or changed
    has_class_names: bool = False  # whether the dataset declares its labels as classes

    @cached_property
    def authors(self) -> list[str]:
        """The sorted author names. A label is an index into this list."""
        return sorted({example.author for example in self.examples})

    @cached_property
    def labels(self) -> np.ndarray:
        """The author index of each example, shape [example_count]."""
        index = {author: label for label, author in enumerate(self.authors)}
        return np.array([index[example.author] for example in self.examples], np.int64)

    @cached_property
    def work_ids(self) -> np.ndarray:
        """The work id of each example. An author's rows without a work share one id."""
        return factorize_keys(example.work or (example.author,) for example in self.examples)

    @cached_property
    def contribution_ids(self) -> np.ndarray:
        """The id of each example's (work, author) pair, shape [example_count]."""
        return factorize_keys(zip(self.work_ids.tolist(), self.labels.tolist(), strict=True))

    @cached_property
    def texts(self) -> np.ndarray:
        """The text of each example, as an object array of shape [example_count]."""
        return np.array([example.text for example in self.examples], dtype=object)

    @cached_property
    def text_hashes(self) -> np.ndarray:
        """The formatting-invariant hash of each text, shape [example_count]."""
        return duplicates.hash_texts(self.texts)

    @cached_property
    def duplicate_work_pairs(self) -> list[tuple[int, int]]:
        """Pairs of duplicate works, each work given by the index of its first example."""
        works = group_indices(self.work_ids) if self.has_works else []
        pairs = duplicates.find_duplicate_works(" ".join(self.texts[work]) for work in works)
        return [(int(works[first][0]), int(works[second][0])) for first, second in pairs]
