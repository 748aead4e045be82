"""The training state of one network, stored atomically as an `.npz` file after each epoch.

The stored keys are `history`, the JSON array [best epoch, epochs], and the arrays `current.N`,
`best.N` and `validation_logits.N`; with Keras callbacks, also `callbacks`, the array [base
learning rate, 1 if stopped]. They are independent of the field names.
"""

import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common.errors import UserError
from iliad_cls.common.history import EpochRecord
from iliad_cls.common.output_registry import OutputRegistry


def _serialize_epoch(epoch: EpochRecord) -> dict[str, Any]:
    return {
        "name": epoch.name,
        "number": epoch.number,
        "planned": epoch.planned_epoch_count,
        "scalars": epoch.scalars,
        "steps": epoch.steps,
    }


def _deserialize_epoch(stored: dict[str, Any]) -> EpochRecord:
    return EpochRecord(
        name=stored["name"],
        number=stored["number"],
        planned_epoch_count=stored["planned"],
        scalars=stored["scalars"],
        steps=stored["steps"],
    )


def _name_arrays(prefix: str, arrays: list[np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}.{index}": array for index, array in enumerate(arrays)}


def _read_arrays(prefix: str, archive: np.lib.npyio.NpzFile) -> list[np.ndarray]:
    return [archive[key] for key in archive.files if key.startswith(f"{prefix}.")]


class CallbackState(NamedTuple):
    """What Keras callbacks have changed in the training loop."""

    base_learning_rate: float
    is_stopped: bool


def _read_callback_state(archive: np.lib.npyio.NpzFile) -> CallbackState | None:
    if "callbacks" not in archive:
        return None
    base_learning_rate, is_stopped = archive["callbacks"].tolist()
    return CallbackState(base_learning_rate, bool(is_stopped))


@dataclass
class Checkpoint:
    """Everything needed to resume training.

    Attributes:
        epochs: The completed epochs.
        best_epoch: One-based number of the best epoch, or 0 before the first.
        variable_values: Weights, dropout state and optimizer state after the last epoch.
        best_weights: Weights after `best_epoch`.
        validation_logits: For each epoch, an array of shape [text_count, author_count].
        callback_state: None if training has no Keras callback.
    """

    epochs: list[EpochRecord] = field(default_factory=list)
    best_epoch: int = 0
    variable_values: list[np.ndarray] = field(default_factory=list)
    best_weights: list[np.ndarray] = field(default_factory=list)
    validation_logits: list[np.ndarray] = field(default_factory=list)
    callback_state: CallbackState | None = None

    def save(self, output_registry: OutputRegistry, relative_path: str) -> None:
        """Write the state to `relative_path` in the directory of `output_registry`."""
        history = [self.best_epoch, [_serialize_epoch(epoch) for epoch in self.epochs]]
        arrays = {
            **_name_arrays("current", self.variable_values),
            **_name_arrays("best", self.best_weights),
            **_name_arrays("validation_logits", self.validation_logits),
        }
        if self.callback_state:
            arrays["callbacks"] = np.array(self.callback_state, np.float64)
        with (
            output_registry.replace_path(relative_path) as temporary_path,
            temporary_path.open("wb") as stream,
        ):
            np.savez(stream, allow_pickle=False, history=json.dumps(history).encode(), **arrays)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """Return the state stored at `path`, or the initial state if there is no such file.

        Raises:
            UserError: If the file is corrupt.
        """
        if not path.exists():
            return cls()
        try:
            with np.load(path, allow_pickle=False) as archive:
                best_epoch, stored_epochs = json.loads(archive["history"].item())
                return cls(
                    epochs=[_deserialize_epoch(stored) for stored in stored_epochs],
                    best_epoch=best_epoch,
                    variable_values=_read_arrays("current", archive),
                    best_weights=_read_arrays("best", archive),
                    validation_logits=_read_arrays("validation_logits", archive),
                    callback_state=_read_callback_state(archive),
                )
        except (ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
            raise UserError(
                f"The checkpoint {path} is corrupt. Delete it to retrain that network."
            ) from error
