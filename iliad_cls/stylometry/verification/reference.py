"""The reference corpus: other people's texts, and checks that a case can be compared with it."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common.errors import UserError
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data import inputs
from iliad_cls.data.corpus import duplicates, sources
from iliad_cls.data.corpus.examples import Corpus, group_indices
from iliad_cls.data.text import passages
from iliad_cls.data.text.characters import ALPHABETIC
from iliad_cls.data.text.normalizer import TextNormalizer
from iliad_cls.data.text.tokenizer import tokenize_texts

MIN_AUTHOR_COUNT = 5
_MAX_AUTHOR_COUNT = 60  # Each author slows every case, and the scorer is trained with up to 40.
_MIN_AUTHOR_WORDS = 40
_MAX_WORKS_PER_AUTHOR = 200
_MAX_AUTHOR_CHARACTERS = 1_000_000
MAX_MESSAGE_CHARACTERS = 1_000  # In a table without works, longer rows are works of their own.
_MIN_OVERLAP_FRACTION = 0.25  # of the shorter text's sentences, for two texts to be the same

# A text is in the reference's language if the commonest words of the reference cover at least
# half as much of it as they do of the reference.
_LANGUAGE_WORD_COUNT = 100
_MIN_COVERAGE_RATIO = 0.5
_SAMPLE_CHARACTERS = 3_000
_LANGUAGE_SAMPLE_COUNT = 5  # A quotation or a bibliography may fill any one sample.
_WORD_SAMPLE_CHARACTERS = 240_000  # of the reference, for its word frequencies


class Work(NamedTuple):
    """A text of the reference.

    Attributes:
        author: Its author's name.
        name: Its file or its `work` value, for messages.
        text: Its content.
        is_collection: Whether it joins many short texts, such as messages.
    """

    author: str
    name: str
    text: str
    is_collection: bool = False


def _iterate_works(corpus: Corpus) -> Iterator[Work]:
    """Yield each author's part of each work. An author's short rows without a work are one."""
    for indices in group_indices(corpus.contribution_ids):
        example = corpus.examples[indices[0]]
        name = example.work or example.author
        texts = corpus.texts[indices].tolist()
        if example.work:
            yield Work(example.author, name, "\n".join(texts))
        elif np.median([len(text) for text in texts]) > MAX_MESSAGE_CHARACTERS:
            yield from (Work(example.author, name, text) for text in texts)
        else:
            text = "\n".join(dict.fromkeys(texts))
            yield Work(example.author, name, text, is_collection=len(texts) > 1)


def _merge_duplicates(works: list[Work]) -> list[Work]:
    """Drop repeated works. Authors who have the same work get one name, unless it is very short."""
    canonical_names = {work.author: work.author for work in works}
    work_by_hash: dict[int, Work] = {}
    text_hashes = duplicates.hash_texts(work.text for work in works).tolist()
    for text_hash, work in zip(text_hashes, works, strict=True):
        original = work_by_hash.setdefault(text_hash, work)
        old_name = canonical_names[work.author]
        new_name = canonical_names[original.author]
        if old_name != new_name and passages.count_words(work.text) >= _MIN_AUTHOR_WORDS:
            for author, name in canonical_names.items():
                if name == old_name:
                    canonical_names[author] = new_name
    return [work._replace(author=canonical_names[work.author]) for work in work_by_hash.values()]


def _truncate_works(works: list[Work]) -> list[Work]:
    """Limit the number and total length of one author's `works`, to bound the cost of cutting."""
    if sum(len(work.text) for work in works) <= _MAX_AUTHOR_CHARACTERS:
        return works
    works = sorted(works, key=lambda work: -len(work.text))[:_MAX_WORKS_PER_AUTHOR]
    max_length = _MAX_AUTHOR_CHARACTERS // len(works)
    return [work._replace(text=work.text[:max_length]) for work in works]


