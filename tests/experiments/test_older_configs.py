"""A run or sweep of format 2 resumes and ranks, whichever settings have been added since."""

import json
import shutil

import pytest
from support.commands import run_cli
from support.training import FAST_NGRAM_OVERRIDES

from iliad_cls.experiments.runs import Run

SWEEP_ARGUMENTS = ["train", "-m", "data=demo", *FAST_NGRAM_OVERRIDES, "seed=0,1"]


def rewrite_as_format_2(path, get_config, **fields):
    """Remove two settings from the record at `path`, as if they had been added since."""
    record = json.loads(path.read_bytes())
    assert record["format_version"] == 3
    del get_config(record)["model"]["ngram"]["smoothing"]
    del get_config(record)["data"]["reference"]
    path.write_text(json.dumps(record | fields | {"format_version": 2}))


def test_sweep_and_its_run_resume_without_added_settings(tmp_path):
    arguments = [*SWEEP_ARGUMENTS, f"hydra.sweep.dir={tmp_path}"]
    assert run_cli(*arguments).exit_code == 0
    rewrite_as_format_2(tmp_path / "sweep.json", lambda record: record["identity"]["settings"])
    trial_directory = tmp_path / "000_seed-0"
    rewrite_as_format_2(trial_directory / "run.json", lambda record: record["config"])

    rows = run_cli("runs", tmp_path, "--format=jsonl").json_rows
    assert [(row["settings"], row["seeds"]) for row in rows] == [({"seed": 0}, 2), ({"seed": 1}, 2)]
    run_cli(*arguments, "model.ngram.smoothing=2").assert_user_error("model.ngram.smoothing")

    old_run = Run.open(trial_directory)
    old_run.update_record(status="interrupted")
    assert "2 trials: 2 finished" in run_cli(*arguments).stdout
    record = Run.open(trial_directory).record
    assert record["format_version"] == 3
    assert record["validation"] == pytest.approx(old_run.record["validation"])


def test_sweep_and_its_run_keep_a_default_that_has_changed_since(tmp_path):
    arguments = [*SWEEP_ARGUMENTS, f"hydra.sweep.dir={tmp_path}"]
    assert run_cli(*arguments, "model.ngram.cost=3").exit_code == 0  # The default "was" 3.
    run_cli(*arguments).assert_user_error("different sweep", "model.ngram.cost")
    rewrite_as_format_2(tmp_path / "sweep.json", lambda record: record["identity"]["settings"])
    first_directory = tmp_path / "000_seed-0"
    rewrite_as_format_2(
        first_directory / "run.json", lambda record: record["config"], status="interrupted"
    )
    shutil.rmtree(tmp_path / "001_seed-1")

    run_arguments = [
        "train",
        "data=demo",
        *FAST_NGRAM_OVERRIDES,
        f"hydra.run.dir={first_directory}",
    ]
    run_cli(*run_arguments, "model.ngram.cost=2").assert_user_error("model.ngram.cost=3")
    assert "stored: model.ngram.cost=3" in run_cli(*run_arguments).stderr
    for _ in range(2):  # The second time, sweep.json is of format 3.
        assert "2 trials: 2 finished" in run_cli(*arguments).stdout
    for directory in tmp_path.glob("00*"):
        record = Run.open(directory).record
        assert (record["config"]["model"]["ngram"]["cost"], record["legacy_rules"]) == (3, True)
