"""The LSTM network and its optimizer, checked against Keras."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import iliad_cls
from iliad_cls.data.encoder_spec import EncoderSpec
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.model.lstm.branch import LstmBranch
from iliad_cls.model.lstm.network import FusedLstm, LstmNetwork
from iliad_cls.model.lstm.stock_model import build_stock_model
from iliad_cls.trainer.network.optimizer import SparseEmbeddingOptimizer

VARIANTS = [
    [],
    ["model.lstm.layers=2", "model.lstm.pooling=[mean,last]", "model.lstm.dense=[8]"],
    ["model.lstm.bidirectional=false", "model.lstm.dropout=0.1", "trainer.optimizer=sgd"],
    ["model.lstm.cell=gru", "model.lstm.layers=2", "model.lstm.pooling=[sum,last]"],
]
IDS = np.array([[3, 4, 5, 6], [7, 8, 0, 0]], np.int32)[..., None]


def test_fused_adam_matches_keras_adam():
    start, gradients = np.ones((2, 3), np.float32), np.random.default_rng(0).normal(size=(5, 2, 3))
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, use_bias=False)])
    network.set_weights([start])
    fused = SparseEmbeddingOptimizer(network, iliad_cls.configure([]).trainer)
    reference, weight = keras.optimizers.Adam(0.1), keras.Variable(start)
    for gradient in tf.constant(gradients, tf.float32):
        fused.apply_gradients([[gradient / 4], [3 * gradient / 4]], tf.constant(0.1))
        reference.apply([gradient], [weight])
    np.testing.assert_allclose(network.get_weights()[0], weight.numpy(), atol=1e-5)


def test_embedding_step_size_is_independent_of_token_count():
    network = keras.Sequential([keras.Input((None,), dtype="int32"), keras.layers.Embedding(4, 2)])
    config = iliad_cls.configure(["trainer.embedding_boost=1"]).trainer
    optimizer, [before] = SparseEmbeddingOptimizer(network, config), network.get_weights()
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(network(np.array([[1, 2, 2, 2, 2]])))
    optimizer.apply_gradients([tape.gradient(loss, optimizer.weights)], tf.constant(0.1))
    np.testing.assert_allclose(
        (before - network.get_weights()[0])[:, 0], [0, 0.1, 0.1, 0], atol=1e-5
    )


def test_fused_lstm_matches_keras_states_and_gradients():
    fused, reference = FusedLstm(5, 4), keras.layers.LSTM(4, return_sequences=True)
    # Long and one-sided, so that the cells grow past where the kernel would clip them by default.
    inputs = tf.constant(np.random.default_rng(0).normal(3, size=(2, 30, 5)), tf.float32)
    reference.build(inputs.shape)
    kernel, bias = fused.get_weights()
    reference.set_weights([kernel[:5], kernel[5:], bias])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        states = tf.transpose(fused(tf.transpose(inputs, [1, 0, 2])), [1, 0, 2])
        expected = reference(inputs)
    np.testing.assert_allclose(states, expected, atol=1e-5)
    by_input, by_kernel, by_state, by_bias = tape.gradient(expected, [inputs, *reference.weights])
    for actual_gradient, expected_gradient in zip(
        tape.gradient(states, [inputs, *fused.weights]),
        [by_input, tf.concat([by_kernel, by_state], axis=0), by_bias],
        strict=True,
    ):
        np.testing.assert_allclose(actual_gradient, expected_gradient, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("overrides", VARIANTS)
def test_logits_are_independent_of_padding(overrides):
    network = LstmNetwork(10, 3, iliad_cls.configure(overrides).model.lstm)
    np.testing.assert_allclose(network(IDS)[1], network(IDS[1:, :2])[0], atol=1e-6)
    assert np.isfinite(network(IDS * 0)).all()


@pytest.mark.parametrize("overrides", VARIANTS)
def test_one_step_changes_every_weight_but_only_the_rows_in_use(overrides):
    config = iliad_cls.configure([*overrides, "model.lstm.token_dropout=0"])
    network = LstmNetwork(10, 3, config.model.lstm)
    optimizer, before = SparseEmbeddingOptimizer(network, config.trainer), network.get_weights()
    with tf.GradientTape() as tape:
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits([0, 1], network(IDS, training=True))
    optimizer.apply_gradients([tape.gradient(loss, optimizer.weights)], tf.constant(0.1))
    changed = [old != new for old, new in zip(before, network.get_weights(), strict=True)]
    assert all(weight.any() for weight in changed)
    assert np.flatnonzero(changed[0].any(axis=1)).tolist() == [3, 4, 5, 6, 7, 8]


def test_gradients_match_those_of_the_stock_model():
    overrides = ["model.lstm.subwords=false", "model.lstm.layers=2"]
    network = LstmNetwork(10, 3, iliad_cls.configure(overrides).model.lstm)
    gradients = []
    for model in (network, build_stock_model([network])):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(IDS) ** 2)
        gradients.append(tf.convert_to_tensor(tape.gradient(loss, model.weights[0].value)))
    assert np.any(gradients[0])
    np.testing.assert_allclose(*gradients, atol=1e-6)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_single_line_matches_its_logits_in_a_batch(cell):
    config = iliad_cls.configure([f"model.lstm.cell={cell}", "model.lstm.window_tokens=7"])
    texts = ["The ﬁrst fog’s 明月", "a b c d e f g h", ""]
    branch = LstmBranch(EncoderSpec.fit(texts * 2, config.encoder), 3, config.model.lstm, 2)
    alone = [branch.compute_logits(tokenize_texts([text]))[0] for text in texts]
    np.testing.assert_allclose(alone, branch.compute_logits(tokenize_texts(texts)), atol=1e-6)


@pytest.mark.parametrize("overrides", VARIANTS)
def test_stock_model_matches_mean_member_logits(overrides):
    settings = iliad_cls.configure([*overrides, "model.lstm.subwords=false"]).model.lstm
    networks = [LstmNetwork(10, 3, settings) for _ in range(2)]
    expected = np.mean([network(IDS) for network in networks], axis=0)
    stock_model = build_stock_model(networks)
    np.testing.assert_allclose(stock_model(IDS), expected, atol=1e-6)
    assert stock_model.count_params() == 2 * networks[0].count_params()


def test_clipnorm_and_weight_decay_match_keras():
    overrides = ["trainer.clipnorm=0.5", "trainer.weight_decay=0.3"]
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, use_bias=False)])
    weight = keras.Variable(network.get_weights()[0])
    optimizer = SparseEmbeddingOptimizer(network, iliad_cls.configure(overrides).trainer)
    reference = keras.optimizers.Adam(0.1, clipnorm=0.5, weight_decay=0.3)
    for gradient in tf.constant(np.random.default_rng(0).normal(size=(3, 2, 3)), tf.float32):
        optimizer.apply_gradients([[gradient]], tf.constant(0.1))
        reference.apply([gradient], [weight])
    np.testing.assert_allclose(network.get_weights()[0], weight.numpy(), atol=1e-5)


def test_clipnorm_and_weight_decay_apply_to_embedding_rows_in_use():
    overrides = ["trainer.clipnorm=1e-9", "trainer.weight_decay=2"]
    network = keras.Sequential([keras.Input((None,), dtype="int32"), keras.layers.Embedding(3, 2)])
    network.set_weights([np.ones((3, 2))])
    optimizer = SparseEmbeddingOptimizer(network, iliad_cls.configure(overrides).trainer)
    gradient = tf.IndexedSlices(tf.ones((2, 2)), tf.constant([1, 1]))
    optimizer.apply_gradients([[gradient], [gradient]], tf.constant(0.1))
    np.testing.assert_allclose(network.get_weights()[0][:, 0], [1, 0.8, 1], atol=1e-4)
