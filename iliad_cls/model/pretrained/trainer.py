"""The trainer of the pretrained branch."""

import dataclasses
from typing import Any

import numpy as np

from iliad_cls.common.errors import UserError
from iliad_cls.model.base import TrainingContext
from iliad_cls.model.pretrained.branch import PretrainedBranch
from iliad_cls.model.pretrained.checkpoint import load_checkpoint
from iliad_cls.trainer.network.branch_trainer import NetworkBranchTrainer
from iliad_cls.trainer.network.loop import NetworkTrainingOptions


class Trainer(NetworkBranchTrainer):
    """Fine-tunes a transformer. The constructor loads and validates the checkpoint."""

    options = NetworkTrainingOptions("model.pretrained", warmup_steps=100, bucket_by_length=False)

    def __init__(self, name: str, settings: Any, context: TrainingContext) -> None:
        super().__init__(name, settings, context)
        # The settings for training from scratch would cause catastrophic forgetting.
        self.trainer_config = dataclasses.replace(
            context.trainer_config,
            epochs=min(settings.epochs, context.trainer_config.epochs or settings.epochs),
            batch_size=settings.batch_size,
            learning_rate=settings.learning_rate,
            token_budget=settings.token_budget,
        )
        try:
            self._checkpoint = load_checkpoint(settings.name, settings.layers)
        except UserError as error:
            raise UserError(f"{error} To train without it, add model.pretrained=null.") from error
        context.callback.on_weights_source(name, self._checkpoint.source)

    def build_branch(self, sample_indices: np.ndarray) -> PretrainedBranch:
        """Return the pretrained network with a zero-initialized head."""
        encoder, shape, weights, _ = self._checkpoint
        branch = PretrainedBranch(encoder, shape, author_count=len(self.split.corpus.authors))
        branch.assign_weights(weights)
        return branch
