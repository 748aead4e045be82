"""A run reports the overrides that nothing reads, and a sweep over one is refused."""

import json

import pytest
from support.commands import run_cli
from support.corpora import DEMO_AUTHORS, read_demo_lines
from support.files import write_file

import iliad_cls
from iliad_cls.config import unread

LINES = ["data=lines", "data.path=lines", "data.folds=1"]


@pytest.fixture(autouse=True)
def write_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for author in DEMO_AUTHORS:
        write_file(tmp_path / f"lines/{author}.txt", "\n".join(read_demo_lines(author)[:40]))


def test_run_warns_before_reading_the_corpus():
    result = run_cli(
        "train", "data=lines", "data.path=absent", "experiment=fast", "trainer.epochs=2"
    )
    assert result.stderr.startswith("warning: trainer.epochs has no effect")
    result.assert_user_error("does not exist")


def test_run_warns_about_a_branch_that_the_corpus_rules_out():
    result = run_cli("train", *LINES, "model.lstm.units=8", "model.ngram.cost=2")
    assert result.exit_code == 0
    assert "model.lstm.units has no effect" in result.stderr
    assert result.stderr.count("has no effect") == 1


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["experiment=fast", "trainer.learning_rate=0.1,0.2"], "trains no network"),
        (["experiment=fast", "seed=0,1", "trainer.learning_rate=interval(0.1,1)"], "no network"),
        (["trainer.learning_rate=0.1,0.2"], "model.choose=false"),
        (["experiment=fast", "model.lstm.units=4,8"], "a branch that this model lacks"),
    ],
)
def test_sweep_over_an_unread_key_is_refused(arguments, phrase, tmp_path):
    run_cli("train", "-m", *LINES, *arguments, "hydra.sweep.dir=out").assert_user_error(phrase)
    assert not (tmp_path / "out").exists()


def test_sweep_is_accepted_if_any_point_reads_the_key():
    result = run_cli(
        "train",
        "-m",
        *LINES,
        "model=style",
        "model.style.commonest_words=20,null",
        "model.style.features=choice(50)",
    )
    assert "2 trials: 2 finished" in result.stdout
    assert result.stderr.count("model.style.features has no effect") == 1


def test_preset_omits_the_ranges_of_skipped_branches(tmp_path):
    result = run_cli("train", "-m", *LINES, "sweep=quick", "sweep.trials=1", "hydra.sweep.dir=out")
    assert "Not searched" in result.stderr
    record = json.loads((tmp_path / "out/sweep.json").read_bytes())
    assert list(record["identity"]["space"]) == ["model.ngram.cost"]


@pytest.mark.parametrize(("epoch_count", "is_unread"), [(1, False), (2, False), (3, True)])
def test_epochs_beyond_those_of_the_transformer_are_unread(epoch_count, is_unread):
    config = iliad_cls.configure(["model=pretrained", f"trainer.epochs={epoch_count}"])
    assert bool(unread.find_unread_keys(config, ["trainer.epochs"])) == is_unread
