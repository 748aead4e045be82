"""The scorer in Keras, and its training loop. `iliad_cls.model.open_set.scorer` runs the result."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from iliad_cls.model.open_set.features import INPUT_COUNT
from iliad_cls.model.open_set.scorer import Scorer, get_weight_shapes, standardize_inputs
from scorer_training.episodes import Episode

_MEMBER_COUNT, _UNIT_COUNT = 4, 48
_BATCH_SIZE = 256  # questioned texts
_STEPS_PER_CALL = 16
_LEARNING_RATE = 0.005
_WEIGHT_DECAY = 0.2
_CLIPPED_FRACTION = 0.0002  # of the training inputs, at each end


def _fit_input_scaling(features: np.ndarray) -> dict[str, np.ndarray]:
    """Return bounds that keep the network from extrapolating, and z-scores within them."""
    sample = features[:: 1 + len(features) // 100_000].astype(np.float32)
    bounds = np.quantile(sample, [_CLIPPED_FRACTION, 1 - _CLIPPED_FRACTION], axis=0)
    sample = np.clip(sample, *bounds)
    return {
        "input_bounds": bounds.astype(np.float32),
        "input_mean": sample.mean(axis=0),
        "input_scale": 1 / (sample.std(axis=0) + 0.001),
    }


class TextTable:
    """The questioned texts of many episodes. Each has consecutive rows, one per candidate.

    `features` are standardized by `input_scaling`.
    """

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self.features = np.concatenate(
            [each.features.reshape(-1, INPUT_COUNT) for each in episodes]
        )
        self.input_scaling = _fit_input_scaling(self.features)
        for rows in np.array_split(self.features, 1 + len(self.features) // 1_000):
            rows[:] = standardize_inputs(rows.astype(np.float32), self.input_scaling)
        self.log_priors = np.concatenate([each.log_priors.ravel() for each in episodes])
        self.labels = np.concatenate([each.labels for each in episodes])
        self.weights = np.concatenate([each.weights for each in episodes]).astype(np.float32)
        self.weights /= self.weights.mean()
        self.row_counts = np.concatenate(
            [np.full(len(each.labels), each.features.shape[1]) for each in episodes]
        )
        self.first_rows = np.cumsum(self.row_counts) - self.row_counts

    def build_batch(self, text_indices: np.ndarray) -> dict[str, np.ndarray]:
        """Return the rows of the texts at `text_indices`, with each row's index among those."""
        row_counts = self.row_counts[text_indices]
        texts = np.repeat(np.arange(len(text_indices)), row_counts)
        candidates = np.arange(len(texts)) - (np.cumsum(row_counts) - row_counts)[texts]
        rows = self.first_rows[text_indices][texts] + candidates
        return {
            "features": self.features[rows],
            "log_priors": self.log_priors[rows],
            "texts": texts,
            "is_author": (candidates == self.labels[text_indices][texts]).astype(np.float32),
            "weights": self.weights[text_indices],
        }

    def generate_batches(self, seed: int) -> Iterator[tuple[dict[str, np.ndarray]]]:
        """Yield shuffled batches without end."""
        generator = np.random.default_rng(seed)
        while True:
            order = generator.permutation(len(self.labels))
            for start in range(0, len(order) - _BATCH_SIZE + 1, _BATCH_SIZE):
                yield (self.build_batch(order[start : start + _BATCH_SIZE]),)


