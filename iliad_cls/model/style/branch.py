"""Inference and serialization of the style branch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.data.text import views
from iliad_cls.data.text.array_ops import Array, ArrayOps, SparseCounts
from iliad_cls.data.text.count_cache import CountCache
from iliad_cls.data.text.tokenizer import TokenizedBatch
from iliad_cls.model.base import Branch, LoadContext, SerializedBranch
from iliad_cls.model.style.settings import VIEWS
from iliad_cls.model.vectorizer import NgramScaler


class Regression(NamedTuple):
    """The fitted ridge regression of one view."""

    scaler: NgramScaler
    weights: np.ndarray  # [ngram_count, author_count], rounded to float16
    bias: np.ndarray  # [author_count]

    def __call__(self, ops: ArrayOps, counts: SparseCounts, text_count: Array) -> Array:
        """Return the logits for the n-gram `counts`, shape [text_count, author_count]."""
        scaled = self.scaler.scale_counts(ops, counts, text_count)
        vectors = self.scaler.normalize_rows(ops, scaled, text_count)
        return self.scaler.apply_weights(ops, vectors, text_count, self.weights) + self.bias


@dataclass
class StyleBranch(Branch):
    """One ridge regression per view."""

    common_word_hashes: np.ndarray
    uses_names: bool
    uses_punctuation: bool
    regressions: dict[str, Regression]
    masks_only_ascii: bool = False  # in the `distorted` view, as format 2 did
    count_cache: CountCache | None = None  # in cross-validation, of the corpus

    def __post_init__(self) -> None:
        self.views = {view: VIEWS[view].prior_weight for view in self.regressions}

    def compute_logits(self, batch: TokenizedBatch) -> Array:
        ranked = views.RankedTokenBatch(batch, self.common_word_hashes, self.count_cache)
        tokens = ranked.mask_names_and_punctuation(self.uses_names, self.uses_punctuation)
        logits = []
        for view, regression in self.regressions.items():
            ngram_view = VIEWS[view].ngram_view
            if self.masks_only_ascii and ngram_view == "distorted":
                ngram_view = "distorted_ascii"
            counts = views.count_view_ngrams(tokens, ngram_view)
            logits.append(regression(batch.ops, counts, batch.text_count))
        return batch.ops.stack(logits, 1)

    def serialize_state(self) -> SerializedBranch:
        arrays = {"common": self.common_word_hashes}
        for view, regression in self.regressions.items():
            arrays[f"{view}/buckets"] = regression.scaler.buckets
            arrays[f"{view}/scale"] = regression.scaler.scale
            arrays[f"{view}/centre"] = regression.scaler.centre
            arrays[f"{view}/weights"] = regression.weights.astype(np.float16)
            arrays[f"{view}/bias"] = regression.bias.astype(np.float16)
        options = {"names": self.uses_names, "punctuation": self.uses_punctuation}
        return SerializedBranch({"kind": "style", "views": list(self.views), **options}, arrays)


def restore_branch(
    description: dict[str, Any], arrays: dict[str, Any], context: LoadContext
) -> Branch:
    """Invert `StyleBranch.serialize_state`."""
    regressions = {
        view: Regression(
            scaler=NgramScaler(
                buckets=arrays[f"{view}/buckets"],
                scale=arrays[f"{view}/scale"],
                centre=arrays[f"{view}/centre"],
            ),
            weights=arrays[f"{view}/weights"].astype(np.float32),
            bias=arrays[f"{view}/bias"].astype(np.float32),
        )
        for view in description["views"]
    }
    return StyleBranch(
        common_word_hashes=arrays["common"],
        uses_names=description["names"],
        uses_punctuation=description["punctuation"],
        regressions=regressions,
        masks_only_ascii=description.get("masks_only_ascii", False),
    )
