"""A classifier over KerasHub's transformer encoder layers.

All supported architectures are this one network, with other dimensions and weights. It has only
Keras and KerasHub layers, so its `.keras` file loads without this package.
"""

from typing import Any, NamedTuple

import keras
import keras_hub
import tensorflow as tf
from keras import ops

from iliad_cls.data.batches import PADDING_ID
from iliad_cls.model.pretrained.storage import CASE_CLASS_COUNT, TransformerShape

# Factor on the logits. The new head must learn faster than the encoder, which otherwise collapses
# onto the easiest author.
_LOGIT_SCALE = 30.0
# The weights of a `TransformerEncoder` in stored order, each as (sublayer name, weight name).
_LAYER_WEIGHT_NAMES = [
    (sublayer_name, weight_name)
    for sublayer_names, weight_names in (
        (("query", "key", "value", "attention_output"), ("kernel", "bias")),
        (("feedforward_intermediate_dense", "feedforward_output_dense"), ("kernel", "bias")),
        (("self_attention_layer_norm", "feedforward_layer_norm"), ("gamma", "beta")),
    )
    for sublayer_name in sublayer_names
    for weight_name in weight_names
]


class _FramedWindows(NamedTuple):
    """Windows between their start and end tokens. Each field has shape [batch, steps + 2]."""

    ids: Any
    positions: Any
    is_token: Any  # false for padding


def _add_boundary_tokens(ids: Any, shape: TransformerShape) -> _FramedWindows:
    """Add the start and the end token to each row of the padded `ids` [batch, steps]."""
    lengths = ops.sum(ops.cast(ops.not_equal(ids, PADDING_ID), "int32"), axis=1, keepdims=True)
    ids = ops.pad(ids, [[0, 0], [1, 1]])
    positions = ops.cumsum(ops.ones_like(ids), axis=1) - 1
    ids = ops.where(ops.equal(positions, 0), shape.start_id, ids)
    ids = ops.where(ops.equal(positions, lengths + 1), shape.end_id, ids)
    return _FramedWindows(ids, positions, is_token=ops.less_equal(positions, lengths + 1))


