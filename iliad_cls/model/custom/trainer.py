"""The trainer of a custom branch."""

import numpy as np

from iliad_cls.data.encoder_spec import count_embedding_rows
from iliad_cls.model.custom import architecture
from iliad_cls.model.custom.branch import CustomBranch
from iliad_cls.model.custom.interface import probe_network
from iliad_cls.model.network.storage import get_default_window_tokens
from iliad_cls.trainer.network.branch_trainer import NetworkBranchTrainer


class Trainer(NetworkBranchTrainer):
    """Trains the Keras model that a user's `_target_` returns."""

    def build_branch(self, sample_indices: np.ndarray) -> CustomBranch:
        """Return the untrained model, with a vocabulary fitted on `sample_indices`."""
        encoder_spec = self.get_encoder_spec(sample_indices)
        author_count = len(self.split.corpus.authors)
        network = architecture.build_network(
            self.name,
            self.settings,
            id_count=count_embedding_rows(len(encoder_spec.tokens), subwords=False),
            author_count=author_count,
        )
        interface = probe_network(
            self.name,
            network,
            window_tokens=get_default_window_tokens(encoder_spec.kind),
            author_count=author_count,
        )
        architecture.describe_network(network)  # Rejects unsafe layers.
        return CustomBranch(encoder_spec, network, interface)
