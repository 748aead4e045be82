"""Training, saving and safely loading user-defined Keras models."""

import sys

import numpy as np
import pytest
from own_branches import Doubled, bag_of_words, build_convolutional_network
from support.commands import run_cli, run_subprocess
from support.files import read_csv
from support.training import FAST_NGRAM_OVERRIDES, train_run

import iliad_cls
from iliad_cls.inference.keras_model import get_keras_inputs, get_keras_model
from iliad_cls.model.custom import architecture as custom
from iliad_cls.model.custom.interface import NetworkInterface, probe_network

CUSTOM_BRANCH_OVERRIDES = [
    "data=demo",
    *FAST_NGRAM_OVERRIDES,
    "trainer.epochs=3",
    "+model.custom.bag._target_=own_branches.bag_of_words",
]


def test_built_in_layers_load_without_the_defining_module(tmp_path):
    run = train_run(tmp_path / "run", *CUSTOM_BRANCH_OVERRIDES)
    assert run.metrics["branches"].keys() == {"bag", "ngram"}
    assert run.metrics["branches"]["bag"] > 0.5
    run = train_run(tmp_path / "alone", *CUSTOM_BRANCH_OVERRIDES, "model.ngram=null")
    row = read_csv(run.path / "predictions.csv")[0]
    [result] = run_subprocess(
        "predict", run, "--text", row["text"], "--per=line", "--format=jsonl", cwd=tmp_path
    ).json_rows
    assert result["probabilities"]["ballad"] == pytest.approx(
        float(row["probabilities.ballad"]), abs=1e-5
    )


def test_custom_layers_require_custom_objects(tmp_path):
    run = train_run(
        tmp_path / "run",
        *CUSTOM_BRANCH_OVERRIDES,
        "model.ngram=null",
        "+model.custom.bag.extra=own",
    )
    assert run_cli("predict", run, "--text", "a").assert_user_error("Doubled", "custom_objects")
    model = iliad_cls.load(run, custom_objects={"Doubled": Doubled})
    assert np.isfinite(model.score_texts(["", "the fog"]).scores.logits).all()


def test_convolution_with_softmax_scores_each_text_independently_of_its_batch(tmp_path):
    run = train_run(
        tmp_path / "run",
        "data=demo",
        "model=lstm",
        "model.lstm=null",
        "trainer.epochs=6",
        "+model.custom.cnn._target_=own_branches.build_convolutional_network",
        "+model.custom.cnn.activation=softmax",
    )
    assert run.metrics["test"]["accuracy"] > 0.8
    model = iliad_cls.load(run)
    texts = ["fog", "The rain came at sunset near the old harbour."]
    logits = model.score_texts(texts).scores.logits[:, 0]
    np.testing.assert_allclose(logits[0], model.score_texts(texts[:1]).scores.logits[0, 0], 1e-4)
    probabilities = get_keras_model(model)(get_keras_inputs(model, texts))
    np.testing.assert_allclose(np.exp(logits), probabilities, atol=1e-5)


def test_masked_network_keeps_variable_length_windows():
    interface = probe_network("bag", bag_of_words(5, 2), window_tokens=48, author_count=2)
    assert interface == NetworkInterface(48, has_fixed_length=False, returns_probabilities=False)


@pytest.mark.parametrize(
    ("activation", "window_tokens", "author_count", "phrase"),
    [(None, 3, 2, "raised"), (None, 48, 3, r"shape \[2, 2\]"), ("sigmoid", 48, 2, "sigmoid")],
)
def test_unusable_network_raises_user_error(activation, window_tokens, author_count, phrase):
    network = build_convolutional_network(5, 2, activation)
    with pytest.raises(iliad_cls.UserError, match=phrase):
        probe_network("cnn", network, window_tokens=window_tokens, author_count=author_count)


def test_stored_code_is_refused_before_training(tmp_path):
    result = run_cli(
        "train",
        *CUSTOM_BRANCH_OVERRIDES,
        "+model.custom.bag.extra=lambda",
        f"hydra.run.dir={tmp_path}/run",
    )
    assert result.assert_user_error("Lambda")
    assert "bag epoch" not in result.stderr


@pytest.mark.parametrize(
    "layer",
    [
        {"module": "this", "class_name": "Dense"},
        {"module": "this", "class_name": "function", "config": "s"},
        {"module": "keras.layers", "class_name": "TFSMLayer", "config": {"filepath": "../x"}},
        {"module": "keras", "class_name": "function", "config": "keras.utils.get_file"},
        {"module": "keras.src.ops.core", "class_name": "importlib"},
    ],
)
def test_restore_network_rejects_references_to_code(layer):
    architecture = custom.describe_network(bag_of_words(5, 2))
    architecture["config"]["layers"][-1].update(layer)
    with pytest.raises(iliad_cls.UserError):
        custom.restore_network(architecture, {})
    assert "this" not in sys.modules
