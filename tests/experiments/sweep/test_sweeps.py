"""Grids and searches with local launchers: failures, resuming and pruning."""

import json
import shlex
import signal
from unittest import mock

import psutil
import pytest
from hydra.core.plugins import Plugins
from support.commands import run_cli, run_subprocess, start_subprocess, wait_until
from support.corpora import DEMO_AUTHORS, read_demo_lines
from support.files import write_file
from support.training import FAST_NGRAM_OVERRIDES, SMALL_LSTM_OVERRIDES

from iliad_cls.experiments.runs import Run

NGRAM_SWEEP_ARGUMENTS = ["train", "-m", "data=demo", *FAST_NGRAM_OVERRIDES]


def open_trial_runs(sweep_directory):
    return [Run.open(path.parent) for path in sorted(sweep_directory.glob("*/run.json"))]


def read_trial_points(sweep_directory):
    return [
        json.dumps(trial["point"])
        for trial in json.loads((sweep_directory / "sweep.json").read_text())["trials"]
    ]


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:  # It was reaped between the two calls.
        return True


def test_invalid_trials_fail_independently_and_the_best_is_reproducible(tmp_path):
    arguments = [
        "train",
        "-m",
        "data=demo",
        "model=lstm",
        *SMALL_LSTM_OVERRIDES,
        "trainer.learning_rate=1e9,-1,abc,0.002,0.01",
        f"hydra.sweep.dir={tmp_path}/扫 (1)",
    ]
    result = run_cli(*arguments)
    assert result.exit_code == 0 and "5 trials: 3 failed, 2 finished" in result.stdout
    trial_runs = open_trial_runs(tmp_path / "扫 (1)")
    for trial, reason in zip(trial_runs, ["diverged", "above 0", "abc"], strict=False):
        assert reason in trial.record["reason"]
    assert {path.name for path in tmp_path.glob("*/*.svg")} == {"history.svg", "importance.svg"}

    best = max(trial_runs[3:], key=lambda run: run.metrics["validation"]["accuracy"])
    assert f"Best model: {best.path / 'model'}" in result.stdout
    repeat = shlex.split(result.stdout.split("Repeat it: ")[1].splitlines()[0])[1:]
    assert run_subprocess(*repeat, f"hydra.run.dir={tmp_path}/alone").exit_code == 0
    assert Run.open(tmp_path / "alone").metrics == best.metrics

    resumed_result = run_cli(*arguments)
    assert resumed_result.stdout == result.stdout and "Trial" not in resumed_result.stderr


def test_sweep_exits_nonzero_if_every_trial_fails(tmp_path):
    assert run_cli(
        *NGRAM_SWEEP_ARGUMENTS, "seed=-1,-2", f"hydra.sweep.dir={tmp_path}"
    ).assert_user_error("No trial finished")


def test_resume_rejects_changed_space_config_or_corpus(tmp_path):
    for author in DEMO_AUTHORS:
        write_file(tmp_path / "lines" / f"{author}.txt", "\n".join(read_demo_lines(author)[:40]))
    common_arguments = [
        "train",
        "-m",
        "data=lines",
        f"data.path={tmp_path}/lines",
        *FAST_NGRAM_OVERRIDES,
        f"hydra.sweep.dir={tmp_path}/sweep",
    ]
    assert run_cli(*common_arguments, "seed=1,2").exit_code == 0
    assert run_cli(*common_arguments, "seed=1,3").assert_user_error("different sweep", "seed")
    assert run_cli(*common_arguments, "seed=1,2", "data.seed=4").assert_user_error(
        "different sweep", "data.seed"
    )
    write_file(tmp_path / "lines/ballad.txt", "\n".join(read_demo_lines("ballad")[:41]))
    assert run_cli(*common_arguments, "seed=1,2").assert_user_error("different corpus")


