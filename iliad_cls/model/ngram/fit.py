"""Fitting the views of the n-gram branch. `branch.py` describes the views."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.common.history import EpochRecord
from iliad_cls.model import vectorizer
from iliad_cls.model.ngram import svm
from iliad_cls.model.ngram.branch import NgramBranch, NgramFamily
from iliad_cls.model.ngram.matrix import (
    MatrixBlock,
    NgramFeatures,
    multiply_blocks,
    multiply_transposed,
)
from iliad_cls.model.ngram.settings import Settings
from iliad_cls.model.ngram.storage import COUNTING_VIEWS, MAX_HASH_BITS, NgramShape

_LONG_TEXT_CHARACTERS = 400  # Above this mean length, the defaults for long texts apply.
_MAX_WEIGHT_COUNT = 8_000_000  # Features times authors, per family and view; bounds model size.
_INTERCEPT_SCALING = 100.0  # Large, so that the intercept is hardly regularized.
_COST_FACTORS = {"tfidf": 1.0, "zscore": 3.0, "nbsvm": 1.2}  # Multiply `model.ngram.cost`.


def choose_shape_and_views(config: Settings, texts: np.ndarray) -> tuple[NgramShape, list[str]]:
    """Return the n-gram shape and view names, with null settings derived from `texts`."""
    character_count = sum(map(len, texts))
    has_long_texts = character_count > _LONG_TEXT_CHARACTERS * len(texts)
    corpus_bits = math.ceil(math.log2(character_count))
    # In a small corpus, or in Chinese, each character may add several distinct n-grams.
    hash_bits = min(max(corpus_bits + 1, min(corpus_bits + 3, 22), 20), MAX_HASH_BITS)
    if has_long_texts:
        default = NgramShape(characters=4, words=2, skips=0, bits=hash_bits)
        default_views = ["zscore"] if config.lean else ["tfidf", "zscore", "nbsvm", "bayes"]
    else:
        default = NgramShape(characters=5, words=3, skips=2, bits=hash_bits)
        default_views = ["nbsvm", "bayes"] if config.lean else ["tfidf", "nbsvm", "bayes"]
    shape = NgramShape(
        characters=default.characters if config.characters is None else config.characters,
        words=default.words if config.words is None else config.words,
        skips=default.skips if config.skips is None else config.skips,
        bits=hash_bits,
    )
    return shape, list(config.views or default_views)


def _compute_feature_scale(view: str, family: NgramFeatures, penalty: np.ndarray) -> np.ndarray:
    """Return the factor on each sublinear count in a counting view, shape [feature_count].

    `tfidf` ignores the concentration `penalty`, for corpora in which topic does identify authors.
    """
    if view == "tfidf":
        return family.idf
    return penalty / np.sqrt(vectorizer.apply_variance_floor(family.compute_variances()))


def _compute_log_count_ratios(counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Return ln((p / sum(p)) / (q / sum(q))), shape [feature_count, author_count].

    p is an author's column of `counts` and q the sum of the other columns, each plus `smoothing`
    (Wang and Manning 2012, equation 2).
    """
    other_counts = counts.sum(axis=1, keepdims=True) - counts + smoothing
    author_counts = counts + smoothing
    total_ratios = other_counts.sum(axis=0) / author_counts.sum(axis=0)
    return np.log(author_counts / other_counts * total_ratios)


class _FittedView(NamedTuple):
    """The linear model of one view."""

    weights: list[np.ndarray]  # for each family, float16 [feature_count, author_count]
    bias: np.ndarray  # [author_count]


