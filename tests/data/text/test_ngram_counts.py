"""N-gram counts are the same however they are computed."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from iliad_cls.data.text import ngrams, views
from iliad_cls.data.text.array_ops import NUMPY_OPS
from iliad_cls.data.text.count_cache import CountCache
from iliad_cls.data.text.tokenizer import tokenize_texts

UNITS = st.integers(4, 9) | st.integers(-(2**63), 2**63 - 1)


@given(
    texts=st.lists(st.lists(UNITS, max_size=9), max_size=6),
    max_length=st.integers(1, 6),
    max_skip=st.integers(0, 3),
    hash_bits=st.sampled_from([10, 30]),
)
def test_in_place_counts_match_the_backend_independent_hashes(
    texts, max_length, max_skip, hash_bits
):
    units = np.array([unit for text in texts for unit in text], np.int64)
    splits = np.cumsum([0, *map(len, texts)])
    options = {"max_length": max_length, "max_skip": max_skip, "hash_bits": hash_bits}
    rows, bucket_arrays = ngrams.hash_ngrams(NUMPY_OPS, units, splits, **options)
    expected = Counter(
        pair for buckets in bucket_arrays for pair in zip(rows, buckets, strict=True)
    )
    counts = ngrams.count_ngrams(NUMPY_OPS, units, splits, **options)
    actual = [((row, bucket), count) for row, bucket, count in zip(*counts, strict=True)]
    assert actual == sorted(expected.items())


def count_characters(texts, cache=None, *, punctuation=True):
    ranked = views.RankedTokenBatch(tokenize_texts(texts), np.zeros(0, np.int64), cache)
    masked = ranked.mask_names_and_punctuation(names=True, punctuation=punctuation)
    return views.count_view_ngrams(masked, "characters")


def test_cache_returns_the_counts_of_any_batch_of_stored_texts(monkeypatch):
    texts = ["Sing, goddess!", "", "a" * 70_000, "the wrath"]
    reordered = [texts[3], texts[1], texts[0], texts[3]]
    cache = CountCache()
    for text in texts:
        count_characters([text], cache)
    for batch in (texts, [texts[0], "not stored"]):
        np.testing.assert_equal(count_characters(batch, cache), count_characters(batch))
    np.testing.assert_equal(
        count_characters(reordered, cache, punctuation=False),
        count_characters(reordered, punctuation=False),
    )

    expected = count_characters(reordered)
    monkeypatch.delattr(ngrams, "count_ngrams")
    np.testing.assert_equal(count_characters(reordered, cache), expected)
