"""The embedding + LSTM or GRU network."""

from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from iliad_cls.data.batches import PADDING_ID
from iliad_cls.model.lstm.settings import Settings
from iliad_cls.model.lstm.storage import deserialize_settings, serialize_settings

SUM_POOLING_SCALE = 0.3  # keeps a line's summed states near the range of the other poolings


def _swap_forget_and_cell_gates(weights: tf.Tensor) -> tf.Tensor:
    """Reorder the last axis from Keras's gate order to that of `BlockLSTM`."""
    input_gate, forget_gate, cell_gate, output_gate = tf.split(weights, 4, axis=-1)
    return tf.concat([input_gate, cell_gate, forget_gate, output_gate], axis=-1)


class FusedLstm(keras.layers.Layer):
    """An LSTM over a whole sequence in one kernel, which exists for both CPU and GPU."""

    def __init__(self, input_width: int, units: int) -> None:
        super().__init__()
        self.kernel = self.add_weight(
            (input_width + units, 4 * units), "glorot_uniform", name="kernel"
        )
        self.bias = self.add_weight((4 * units,), "zeros", name="bias")
        # The gates are input, forget, cell and output. The forget bias starts at 1.
        self.bias.assign(tf.repeat([0.0, 1.0, 0.0, 0.0], units))
        self._units = units
        self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """Map `inputs` [steps, batch, input_width] to hidden states [steps, batch, units]."""
        shape = tf.shape(inputs, tf.int64)
        initial_state = tf.zeros([shape[1], self._units])
        no_peephole = tf.zeros([self._units])
        # BlockLSTMV2 takes the gates in Keras' order, but TensorFlow gives it the gradient of this
        # op, and so trains its forget and cell gates on each other's.
        return tf.raw_ops.BlockLSTM(
            seq_len_max=shape[0],
            x=inputs,
            cs_prev=initial_state,
            h_prev=initial_state,
            w=_swap_forget_and_cell_gates(self.kernel.value),
            wci=no_peephole,
            wcf=no_peephole,
            wco=no_peephole,
            b=_swap_forget_and_cell_gates(self.bias.value),
            forget_bias=0.0,
            cell_clip=-1.0,
        ).h

    def get_stock_weights(self) -> list[np.ndarray]:
        """Return the weights of the equivalent `keras.layers.LSTM`."""
        kernel, bias = self.get_weights()
        return [kernel[: -self._units], kernel[-self._units :], bias]


class TimeMajorGru(keras.layers.Layer):
    """Keras' GRU, with the interface of `FusedLstm`."""

    def __init__(self, input_width: int, units: int) -> None:
        super().__init__()
        self.gru = keras.layers.GRU(units, return_sequences=True)
        self.gru.build((None, None, input_width))
        self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """Map `inputs` [steps, batch, input_width] to hidden states [steps, batch, units]."""
        return tf.transpose(self.gru(tf.transpose(inputs, [1, 0, 2])), [1, 0, 2])

    def get_stock_weights(self) -> list[np.ndarray]:
        """Return the weights of the equivalent `keras.layers.GRU`."""
        return self.get_weights()


class _SequenceLayout:
    """Reversal and pooling of padded sequences of states [steps, batch, width].

    They gather rows of the flattened states, which is several times as fast as
    `tf.reverse_sequence`, `tf.gather_nd` or broadcasting a mask.

    Args:
        is_token: False for padding, which is at the end of each sequence; shape [steps, batch].
    """

    def __init__(self, is_token: tf.Tensor) -> None:
        self._is_token = is_token
        self._lengths = tf.maximum(tf.reduce_sum(tf.cast(is_token, tf.int32), axis=0), 1)
        batch_size = tf.size(self._lengths)
        steps = tf.range(tf.shape(is_token)[0])[:, None]
        last_steps = self._lengths - 1
        sequence_indices = tf.range(batch_size)
        reversed_steps = tf.where(steps <= last_steps, last_steps - steps, steps)
        self._reversed_rows = reversed_steps * batch_size + sequence_indices
        self._last_rows = last_steps * batch_size + sequence_indices
        self._unpadded_rows = tf.minimum(steps, last_steps) * batch_size + sequence_indices

    @staticmethod
    def _gather_rows(states: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.reshape(states, [-1, states.shape[2]]), rows)

    def reverse_sequences(self, states: tf.Tensor) -> tf.Tensor:
        """Reverse each sequence. Padding stays at the end, where it affects no earlier state."""

        @tf.custom_gradient
        def reverse_states(values: tf.Tensor) -> tuple[tf.Tensor, Any]:
            # Reversal is its own inverse, so the gradient needs no scatter.
            return (
                self._gather_rows(values, self._reversed_rows),
                lambda upstream: self._gather_rows(upstream, self._reversed_rows),
            )

        return reverse_states(states)

    def _pool_maximum(self, states: tf.Tensor) -> tf.Tensor:
        @tf.custom_gradient
        def reduce_states(values: tf.Tensor) -> tuple[tf.Tensor, Any]:
            maxima = tf.reduce_max(self._gather_rows(values, self._unpadded_rows), axis=0)
            return maxima, lambda upstream: tf.cast(values == maxima, tf.float32) * upstream

        return reduce_states(states)

    def pool_states(self, pooling: str, states: tf.Tensor) -> tf.Tensor:
        """Reduce `states` to [batch, width] by `pooling`: "max", "last", "mean" or "sum"."""
        if pooling == "max":
            return self._pool_maximum(states)
        if pooling == "last":
            return self._gather_rows(states, self._last_rows)
        total = tf.reduce_sum(states * tf.cast(self._is_token[..., None], tf.float32), axis=0)
        if pooling == "mean":
            return total / tf.cast(self._lengths, tf.float32)[:, None]
        return SUM_POOLING_SCALE * total


