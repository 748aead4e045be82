"""The files of `evaluate --out`."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from iliad_cls.common.errors import UserError
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.common.score_records import EvaluationScores
from iliad_cls.experiments import runs
from iliad_cls.report import spreadsheet
from iliad_cls.report.predictions_file import ScoredExample, format_predictions

_TABLE_NAMES = ("metrics.json", "predictions.csv", "confusion_matrix.csv")


def check_output_directory(output_directory: Path) -> None:
    """Raise UserError if writing an evaluation to `output_directory` would lose a file."""
    if output_directory.exists() and not output_directory.is_dir():
        raise UserError(f"The output directory {output_directory} is a file. Choose another.")
    if runs.open_run_if_present(output_directory):
        raise UserError(
            f"{output_directory} holds a run, whose own predictions would be replaced. "
            f"Choose another output directory, such as {output_directory / 'evaluation'}."
        )
    for name in _TABLE_NAMES:
        OutputRegistry(output_directory).check_writable_path(name)


def write_evaluation(
    output_directory: Path,
    scores: EvaluationScores,
    scored_examples: Sequence[ScoredExample],
    on_message: Callable[[str], None],
) -> None:
    """Write `scores`, the predictions and the confusion matrix. A failed figure gives a warning."""
    from iliad_cls.report import charts, run_page  # They import Matplotlib.

    check_output_directory(output_directory)
    output_directory.mkdir(parents=True, exist_ok=True)
    registry = OutputRegistry(output_directory)
    authors = list(scores["authors"])
    matrix = scores["confusion_matrix"]
    matrix_rows = [[author, *counts] for author, counts in zip(authors, matrix, strict=True)]
    header = ["author", *(f"predicted.{author}" for author in authors)]
    contents = (
        json.dumps(scores, indent=1, ensure_ascii=False) + "\n",
        format_predictions(scored_examples, authors),
        spreadsheet.format_file([header, *matrix_rows]),
    )
    for name, text in zip(_TABLE_NAMES, contents, strict=True):
        registry.write_text(name, text)
    figure = charts.plot_confusion_matrix(np.array(matrix), authors)
    run_page.write_figures(registry, {"confusion_matrix": figure}, on_message)
