import json
from collections import Counter

import pytest
from support.commands import run_cli
from support.corpora import DEMO_AUTHORS, generate_synthetic_text, read_demo_lines
from support.files import read_csv, write_file


def test_evaluate_scores_each_author_of_a_shared_work_name_separately(style_run, tmp_path):
    rows = [
        {
            "text": generate_synthetic_text(author, 1_500, seed),
            "author": f"a{author}",
            "work": f"Essay {seed}",
        }
        for author in range(4)
        for seed in (8, 9)
    ]
    path = write_file(tmp_path / "essays.jsonl", "\n".join(map(json.dumps, rows)))
    outcome = run_cli(
        "evaluate", style_run.path, "data=table", f"data.path={path}", "--format=jsonl"
    )
    [scores] = outcome.json_rows
    assert scores["documents"] == {"correct": 8, "n": 8}


def build_demo_rows():
    return [
        {"text": f"{line} Then it was night.", "author": author}
        for author in DEMO_AUTHORS
        for line in read_demo_lines(author)[:20]
    ]


def test_evaluate_writes_predictions_that_match_the_confusion_matrix(demo_run, tmp_path):
    path = write_file(tmp_path / "rows.jsonl", "\n".join(map(json.dumps, build_demo_rows())))
    arguments = ["evaluate", demo_run.path, "data=table", f"data.path={path}", "--format=jsonl"]
    [scores] = run_cli(*arguments, "--out", tmp_path / "out").json_rows
    predictions = read_csv(tmp_path / "out/predictions.csv")
    counts = Counter((row["author"], row["predicted"]) for row in predictions)
    matrix_rows = read_csv(tmp_path / "out/confusion_matrix.csv")
    assert len(predictions) == scores["n"] == 60
    for row, expected in zip(matrix_rows, scores["confusion_matrix"], strict=True):
        assert [int(row[f"predicted.{author}"]) for author in DEMO_AUTHORS] == expected
        assert [counts[row["author"], author] for author in DEMO_AUTHORS] == expected
    assert (tmp_path / "out/figures/confusion_matrix.pdf").is_file()

    write_file(tmp_path / "out/predictions.csv", "edited")
    run_cli(*arguments, "--out", tmp_path / "out").assert_user_error("has been modified")
    run_cli(*arguments, "--out", demo_run.path).assert_user_error("holds a run")


def test_model_evaluate_gives_the_result_of_the_command(demo_run, demo_model, tmp_path):
    rows = build_demo_rows()
    path = write_file(tmp_path / "rows.jsonl", "\n".join(map(json.dumps, rows)))
    [expected] = run_cli(
        "evaluate", demo_run.path, "data=table", f"data.path={path}", "--format=jsonl"
    ).json_rows
    assert demo_model.evaluate(rows) == demo_model.evaluate(path) == expected
    with pytest.warns(UserWarning, match="does not know stranger"):
        scores = demo_model.evaluate([*rows, {"text": "Some other words.", "author": "stranger"}])
    assert (scores["n"], scores["unknown_authors"]) == (60, ["stranger"])
