"""The training step as a TensorFlow graph: loss, gradients and update."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from iliad_cls.model.network.branch import NetworkBranch
from iliad_cls.trainer.network.optimizer import SparseEmbeddingOptimizer


@contextlib.contextmanager
def _disable_arithmetic_optimization() -> Iterator[None]:
    """Turn off Grappler's arithmetic pass in the block, and then restore the host's setting.

    With that pass, the weights after a step depend on the timing of the inter-op threads, so one
    seed gives different models on a busy machine.
    """
    option_name = "arithmetic_optimization"
    original_value = tf.config.optimizer.get_experimental_options().get(option_name)
    tf.config.optimizer.set_experimental_options({option_name: False})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({option_name: original_value})


class StepRunner:
    """Runs training steps on the single network of `branch`, several in each graph call.

    Args:
        branch: Holds the network.
        optimizer: Updates its weights.
        mean_batch_size: Divides the summed loss, so that every window has the same weight.
        label_smoothing: The probability mass that the targets spread over all authors.
    """

    def __init__(
        self,
        branch: NetworkBranch,
        optimizer: SparseEmbeddingOptimizer,
        *,
        mean_batch_size: float,
        label_smoothing: float,
    ) -> None:
        self._branch = branch
        [self._network] = branch.networks
        self._optimizer = optimizer
        self._mean_batch_size = mean_batch_size
        self._label_smoothing = label_smoothing
        self._graph_function = tf.function(self._train_steps, autograph=False)

    def _compute_losses(self, labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        """Return the cross-entropy [batch] of `logits` [batch, author_count]."""
        if not self._label_smoothing:
            return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        return keras.losses.categorical_crossentropy(
            tf.one_hot(labels, logits.shape[1]),
            logits,
            from_logits=True,
            label_smoothing=self._label_smoothing,
        )

    def _train_step(self, micro_batches: Sequence[Any], learning_rate: tf.Tensor) -> tf.Tensor:
        """Train on one batch, and return [summed loss, correct count, window count]."""
        gradients = []
        totals = []
        # The micro-batches are independent subgraphs, so TensorFlow runs them concurrently.
        for ids, labels, sample_weights in micro_batches:
            with tf.GradientTape() as tape:
                logits = self._branch.call_network(self._network, ids, training=True)
                losses = self._compute_losses(labels, logits)
                penalty = sum(self._network.losses) / len(micro_batches)
                loss = tf.reduce_sum(losses * sample_weights) / self._mean_batch_size + penalty
            gradients.append(
                tape.gradient(loss, self._optimizer.weights, unconnected_gradients="zero")
            )
            is_correct = tf.cast(tf.argmax(logits, axis=1) == labels, tf.float32)
            window_count = tf.cast(tf.size(is_correct), tf.float32)
            totals.append(
                tf.stack([loss * self._mean_batch_size, tf.reduce_sum(is_correct), window_count])
            )
        self._optimizer.apply_gradients(gradients, learning_rate)
        return tf.add_n(totals)

    def _train_steps(
        self, iterator: Iterator[Any], micro_batch_count: int, learning_rates: tf.Tensor
    ) -> tf.Tensor:
        step_count = tf.size(learning_rates)

        def take_step(step: tf.Tensor, totals: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            micro_batches = [next(iterator) for _ in range(micro_batch_count)]
            step_totals = self._train_step(micro_batches, learning_rates[step])
            return step + 1, totals.write(step, step_totals)

        _, totals = tf.while_loop(
            lambda step, _: step < step_count,
            take_step,
            (0, tf.TensorArray(tf.float32, step_count)),
        )
        return totals.stack()

    def run_steps(
        self, iterator: Iterator[Any], micro_batch_count: int, learning_rates: Sequence[float]
    ) -> np.ndarray:
        """Take one step for each of `learning_rates`.

        Args:
            iterator: Yields micro-batches of (padded ids, labels, sample weights).
            micro_batch_count: The number of micro-batches in each step.
            learning_rates: The rate of each step.

        Returns:
            Each step's summed loss, correct count and window count, shape [step_count, 3].
        """
        train_steps = self._graph_function.get_concrete_function(
            iterator, micro_batch_count, tf.TensorSpec([None])
        )
        rates = tf.constant(learning_rates, tf.float32)
        with _disable_arithmetic_optimization():
            return train_steps(iterator, micro_batch_count, rates).numpy()
