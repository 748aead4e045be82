"""Paired comparison of the accuracies of two runs."""

import csv
from typing import NamedTuple

import numpy as np

from iliad_cls.common import limits, metrics
from iliad_cls.common.errors import UserError
from iliad_cls.data.readers.rows import Row
from iliad_cls.experiments.runs import Run
from iliad_cls.report import spreadsheet


class RunComparison(NamedTuple):
    """The result of `compare_runs`. Each pair is (first run, second run)."""

    split_name: str  # test, or validation for runs without a test set
    example_count: int
    accuracies: tuple[float, float]
    exclusive_correct_counts: tuple[int, int]  # examples that one run has right and the other wrong
    interval: tuple[float, float]  # of the first accuracy minus the second


def _read_predictions(run: Run) -> tuple[str, list[Row]]:
    """Return the name of the scored split, and its predictions sorted by text and author."""
    if run.status != "finished":
        raise UserError(f"{run.path} is {run.status}. Compare finished runs.")
    split_name = "test" if run.record["test"] else "validation"
    file_name = "predictions.csv" if run.record["test"] else "validation.csv"
    csv.field_size_limit(2 * limits.MAX_LINE_CHARACTERS)
    with (run.path / file_name).open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    return split_name, sorted(rows, key=lambda row: (row["text"], row["author"]))


def _mark_correct_works(rows: list[Row]) -> np.ndarray:
    """Return whether each work is attributed correctly, shape [work_count]."""
    columns = [key for key in rows[0] if key.startswith("probabilities.")]
    probabilities = np.array([[float(row[key]) for key in columns] for row in rows])
    authors = [spreadsheet.escape_cell(key.partition(".")[2]) for key in columns]
    labels = np.array([authors.index(row["author"]) for row in rows])
    work_keys = np.array([f"{row['author']}\t{row['work']}" for row in rows])
    return metrics.mark_correct(*metrics.pool_by_work(probabilities, labels, work_keys))


def compare_runs(first: Run, second: Run) -> RunComparison:
    """Compare two finished runs, with a paired bootstrap interval for the accuracy difference.

    Runs are paired by example or, if only their passage lengths differ, by work.

    Raises:
        UserError: A run is unfinished, or the runs were scored on different texts.
    """
    split_name, first_rows = _read_predictions(first)
    second_split_name, second_rows = _read_predictions(second)
    texts = [[(row["text"], row["author"]) for row in rows] for rows in (first_rows, second_rows)]
    works = [{(row["author"], row["work"]) for row in rows} for rows in (first_rows, second_rows)]
    works_fingerprint = first.record.get("works_fingerprint")
    if split_name == second_split_name and texts[0] == texts[1]:
        first_correct = np.array([row["predicted"] == row["author"] for row in first_rows])
        second_correct = np.array([row["predicted"] == row["author"] for row in second_rows])
        group_ids = np.array([row["group"] for row in first_rows])
    elif (
        works_fingerprint
        and works_fingerprint == second.record.get("works_fingerprint")
        and works[0] == works[1]
    ):
        first_correct = _mark_correct_works(first_rows)
        second_correct = _mark_correct_works(second_rows)
        split_name += " by work:"
        group_ids = np.arange(len(first_correct))
    else:
        raise UserError(
            f"{first.path} and {second.path} were scored on different test sets. Train both with "
            "the same data, data.seed and data.test_size. To compare passage lengths, "
            "cross-validate them (data.test_size=0), or give both the same data.test_path."
        )
    return RunComparison(
        split_name=split_name,
        example_count=len(first_correct),
        accuracies=(float(first_correct.mean()), float(second_correct.mean())),
        exclusive_correct_counts=(
            int((first_correct & ~second_correct).sum()),
            int((second_correct & ~first_correct).sum()),
        ),
        interval=metrics.compute_bootstrap_interval(
            first_correct.astype(float) - second_correct, group_ids
        ),
    )
