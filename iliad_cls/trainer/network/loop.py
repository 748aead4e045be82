"""Training one Keras network on encoded windows."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np

from iliad_cls.common import metrics, runtime
from iliad_cls.common.errors import UserError
from iliad_cls.common.history import EpochRecord, NetworkSummary
from iliad_cls.common.metrics import softmax
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.config.settings.trainer import TrainerConfig
from iliad_cls.data.batches import Windows, padded_batches, plan_half_batches
from iliad_cls.model.base import TrainingCallback
from iliad_cls.model.network.branch import NetworkBranch
from iliad_cls.trainer.network import callbacks, schedule
from iliad_cls.trainer.network.checkpoint import CallbackState, Checkpoint
from iliad_cls.trainer.network.optimizer import SparseEmbeddingOptimizer
from iliad_cls.trainer.network.step import StepRunner

_STEP_METRICS = ("train_loss", "train_accuracy", "learning_rate")
_CURVE_POINTS_PER_EPOCH = 20
_DIVERGED_LOSS = 100.0  # A uniform prediction over 1,000 authors has a loss of 7.


class NetworkTrainingOptions(NamedTuple):
    """Training options that depend on the architecture, not on the user's config."""

    config_group: str = "trainer"  # holds `learning_rate` and `token_budget`; named in messages
    warmup_steps: int = 20  # unless `trainer.warmup_steps` is set
    bucket_by_length: bool = True  # whether to batch windows of similar length, to reduce padding
    has_duplicate_rows: bool = True  # whether a batch may look up one embedding row twice
    steps_per_execution: int = 1  # steps per graph call; the cores idle between calls


class LabelledWindows(NamedTuple):
    """Encoded texts with their author indices and sample weights."""

    windows: Windows
    labels: np.ndarray  # [text_count]
    sample_weights: np.ndarray  # [text_count]


