"""BERT's WordPiece encoder, with the ids of Hugging Face's `tokenizers`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import tensorflow as tf
import tensorflow_text
from tensorflow_text.tools.wordpiece_vocab import wordpiece_tokenizer_learner_lib as learner

from iliad_cls.config.settings.encoder import EncoderConfig
from iliad_cls.data.encoder import Encoder
from iliad_cls.data.hub_files import read_tokenizer_config, read_vocab
from iliad_cls.data.text import tensor_ops, tokenizer, vocabulary
from iliad_cls.data.text.characters import CURRENT_RULES, TokenizerRules

_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
_MAX_WORD_LENGTH = 100
_WHITE_SPACE = r"[\t\n\r\p{Z}]"
_CONTROL = r"[\p{Cc}\p{Cf}\p{Co}\x{FFFD}]"
_PUNCTUATION = r"\p{P}!-/:-@\[-`{-~"
_CHINESE = (
    r"\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F}"
    r"\x{2B920}-\x{2CEAF}\x{F900}-\x{FAFF}\x{2F800}-\x{2FA1F}"
)


def split_words(
    texts: tf.Tensor, cased: bool, accents: bool | None = None, chinese: bool = True
) -> tf.RaggedTensor:
    """Apply BERT's basic tokenizer, keeping special tokens whole; [text_count, (word_count)].

    Args:
        texts: Shape [text_count].
        cased: Whether to preserve case.
        accents: Whether to preserve accents; defaults to `cased`.
        chinese: Whether each Chinese character is a word.
    """
    texts = tf.strings.regex_replace(texts, _WHITE_SPACE, " ")
    texts = tf.strings.regex_replace(texts, _CONTROL, "")
    # With control characters gone, one of them can shield the special tokens.
    for index, special in enumerate(_SPECIAL_TOKENS):
        texts = tf.strings.regex_replace(texts, re.escape(special), f" \x01{index} ")
    if not (cased if accents is None else accents):
        texts = tensorflow_text.normalize_utf8(texts, "NFD")
        texts = tf.strings.regex_replace(texts, r"\p{Mn}", "")
    if not cased:
        # BERT lowers letter by letter, so it never makes a final sigma.
        texts = tf.strings.lower(tf.strings.regex_replace(texts, "Σ", "σ"), encoding="utf-8")
    isolated = _PUNCTUATION + _CHINESE if chinese else _PUNCTUATION
    texts = tf.strings.regex_replace(texts, f"([{isolated}])", r" \1 ")
    for index, special in enumerate(_SPECIAL_TOKENS):
        texts = tf.strings.regex_replace(texts, f"\x01{index}", special)
    return tf.strings.split(texts)


def _append_separator(texts: tf.Tensor) -> tf.Tensor:
    """End each text with [SEP], unless it already ends with it."""
    return tf.strings.regex_replace(texts, r"\[SEP\]\s*$", "") + " [SEP] "


def _is_cased(tokens: Sequence[str]) -> bool:
    """Return whether any token, special tokens excluded, contains an ASCII capital."""
    return any(
        letter.isascii() and letter.isupper()
        for token in tokens
        if not re.fullmatch(r"\[.*\]|<.*>", token)
        for letter in token
    )


class WordPieceEncoder(Encoder):
    """A WordPiece encoder. `split_words` documents `cased`, `accents` and `chinese`."""

    kind = "wordpiece"

    def __init__(
        self,
        tokens: Sequence[str],
        cased: bool,
        rules: TokenizerRules = CURRENT_RULES,
        accents: bool | None = None,
        chinese: bool = True,
    ) -> None:
        accents = cased if accents is None else accents
        super().__init__(tokens, rules, {"cased": cased, "accents": accents, "chinese": chinese})
        # The op needs a table of 64-bit ids, in which a missing piece is negative.
        self.table = tensor_ops.build_lookup_table(self.tokens, -1, tf.int64)

    @classmethod
    def from_options(
        cls, tokens: Sequence[str], options: Mapping[str, bool], rules: TokenizerRules
    ) -> Self:
        return cls(
            tokens,
            cased=options["cased"],
            rules=rules,
            accents=options.get("accents"),
            chinese=options.get("chinese", True),
        )

    @classmethod
    def from_vocab(cls, source: str, cased: bool | None = None) -> Self:
        """`source` is a `vocab.txt`, its directory or a Hugging Face name.

        Its `tokenizer_config.json` says whether it is cased, or else its capitals do.
        """
        tokens, config = read_vocab(source), read_tokenizer_config(source)
        if cased is None:
            cased = not config["do_lower_case"] if "do_lower_case" in config else _is_cased(tokens)
        strip_accents = config.get("strip_accents")
        chinese = bool(config.get("tokenize_chinese_chars", True))
        return cls(
            tokens,
            cased,
            accents=None if strip_accents is None else not strip_accents,
            chinese=chinese,
        )

    @classmethod
    def fit(cls, texts: Sequence[str] | np.ndarray, config: EncoderConfig) -> "WordPieceEncoder":
        """Load `config.vocab` if it is set; otherwise learn a vocabulary from `texts`."""
        if config.vocab:
            return cls.from_vocab(config.vocab, config.cased)
        cased = config.cased is not False
        split = tensor_ops.trace_text_function(
            lambda batch: (
                split_words(tensor_ops.normalize_texts(batch, CURRENT_RULES), cased).values
            )
        )
        counts = Counter(
            word.decode()
            for batch in tokenizer.batch_texts(texts)
            for word in split(tf.constant(batch, tf.string)).numpy()
        )
        character_count = len(set("".join(counts)))
        tokens = learner.learn(
            [(word, counts[word]) for word in vocabulary.rank_tokens(counts)],
            vocab_size=config.size,
            reserved_tokens=_SPECIAL_TOKENS,
            lower_thresh=config.min_count,
            upper_thresh=max(max(counts.values(), default=0) // 50, config.min_count + 1),
            num_iterations=2,
            max_input_tokens=50_000,
            max_unique_chars=max(character_count, 1),  # The default would drop most of Chinese.
        )
        return cls(tokens, cased)

    def _encode_pieces(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """Return the piece ids [text_count, (piece_count)], and the flat piece strings."""
        words = split_words(
            texts,
            cased=self.options["cased"],
            accents=self.options["accents"],
            chinese=self.options["chinese"],
        )
        too_long = tf.strings.length(words.values, "UTF8_CHAR") > _MAX_WORD_LENGTH
        splitter = tensorflow_text.WordpieceTokenizer(
            self.table, max_bytes_per_word=4 * _MAX_WORD_LENGTH, token_out_type=tf.string
        )
        pieces = splitter.tokenize(tf.where(too_long, "[UNK]", words.values))
        ids = tf.cast(self.table.lookup(pieces.values), tf.int32)
        splits = tf.gather(pieces.row_splits, words.row_splits)
        return tf.RaggedTensor.from_row_splits(ids, splits, validate=False), pieces.values

    def tokenize_with_ids(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """What a network reads: the pieces of the normalised text, without [CLS] and [SEP]."""
        return self._encode_pieces(tensor_ops.normalize_texts(texts, self.rules))

    def encode(
        self, texts: Sequence[str] | tf.Tensor, seconds: Sequence[str] | tf.Tensor | None = None
    ) -> tf.RaggedTensor:
        """`[CLS] text [SEP]`, then `second [SEP]`. Marks already written out are not doubled."""
        marked = "[CLS] " + tf.strings.regex_replace(texts, r"^\s*\[CLS\]", "")
        if seconds is not None:
            marked = _append_separator(marked) + seconds
        return self._encode_pieces(_append_separator(marked))[0]