@keras.saving.register_keras_serializable("iliad_cls")
class LstmNetwork(keras.Model):
    """Embedding, stacked recurrent layers, pooling and a dense head.

    The order in which layers are assigned is the order of the stored weights.
    """

    def __init__(self, id_count: int, author_count: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.embedding = keras.layers.Embedding(id_count, settings.embedding_size, name="embedding")
        self.embedding.build()
        direction_count = 2 if settings.bidirectional else 1
        state_width = direction_count * settings.units
        input_widths = [settings.embedding_size] + [state_width] * (settings.layers - 1)
        layer_class = TimeMajorGru if settings.cell == "gru" else FusedLstm
        self.recurrent = [
            [layer_class(width, settings.units) for _ in range(direction_count)]
            for width in input_widths
        ]
        self.token_dropout = keras.layers.Dropout(settings.token_dropout)
        self.dropout = keras.layers.Dropout(settings.dropout)
        self.head = [keras.layers.Dense(width, "relu") for width in settings.dense]
        self.head.append(keras.layers.Dense(author_count))
        input_width = state_width * len(settings.pooling)
        for layer in self.head:
            layer.build((None, input_width))
            input_width = layer.units
        self.built = True

    def get_config(self) -> dict[str, Any]:
        """Return the constructor's arguments, so that a `ModelCheckpoint` can save the network."""
        return {
            "id_count": self.embedding.input_dim,
            "author_count": self.head[-1].units,
            "settings": serialize_settings(self.settings),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Invert `get_config`."""
        settings = deserialize_settings(config["settings"])
        return cls(config["id_count"], config["author_count"], settings)

    def _embed_tokens(self, ids: tf.Tensor, training: bool) -> tf.Tensor:
        """Sum the embeddings of `ids` [steps, batch, features] to [steps, batch, size]."""
        shape = tf.shape(ids)
        flat_ids = tf.reshape(ids, [-1])
        # Padding and dropped features are never looked up, so only rows in use get a gradient.
        is_kept = flat_ids != PADDING_ID
        if training:
            is_kept = self.token_dropout(tf.cast(is_kept, tf.float32), training=True) > 0
        kept_indices = tf.cast(tf.reshape(tf.where(is_kept), [-1]), tf.int32)
        unique_ids, row_indices = tf.unique(tf.gather(flat_ids, kept_indices))
        # Only a gather reads rows in place. Any other op would first copy the whole table.
        rows = tf.gather(self.embedding.embeddings.value, unique_ids)
        sums = tf.sparse.segment_sum(
            rows, row_indices, kept_indices // shape[2], num_segments=shape[0] * shape[1]
        )
        sums = tf.reshape(sums, [shape[0], shape[1], self.settings.embedding_size])
        return sums * (1 / (1 - self.settings.token_dropout)) if training else sums

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Map padded `ids` [batch, steps, features] to logits [batch, author_count]."""
        ids = tf.transpose(ids, [1, 0, 2])
        layout = _SequenceLayout(is_token=ids[..., 0] != PADDING_ID)
        inputs = self._embed_tokens(ids, training)
        outputs: list[tf.Tensor] = []
        for depth, (forward_layer, *backward_layers) in enumerate(self.recurrent):
            if depth > 0:
                inputs = tf.concat([outputs[0], *map(layout.reverse_sequences, outputs[1:])], 2)
                inputs = self.dropout(inputs, training=training)
            outputs = [forward_layer(inputs)]
            outputs += [layer(layout.reverse_sequences(inputs)) for layer in backward_layers]
        pooled = [
            layout.pool_states(pooling, states)
            for states in outputs
            for pooling in self.settings.pooling
        ]
        hidden = self.dropout(tf.concat(pooled, axis=1), training=training)
        for layer in self.head:
            hidden = layer(hidden)
        return hidden
