"""Tokenization, n-gram counting and passage splitting."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iliad_cls.data.text import characters, ngrams, passages
from iliad_cls.data.text.array_ops import NUMPY_OPS
from iliad_cls.data.text.tokenizer import tokenize_texts


def get_tokens(*texts):
    return [tokenize_texts([text]).get_token_strings() for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sing, O  goddess’ son!", ["Sing", ",", "O", "goddess", "'", "son", "!"]),
        ("μῆνιν ἄειδε Пушкин", ["μῆνιν", "ἄειδε", "Пушкин"]),
        ("हिन्दी भाषा كَتَبَ", ["हिन्दी", "भाषा", "كَتَبَ"]),
        ("愿世界\n和平。ok", ["愿", "世", "界", "和", "平", "。", "ok"]),
        ("yes 👍🏽❤️", ["yes", "👍🏽", "❤️"]),
        ("\ufeff soft\xadly\t", ["softly"]),
        ("", []),
    ],
)
def test_tokenizer_handles_each_script_in_nfc_and_nfd(text, expected):
    assert get_tokens(text, unicodedata.normalize("NFD", text)) == [expected, expected]


@given(st.lists(st.text(), min_size=1, max_size=4))
def test_tokenization_is_independent_of_batch(texts):
    for field in ("entries", "token_hashes", "token_counts"):
        alone = np.concatenate([getattr(tokenize_texts([text]), field) for text in texts])
        np.testing.assert_array_equal(getattr(tokenize_texts(texts), field), alone)


@given(st.lists(st.lists(st.integers(10, 13), max_size=12), min_size=1, max_size=4))
def test_count_ngrams_matches_reference_loop(rows):
    units = np.array([unit for row in rows for unit in row], np.int64)
    counts = ngrams.count_ngrams(
        NUMPY_OPS, units, np.cumsum([0, *map(len, rows)]), max_length=3, hash_bits=30
    )
    for index, row in enumerate(rows):
        framed = ("start", *row, "end")
        expected = Counter(framed[i : i + n] for n in (1, 2, 3) for i in range(len(framed) - n + 1))
        actual = counts.values[(counts.rows == index) & (counts.columns > 0)]
        assert sorted(actual) == sorted(expected.values())


@given(st.text("ab -\n月，\u3000\x1c", max_size=200), st.integers(1, 9))
def test_split_passages_preserves_all_words(text, size):
    assert "".join(passages.split_passages(text, size)).split() == text.split()


def test_tokenized_text_is_cut_like_its_original():
    text = "Well, Emma's aunt didn't care--not at all; was it well-known? Yes. " * 20
    tokenized = " ".join(re.findall(r"\w+|--|\S", text))
    passages_by_text = [
        ["".join(passage.split()) for passage in passages.split_passages(source, 7)]
        for source in (text, tokenized)
    ]
    assert passages_by_text[0] == passages_by_text[1]
    assert passages.count_words(tokenized, characters.FORMAT_2_RULES) == len(tokenized.split())


def test_streaming_gives_the_same_passages_with_their_lines():
    lines = [(index, f"line {index} ends\n") for index in range(1, 20_001)]
    streamed = list(passages.stream_passages(lines, 300))
    whole = passages.split_passages("".join(text for _, text in lines), 300)
    assert [passage.text for passage in streamed] == [piece.strip() for piece in whole]
    assert streamed[-1][1:] == (19_901, 20_000)
