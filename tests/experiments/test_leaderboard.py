"""The leaderboard, paired comparisons and setting effects."""

import copy

import numpy as np
import pytest
from optuna.distributions import CategoricalDistribution
from support.commands import run_cli
from support.corpora import write_synthetic_corpus
from support.files import write_file
from support.training import FAST_NGRAM_OVERRIDES, train_run

from iliad_cls.experiments import runs
from iliad_cls.experiments.runs import Run
from iliad_cls.experiments.sweep import summary
from iliad_cls.experiments.sweep.search_space import SearchSpace


def test_runs_ranks_by_validation_within_each_split(demo_run, tmp_path):
    def add_run(name, validation, seed=0, **fields):
        record = copy.deepcopy(demo_run.record)
        record["config"]["seed"] = seed
        record["validation"]["accuracy"] = validation
        record["test"]["accuracy"] = 1 - validation
        (tmp_path / name).mkdir()
        Run(tmp_path / name, record).update_record(**fields)

    add_run("a", 0.6)
    add_run("b", 0.99, split_fingerprint="other")
    add_run("c", 0.8, seed=1)
    for name in ("d", "e"):
        add_run(name, 0, status="running", split_fingerprint="third")
    write_file(tmp_path / "f/run.json", "{")
    lock = runs.lock_directory(tmp_path / "e")
    result = run_cli("runs", tmp_path, "--format=jsonl")
    lock.release()
    assert [row["run"][-1] for row in result.json_rows] == list("cabde")
    best_row = result.json_rows[0]
    assert best_row["settings"] == {"seed": 1}
    assert (best_row["validation_mean"], best_row["validation_spread"]) == pytest.approx(
        (0.7, 0.1414), abs=1e-4
    )
    assert [row["status"] for row in result.json_rows[-2:]] == ["interrupted", "running"]
    assert "damaged" in result.stderr
    assert "70.0% ± 14.1% of 2" in run_cli("runs", tmp_path).stdout
    assert len(run_cli("runs", tmp_path, "--format=csv").stdout.splitlines()) == 6


def test_compare_reports_only_significant_differences(demo_run, documents_run, tmp_path):
    weak_run = train_run(
        tmp_path / "weak", "data=demo", *FAST_NGRAM_OVERRIDES, "model.ngram.min_texts=900"
    )
    assert f"{demo_run} is better" in run_cli("compare", weak_run, demo_run).stdout
    similar_run = train_run(
        tmp_path / "near", "data=demo", *FAST_NGRAM_OVERRIDES, "model.ngram.characters=3"
    )
    stdout = run_cli("compare", similar_run, demo_run).stdout
    assert "No clear difference" in stdout
    assert sum(int(line.split()[-1]) for line in stdout.splitlines()[1:3]) > 0  # They do differ.
    assert "validation accuracy" in run_cli("compare", documents_run, documents_run).stdout
    assert run_cli("compare", demo_run, documents_run).assert_user_error("different test sets")


def test_passage_lengths_are_compared_by_work(tmp_path):
    corpus = [
        "data=documents",
        f"data.path={write_synthetic_corpus(tmp_path / 'c', range(2), 3, 600)}",
        "data.folds=2",
    ]
    result = run_cli(
        "train", "-m", *corpus, "data.passage_tokens=100,300", f"hydra.sweep.dir={tmp_path}/s"
    )
    assert (
        result.stdout.count("accuracy by work") == 1 and "data.passage_tokens=300" in result.stdout
    )
    stdout = run_cli("compare", *sorted(tmp_path.glob("s/00*"))).stdout
    assert "by work" in stdout and "n=6)" in stdout
    assert "best so far" in (tmp_path / "s/history.svg").read_text()


def test_setting_effects_are_in_score_units():
    space = SearchSpace(
        [], {key: CategoricalDistribution(["0", "1"]) for key in "ab"}, is_search=False
    )
    scores = np.array([80, 80.2, 84.7, 84.9])
    assert summary.estimate_setting_effects(
        list(space.iterate_grid()), scores, np.zeros(4), space
    ) == pytest.approx({"a": 4.7, "b": 0.2}, abs=1e-3)


@pytest.mark.parametrize("width", [60, 80, 200])
def test_runs_fits_the_terminal_and_shows_only_differences(demo_run, tmp_path, monkeypatch, width):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", str(width))
    for units in (8, 16, 32):
        record = copy.deepcopy(demo_run.record)
        record["config"]["model"]["lstm"] |= {"units": units, "embedding_size": units}
        directory = tmp_path / f"outputs/demo_hybrid_2027-01-01_00-00-00_{units:06}"
        directory.mkdir(parents=True)
        if units == 32:
            record = {"config": record["config"], "status": "failed", "reason": "no corpus " * 9}
        Run(directory, record).update_record()
    stdout = run_cli("runs").stdout
    assert max(map(len, stdout.splitlines())) <= width
    assert sorted(word for word in stdout.split() if "=" in word) == sorted(
        f"model.lstm.{name}={units}"
        for name in ("units", "embedding_size")
        for units in (8, 16, 32)
    )


def test_runs_lists_long_majority_settings_once(demo_run, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    for name, size in (("first", 8), ("second", 8), ("third", 9)):
        record = copy.deepcopy(demo_run.record)
        settings = dict.fromkeys(("units", "embedding_size", "layers", "members"), size)
        record["config"]["model"]["lstm"] |= settings
        (tmp_path / name).mkdir()
        Run(tmp_path / name, record).update_record()
    table, footnote = run_cli("runs", tmp_path).stdout.split("Unless shown above:")
    assert (table.count("=8"), table.count("=9")) == (0, 4)
    assert (footnote.count("=8"), footnote.count("=9")) == (4, 0)
