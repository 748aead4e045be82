"""One verdict for the rows of a table that share a value."""

import csv
import io

import numpy as np
import pytest
from support.commands import run_cli
from support.corpora import generate_synthetic_text
from support.files import write_file
from support.questioned import assert_consistent_fields, select_fields

import iliad_cls
from iliad_cls.data.text.characters import CURRENT_RULES
from iliad_cls.inference.predictor import Predictor
from iliad_cls.inference.questioned import QuestionedText
from iliad_cls.sklearn import AuthorClassifier


def generate_messages(author, message_count, seed=9):
    return generate_synthetic_text(author, 10 * message_count, seed).split("\n")


def interleave_rows(authors_by_sender, message_count=90):
    """Return a table in which the senders take turns."""
    messages = {
        sender: generate_messages(author, message_count)
        for sender, author in authors_by_sender.items()
    }
    return [
        {"sender": sender, "text": messages[sender][index]}
        for index in range(message_count)
        for sender in messages
    ]


def write_table(path, rows):
    lines = [f"{row['sender']}\t{row['text']}" for row in rows]
    return write_file(path, "\n".join(["Sender\ttext", *lines]))


@pytest.fixture(scope="module")
def message_model():
    messages = [text for author in range(3) for text in generate_messages(author, 300, seed=0)]
    classifier = AuthorClassifier(["model=style", "data.folds=2"])
    return classifier.fit(messages, np.repeat(["a0", "a1", "a2"], 300)).model_


def test_interleaved_rows_get_one_verdict_for_each_group(message_model):
    rows = interleave_rows({"y": 1, "x": 0, "z": 11})
    results = message_model.predict(rows, group_by="sender")
    assert select_fields(results, "group", "row_count") == [("y", 90), ("x", 90), ("z", 90)]
    assert select_fields(results[:2], "author", "verdict") == [
        ("a1", "attributed"),
        ("a0", "attributed"),
    ]
    assert results[2]["verdict"] != "attributed"
    assert_consistent_fields(results)
    row_token_count = sum(result["tokens"] for result in message_model.predict(rows))
    assert sum(result["tokens"] for result in results) == row_token_count


def test_each_row_is_scored_as_a_training_row(message_model):
    messages = [" ".join(text.split()[:7]) for text in generate_messages(0, 25)]
    expected = message_model.score_texts(messages).scores.pool_spans().logits[0]
    predictor = Predictor(message_model)
    [span] = predictor.score_passages(
        predictor.tokenize_texts(["\n".join(messages)]), is_whole_text=[True], has_row_lines=True
    )
    np.testing.assert_allclose(span.logits, expected, atol=1e-5)


def test_passages_divide_only_rows_that_are_longer_than_a_passage():
    rows = ["a b c", "d e f", "", "g h i", "j k l m n o p q r s t", "u v"]
    lines = [(number, f"{row}\n") for number, row in enumerate(rows, start=1)]
    passages = list(
        QuestionedText({}, lines, has_row_lines=True).iterate_passages(5, CURRENT_RULES)
    )
    assert passages[:2] == [("a b c", 1, 1), ("d e f\n\ng h i", 2, 4)]
    assert " ".join(passage.text for passage in passages).split() == " ".join(rows).split()


def test_a_row_without_a_value_is_judged_alone(message_model):
    rows = interleave_rows({"x": 0, None: 1, " ": 2}, message_count=1) * 2
    results = message_model.predict(rows, group_by="sender")
    assert select_fields(results, "group", "row_count") == [("x", 2), *[(None, 1)] * 4]
    assert [result["row"] for result in results[1:]] == [2, 3, 5, 6]
    [alone] = message_model.predict(rows[1]["text"])
    assert results[1]["probabilities"] == pytest.approx(alone["probabilities"], abs=1e-5)


def test_groups_of_different_tables_stay_apart(style_run, tmp_path):
    paths = [
        write_table(tmp_path / f"{author}.tsv", interleave_rows({"007": author}))
        for author in range(2)
    ]
    printed = run_cli("predict", style_run, *paths, "--group-by=sender", "--format=csv").stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert select_fields(rows, "source", "group", "row_count", "author") == [
        (str(paths[0]), "007", "90", "a0"),
        (str(paths[1]), "007", "90", "a1"),
    ]
    table = run_cli("predict", style_run, paths[0], "--group-by=sender").stdout
    assert "0.tsv, group 007, 90 rows" in table


def test_a_directory_of_mail_files_is_one_table(style_run, tmp_path):
    for index, text in enumerate(generate_messages(0, 3)):
        write_file(tmp_path / f"{index}.eml", f"From: x@example.org\nSubject: s\n\n{text}\n")
    results = run_cli(
        "predict", style_run, tmp_path, "--group-by=author", "--format=jsonl"
    ).json_rows
    assert select_fields(results, "source", "row_count") == [(str(tmp_path), 3)]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([{"text": "a", "sender": "x"}], {"group_by": "from"}, "'from'.*text, sender"),
        (["a"], {"group_by": "sender"}, "not a table"),
        ([{"text": "a", "sender": "x"}], {"group_by": "sender", "per": "line"}, "--per line"),
        ([{"text": "a", "sender": "x"}], {"group_by": ["sender"]}, "column's name"),
    ],
)
def test_invalid_grouping_is_rejected(style_model, texts, options, message):
    with pytest.raises(iliad_cls.UserError, match=message):
        style_model.predict(texts, **options)
