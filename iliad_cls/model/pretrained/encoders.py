"""The encoders of the pretrained vocabularies: WordPiece, byte-level BPE and SentencePiece."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras_hub
import tensorflow as tf

from iliad_cls.data import hub_files
from iliad_cls.data.encoder import Encoder
from iliad_cls.data.text import tensor_ops
from iliad_cls.data.text.characters import CURRENT_RULES, TokenizerRules
from iliad_cls.data.wordpiece import WordPieceEncoder, split_words
from iliad_cls.model.pretrained.storage import CASE_CLASS_COUNT

# Byte-pair merging takes time quadratic in a word's length, so a longer word is split.
_MAX_WORD_CHARACTERS = 50


class CaseMarkingEncoder(WordPieceEncoder):
    """BERT's WordPiece, with each word's capitalization, which an uncased vocabulary loses."""

    def tokenize_with_ids(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """Each id is the piece's index plus the vocabulary size times its word's case class."""
        words = split_words(
            tensor_ops.normalize_texts(texts, self.rules),
            cased=True,
            chinese=self.options["chinese"],
        )
        ids, pieces = self._encode_pieces(words.values)
        case_classes = sum(
            tf.cast(tf.strings.regex_full_match(words.values, rf"\p{{Lu}}{{{count}}}.*"), tf.int32)
            for count in range(1, CASE_CLASS_COUNT)
        )
        marked_ids = ids.values + len(self.tokens) * tf.gather(case_classes, ids.value_rowids())
        splits = tf.gather(ids.row_splits, words.row_splits)
        return tf.RaggedTensor.from_row_splits(marked_ids, splits, validate=False), pieces


class _KerasHubEncoder(Encoder):
    """Applies a KerasHub tokenizer to the normalized text, without start and end tokens."""

    def __init__(
        self, tokenizer: keras_hub.tokenizers.Tokenizer, tokens: list[str], rules: TokenizerRules
    ) -> None:
        super().__init__(tokens, rules, options={})
        self.table = tokenizer  # It owns the lookup tables that an exported model must track.
        self._token_strings = tf.constant(tokens)
        # Outside a graph, KerasHub uses another implementation, which splits words differently.
        self._tokenize_texts = tf.function(
            tokenizer.tokenize, input_signature=[tensor_ops.TEXT_BATCH_SPEC], autograph=False
        )

    def _prepare_texts(self, texts: tf.Tensor) -> tf.Tensor:
        """Return the strings to pass to the tokenizer, shape [text_count]."""
        return tf.strings.strip(tensor_ops.normalize_texts(texts, self.rules))

    def tokenize_with_ids(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        ids = self._tokenize_texts(self._prepare_texts(texts))
        return ids, tf.gather(self._token_strings, ids.values)


class BytePairEncoder(_KerasHubEncoder):
    """RoBERTa's byte-level BPE. A literal "<s>" in a text is ordinary text."""

    kind = "byte_pair"

    def __init__(
        self, tokens: Sequence[str], merges: list[str], rules: TokenizerRules = CURRENT_RULES
    ) -> None:
        vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
        tokenizer = keras_hub.tokenizers.BytePairTokenizer(vocabulary, merges)
        super().__init__(tokenizer, list(tokens), rules)
        self.merges = merges

    @classmethod
    def from_options(
        cls, tokens: Sequence[str], options: Mapping[str, Any], rules: TokenizerRules
    ) -> Self:
        return cls(tokens, options["merges"], rules)

    @classmethod
    def from_vocab(cls, source: str) -> Self:
        """Load `vocab.json` and `merges.txt` from the directory or Hub name `source`."""
        token_ids = hub_files.read_json_object(source, "vocab.json")
        if sorted(token_ids.values()) != list(range(len(token_ids))):
            raise ValueError("the ids in vocab.json are not consecutive")
        tokens = sorted(token_ids, key=token_ids.__getitem__)
        return cls(tokens, hub_files.read_lines(source, "merges.txt"))

    def _prepare_texts(self, texts: tf.Tensor) -> tf.Tensor:
        long_word_pattern = rf"(\S{{{_MAX_WORD_CHARACTERS}}})(\S)"
        return tf.strings.regex_replace(super()._prepare_texts(texts), long_word_pattern, r"\1 \2")


class SentencePieceEncoder(_KerasHubEncoder):
    """XLM-R's SentencePiece. `proto` is the serialized SentencePiece model, a protocol buffer."""

    kind = "sentencepiece"

    def __init__(self, proto: bytes, rules: TokenizerRules = CURRENT_RULES) -> None:
        try:
            tokenizer = keras_hub.tokenizers.XLMRobertaTokenizer(proto)
        except (tf.errors.OpError, RuntimeError) as error:
            raise ValueError("the SentencePiece model cannot be parsed") from error
        super().__init__(tokenizer, tokenizer.get_vocabulary(), rules)
        self.proto = proto

    @classmethod
    def from_options(
        cls, tokens: Sequence[str], options: Mapping[str, Any], rules: TokenizerRules
    ) -> Self:
        encoder = cls(options["proto"], rules)
        if encoder.tokens != list(tokens):
            raise ValueError("the SentencePiece model does not match the vocabulary")
        return encoder

    @classmethod
    def from_vocab(cls, source: str) -> Self:
        """Load `sentencepiece.bpe.model` from the directory or Hub name `source`."""
        return cls(hub_files.resolve_file(source, "sentencepiece.bpe.model").read_bytes())
