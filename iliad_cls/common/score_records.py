"""The typed records of `metrics.json` and of `evaluate`. Their keys are never renamed."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

from iliad_cls.common.metrics import AuthorScores


class SummaryScores(TypedDict):
    """The headline metrics, which `run.json` repeats."""

    accuracy: float
    macro_f1: float
    log_loss: float
    n: int


class SplitScores(SummaryScores):
    """The metrics of one set of examples; see `metrics.summarize_predictions`."""

    ece: float
    interval: list[float]  # [lower, upper], of the accuracy
    majority_baseline: float
    authors: dict[str, AuthorScores]
    # Absent before format 3.
    absent_authors: NotRequired[list[str]]  # without examples; each counts as 0 in `macro_f1`
    macro_f1_present: NotRequired[float]  # over the other authors


class RunSplitScores(SplitScores):
    """The `validation` or `test` section of `metrics.json`."""

    branches: dict[str, float]  # the accuracy of each branch alone


class LengthBin(TypedDict):
    """An entry of `accuracy_by_length`. The bounds are inclusive."""

    min_tokens: int
    max_tokens: int
    mean_tokens: float
    n: int
    accuracy: float


class FoldScores(TypedDict):
    """Cross-validation accuracy; see `metrics.summarize_folds`."""

    mean: float
    spread: float  # the sample standard deviation of `folds`
    folds: list[float]
    correct: int
    n: int


class RunMetrics(TypedDict):
    """The contents of `metrics.json`."""

    validation: RunSplitScores
    test: RunSplitScores | None
    branches: dict[str, float]  # on the test set; on validation text if not saved or no test set
    blend: dict[str, dict[str, float]]  # ensemble weights, by branch and view
    by_work: dict[str, SummaryScores | None]  # split name -> scores pooled per work
    accuracy_by_length: list[LengthBin]  # of the test set if there is one, else of validation text
    error_rates: list[Mapping[str, Any]]  # of verdicts: `model.metadata.ErrorRates`
    held_out_works: list[Mapping[str, Any]]  # `model.metadata.WorkTrial`
    cross_validation: dict[str, FoldScores] | None  # by level: example, passage or document
    split: str
    notes: list[str]
    warnings: list[str]


class DocumentCounts(TypedDict):
    """How many whole documents were scored, and how many of them correctly."""

    correct: int
    n: int


class EvaluationScores(SplitScores):
    """The result of `Model.evaluate`, and of `evaluate --format jsonl`."""

    documents: NotRequired[DocumentCounts]  # for a corpus of documents
    seen_in_training: int
    unseen_accuracy: NotRequired[float]  # if some, but not all, examples were seen in training
    unknown_authors: list[str]
    confusion_matrix: list[list[int]]  # [true author][predicted author], in the order of `authors`
    warnings: list[str]


def select_summary_scores(scores: SplitScores) -> SummaryScores:
    """Return the headline metrics of `scores`."""
    return SummaryScores(
        accuracy=scores["accuracy"],
        macro_f1=scores["macro_f1"],
        log_loss=scores["log_loss"],
        n=scores["n"],
    )
