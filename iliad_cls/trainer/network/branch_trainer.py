"""Training a branch's networks on a fold: token budget, early-stopping set and members."""

import abc
from pathlib import Path
from typing import Any

import keras
import numpy as np

from iliad_cls.common.errors import UserError
from iliad_cls.config.settings.trainer import TrainerConfig
from iliad_cls.data.encoder_spec import EncoderSpec
from iliad_cls.model.base import Branch, BranchTrainer, TrainingContext
from iliad_cls.model.network.branch import NetworkBranch
from iliad_cls.trainer import class_weights, warm_start
from iliad_cls.trainer.network import callbacks
from iliad_cls.trainer.network.loop import LabelledWindows, NetworkTrainingOptions, TrainingLoop

_VALIDATION_BUDGET_FRACTION = 0.25  # of `token_budget`, scored after each epoch
_MEMBER_SEED_STRIDE = 1_000_003  # keeps the members of runs with consecutive seeds distinct


def _mark_stopping_examples(example_count: int) -> np.ndarray:
    """Return a mask [example_count] of ten evenly spaced blocks, each 1% of the examples."""
    percentiles = np.arange(example_count) * 100 // example_count
    return percentiles % 10 == 5


class NetworkBranchTrainer(BranchTrainer):
    """Base class for the trainers of Keras branches. Subclasses implement `build_branch`."""

    member_count = 1
    options = NetworkTrainingOptions()

    def __init__(self, name: str, settings: Any, context: TrainingContext) -> None:
        super().__init__(name, settings, context)
        self.trainer_config: TrainerConfig = context.trainer_config
        self._best_epoch_fractions: list[float] = []  # best epoch / planned epochs, of each fit
        self._single_fold_branch: Branch | None = None
        initial_model = context.initial_model
        self.initial_branch = initial_model.branches.get(name) if initial_model else None
        self._build_keras_callbacks(name)  # Rejects invalid ones before any training.

    @abc.abstractmethod
    def build_branch(self, sample_indices: np.ndarray) -> NetworkBranch:
        """Return a branch with one untrained network, for the examples at `sample_indices`."""

    def get_encoder_spec(self, sample_indices: np.ndarray) -> EncoderSpec:
        """Return the encoder of `trainer.init_from`, or one fitted on `sample_indices`."""
        if self.context.initial_model:
            return self.context.initial_model.encoder_spec
        return self.context.data.fit_encoder_spec(self.context.encoder_config, sample_indices)

    def _build_keras_callbacks(self, network_name: str) -> list[keras.callbacks.Callback]:
        output_registry = self.context.output_registry
        run_directory = output_registry.directory if output_registry else Path()
        return callbacks.build_user_callbacks(self.trainer_config, network_name, run_directory)

    def _copy_initial_weights(self, branch: NetworkBranch, member_index: int) -> None:
        """Give the network of `branch` the weights of `trainer.init_from`, if that has any."""
        initial_model = self.context.initial_model
        if not (initial_model and self.initial_branch):
            return
        initial_networks = self.initial_branch.networks
        try:
            if branch.encoder.tokens != self.initial_branch.encoder.tokens:
                raise ValueError("another vocabulary")
            warm_start.transfer_weights(
                initial_networks[member_index % len(initial_networks)],
                branch.networks[0],
                source_authors=initial_model.authors,
                target_authors=self.split.corpus.authors,
            )
        except ValueError as error:
            raise UserError(
                f"The {self.name} network of trainer.init_from={initial_model.location} has "
                f"{error}. Use that run's model settings, as `train --from-run` does."
            ) from error

    def _encode_examples(
        self, branch: NetworkBranch, indices: np.ndarray
    ) -> LabelledWindows | None:
        """Encode the examples at `indices`, with caching. Return None if they have no token."""
        if not len(indices):
            return None
        encoder = branch.encoder
        corpus = self.split.corpus
        encoder_key = (type(encoder), encoder.options, hash(tuple(encoder.tokens)))
        windows = self.context.data.cache.get_or_compute(
            (encoder_key, branch.subwords, branch.window_tokens, hash(indices.tobytes())),
            lambda: branch.encode_windows(corpus.texts[indices]),
        )
        if not len(windows.lengths):
            return None
        sample_weights = class_weights.compute_loss_weights(
            self.split, indices, self.trainer_config.class_weight
        )
        return LabelledWindows(windows, corpus.labels[indices], sample_weights)

    def _draw_training_sample(self, train_indices: np.ndarray, stage: str) -> np.ndarray:
        """Return the subset of `train_indices` that fits `token_budget`."""
        data = self.context.data
        sample_indices = data.sample_within_token_budget(
            train_indices, self.trainer_config.token_budget
        )
        if len(sample_indices) < len(train_indices) and stage in ("", "_refit"):
            sampled_tokens = int(data.token_counts[sample_indices].sum())
            total_tokens = int(data.token_counts[train_indices].sum())
            self.context.callback.on_message(
                f"{self.name}{stage} trains on {sampled_tokens:,} of {total_tokens:,} tokens, "
                f"balanced by author and work ({self.options.config_group}.token_budget)."
            )
        return sample_indices

    def fit(self, train: np.ndarray, validation: np.ndarray, stage: str) -> Branch:
        """Train `member_count` networks and return them as one branch.

        Args:
            train: Indices of the training examples.
            validation: Indices of the validation examples. If there are none, training lasts for
                the median fraction of the planned epochs at which earlier fits were best.
            stage: Suffix of the name in logs and checkpoints, such as "_fold2".
        """
        context = self.context
        sample_indices = self._draw_training_sample(train, stage)
        validation_indices = context.data.sample_within_token_budget(
            validation, _VALIDATION_BUDGET_FRACTION * self.trainer_config.token_budget
        )
        has_validation = len(validation) > 0
        # Validation scores that are the run's result must not select the epoch.
        is_validation_reported = has_validation and (
            self.split.fold_count > 1 or not len(self.split.test_indices)
        )
        is_stopping_example = _mark_stopping_examples(len(sample_indices)) & is_validation_reported
        epoch_fraction = 1.0
        if not has_validation and self._best_epoch_fractions:
            epoch_fraction = float(np.median(self._best_epoch_fractions))

        networks = []
        for member_index in range(self.member_count):
            seed = (context.seed + _MEMBER_SEED_STRIDE * member_index) % 2**31
            keras.utils.set_random_seed(seed)
            branch = self.build_branch(sample_indices)
            self._copy_initial_weights(branch, member_index)
            networks += branch.networks
            training_set = self._encode_examples(branch, sample_indices[~is_stopping_example])
            validation_set = self._encode_examples(branch, validation_indices)
            if not training_set:
                raise UserError(
                    f"The encoder yields no tokens for the training text of {self.name}. "
                    "Choose another encoder."
                )
            stopping_set = validation_set
            if is_validation_reported:
                stopping_set = self._encode_examples(branch, sample_indices[is_stopping_example])
            member_suffix = f"_member{member_index + 1}" if member_index else ""
            network_name = self.name + member_suffix + stage
            context.callback.on_network_start(network_name, branch.count_parameters())
            loop = TrainingLoop(
                name=network_name,
                branch=branch,
                training_set=training_set,
                validation_set=validation_set,
                stopping_set=stopping_set,
                config=self.trainer_config,
                options=self.options,
                seed=seed,
                callback=context.callback,
                keras_callbacks=self._build_keras_callbacks(network_name),
            )
            state = loop.train_network(context.output_registry, epoch_fraction)
            self._best_epoch_fractions.append(
                state.best_epoch / state.epochs[0].planned_epoch_count
            )
            if member_index == 0:
                self.history = (validation_indices, state.validation_logits)
        if len(networks) > 1:
            branch = self.build_branch(sample_indices)
            branch.networks = networks
        self._single_fold_branch = branch if self.split.fold_count == 1 else None
        return branch

    def refit_on_all_examples(self) -> Branch:
        """Return the branch to save: a single fold's, unless `refit_networks` asks for a refit."""
        should_refit = self.context.trainer_config.refit_networks
        if should_refit is None:
            should_refit = self.split.corpus.has_works
        if self._single_fold_branch and not should_refit:
            return self._single_fold_branch
        return super().refit_on_all_examples()
