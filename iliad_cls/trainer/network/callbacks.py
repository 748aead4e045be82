"""Keras callbacks in the training loop: those of `trainer.callbacks`, and the plateau schedule."""

from pathlib import Path
from typing import Any

import hydra
import keras

from iliad_cls.common.errors import UserError
from iliad_cls.common.history import EpochRecord
from iliad_cls.config.settings.trainer import TrainerConfig

_PLATEAU_FACTOR = 0.5
# The key in Keras' `logs` of each `trainer.monitor`, without its prefix.
_LOG_KEYS_BY_MONITOR = {"accuracy": "accuracy", "macro_f1": "macro_f1", "log_loss": "loss"}
_MONITORABLE_KEYS = ("loss", "accuracy", "val_loss", "val_accuracy", "val_macro_f1")
# Their state depends only on the logs, so a resumed run rebuilds it from the completed epochs.
_REPLAYABLE_CLASSES = (keras.callbacks.EarlyStopping, keras.callbacks.ReduceLROnPlateau)


def _substitute_placeholders(value: Any, network_name: str, run_directory: Path) -> Any:
    """Replace `{network}` and `{run}` in a string, and keep Keras' own fields, like `{epoch}`."""
    if not isinstance(value, str):
        return value
    return value.replace("{network}", network_name).replace("{run}", str(run_directory))


def _resolve_monitor_mode(callback: Any, config_key: str) -> None:
    """Validate the metric that `callback` monitors, and set its direction.

    Keras would infer the direction from the metrics of `Model.compile`, which is not called here.
    """
    monitor = getattr(callback, "monitor", None)
    if monitor is None or not type(callback).__module__.startswith("keras."):
        return
    if monitor not in _MONITORABLE_KEYS:
        raise UserError(
            f"Invalid value {config_key}.monitor={monitor}: expected one of "
            f"{', '.join(_MONITORABLE_KEYS)}."
        )
    if callback.mode == "auto":
        callback.mode = "min" if monitor.endswith("loss") else "max"


def build_user_callbacks(
    config: TrainerConfig, network_name: str, run_directory: Path
) -> list[keras.callbacks.Callback]:
    """Instantiate `config.callbacks` for one network, or raise `UserError`."""
    callbacks = []
    for name, settings in config.callbacks.items():
        if settings is None:
            continue
        config_key = f"trainer.callbacks.{name}"
        arguments = {
            key: _substitute_placeholders(value, network_name, run_directory)
            for key, value in settings.items()
        }
        try:
            callback = hydra.utils.instantiate(arguments, _convert_="all")
        except hydra.errors.InstantiationException as error:
            raise UserError(f"{config_key}: {error}") from error
        if not isinstance(callback, keras.callbacks.Callback):
            raise UserError(
                f"Invalid value {config_key}._target_={settings['_target_']}: expected a subclass "
                "of keras.callbacks.Callback."
            )
        _resolve_monitor_mode(callback, config_key)
        callbacks.append(callback)
    return callbacks


def build_plateau_callback(monitor: str, has_stopping_set: bool) -> keras.callbacks.Callback:
    """Return a callback that halves the rate after each epoch in which `monitor` is no better.

    Without a stopping set, as in a refit, it monitors the training loss.
    """
    key = f"val_{_LOG_KEYS_BY_MONITOR[monitor]}" if has_stopping_set else "loss"
    return keras.callbacks.ReduceLROnPlateau(
        key, factor=_PLATEAU_FACTOR, patience=1, mode="min" if key.endswith("loss") else "max"
    )


def build_epoch_logs(epoch: EpochRecord, stopping_split: str) -> dict[str, float]:
    """Return the metrics of `epoch` under Keras' names.

    The `val_` metrics are those of `stopping_split`, so that no callback can tune the network on
    the text whose scores the run reports.
    """
    scalars = epoch.scalars
    logs = {
        "loss": scalars["train_loss"],
        "accuracy": scalars["train_accuracy"],
        "learning_rate": scalars["learning_rate"],
    }
    for metric in _LOG_KEYS_BY_MONITOR.values():
        if f"{stopping_split}_{metric}" in scalars:
            logs[f"val_{metric}"] = scalars[f"{stopping_split}_{metric}"]
    return logs


def replay_epochs(
    callbacks: list[keras.callbacks.Callback], logs_by_epoch: list[dict[str, float]]
) -> None:
    """Restore the counters of built-in callbacks, and the rows that a `CSVLogger` has truncated."""
    for callback in callbacks:
        rewrites_file = isinstance(callback, keras.callbacks.CSVLogger) and not callback.append
        if rewrites_file or isinstance(callback, _REPLAYABLE_CLASSES):
            for epoch_index, logs in enumerate(logs_by_epoch):
                callback.on_epoch_end(epoch_index, dict(logs))