def _select_authors(works: list[Work]) -> dict[str, list[Work]]:
    """Return the works of up to `_MAX_AUTHOR_COUNT` evenly spaced authors who have enough text."""
    works_by_author = defaultdict(list)
    for work in works:
        works_by_author[work.author].append(work)
    authors = []
    for author, author_works in works_by_author.items():
        openings = [work.text[:_SAMPLE_CHARACTERS] for work in author_works[:_MIN_AUTHOR_WORDS]]
        if passages.count_words("\n".join(openings)[:_SAMPLE_CHARACTERS]) >= _MIN_AUTHOR_WORDS:
            authors.append(author)
    count = min(len(authors), _MAX_AUTHOR_COUNT)
    selected_authors = [authors[index * len(authors) // count] for index in range(count)]
    return {author: _truncate_works(works_by_author[author]) for author in selected_authors}


def _hash_words(texts: list[str]) -> np.ndarray:
    """Return the case-insensitive hash of each token of `texts` that starts with a letter."""
    batch = tokenize_texts(texts)
    return batch.lowercase_token_hashes[batch.starts_with_flag(ALPHABETIC)]


def read_reference(reference: Any, encoding: str) -> tuple[Corpus, str]:
    """Read a directory, a table's file, a DataFrame or rows; also return its name for messages."""
    if isinstance(reference, str | os.PathLike):
        path: Path = inputs.require_path(reference)
        config = DataConfig.for_unsplit_corpus(str(path), path.is_file(), encoding)
        return sources.read_corpus(config), str(path)
    name = "The reference"
    table = inputs.normalize_labelled_table(reference, "reference")
    config = DataConfig.for_unsplit_corpus("", True)
    return sources.build_corpus_from_table(table, config, name), name


class ReferenceCorpus:
    """The distinct works of a reference, after normalization.

    Attributes:
        name: For messages.
        works: All of them.
        works_by_author: The authors and works that cases are compared with.

    Raises:
        UserError: If fewer than `MIN_AUTHOR_COUNT` authors have enough text.
    """

    def __init__(self, corpus: Corpus, name: str, normalizer: TextNormalizer) -> None:
        self.name = name
        works = list(_iterate_works(corpus))
        texts = normalizer.normalize_texts(work.text for work in works)
        works = [work._replace(text=text) for work, text in zip(works, texts, strict=True)]
        self.works = _merge_duplicates(works)
        self.works_by_author = _select_authors(self.works)
        if len(self.works_by_author) < MIN_AUTHOR_COUNT:
            raise UserError(
                f"{name} is too small a reference: it has {len(self.works_by_author)} distinct "
                f"authors with {_MIN_AUTHOR_WORDS} words or more. It needs {MIN_AUTHOR_COUNT}, "
                "and 20 are much better."
            )

        self._sentence_counts = []
        self._work_indices_by_sentence = defaultdict(list)
        for work_index, work in enumerate(self.works):
            sentence_hashes = set(duplicates.compute_overlap_hashes(work.text).tolist())
            self._sentence_counts.append(len(sentence_hashes))
            for sentence_hash in sentence_hashes:
                self._work_indices_by_sentence[sentence_hash].append(work_index)

        word_hashes = _hash_words(self._sample_texts())
        distinct_hashes, counts = np.unique(word_hashes, return_counts=True)
        ranking = np.argsort(-counts, kind="stable")
        self._common_word_hashes = distinct_hashes[ranking[:_LANGUAGE_WORD_COUNT]]
        self._reference_coverage = self._compute_coverage(word_hashes)

    def _sample_texts(self) -> list[str]:
        """Return an equally long part from the middle of each selected author's text."""
        length = _WORD_SAMPLE_CHARACTERS // len(self.works_by_author)
        samples = []
        for works in self.works_by_author.values():
            text = "\n".join(work.text for work in works)
            start = max(len(text) - length, 0) // 2
            samples.append(text[start : start + length])
        return samples

    def _compute_coverage(self, word_hashes: np.ndarray) -> float:
        """Return the fraction of `word_hashes` that are common words of the reference."""
        sorted_hashes = np.sort(word_hashes)
        starts = sorted_hashes.searchsorted(self._common_word_hashes, "left")
        ends = sorted_hashes.searchsorted(self._common_word_hashes, "right")
        return float(np.sum(ends - starts)) / max(len(word_hashes), 1)

    def find_language_mismatch(self, text: str, text_name: str) -> str | None:
        """Return a message if no sample of `text` is in the language of the reference."""
        last_start = max(len(text) - _SAMPLE_CHARACTERS, 0)
        for index in range(_LANGUAGE_SAMPLE_COUNT):
            start = index * last_start // (_LANGUAGE_SAMPLE_COUNT - 1)
            sample = text[start : start + _SAMPLE_CHARACTERS]
            coverage = self._compute_coverage(_hash_words([sample]))
            if coverage >= _MIN_COVERAGE_RATIO * self._reference_coverage:
                return None
        return (
            f"{text_name} seems to be in another language than the reference, whose commonest "
            f"words are {coverage:.0%} of it and {self._reference_coverage:.0%} of the reference. "
            "Use a reference in its language."
        )

    def find_overlapping_works(self, text: str) -> list[Work]:
        """Return the works that contain `text`, or much of which `text` contains."""
        sentence_hashes = set(duplicates.compute_overlap_hashes(text).tolist())
        shared_counts: Counter[int] = Counter()
        for sentence_hash in sentence_hashes:
            shared_counts.update(self._work_indices_by_sentence.get(sentence_hash, ()))
        overlapping_works = []
        for work_index, shared_count in sorted(shared_counts.items()):
            shorter_count = min(len(sentence_hashes), self._sentence_counts[work_index])
            if shared_count > _MIN_OVERLAP_FRACTION * shorter_count:
                overlapping_works.append(self.works[work_index])
        return overlapping_works