@dataclass
class TrainingLoop:
    """Trains the single network of `branch` in place, with early stopping and checkpoints."""

    name: str  # in logs, and of the checkpoint file
    branch: NetworkBranch
    training_set: LabelledWindows
    validation_set: LabelledWindows | None
    stopping_set: LabelledWindows | None  # selects the best epoch; may be `validation_set`
    config: TrainerConfig
    options: NetworkTrainingOptions
    seed: int
    callback: TrainingCallback
    keras_callbacks: list[keras.callbacks.Callback]  # from `trainer.callbacks`

    def __post_init__(self) -> None:
        [self.network] = self.branch.networks
        self._optimizer = SparseEmbeddingOptimizer(
            self.network, self.config, self.options.has_duplicate_rows
        )
        self._base_rate = self.config.learning_rate  # Keras callbacks may change it.
        self._window_count = len(self.training_set.windows.lengths)
        self._steps_per_epoch = math.ceil(self._window_count / self.config.batch_size)
        self._planned_epochs = self.config.epochs or schedule.choose_epoch_count(
            self._steps_per_epoch
        )
        self._total_steps = self._planned_epochs * self._steps_per_epoch
        self._stopping_split = (
            "validation" if self.stopping_set is self.validation_set else "stopping"
        )
        self._step_runner = StepRunner(
            self.branch,
            self._optimizer,
            mean_batch_size=self._window_count / self._steps_per_epoch,
            label_smoothing=self.config.label_smoothing,
        )
        all_callbacks = list(self.keras_callbacks)
        if self.config.schedule == "plateau":
            has_stopping_set = self.stopping_set is not None
            all_callbacks.append(
                callbacks.build_plateau_callback(self.config.monitor, has_stopping_set)
            )
        self.network.optimizer = self._optimizer.keras_optimizer
        self.network.stop_training = False
        self._callback_list = keras.callbacks.CallbackList(
            all_callbacks,
            model=self.network,
            epochs=self._planned_epochs,
            steps=self._steps_per_epoch,
            verbose=0,
        )

    def _call_keras_hook(self, hook_name: str, *arguments: object) -> None:
        """Call that method of each Keras callback, and adopt any base rate that one sets."""
        if not self._callback_list.callbacks:
            return
        keras_optimizer = self._optimizer.keras_optimizer
        keras_optimizer.learning_rate = self._base_rate
        getattr(self._callback_list, hook_name)(*arguments)
        rate = keras_optimizer.learning_rate.numpy()
        if rate != np.float32(self._base_rate):
            self._base_rate = float(rate)

    def _compute_learning_rate(self, step: int) -> float:
        warmup_steps = schedule.count_warmup_steps(
            self.config, self._total_steps, self.options.warmup_steps
        )
        return self._base_rate * schedule.compute_rate_factor(
            self.config.schedule, step, total_steps=self._total_steps, warmup_steps=warmup_steps
        )

    def _train_epoch(self, epoch_number: int) -> EpochRecord:
        """Train for the one-based epoch `epoch_number`, which also seeds the shuffle."""
        windows, labels, sample_weights = self.training_set
        start_time = time.perf_counter()
        batches = plan_half_batches(
            windows.lengths,
            self.config.batch_size,
            (self.seed, epoch_number),
            self.options.bucket_by_length,
        )
        micro_batches = [micro_batch for batch in batches for micro_batch in batch]
        columns = [labels[windows.texts], sample_weights[windows.texts].astype(np.float32)]
        iterator = iter(padded_batches(windows, columns, micro_batches))
        first_step = (epoch_number - 1) * self._steps_per_epoch
        # A user's callback expects its batch hooks after every step.
        steps_per_execution = 1 if self.keras_callbacks else self.options.steps_per_execution
        step_metrics = []
        epoch_totals = np.zeros(3)
        for start in range(0, self._steps_per_epoch, steps_per_execution):
            end = min(start + steps_per_execution, self._steps_per_epoch)
            self._call_keras_hook("on_train_batch_begin", start)
            rates = [self._compute_learning_rate(first_step + step) for step in range(start, end)]
            totals = self._step_runner.run_steps(iterator, len(batches[0]), rates)
            for (loss, correct_count, batch_size), rate in zip(totals, rates, strict=True):
                step_metrics.append(
                    [loss / batch_size, correct_count / batch_size, rate, batch_size]
                )
            epoch_totals += totals.sum(axis=0)
            running_loss, running_accuracy = (epoch_totals[:2] / epoch_totals[2]).tolist()
            self.callback.on_step(self.name, first_step + end, self._total_steps, running_loss)
            logs = {"loss": running_loss, "accuracy": running_accuracy}
            self._call_keras_hook("on_train_batch_end", end - 1, logs)
            if self.network.stop_training:
                break
        throughput = epoch_totals[2].item() / (time.perf_counter() - start_time)
        scalars, curves = _average_step_metrics(np.array(step_metrics, np.float64), first_step)
        self._check_divergence(scalars["train_loss"], epoch_number)
        scalars["train_lines_per_second"] = throughput
        return EpochRecord(
            name=self.name,
            number=epoch_number,
            planned_epoch_count=self._planned_epochs,
            scalars=scalars,
            steps=curves,
        )

    def _check_divergence(self, loss: float, epoch_number: int) -> None:
        if math.isnan(loss) or loss >= _DIVERGED_LOSS:
            raise UserError(
                f"{self.name} diverged in epoch {epoch_number} (loss {loss:.3g}). "
                f"Lower {self.options.config_group}.learning_rate."
            )

    def _evaluate_split(
        self, examples: LabelledWindows, epoch: EpochRecord, split_name: str
    ) -> np.ndarray:
        """Add the metrics of `examples` to `epoch`; return logits [text_count, author_count]."""
        windows, labels, _ = examples
        start_time = time.perf_counter()
        logits = self.branch.predict_windows(windows, len(labels), runtime.parallel_map)
        probabilities = softmax(logits.astype(np.float64))
        loss = metrics.compute_log_loss(probabilities, labels)
        accuracy = float(metrics.mark_correct(probabilities, labels).mean())
        confusion_matrix = metrics.compute_confusion_matrix(probabilities, labels)
        seconds = time.perf_counter() - start_time
        epoch.scalars |= {
            f"{split_name}_loss": loss,
            f"{split_name}_accuracy": accuracy,
            f"{split_name}_macro_f1": float(metrics.compute_f1_scores(confusion_matrix).mean()),
            f"{split_name}_lines_per_second": len(windows.lengths) / seconds,
        }
        self._check_divergence(loss, epoch.number)
        return logits

    def _get_ranking_key(self, epoch: EpochRecord) -> tuple[float, float, int]:
        """Rank epochs by `config.monitor` on the stopping set, then by lower loss and recency."""
        negative_loss = -epoch.scalars.get(f"{self._stopping_split}_loss", 0)
        score = negative_loss
        if self.config.monitor != "log_loss":
            score = epoch.scalars.get(f"{self._stopping_split}_{self.config.monitor}", 0)
        return score, negative_loss, epoch.number

    def _run_epoch(self, state: Checkpoint) -> EpochRecord:
        """Train and evaluate the next epoch, and add it to `state`."""
        epoch_index = len(state.epochs)
        self._call_keras_hook("on_epoch_begin", epoch_index)
        epoch = self._train_epoch(epoch_index + 1)
        if self.validation_set:
            self._call_keras_hook("on_test_begin")
            logits = self._evaluate_split(self.validation_set, epoch, "validation")
            state.validation_logits.append(logits)
            self._call_keras_hook("on_test_end")
        if self.stopping_set and self.stopping_set is not self.validation_set:
            self._evaluate_split(self.stopping_set, epoch, "stopping")
        state.epochs.append(epoch)
        if max(state.epochs, key=self._get_ranking_key) is epoch:
            state.best_epoch = epoch.number
            state.best_weights = _read_values(_omit_frozen_tables(self.network.weights))
        logs = callbacks.build_epoch_logs(epoch, self._stopping_split)
        self._call_keras_hook("on_epoch_end", epoch_index, logs)
        if self._callback_list.callbacks:
            state.callback_state = CallbackState(self._base_rate, self.network.stop_training)
        return epoch

    def _resume_training(self, state: Checkpoint, variables: list[keras.Variable]) -> Checkpoint:
        """Restore `variables` and the callbacks from `state`; return the state to continue from."""
        stored_shapes = [value.shape for value in state.variable_values]
        if stored_shapes != [tuple(variable.shape) for variable in variables]:
            self.callback.on_message(
                f"The checkpoint of {self.name} has other weight shapes than this release's "
                "network, so its training restarts."
            )
            return Checkpoint()
        self.callback.on_message(f"Resuming {self.name} after epoch {len(state.epochs)}.")
        _assign_values(variables, state.variable_values)
        for epoch in state.epochs:
            self.callback.on_epoch(epoch, {})
        if state.callback_state:
            callbacks.replay_epochs(
                self._callback_list.callbacks,
                [callbacks.build_epoch_logs(epoch, self._stopping_split) for epoch in state.epochs],
            )
            self._base_rate, self.network.stop_training = state.callback_state
        return state

    def train_network(
        self, output_registry: OutputRegistry | None = None, epoch_fraction: float = 1.0
    ) -> Checkpoint:
        """Train the network, and leave it with the weights of its best epoch.

        Args:
            output_registry: If given, training resumes from its `checkpoints/NAME.npz`, which is
                rewritten after each epoch.
            epoch_fraction: The fraction of the planned epochs to train for, at most.

        Returns:
            The final state, without weights.
        """
        checkpoint_name = f"checkpoints/{self.name}.npz"
        state = Checkpoint()
        if output_registry:
            state = Checkpoint.load(output_registry.check_writable_path(checkpoint_name))
        variables = [*_omit_frozen_tables(self.network.variables), *self._optimizer.state]
        self._call_keras_hook("on_train_begin")
        if state.epochs:
            state = self._resume_training(state, variables)
        last_epoch = max(1, round(epoch_fraction * self._planned_epochs))
        while not self.network.stop_training:
            if len(state.epochs) >= min(last_epoch, state.best_epoch + self.config.patience):
                break
            epoch = self._run_epoch(state)
            if output_registry:
                state.variable_values = _read_values(variables)
                state.save(output_registry, checkpoint_name)
            weights_by_name = {
                f"{index}_{weight.name}": weight.numpy()
                for index, weight in enumerate(self.network.trainable_weights)
            }
            self.callback.on_epoch(epoch, weights_by_name)
        self._call_keras_hook("on_train_end")
        if not state.epochs:
            raise UserError(f"A callback in trainer.callbacks stopped {self.name} before epoch 1.")
        _assign_values(_omit_frozen_tables(self.network.weights), state.best_weights)
        self.network.optimizer = None  # Frees its state, and keeps it out of a `.keras` file.
        summary = NetworkSummary(
            parameter_count=self.branch.count_parameters(),
            epochs=len(state.epochs),
            planned_epochs=self._planned_epochs,
            best_epoch=state.best_epoch,
            stopped_early=len(state.epochs) < last_epoch,
            monitor=self.config.monitor if self.stopping_set else None,
        )
        self.callback.on_network_end(self.name, summary)
        state.variable_values = []
        state.best_weights = []
        return state


