"""An encoder as plain data, which is fitted, stored and checked without TensorFlow."""

import importlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.config.settings.encoder import EncoderConfig
from iliad_cls.data.text import characters, tokenizer, vocabulary
from iliad_cls.data.text.characters import TokenizerRules

RESERVED_TOKENS = ["[PAD]", "[UNK]"]
SUBWORD_FEATURE_COUNT = 5
ENCODER_CLASS_NAMES = {
    "word": "WordEncoder",
    "wordpiece": "WordPieceEncoder",
    "character": "CharacterEncoder",
}  # each in the module of its key


def _import_encoder_class(kind: str) -> Any:
    """Import TensorFlow, and return the encoder class for `kind`."""
    name = ENCODER_CLASS_NAMES[kind]
    runtime.import_tensorflow()
    return getattr(importlib.import_module(f"iliad_cls.data.{kind}"), name)


def count_embedding_rows(vocabulary_size: int, subwords: bool) -> int:
    """The rows that an embedding needs: the vocabulary, a spare, then the hashed features."""
    subword_bucket_count = 3 * vocabulary_size + 512 if subwords else 0
    return vocabulary_size + 1 + subword_bucket_count


def _count_characters(texts: Sequence[str] | np.ndarray, rules: TokenizerRules) -> Counter[str]:
    """Return the total count of each character in `texts`, after normalization by `rules`."""
    counts: Counter[str] = Counter()
    for batch in tokenizer.batch_texts(texts):
        counts.update(
            characters.decode_code_points(tokenizer.tokenize_texts(batch, rules).code_points)
        )
    return counts


@dataclass
class EncoderSpec:
    """An encoder's kind, vocabulary in id order, options and normalization rules."""

    kind: str
    tokens: list[str]
    options: dict[str, bool]
    rules: TokenizerRules = characters.CURRENT_RULES

    @classmethod
    def fit(cls, texts: Sequence[str] | np.ndarray, config: EncoderConfig) -> "EncoderSpec":
        """Learn a vocabulary from `texts`. Only WordPiece needs TensorFlow for this."""
        if config.name == "wordpiece":
            encoder = _import_encoder_class(config.name).fit(texts, config)
            return cls(config.name, encoder.tokens, encoder.options)
        options = {"cased": config.cased is not False}
        if not options["cased"]:
            texts = [text.lower() for text in texts]
        rules = characters.ALPHANUMERIC_RULES if config.alphanumeric else characters.CURRENT_RULES
        if config.name == "character":
            counts = _count_characters(texts, rules)
        else:
            counts = vocabulary.count_tokens(texts, rules)
            options["alphanumeric"] = config.alphanumeric
        tokens = [*RESERVED_TOKENS, *vocabulary.rank_tokens(counts, config.min_count)]
        return cls(config.name, tokens[: config.size], options)

    @cached_property
    def encoder(self) -> Any:
        """The `Encoder` that this describes. The first access imports TensorFlow."""
        return _import_encoder_class(self.kind).from_options(self.tokens, self.options, self.rules)