@pytest.mark.parametrize(
    ("space", "stop_signal"),
    [(["sweep=quick", "sweep.trials=4"], signal.SIGKILL), (["seed=range(4)"], signal.SIGINT)],
)
def test_interrupted_sweep_resumes_only_unfinished_trials(tmp_path, space, stop_signal):
    arguments = [*NGRAM_SWEEP_ARGUMENTS, *space, f"hydra.sweep.dir={tmp_path}"]
    with start_subprocess(*arguments) as process:
        wait_until(lambda: len(open_trial_runs(tmp_path)) >= 2)
        process.send_signal(stop_signal)
        assert "Traceback" not in process.stderr.read()
    first_run = open_trial_runs(tmp_path)[0]
    assert "4 trials: 4 finished" in run_cli(*arguments).stdout
    assert open_trial_runs(tmp_path)[0].record == first_run.record
    assert len(set(read_trial_points(tmp_path))) == 4


def test_search_never_repeats_a_point(tmp_path):
    result = run_cli(
        *NGRAM_SWEEP_ARGUMENTS,
        "sweep=quick",
        "model.ngram.cost=1",
        "model.ngram.words=range(1,4)",
        f"hydra.sweep.dir={tmp_path}",
    )
    assert "3 trials: 3 finished" in result.stdout
    assert len(set(read_trial_points(tmp_path))) == 3


def test_interval_samples_integers_for_an_integer_setting(tmp_path):
    result = run_cli(
        *NGRAM_SWEEP_ARGUMENTS, "model.ngram.words=interval(1,2)", f"hydra.sweep.dir={tmp_path}"
    )
    assert "2 trials: 2 finished" in result.stdout


def test_resume_retries_trials_after_a_launcher_error(tmp_path, monkeypatch):
    arguments = [*NGRAM_SWEEP_ARGUMENTS, "seed=1,2", f"hydra.sweep.dir={tmp_path}"]
    with monkeypatch.context() as patch:
        launcher = mock.Mock(**{"launch.side_effect": RuntimeError("no such partition")})
        patch.setattr(Plugins, "instantiate_launcher", lambda *_: launcher)
        assert run_cli(*arguments).assert_user_error("No trial finished")
    assert "2 finished" in run_cli(*arguments).stdout


def test_median_pruner_stops_trials_early(tmp_path):
    space = ["trainer.learning_rate=tag(log,interval(1e-6,0.03))", "sweep.trials=7"]
    assert (
        run_cli(
            "train",
            "-m",
            "data=demo",
            "model=lstm",
            *SMALL_LSTM_OVERRIDES,
            *space,
            f"hydra.sweep.dir={tmp_path}",
        ).exit_code
        == 0
    )
    pruned = [run for run in open_trial_runs(tmp_path) if run.status == "pruned"]
    assert pruned and all(len(run.record["curve"]) < 3 for run in pruned)
    assert not any((run.path / "model").exists() for run in pruned)


@pytest.mark.parametrize(
    ("launcher", "space"),
    [
        ("joblib", ["model.ngram.cost=1,2,-1"]),
        ("submitit_local", ["sweep=quick", "sweep.trials=2"]),
    ],
)
def test_launcher_gives_the_same_metrics_as_a_single_run(tmp_path, launcher, space):
    result = run_subprocess(
        *NGRAM_SWEEP_ARGUMENTS, *space, f"hydra/launcher={launcher}", f"hydra.sweep.dir={tmp_path}"
    )
    assert "2 finished" in result.stdout, result.stderr
    repeat = open_trial_runs(tmp_path)[0]
    assert (
        run_cli("train", *repeat.record["overrides"], f"hydra.run.dir={tmp_path}/alone").exit_code
        == 0
    )
    assert Run.open(tmp_path / "alone").metrics == repeat.metrics


def test_workers_exit_when_the_driver_is_killed(tmp_path):
    with start_subprocess(
        *NGRAM_SWEEP_ARGUMENTS,
        "seed=range(30)",
        "hydra/launcher=joblib",
        "hydra.launcher.n_jobs=2",
        f"hydra.sweep.dir={tmp_path}",
    ) as process:
        wait_until(lambda: len(open_trial_runs(tmp_path)) >= 3)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert len(workers) >= 2
    wait_until(lambda: all(map(has_exited, workers)), 30)
