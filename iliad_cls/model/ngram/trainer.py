"""The trainer of the n-gram branch."""

import dataclasses
from typing import Any

import numpy as np

from iliad_cls.model.base import Branch, BranchTrainer, TrainingContext
from iliad_cls.model.ngram.fit import NgramFitter, choose_shape_and_views
from iliad_cls.model.ngram.matrix import count_corpus


class Trainer(BranchTrainer):
    """Fits the n-gram branch on each fold, and warm-starts a refit where that leaks nothing."""

    def __init__(self, name: str, settings: Any, context: TrainingContext) -> None:
        super().__init__(name, settings, context)
        self._dual_coefficients: dict[str, np.ndarray] = {}

    def fit(self, train_indices: np.ndarray, validation_indices: np.ndarray, stage: str) -> Branch:
        """Fit on the examples at `train_indices`.

        Args:
            train_indices: Corpus indices of the training examples.
            validation_indices: Corpus indices of the held-out examples; empty for a refit.
            stage: Suffix of the branch's name in the training log.
        """
        split = self.split
        corpus = split.corpus
        texts = corpus.texts[split.train_validation_indices]
        shape, views = choose_shape_and_views(self.settings, texts)
        # Only a refit may warm-start: an earlier solution has seen other folds' validation texts.
        if split.fold_count > 1 or len(validation_indices):
            self._dual_coefficients.clear()
        count_matrices = self.context.data.ngram_count_cache.get_or_compute(
            shape, lambda: count_corpus(texts, shape)
        )
        fitter = NgramFitter(
            count_matrices=count_matrices,
            train_indices=np.searchsorted(split.train_validation_indices, train_indices),
            labels=corpus.labels[train_indices],
            sample_weights=split.compute_sample_weights(train_indices),
            work_ids=corpus.work_ids[train_indices]
            if split.has_multiple_works_per_author
            else None,
            author_count=len(corpus.authors),
            config=self.settings,
            coefficients=self._dual_coefficients,
        )
        branch = fitter.run(shape, views)
        epoch = dataclasses.replace(fitter.epoch, name=self.name + stage)
        self.context.callback.on_epoch(epoch, {})
        return branch
