"""The recurrent network rebuilt from built-in Keras layers, so that it loads anywhere.

No layer gets a mask, since Keras warns on every call of a masked recurrent layer. Padding follows
the tokens in both reading directions, so it affects no state that is pooled.
"""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
from keras import layers, ops

from iliad_cls.data.batches import PADDING_ID
from iliad_cls.data.encoder_spec import SUBWORD_FEATURE_COUNT
from iliad_cls.model.lstm.network import SUM_POOLING_SCALE, LstmNetwork


class _TokenPositions(NamedTuple):
    """The positions of the tokens in a padded batch. Each tensor has shape [batch, steps, 1]."""

    is_token: keras.KerasTensor
    is_last_token: keras.KerasTensor
    reversed_steps: keras.KerasTensor  # indices that reverse a row's tokens, but not its padding


def _find_token_positions(ids: keras.KerasTensor) -> _TokenPositions:
    """Locate the tokens in `ids` [batch, steps, features], which is padded at the end."""
    is_token = ops.not_equal(ids[:, :, :1], PADDING_ID)
    token_flags = ops.cast(is_token, "int32")
    token_counts = ops.sum(token_flags, axis=1, keepdims=True)
    reversed_steps = token_counts - ops.cumsum(token_flags, axis=1)  # 0 at the padding
    is_last_token = ops.logical_and(is_token, ops.equal(reversed_steps, 0))
    return _TokenPositions(is_token, is_last_token, reversed_steps)


def _reverse_tokens(sequences: keras.KerasTensor, positions: _TokenPositions) -> keras.KerasTensor:
    """Reverse the tokens in each row of `sequences` [batch, steps, width]."""
    return ops.take_along_axis(sequences, positions.reversed_steps, axis=1)


def _apply_recurrent_layer(
    trained: keras.Layer, inputs: keras.KerasTensor, network: LstmNetwork, name: str
) -> keras.KerasTensor:
    """Return the states [batch, steps, units] of a built-in layer with the weights of `trained`."""
    layer_class = layers.GRU if network.settings.cell == "gru" else layers.LSTM
    layer = layer_class(network.settings.units, return_sequences=True, name=name)
    states = layer(inputs)
    layer.set_weights(trained.get_stock_weights())
    return states


def _pool_states(
    pooling: str, states: keras.KerasTensor, positions: _TokenPositions
) -> keras.KerasTensor:
    """Reduce `states` [batch, steps, units], in reading order, over the tokens of each row."""
    is_token = positions.is_token
    if pooling == "last":
        return ops.sum(ops.where(positions.is_last_token, states, 0.0), axis=1)
    if pooling == "max":
        return ops.max(ops.where(is_token, states, -2.0), axis=1)  # States are in [-1, 1].
    total = ops.sum(ops.where(is_token, states, 0.0), axis=1)
    if pooling == "mean":
        return total / ops.maximum(ops.sum(ops.cast(is_token, "float32"), axis=1), 1.0)
    return total * SUM_POOLING_SCALE


def _copy_layer(trained: keras.Layer, inputs: keras.KerasTensor, name: str) -> keras.KerasTensor:
    """Apply a copy of the built-in layer `trained` to `inputs`."""
    layer = type(trained).from_config(trained.get_config() | {"name": name})
    outputs = layer(inputs)
    layer.set_weights([np.asarray(weight) for weight in trained.weights])
    return outputs


def _apply_network(network: LstmNetwork, ids: keras.KerasTensor, suffix: str) -> keras.KerasTensor:
    """Map `ids` [batch, steps, features] to the logits of `network`; `suffix` ends layer names."""
    settings = network.settings
    positions = _find_token_positions(ids)
    feature_rows = _copy_layer(network.embedding, ids, f"embedding{suffix}")
    token_dropout = layers.Dropout(
        settings.token_dropout, noise_shape=(None, None, None, 1), name=f"token_dropout{suffix}"
    )
    hidden = ops.sum(token_dropout(feature_rows), axis=2)
    forward_states: list[keras.KerasTensor] = []
    backward_states: list[keras.KerasTensor] = []
    for depth, (forward_layer, *backward_layers) in enumerate(network.recurrent, start=1):
        if forward_states:
            aligned_states = [_reverse_tokens(states, positions) for states in backward_states]
            hidden = ops.concatenate([*forward_states, *aligned_states], axis=2)
            hidden = layers.Dropout(settings.dropout)(hidden)
        name = f"{settings.cell}_{depth}{suffix}"
        forward_states = [_apply_recurrent_layer(forward_layer, hidden, network, f"{name}_forward")]
        backward_states = [
            _apply_recurrent_layer(
                layer, _reverse_tokens(hidden, positions), network, f"{name}_backward"
            )
            for layer in backward_layers
        ]
    pooled = [
        _pool_states(pooling, states, positions)
        for states in (*forward_states, *backward_states)
        for pooling in settings.pooling
    ]
    hidden = layers.Dropout(settings.dropout)(ops.concatenate(pooled, axis=1))
    for depth, layer in enumerate(network.head, start=1):
        hidden = _copy_layer(layer, hidden, f"dense_{depth}{suffix}")
    return hidden


def build_stock_model(networks: Sequence[LstmNetwork]) -> keras.Model:
    """Return a functional model with a copy of the weights of `networks`.

    It maps int32 ids [batch, steps, features], padded at the end with 0, to the mean logits of
    `networks`, shape [batch, author_count].
    """
    settings = networks[0].settings
    feature_count = 1 + SUBWORD_FEATURE_COUNT if settings.subwords else 1
    ids = keras.Input((None, feature_count), dtype="int32", name="ids")
    if len(networks) == 1:
        logits = _apply_network(networks[0], ids, suffix="")
    else:
        member_logits = [
            _apply_network(network, ids, suffix=f"_member{number}")
            for number, network in enumerate(networks, start=1)
        ]
        logits = layers.Average()(member_logits)
    return keras.Model(ids, logits, name=settings.cell)
