"""`train --from-run`, and repeating a run from its `.hydra/config.yaml`."""

import shutil

import pytest
from omegaconf import OmegaConf
from support.commands import run_cli
from support.corpora import DEMO_AUTHORS, read_demo_lines
from support.files import REPOSITORY_ROOT, write_file

import iliad_cls
from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.config import schema
from iliad_cls.experiments import repetition
from iliad_cls.experiments.runs import Run


@pytest.fixture(scope="module")
def original_run(tmp_path_factory):
    """A run with a relative corpus path, from an experiment file that no longer exists."""
    directory = tmp_path_factory.mktemp("original")
    for author in DEMO_AUTHORS:
        write_file(directory / f"语 料/{author}.txt", "\n".join(read_demo_lines(author)[:40]))
    experiment = "# @package _global_\nmodel:\n  name: own\n  ngram:\n    views: [tfidf]\n"
    write_file(directory / "mine/experiment/own.yaml", experiment)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        result = run_cli(
            *("train", "--config-dir", "mine", "data=lines", "data.path=语 料", "data.folds=1"),
            *("model=ngram", "experiment=own", "data.seed=3", "hydra.run.dir=run"),
        )
    assert result.exit_code == 0, result.stderr
    shutil.rmtree(directory / "mine")
    return Run.open(directory / "run")


def print_config(*arguments):
    result = run_cli("train", *arguments, "--cfg", "job")
    assert result.exit_code == 0, result.stderr
    return OmegaConf.create(result.stdout)


def test_repeated_run_has_the_same_metrics_in_another_directory(
    original_run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result = run_cli(
        "train", "--config-path", original_run.path / ".hydra", "--config-name", "config"
    )
    assert result.exit_code == 0, result.stderr
    assert "no effect" not in result.stderr
    [repeated_run] = map(Run.open, tmp_path.glob("outputs/*"))
    assert repeated_run.metrics == original_run.metrics
    assert repeated_run.record["config"]["model"] == original_run.record["config"]["model"]


@pytest.mark.parametrize(
    "options",
    [["--from-run", "run"], ["--from-run=run/model"], ["-cp", "run/.hydra"], ["-cd", "run/.hydra"]],
)
def test_overrides_apply_on_top_of_the_saved_config(original_run, options, monkeypatch):
    monkeypatch.chdir(original_run.path.parent)
    config = print_config(*options, "data.seed=5")
    assert (config.data.seed, config.data.path) == (5, "语 料")
    assert (config.model.name, config.model.ngram.views) == ("own", ["tfidf"])


def test_group_option_replaces_its_section(original_run):
    config = print_config("--from-run", original_run, "experiment=fast")
    assert (config.model.name, config.model.ngram.views, config.data.seed) == ("fast", None, 3)


def test_sweep_starts_from_a_run(original_run, tmp_path):
    result = run_cli(
        "train",
        "-m",
        "--from-run",
        original_run,
        "model.ngram.cost=1,2",
        f"hydra.sweep.dir={tmp_path}",
    )
    assert "2 trials: 2 finished" in result.stdout, result.stderr
    assert Run.open(tmp_path / "000_cost-1").metrics == original_run.metrics


@pytest.mark.parametrize(
    "overrides",
    [
        ["data=demo"],
        ["experiment=best", "model.ngram=null"],
        ["experiment=tutorial"],
        ["model=lstm", "model.lstm=null", "+model.custom.bag={_target_:own.bag,sizes:[1,2]}"],
        ["encoder=wordpiece", "encoder.vocab=123", "trainer.embedding_boost=null"],
    ],
)
def test_overrides_reproduce_any_config(overrides, tmp_path):
    config = iliad_cls.configure(overrides)
    saved = repetition.SavedConfig(schema.serialize_config(config), tmp_path)
    assert iliad_cls.configure(repetition.build_repeat_overrides(saved, [])) == config


@pytest.mark.parametrize("format_version", [1, 2])
def test_released_run_keeps_its_stored_settings(format_version):
    path = REPOSITORY_ROOT / f"tests/release/format_{format_version}/sweep/000_seed-0"
    stored = flatten_dict(Run.open(path).record["config"])
    repeated = flatten_dict(OmegaConf.to_container(print_config("--from-run", path)))
    assert {key: repeated[key] for key in stored} == stored


def test_unusable_sources_are_named(tmp_path):
    run_cli("train", "--from-run", tmp_path).assert_user_error("not a run directory")
    write_file(tmp_path / "config.yaml", "seed: 1\n")
    run_cli("train", "-cp", tmp_path).assert_user_error("not a complete config")
    write_file(tmp_path / "config.yaml", "seed: [1\n")
    run_cli("train", "-cp", tmp_path).assert_user_error("not valid YAML")
