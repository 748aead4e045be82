"""The words that make a known and a questioned text most alike, and least."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from iliad_cls.data.text import ngrams, vocabulary
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.model.open_set.counts import BUCKET_BITS, VIEW_NAMES
from iliad_cls.model.open_set.vectors import FEATURE_COUNT
from iliad_cls.model.word_statistics import count_terms
from iliad_cls.stylometry.verification.reference_model import ReferenceModel, pool_passages

_WORDS_PER_DIRECTION = 8
_WORD_VIEW_INDEX = VIEW_NAMES.index("frequent")


class WordContribution(NamedTuple):
    """One word's term in the cosine between two texts.

    Attributes:
        word: In lower case.
        weight: Positive if both texts depart from the reference in the same direction.
        rates: Uses per 1,000 tokens in the known text, the questioned text and the reference.
    """

    word: str
    weight: float
    rates: list[float]


class WordComparer:
    """Compares questioned texts with `known_works` in the single-word view of `model`."""

    def __init__(self, model: ReferenceModel, known_works: list[str]) -> None:
        self._model = model
        self._known_counts = self._count_tokens(known_works)
        self._known_scores = self._compute_z_scores(known_works)
        self._reference_counts = vocabulary.count_tokens(model.texts, lowercase=True)
        words = [word for word in vocabulary.rank_tokens(self._reference_counts) if word.isalpha()]
        # A token that is mostly part of a longer word, as the "t" of "don't" is, is not listed.
        term_counts = count_terms(model.texts)
        self._fragments = {
            word for word in words if 2 * term_counts[word] < self._reference_counts[word]
        }
        batch = tokenize_texts(words)
        is_one_token = np.repeat(batch.token_counts == 1, batch.token_counts)
        buckets = ngrams.hash_unigrams(batch.lowercase_token_hashes[is_one_token], BUCKET_BITS)
        words = [word for word, count in zip(words, batch.token_counts, strict=True) if count == 1]
        # Of words whose hashes collide, the commonest names the bucket.
        word_by_bucket = dict(zip(buckets.tolist()[::-1], words[::-1], strict=True))
        view_buckets = model.vectorizer.buckets[_WORD_VIEW_INDEX].tolist()
        self._column_words = [word_by_bucket.get(bucket, "") for bucket in view_buckets]

    def _count_tokens(self, texts: list[str]) -> Counter[str]:
        normalized_texts = self._model.normalizer.normalize_texts(texts)
        return vocabulary.count_tokens(normalized_texts, lowercase=True)

    def _compute_z_scores(self, texts: list[str]) -> np.ndarray:
        """Return the mean scaled z-score of each word in `texts`, shape [FEATURE_COUNT]."""
        span = pool_passages(self._model.vectorize_works(texts).vectors)
        return span.get_view(_WORD_VIEW_INDEX).points[0]

    def find_contributions(self, text: str) -> list[WordContribution]:
        """Return the words with the highest and the lowest weights, of those that either has."""
        questioned_counts = self._count_tokens([text])
        all_counts = [self._known_counts, questioned_counts, self._reference_counts]
        totals = [max(counts.total(), 1) for counts in all_counts]
        weights = self._known_scores * self._compute_z_scores([text])
        contributions = []
        for column in sorted(range(FEATURE_COUNT), key=lambda column: -weights[column]):
            word = self._column_words[column]
            rates = [
                1_000 * counts[word] / total
                for counts, total in zip(all_counts, totals, strict=True)
            ]
            if (rates[0] or rates[1]) and word not in self._fragments:
                contributions.append(WordContribution(word, float(weights[column]), rates))
        positive = [contribution for contribution in contributions if contribution.weight > 0]
        negative = [contribution for contribution in contributions if contribution.weight < 0]
        return positive[:_WORDS_PER_DIRECTION] + negative[::-1][:_WORDS_PER_DIRECTION]
