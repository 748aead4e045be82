"""The encoder interface. Encoding uses only TensorFlow ops, so it exports with the model."""

import abc
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import numpy as np
import tensorflow as tf

from iliad_cls.data.text.characters import TokenizerRules


class Encoder(abc.ABC):
    """Maps texts to token ids, which are indices into `tokens`."""

    kind: ClassVar[str]
    table: tf.lookup.StaticHashTable

    def __init__(
        self, tokens: Sequence[str], rules: TokenizerRules, options: dict[str, bool]
    ) -> None:
        self.rules = rules
        self.tokens = list(tokens)
        self.options = options  # Saved in `model.json`, so its keys are part of the format.

    @classmethod
    @abc.abstractmethod
    def from_options(
        cls, tokens: Sequence[str], options: Mapping[str, bool], rules: TokenizerRules
    ) -> Self:
        """Build an encoder from its saved state.

        Args:
            tokens: The vocabulary, in the order of the token ids.
            options: The `options` attribute of the encoder that was saved.
            rules: The normalization rules of the model's format version.
        """

    @abc.abstractmethod
    def tokenize_with_ids(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """Return a network's input ids [text_count, (token_count)], and the flat token strings."""

    def encode(self, texts: Sequence[str] | tf.Tensor) -> tf.RaggedTensor:
        """Return the token ids of `texts`, shape [text_count, (token_count)]."""
        return self.tokenize_with_ids(tf.convert_to_tensor(texts, tf.string))[0]

    def decode(self, ids: Sequence[int] | np.ndarray | tf.Tensor) -> list[str]:
        """Return the vocabulary entry of each of `ids`."""
        return [self.tokens[token_id] for token_id in np.asarray(ids)]
