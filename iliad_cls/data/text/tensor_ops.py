"""The TensorFlow array backend, with which the featurizer runs inside a graph."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
import tensorflow_text

from iliad_cls.data.text import characters
from iliad_cls.data.text.array_ops import Array, ArrayOps, SparseCounts
from iliad_cls.data.text.characters import TokenizerRules
from iliad_cls.data.text.tokenizer import tokenize_texts

Result = TypeVar("Result")

TEXT_BATCH_SPEC = tf.TensorSpec([None], tf.string, name="texts")
_PAGE_SIZE = 128  # code points per page of a character table


def _expand_ligatures(texts: tf.Tensor, rules: TokenizerRules) -> tf.Tensor:
    """Apply `rules.expansions` to each of `texts`."""
    for ligature, letters in rules.expansions.items():
        texts = tf.strings.regex_replace(texts, ligature, letters)
    return texts


def _join_hyphenated_words(texts: tf.Tensor) -> tf.Tensor:
    """Join the words that are hyphenated at a line end."""
    return tf.strings.regex_replace(
        texts, characters.HYPHENATED_WORD_PATTERN, characters.DEHYPHENATED_WORD_TEMPLATE
    )


def _transform_if_present(
    texts: tf.Tensor, trigger_characters: str, transform: Callable[[tf.Tensor], tf.Tensor]
) -> tf.Tensor:
    """Apply the costly `transform` only if the batch contains one of `trigger_characters`."""
    pattern = f"(?s).*[{trigger_characters}].*"
    is_present = tf.strings.regex_full_match(tf.strings.reduce_join(texts), pattern)
    return tf.cond(is_present, lambda: transform(texts), lambda: texts)


class TensorOps(ArrayOps):
    """The TensorFlow backend. `ArrayOps` documents each operation."""

    where = staticmethod(tf.where)
    cumsum = staticmethod(tf.cumsum)
    repeat = staticmethod(tf.repeat)
    arange = staticmethod(tf.range)
    concat = staticmethod(tf.concat)
    stack = staticmethod(tf.stack)
    clip = staticmethod(tf.clip_by_value)
    log = staticmethod(tf.math.log)
    exp = staticmethod(tf.exp)
    sqrt = staticmethod(tf.sqrt)
    right_shift = staticmethod(tf.bitwise.right_shift)
    sum = staticmethod(tf.reduce_sum)
    max = staticmethod(tf.reduce_max)
    nonzero = staticmethod(lambda mask: tf.where(mask)[:, 0])
    searchsorted = staticmethod(functools.partial(tf.searchsorted, out_type=tf.int64))
    size = staticmethod(lambda values: tf.shape(values, tf.int64)[0])

    def decode_code_points(self, texts: Any, rules: TokenizerRules) -> tuple[Array, Array]:
        texts = tensorflow_text.normalize_utf8(texts, "NFC")
        if rules.expansions:
            expand_ligatures = functools.partial(_expand_ligatures, rules=rules)
            texts = _transform_if_present(texts, "".join(rules.expansions), expand_ligatures)
        if rules.dehyphenate:
            texts = _transform_if_present(texts, "\n", _join_hyphenated_words)
        for _, pattern, template in rules.substitutions:
            texts = tf.strings.regex_replace(texts, pattern, template)
        splits, code_points = tf.raw_ops.UnicodeDecode(input=texts + " ", input_encoding="UTF-8")
        return code_points, splits

    def encode_strings(self, code_points: Array, splits: Array) -> Any:
        return tf.raw_ops.UnicodeEncode(
            input_values=code_points, input_splits=splits, output_encoding="UTF-8"
        )

    def look_up(self, build_table: Callable[[int], np.ndarray], code_points: Array) -> Array:
        # A two-stage table of each entry's difference from its code point. Most pages are equal,
        # so an exported model stores 200 kB in place of 4 MB.
        table = build_table(characters.CODE_POINT_COUNT)
        pages = (table - np.arange(len(table), dtype=table.dtype)).reshape(-1, _PAGE_SIZE)
        page_bytes = pages.view(f"V{pages[0].nbytes}").ravel()
        _, first_indices, page_indices = np.unique(
            page_bytes, return_index=True, return_inverse=True
        )
        page_offsets = (page_indices * _PAGE_SIZE).astype(np.int32)
        code_points = tf.cast(code_points, tf.int32)
        offsets = self.take_rows(page_offsets, code_points // _PAGE_SIZE) + code_points % _PAGE_SIZE
        differences = self.take_rows(pages[first_indices].ravel(), offsets)
        return tf.cast(code_points, differences.dtype) + differences

    def take_rows(self, values: Array, indices: Array) -> Array:
        if isinstance(values, np.ndarray):
            with tf.init_scope():  # A graph constant would be copied in every optimizer pass.
                values = tf.constant(values)
        return tf.gather(values, indices)

    def cast_array(self, values: Array, dtype: str) -> Array:
        return tf.cast(values, dtype)

    def shift_array(self, values: Array, offset: int, fill_value: Any) -> Array:
        padding = tf.fill([abs(offset)], tf.constant(fill_value, values.dtype))
        if offset > 0:
            return tf.concat([values, padding], 0)[offset:]
        return tf.concat([padding, values], 0)[:offset]

    def build_mask(self, indices: Array, size: Array) -> Array:
        return tf.scatter_nd(indices[:, None], tf.ones_like(indices), [size]) > 0

    def compute_powers(self, base: int, count: Array) -> Array:
        return tf.math.cumprod(tf.fill([count], tf.constant(base, tf.int64)))

    def count_buckets(self, rows: Array, buckets: Iterable[Array], hash_bits: int) -> SparseCounts:
        bucket_count = 2**hash_bits
        keys = tf.stack(list(buckets), 1) + tf.cast(rows, tf.int64)[:, None] * bucket_count
        keys, _, counts = tf.unique_with_counts(tf.reshape(keys, [-1]))
        return SparseCounts(
            rows=tf.cast(keys // bucket_count, tf.int32),
            columns=tf.cast(keys % bucket_count, tf.int32),
            values=counts,
        )

    def sum_rows(self, values: Array, rows: Array, row_count: Array) -> Array:
        return tf.math.unsorted_segment_sum(values, rows, row_count)

    def sparse_matmul(self, matrix: SparseCounts, row_count: Array, dense: Array) -> Array:
        indices = tf.cast(tf.stack([matrix.rows, matrix.columns], 1), tf.int64)
        shape = tf.stack([row_count, self.size(dense)])
        sparse_matrix = tf.SparseTensor(indices, matrix.values, shape)
        with tf.device("CPU"):  # On a GPU, the op raises an error if op determinism is enabled.
            return tf.sparse.sparse_dense_matmul(sparse_matrix, dense)


TENSOR_OPS = TensorOps()


def _split_tokens(texts: tf.Tensor, rules: TokenizerRules) -> tf.RaggedTensor:
    batch = tokenize_texts(texts, rules, TENSOR_OPS)
    token_code_points = tf.boolean_mask(batch.code_points, batch.code_points != ord(" "))
    token_offsets = tf.pad(tf.cumsum(batch.token_ends - batch.token_starts), [[1, 0]])
    tokens = TENSOR_OPS.encode_strings(token_code_points, token_offsets)
    return tf.RaggedTensor.from_row_splits(tokens, batch.token_splits, validate=False)


@functools.lru_cache(maxsize=8)
def _get_tokenizer_function(rules: TokenizerRules) -> Callable[[tf.Tensor], tf.RaggedTensor]:
    """Return one graph function for all encoders with `rules`, since tracing it is slow."""
    return tf.function(
        lambda texts: _split_tokens(texts, rules),
        input_signature=[TEXT_BATCH_SPEC],
        autograph=False,
    )


def split_tokens(texts: tf.Tensor, rules: TokenizerRules) -> tf.RaggedTensor:
    """Tokenize `texts` [text_count] into strings of shape [text_count, (token_count)]."""
    return _get_tokenizer_function(rules)(texts)


def normalize_texts(texts: tf.Tensor, rules: TokenizerRules) -> tf.Tensor:
    """Return `texts` [text_count] as normalized by `tokenize_texts`."""
    batch = tokenize_texts(texts, rules, TENSOR_OPS)
    return TENSOR_OPS.encode_strings(batch.code_points, batch.character_splits)


def build_lookup_table(tokens: list[str], default_id: int, dtype: Any = tf.int32) -> Any:
    """Return a table from each of `tokens` to its last index, and from others to `default_id`."""
    # TensorFlow rejects an empty table. No token is a space, so this extra entry is harmless.
    token_ids = {" ": default_id} | {token: index for index, token in enumerate(tokens)}
    initializer = tf.lookup.KeyValueTensorInitializer(
        tf.constant(list(token_ids), tf.string), tf.constant(list(token_ids.values()), dtype)
    )
    return tf.lookup.StaticHashTable(initializer, default_id, experimental_is_anonymous=True)


def trace_text_function(function: Callable[[tf.Tensor], Result]) -> Callable[[tf.Tensor], Result]:
    """Trace `function` of a batch of texts once, into a graph for any batch size and thread."""
    return tf.function(function, autograph=False).get_concrete_function(TEXT_BATCH_SPEC)
