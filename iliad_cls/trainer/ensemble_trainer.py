"""Fitting all branches of an ensemble on a cross-validation fold, or for the final model."""

import functools
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.common.errors import format_truncated_list
from iliad_cls.common.history import EpochRecord
from iliad_cls.config.settings.data import CorpusSize
from iliad_cls.config.settings.trainer import TrainerConfig
from iliad_cls.data.corpus.checks import Finding
from iliad_cls.data.encoder_spec import EncoderSpec
from iliad_cls.model import registry
from iliad_cls.model.base import Branch, BranchTrainer, TrainingCallback, TrainingContext
from iliad_cls.model.ensemble import BranchEnsemble, ViewSpec
from iliad_cls.trainer import class_weights, warm_start
from iliad_cls.trainer.ensemble_fitting import EnsembleFitter


class _BufferedCallback(TrainingCallback):
    """Buffers events until `flush_events`, so that log order is independent of training order."""

    def __init__(self, callback: TrainingCallback) -> None:
        self._callback = callback
        self._is_buffering = True
        self._pending_events: list[Callable[[], None]] = []

    def _forward_event(self, event: Callable[[], None]) -> None:
        self._pending_events.append(event)
        if not self._is_buffering:
            self.flush_events()

    def take_events(self) -> list[Callable[[], None]]:
        """Remove and return the buffered events, each a function that delivers it."""
        events = self._pending_events
        self._pending_events = []
        return events

    def flush_events(self) -> None:
        """Deliver the buffered events, and stop buffering."""
        self._is_buffering = False
        for deliver_event in self.take_events():
            deliver_event()

    def on_message(self, message: str) -> None:
        self._forward_event(functools.partial(self._callback.on_message, message))

    def on_epoch(self, epoch: EpochRecord, weights: dict[str, Any]) -> None:
        self._forward_event(functools.partial(self._callback.on_epoch, epoch, weights))


class _EarlyRefit(NamedTuple):
    """A final branch that was fitted ahead of time, and its undelivered events."""

    branch: Branch
    events: list[Callable[[], None]]


def _build_branch_trainers(
    specs: list[registry.BranchSpec], context: TrainingContext
) -> dict[str, BranchTrainer]:
    trainers = {}
    for spec in specs:
        trainer_class = registry.import_trainer_class(spec.kind)
        trainers[spec.name] = trainer_class(spec.name, spec.settings, context)
    return trainers


def _is_network(spec: registry.BranchSpec) -> bool:
    return registry.BRANCH_KINDS[spec.kind].is_network


def select_branches(
    model_config: Any, trainer_config: TrainerConfig, corpus_size: CorpusSize
) -> list[registry.BranchSpec]:
    """Return the branches that suit `corpus_size`, and any networks that `trainer_config` keeps."""
    applicable_specs = registry.select_applicable_branches(model_config, corpus_size)
    return [
        spec
        for spec in registry.list_configured_branches(model_config)
        if spec in applicable_specs or (trainer_config.requires_networks and _is_network(spec))
    ]


