"""Loading a pretrained checkpoint in Hugging Face's format, through KerasHub's converters."""

import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import keras_hub
import numpy as np
import safetensors.numpy

from iliad_cls.common.errors import UserError
from iliad_cls.data import hub_files
from iliad_cls.data.encoder import Encoder
from iliad_cls.model.pretrained.encoders import (
    BytePairEncoder,
    CaseMarkingEncoder,
    SentencePieceEncoder,
)
from iliad_cls.model.pretrained.network import list_layer_weights
from iliad_cls.model.pretrained.storage import (
    CASE_CLASS_COUNT,
    POSITION_COUNT,
    TransformerShape,
)

_WEIGHTS_FILE_NAME = "model.safetensors"
_POSITION_TABLE = "embeddings.position_embeddings.weight"
_TOKEN_TYPE_TABLE = "embeddings.token_type_embeddings.weight"
_TOKEN_TABLE = "embeddings.word_embeddings.weight"
# Matches a tensor of the embeddings or of a layer, after any prefix such as "bert.".
_ENCODER_TENSOR_PATTERN = re.compile(
    r"(?:\w+\.)?(?P<name>embeddings\..+|(?:encoder|transformer)\.layer\.(?P<layer>\d+)\..+)"
)
# Keys of `config.json` that the network does not implement, unless they have these values.
_SUPPORTED_CONFIG_VALUES = {
    "hidden_act": "gelu",
    "activation": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
}
_INVALID_CHECKPOINT_ERRORS = (
    KeyError,
    TypeError,
    ValueError,
    ZeroDivisionError,
    safetensors.SafetensorError,
)


class _Architecture(NamedTuple):
    """The conventions of one `model_type`."""

    load_encoder: Callable[[str], Encoder]
    vocabulary_file_names: tuple[str, ...]
    boundary_tokens: tuple[str, str]
    tensor_prefix: str  # that KerasHub's converter expects
    layer_count_key: str = "num_hidden_layers"
    width_key: str = "hidden_size"


_ARCHITECTURES = {
    "bert": _Architecture(
        load_encoder=CaseMarkingEncoder.from_vocab,
        vocabulary_file_names=("vocab.txt",),
        boundary_tokens=("[CLS]", "[SEP]"),
        tensor_prefix="",
    ),
    "distilbert": _Architecture(
        load_encoder=CaseMarkingEncoder.from_vocab,
        vocabulary_file_names=("vocab.txt",),
        boundary_tokens=("[CLS]", "[SEP]"),
        tensor_prefix="distilbert.",
        layer_count_key="n_layers",
        width_key="dim",
    ),
    "roberta": _Architecture(
        load_encoder=BytePairEncoder.from_vocab,
        vocabulary_file_names=("vocab.json", "merges.txt"),
        boundary_tokens=("<s>", "</s>"),
        tensor_prefix="roberta.",
    ),
    "xlm-roberta": _Architecture(
        load_encoder=SentencePieceEncoder.from_vocab,
        vocabulary_file_names=("sentencepiece.bpe.model",),
        boundary_tokens=("<s>", "</s>"),
        tensor_prefix="",
    ),
}


class PretrainedCheckpoint(NamedTuple):
    """A pretrained transformer, without a classification head."""

    encoder: Encoder
    shape: TransformerShape
    weights: list[np.ndarray]  # in stored order
    source: str  # the directory, or NAME@COMMIT


def _build_unsupported_error(source: str, cause: str) -> UserError:
    return UserError(
        f"Cannot load model.pretrained.name={source}: {cause}. Expected a BERT, DistilBERT, "
        "RoBERTa or XLM-R checkpoint, such as google-bert/bert-base-cased."
    )


def _get_architecture(source: str, config: dict[str, Any]) -> _Architecture:
    """Return the architecture of `config`, once its values and the files of `source` are valid."""
    model_type = str(config["model_type"])
    if model_type not in _ARCHITECTURES:
        raise _build_unsupported_error(source, f"unsupported architecture {model_type!r}")
    for key, supported_value in _SUPPORTED_CONFIG_VALUES.items():
        if config.get(key, supported_value) != supported_value:
            raise _build_unsupported_error(source, f"unsupported {key}={config[key]}")
    architecture = _ARCHITECTURES[model_type]
    for file_name in (*architecture.vocabulary_file_names, _WEIGHTS_FILE_NAME):
        try:
            hub_files.resolve_file(source, file_name)
        except hub_files.MissingFileError:
            cause = f"it has no {file_name}"
            if file_name == _WEIGHTS_FILE_NAME:
                cause += " (a pytorch_model.bin is never opened, since it can run code)"
            raise _build_unsupported_error(source, cause) from None
    return architecture


def _read_encoder_tensors(path: Path, layer_count: int) -> dict[str, np.ndarray]:
    """Return the embeddings and first `layer_count` layers, by their names without a prefix."""
    tensors = {}
    with safetensors.safe_open(path, framework="np") as file:
        for key in file.keys():  # noqa: SIM118 (the file is not iterable)
            match = _ENCODER_TENSOR_PATTERN.fullmatch(key)
            if match and int(match["layer"] or 0) < layer_count:
                # The first BERT checkpoints have older names for the layer normalization weights.
                name = match["name"].replace(".gamma", ".weight").replace(".beta", ".bias")
                tensors[name] = file.get_tensor(key).astype(np.float32, copy=False)
    return tensors