def _build_encoder(shape: TransformerShape) -> keras.Model:
    """Return a model from ids, positions and an attention mask to states [rows, steps, width]."""
    ids = keras.Input((None,), dtype="int32", name="ids")
    positions = keras.Input((None,), dtype="int32", name="positions")
    attention_mask = keras.Input((None, None), dtype="bool", name="attention_mask")

    def build_embedding(name: str, row_count: int, trainable: bool = True) -> keras.Layer:
        return keras.layers.Embedding(
            row_count, shape.width, embeddings_initializer="zeros", trainable=trainable, name=name
        )

    # Frozen, because rare tokens would drift apart from those that training updates.
    token_embedding = build_embedding("token_embedding", shape.pieces, trainable=False)
    states = (
        token_embedding(ids % shape.pieces)
        + build_embedding("case_embedding", CASE_CLASS_COUNT)(ids // shape.pieces)
        + build_embedding("position_embedding", shape.positions)(positions)
    )
    states = keras.layers.LayerNormalization(epsilon=shape.epsilon, name="embedding_norm")(states)
    for layer_index in range(shape.layers):
        layer = keras_hub.layers.TransformerEncoder(
            intermediate_dim=shape.inner_width,
            num_heads=shape.heads,
            activation="gelu",  # Exact, as in pretraining. `BertBackbone` approximates it.
            layer_norm_epsilon=shape.epsilon,
            kernel_initializer="zeros",
            name=f"transformer_layer_{layer_index}",
        )
        states = layer(states, attention_mask=attention_mask)
    return keras.Model([ids, positions, attention_mask], states, name="encoder")


def build_network(shape: TransformerShape, author_count: int) -> keras.Model:
    """Return a model from padded ids [batch, steps] to logits [batch, author_count].

    The logits are a linear function of the mean of the last layer's states. An id is the token's
    index plus `shape.pieces` times its case class. The kernels and embeddings start at zero.
    """
    ids = keras.Input((None,), dtype="int32", name="ids")
    windows = _add_boundary_tokens(ids, shape)
    attention_mask = ops.logical_and(
        ops.expand_dims(windows.is_token, 1), ops.expand_dims(windows.is_token, 2)
    )
    states = _build_encoder(shape)([windows.ids, windows.positions, attention_mask])
    mean_states = keras.layers.GlobalAveragePooling1D(name="mean")(states, mask=windows.is_token)
    outputs = keras.layers.Dense(author_count, kernel_initializer="zeros", name="head")(mean_states)
    logits = keras.layers.Rescaling(_LOGIT_SCALE, name="logits")(outputs)
    return keras.Model(ids, logits, name="pretrained")


def _pair_windows(lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Assign the shortest and the longest window to row 0, the next two to row 1, and so on.

    Args:
        lengths: Token count of each window, shape [batch].

    Returns:
        Each window's row, and its offset within that row; shapes [batch].
    """
    order = tf.argsort(lengths, stable=True)
    ranks = tf.math.invert_permutation(order)
    partner_ranks = tf.size(lengths) - 1 - ranks
    partner_lengths = tf.gather(lengths, tf.gather(order, partner_ranks))
    offsets = tf.where(ranks > partner_ranks, partner_lengths, 0)
    return tf.minimum(ranks, partner_ranks), offsets


def compute_packed_logits(
    network: keras.Model, shape: TransformerShape, ids: tf.Tensor
) -> tf.Tensor:
    """Return `network(ids)`, computed with two windows in each row of the encoder's input.

    This is sequence packing (Krell et al. 2021): a block-diagonal attention mask keeps the
    windows independent. On lines of verse it removes four fifths of the padding.

    Args:
        network: The result of `build_network(shape, author_count)`.
        shape: Its dimensions.
        ids: Padded windows, shape [batch, steps].
    """
    windows = _add_boundary_tokens(ids, shape)
    rows, offsets = _pair_windows(tf.math.count_nonzero(windows.is_token, 1, dtype=tf.int32))
    token_indices = tf.cast(tf.where(windows.is_token), tf.int32)
    window_indices, positions = tf.unstack(token_indices, axis=1)
    packed_indices = tf.stack(
        [tf.gather(rows, window_indices), tf.gather(offsets, window_indices) + positions], axis=1
    )
    packed_shape = tf.reduce_max(packed_indices, axis=0) + 1

    def pack_values(token_values: tf.Tensor) -> tf.Tensor:
        return tf.scatter_nd(packed_indices, token_values, packed_shape)

    segment_ids = pack_values(window_indices + 1)  # 0 is the segment of the padding.
    states = network.get_layer("encoder")(
        [
            pack_values(tf.gather_nd(windows.ids, token_indices)),
            pack_values(positions),
            segment_ids[:, :, None] == segment_ids[:, None, :],
        ]
    )
    # The segment id of the padding becomes -1, which this operation ignores.
    mean_states = tf.math.unsorted_segment_mean(states, segment_ids - 1, tf.shape(ids)[0])
    return network.get_layer("logits")(network.get_layer("head")(mean_states))


def list_layer_weights(layer: keras_hub.layers.TransformerEncoder) -> list[keras.Variable]:
    """Return the weights of `layer` in stored order, which is independent of KerasHub's order."""
    weights_by_name = {tuple(weight.path.split("/")[-2:]): weight for weight in layer.weights}
    return [weights_by_name[name] for name in _LAYER_WEIGHT_NAMES]


def list_stored_weights(network: keras.Model, shape: TransformerShape) -> list[keras.Variable]:
    """Return the weights of `network` in the order of `storage.list_weight_shapes`."""
    encoder = network.get_layer("encoder")
    weights = []
    for name in ("position_embedding", "case_embedding", "token_embedding", "embedding_norm"):
        weights += encoder.get_layer(name).weights
    for layer_index in range(shape.layers):
        weights += list_layer_weights(encoder.get_layer(f"transformer_layer_{layer_index}"))
    return weights + network.get_layer("head").weights
