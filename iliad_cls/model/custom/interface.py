"""Finding out what a user-defined network reads and returns, by calling it before training."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from iliad_cls.common.errors import UserError
from iliad_cls.common.limits import MAX_WINDOW_TOKENS
from iliad_cls.model.base import is_integer_in_range, require_valid
from iliad_cls.model.network.storage import WINDOW_TOKENS

_TOLERANCE = 1e-5  # of float32 outputs that should be equal
_TERMINAL_STYLE_CODE = re.compile(r"\x1b\[\d+m")  # Keras puts these in its error messages.
_CALL_ERRORS = (ValueError, TypeError, RuntimeError, tf.errors.OpError)


class NetworkInterface(NamedTuple):
    """How to call a user-defined network. The defaults are those of formats 1 and 2."""

    window_tokens: int = WINDOW_TOKENS
    has_fixed_length: bool = False  # whether every window is padded to `window_tokens`
    returns_probabilities: bool = False  # whether it ends in a softmax


def serialize_interface(interface: NetworkInterface) -> dict[str, Any]:
    """Return the `interface` object of the branch's entry in `model.json`."""
    return {
        "window_tokens": interface.window_tokens,
        "fixed_length": interface.has_fixed_length,
        "probabilities": interface.returns_probabilities,
    }


def deserialize_interface(stored: Mapping[str, Any] | None) -> NetworkInterface:
    """Invert `serialize_interface`; None gives the defaults. Raise `ValueError` if out of range."""
    if stored is None:
        return NetworkInterface()
    require_valid(
        is_integer_in_range(stored["window_tokens"], 1, MAX_WINDOW_TOKENS), "window_tokens"
    )
    return NetworkInterface(
        window_tokens=stored["window_tokens"],
        has_fixed_length=bool(stored["fixed_length"]),
        returns_probabilities=bool(stored["probabilities"]),
    )


def _get_declared_length(network: keras.Model) -> int | None:
    """Return the sequence length of the network's `keras.Input`, if it has a fixed one."""
    input_shape = getattr(network, "input_shape", None)
    return input_shape[1] if isinstance(input_shape, tuple) and len(input_shape) == 2 else None


def _ignores_padding(network: keras.Model, ids: np.ndarray, outputs: np.ndarray) -> bool:
    """Return whether `outputs[0]` is also the output for the one token of `ids[0]` alone."""
    try:
        return np.allclose(network(ids[:1, :1]), outputs[:1], atol=_TOLERANCE)
    except _CALL_ERRORS:  # As from a convolution that is wider than the input.
        return False


def probe_network(
    name: str, network: keras.Model, *, window_tokens: int, author_count: int
) -> NetworkInterface:
    """Build `network` by calling it, and return its interface.

    A network that does not mask padding gets windows of one length, so that a text's result does
    not depend on the other texts in its batch.

    Args:
        name: The branch's key under `model.custom`, for messages.
        network: The untrained model.
        window_tokens: The window length, unless the network's input declares one.
        author_count: The expected output width.

    Raises:
        UserError: If it does not map ids [batch, steps] to scores [batch, author_count].
    """
    declared_length = _get_declared_length(network)
    window_tokens = declared_length or window_tokens
    requirement = (
        f"model.custom.{name} must map ids [batch, {window_tokens}] to logits or softmax "
        f"probabilities [batch, {author_count}]"
    )
    if window_tokens > MAX_WINDOW_TOKENS:
        raise UserError(f"model.custom.{name} reads more than {MAX_WINDOW_TOKENS:,} steps.")
    ids = np.ones((2, window_tokens), np.int32)
    ids[0, 1:] = 0
    try:
        outputs = np.asarray(network(ids))
    except _CALL_ERRORS as error:
        cause = " ".join(_TERMINAL_STYLE_CODE.sub("", str(error)).split())[:300]
        raise UserError(f"{requirement}, but raised: {cause}") from error
    if outputs.shape != (2, author_count) or not np.isfinite(outputs).all():
        cause = "NaN" if outputs.shape == (2, author_count) else f"shape {list(outputs.shape)}"
        raise UserError(f"{requirement}, but returned {cause} for a batch of 2.")
    last_layer = network.layers[-1] if network.layers else None
    if getattr(last_layer, "activation", None) is keras.activations.sigmoid:
        raise UserError(f"{requirement}, but ends in a sigmoid. Remove that activation.")
    sums_to_one = np.allclose(outputs.sum(axis=1), 1, atol=_TOLERANCE)
    return NetworkInterface(
        window_tokens=window_tokens,
        has_fixed_length=bool(declared_length) or not _ignores_padding(network, ids, outputs),
        returns_probabilities=bool(sums_to_one and (outputs >= 0).all()),
    )
