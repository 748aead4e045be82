"""Finding overrides that nothing reads, and that therefore cannot change a result."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from iliad_cls.config.differences import is_at_or_below
from iliad_cls.config.schema import Config
from iliad_cls.model import registry
from iliad_cls.model.registry import BranchSpec

_Rule = tuple[list[str], str]  # keys or groups that are not read, and the reason

# The ensemble of any model reads the first. The others decide whether a network is trained.
_MODEL_WIDE_KEYS = ("trainer.class_weight",)
_NETWORK_SELECTION_KEYS = ("trainer.keep_networks", "trainer.init_from")
_COLUMN_KEYS = ["data.text_column", "data.author_column", "data.work_column"]


def _has_network(branches: Iterable[BranchSpec]) -> bool:
    return any(registry.BRANCH_KINDS[spec.kind].is_network for spec in branches)


def _iterate_data_rules(config: Config) -> Iterator[_Rule]:
    data = config.data
    if data.name != "iliad":
        yield ["data.url"], "only data=iliad is downloaded from it"
    has_user_files = any((data.path, data.test_path, data.validation_path, data.reference))
    if data.name in ("iliad", "demo") and not has_user_files:
        yield [*_COLUMN_KEYS, "data.encoding"], f"data={data.name} reads no file of yours"
    if data.test_path:
        yield ["data.test_size"], "data.test_path is the test set"
    if data.validation_path:
        yield ["data.validation_size", "data.folds"], "data.validation_path is the validation set"
    elif data.folds and data.folds > 1:
        yield ["data.validation_size"], "cross-validation holds out each fold"


def _iterate_branch_rules(config: Config, trained: Sequence[BranchSpec]) -> Iterator[_Rule]:
    trained_kinds = {spec.kind for spec in trained}
    for spec in registry.list_configured_branches(config.model):
        if spec.kind not in trained_kinds:
            reason = f"the {spec.kind} branch is skipped on this corpus unless model.choose=false"
            yield [f"model.{spec.kind}"], reason
    if config.model.style and config.model.style.commonest_words:
        keys = ["model.style.views", "model.style.features"]
        yield keys, "model.style.commonest_words selects the features"
    if config.model.ngram and config.model.ngram.views:
        yield ["model.ngram.lean"], "model.ngram.views selects the views"
    if config.trainer.init_from:
        yield ["encoder"], "the encoder is that of trainer.init_from"
    if config.encoder.vocab:
        yield ["encoder.size", "encoder.min_count"], "encoder.vocab is the vocabulary"


def _iterate_network_rules(config: Config, trained: Sequence[BranchSpec]) -> Iterator[_Rule]:
    networks = [spec for spec in trained if _has_network([spec])]
    if not networks:
        reason = "this model trains no network"
        read_keys = [*_MODEL_WIDE_KEYS]
        if _has_network(registry.list_configured_branches(config.model)):
            reason = "no network is trained on this corpus unless model.choose=false"
            read_keys += _NETWORK_SELECTION_KEYS
        trainer_keys = [f"trainer.{spec.name}" for spec in dataclasses.fields(config.trainer)]
        yield ["encoder", *(key for key in trainer_keys if key not in read_keys)], reason
        yield ["seed"], f"{reason}; data.seed varies the split"
    elif all(spec.kind == "pretrained" for spec in networks):
        yield ["encoder"], "the transformer has its own tokenizer"
        for name in ("learning_rate", "batch_size"):
            yield [f"trainer.{name}"], f"the transformer reads model.pretrained.{name}"
        max_epochs = networks[0].settings.epochs
        if (config.trainer.epochs or 0) > max_epochs:
            yield (
                ["trainer.epochs"],
                f"the transformer stops at model.pretrained.epochs={max_epochs}",
            )
        yield ["trainer.embedding_boost"], "the transformer's embeddings use the optimizer"


def find_unread_keys(
    config: Config, keys: Iterable[str], trained: Sequence[BranchSpec] | None = None
) -> dict[str, str]:
    """Return the reason why nothing reads it, for each of the dotted `keys` where that is so.

    Args:
        config: The run's config.
        keys: The overridden settings or config groups.
        trained: The branches that suit the corpus. By default, all that `config` enables.
    """
    if trained is None:
        trained = registry.list_configured_branches(config.model)
    rules = [
        (["sweep"], "it applies only with -m"),
        *_iterate_data_rules(config),
        *_iterate_branch_rules(config, trained),
        *_iterate_network_rules(config, trained),
    ]
    reasons: dict[str, str] = {}
    for key in keys:
        for unread_keys, reason in rules:
            if is_at_or_below(key, unread_keys):
                reasons.setdefault(key, reason)
    return reasons


def format_unread_warning(key: str, reason: str) -> str:
    """Return the warning that the override of `key` has no effect, because of `reason`."""
    return f"warning: {key} has no effect on the results: {reason}."
