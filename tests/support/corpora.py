"""Demo, synthetic and real corpora."""

import os
from pathlib import Path

import numpy as np
import pytest

from iliad_cls.data.corpus.sources import DEMO_DIRECTORY
from support.files import write_file

DEMO_AUTHORS = ("ballad", "chronicle", "logbook")
CORPORA_DIRECTORY = (
    Path(os.environ["ILIAD_CLS_DATA"]).parent if os.environ.get("ILIAD_CLS_DATA") else None
)


def read_demo_lines(author):
    """Return the lines of one of `DEMO_AUTHORS`."""
    return (DEMO_DIRECTORY / f"{author}.txt").read_text().splitlines()


def write_demo_documents(directory, work_count=4, line_count=60):
    """Write the demo corpus as AUTHOR/workN.txt, `line_count` lines each; return `directory`."""
    for author in DEMO_AUTHORS:
        lines = read_demo_lines(author)
        for work_index in range(work_count):
            start = work_index * line_count
            text = "\n".join(lines[start : start + line_count])
            write_file(directory / author / f"work{work_index}.txt", text)
    return directory


def require_corpus(name):
    """Return the directory of the real corpus `name`, or skip the test."""
    if not (CORPORA_DIRECTORY and (CORPORA_DIRECTORY / name).exists()):
        pytest.skip(f"needs the real corpus {name}/, as a sibling of $ILIAD_CLS_DATA")
    return CORPORA_DIRECTORY / name


def _generate_vocabulary(word_count):
    """Return seeded pseudo-words of 2 to 7 letters; one in six ends in punctuation."""
    letters = np.array(list("abcdefghiklmnoprstuw"))
    generator = np.random.default_rng(0)
    vocabulary = []
    for index in range(word_count):
        word = "".join(generator.choice(letters, 2 + index % 6))
        punctuation = {0: ",", 1: "."}.get(index % 12, "")
        vocabulary.append(word + punctuation)
    return vocabulary


_SYNTHETIC_VOCABULARY = _generate_vocabulary(400)


def generate_synthetic_text(author, word_count, seed=0):
    """Return `word_count` pseudo-words, ten per line, drawn from a Zipf distribution.

    The integer `author` perturbs the log frequencies strongly, and `seed`, the work, weakly.
    """
    vocabulary_size = len(_SYNTHETIC_VOCABULARY)
    author_offsets = np.random.default_rng([1, author]).normal(0, 0.6, vocabulary_size)
    generator = np.random.default_rng([2, author, seed])
    work_offsets = generator.normal(0, 0.15, vocabulary_size)
    frequencies = np.exp(author_offsets + work_offsets) / np.arange(5, vocabulary_size + 5)
    words = generator.choice(_SYNTHETIC_VOCABULARY, word_count, p=frequencies / frequencies.sum())
    return "\n".join(" ".join(words[start : start + 10]) for start in range(0, word_count, 10))


def write_synthetic_corpus(directory, authors, work_count=4, word_count=1_500):
    """Write aN/essayM.txt for each integer N in `authors`; return `directory`."""
    for author in authors:
        for work_index in range(work_count):
            text = generate_synthetic_text(author, word_count, seed=work_index)
            write_file(directory / f"a{author}" / f"essay{work_index}.txt", text)
    return directory