def _write_preset(
    directory: Path, config: dict[str, Any], tensors: dict[str, np.ndarray], tensor_prefix: str
) -> None:
    """Write `config` and `tensors` to `directory`, in the one form that KerasHub converts.

    Published checkpoints differ in their name prefix, and in whether they have a pooler. The copy
    also keeps KerasHub from the network, and from deserializing a class that a config names.
    """
    token_count, width = tensors[_TOKEN_TABLE].shape
    # The network has no pooler, and all its tokens are of type 0.
    tensors["pooler.dense.weight"] = np.zeros((width, width), np.float32)
    tensors["pooler.dense.bias"] = np.zeros(width, np.float32)
    if _TOKEN_TYPE_TABLE in tensors:
        tensors[_POSITION_TABLE] = tensors[_POSITION_TABLE] + tensors[_TOKEN_TYPE_TABLE][0]
        tensors[_TOKEN_TYPE_TABLE] = np.zeros((2, width), np.float32)
    preset_config = config | {
        "vocab_size": token_count,
        "max_position_embeddings": len(tensors[_POSITION_TABLE]),
        "dropout": 0.0,
        "hidden_dropout_prob": 0.0,
    }
    preset_config.pop("registered_name", None)
    (directory / "config.json").write_text(json.dumps(preset_config))
    content = {tensor_prefix + name: tensor for name, tensor in tensors.items()}
    safetensors.numpy.save_file(content, directory / _WEIGHTS_FILE_NAME)


def _load_backbone(
    source: str, config: dict[str, Any], architecture: _Architecture, max_layer_count: int | None
) -> keras_hub.models.Backbone:
    """Return KerasHub's backbone of the first `max_layer_count` layers, or of all if None."""
    layer_count = config[architecture.layer_count_key]
    layer_count = min(layer_count, max_layer_count or layer_count)
    if layer_count < 1:
        raise ValueError(f"{architecture.layer_count_key}={layer_count}")
    weights_path = hub_files.resolve_file(source, _WEIGHTS_FILE_NAME)
    tensors = _read_encoder_tensors(weights_path, layer_count)
    width = tensors[_TOKEN_TABLE].shape[-1]
    if config[architecture.width_key] != width:
        declared_width = f"{architecture.width_key}={config[architecture.width_key]}"
        raise ValueError(f"config.json has {declared_width}, and the weights have width {width}")
    with tempfile.TemporaryDirectory() as preset_directory:
        _write_preset(
            Path(preset_directory),
            config=config | {architecture.layer_count_key: layer_count},
            tensors=tensors,
            tensor_prefix=architecture.tensor_prefix,
        )
        return keras_hub.models.Backbone.from_preset(preset_directory)


def _list_backbone_weights(
    backbone: keras_hub.models.Backbone, shape: TransformerShape
) -> list[np.ndarray]:
    """Return the weights of `backbone` in stored order, with a case embedding of zeros."""
    # Only BERT's backbone has its position embedding at the top level.
    position_embedding = getattr(backbone, "embeddings", backbone).position_embedding
    [position_table] = position_embedding.get_weights()
    token_table = backbone.token_embedding.embeddings.numpy()
    if len(position_table) < shape.positions or len(token_table) < shape.pieces:
        raise ValueError(f"expected at least {shape.pieces} tokens and {shape.positions} positions")
    weights = [
        position_table[: shape.positions],
        np.zeros((CASE_CLASS_COUNT, shape.width), np.float32),
        token_table[: shape.pieces],
        *backbone.embeddings_layer_norm.get_weights(),
    ]
    for layer in backbone.transformer_layers:
        weights += [weight.numpy() for weight in list_layer_weights(layer)]
    return weights


def _get_versioned_source(source: str) -> str:
    """Return the directory `source`, or NAME@COMMIT for a model on the Hub."""
    if Path(source).expanduser().exists():
        return source
    commit = hub_files.resolve_file(source, "config.json").parent.name
    return f"{source.partition('@')[0]}@{commit}"


def load_checkpoint(source: str, max_layer_count: int | None = None) -> PretrainedCheckpoint:
    """Load the vocabulary and the weights of a pretrained transformer.

    Args:
        source: A directory, or a Hugging Face NAME or NAME@REVISION.
        max_layer_count: The number of layers to keep, from the first; None keeps all.

    Raises:
        UserError: If `source` is unavailable, incomplete, inconsistent or unsupported.
    """
    config = {"model_type": "bert"} | hub_files.read_json_object(source, "config.json")
    architecture = _get_architecture(source, config)
    try:
        encoder = architecture.load_encoder(source)
        backbone = _load_backbone(source, config, architecture, max_layer_count)
        start_id, end_id = map(encoder.tokens.index, architecture.boundary_tokens)
        shape = TransformerShape(
            pieces=len(encoder.tokens),
            positions=POSITION_COUNT,
            width=backbone.hidden_dim,
            inner_width=backbone.intermediate_dim,
            heads=backbone.num_heads,
            layers=backbone.num_layers,
            start_id=start_id,
            end_id=end_id,
            epsilon=float(config.get("layer_norm_eps", backbone.embeddings_layer_norm.epsilon)),
        )
        weights = _list_backbone_weights(backbone, shape)
    except _INVALID_CHECKPOINT_ERRORS as error:
        detail = " ".join(str(error).split())[:150]
        cause = f"its files are damaged or inconsistent ({type(error).__name__}: {detail})"
        raise _build_unsupported_error(source, cause) from error
    return PretrainedCheckpoint(encoder, shape, weights, _get_versioned_source(source))
