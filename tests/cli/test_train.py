import json
import resource
import shlex
import signal

import pytest
from support.commands import (
    imports_module,
    run_cli,
    run_subprocess,
    start_subprocess,
    wait_until,
)
from support.corpora import DEMO_AUTHORS, read_demo_lines
from support.files import write_file
from support.training import FAST_NGRAM_OVERRIDES, SMALL_LSTM_OVERRIDES

import iliad_cls
from iliad_cls.config import composition
from iliad_cls.experiments import runs
from iliad_cls.experiments.runs import Run
from iliad_cls.model.serialization import manifest

DEMO = ["data=demo", "model=hybrid", *SMALL_LSTM_OVERRIDES]
PRESETS = [
    f"{path.parent.name}={path.stem}"
    for path in sorted(composition.CONFIG_DIRECTORY.glob("*/*.yaml"))
]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_config_composes(preset):
    required_overrides = {
        **{f"data={name}": ["data.path=x"] for name in ("lines", "documents", "table")},
        "data=tfds": ["data.dataset=x"],
    }
    assert iliad_cls.configure([preset, *required_overrides.get(preset, [])]).seed == 0


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trainer.epoch=3", "trainer.epoch"),
        ("+trainer.colour=red", "colour"),
        ("trainer.epochs=many", "trainer.epochs"),
        ("trainer.epochs=0", "at least 1"),
        ("trainer.learning_rate=nan", "above 0"),
        ("model.lstm.pooling=[top]", "max, sum"),
        ("model=ngram model.lstm.units=8", "branch that this model lacks"),
        ("model=transformer", "hybrid"),
        ("data=lines", "data.path"),
        ("data.path=x", "data=lines"),
        ("data.dataset=x", "data=tfds"),
        ("data.test_size=2.5", "an integer number"),
        ("data.test_size=99999", "nothing"),
        ("seed=1,2", "multirun"),
        ("sweep=quick", "-m"),
        ("seed=月", "seed=月"),
    ],
)
def test_train_rejects_invalid_override(tmp_path, override, message):
    assert run_cli(
        "train", "data=demo", *override.split(), f"hydra.run.dir={tmp_path}/run"
    ).assert_user_error(message)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "train --help",
        "train --cfg job",
        "train seed=-1",
        "runs .",
        "check data=demo",
        "train data=demo trainer.keep_networks=false",
    ],
)
def test_commands_without_a_network_do_not_import_tensorflow(tmp_path, arguments):
    assert not imports_module("tensorflow", *arguments.split(), cwd=tmp_path)


@pytest.mark.parametrize("arguments", ["train --help", "train seed=-1", "runs ."])
def test_commands_that_only_read_configs_do_not_import_numpy(tmp_path, arguments):
    assert not imports_module("numpy", *arguments.split(), cwd=tmp_path)


def test_train_completes_a_run_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        json.dumps({"text": line, "author": style})
        for style in DEMO_AUTHORS
        for line in read_demo_lines(style)[:60]
    ]
    write_file(tmp_path / "données/语料 (1), it's.jsonl", "\n".join(rows))
    write_file(tmp_path / "mine/experiment/own.yaml", "# @package _global_\nseed: 7\n")
    arguments = [
        "train",
        "data=table",
        "data.path=données/语料 (1), it's.jsonl",
        *FAST_NGRAM_OVERRIDES,
        "experiment=own",
        "--config-dir",
        "mine",
    ]
    outcomes = [run_cli(*arguments), run_cli(*arguments)]
    assert (
        "Test accuracy" in outcomes[0].stdout
        and "predict outputs/table_ngram" in outcomes[0].stdout
    )
    first, _ = map(Run.open, (tmp_path / "outputs").iterdir())
    names = {path.name.split(".tfevents")[0] for path in first.path.iterdir()} - {
        ".lock",
        ".written",
    }
    assert names == {
        ".hydra",
        "events.out",
        "figures",
        "history.json",
        "metrics.json",
        "model",
        "predictions.csv",
        "report.html",
        "run.json",
        "train.log",
    }
    assert "seed: 7" in (first.path / ".hydra/config.yaml").read_text()
    assert first.record["versions"]["tensorflow"] and first.record["corpus_fingerprint"]