class EnsembleTrainer:
    """Trains the branches of `model_config` that are applicable to `context.data`.

    If there are networks, the constructor fits the linear branches on fold 0 while TensorFlow is
    imported. A trial that may be pruned instead fits its networks first, so that pruning saves the
    rest. So does a run with callbacks, word vectors or a warm start, so that an error in those
    costs no training time. The order affects neither the results nor the logs.

    Attributes:
        branch_priority: Branch names, in the order in which the ensemble considers them.
        branch_trainers: The trainer of each branch by name, networks first.
    """

    def __init__(self, model_config: Any, context: TrainingContext) -> None:
        self.context = context
        self.split = context.data.split
        trainer_config = context.trainer_config
        specs = select_branches(model_config, trainer_config, context.data.corpus_size)
        skipped_names = [
            spec.name
            for spec in registry.list_configured_branches(model_config)
            if spec not in specs
        ]
        if skipped_names:
            context.callback.on_message(
                "Skipped branches that seldom improve accuracy on such a corpus: "
                f"{format_truncated_list(skipped_names)}. Set model.choose=false to train them."
            )
        author_weights = class_weights.compute_author_weights(
            self.split, trainer_config.class_weight
        )
        if author_weights.max() > 1 and not self.split.corpus.has_works:
            context.callback.on_message(
                f"Examples by rare authors count up to {author_weights.max():.1f} times as much "
                f"(trainer.class_weight={trainer_config.class_weight})."
            )
        self.branch_priority = [spec.name for spec in specs]
        network_specs = [spec for spec in specs if _is_network(spec)]
        linear_specs = [spec for spec in specs if spec not in network_specs]
        self._network_names = [spec.name for spec in network_specs]
        if trainer_config.init_from:
            self._load_initial_model(trainer_config.init_from)
        self._buffered_callback = _BufferedCallback(context.callback)
        linear_trainers = _build_branch_trainers(
            linear_specs, replace(context, callback=self._buffered_callback)
        )
        self._prefitted_branches: dict[str, Branch] = {}
        self._early_refits: dict[str, _EarlyRefit] = {}
        reads_vectors = any(getattr(spec.settings, "vectors", None) for spec in network_specs)
        has_unchecked_input = trainer_config.callbacks or trainer_config.init_from or reads_vectors
        fits_networks_first = context.callback.can_prune or has_unchecked_input
        if network_specs and linear_specs and not fits_networks_first:
            with runtime.run_in_background(runtime.import_tensorflow) as tensorflow_import:
                self._prefitted_branches = self._fit_branches(linear_trainers, fold_index=0)
            tensorflow_import.result()
        self.branch_trainers = _build_branch_trainers(network_specs, context) | linear_trainers

    def _load_initial_model(self, location: str) -> None:
        """Add the model at `location` to the context, and report the held-out text it has seen."""
        initial_model = warm_start.load_initial_model(location, self._network_names)
        self.context.initial_model = initial_model
        callback = self.context.callback
        callback.on_message(
            f"Starting {format_truncated_list(list(initial_model.branches))} from the weights and "
            f"vocabulary of {location}."
        )
        overlap = warm_start.measure_text_overlap(initial_model, self.context.data)
        warnings = warm_start.format_overlap_warnings(overlap)
        callback.on_warm_start(overlap, warnings)
        # The trials of a sweep share the dataset, so the warnings go into a copy.
        findings = [Finding("warn", "trainer.init_from", warning) for warning in warnings]
        data = self.context.data
        self.context.data = replace(data, findings=[*data.findings, *findings])

    def add_inherited_hashes(self, text_hashes: np.ndarray) -> np.ndarray:
        """Return the sorted `text_hashes` with those of the run of `trainer.init_from`, if any."""
        if not self.context.initial_model:
            return text_hashes
        return np.union1d(text_hashes, self.context.initial_model.training_text_hashes)

    def build_fitter(self, views: list[ViewSpec]) -> EnsembleFitter:
        """Return the fitter of the ensemble weights of `views`, under the trainer settings."""
        config = self.context.trainer_config
        return EnsembleFitter(
            split=self.split,
            views=views,
            branch_priority=self.branch_priority,
            required_branches=self._network_names if config.requires_networks else [],
            author_weights=class_weights.compute_author_weights(self.split, config.class_weight),
        )

    def _fit_branches(
        self, trainers: dict[str, BranchTrainer], fold_index: int
    ) -> dict[str, Branch]:
        train_indices = self.split.train(fold_index)
        validation_indices = self.split.get_validation_indices(fold_index)
        stage = f"_fold{fold_index + 1}" if fold_index else ""
        return {
            name: trainer.fit(train_indices, validation_indices, stage)
            for name, trainer in trainers.items()
        }

    def fit_fold(self, fold_index: int) -> BranchEnsemble:
        """Return all branches, fitted on fold `fold_index`. The first call must be for fold 0."""
        prefitted_branches = self._prefitted_branches
        self._prefitted_branches = {}
        remaining_trainers = {
            name: trainer
            for name, trainer in self.branch_trainers.items()
            if name not in prefitted_branches
        }
        if prefitted_branches and self.split.fold_count == 1:
            # A small network leaves the cores partly idle, so the linear refits run beside it.
            fold_events = self._buffered_callback.take_events()
            with runtime.run_in_background(self._refit_early, list(prefitted_branches)) as refits:
                branches = self._fit_branches(remaining_trainers, fold_index)
            refits.result()
            for deliver_event in fold_events:
                deliver_event()
        else:
            branches = self._fit_branches(remaining_trainers, fold_index)
        self._buffered_callback.flush_events()
        return BranchEnsemble(branches | prefitted_branches)

    def _refit_early(self, branch_names: list[str]) -> None:
        for name in branch_names:
            branch = self.branch_trainers[name].refit_on_all_examples()
            self._early_refits[name] = _EarlyRefit(branch, self._buffered_callback.take_events())

    def _refit_branch(self, name: str) -> Branch:
        if name not in self._early_refits:
            return self.branch_trainers[name].refit_on_all_examples()
        branch, events = self._early_refits.pop(name)
        for deliver_event in events:
            deliver_event()
        return branch

    def refit_on_all_examples(self, branch_names: Collection[str]) -> BranchEnsemble:
        """Return the final version of each of `branch_names`, once all folds have been fitted."""
        return BranchEnsemble(
            {
                name: self._refit_branch(name)
                for name in self.branch_trainers
                if name in branch_names
            }
        )

    def get_encoder_spec(self, ensemble: BranchEnsemble) -> EncoderSpec:
        """Return the encoder to save: the first that `ensemble` uses, or a newly fitted one."""
        for branch in ensemble.branches.values():
            if branch.encoder_spec:
                return branch.encoder_spec
        data = self.context.data
        sample_indices = data.sample_within_token_budget(
            self.split.train_validation_indices, self.context.trainer_config.token_budget
        )
        return data.fit_encoder_spec(self.context.encoder_config, sample_indices)
