"""Simulated authors and genres, which vary more than those of the public corpora.

Real collections all have about the same ratio of variation between authors to variation between
works. Formulaic or generated text does not, and the scorer must not extrapolate blindly there.
"""

import random
import re
from collections import Counter

import numpy as np

from scorer_training.corpora import Collection

_AUTHOR_COUNT = 24
_GENRE_FRACTION = 0.4  # of a work's text, in a simulated genre


def simulate_collection(source: Collection, generator: random.Random) -> Collection:
    """Draw words independently, at `source`'s rates times log-normal author and work effects."""
    sample = " ".join(works[0][:20_000] for works in source.authors[:20]).split()
    vocabulary_size = generator.choice([200, 500, 1_500, 5_000])
    words, counts = map(np.array, zip(*Counter(sample).most_common(vocabulary_size), strict=True))
    author_deviation = generator.uniform(0.2, 0.9)
    work_deviation = author_deviation * generator.uniform(0.1, 0.7)
    word_count = generator.choice([600, 1_500, 3_000, 6_000])
    rng = np.random.default_rng(generator.getrandbits(32))
    authors = []
    for _ in range(_AUTHOR_COUNT):
        author_rates = counts * rng.lognormal(0, author_deviation, len(words))
        works = []
        for _ in range(5):
            rates = author_rates * rng.lognormal(0, work_deviation, len(words))
            works.append(" ".join(rng.choice(words, word_count, p=rates / rates.sum())))
        authors.append(works)
    return Collection(f"simulated {source.name}", source.language, authors, source.weight)


def simulate_genre(text: str, is_dialogue: bool) -> str:
    """Keep the shortest sentences of `text`, which are mostly speech, or else the longest."""
    sentences = re.split(r"(?<=[.!?;])\s+", text)
    order = sorted(range(len(sentences)), key=lambda index: len(sentences[index]))
    order = order if is_dialogue else order[::-1]
    lengths = np.cumsum([len(sentences[index]) for index in order])
    kept = order[: np.searchsorted(lengths, _GENRE_FRACTION * lengths[-1]) + 1]
    return " ".join(sentences[index] for index in sorted(kept))
