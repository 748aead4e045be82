"""The fine-tuned transformer branch, and its restoration from a saved model."""

from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from iliad_cls.common.errors import UserError
from iliad_cls.data.encoder import Encoder
from iliad_cls.model.base import Branch, LoadContext, SerializedBranch
from iliad_cls.model.network.branch import NetworkBranch
from iliad_cls.model.network.storage import format_weight_key
from iliad_cls.model.pretrained import storage
from iliad_cls.model.pretrained.encoders import (
    BytePairEncoder,
    CaseMarkingEncoder,
    SentencePieceEncoder,
)
from iliad_cls.model.pretrained.network import (
    build_network,
    compute_packed_logits,
    list_stored_weights,
)


class PretrainedBranch(NetworkBranch):
    """One transformer with its pretrained vocabulary."""

    inference_batch_size = 64  # Inference takes 20 kB per token.

    def __init__(
        self, encoder: Encoder, shape: storage.TransformerShape, author_count: int
    ) -> None:
        super().__init__(encoder, [build_network(shape, author_count)])
        self.shape = shape
        self._stored_shapes = storage.list_weight_shapes(shape, author_count)

    def call_network(
        self, network: keras.Model, ids: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """Map padded `ids` [batch, steps, 1] to logits. There is no dropout in `training`."""
        return compute_packed_logits(network, self.shape, ids[..., 0])

    def encode_keras_inputs(self, texts: Sequence[str]) -> np.ndarray:
        """Return padded ids [text_count, steps], or raise `UserError` if a text is too long."""
        ids = super().encode_keras_inputs(texts)
        if ids.shape[1] > self.window_tokens:
            raise UserError(
                f"A text has {ids.shape[1]:,} tokens, and the transformer reads at most "
                f"{self.window_tokens}. Split the text, or use predict, which does so."
            )
        return ids

    def assign_weights(self, values: Iterable[np.ndarray]) -> None:
        """Assign `values` in stored order. The head, which comes last, may be omitted."""
        weights = list_stored_weights(self.networks[0], self.shape)
        for weight, value in zip(weights, values, strict=False):
            weight.assign(value.reshape(weight.shape))  # Keras has an axis for the heads.

    def get_description(self) -> dict[str, Any]:
        """Return the branch's entry in `model.json`."""
        description: dict[str, Any] = {
            "kind": "transformer",
            "shape": storage.serialize_shape(self.shape),
            "encoder": self.encoder.options,
        }
        if self.encoder.kind != storage.DEFAULT_TOKENIZER:
            description["tokenizer"] = self.encoder.kind
        return description

    def serialize_state(self) -> SerializedBranch:
        """Return the description, the weights and the tokenizer's data."""
        weights = list_stored_weights(self.networks[0], self.shape)
        arrays = {
            format_weight_key(0, index): weight.numpy().reshape(self._stored_shapes[index])
            for index, weight in enumerate(weights)
        }
        vocabularies = {storage.VOCABULARY_KEY: self.encoder.tokens}
        if isinstance(self.encoder, BytePairEncoder):
            vocabularies[storage.MERGES_KEY] = self.encoder.merges
        if isinstance(self.encoder, SentencePieceEncoder):
            arrays[storage.SENTENCEPIECE_KEY] = np.frombuffer(self.encoder.proto, np.uint8)
        return SerializedBranch(self.get_description(), arrays, vocabularies)

    def load_weights(self, arrays: dict[str, np.ndarray]) -> Branch:
        """Assign the `arrays` that `serialize_state` returned, and return this branch."""
        weight_count = len(self._stored_shapes)
        self.assign_weights(arrays[format_weight_key(0, index)] for index in range(weight_count))
        return self


def _restore_encoder(
    description: dict[str, Any], arrays: dict[str, Any], context: LoadContext
) -> Encoder:
    tokens = context.vocabularies[storage.VOCABULARY_KEY]
    tokenizer_kind = description.get("tokenizer", storage.DEFAULT_TOKENIZER)
    if tokenizer_kind == BytePairEncoder.kind:
        merges = context.vocabularies[storage.MERGES_KEY]
        return BytePairEncoder.from_options(tokens, {"merges": merges}, context.rules)
    if tokenizer_kind == SentencePieceEncoder.kind:
        proto = arrays[storage.SENTENCEPIECE_KEY].tobytes()
        return SentencePieceEncoder.from_options(tokens, {"proto": proto}, context.rules)
    return CaseMarkingEncoder.from_options(tokens, description["encoder"], context.rules)


def restore_branch(
    description: dict[str, Any], arrays: dict[str, Any], context: LoadContext
) -> Branch:
    """Rebuild the branch from its `description` in `model.json` and its weight `arrays`."""
    encoder = _restore_encoder(description, arrays, context)
    shape = storage.deserialize_shape(description["shape"])
    return PretrainedBranch(encoder, shape, context.author_count).load_weights(arrays)
