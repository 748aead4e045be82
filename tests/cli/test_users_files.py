"""No command deletes or replaces a file that it did not write."""

import shutil

import pytest
from support.commands import run_cli
from support.corpora import read_demo_lines
from support.files import write_file
from support.training import FAST_NGRAM_OVERRIDES

pytestmark = pytest.mark.draws_figures

TRAIN = ["train", "data=demo", *FAST_NGRAM_OVERRIDES, "data.test_size=0"]


def list_files(directory):
    return sorted(path.relative_to(directory) for path in directory.rglob("*") if path.is_file())


def test_train_preserves_user_file_at_every_output_path(tmp_path):
    assert run_cli(*TRAIN, f"hydra.run.dir={tmp_path}/first").exit_code == 0
    names = list_files(tmp_path / "first")
    assert len(names) > 10
    names = {name.parts[0]: name for name in names}.values()  # one file per directory
    for index, name in enumerate(names):
        user_file = write_file(tmp_path / str(index) / name, "mine")
        outcome = run_cli(*TRAIN, f"hydra.run.dir={tmp_path / str(index)}")
        assert user_file.read_text() == "mine"
        assert outcome.exit_code == 0 or outcome.assert_user_error(name.name)


def test_train_resumes_after_conflicting_file_is_moved(tmp_path):
    others = [write_file(tmp_path / name, "mine") for name in ("checkpoints/a.npz", "notes.txt")]
    in_the_way = write_file(tmp_path / "validation.csv", "mine")
    assert run_cli(*TRAIN, f"hydra.run.dir={tmp_path}").assert_user_error(
        in_the_way, "Move it away"
    )
    in_the_way.unlink()
    assert run_cli(*TRAIN, f"hydra.run.dir={tmp_path}").exit_code == 0
    assert [path.read_text() for path in others] == ["mine", "mine"]


def test_sweep_preserves_user_plot(tmp_path):
    user_file = write_file(tmp_path / "history.svg", "mine")
    for _ in range(2):
        assert run_cli(*TRAIN, "seed=1,2", f"hydra.sweep.dir={tmp_path}", "-m").assert_user_error(
            user_file
        )
    assert user_file.read_text() == "mine"


def test_explain_replaces_only_its_own_page(demo_run, tmp_path):
    text, page = write_file(tmp_path / "a.txt", read_demo_lines("ballad")[0]), tmp_path / "a.html"
    report = shutil.copy(demo_run.path / "report.html", tmp_path)
    assert run_cli("explain", demo_run, text, "--html", report).assert_user_error("would overwrite")
    assert [run_cli("explain", demo_run, text, "--html", page).exit_code for _ in range(2)] == [
        0,
        0,
    ]
    assert run_cli("explain", demo_run, page, "--html", page).assert_user_error("would overwrite")
