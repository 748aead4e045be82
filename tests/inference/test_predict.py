"""`predict` on lines, passages, documents and tables."""

import csv
import functools
import io
import json
import textwrap
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import imports_module, run_cli, run_subprocess, start_subprocess
from support.corpora import DEMO_AUTHORS, read_demo_lines
from support.files import read_csv, write_file
from support.training import get_probabilities

import iliad_cls
from iliad_cls.inference import predict

FRENCH = "Longtemps nous avons marché sous les arbres, sans rien dire de ce qui venait. " * 12


def read_demo_text(style, line_count=100):
    return "\n".join(read_demo_lines(style)[-line_count:])


def test_a_new_process_reproduces_the_test_accuracy(demo_run):
    rows = read_csv(demo_run.path / "predictions.csv")
    text = "\n".join(row["text"] for row in rows)
    outcome = run_subprocess(
        "predict", demo_run, "-", "--per", "line", "--format", "jsonl", input=text
    )
    assert outcome.stderr == ""
    assert [result["author"] for result in outcome.json_rows] == [row["predicted"] for row in rows]
    is_correct = [row["predicted"] == row["author"] for row in rows]
    assert np.mean(is_correct) == pytest.approx(demo_run.metrics["test"]["accuracy"])
    assert np.mean(is_correct) > 0.85


@given(st.lists(st.text() | st.sampled_from(read_demo_lines("ballad")), min_size=1, max_size=5))
def test_probabilities_do_not_depend_on_the_batch(demo_model, texts):
    together = get_probabilities(demo_model.predict([*texts, "padding " * 200], "line"))[:-1]
    alone = [get_probabilities(demo_model.predict([text], "line"))[0] for text in texts]
    np.testing.assert_allclose(together, alone, atol=1e-5)
    np.testing.assert_allclose(np.sum(alone, axis=1), 1)


@pytest.mark.parametrize("per", ["line", "passage", "document"])
def test_predict_sets_no_evidence_for_unknown_tokens(demo_model, per):
    results = demo_model.predict(["", " \n", "zzz qqq", "x" * 200_000], per)
    assert [result["no_evidence"] for result in results] == [True] * 4
    assert np.isfinite(get_probabilities(results)).all()
    assert demo_model.predict([], per) == []


def test_single_line_has_same_probabilities_at_every_level(demo_model):
    lines = read_demo_lines("logbook")[:9]
    np.testing.assert_allclose(
        *(get_probabilities(demo_model.predict(lines, per)) for per in ("line", "document"))
    )


@pytest.mark.parametrize("run", ["demo_run", "documents_run"])
def test_predictions_are_invariant_to_layout(run, request):
    model = iliad_cls.load(request.getfixturevalue(run))
    for style in DEMO_AUTHORS:
        text = read_demo_text(style).replace("fog", '"fog"', 2)
        forms = [
            text,
            text.replace('"fog"', "“fog”"),
            *(textwrap.fill(text, width) for width in (25, 10**6)),
        ]
        results = model.predict(forms, exclude_shared=False)  # They overlap the training text.
        assert {(result["author"], result["verdict"]) for result in results} == {
            (style, "attributed")
        }
        np.testing.assert_allclose(
            get_probabilities(results), get_probabilities(results[:1]) * 4, atol=1e-6
        )


def test_strangers_are_not_attributed(demo_run, demo_model):
    known_words = "The fog and the fog was by the fog, who was at the mill; " * 30
    results = demo_model.predict(
        [FRENCH, known_words, "愿世界和平。" * 40, read_demo_text("ballad", 2), ""]
    )
    assert [result["verdict"] for result in results] == ["unknown"] * 3 + ["uncertain"] * 2
    table = run_cli("predict", demo_run, "--text", FRENCH).stdout
    assert "unknown  none of these" in table


def test_passages_cover_a_streamed_document(demo_model, tmp_path, monkeypatch):
    text = read_demo_text("ballad", 300) + "\n" + read_demo_text("logbook", 300)
    predict_all = functools.partial(demo_model.predict, exclude_shared=False)
    expected = predict_all([text])
    assert expected[0]["verdict"] != "attributed"
    monkeypatch.setattr(predict, "_CHUNK_CHARACTERS", 3_000)
    rows = predict_all(write_file(tmp_path / "a.txt", text), "passage")
    assert (rows[0]["first_line"], rows[-1]["last_line"]) == (1, 600)
    assert (rows[0]["author"], rows[-1]["author"]) == ("ballad", "logbook")
    assert sum(row["tokens"] for row in rows) == expected[0]["tokens"]
    np.testing.assert_allclose(
        get_probabilities(predict_all([text])), get_probabilities(expected), atol=1e-5
    )


