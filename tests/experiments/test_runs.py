"""The `Run` object, as a notebook uses it."""

import json

from support.files import REPOSITORY_ROOT

from iliad_cls.common.score_records import RunMetrics, RunSplitScores
from iliad_cls.experiments.runs import Run


def test_history_has_a_row_per_epoch_of_each_branch(demo_run):
    frame = demo_run.history.to_frame()
    lstm_epochs = frame[frame["name"] == "lstm"]
    assert lstm_epochs["epoch"].tolist() == [1, 2, 3]
    assert lstm_epochs["train_loss"].is_monotonic_decreasing
    expected = [scores["accuracy"] for scores in demo_run.record["curve"]]
    assert lstm_epochs["validation_accuracy"].tolist() == expected


def test_history_of_a_released_run_is_its_validation_curve():
    run = Run.open(REPOSITORY_ROOT / "tests/release/format_1/sweep/000_seed-0")
    expected = [scores["log_loss"] for scores in run.record["curve"]]
    assert expected and [row["validation_loss"] for row in run.history] == expected


def test_repr_is_one_short_line(demo_run, demo_model):
    accuracy = demo_run.metrics["test"]["accuracy"]
    assert repr(demo_run).endswith(f"test_accuracy={accuracy:.4f})")
    assert len(repr(demo_run)) - len(str(demo_run)) < 100
    assert repr(demo_model).startswith("Model(authors=['ballad', 'chronicle', 'logbook']")


def test_metrics_file_has_exactly_the_keys_of_its_records(demo_run):
    metrics = json.loads((demo_run.path / "metrics.json").read_bytes())
    assert metrics.keys() == RunMetrics.__annotations__.keys()
    assert RunSplitScores.__required_keys__ <= metrics["test"].keys()
    assert metrics["test"].keys() <= RunSplitScores.__annotations__.keys()
