"""A Keras optimizer for dense weights, and updates of only the embedding rows in use."""

import keras
import tensorflow as tf

from iliad_cls.config.settings.trainer import TrainerConfig
from iliad_cls.model.network.branch import find_embedding_layers

_INITIAL_ACCUMULATOR = 1e-6  # keeps Adagrad's first step finite


class _FusedAdam(keras.optimizers.Adam):
    """Keras' Adam with one fused op per weight instead of twenty."""

    def update_step(self, gradient: tf.Tensor, variable: keras.Variable, rate: tf.Tensor) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def _build_keras_optimizer(config: TrainerConfig) -> keras.optimizers.Optimizer:
    """Return `config.optimizer`. A null `weight_decay` leaves the default of its Keras class."""
    arguments = {"learning_rate": config.learning_rate, "clipnorm": config.clipnorm}
    if config.weight_decay is not None:
        arguments["weight_decay"] = config.weight_decay
    if config.optimizer == "adam":
        return _FusedAdam(name="adam", **arguments)
    return keras.optimizers.get({"class_name": config.optimizer, "config": arguments})


def _sum_duplicate_rows(gradients: list[tf.IndexedSlices]) -> tf.IndexedSlices:
    """Return the sum of `gradients`, with each row index at most once."""
    rows, segment_ids = tf.unique(tf.concat([gradient.indices for gradient in gradients], 0))
    values = tf.concat([gradient.values for gradient in gradients], 0)
    return tf.IndexedSlices(tf.math.unsorted_segment_sum(values, segment_ids, tf.size(rows)), rows)


def _convert_to_rows(gradient: tf.Tensor | tf.IndexedSlices) -> tf.IndexedSlices:
    """Return a table's `gradient` as rows. It is dense if the table has a regularizer."""
    if isinstance(gradient, tf.IndexedSlices):
        return gradient
    return tf.IndexedSlices(gradient, tf.range(gradient.shape[0]))


class SparseEmbeddingOptimizer:
    """Row-wise Adagrad for embedding tables, and `config.optimizer` for all other weights.

    A Keras optimizer would update every row of a table in every step.

    Args:
        network: The network to train.
        config: If its `embedding_boost` is None, the tables are treated as dense weights.
        has_duplicate_rows: Whether a gradient may hold one row index more than once.

    Attributes:
        weights: The variables to differentiate by, embedding tables first.
        keras_optimizer: The optimizer of the dense weights, which Keras callbacks see.
        state: The optimizer's variables, in checkpoint order.
    """

    def __init__(
        self, network: keras.Model, config: TrainerConfig, has_duplicate_rows: bool = True
    ) -> None:
        self._embedding_boost = config.embedding_boost
        self._clipnorm = config.clipnorm
        self._weight_decay = config.weight_decay
        self._has_duplicate_rows = has_duplicate_rows
        layers = find_embedding_layers(network) if self._embedding_boost else []
        tables = [weight for layer in layers for weight in layer.trainable_weights]
        table_ids = {id(table) for table in tables}
        self._dense_weights = [
            weight for weight in network.trainable_weights if id(weight) not in table_ids
        ]
        self._tables = [table.value for table in tables]
        self._accumulators = [
            tf.Variable(tf.fill(table.shape[:1], _INITIAL_ACCUMULATOR)) for table in self._tables
        ]
        self.keras_optimizer = _build_keras_optimizer(config)
        self.keras_optimizer.build(self._dense_weights)
        self.weights = [*self._tables, *(weight.value for weight in self._dense_weights)]
        self.state = [*self._accumulators, *self.keras_optimizer.variables]

    def _update_rows(
        self, table_index: int, gradient: tf.IndexedSlices, learning_rate: tf.Tensor
    ) -> None:
        """Apply Adagrad (Duchi et al., 2011) with one accumulator per row.

        For a row with gradient g: a += mean(g^2), then row -= learning_rate * boost * g / sqrt(a).
        The scattered indices are unique, so the result is deterministic on a GPU too.
        """
        table = self._tables[table_index]
        accumulator = self._accumulators[table_index]
        if self._has_duplicate_rows:
            gradient = _sum_duplicate_rows([gradient])
        rows = gradient.indices
        values = gradient.values
        squared_sums = tf.gather(accumulator, rows) + tf.reduce_mean(values * values, axis=1)
        accumulator.scatter_update(tf.IndexedSlices(squared_sums, rows))
        step_sizes = tf.math.rsqrt(squared_sums) * (learning_rate * self._embedding_boost)
        table.scatter_sub(tf.IndexedSlices(values * step_sizes[:, None], rows))

    def _update_table(
        self, table_index: int, gradients: list[tf.IndexedSlices], learning_rate: tf.Tensor
    ) -> None:
        """Apply each micro-batch's gradient, after any clipping and decay of the rows in use."""
        table = self._tables[table_index]
        if self._weight_decay:
            rows = _sum_duplicate_rows(gradients).indices
            decay = tf.gather(table, rows) * (learning_rate * self._weight_decay)
            table.scatter_sub(tf.IndexedSlices(decay, rows))
        if self._clipnorm:
            norm = tf.norm(_sum_duplicate_rows(gradients).values)
            scale = self._clipnorm / tf.maximum(norm, self._clipnorm)
            gradients = [tf.IndexedSlices(part.values * scale, part.indices) for part in gradients]
        for gradient in gradients:
            self._update_rows(table_index, gradient, learning_rate)

    def apply_gradients(
        self, micro_batch_gradients: list[list[tf.Tensor]], learning_rate: tf.Tensor
    ) -> None:
        """Take one step, given for each micro-batch a gradient for each of `self.weights`."""
        gradients_by_weight = list(zip(*micro_batch_gradients, strict=True))
        table_count = len(self._tables)
        for table_index in range(table_count):
            row_gradients = list(map(_convert_to_rows, gradients_by_weight[table_index]))
            self._update_table(table_index, row_gradients, learning_rate)
        if self._dense_weights:
            self.keras_optimizer.learning_rate = learning_rate
            summed_gradients = [
                tf.add_n(gradients) for gradients in gradients_by_weight[table_count:]
            ]
            self.keras_optimizer.apply(summed_gradients, self._dense_weights)
