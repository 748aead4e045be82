"""Removal of artifacts that an edition or a program added to a text. Random tests are seeded."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import write_file

from iliad_cls import UserError
from iliad_cls.data.readers import formats, mojibake, prose
from iliad_cls.data.readers.messages import discard_message
from iliad_cls.data.text import passages
from iliad_cls.data.text.tokenizer import tokenize_texts

WORDS = ["office", "final", "conflict", "l'état", "don't", "δ'έ", "м'яч", "government", "coeur,"]
TYPOGRAPHIC_SUBSTITUTIONS = [
    ("ffi", "ﬃ"),
    ("fi", "ﬁ"),
    ("fl", "ﬂ"),
    ("oe", "œ"),
    ("ern", "ern-\n"),
    ("ern", "ern\xad \r\n  "),
    *(("'", apostrophe) for apostrophe in "’ʼ`´′ʻ᾽՚׳＇"),
    *((" ", f" {direction_mark}") for direction_mark in "\u200f\u202b\u2067\u061c"),
]
WORK = "Sing, goddess.\nProduced by the labour of many hands,\nthe wall stood.\n"
HEADER = "The Project Gutenberg eBook of X\n\n"
START = "*** START OF THE PROJECT GUTENBERG EBOOK X ***\n"
END = "*** END OF THE PROJECT GUTENBERG EBOOK X ***\n"
SMALL_PRINT = (
    "***START**THE SMALL PRINT!**FOR PUBLIC DOMAIN ETEXTS\nLaw.\n*END*THE SMALL PRINT! "
    "Ver.93*END*\n"
)


def strip_boilerplate(text):
    lines = prose.extract_prose_lines(text.splitlines(keepends=True), "a", discard_message)
    return "".join(line for _, line in lines)


@given(
    st.lists(st.sampled_from(WORDS), min_size=1),
    st.lists(st.sampled_from(TYPOGRAPHIC_SUBSTITUTIONS), max_size=4),
)
def test_typographic_variants_give_the_same_tokens(words, substitutions):
    text = " ".join(words)
    variant = text
    for old, new in dict(substitutions).items():
        variant = variant.replace(old, new)
    np.testing.assert_array_equal(tokenize_texts([variant]).entries, tokenize_texts([text]).entries)


@given(st.text(st.sampled_from("ab é’“ñжΩ月\n"), max_size=40))
def test_repair_text_keeps_valid_text_and_undoes_mojibake(text):
    assert mojibake.repair_text(text) == text
    garbled = "".join(
        bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in text.encode()
    )
    assert mojibake.repair_text(garbled) == text


def test_tokenizer_keeps_spaces_in_thai_but_not_in_chinese():
    assert ord(" ") in tokenize_texts(["กา กา"]).code_points[:-1]
    assert ord(" ") not in tokenize_texts(["月 月"]).code_points[:-1]


@pytest.mark.parametrize("syllable", ["བོད་", "ሰላም፡", "ꆈ", "ꦗꦶ", "ก"])
def test_scripts_without_spaces_are_split_into_passages(syllable):
    assert len(passages.split_passages(syllable * 6_000, 500)) == 12


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}{START}\nProduced by A. B.\n{WORK}{END}Licence\n",
        f"{HEADER}{START}\nTranscribed from the 1890 edition by A. B.\n\n{WORK}End of Project "
        "Gutenberg's X\n",
        f"{HEADER}{START}\nThis eBook was produced by A and the\nOnline Proofreading "
        f"Team\n\n{WORK}",
        f"{HEADER}{START}{WORK}{END}Licence\n".replace("THE PROJECT", "THIS COPYRIGHTED PROJECT"),
        f"{HEADER}*** START OF THE PROJECT GUTENBERG EBOOK A LONG\nTITLE ***\n{WORK}",
        f"{HEADER}{SMALL_PRINT}\nThis etext was prepared by A. B.\n\n{WORK}",
        f"{HEADER}{START}{WORK}{SMALL_PRINT}",
        f"{WORK}{END}Licence\n{SMALL_PRINT}More law.\nAnd more.\n",
    ],
)
def test_strip_boilerplate_keeps_only_the_work(text):
    assert strip_boilerplate(text).strip() == WORK.strip()


def test_strip_boilerplate_keeps_a_work_above_a_start_marker():
    assert strip_boilerplate(f"{WORK * 9}{START}{WORK}") == WORK * 10


@pytest.mark.parametrize("invalid_bytes", [b"\0", b"\x1a", b"\xff", b"\xe2\x80"])
def test_one_invalid_character_is_ignored(tmp_path, invalid_bytes):
    path = write_file(tmp_path / "a.txt", WORK.encode() * 2 + invalid_bytes + WORK.encode())
    text = formats.read_text(path, "utf-8", discard_message)
    expected_tokens = tokenize_texts([WORK * 3]).get_token_strings()
    assert tokenize_texts([text]).get_token_strings() == expected_tokens


def test_utf8_file_is_rejected_under_an_8_bit_encoding(tmp_path):
    path = write_file(tmp_path / "a.txt", "plain\ncafé")
    with pytest.raises(UserError, match="a.txt, line 2: it is UTF-8"):
        formats.read_text(path, "cp1252", discard_message)


def test_hyphenation_does_not_move_passage_boundaries():
    plain_passages = passages.split_passages("an INQUEST was holden " * 50, 7)
    hyphenated_passages = passages.split_passages("an INQ-\nUEST was hol-\nden " * 50, 7)
    np.testing.assert_array_equal(
        tokenize_texts(plain_passages).entries, tokenize_texts(hyphenated_passages).entries
    )
    assert len(hyphenated_passages) == len(plain_passages)
