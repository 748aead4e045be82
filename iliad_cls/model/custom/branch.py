"""A user-defined Keras model as a branch, and its restoration from a saved model."""

import copy
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.src.backend.common import global_state

from iliad_cls.data.encoder_spec import EncoderSpec
from iliad_cls.model.base import Branch, LoadContext, require_valid
from iliad_cls.model.custom import architecture
from iliad_cls.model.custom.interface import (
    NetworkInterface,
    deserialize_interface,
    serialize_interface,
)
from iliad_cls.model.network.branch import NetworkBranch
from iliad_cls.model.network.storage import name_weight_shapes

_MIN_PROBABILITY = 1e-30  # keeps the logarithm of a softmax output finite


class CustomBranch(NetworkBranch):
    """One user-defined network that reads the ids of the configured encoder."""

    def __init__(
        self, encoder_spec: EncoderSpec, network: keras.Model, interface: NetworkInterface
    ) -> None:
        super().__init__(encoder_spec.encoder, [network])
        self.encoder_spec = encoder_spec
        self.interface = interface
        self.window_tokens = interface.window_tokens

    def _pad_to_window(self, token_ids: tf.Tensor) -> tf.Tensor:
        """Pad `token_ids` [batch, steps] to [batch, window_tokens]."""
        padded = tf.pad(token_ids, [[0, 0], [0, self.window_tokens - tf.shape(token_ids)[1]]])
        return tf.ensure_shape(padded, [None, self.window_tokens])

    def call_network(
        self, network: keras.Model, ids: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """Map padded `ids` [batch, steps, 1] to logits [batch, author_count]."""
        token_ids = ids[..., 0]
        if self.interface.has_fixed_length:
            token_ids = self._pad_to_window(token_ids)
        outputs = network(token_ids, training=training)
        if self.interface.returns_probabilities:
            return tf.math.log(tf.maximum(outputs, _MIN_PROBABILITY))
        return outputs

    def encode_keras_inputs(self, texts: Sequence[str]) -> np.ndarray:
        """Return padded ids [text_count, steps], truncated if the length is fixed."""
        token_ids = super().encode_keras_inputs(texts)
        if self.interface.has_fixed_length:
            return self._pad_to_window(token_ids[:, : self.window_tokens]).numpy()
        return token_ids

    def get_description(self) -> dict[str, Any]:
        """Return the branch's entry in `model.json`."""
        description = {
            "kind": "keras",
            "architecture": architecture.describe_network(self.networks[0]),
        }
        if self.interface != NetworkInterface():
            description["interface"] = serialize_interface(self.interface)
        return description


def restore_branch(
    description: dict[str, Any], arrays: dict[str, Any], context: LoadContext
) -> Branch:
    """Rebuild the branch from its `description` in `model.json` and its weight `arrays`."""

    def build_network() -> keras.Model:
        return architecture.restore_network(
            copy.deepcopy(description["architecture"]), context.custom_objects
        )

    # Check the shapes before any weight is allocated.
    with keras.StatelessScope(initialize_variables=False):
        expected_shapes = name_weight_shapes(
            [tuple(weight.shape) for weight in build_network().weights]
        )
    # Otherwise Keras would initialize the discarded variables later.
    global_state.set_global_attribute("uninitialized_variables", [])
    require_valid(
        expected_shapes == {key: array.shape for key, array in arrays.items()}, "architecture"
    )
    network = build_network()
    interface = deserialize_interface(description.get("interface"))
    branch = CustomBranch(context.encoder_spec, network, interface)
    logits = branch.call_network(network, tf.ones((1, 1, 1), tf.int32))
    require_valid(logits.shape == (1, context.author_count), "architecture")
    return branch.load_weights(arrays)
