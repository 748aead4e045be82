"""Passages that a questioned text shares with the known texts are no evidence."""

import pytest
from support.corpora import generate_synthetic_text
from support.questioned import assert_consistent_fields, select_fields

KNOWN_LINES = generate_synthetic_text(0, 1_500, seed=0).split("\n")
QUOTATION = "\n".join(KNOWN_LINES[20:100])
UNSHARED_TEXT = generate_synthetic_text(1, 300, seed=9)


@pytest.mark.parametrize("per", ["document", "section", "segment", "passage"])
def test_a_quotation_changes_no_probability_and_is_reported(style_model, per):
    quoting, expected = style_model.predict([f"{UNSHARED_TEXT}\n{QUOTATION}", UNSHARED_TEXT], per)
    assert quoting["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-6)
    assert select_fields([quoting, expected], "shared_words") == [(800,), (0,)]
    assert "800 words shared with the known texts, from line 31" in quoting["reason"]


def test_a_known_text_gets_no_verdict_unless_the_exclusion_is_off(style_model):
    [result] = style_model.predict(QUOTATION)
    assert (result["verdict"], result["tokens"]) == ("uncertain", 0)
    assert "repeats known text" in result["reason"]
    assert_consistent_fields([result])
    [result] = style_model.predict(QUOTATION, exclude_shared=False)
    assert (result["verdict"], result["author"]) == ("attributed", "a0")


def test_only_the_quoting_row_of_a_table_loses_words(style_model):
    texts = ["one two", " ".join(KNOWN_LINES[:4]), *KNOWN_LINES[50:54], "three"]
    results = style_model.predict({"text": texts})
    assert [result["shared_words"] for result in results] == [0, 40, 0, 0, 0, 0, 0]


def test_a_group_loses_a_run_of_known_rows(style_model):
    texts = [*UNSHARED_TEXT.split("\n"), *KNOWN_LINES[:80]]
    [result] = style_model.predict({"text": texts, "id": [1] * 110}, group_by="id")
    assert (result["author"], result["shared_words"], result["row_count"]) == ("a1", 800, 110)
