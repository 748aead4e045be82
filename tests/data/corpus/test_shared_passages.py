"""Tests of removing the passages that a questioned text shares with known text."""

import textwrap

import numpy as np
import pytest
from support.corpora import generate_synthetic_text, require_corpus

from iliad_cls.data.corpus import shared_passages
from iliad_cls.data.corpus.shared_passages import ShingleIndex, remove_shared_passages
from iliad_cls.data.readers.sections import SectionLine, SectionStart

KNUNRELATED_TEXT = generate_synthetic_text(author=0, word_count=5_000)
KNOWN_WORDS = KNUNRELATED_TEXT.split()
UNRELATED_TEXT = generate_synthetic_text(author=1, word_count=200)
INDEX = ShingleIndex.from_texts([KNUNRELATED_TEXT])
QUOTATION = " ".join(KNOWN_WORDS[1_003:1_403])


@pytest.mark.parametrize(
    "quotation",
    [
        QUOTATION,
        f"“{QUOTATION.upper()}”",
        textwrap.fill(QUOTATION, 50),
        QUOTATION.replace(",", "").replace(".", ";"),
        QUOTATION.replace("e", "é").replace("a", "a\u0300"),
    ],
    ids=["verbatim", "uppercase", "wrapped", "repunctuated", "accented"],
)
def test_quotation_is_removed_exactly_and_line_numbers_are_kept(quotation):
    text = f"{UNRELATED_TEXT}\nFirst {quotation} last\n{UNRELATED_TEXT}"
    remaining_text, [passage] = remove_shared_passages(text, INDEX)
    assert remaining_text.split() == f"{UNRELATED_TEXT} First last {UNRELATED_TEXT}".split()
    assert remaining_text.count("\n") == text.count("\n")
    assert passage[:3] == (21, 21 + quotation.count("\n"), 400)
    assert "400 words shared with X" in shared_passages.format_shared_note([passage], "X")


def test_quotation_with_altered_words_is_one_passage():
    words = QUOTATION.split()
    words[12::15] = ["changed"] * len(words[12::15])
    _, [passage] = remove_shared_passages(" ".join(words), INDEX)
    assert passage.word_count >= 385


@pytest.mark.parametrize("text", ["", "\n", "... !", UNRELATED_TEXT, " ".join(KNOWN_WORDS[50:70])])
def test_unrelated_text_and_short_formula_are_unchanged(text):
    assert remove_shared_passages(text, INDEX) == (text, [])


def test_quotation_spans_consecutive_known_lines():
    index = ShingleIndex.from_texts(KNUNRELATED_TEXT.split("\n"))
    assert remove_shared_passages(QUOTATION, index)[0] == ""


def test_empty_index_removes_nothing():
    assert remove_shared_passages(QUOTATION, ShingleIndex.from_texts([])) == (QUOTATION, [])


def test_unspaced_script_is_matched_by_characters():
    known_text = "".join(map(chr, np.random.default_rng(0).integers(0x4E00, 0x5000, 500)))
    text = f"春眠{known_text[100:130]}，\n{known_text[130:160]}。曉"
    assert remove_shared_passages(text, ShingleIndex.from_texts([known_text]))[0] == "春眠\n曉"


def test_sampled_index_is_bounded_storable_and_removes_the_whole_quotation():
    array = ShingleIndex.from_texts([KNUNRELATED_TEXT], max_hash_count=300).to_array()
    assert array.dtype == np.uint32
    assert len(array) <= 301
    text = f"{UNRELATED_TEXT}\n{QUOTATION}\n{UNRELATED_TEXT}"
    remaining_text, [passage] = remove_shared_passages(text, ShingleIndex.from_array(array))
    assert remaining_text.split("\n")[20] == ""
    assert passage.word_count < 550


def test_stored_hashes_are_stable():
    index = ShingleIndex.from_texts(["Sing, goddess, the wrath of Achilles, son of Peleus"])
    assert index.to_array().tolist() == [1, 2246534493, 4074374342]


def test_stream_merges_a_passage_across_chunks_and_keeps_section_starts(monkeypatch):
    monkeypatch.setattr(shared_passages, "_CHUNK_CHARACTERS", 5_000)
    lines = f"{UNRELATED_TEXT}\n{KNUNRELATED_TEXT}\n{UNRELATED_TEXT}".splitlines(keepends=True)
    lines[30] = SectionLine(lines[30])
    lines[30].starts = [SectionStart(1, "II")]
    removed_passages = []
    index = ShingleIndex.from_texts([KNUNRELATED_TEXT])
    remaining = dict(
        shared_passages.filter_shared_lines(enumerate(lines, 1), index, removed_passages)
    )
    assert [passage[:3] for passage in removed_passages] == [(21, 520, 5_000)]
    assert list(remaining.values()) == lines[:20] + ["\n"] * 500 + lines[520:]
    assert remaining[31].starts == [SectionStart(1, "II")]


def test_epic_formulae_are_not_shared_passages():
    index = ShingleIndex.from_texts([(require_corpus("iliad") / "cowper.txt").read_text()])
    [odyssey_path] = require_corpus("homer-other").glob("*[oO]dyssey*")
    odyssey = odyssey_path.read_text()
    _, removed_passages = remove_shared_passages(odyssey, index)
    assert shared_passages.count_shared_words(removed_passages) < 0.002 * len(odyssey.split())
