"""The training history's records: of one epoch, of one network, and of a warm start."""

from dataclasses import dataclass, field
from typing import TypedDict


@dataclass
class EpochRecord:
    """The metrics of one epoch of one branch.

    Attributes:
        name: The branch, then any ensemble member and stage: lstm, lstm_fold2, lstm_refit.
        number: The epoch number, from 1.
        planned_epoch_count: The planned epoch count; 0 for a branch that is not trained in epochs.
        scalars: Loss, accuracy and lines_per_second, prefixed with train_ or validation_.
        steps: The (step, value) pairs of each metric that is logged within the epoch.
    """

    name: str
    number: int
    planned_epoch_count: int
    scalars: dict[str, float]
    steps: dict[str, list[tuple[int, float]]] = field(default_factory=dict)


class NetworkSummary(TypedDict):
    """An entry of `networks` in `run.json`: how the training of one network ended."""

    parameter_count: int
    epochs: int  # completed
    planned_epochs: int
    best_epoch: int  # one-based; its weights were restored
    stopped_early: bool
    monitor: str | None  # the metric that selected `best_epoch`; None without held-out text


class TextOverlap(TypedDict):
    """`init_from` in `run.json`: how many held-out examples the earlier run has seen."""

    run: str
    seen_in_test: int
    test_count: int
    seen_in_validation: int
    validation_count: int