@dataclass
class NgramFitter:
    """One fit of the n-gram branch.

    Attributes:
        count_matrices: For each family, CSR counts of shape [text_count, bucket_count].
        train_indices: The rows to fit on, shape [train_count].
        labels: Author indices, shape [train_count].
        sample_weights: Shape [train_count].
        work_ids: Shape [train_count], or None to disable the concentration penalty.
        author_count: Number of classes.
        config: The `model.ngram` settings.
        coefficients: Each SVM's dual coefficients by view, shape [text_count, author_count].
            Entries that are present serve as a warm start. `run` replaces them in place.
        epoch: Receives the learning curves.
    """

    count_matrices: list[Any]
    train_indices: np.ndarray
    labels: np.ndarray
    sample_weights: np.ndarray
    work_ids: np.ndarray | None
    author_count: int
    config: Settings
    coefficients: dict[str, np.ndarray] = field(default_factory=dict)
    epoch: EpochRecord = field(default_factory=lambda: EpochRecord("", 1, 0, {}))

    def run(self, shape: NgramShape, views: list[str]) -> NgramBranch:
        """Fit `views`. Weights are rounded to float16 here, so validation scores what is saved."""
        start_time = time.perf_counter()

        def select_features(count_matrix: Any) -> NgramFeatures:
            return NgramFeatures(
                count_matrix,
                self.train_indices,
                bits=shape.bits,
                min_text_count=self.config.min_texts,
                max_features=_MAX_WEIGHT_COUNT // self.author_count,
            )

        features = list(runtime.parallel_map(select_features, self.count_matrices))
        penalties = list(runtime.parallel_map(self._compute_penalty, features))
        fitted_views = {}
        scales_by_view = []
        for view in views:
            if view in COUNTING_VIEWS:
                scales = [
                    _compute_feature_scale(view, family, penalty)
                    for family, penalty in zip(features, penalties, strict=True)
                ]
                scales_by_view.append(scales)
                # The blocks are not bound to a name, so that only one view's are in memory.
                fitted_views[view] = self._fit_svm(
                    view, list(map(NgramFeatures.build_blocks, features, scales))
                )
        if len(fitted_views) < len(views):
            fitted_views |= self._fit_binary_views(features, penalties, views)
        families = [
            NgramFamily(
                buckets=family.buckets,
                scales=np.array([scales[index] for scales in scales_by_view], np.float32),
                weights=np.stack([fitted_views[view].weights[index] for view in views]),
            )
            for index, family in enumerate(features)
        ]
        bias = np.array([fitted_views[view].bias for view in views], np.float32)
        elapsed_seconds = time.perf_counter() - start_time
        self.epoch.scalars["train_lines_per_second"] = len(self.train_indices) / elapsed_seconds
        return NgramBranch(shape=shape, views=views, families=families, bias=bias)

    def _compute_penalty(self, family: NgramFeatures) -> np.ndarray:
        """Return the factor that shrinks n-grams concentrated in one work; [feature_count]."""
        if self.work_ids is None:
            return np.ones_like(family.idf)
        return vectorizer.compute_concentration_penalty(family.compute_concentration(self.work_ids))

    def _fit_binary_views(
        self, features: list[NgramFeatures], penalties: list[np.ndarray], views: list[str]
    ) -> dict[str, _FittedView]:
        """Fit `bayes`, and `nbsvm` if it is in `views`, on binary features."""
        family_blocks = [family.build_blocks(None) for family in features]
        one_hot_labels = np.eye(self.author_count, dtype=np.float32)[self.labels]
        family_sums = multiply_transposed(family_blocks, one_hot_labels)
        ratios = []
        for author_sums, family, penalty in zip(family_sums, features, penalties, strict=True):
            # Rows have unit norm, so this factor turns their sums into approximate counts.
            counts = author_sums * family.mean_row_size**0.5
            ratios.append(
                penalty[:, None] * _compute_log_count_ratios(counts, self.config.smoothing)
            )
        character_ratios, word_ratios = ratios
        # Character n-grams overlap too much for the independence assumption of naive Bayes.
        bayes_weights = [
            np.zeros_like(character_ratios, np.float16),
            word_ratios.astype(np.float16),
        ]
        fitted_views = {"bayes": _FittedView(bayes_weights, np.zeros(self.author_count))}
        if "nbsvm" in views:
            # Weighting each family by its row size gives every n-gram the same weight.
            row_sizes = np.array([family.mean_row_size for family in features])
            squared_scales = [
                family_ratios**2 * np.float32(fraction)
                for family_ratios, fraction in zip(ratios, row_sizes / row_sizes.sum(), strict=True)
            ]
            fitted_views["nbsvm"] = self._fit_svm("nbsvm", family_blocks, squared_scales)
        return fitted_views

    def _fit_svm(
        self,
        view: str,
        family_blocks: list[list[MatrixBlock]],
        squared_scales: list[np.ndarray] | None = None,
    ) -> _FittedView:
        """Fit one view's SVMs, and record their dual coefficients and learning curves.

        The features are centred implicitly, which keeps them sparse. Without centring, the
        component that all texts share slows convergence several times over.

        Args:
            view: The view's name.
            family_blocks: Each family's feature matrix, shape [train_count, feature_count].
            squared_scales: For each family, the square of a per-author factor on each feature,
                shape [feature_count, author_count].
        """

        def compute_primal_weights(coefficients: np.ndarray) -> list[np.ndarray]:
            weights = multiply_transposed(family_blocks, coefficients - coefficients.mean(axis=0))
            if squared_scales is not None:
                for family_weights, squared_scale in zip(weights, squared_scales, strict=True):
                    family_weights *= squared_scale
            return weights

        def compute_scores_and_bias(
            weights: list[np.ndarray], coefficients: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            scores = np.asfortranarray(multiply_blocks(family_blocks, weights))
            return scores, _INTERCEPT_SCALING * coefficients.mean(axis=0) - scores.mean(axis=0)

        def apply_kernel(coefficients: np.ndarray) -> np.ndarray:
            weights = compute_primal_weights(coefficients)
            scores, bias = compute_scores_and_bias(weights, coefficients)
            return scores + bias

        initial_coefficients = None
        iteration_count = self.config.iterations
        if view in self.coefficients:
            initial_coefficients = self.coefficients[view][self.train_indices]
            iteration_count = math.ceil(iteration_count / 2)
        solution = svm.solve_svm(
            apply_kernel,
            labels=self.labels,
            author_count=self.author_count,
            costs=self.sample_weights * self.config.cost * _COST_FACTORS[view],
            iteration_count=iteration_count,
            initial_coefficients=initial_coefficients,
        )
        self._record_solution(view, solution)
        weights = compute_primal_weights(solution.coefficients)
        _, bias = compute_scores_and_bias(weights, solution.coefficients)
        return _FittedView([family_weights.astype(np.float16) for family_weights in weights], bias)

    def _record_solution(self, view: str, solution: svm.Solution) -> None:
        """Store the dual coefficients for a warm start, and the learning curves in `epoch`."""
        text_count = self.count_matrices[0].shape[0]
        self.coefficients[view] = np.zeros((text_count, self.author_count), np.float32)
        self.coefficients[view][self.train_indices] = solution.coefficients
        self.epoch.steps[f"{view}_train_loss"] = list(enumerate(solution.losses, 1))
        self.epoch.steps[f"{view}_train_accuracy"] = list(enumerate(solution.accuracies, 1))
        self.epoch.scalars["train_loss"] = solution.losses[-1]
        self.epoch.scalars["train_accuracy"] = solution.accuracies[-1]
