"""The n-gram branch at inference time: linear models over hashed n-grams.

Each view weights the same counts differently. `tfidf` and `zscore` are SVMs on sublinear counts,
scaled by inverse document frequency or by inverse standard deviation. `nbsvm` is an SVM on binary
features scaled by each author's naive Bayes log-count ratio, and `bayes` uses those ratios alone
(Wang and Manning 2012, "Baselines and Bigrams").
"""

from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.data.text import ngrams
from iliad_cls.data.text.array_ops import Array, ArrayOps, SparseCounts
from iliad_cls.data.text.tokenizer import TokenizedBatch
from iliad_cls.model.base import Branch, LoadContext, SerializedBranch, WordHasher
from iliad_cls.model.ngram.storage import (
    COUNTING_VIEWS,
    FAMILIES,
    PRIOR_VIEW_WEIGHTS,
    NgramShape,
    deserialize_shape,
    serialize_shape,
)


class NgramFamily(NamedTuple):
    """The fitted parameters for the character n-grams, or for the word n-grams."""

    buckets: np.ndarray  # [feature_count] hash bucket of each feature
    scales: np.ndarray  # [counting_view_count, feature_count]
    weights: np.ndarray  # [view_count, feature_count, author_count]


def count_ngram_families(
    batch: TokenizedBatch, shape: NgramShape, word_hasher: WordHasher | None = None
) -> tuple[SparseCounts, SparseCounts]:
    """Count the character n-grams and the word n-grams of `batch`.

    Args:
        batch: The tokenized texts.
        shape: The n-gram lengths and the hash width.
        word_hasher: Replaces `batch.token_hashes`, for models saved in format 1.

    Returns:
        Character counts and word counts, each of shape [text_count, 2**shape.bits].
    """
    token_hashes = word_hasher(batch) if word_hasher else batch.token_hashes
    character_counts = ngrams.count_ngrams(
        batch.ops,
        units=batch.code_points,
        splits=batch.character_splits,
        max_length=shape.characters,
        hash_bits=shape.bits,
    )
    word_counts = ngrams.count_ngrams(
        batch.ops,
        units=token_hashes,
        splits=batch.token_splits,
        max_length=shape.words,
        hash_bits=shape.bits,
        max_skip=shape.skips,
    )
    return character_counts, word_counts


def apply_sublinear_scaling(ops: ArrayOps, counts: Array) -> Array:
    """Return 1 + ln(counts) as float32, for positive `counts`."""
    return 1 + ops.log(ops.cast_array(counts, "float32"))


def normalize_rows(
    ops: ArrayOps, counts: SparseCounts, text_count: Array, scale: np.ndarray | None
) -> SparseCounts:
    """Convert counts [text_count, feature_count] to feature rows of unit L2 norm.

    Args:
        ops: The array backend.
        counts: Counts of the known n-grams.
        text_count: Number of rows.
        scale: Factor on each sublinear count, shape [feature_count]; None for binary features.
    """
    if scale is None:
        values = ops.cast_array(counts.values > 0, "float32")
    else:
        values = apply_sublinear_scaling(ops, counts.values) * ops.take_rows(scale, counts.columns)
    norms = ops.sqrt(ops.sum_rows(values * values, counts.rows, text_count))
    return counts._replace(values=values / ops.take_rows(norms, counts.rows))


class _ViewGroup(NamedTuple):
    """Views that share a feature matrix, so that one matrix product scores them all."""

    view_indices: list[int]
    scale: np.ndarray | None  # as in `normalize_rows`
    weights: np.ndarray  # [feature_count, len(view_indices) * author_count]


def _group_views(family: NgramFamily, views: list[str]) -> list[_ViewGroup]:
    """Return one group for each counting view, then one for all views on binary features."""

    def build_group(view_indices: list[int], scale: np.ndarray | None) -> _ViewGroup:
        weights = np.hstack(list(family.weights[view_indices]), dtype=np.float32)
        return _ViewGroup(view_indices, scale, weights)

    counting_indices = [index for index, view in enumerate(views) if view in COUNTING_VIEWS]
    binary_indices = [index for index, view in enumerate(views) if view not in COUNTING_VIEWS]
    groups = [
        build_group([index], scale)
        for index, scale in zip(counting_indices, family.scales.astype(np.float32), strict=True)
    ]
    if binary_indices:
        groups.append(build_group(binary_indices, None))
    return groups


class NgramBranch(Branch):
    """Fitted linear models over character and word n-grams, one for each view.

    Args:
        shape: The n-gram lengths and the hash width.
        views: View names, in the order of the first axis of the weights.
        families: Parameters, in the order of `FAMILIES`.
        bias: Shape [view_count, author_count].
        word_hasher: See `count_ngram_families`.
    """

    def __init__(
        self,
        shape: NgramShape,
        views: list[str],
        families: list[NgramFamily],
        bias: np.ndarray,
        word_hasher: WordHasher | None = None,
    ) -> None:
        self.shape = shape
        self.families = families
        self.bias = bias
        self.views = {view: PRIOR_VIEW_WEIGHTS[view] for view in views}
        self._word_hasher = word_hasher
        self._column_tables = [
            ngrams.build_column_table(family.buckets, shape.bits) for family in families
        ]
        self._view_groups = [_group_views(family, views) for family in families]

    def compute_logits(self, batch: TokenizedBatch) -> Array:
        """Return the decision values, shape [text_count, view_count, author_count]."""
        ops = batch.ops
        author_count = self.bias.shape[1]
        logits = list(self.bias.astype(np.float32))
        family_counts = count_ngram_families(batch, self.shape, self._word_hasher)
        for counts, column_table, groups in zip(
            family_counts, self._column_tables, self._view_groups, strict=True
        ):
            known_counts = ngrams.select_known_ngrams(ops, counts, column_table)
            for group in groups:
                features = normalize_rows(
                    ops, known_counts, text_count=batch.text_count, scale=group.scale
                )
                scores = ops.sparse_matmul(features, batch.text_count, group.weights)
                for position, view_index in enumerate(group.view_indices):
                    start = position * author_count
                    view_scores = scores[:, start : start + author_count]
                    logits[view_index] = view_scores + logits[view_index]
        return ops.stack(logits, 1)

    def serialize_state(self) -> SerializedBranch:
        """Return the branch's entry in `model.json`, and its arrays."""
        arrays = {}
        for name, family in zip(FAMILIES, self.families, strict=True):
            arrays[f"{name}/buckets"] = family.buckets
            arrays[f"{name}/scales"] = family.scales
            arrays[f"{name}/weights"] = family.weights
        arrays["bias"] = self.bias
        description = {
            "kind": "ngram",
            "shape": serialize_shape(self.shape),
            "views": list(self.views),
        }
        return SerializedBranch(description, arrays)


def restore_branch(
    description: dict[str, Any], arrays: dict[str, Any], context: LoadContext
) -> Branch:
    """Invert `NgramBranch.serialize_state`, given a validated `description` and `arrays`."""
    families = [
        NgramFamily(
            buckets=arrays[f"{name}/buckets"],
            scales=arrays[f"{name}/scales"],
            weights=arrays[f"{name}/weights"],
        )
        for name in FAMILIES
    ]
    if context.word_hasher:  # Format 1 hashed words with a TensorFlow operation.
        runtime.import_tensorflow()
    return NgramBranch(
        shape=deserialize_shape(description["shape"]),
        views=description["views"],
        families=families,
        bias=arrays["bias"],
        word_hasher=context.word_hasher,
    )