def test_train_rejects_occupied_directory_without_modifying_it(demo_run, tmp_path):
    before = (demo_run.path / ".hydra/config.yaml").stat().st_mtime_ns
    assert run_cli("train", *DEMO, "seed=5", f"hydra.run.dir={demo_run}").assert_user_error(
        "finished run"
    )
    assert (demo_run.path / ".hydra/config.yaml").stat().st_mtime_ns == before

    Run(tmp_path, demo_run.record).update_record(status="interrupted")
    assert run_cli("train", *DEMO, "seed=5", f"hydra.run.dir={tmp_path}").assert_user_error(
        "other settings (seed=0)"
    )
    Run(tmp_path, demo_run.record).update_record(status="interrupted", corpus_fingerprint="other")
    assert run_cli("train", *DEMO, f"hydra.run.dir={tmp_path}").assert_user_error(
        "corpus has changed"
    )
    user_file = write_file(tmp_path / "own/model/notes.txt", "mine")
    assert run_cli("train", *DEMO, f"hydra.run.dir={tmp_path}/own").assert_user_error(
        user_file, "not written"
    )
    assert run_cli("train", *DEMO, f"hydra.run.dir={user_file}/run").assert_user_error(
        user_file, "Check the path"
    )


def test_train_supports_concurrent_runs(tmp_path):
    lock = runs.lock_directory(tmp_path)
    assert run_subprocess("train", *DEMO, f"hydra.run.dir={tmp_path}").assert_user_error("in use")
    lock.release()


def _is_model_complete_or_absent(run_directory):
    return not (run_directory / "model").exists() or manifest.read_manifest(run_directory)


@pytest.mark.slow
def test_train_resumes_to_identical_metrics_after_repeated_kills(demo_run, tmp_path):
    run_directory = tmp_path / "run"
    for moment in (".lock", "run.json", "checkpoints/lstm.npz", "*model*"):
        with start_subprocess("train", *DEMO, f"hydra.run.dir={run_directory}") as command:
            wait_until(lambda: any(run_directory.glob(moment)))  # noqa: B023
            command.kill()
        assert _is_model_complete_or_absent(run_directory)
    assert Run.open(run_directory).status == "interrupted"
    outcome = run_subprocess(
        "train", *DEMO, f"hydra.run.dir={run_directory}", env={"PYTHONHASHSEED": "9"}
    )
    assert "Resuming lstm after epoch 3." in outcome.stderr
    assert Run.open(run_directory).metrics == demo_run.metrics


@pytest.mark.parametrize("moment", ["run.json", "checkpoints/lstm.npz"])
def test_ctrl_c_prints_the_command_that_resumes(demo_run, tmp_path, monkeypatch, moment):
    monkeypatch.chdir(tmp_path)
    with start_subprocess("train", *DEMO) as command:
        wait_until(lambda: any(tmp_path.glob(f"outputs/*/{moment}")))
        command.send_signal(signal.SIGINT)
        stderr = command.stderr.read()
    assert command.returncode == 130 and "Traceback" not in stderr, stderr
    assert run_cli(*shlex.split(stderr.splitlines()[-1])[1:]).exit_code == 0
    [run_directory] = (tmp_path / "outputs").iterdir()
    assert Run.open(run_directory).metrics == demo_run.metrics


@pytest.mark.parametrize("largest_file", [3_000, pytest.param(300_000, marks=pytest.mark.slow)])
def test_train_reports_full_disk(demo_run, tmp_path, largest_file):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    arguments = ["train", *DEMO, f"hydra.run.dir={tmp_path}"]
    assert run_subprocess(*arguments, preexec_fn=limit_files).assert_user_error(tmp_path, "disk")
    assert not (tmp_path / "model").exists()
    assert run_cli(*arguments).exit_code == 0
    assert Run.open(tmp_path).metrics == demo_run.metrics