def test_predict_reads_common_file_encodings(demo_run, tmp_path):
    text = read_demo_text("ballad") + " é"
    header = "Licence words\n*** START OF THE PROJECT GUTENBERG EBOOK X ***\n\nProduced by A\n\n"
    write_file(tmp_path / "a.txt", text)
    write_file(tmp_path / "b.TXT", text.replace("\n", "\r\n").encode("utf-16"))
    write_file(
        tmp_path / "c/d.txt", f"{header}{text}\n*** END OF THE PROJECT GUTENBERG EBOOK X ***\nLaw"
    )
    outcome = run_cli("predict", demo_run, tmp_path, "--format=jsonl")
    assert len(outcome.json_rows) == 3 and len({row["tokens"] for row in outcome.json_rows}) == 1
    assert "d.txt: removed Project Gutenberg" in outcome.stderr

    write_file(tmp_path / "0.txt", f"{text} é".encode("latin-1"))
    outcome = run_cli("predict", demo_run, tmp_path, "--format=jsonl")
    assert outcome.assert_user_error("0.txt (line 100", "--encoding")
    assert len(outcome.stdout.splitlines()) == 3
    assert (
        len(
            run_cli(
                "predict", demo_run, tmp_path / "0.txt", "--encoding=latin1", "--format=jsonl"
            ).json_rows
        )
        == 1
    )


@pytest.mark.parametrize("per", ["line", "document"])
def test_a_table_gets_a_result_for_each_row(demo_run, tmp_path, per):
    path = write_file(tmp_path / "a.csv", 'id;Text\n-7;"=cmd()\nfog"\n007;\n')
    rows = run_cli("predict", demo_run, path, "--per", per, "--format=jsonl").json_rows
    assert [(row["row"], row["input"]) for row in rows] == [
        (1, {"id": "-7", "Text": "=cmd()\nfog"}),
        (2, {"id": "007", "Text": ""}),
    ]
    printed = run_cli("predict", demo_run, path, "--per", per, "--format=csv").stdout
    first, _ = csv.DictReader(io.StringIO(printed, newline=""))
    assert (first["row"], first["input.id"], first["input.Text"]) == ("1", "-7", "'=cmd()\nfog")


def test_a_closed_pipe_is_no_error(demo_run, tmp_path):
    path = write_file(tmp_path / "a.txt", (read_demo_text("ballad") + "\n") * 100)
    with start_subprocess("predict", demo_run, path, "--per=line", "--format=jsonl") as command:
        assert json.loads(command.stdout.readline())["line"] == 1
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == ("", 0)


def test_evaluate_knows_training_lines_in_passages_and_the_reread_demo_text(
    demo_run, documents_run, tmp_path
):
    write_file(tmp_path / "works/ballad_a.txt", "\n".join(read_demo_lines("ballad")[:60]))
    write_file(tmp_path / "lines/ballad.txt", "\n".join(read_demo_lines("ballad")[:60]))
    for run, kind, directory in (
        (demo_run, "documents", "works"),
        (documents_run, "lines", "lines"),
    ):
        [scores] = run_cli(
            "evaluate", run, f"data={kind}", f"data.path={tmp_path / directory}", "--format=jsonl"
        ).json_rows
        assert scores["seen_in_training"] > 0.8 * scores["n"]


def test_evaluate_warns_of_training_overlap_and_unknown_authors(documents_run, tmp_path):
    write_file(tmp_path / "ballad_seen.txt", " ".join(read_demo_lines("ballad")[3:60]))
    write_file(tmp_path / "logbook_new.txt", read_demo_text("logbook"))
    write_file(tmp_path / "stranger_new.txt", FRENCH)
    outcome = run_cli(
        "evaluate", documents_run, "data=documents", f"data.path={tmp_path}", "--format=jsonl"
    )
    [scores] = outcome.json_rows
    assert (scores["accuracy"], scores["seen_in_training"], scores["documents"]["n"]) == (1, 1, 2)
    assert "does not know stranger" in outcome.stderr and "was trained on 1 of" in outcome.stderr


def test_a_table_in_a_text_file_and_a_missing_value(style_run, tmp_path):
    posts = write_file(tmp_path / "posts.txt", "id\tbody\n1\tone two\n2\tthree\n".encode("utf-16"))
    rows = run_cli("predict", style_run, posts, "--text-column=body", "--format=jsonl").json_rows
    assert [row["input"]["body"] for row in rows] == ["one two", "three"]
    printed = run_cli(
        "predict",
        style_run,
        write_file(tmp_path / "a.jsonl", '{"text": "a", "x": [NaN, 1e999]}'),
        "--format=jsonl",
    ).stdout
    assert json.loads(printed, parse_constant=pytest.fail)["input"]["x"] == [None, None]


def test_markup_on_standard_input_is_not_scored_as_prose(style_run):
    page = "<!DOCTYPE html><html><script>var a, b;</script><p>one two</p></html>"
    assert (
        run_subprocess("predict", style_run, "--format=jsonl", input=page).json_rows[0]["tokens"]
        == 2
    )


def test_a_model_without_a_network_needs_no_tensorflow(style_run):
    assert not imports_module("tensorflow", "predict", style_run, "--text", "a")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("per", ["line", "document", "passage"])
def test_string_gives_the_same_result_with_its_line_end(demo_model, line_end, per):
    lines = [*read_demo_lines("logbook")[:3], "12 ships came", "> a quoted line", ""]
    with warnings.catch_warnings(action="ignore"):
        expected = demo_model.predict(lines, per)
        assert demo_model.predict([line + line_end for line in lines], per) == expected
