"""What a release stored must open in every later one. Never regenerate a released one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.commands import run_cli
from support.training import get_probabilities

import iliad_cls
from iliad_cls.model.ensemble import Calibration
from iliad_cls.model.open_set import scorer

STORED = Path(__file__).parent / "format_1"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())


@pytest.mark.parametrize("name", EXPECTED["predictions"])
@pytest.mark.parametrize("per", ["line", "document"])
def test_a_stored_model_gives_its_stored_predictions(name, per):
    results = iliad_cls.load(STORED / name).predict(EXPECTED["texts"], per)
    expected = EXPECTED["predictions"][name][per]
    np.testing.assert_allclose(get_probabilities(results), get_probabilities(expected), atol=1e-4)
    if per == "document":
        assert {result["verdict"] for result in results} == {"uncertain"}
        assert "train it again" in results[-1]["reason"]


@pytest.mark.parametrize("name", EXPECTED["predictions"])
def test_every_stored_branch_gives_its_stored_logits(name, monkeypatch):
    monkeypatch.setattr(
        Calibration,
        "drop_zero_weight_branches",
        lambda calibration, names: ([*dict.fromkeys(names)], calibration),
    )
    logits = iliad_cls.load(STORED / name).score_texts(EXPECTED["texts"]).scores.logits
    np.testing.assert_allclose(logits.ravel(), EXPECTED["predictions"][name]["logits"], atol=1e-3)


def test_a_stored_sweep_and_its_runs_open_and_resume(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    rows = run_cli("runs", "sweep", "--format=jsonl").json_rows
    assert [row["status"] for row in rows] == ["finished", "failed"]
    assert "+0.00 points" in run_cli("compare", rows[0]["run"], rows[0]["run"]).stdout
    outcome = run_cli(*EXPECTED["sweep"])
    assert "1 finished, 1 failed" in outcome.stdout and "Trial" not in outcome.stderr


@pytest.mark.parametrize("per", ["line", "document", "segment"])
def test_format_2_gives_its_stored_results(per):
    stored = STORED.with_name("format_2")
    expected = json.loads((stored / "expected.json").read_bytes())
    results = iliad_cls.load(stored / "sweep/000_seed-0").predict(expected["texts"], per)
    for result, row in zip(results, expected[per], strict=True):
        assert result.pop("probabilities") == pytest.approx(row.pop("probabilities"), abs=1e-4)
        if per != "line":  # Its test for strangers is unsafe, and is no longer used.
            assert (result["verdict"], result["stranger"]) == ("uncertain", pytest.approx(0.3))
            assert result["tokens"] < 80 or "train it again" in result["reason"]
            row |= {key: result[key] for key in ("verdict", "reason", "confidence", "stranger")}
            assert result.pop("shared_words") == 0
        if per == "segment":  # Format 2 was released without these fields.
            assert result.pop("section") is None
            del result["opening"]
        assert result == pytest.approx(row, abs=1e-4)
    assert [row["status"] for row in run_cli("runs", stored, "--format=jsonl").json_rows] == [
        "finished",
        "failed",
    ]


@pytest.mark.parametrize("per", ["line", "document", "segment"])
def test_format_3_gives_its_stored_results_whatever_scorer_ships(per, monkeypatch):
    monkeypatch.setattr(scorer, "WEIGHTS_PATH", None)
    stored = STORED.with_name("format_3")
    expected = json.loads((stored / "expected.json").read_bytes())
    results = iliad_cls.load(stored / "sweep/000_seed-0").predict(expected["texts"], per)
    for result, row in zip(results, expected[per], strict=True):
        for key, value in row.items():
            assert result[key] == pytest.approx(value, abs=1e-4), key
    statuses = [row["status"] for row in run_cli("runs", stored, "--format=jsonl").json_rows]
    assert statuses == ["finished", "failed"]


def test_an_unfinished_run_of_format_1_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    path = Path("sweep/000_seed-0/run.json")
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"status": "interrupted"}))
    assert "1 finished, 1 failed" in run_cli(*EXPECTED["sweep"]).stdout


@pytest.mark.parametrize("format_version", [1, 2, 3])
def test_load_sets_format_version(format_version):
    run_directory = STORED.with_name(f"format_{format_version}") / "sweep/000_seed-0"
    assert iliad_cls.load(run_directory).format_version == format_version
