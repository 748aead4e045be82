"""Pretrained models and vocabularies."""

import io
import json
import re

import numpy as np
import pytest
import safetensors.numpy

import iliad_cls
from support.corpora import DEMO_AUTHORS, read_demo_lines
from support.files import write_file

MODEL_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta")
_BERT_SUBLAYERS = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
_DISTILBERT_SUBLAYERS = (
    "attention.q_lin",
    "attention.k_lin",
    "attention.v_lin",
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm",
)


def _read_demo_corpus():
    return [line for author in DEMO_AUTHORS for line in read_demo_lines(author)]


def _generate_weights(model_type, vocabulary_size, hidden_size, layer_count):
    """Return seeded random float32 weights, under Hugging Face's names, without a pooler."""
    generator = np.random.default_rng(0)
    row_counts = {"word": vocabulary_size, "position": 64, "token_type": 2}
    stack_name = "encoder"
    sublayers = _BERT_SUBLAYERS
    if model_type == "distilbert":
        del row_counts["token_type"]
        stack_name = "transformer"
        sublayers = _DISTILBERT_SUBLAYERS
    weights = {}
    for name, row_count in row_counts.items():
        embeddings = generator.normal(size=(row_count, hidden_size))
        weights[f"embeddings.{name}_embeddings.weight"] = embeddings
    prefixes = ["embeddings.LayerNorm"]
    for layer_index in range(layer_count):
        prefixes += [f"{stack_name}.layer.{layer_index}.{name}" for name in sublayers]
    for prefix in prefixes:
        kernel = generator.normal(0, 0.1, (hidden_size, hidden_size))
        is_normalization = prefix.lower().endswith("norm")
        weights[f"{prefix}.weight"] = 1 + kernel[0] if is_normalization else kernel
        weights[f"{prefix}.bias"] = generator.normal(0, 0.1, hidden_size)
    return {name: array.astype(np.float32) for name, array in weights.items()}


def _write_wordpiece_vocabulary(directory):
    tokens = sorted(set(re.findall(r"\w+|\S", " ".join(_read_demo_corpus()).lower())))
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *tokens]
    write_file(directory / "vocab.txt", "\n".join(vocabulary))
    return len(vocabulary)


def _write_byte_pair_vocabulary(directory):
    import tokenizers

    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        _read_demo_corpus(), 500, show_progress=False, special_tokens=["<s>", "<pad>", "</s>"]
    )
    tokenizer.save_model(str(directory))
    return tokenizer.get_vocab_size()


def _write_sentencepiece_vocabulary(directory):
    import sentencepiece

    piece_count = 120
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_read_demo_corpus()),
        model_writer=proto,
        vocab_size=piece_count,
        minloglevel=2,
    )
    write_file(directory / "sentencepiece.bpe.model", proto.getvalue())
    return piece_count + 2  # XLM-R adds <pad> and <mask>.


def write_tiny_transformer(directory, model_type, hidden_size=16, layer_count=2):
    """Write a checkpoint with random weights and the demo's vocabulary; return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    write_vocabulary = {
        "roberta": _write_byte_pair_vocabulary,
        "xlm-roberta": _write_sentencepiece_vocabulary,
    }.get(model_type, _write_wordpiece_vocabulary)
    vocabulary_size = write_vocabulary(directory)
    config = {
        "hidden_act": "gelu",
        "hidden_size": hidden_size,
        "intermediate_size": hidden_size,
        "num_attention_heads": 2,
        "num_hidden_layers": layer_count,
    }
    if model_type == "distilbert":
        config = {
            "dim": hidden_size,
            "hidden_dim": hidden_size,
            "n_heads": 2,
            "n_layers": layer_count,
        }
    write_file(directory / "config.json", json.dumps({"model_type": model_type, **config}))
    weights = _generate_weights(model_type, vocabulary_size, hidden_size, layer_count)
    safetensors.numpy.save_file(weights, directory / "model.safetensors")
    return directory


def write_tiny_bert(directory):
    """Write a tiny BERT checkpoint, and return `directory`."""
    return write_tiny_transformer(directory, "bert")


def compute_reference_states(directory, ids):
    """Return the last hidden states [len(ids), width] of a tiny checkpoint, in plain NumPy."""
    from scipy.special import erf, softmax

    model_type = json.loads((directory / "config.json").read_bytes())["model_type"]
    weights = safetensors.numpy.load_file(directory / "model.safetensors")
    is_roberta = "roberta" in model_type

    def apply_dense(states, name):
        return states @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalize_states(states, name):
        variances = states.var(axis=1, keepdims=True) + (1e-5 if is_roberta else 1e-12)
        standardized = (states - states.mean(axis=1, keepdims=True)) / np.sqrt(variances)
        return standardized * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    positions = np.arange(len(ids)) + (2 if is_roberta else 0)
    states = weights["embeddings.word_embeddings.weight"][ids].astype(np.float64)
    states += weights["embeddings.position_embeddings.weight"][positions]
    states += weights.get("embeddings.token_type_embeddings.weight", [0])[0]
    states = normalize_states(states, "embeddings.LayerNorm")
    for layer_index in range(2):
        names = [f"encoder.layer.{layer_index}.{name}" for name in _BERT_SUBLAYERS]
        if model_type == "distilbert":
            names = [f"transformer.layer.{layer_index}.{name}" for name in _DISTILBERT_SUBLAYERS]
        queries, keys, values = (
            apply_dense(states, name).reshape(len(ids), 2, -1) for name in names[:3]
        )
        scores = np.einsum("qhd,khd->hqk", queries, keys) / np.sqrt(keys.shape[2])
        attended = np.einsum("hqk,khd->qhd", softmax(scores, axis=2), values).reshape(states.shape)
        states = normalize_states(states + apply_dense(attended, names[3]), names[4])
        inner = apply_dense(states, names[5])
        activations = inner * (1 + erf(inner / np.sqrt(2))) / 2
        states = normalize_states(states + apply_dense(activations, names[6]), names[7])
    return states


def require_hub_file(name, file_name):
    """Return the path of `file_name` of the Hugging Face model `name`, or skip the test."""
    from iliad_cls.data.hub_files import resolve_file

    try:
        return resolve_file(name, file_name)
    except iliad_cls.UserError:
        pytest.skip(f"needs {name} from Hugging Face")


def require_hub_vocabulary(name):
    """Return the vocabulary of the Hugging Face model `name`, or skip the test."""
    from iliad_cls.data.hub_files import read_vocab

    require_hub_file(name, "vocab.txt")
    return read_vocab(name)
