"""The word encoder: one id for each word and punctuation mark."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import tensorflow as tf

from iliad_cls.config.settings.encoder import EncoderConfig
from iliad_cls.data import encoder_spec
from iliad_cls.data.encoder import Encoder
from iliad_cls.data.text import tensor_ops
from iliad_cls.data.text.characters import ALPHANUMERIC_RULES, CURRENT_RULES, TokenizerRules


class WordEncoder(Encoder):
    """Id 0 is padding and 1 is any unknown word; the rest go by count, then by spelling."""

    kind = "word"

    def __init__(
        self,
        tokens: Sequence[str],
        cased: bool,
        alphanumeric: bool,
        rules: TokenizerRules = CURRENT_RULES,
    ) -> None:
        super().__init__(tokens, rules, {"cased": cased, "alphanumeric": alphanumeric})
        self.table = tensor_ops.build_lookup_table(
            self.tokens, encoder_spec.RESERVED_TOKENS.index("[UNK]")
        )

    @classmethod
    def from_options(
        cls, tokens: Sequence[str], options: Mapping[str, bool], rules: TokenizerRules
    ) -> Self:
        return cls(
            tokens, cased=options["cased"], alphanumeric=options["alphanumeric"], rules=rules
        )

    @classmethod
    def fit(cls, texts: Sequence[str] | np.ndarray, config: EncoderConfig) -> "WordEncoder":
        """Learn the vocabulary of `texts`, limited by `config.size` and `config.min_count`."""
        fitted = encoder_spec.EncoderSpec.fit(texts, dataclasses.replace(config, name=cls.kind))
        return cls(fitted.tokens, config.cased is not False, config.alphanumeric)

    def tokenize_with_ids(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        if not self.options["cased"]:
            texts = tf.strings.lower(texts, encoding="utf-8")
        words = tensor_ops.split_tokens(
            texts, ALPHANUMERIC_RULES if self.options["alphanumeric"] else self.rules
        )
        return words.with_values(self.table.lookup(words.values)), words.values
