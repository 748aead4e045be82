"""The ids that a network reads for each token: its own, and those of its sub-word features."""

import tensorflow as tf

from iliad_cls.data.encoder import Encoder
from iliad_cls.data.encoder_spec import count_embedding_rows


def _extract_subword_features(tokens: tf.Tensor) -> tf.Tensor:
    """Map `tokens` [token_count] to strings [token_count, SUBWORD_FEATURE_COUNT]."""
    lower = tf.strings.lower(tokens, encoding="utf-8")
    shape = tokens
    for pattern, symbol in ((r"\p{Lu}", "X"), (r"\p{Ll}", "x"), (r"\p{Lo}", "o"), (r"\pN", "9")):
        shape = tf.strings.regex_replace(shape, pattern, symbol)
    padded = "^^^" + lower
    return tf.stack(
        [
            "lower " + lower,
            "prefix " + tf.strings.substr(lower, 0, 3, "UTF8_CHAR"),
            "suffix " + tf.strings.substr(padded, -3, 3, "UTF8_CHAR"),
            "ending " + tf.strings.substr(padded, -2, 2, "UTF8_CHAR"),
            "shape " + tf.strings.substr(shape, 0, 12, "UTF8_CHAR"),
        ],
        axis=1,
    )


def compute_feature_ids(
    token_ids: tf.Tensor, tokens: tf.Tensor, *, vocabulary_size: int, subwords: bool
) -> tf.Tensor:
    """Map `token_ids` and their strings, each [token_count], to ids [token_count, feature_count].

    Column 0 is the token id; id 0 is remapped to the vocabulary size, since 0 is padding. With
    `subwords`, further columns hash the lowercase form, prefix, suffixes and word shape.
    """
    columns = tf.where(token_ids > 0, token_ids, vocabulary_size)[:, None]
    if not subwords:
        return columns
    distinct_tokens, token_indices = tf.unique(tokens)
    first_bucket_id = vocabulary_size + 1
    bucket_count = count_embedding_rows(vocabulary_size, subwords) - first_bucket_id
    buckets = tf.strings.to_hash_bucket_fast(
        _extract_subword_features(distinct_tokens), bucket_count
    )
    feature_ids = tf.cast(buckets + first_bucket_id, tf.int32)
    return tf.concat([columns, tf.gather(feature_ids, token_indices)], axis=1)


def token_features(encoder: Encoder, texts: tf.Tensor, subwords: bool) -> tf.RaggedTensor:
    """Encode `texts` [text_count] as ids [text_count, (token_count), feature_count]."""
    ids, tokens = encoder.tokenize_with_ids(texts)
    return ids.with_values(
        compute_feature_ids(
            ids.values, tokens, vocabulary_size=len(encoder.tokens), subwords=subwords
        )
    )
