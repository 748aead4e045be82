"""Logging training progress to the terminal, `train.log`, TensorBoard and `run.json`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from iliad_cls.common import errors
from iliad_cls.common.history import EpochRecord, NetworkSummary, TextOverlap
from iliad_cls.data.loading import Dataset
from iliad_cls.experiments.runs import Run
from iliad_cls.model.base import TrainingCallback
from iliad_cls.report.tensorboard_writer import TensorBoardWriter


def _format_epoch(epoch: EpochRecord) -> str:
    """Return one line with the loss, accuracy and throughput of `epoch`."""
    scalars = epoch.scalars
    parts = [
        f"{split} loss {scalars[f'{split}_loss']:.4f}, accuracy {scalars[f'{split}_accuracy']:.1%}"
        for split in ("train", "validation")
        if f"{split}_loss" in scalars
    ]
    parts.append(f"{scalars['train_lines_per_second']:,.0f} lines/s")
    counter = (
        f" epoch {epoch.number}/{epoch.planned_epoch_count}" if epoch.planned_epoch_count else ""
    )
    return f"{epoch.name}{counter}: {'; '.join(parts)}"


def _format_network_summary(name: str, summary: NetworkSummary) -> str:
    """Return one line that states when the network `name` stopped, and which epoch it keeps."""
    outcome = "stopped early" if summary["stopped_early"] else "finished"
    line = f"{name}: {outcome} after epoch {summary['epochs']} of {summary['planned_epochs']}"
    if not summary["monitor"]:
        return f"{line}."
    action = "kept" if summary["best_epoch"] == summary["epochs"] else "restored"
    return f"{line}; {action} epoch {summary['best_epoch']}, the best by {summary['monitor']}."


class TrainingLogger(TrainingCallback):
    """Logs one run. Use it as a context manager, which closes the log file.

    Args:
        run: The run to log.
        pruning_callback: Called after each non-final epoch of the first network. Raises to prune.
        varied_keys: The config keys that the sweep varies, for TensorBoard's HParams.

    Attributes:
        epochs: Every epoch logged so far.
        notes: Every message passed to `on_message`.
    """

    def __init__(
        self, run: Run, pruning_callback: Callable[[Run], None] | None, varied_keys: list[str]
    ) -> None:
        self._run = run
        self._pruning_callback = pruning_callback
        self.can_prune = pruning_callback is not None
        self._log_file = (run.path / "train.log").open(
            "a", encoding="utf-8", errors="backslashreplace"
        )
        self._progress_bar: tqdm | None = None
        self._validation_curve: list[dict[str, float]] = []
        self.tensorboard_writer = TensorBoardWriter(
            run.output_registry, run.record["config"], varied_keys
        )
        self.epochs: list[EpochRecord] = []
        self.notes: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close_progress_bar()
        self._log_file.close()

    def _close_progress_bar(self) -> None:
        if self._progress_bar is not None:
            self._progress_bar.close()
            self._progress_bar = None

    def _log_line(self, line: str) -> None:
        self._close_progress_bar()
        print(errors.escape_control_characters(line), file=self._log_file, flush=True)
        errors.print_message(line)

    def log_start(self, data: Dataset) -> None:
        """Log the notes, warnings and split sizes of `data`."""
        for note in data.notes:
            self._log_line(note)
        for warning in data.warnings:
            self._log_line(f"warning: {warning}")
        self._log_line(f"{len(data.split.corpus.authors)} authors; {data.split.format_summary()}")

    def on_message(self, message: str) -> None:
        """Log `message` and keep it for the report."""
        self.notes.append(message)
        self._log_line(message)

    def on_weights_source(self, name: str, source: str) -> None:
        """Record the `source` of the initial weights of the branch `name`."""
        self._run.update_record(sources=self._run.record.get("sources", {}) | {name: source})

    def on_warm_start(self, overlap: TextOverlap, warnings: list[str]) -> None:
        """Record the held-out text that the run of `trainer.init_from` has seen."""
        self._run.update_record(init_from=overlap)
        for warning in warnings:
            self._log_line(f"warning: {warning}")

    def on_network_start(self, name: str, parameter_count: int) -> None:
        """Log the size of the network `name`."""
        self._log_line(f"{name}: {parameter_count:,} parameters")

    def on_network_end(self, name: str, summary: NetworkSummary) -> None:
        """Log and record the epoch whose weights the network `name` keeps."""
        self._log_line(_format_network_summary(name, summary))
        self._run.update_record(networks=self._run.record.get("networks", {}) | {name: summary})

    def on_step(self, name: str, step: int, step_count: int, running_loss: float) -> None:
        """Advance the progress bar of the network `name` to `step` of `step_count`."""
        postfix = f"loss={running_loss:.4f}"
        if self._progress_bar is None:
            # `disable=None` shows the bar on a terminal only.
            self._progress_bar = tqdm(
                desc=name,
                initial=step,
                total=step_count,
                postfix=postfix,
                leave=False,
                disable=None,
            )
        self._progress_bar.set_postfix_str(postfix, refresh=False)
        self._progress_bar.update(step - self._progress_bar.n)

    def on_epoch(self, epoch: EpochRecord, weights: dict[str, np.ndarray]) -> None:
        """Log `epoch`, extend the validation curve, and call the pruning callback."""
        self.epochs.append(epoch)
        self.tensorboard_writer.log_epoch(epoch, weights)
        if "train_lines_per_second" in epoch.scalars:
            self._log_line(_format_epoch(epoch))
        # The first network's validation curve is the input of the pruner.
        if epoch.name == self.epochs[0].name and "validation_loss" in epoch.scalars:
            scalars = epoch.scalars
            self._validation_curve.append(
                {"accuracy": scalars["validation_accuracy"], "log_loss": scalars["validation_loss"]}
            )
            self._run.update_record(curve=self._validation_curve)
            if self._pruning_callback and weights and epoch.number < epoch.planned_epoch_count:
                self._pruning_callback(self._run)

    def log_end(
        self, status: str, seconds: float, validation: dict[str, Any] | None = None
    ) -> None:
        """Log the final `status`. `validation` defaults to the metrics of the last epoch."""
        self._close_progress_bar()
        print(f"{status} after {seconds:.1f} s", file=self._log_file)
        last_metrics = self._validation_curve[-1] if self._validation_curve else {}
        self.tensorboard_writer.log_trial(status, seconds, validation or last_metrics)
