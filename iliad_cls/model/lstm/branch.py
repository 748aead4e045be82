"""The LSTM branch, and its restoration from a saved model."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context as eager_context
from tensorflow.python.eager import executor

from iliad_cls.common import runtime
from iliad_cls.data import features
from iliad_cls.data.encoder_spec import EncoderSpec, count_embedding_rows
from iliad_cls.data.text.array_ops import NUMPY_OPS, Array
from iliad_cls.data.text.tensor_ops import TEXT_BATCH_SPEC
from iliad_cls.data.text.tokenizer import TokenizedBatch
from iliad_cls.model.base import Branch, LoadContext
from iliad_cls.model.lstm.network import LstmNetwork
from iliad_cls.model.lstm.settings import Settings
from iliad_cls.model.lstm.stock_model import build_stock_model
from iliad_cls.model.lstm.storage import deserialize_settings, serialize_settings
from iliad_cls.model.network.branch import NetworkBranch
from iliad_cls.model.network.storage import get_default_window_tokens

# The word encoder with these options has the same tokens as `tokenize_texts`.
_TOKENIZER_PRESERVING_OPTIONS = {"cased": True, "alphanumeric": False}


@functools.cache
def _get_asynchronous_executor() -> executor.Executor:
    """Return the process's one such executor. `tf.experimental.async_scope` waits on exit."""
    return executor.new_executor(enable_async=True)


class LstmBranch(NetworkBranch):
    """An ensemble of `member_count` LSTM networks that share one encoder."""

    def __init__(
        self, encoder_spec: EncoderSpec, author_count: int, settings: Settings, member_count: int
    ) -> None:
        row_count = count_embedding_rows(len(encoder_spec.tokens), settings.subwords)
        networks = [LstmNetwork(row_count, author_count, settings) for _ in range(member_count)]
        super().__init__(encoder_spec.encoder, networks)
        self.encoder_spec = encoder_spec
        self.window_tokens = settings.window_tokens or get_default_window_tokens(encoder_spec.kind)
        self.settings = dataclasses.replace(settings, window_tokens=self.window_tokens)
        self.subwords = settings.subwords
        self._is_on_cpu = runtime.get_device_name() == "CPU"

    def call_network(
        self, network: keras.Model, ids: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """Map padded `ids` [batch, steps, features], all features included, to logits."""
        return network(ids, training=training)

    def _predict_tokens(self, tokens: tf.Tensor) -> tf.Tensor:
        """Map the strings `tokens` [steps] of one window to logits [1, 1, author_count]."""
        ids = features.compute_feature_ids(
            self.encoder.table.lookup(tokens),
            tokens,
            vocabulary_size=len(self.encoder.tokens),
            subwords=self.subwords,
        )
        return self._average_member_logits(ids[None])[None]

    def _is_single_window(self, batch: TokenizedBatch) -> bool:
        """Return whether `batch` is one window whose tokens are already those of the encoder."""
        return (
            batch.ops is NUMPY_OPS
            and batch.text_count == 1
            and 0 < len(batch.token_starts) <= self.window_tokens
            and self.encoder.options == _TOKENIZER_PRESERVING_OPTIONS
        )

    def compute_logits(self, batch: TokenizedBatch) -> Array:
        """Return the logits of `batch`, shape [text_count, 1, author_count].

        Overhead dominates the time of a single line. It therefore takes one graph call, which
        reuses the tokens of `batch` and skips the signature check. That call is asynchronous, so
        the other branches run meanwhile: its result is a tensor, and reading it waits.
        """
        if not (self._is_single_window(batch) and self._is_on_cpu):
            return super().compute_logits(batch)
        tokens = tf.constant(batch.get_token_strings())
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
            function = self._trace_function(self._predict_tokens, TEXT_BATCH_SPEC)
            with eager_context.executor_scope(_get_asynchronous_executor()):
                [logits] = function.inference_fn.call_flat(tokens, *function.captured_inputs)
        return logits

    def get_keras_model(self) -> keras.Model:
        """Return a copy of the networks as one functional model of built-in Keras layers."""
        return build_stock_model(self.networks)

    def encode_keras_inputs(self, texts: Sequence[str]) -> np.ndarray:
        """Return padded ids, shape [text_count, steps, features]."""
        return self.pad_whole_texts(texts)

    def get_description(self) -> dict[str, Any]:
        """Return the branch's entry in `model.json`."""
        return {"kind": "lstm", "settings": serialize_settings(self.settings)}


def restore_branch(
    description: dict[str, Any], arrays: dict[str, Any], context: LoadContext
) -> Branch:
    """Rebuild the branch from its `description` in `model.json` and its weight `arrays`."""
    settings = deserialize_settings(description["settings"])
    branch = LstmBranch(
        context.encoder_spec, context.author_count, settings, member_count=settings.members
    )
    return branch.load_weights(arrays)
