"""The trainer of the LSTM branch."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from iliad_cls.common.errors import UserError
from iliad_cls.data import word_vectors
from iliad_cls.data.encoder_spec import RESERVED_TOKENS
from iliad_cls.model.base import TrainingContext
from iliad_cls.model.lstm.branch import LstmBranch
from iliad_cls.trainer.network.branch_trainer import NetworkBranchTrainer
from iliad_cls.trainer.network.loop import NetworkTrainingOptions

# The settings that give the weights their meaning, and so must match in a warm start.
_ARCHITECTURE_FIELDS = (
    "cell",
    "embedding_size",
    "units",
    "layers",
    "bidirectional",
    "pooling",
    "dense",
    "subwords",
)


class Trainer(NetworkBranchTrainer):
    """Trains `settings.members` recurrent networks from different seeds."""

    options = NetworkTrainingOptions(has_duplicate_rows=False, steps_per_execution=16)

    def __init__(self, name: str, settings: Any, context: TrainingContext) -> None:
        super().__init__(name, settings, context)
        self.member_count = settings.members
        if self.initial_branch:
            self._require_same_architecture(self.initial_branch.settings)
        self._vectors_by_word = self._read_vectors() if settings.vectors else {}

    def _require_same_architecture(self, initial_settings: Any) -> None:
        overrides = [
            f"model.lstm.{name}={getattr(initial_settings, name)}".replace(" ", "").replace("'", "")
            for name in _ARCHITECTURE_FIELDS
            if getattr(initial_settings, name) != getattr(self.settings, name)
        ]
        if overrides:
            raise UserError(
                f"The network of trainer.init_from={self.trainer_config.init_from} has another "
                f"architecture. Add {' '.join(overrides).lower()}."
            )

    def _read_vectors(self) -> dict[str, np.ndarray]:
        """Read the vectors of every word that a fold's vocabulary may hold; report coverage."""
        encoder_config = self.context.encoder_config
        if encoder_config.name != "word" or self.context.initial_model:
            raise UserError(
                "model.lstm.vectors initializes a new vocabulary of words. Use it with "
                "encoder=word, and without trainer.init_from."
            )
        data = self.context.data
        indices = self.split.train_validation_indices
        # With a size limit, a fold may keep a word that the whole corpus would not.
        unlimited_config = dataclasses.replace(encoder_config, size=2**31)
        words = data.fit_encoder_spec(unlimited_config, indices).tokens[len(RESERVED_TOKENS) :]
        path = Path(self.settings.vectors).expanduser()
        vectors_by_word = data.cache.get_or_compute(
            (path, path.stat().st_mtime_ns, unlimited_config),
            lambda: word_vectors.read_word_vectors(path, words),
        )
        if not vectors_by_word:
            raise UserError(
                f"{path} has a vector for none of the {len(words):,} vocabulary words. Set "
                "model.lstm.vectors to a UTF-8 file in the language of the corpus."
            )
        vocabulary = words[: encoder_config.size - len(RESERVED_TOKENS)]
        covered_count = sum(word in vectors_by_word for word in vocabulary)
        self.context.callback.on_message(
            f"Word vector coverage: {path.name} covers {covered_count:,} of {len(vocabulary):,} "
            f"vocabulary words ({covered_count / len(vocabulary):.1%})."
        )
        return vectors_by_word

    def build_branch(self, sample_indices: np.ndarray) -> LstmBranch:
        """Return an untrained network, with a vocabulary fitted on `sample_indices`."""
        encoder_spec = self.get_encoder_spec(sample_indices)
        branch = LstmBranch(
            encoder_spec, len(self.split.corpus.authors), self.settings, member_count=1
        )
        if self._vectors_by_word:
            embeddings = branch.networks[0].embedding.embeddings
            table = embeddings.numpy()
            for token_id, token in enumerate(encoder_spec.tokens):
                table[token_id] = self._vectors_by_word.get(token, table[token_id])
            embeddings.assign(table)
        return branch
