"""A model's network as an ordinary Keras model, its inputs, and its `.keras` file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from iliad_cls.common import atomic
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data import inputs
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.model.classifier import Classifier

if TYPE_CHECKING:  # These import TensorFlow, which a model without a network does not need.
    import keras

    from iliad_cls.model.network.branch import NetworkBranch


def _get_network_branch(model: Classifier, name: str | None) -> "NetworkBranch":
    """Return the network branch `name`; for None, the LSTM, or else the first network."""
    networks: dict[str, Any] = {
        branch_name: branch
        for branch_name, branch in model.ensemble.branches.items()
        if branch.is_network
    }
    if not networks:
        raise UserError(
            "This model has no neural network, only "
            f"{format_truncated_list(list(model.ensemble.branches))}. Train with model=lstm, or "
            "with trainer.keep_networks=true."
        )
    if name is None:
        name = "lstm" if "lstm" in networks else next(iter(networks))
    if name not in networks:
        raise UserError(
            f"This model has no network named {name!r}: expected one of "
            f"{format_truncated_list(list(networks))}."
        )
    return networks[name]


def get_keras_model(model: Classifier, name: str | None = None) -> "keras.Model":
    """Return the network `name` as a Keras model, with one output for each of `model.authors`."""
    return _get_network_branch(model, name).get_keras_model()


def get_keras_inputs(model: Classifier, texts: Any, name: str | None = None) -> Any:
    """Encode and pad `texts` for `get_keras_model(model, name)`, one row for each text.

    Args:
        model: The trained model.
        texts: Anything that `Model.predict` accepts.
        name: The name of a network branch.
    """
    branch = _get_network_branch(model, name)
    documents = inputs.iterate_documents(texts, "text")
    original_texts = ["".join(line for _, line in document.lines) for document in documents]
    return branch.encode_keras_inputs(tokenize_texts(original_texts, model.rules).normalized_texts)


def save_keras_model(model: Classifier, path: Path, name: str | None = None) -> None:
    """Write `get_keras_model(model, name)` to the new file `path`, which ends in `.keras`."""
    if path.exists():
        raise UserError(f"{path} exists. Export to a new file.")
    keras_model = get_keras_model(model, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic.replace_atomically(path) as temporary_path:
        keras_path = temporary_path.with_suffix(".keras")  # Keras requires this suffix.
        keras_model.save(keras_path)
        keras_path.replace(temporary_path)
