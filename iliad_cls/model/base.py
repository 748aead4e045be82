"""The interface between a branch (base model) and the trainer, the storage and the report."""

import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common.history import EpochRecord, NetworkSummary, TextOverlap
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.config.settings.encoder import EncoderConfig
from iliad_cls.config.settings.trainer import TrainerConfig
from iliad_cls.data.encoder_spec import EncoderSpec
from iliad_cls.data.loading import Dataset
from iliad_cls.data.text.array_ops import Array
from iliad_cls.data.text.characters import TokenizerRules
from iliad_cls.data.text.tokenizer import TokenizedBatch

Shape = tuple[int, ...]
Shapes = Mapping[str, Shape]
# Returns the hash of each token, shape [token_count].
WordHasher = Callable[[TokenizedBatch], Array]


def require_valid(condition: object, field_name: str) -> None:
    """Raise a `ValueError` that names a saved model's `field_name` if `condition` is false."""
    if not condition:
        raise ValueError(f"invalid {field_name}")


def is_integer_in_range(value: object, low: int, high: int) -> bool:
    """Return whether `value` is an `int`, not a `bool`, from `low` to `high` inclusive."""
    return type(value) is int and low <= value <= high


class SerializedBranch(NamedTuple):
    """A branch's contribution to each file of a saved model."""

    description: dict[str, Any]  # for `model.json`
    arrays: dict[str, np.ndarray]  # for `weights.npz`
    vocabularies: dict[str, list[str]] = {}  # for `vocabulary.json`


class LoadContext(NamedTuple):
    """Model-wide values that are needed to load a branch."""

    author_count: int
    rules: TokenizerRules
    encoder_spec: EncoderSpec
    vocabularies: Mapping[str, list[str]]
    custom_objects: Mapping[str, Any]
    word_hasher: WordHasher | None = None  # replaces `TokenizedBatch.token_hashes` in format 1


class Branch(abc.ABC):
    """A base model. It has one or more views (feature sets), each of which yields logits."""

    views: dict[str, float]  # prior ensemble weight of each view
    encoder_spec: EncoderSpec | None = None  # set if it reads the configured encoder's token ids
    is_network = False  # whether it is a `NetworkBranch`

    @abc.abstractmethod
    def compute_logits(self, batch: TokenizedBatch, /) -> Array:
        """Return logits, shape [text_count, view_count, author_count], using `batch.ops`."""

    @abc.abstractmethod
    def serialize_state(self) -> SerializedBranch:
        """Return the JSON values and arrays from which the branch can be restored."""

    def get_export_resources(self) -> list[object]:
        """Return the TensorFlow variables and tables that an exported model must track."""
        return []

    def get_embedding(self) -> tuple[list[str], np.ndarray] | None:
        """Return tokens and their vectors, shape [token_count, width], for TensorBoard."""
        return None


# Validates a branch's entry in `model.json`. Given the stored shapes, returns the expected ones.
ShapeFunction = Callable[[dict[str, Any], Shapes, LoadContext], Shapes]
# Builds a branch from its entry in `model.json` and its arrays.
BranchRestorer = Callable[[dict[str, Any], dict[str, Any], LoadContext], Branch]


class TrainingCallback:
    """Receives training events. An exception raised in a method stops training, as in pruning."""

    can_prune = False  # whether `on_epoch` may raise to prune the trial

    def on_message(self, message: str) -> None:
        """Receive an informational message for the user."""

    def on_weights_source(self, name: str, source: str) -> None:
        """Receive the `source` of the pretrained weights of the branch `name`."""

    def on_step(self, name: str, step: int, step_count: int, running_loss: float, /) -> None:
        """Receive the progress of the network `name`, and its mean loss so far in this epoch."""

    def on_network_start(self, name: str, parameter_count: int, /) -> None:
        """Receive the size of the network `name`, before its first epoch."""

    def on_network_end(self, name: str, summary: NetworkSummary, /) -> None:
        """Receive the outcome of early stopping for the network `name`."""

    def on_warm_start(self, overlap: TextOverlap, warnings: list[str], /) -> None:
        """Receive the held-out text that the run of `trainer.init_from` has seen."""

    def on_epoch(self, epoch: EpochRecord, weights: dict[str, np.ndarray]) -> None:
        """Receive an epoch's metrics. `weights` is empty unless a network has just run it."""


class InitialModel(NamedTuple):
    """The parts of an earlier run's model from which `trainer.init_from` starts."""

    location: str
    authors: list[str]
    encoder_spec: EncoderSpec
    branches: Mapping[str, Any]  # the `NetworkBranch`es that this run trains too, by name
    training_text_hashes: np.ndarray


@dataclass
class TrainingContext:
    """The data and settings that all branch trainers of a run share."""

    data: Dataset
    encoder_config: EncoderConfig
    trainer_config: TrainerConfig
    seed: int
    callback: TrainingCallback = field(default_factory=TrainingCallback)
    output_registry: OutputRegistry | None = None  # for checkpoints
    initial_model: InitialModel | None = None  # loaded by `EnsembleTrainer`


class BranchTrainer(abc.ABC):
    """Fits one branch on each fold. The constructor rejects settings that would fail later."""

    # Set by `fit` of a network: indices of validation examples, and their logits after each
    # epoch, shape [example_count, author_count].
    history: tuple[np.ndarray, list[np.ndarray]] | None = None

    def __init__(self, name: str, settings: Any, context: TrainingContext) -> None:
        self.name = name
        self.settings = settings
        self.context = context
        self.split = context.data.split

    @abc.abstractmethod
    def fit(
        self, train_indices: np.ndarray, validation_indices: np.ndarray, stage: str, /
    ) -> Branch:
        """Fit a branch.

        Args:
            train_indices: Corpus indices of the training examples.
            validation_indices: Corpus indices of the held-out examples; empty for the refit.
            stage: Suffix of the branch's name in logs and checkpoints, such as "_fold2".
        """

    def refit_on_all_examples(self) -> Branch:
        """Fit the branch to save, on training and validation examples, after all folds."""
        indices = self.split.train_validation_indices
        return self.fit(indices, indices[:0], "_refit")
