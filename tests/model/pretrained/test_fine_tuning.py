"""Fine-tuning a transformer, and saving, loading and exporting it."""

import json
import shutil
import sys

import numpy as np
import pytest
import tensorflow as tf
from support.commands import run_cli, run_subprocess
from support.corpora import read_demo_lines
from support.files import REPOSITORY_ROOT
from support.pretrained import write_tiny_bert, write_tiny_transformer
from support.training import FAST_NGRAM_OVERRIDES, get_probabilities, train_run

import iliad_cls

LOAD_KERAS_FILE = """
import json, sys
sys.modules["iliad_cls"] = None
import keras, numpy
network = keras.saving.load_model(sys.argv[1])
print(json.dumps(network(numpy.array(json.loads(sys.argv[2]))).numpy().tolist()))
"""


def test_fine_tuned_model_predicts_without_the_original_checkpoint(pretrained_run):
    assert pretrained_run.metrics["branches"]["pretrained"] > 0.6
    model = iliad_cls.load(pretrained_run)
    results = model.predict(read_demo_lines("logbook")[:30])
    assert np.mean([result["author"] == "logbook" for result in results]) > 0.6
    assert "pretrained" in model.ensemble.branches
    assert "[CLS]" not in model.encoder.tokens


@pytest.mark.parametrize(
    "model_type", ["roberta", pytest.param("xlm-roberta", marks=pytest.mark.slow)]
)
def test_transformer_alone_trains_loads_and_exports(tmp_path, model_type):
    checkpoint_directory = write_tiny_transformer(tmp_path / "checkpoint", model_type)
    run = train_run(
        tmp_path / "run",
        "data=demo",
        "data.folds=1",
        "model=pretrained",
        f"model.pretrained.name={checkpoint_directory}",
        "model.pretrained.layers=1",
        "model.pretrained.learning_rate=0.005",
        "model.pretrained.epochs=3",
    )
    shutil.rmtree(checkpoint_directory)
    assert run.metrics["test"]["accuracy"] > 0.6

    model = iliad_cls.load(run)
    assert list(model.ensemble.branches) == ["pretrained"]
    lines = read_demo_lines("logbook")[:30]
    assert np.mean([result["author"] == "logbook" for result in model.predict(lines)]) > 0.6

    assert run_cli("export", run, tmp_path / "serving").exit_code == 0
    served_model = tf.saved_model.load(tmp_path / "serving")
    texts = [*lines[:3], "", "Ünknown 明月 <s>", "the fog " * 100]
    outputs = served_model.signatures["serving_default"](texts=tf.constant(texts))
    expected = get_probabilities(model.predict(texts, "line"))
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-5)


@pytest.mark.slow
def test_keras_file_loads_without_this_package(pretrained_run, tmp_path):
    path = tmp_path / "network.keras"
    assert run_cli("export", pretrained_run, path, "--network", "pretrained").exit_code == 0
    branch = iliad_cls.load(pretrained_run).ensemble.branches["pretrained"]
    texts = read_demo_lines("ballad")[:3]
    ids = json.dumps(branch.encode_keras_inputs(texts).tolist())
    [logits] = run_subprocess("-c", LOAD_KERAS_FILE, path, ids, program=[sys.executable]).json_rows
    expected = branch.predict_windows(branch.encode_windows(texts), len(texts))
    np.testing.assert_allclose(logits, expected, atol=1e-4)


def test_zero_weight_branch_is_not_saved(tmp_path):
    run = train_run(
        tmp_path / "run",
        "data=demo",
        "experiment=best",
        *FAST_NGRAM_OVERRIDES,
        f"model.pretrained.name={write_tiny_bert(tmp_path / 'bert')}",
        "model.pretrained.learning_rate=1e-30",
        "trainer.epochs=1",
        "trainer.keep_networks=false",
        "model.lstm=null",
    )
    assert list(iliad_cls.load(run).ensemble.branches) == ["ngram"]
    assert run.record["sources"] == {"pretrained": str(tmp_path / "bert")}
    assert "pretrained" in run.metrics["validation"]["branches"]
    assert run.metrics["test"]["accuracy"] > 0.9


def test_init_from_starts_from_the_fine_tuned_transformer(pretrained_run, tmp_path):
    run = train_run(
        tmp_path / "run",
        "data=demo",
        "data.folds=1",
        "model=pretrained",
        f"model.pretrained.name={write_tiny_bert(tmp_path / 'bert')}",
        "model.pretrained.learning_rate=1e-30",
        "model.pretrained.epochs=1",
        f"trainer.init_from={pretrained_run.path}",
    )
    expected_accuracy = pretrained_run.metrics["branches"]["pretrained"]
    assert run.metrics["branches"]["pretrained"] == pytest.approx(expected_accuracy, abs=0.02)


def test_format_2_transformer_gives_its_released_probabilities():
    directory = REPOSITORY_ROOT / "tests/release/format_2"
    expected = json.loads((directory / "transformer_expected.json").read_bytes())
    results = iliad_cls.load(directory / "transformer").predict(expected["texts"], "line")
    np.testing.assert_allclose(get_probabilities(results), expected["probabilities"], atol=1e-5)


@pytest.mark.slow
def test_model_without_transformer_does_not_import_keras_hub(demo_run):
    program = (
        "import sys, iliad_cls; iliad_cls.configure(['experiment=best']); "
        "iliad_cls.load(sys.argv[1]).predict('the fog'); "
        "print(int('keras' in sys.modules), int('keras_hub' in sys.modules))"
    )
    result = run_subprocess("-c", program, demo_run.path, program=[sys.executable])
    assert result.stdout.split() == ["1", "0"]
