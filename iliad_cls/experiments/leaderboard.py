"""Ranking the runs under a directory."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, TypedDict

from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.common.errors import UserError
from iliad_cls.config.differences import find_differing_run_keys
from iliad_cls.experiments import run_groups, runs
from iliad_cls.experiments.runs import Run


class LeaderboardRow(TypedDict):
    """One run, as `runs --format jsonl` prints it."""

    run: str
    status: str
    data: str | None
    split: str | None  # equal for comparable runs; empty if the run never started
    by_work: bool
    validation: float | None
    test: float | None
    seconds: float | None
    seeds: int | None  # the number of runs that differ only in `seed`
    validation_mean: float | None  # over those runs
    validation_spread: float | None  # their sample standard deviation
    settings: dict[str, Any]  # those that differ from other runs, by dotted key
    reason: str | None


def _get_corpus_name(run: Run) -> str | None:
    """Return the path or name of the corpus of `run`; None if its config did not compose."""
    data_config = run.record["config"].get("data", {})
    return data_config.get("path") or data_config.get("dataset") or data_config.get("name")


def _select_settings(run: Run, shown_keys: Collection[str]) -> dict[str, Any]:
    """Return the values of `shown_keys` in the config of `run`."""
    if not run.record["config"]:  # It did not compose, so the trial has only its overrides.
        overrides = (override.partition("=") for override in run.record.get("overrides", []))
        return {key: value for key, _, value in overrides}
    flat_config = flatten_dict(run.portable_config)
    return {key: value for key, value in flat_config.items() if key in shown_keys}


def _build_row(
    run: Run, group: run_groups.RunGroup, *, objective: str, shown_keys: Collection[str]
) -> LeaderboardRow:
    """Return the row of `run`, with the settings in `shown_keys` and no seed statistics."""
    record = run.record
    return {
        "run": str(run.path),
        "status": run.status,
        "data": _get_corpus_name(run),
        "split": record["works_fingerprint"] if group.by_work else run_groups.get_split_id(run),
        "by_work": group.by_work,
        "validation": group.get_scores(run).get(objective),
        "test": group.get_scores(run, "test").get(objective),
        "seconds": record.get("seconds"),
        "seeds": None,
        "validation_mean": None,
        "validation_spread": None,
        "settings": _select_settings(run, shown_keys),
        "reason": record.get("reason"),
    }


def _add_seed_statistics(rows: list[LeaderboardRow]) -> None:
    """Set the validation mean and standard deviation of rows that differ only in `seed`."""
    rows_by_config: dict[str, list[LeaderboardRow]] = defaultdict(list)
    for row in rows:
        if row["validation"] is not None:
            rows_by_config[repr(row["settings"] | {"seed": None})].append(row)
    for repeats in rows_by_config.values():
        score_by_seed: dict[int | None, Any] = {
            row["settings"].get("seed"): row["validation"] for row in repeats
        }
        scores = list(score_by_seed.values())
        standard_deviation = statistics.stdev(scores) if len(scores) > 1 else None
        for row in repeats:
            row["seeds"] = len(scores)
            row["validation_mean"] = statistics.fmean(scores)
            row["validation_spread"] = standard_deviation


def _find_split_keys(compared_runs: Sequence[Run]) -> set[str]:
    """Return the data settings that differ between runs on one corpus, and so between tables."""
    runs_by_corpus = defaultdict(list)
    for run in compared_runs:
        if run_groups.get_split_id(run):
            runs_by_corpus[_get_corpus_name(run)].append(run)
    keys = {
        key
        for group in runs_by_corpus.values()
        if len(set(map(run_groups.get_split_id, group))) > 1
        for key in find_differing_run_keys(group)
    }
    return {key for key in keys if key.startswith("data.")}


def build_leaderboard(
    root_directory: Path, on_message: Callable[[str], None], objective: str = "accuracy"
) -> list[LeaderboardRow]:
    """Return a row per run, grouped by split and ranked by validation score within each.

    Args:
        root_directory: Searched recursively for runs.
        on_message: Receives a warning for each unreadable run.
        objective: `accuracy`, `macro_f1` or `log_loss`.
    """
    if not root_directory.is_dir():
        raise UserError(
            f"{root_directory} is not a directory. Name the directory that holds the runs."
        )
    opened_runs = []
    for path in runs.find_runs(root_directory):
        try:
            opened_runs.append(Run.open(path))
        except (UserError, OSError) as error:
            on_message(f"Skipped {path}: {error}")
    split_keys = _find_split_keys(opened_runs)
    sign = 1 if objective == "log_loss" else -1
    ranked_rows = []
    for group in run_groups.group_comparable_runs(opened_runs):
        has_started = bool(run_groups.get_split_id(group.runs[0]))
        shown_keys = {
            *find_differing_run_keys(group.runs if has_started else opened_runs),
            *split_keys,
        }
        rows = [
            _build_row(run, group, objective=objective, shown_keys=shown_keys) for run in group.runs
        ]
        _add_seed_statistics(rows)
        ranked_rows += sorted(
            rows, key=lambda row: (row["validation"] is None, sign * (row["validation"] or 0))
        )
    return ranked_rows
