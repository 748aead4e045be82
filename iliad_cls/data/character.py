"""The character encoder: one id for each character of the normalized text, spaces included."""

from collections.abc import Mapping, Sequence
from typing import Self

import tensorflow as tf

from iliad_cls.data.encoder import Encoder
from iliad_cls.data.encoder_spec import RESERVED_TOKENS
from iliad_cls.data.text import tensor_ops
from iliad_cls.data.text.characters import CURRENT_RULES, TokenizerRules


class CharacterEncoder(Encoder):
    """Id 0 is padding and 1 is any unknown character; the rest are in descending order of count."""

    kind = "character"

    def __init__(
        self, tokens: Sequence[str], cased: bool, rules: TokenizerRules = CURRENT_RULES
    ) -> None:
        super().__init__(tokens, rules, {"cased": cased})
        self.table = tensor_ops.build_lookup_table(self.tokens, RESERVED_TOKENS.index("[UNK]"))

    @classmethod
    def from_options(
        cls, tokens: Sequence[str], options: Mapping[str, bool], rules: TokenizerRules
    ) -> Self:
        """Build the encoder from its saved state."""
        return cls(tokens, cased=options["cased"], rules=rules)

    def tokenize_with_ids(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """Return the ids [text_count, (character_count)], and the flat character strings."""
        texts = tf.strings.strip(tensor_ops.normalize_texts(texts, self.rules))
        if not self.options["cased"]:
            texts = tf.strings.lower(texts, encoding="utf-8")
        characters = tf.strings.unicode_split(texts, "UTF-8")
        return characters.with_values(self.table.lookup(characters.values)), characters.values
