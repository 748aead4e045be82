"""A user's Matplotlib settings affect no figure, and no figure fails a run."""

import sys

import matplotlib
import pytest
from support.commands import run_cli, run_subprocess
from support.files import write_file
from support.training import FAST_NGRAM_OVERRIDES

import iliad_cls
from iliad_cls.experiments.runs import Run
from iliad_cls.report import charts

pytestmark = pytest.mark.draws_figures

TRAIN_ARGUMENTS = ["train", "data=demo", *FAST_NGRAM_OVERRIDES]


def run_python(source, **options):
    outcome = run_subprocess("-c", source, program=[sys.executable], **options)
    assert outcome.exit_code == 0, outcome.stderr
    return outcome.stdout.split()


def test_missing_backend_and_undecodable_matplotlibrc_are_ignored(tmp_path):
    write_file(tmp_path / "matplotlibrc", "# Größe\n".encode("latin-1"))
    source = f"""
import os, iliad_cls
original_environment = dict(os.environ)
from iliad_cls.stylometry.exploration import result
assert dict(os.environ) == original_environment
run = iliad_cls.train({TRAIN_ARGUMENTS[1:]})
import matplotlib.pyplot
print(run.status, (run.path / "report.html").exists())
"""
    environment = {"MPLBACKEND": "uninstalled_backend"}
    assert run_python(source, cwd=tmp_path, env=environment) == ["finished", "True"]


def test_host_keeps_valid_matplotlib_settings(tmp_path):
    write_file(tmp_path / "matplotlibrc", "font.size: 31\nbackend: pdf\n")
    source = """
from iliad_cls.report import charts
charts.plot_bars("title", {"a": 1}, "unit").svg
import matplotlib
print(matplotlib.rcParams["font.size"], matplotlib.get_backend())
"""
    assert run_python(source, cwd=tmp_path, env={"MPLBACKEND": "svg"}) == ["31.0", "svg"]


def test_rc_params_do_not_affect_figures():
    expected_svg = charts.plot_bars("title", {"a": 1}, "unit").svg
    settings = {"text.usetex": True, "figure.facecolor": "black", "savefig.bbox": "tight"}
    with matplotlib.rc_context(settings):
        assert charts.plot_bars("title", {"a": 1}, "unit").svg == expected_svg
        assert matplotlib.rcParams["text.usetex"]


def test_run_finishes_when_rendering_fails(tmp_path, monkeypatch):
    def raise_error(*arguments, **options):
        raise RuntimeError("rendering failed")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", raise_error)
    outcome = run_cli(*TRAIN_ARGUMENTS, f"hydra.run.dir={tmp_path}")
    assert outcome.exit_code == 0
    assert "could not write the report" in outcome.stderr
    assert Run.open(tmp_path).status == "finished"
    assert len(iliad_cls.load(tmp_path).authors) == 3