def _omit_frozen_tables(variables: list[keras.Variable]) -> list[keras.Variable]:
    """Return `variables` without frozen embedding tables, which are large and never change."""
    return [
        variable for variable in variables if variable.trainable or variable.name != "embeddings"
    ]


def _read_values(variables: list[keras.Variable]) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def _assign_values(variables: list[keras.Variable], values: list[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _average_step_metrics(
    step_metrics: np.ndarray, first_step: int
) -> tuple[dict[str, float], dict[str, list[tuple[int, float]]]]:
    """Average the metrics of an epoch's steps, weighted by batch size.

    Args:
        step_metrics: Each step's `_STEP_METRICS` and batch size, shape [step_count, 4].
        first_step: The number of steps before this epoch.

    Returns:
        For each metric, its mean over the epoch, and its curve of (last step, mean) over spans.
    """

    def compute_mean(steps: np.ndarray, column: int) -> float:
        return float(np.average(step_metrics[steps, column], weights=step_metrics[steps, -1]))

    all_steps = np.arange(len(step_metrics))
    spans = np.array_split(all_steps, min(_CURVE_POINTS_PER_EPOCH, len(all_steps)))
    means = {}
    curves = {}
    for column, name in enumerate(_STEP_METRICS):
        means[name] = compute_mean(all_steps, column)
        curves[name] = [
            (first_step + int(span[-1]) + 1, compute_mean(span, column)) for span in spans
        ]
    return means, curves
