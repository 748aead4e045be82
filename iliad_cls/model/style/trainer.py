"""Training of the style branch."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.common.history import EpochRecord
from iliad_cls.data.corpus.examples import factorize_keys, group_indices
from iliad_cls.data.text import ngrams, views
from iliad_cls.data.text.array_ops import NUMPY_OPS
from iliad_cls.data.text.tokenizer import TokenizedBatch
from iliad_cls.model import ridge, vectorizer
from iliad_cls.model.base import Branch, BranchTrainer
from iliad_cls.model.style.branch import Regression, StyleBranch
from iliad_cls.model.style.settings import DEFAULT_VIEWS, VIEWS
from iliad_cls.trainer.shared_counts import get_count_cache

# The Gram matrix is quadratic in its rows, and the solve is cubic.
_MAX_GRAM_ROWS = 2_500
# A fold needs only enough passages to fit the view weights: the largest of these three.
_MIN_FOLD_PASSAGES = 500
_MIN_FOLD_FRACTION = 0.4
_MIN_FOLD_PASSAGES_PER_WORK = 2
_MIN_PASSAGES_PER_AUTHOR = 20
# Budget for passage_count * feature_count. With many passages, rarer n-grams add no accuracy.
_MATRIX_SIZE_BUDGET = 10_000_000
_MIN_FEATURE_COUNT = 8_000
# Only many works can show that topic generalizes, which justifies more topical features.
_LARGE_CORPUS_WORK_COUNT = 200
_TOPICAL_FEATURE_FACTOR = 3
# Upper bound on feature_count * author_count in one view.
_MAX_WEIGHT_COUNT = 4_000_000


class _CountedSample(NamedTuple):
    """The n-gram counts that all folds share."""

    indices: np.ndarray  # sorted corpus indices, one per matrix row
    common_word_hashes: np.ndarray
    matrices: dict[str, Any]  # by n-gram view: the count matrix, and the bucket of each column


def _assign_gram_rows(labels: np.ndarray) -> np.ndarray:
    """Return the Gram matrix row of each passage, shape [passage_count].

    Above `_MAX_GRAM_ROWS` passages, consecutive passages by one author share a row.
    """
    passages_per_row = math.ceil(len(labels) / _MAX_GRAM_ROWS)
    row_within_author = np.zeros(len(labels), np.int64)
    for passage_indices in group_indices(labels):
        row_within_author[passage_indices] = np.arange(len(passage_indices)) // passages_per_row
    return factorize_keys(zip(labels.tolist(), row_within_author.tolist(), strict=True))


def _round_to_float16(values: np.ndarray) -> np.ndarray:
    """Round to the stored precision, so that the saved model is the one that was validated."""
    return values.astype(np.float16).astype(np.float32)


class Trainer(BranchTrainer):
    """Fits one ridge regression per view."""

    @property
    def _has_many_works(self) -> bool:
        return self.context.data.corpus_size.work_count >= _LARGE_CORPUS_WORK_COUNT

    def _select_view_names(self) -> list[str]:
        if self.settings.commonest_words:
            return ["frequent"]
        if self.settings.views:
            return list(self.settings.views)
        return [*DEFAULT_VIEWS, "subject_characters"] if self._has_many_works else DEFAULT_VIEWS

    def _count_ngrams(self, view_names: list[str]) -> _CountedSample:
        """Draw a balanced sample of the training and validation examples, and count its n-grams."""
        settings = self.settings
        corpus = self.split.corpus
        sample_size = max(settings.passages, _MIN_PASSAGES_PER_AUTHOR * len(corpus.authors))
        indices = self.split.draw_balanced_sample(self.split.train_validation_indices, sample_size)
        texts = corpus.texts[indices]
        common_words = views.find_common_words(
            texts, corpus.contribution_ids[indices], settings.names
        )
        count_cache = get_count_cache(self.context.data)

        def rank_tokens(batch: TokenizedBatch) -> views.RankedTokenBatch:
            ranked = views.RankedTokenBatch(batch, common_words, count_cache)
            return ranked.mask_names_and_punctuation(settings.names, settings.punctuation)

        ngram_views = list(dict.fromkeys(VIEWS[name].ngram_view for name in view_names))
        matrices = views.build_count_matrices(texts, ngram_views, rank_tokens)
        pruned = runtime.parallel_map(
            lambda matrix: ngrams.drop_rare_columns(matrix, views.HASH_BITS), matrices.values()
        )
        return _CountedSample(indices, common_words, dict(zip(matrices, pruned, strict=True)))

    def _subsample_fold(self, indices: np.ndarray, sample_size: int) -> np.ndarray:
        """Return a balanced subset of a fold's training `indices`, to speed up cross-validation."""
        corpus = self.split.corpus
        passage_count = max(
            _MIN_FOLD_PASSAGES,
            int(_MIN_FOLD_FRACTION * sample_size),
            _MIN_FOLD_PASSAGES_PER_WORK * len(np.unique(corpus.contribution_ids[indices])),
            _MIN_PASSAGES_PER_AUTHOR * len(corpus.authors),
        )
        return self.split.draw_balanced_sample(indices, passage_count)

    def _get_max_features(self, view_name: str, sample_size: int) -> int:
        if self.settings.commonest_words:
            return self.settings.commonest_words
        if VIEWS[view_name].is_topical and self._has_many_works:
            max_features = _TOPICAL_FEATURE_FACTOR * self.settings.features
        else:
            budget = max(_MATRIX_SIZE_BUDGET // sample_size, _MIN_FEATURE_COUNT)
            max_features = min(self.settings.features, budget)
        return min(max_features, _MAX_WEIGHT_COUNT // len(self.split.corpus.authors))

    def _fit_views(
        self, view_names: list[str], sample: _CountedSample, indices: np.ndarray
    ) -> dict[str, Regression]:
        """Fit the views in parallel on the corpus examples `indices`, a subset of `sample`."""
        corpus = self.split.corpus
        matrix_rows = np.searchsorted(sample.indices, indices)
        labels = corpus.labels[indices]
        work_ids = None
        if self.split.has_multiple_works_per_author:
            _, work_ids = np.unique(corpus.work_ids[indices], return_inverse=True)
        gram_rows = _assign_gram_rows(labels)
        row_weights = np.bincount(gram_rows, self.split.compute_sample_weights(indices))
        _, first_passages = np.unique(gram_rows, return_index=True)
        targets = ridge.build_ridge_targets(labels[first_passages], len(corpus.authors))

        def fit_view(name: str) -> Regression:
            matrix, buckets = sample.matrices[VIEWS[name].ngram_view]
            scaler, features = vectorizer.fit_ngram_scaler(
                matrix[matrix_rows],
                max_features=self._get_max_features(name, len(sample.indices)),
                tfidf=VIEWS[name].is_topical,
                works=work_ids,
            )
            vectors = scaler.normalize_rows(NUMPY_OPS, features, len(indices))
            kernel = ridge.LinearKernel(scaler, vectors, gram_rows)
            system = ridge.build_ridge_system(
                kernel.compute_gram_matrix(), row_weights, self.settings.ridge
            )
            coefficients = np.linalg.solve(system, targets)
            return Regression(
                # The scaler was fitted on columns of the pruned matrix; map them to hash buckets.
                scaler=replace(scaler, buckets=buckets[scaler.buckets]),
                weights=_round_to_float16(kernel.compute_primal_weights(coefficients)),
                bias=_round_to_float16(coefficients.sum(axis=0)),
            )

        return dict(zip(view_names, runtime.parallel_map(fit_view, view_names), strict=True))

    def fit(self, train_indices: np.ndarray, validation_indices: np.ndarray, stage: str) -> Branch:
        start_time = time.perf_counter()
        settings = self.settings
        view_names = self._select_view_names()
        cache_key = (view_names, settings.names, settings.punctuation, settings.passages)
        sample = self.context.data.ngram_count_cache.get_or_compute(
            cache_key, lambda: self._count_ngrams(view_names)
        )
        example_count = len(self.split.train_validation_indices)
        if len(sample.indices) < example_count and not stage:
            self.context.callback.on_message(
                f"{self.name} trains on {len(sample.indices):,} of {example_count:,} examples, "
                "sampled evenly from authors and works (model.style.passages)."
            )
        indices = np.intersect1d(sample.indices, train_indices)
        if len(validation_indices) and self.split.corpus.has_works:
            indices = self._subsample_fold(indices, len(sample.indices))
        regressions = self._fit_views(view_names, sample, indices)
        scalars = {"train_lines_per_second": len(indices) / (time.perf_counter() - start_time)}
        self.context.callback.on_epoch(EpochRecord(self.name + stage, 1, 0, scalars), {})
        return StyleBranch(
            common_word_hashes=sample.common_word_hashes,
            uses_names=settings.names,
            uses_punctuation=settings.punctuation,
            regressions=regressions,
            count_cache=get_count_cache(self.context.data) if len(validation_indices) else None,
        )