def _multiply_by_member(states: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.einsum("rmu,muv->rmv", states, kernel)


class ScorerNetwork(keras.Model):
    """The members of a `Scorer`, trained side by side, each on its own cross-entropy."""

    def __init__(self, input_scaling: dict[str, np.ndarray]) -> None:
        super().__init__()
        self._input_scaling = input_scaling
        self._parameters = {}
        for name, shape in get_weight_shapes(_MEMBER_COUNT, _UNIT_COUNT).items():
            if name not in (*input_scaling, "isolation_slope"):
                fan_in = INPUT_COUNT if name == "input_kernel" else _UNIT_COUNT
                deviation = 0 if name.endswith("bias") else fan_in**-0.5
                initializer = keras.initializers.RandomNormal(stddev=deviation)
                self._parameters[name] = self.add_weight(shape, initializer, name=name)
        self.built = True

    def call(self, batch: dict[str, tf.Tensor]) -> tf.Tensor:
        """Return the log likelihood ratios, shape [row_count, member_count]."""
        parameters, texts = self._parameters, batch["texts"]
        inputs = tf.cast(batch["features"], "float32")
        projected = tf.tensordot(inputs, parameters["input_kernel"], 1) + parameters["input_bias"]
        states = tf.nn.silu(projected[..., :-2])
        skip_logits = projected[..., -1]
        attention_logits = projected[..., -2] + skip_logits
        maxima = tf.stop_gradient(tf.math.segment_max(attention_logits, texts))
        attention = tf.exp(attention_logits - tf.gather(maxima, texts))
        attention /= tf.gather(tf.math.segment_sum(attention, texts), texts)
        context = tf.math.segment_sum(attention[..., None] * states, texts)
        hidden = _multiply_by_member(states, parameters["hidden_kernel"])
        hidden += tf.gather(_multiply_by_member(context, parameters["context_kernel"]), texts)
        hidden = tf.nn.silu(hidden + parameters["hidden_bias"])
        outputs = tf.reduce_sum(hidden * parameters["output_kernel"], axis=-1)
        return outputs + skip_logits + parameters["output_bias"]

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        """Return the cross-entropy over the candidates and a stranger, whose logit is 0."""
        logits = y_pred + x["log_priors"][:, None]
        odds = tf.math.segment_sum(tf.exp(tf.minimum(logits, 60.0)), x["texts"])
        true_logits = tf.math.segment_sum(logits * x["is_author"][:, None], x["texts"])
        return tf.reduce_mean((tf.math.log1p(odds) - true_logits) * x["weights"][:, None])

    def to_scorer(self) -> Scorer:
        """Return the NumPy scorer with these weights, not yet calibrated."""
        trained = {name: variable.numpy() for name, variable in self._parameters.items()}
        trained["isolation_slope"] = np.float32(0)
        return Scorer(
            {name: np.array(value) for name, value in self._input_scaling.items()} | trained
        )


def train_scorer(episodes: Sequence[Episode], epoch_count: int, log_directory: Path) -> Scorer:
    """Train on `episodes` with AdamW, at a rate that falls to 0, and log to TensorBoard."""
    keras.utils.set_random_seed(0)
    table = TextTable(episodes)
    network = ScorerNetwork(table.input_scaling)
    steps_per_epoch = len(table.labels) // (_BATCH_SIZE * _STEPS_PER_CALL) * _STEPS_PER_CALL
    schedule = keras.optimizers.schedules.PolynomialDecay(
        _LEARNING_RATE, epoch_count * steps_per_epoch, end_learning_rate=0
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=_WEIGHT_DECAY, beta_2=0.99)
    network.compile(optimizer, jit_compile=False, steps_per_execution=_STEPS_PER_CALL)
    example = table.build_batch(np.arange(2))
    signature = {
        name: tf.TensorSpec((None, *array.shape[1:]), array.dtype)
        for name, array in example.items()
    }
    batches = tf.data.Dataset.from_generator(
        lambda: table.generate_batches(seed=0), output_signature=(signature,)
    )
    network.fit(
        batches.prefetch(2),
        epochs=epoch_count,
        steps_per_epoch=steps_per_epoch,
        shuffle=False,
        verbose=2,
        callbacks=[keras.callbacks.TensorBoard(log_directory, histogram_freq=1, write_graph=False)],
    )
    scorer = network.to_scorer()
    expected = network(table.build_batch(np.arange(1))).numpy().mean(axis=1)
    actual = scorer.compute_log_ratios(episodes[0].features[:1].astype(np.float32))[0]
    np.testing.assert_allclose(actual, expected, atol=0.02, err_msg="NumPy and Keras disagree")
    return scorer
