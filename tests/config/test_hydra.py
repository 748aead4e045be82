"""Hydra's documented features, and the defaults in conf/."""

import dataclasses
import shlex

import pytest
from omegaconf import OmegaConf
from support.commands import run_cli
from support.corpora import DEMO_AUTHORS, read_demo_lines
from support.files import write_file
from support.training import FAST_NGRAM_OVERRIDES

from iliad_cls.config import composition, schema
from iliad_cls.experiments.runs import Run


@pytest.fixture(autouse=True)
def write_corpora(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for directory, line_count in (("a", 30), ("b c", 40)):
        for author in DEMO_AUTHORS:
            write_file(
                tmp_path / directory / f"{author}.txt",
                "\n".join(read_demo_lines(author)[:line_count]),
            )


def test_every_dataclass_default_is_stated_in_conf():
    stated = OmegaConf.load(composition.CONFIG_DIRECTORY / "config.yaml")
    defaults = {}
    for group in dataclasses.fields(schema.Config):
        if dataclasses.is_dataclass(group.type):
            for field in dataclasses.fields(group.type):
                is_absent_branch = group.name == "model" and field.default is None
                if field.default is not dataclasses.MISSING and not is_absent_branch:
                    defaults[f"{group.name}.{field.name}"] = field.default
    assert "model.choose" in defaults
    assert {key: OmegaConf.select(stated, key, default="absent") for key in defaults} == defaults


def test_cfg_prints_the_first_point_of_a_sweep():
    result = run_cli(
        "train", "-m", "seed=4,5", "trainer.learning_rate=interval(0.1,1)", "--cfg", "job"
    )
    assert "\nseed: 4" in result.stdout and "first point" in result.stderr


def test_sweep_supports_params_subdir_choice_job_number_and_chdir(tmp_path):
    params = "hydra:\n  sweeper:\n    params:\n      model.ngram.cost: -1,2\n"
    write_file(tmp_path / "mine/experiment/own.yaml", f"# @package _global_\n{params}")
    result = run_cli(
        *(
            "train",
            "-m",
            "--config-dir",
            "mine",
            "experiment=own",
            "data=lines",
            *FAST_NGRAM_OVERRIDES,
        ),
        *("data.path=choice(a,b c)", "seed=${hydra:job.num}", "hydra.job.chdir=true"),
        *("hydra.sweep.dir=out", "hydra.sweep.subdir=trials/${hydra.job.num}"),
    )
    assert "4 trials: 2 failed, 2 finished" in result.stdout, result.stderr
    config = Run.open("out/trials/3").record["config"]
    assert (config["seed"], config["data"]["path"]) == (3, str(tmp_path / "b c"))
    repeat_command = result.stdout.split("Repeat it: ")[-1].splitlines()[0]
    assert " 'data.path=b c' " in repeat_command + " " and "seed=3" in shlex.split(repeat_command)


def test_sweep_rejects_two_trials_with_one_directory():
    assert run_cli(
        "train", "-m", "data=demo", "seed=1,2", "hydra.sweep.subdir=x"
    ).assert_user_error("two trials")
