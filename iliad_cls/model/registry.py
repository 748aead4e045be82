"""The registry of branch kinds (base models).

Classes and functions are named as "module:attribute" and imported on first use, so that reading
a config or validating a saved model does not import TensorFlow.
"""

import pkgutil
from typing import TYPE_CHECKING, Any, NamedTuple

from iliad_cls.common import runtime
from iliad_cls.common.errors import UserError
from iliad_cls.config.settings.data import CorpusSize

if TYPE_CHECKING:  # Reading a config must not import NumPy or the readers.
    from iliad_cls.model.base import BranchRestorer, BranchTrainer, ShapeFunction


class BranchKind(NamedTuple):
    """The implementation of one kind of branch."""

    stored_name: str  # its `kind` in `model.json`
    settings_class: str  # the config schema; must not import TensorFlow
    trainer_class: str  # a `BranchTrainer`
    shape_function: str  # a `ShapeFunction`; must not import TensorFlow
    restore_function: str  # a `BranchRestorer`
    is_network: bool = False  # whether it trains by epochs, on TensorFlow
    allows_multiple: bool = False  # whether its settings map names to several branches


# Each key is a key of `model` in the config. The ensemble always includes the first configured
# branch, and adds each later one only if it lowers the held-out loss.
BRANCH_KINDS = {
    "style": BranchKind(
        stored_name="style",
        settings_class="iliad_cls.model.style.settings:Settings",
        trainer_class="iliad_cls.model.style.trainer:Trainer",
        shape_function="iliad_cls.model.style.storage:get_expected_shapes",
        restore_function="iliad_cls.model.style.branch:restore_branch",
    ),
    "ngram": BranchKind(
        stored_name="ngram",
        settings_class="iliad_cls.model.ngram.settings:Settings",
        trainer_class="iliad_cls.model.ngram.trainer:Trainer",
        shape_function="iliad_cls.model.ngram.storage:get_expected_shapes",
        restore_function="iliad_cls.model.ngram.branch:restore_branch",
    ),
    "lstm": BranchKind(
        stored_name="lstm",
        settings_class="iliad_cls.model.lstm.settings:Settings",
        trainer_class="iliad_cls.model.lstm.trainer:Trainer",
        shape_function="iliad_cls.model.lstm.storage:get_expected_shapes",
        restore_function="iliad_cls.model.lstm.branch:restore_branch",
        is_network=True,
    ),
    "custom": BranchKind(
        stored_name="keras",
        settings_class="iliad_cls.model.custom.settings:Settings",
        trainer_class="iliad_cls.model.custom.trainer:Trainer",
        shape_function="iliad_cls.model.custom.storage:get_expected_shapes",
        restore_function="iliad_cls.model.custom.branch:restore_branch",
        is_network=True,
        allows_multiple=True,
    ),
    "pretrained": BranchKind(
        stored_name="transformer",
        settings_class="iliad_cls.model.pretrained.settings:Settings",
        trainer_class="iliad_cls.model.pretrained.trainer:Trainer",
        shape_function="iliad_cls.model.pretrained.storage:get_expected_shapes",
        restore_function="iliad_cls.model.pretrained.branch:restore_branch",
        is_network=True,
    ),
}


class BranchSpec(NamedTuple):
    """A branch that the config requests."""

    name: str
    kind: str  # a key of `BRANCH_KINDS`
    settings: Any


def import_settings_class(kind: str) -> Any:
    """Return the config schema of the branch `kind`."""
    return pkgutil.resolve_name(BRANCH_KINDS[kind].settings_class)


def import_shape_function(kind: str) -> "ShapeFunction":
    """Return the function that validates a stored branch of `kind` and lists its arrays."""
    return pkgutil.resolve_name(BRANCH_KINDS[kind].shape_function)


def import_trainer_class(kind: str) -> type["BranchTrainer"]:
    """Return the trainer of the branch `kind`. For a network, this imports TensorFlow."""
    if BRANCH_KINDS[kind].is_network:
        runtime.import_tensorflow()
    return pkgutil.resolve_name(BRANCH_KINDS[kind].trainer_class)


def import_restore_function(kind: str) -> "BranchRestorer":
    """Return the function that rebuilds a stored branch. For a network, this imports TensorFlow."""
    if BRANCH_KINDS[kind].is_network:
        runtime.import_tensorflow()
    return pkgutil.resolve_name(BRANCH_KINDS[kind].restore_function)


def get_kind_by_stored_name(stored_name: str) -> str:
    """Return the key of `BRANCH_KINDS` for a `kind` in `model.json`, or raise `KeyError`."""
    kinds_by_stored_name = {entry.stored_name: kind for kind, entry in BRANCH_KINDS.items()}
    return kinds_by_stored_name[stored_name]


def select_applicable_branches(model_config: Any, corpus_size: CorpusSize) -> list[BranchSpec]:
    """Return the branches to train.

    With `model.choose`, a branch is skipped if its settings' `is_applicable` rejects
    `corpus_size`, unless that would skip every branch.
    """
    configured = list_configured_branches(model_config)
    if not model_config.choose:
        return configured
    applicable = [
        spec
        for spec in configured
        if not hasattr(spec.settings, "is_applicable") or spec.settings.is_applicable(corpus_size)
    ]
    return applicable or configured


def list_configured_branches(model_config: Any) -> list[BranchSpec]:
    """Return the branches that `model_config` enables, in the order of `BRANCH_KINDS`."""
    specs = []
    for kind, entry in BRANCH_KINDS.items():
        settings = getattr(model_config, kind)
        if entry.allows_multiple:
            for name, branch_settings in settings.items():
                _validate_named_branch(kind, name, branch_settings)
                specs.append(BranchSpec(name, kind, branch_settings))
        elif settings:
            specs.append(BranchSpec(kind, kind, settings))
    return specs


def _validate_named_branch(kind: str, name: str, settings: object) -> None:
    reserved_names = [*BRANCH_KINDS, "blend"]
    has_valid_name = name.isidentifier() and name not in reserved_names
    has_target = isinstance(settings, dict) and "_target_" in settings
    if not (has_valid_name and has_target):
        raise UserError(
            f"Invalid value model.{kind}.{name}={settings}: expected model.{kind}.NAME._target_, "
            f"where NAME is an identifier other than {', '.join(reserved_names)}."
        )
