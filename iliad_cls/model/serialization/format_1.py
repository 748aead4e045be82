"""Everything that loading a model of format version 1 needs beyond the current format.

Such a model has no open-set scorer and no training metadata. It stores word counts in `profile/`
arrays, keeps branches that have zero weight, and hashes words with FarmHash.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from iliad_cls.data.text import characters
from iliad_cls.data.text.array_ops import NUMPY_OPS, Array
from iliad_cls.data.text.tokenizer import TokenizedBatch
from iliad_cls.model.base import Shape, Shapes
from iliad_cls.model.ensemble import Calibration
from iliad_cls.model.word_statistics import WordStatistics

FORMAT_VERSION = 1

_UNUSED_ARRAY_KEYS = ("profile/burstiness", "profile/lengths", "profile/centres", "profile/spreads")
_MAX_COMMON_WORD_COUNT = 300
_FARM_HASH_BUCKET_COUNT = 2**62


def get_profile_shapes(
    stored_shapes: Shapes, vocabularies: Mapping[str, list[str]], author_count: int
) -> dict[str, Shape]:
    """Return the expected shapes of the `profile/` arrays, which `words/counts` later replaced.

    Args:
        stored_shapes: Shape of each array in `weights.npz`. Unused arrays may have any shape.
        vocabularies: The contents of `vocabulary.json`.
        author_count: Number of authors in the model.
    """
    expected_shapes = {key: stored_shapes[key] for key in _UNUSED_ARRAY_KEYS}
    expected_shapes["profile/counts"] = (author_count, len(vocabularies["profile"]))
    return expected_shapes


def convert_word_profile(
    vocabularies: Mapping[str, list[str]], arrays: Mapping[str, np.ndarray]
) -> WordStatistics:
    """Convert the stored word profile to the current word statistics.

    The common words are the first alphabetic words that every author uses.

    Args:
        vocabularies: The contents of `vocabulary.json`. The first word of `profile` is blank.
        arrays: The contents of `weights.npz`. `profile/counts` has shape
            [author_count, word_count].
    """
    profile_words = vocabularies["profile"]
    word_counts = arrays["profile/counts"]
    is_used_by_all_authors = word_counts.min(axis=0) > 0
    shared_indices = [
        index
        for index, word in enumerate(profile_words)
        if word.isalpha() and is_used_by_all_authors[index]
    ]
    common_indices = shared_indices[:_MAX_COMMON_WORD_COUNT]
    common_words = [profile_words[index] for index in common_indices]
    common_counts = word_counts[:, common_indices]
    other_counts = word_counts.sum(axis=1) - common_counts.sum(axis=1)
    return WordStatistics(
        known_words=list(dict.fromkeys([*common_words, *profile_words[1:]])),
        counts=np.column_stack([common_counts, other_counts]),
    )


def select_weighted_branches(
    calibration: Calibration, view_branch_names: Sequence[str]
) -> tuple[list[str], Calibration]:
    """Drop the branches that have zero weight, which later formats do not save.

    Args:
        calibration: The stored calibration, with a weight for each view of each stored branch.
        view_branch_names: Name of the branch of each view.

    Returns:
        The names of the branches to load, and the calibration restricted to their views.
    """
    return calibration.drop_zero_weight_branches(view_branch_names)


def compute_word_hashes(batch: TokenizedBatch) -> Array:
    """Hash each token of `batch` with TensorFlow's FarmHash, for the word n-grams.

    Returns:
        The 62-bit hash of each token, shape [token_count], in the array type of `batch.ops`.
    """
    import tensorflow as tf

    from iliad_cls.data.text import tensor_ops

    if batch.ops is NUMPY_OPS:
        tokens = tf.constant(batch.get_token_strings(), tf.string)
        return tf.strings.to_hash_bucket_fast(tokens, _FARM_HASH_BUCKET_COUNT).numpy()
    tokens = tensor_ops.split_tokens(batch.texts, characters.FORMAT_1_RULES).values
    return tf.strings.to_hash_bucket_fast(tokens, _FARM_HASH_BUCKET_COUNT)
