"""Loading and validating pretrained checkpoints, and the network that they become."""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from support.commands import run_cli
from support.files import write_file
from support.pretrained import (
    MODEL_TYPES,
    compute_reference_states,
    require_hub_file,
    write_tiny_bert,
    write_tiny_transformer,
)
from support.training import FAST_NGRAM_OVERRIDES

from iliad_cls import UserError
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.model.pretrained.branch import PretrainedBranch
from iliad_cls.model.pretrained.checkpoint import load_checkpoint

TEXTS = ["the fog lifted at dawn, and the wind fell", "fog", "we sailed on.", "a b c d e", "o the"]


def build_state_branch(source):
    """Return a branch whose three logits are the first elements of the mean hidden state."""
    encoder, shape, weights, _ = load_checkpoint(str(source))
    branch = PretrainedBranch(encoder, shape, author_count=3)
    branch.assign_weights([*weights, np.eye(shape.width, 3) / 30, np.zeros(3)])
    return branch


def update_config(directory, **changes):
    config = json.loads((directory / "config.json").read_bytes())
    write_file(directory / "config.json", json.dumps(config | changes))


def test_hidden_states_match_transformers():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    require_hub_file(name, "model.safetensors")
    batch = tokenize_texts(["Sing, O goddess, the anger", "a longer text " * 9])
    logits = build_state_branch(name).compute_logits(batch)
    # The first elements of the mean of `last_hidden_state` in Hugging Face's transformers.
    np.testing.assert_allclose(logits[0, 0], [0.0506, -0.0818, 0.0053], atol=1e-4)


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_packed_and_padded_networks_match_reference(tmp_path, model_type):
    branch = build_state_branch(write_tiny_transformer(tmp_path, model_type))
    padded_ids = branch.encode_keras_inputs(TEXTS)
    expected = []
    for row in padded_ids:
        ids = [branch.shape.start_id, *row[row > 0], branch.shape.end_id]
        expected.append(compute_reference_states(tmp_path, ids).mean(axis=0)[:3])

    network = branch.get_keras_model()
    np.testing.assert_allclose(network(padded_ids), expected, atol=1e-5)
    for text_count in (1, 4, 5):  # With an odd count, one window has no partner.
        logits = branch.call_network(network, tf.constant(padded_ids[:text_count, :, None]))
        np.testing.assert_allclose(logits, expected[:text_count], atol=1e-5)
    with pytest.raises(UserError, match="at most 48"):
        branch.encode_keras_inputs(["fog " * 49])


def test_legacy_weight_names_load_with_truncated_layers(tmp_path):
    directory = write_tiny_bert(tmp_path)
    expected = load_checkpoint(str(directory), max_layer_count=1)
    arrays = safetensors.numpy.load_file(directory / "model.safetensors")
    renamed = {
        "bert." + key.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array
        for key, array in arrays.items()
    }
    safetensors.numpy.save_file(renamed, directory / "model.safetensors")
    actual = load_checkpoint(str(directory), max_layer_count=1)
    assert actual.shape.layers == 1
    np.testing.assert_equal(actual.weights, expected.weights)


def test_config_sets_epsilon_but_names_no_class(tmp_path):
    update_config(
        write_tiny_bert(tmp_path), layer_norm_eps=1e-5, module="antigravity", registered_name="x"
    )
    encoder = build_state_branch(tmp_path).get_keras_model().get_layer("encoder")
    assert encoder.get_layer("embedding_norm").epsilon == 1e-5
    assert encoder.get_layer("transformer_layer_0").layer_norm_epsilon == 1e-5


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda directory: (directory / "model.safetensors").unlink(), "no model.safetensors"),
        (lambda directory: write_file(directory / "model.safetensors", b"cut"), "are damaged"),
        (lambda directory: write_file(directory / "config.json", "{"), "damaged config.json"),
        (lambda directory: update_config(directory, model_type="gpt2"), "architecture 'gpt2'"),
        (lambda directory: update_config(directory, hidden_size=8), "inconsistent"),
        (lambda directory: update_config(directory, num_hidden_layers=3), "inconsistent"),
        (lambda directory: update_config(directory, num_hidden_layers=0), "inconsistent"),
        (lambda directory: update_config(directory, num_attention_heads=3), "inconsistent"),
        (lambda directory: update_config(directory, num_attention_heads=0), "inconsistent"),
        (lambda directory: update_config(directory, model_type="roberta"), "no vocab.json"),
        (lambda directory: update_config(directory, hidden_act="relu"), "hidden_act=relu"),
        (
            lambda directory: update_config(directory, position_embedding_type="relative_key"),
            "relative_key",
        ),
        (lambda directory: (directory / "vocab.txt").unlink(), "no vocab.txt"),
        (
            lambda directory: (directory / "model.safetensors").rename(
                directory / "pytorch_model.bin"
            ),
            "never opened",
        ),
        (shutil.rmtree, "model.pretrained=null"),
    ],
)
def test_invalid_checkpoint_is_rejected_before_training(tmp_path, damage, message):
    directory = write_tiny_bert(tmp_path / "bert")
    damage(directory)
    result = run_cli(
        "train",
        "data=demo",
        "experiment=best",
        *FAST_NGRAM_OVERRIDES[1:],
        f"model.pretrained.name={directory}",
        f"hydra.run.dir={tmp_path}/run",
    )
    assert result.assert_user_error(message)
    assert "epoch" not in result.stderr


@pytest.mark.parametrize(
    ("model_type", "file_name"),
    [
        ("roberta", "merges.txt"),
        ("roberta", "vocab.json"),
        ("xlm-roberta", "sentencepiece.bpe.model"),
    ],
)
def test_damaged_vocabulary_is_rejected(tmp_path, model_type, file_name):
    write_file(write_tiny_transformer(tmp_path, model_type) / file_name, "not a vocabulary")
    with pytest.raises(UserError, match="damaged"):
        load_checkpoint(str(tmp_path))
