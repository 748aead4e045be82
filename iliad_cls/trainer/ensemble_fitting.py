"""Fitting the stacked ensemble and its calibration on held-out scores."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from iliad_cls.data.corpus.splitting import Split
from iliad_cls.model.ensemble import (
    LENGTH_KNOTS,
    CalibratedEnsemble,
    ViewSpec,
    compute_knot_weights,
)
from iliad_cls.trainer import calibration
from iliad_cls.trainer.held_out import HeldOutScores, concatenate_held_out

# Upper bound on text_count * author_count in one fit, which bounds its time and memory.
_MAX_LOGIT_COUNT = 1_500_000


@dataclass
class EnsembleFitter:
    """Fits `CalibratedEnsemble`s.

    With `is_balanced`, all authors have the same total weight; without, `author_weights` apply.
    """

    split: Split
    views: list[ViewSpec]
    branch_priority: list[str]  # the order of forward selection
    required_branches: list[str] = field(default_factory=list)  # always given a positive weight
    author_weights: np.ndarray | None = None  # of an example by each author, [author_count]

    @property
    def view_branch_names(self) -> list[str]:
        """The name of the branch of each view."""
        return [view.branch_name for view in self.views]

    def get_named_weights(self, ensemble: CalibratedEnsemble) -> dict[str, dict[str, float]]:
        """Return the weights of `ensemble` by branch name and view name."""
        named_weights: dict[str, dict[str, float]] = {}
        for view, weight in zip(self.views, ensemble.weights, strict=True):
            named_weights.setdefault(view.branch_name, {})[view.name] = weight
        return named_weights

    def _draw_weighted_sample(
        self, held_out: HeldOutScores, is_balanced: bool, is_pooled: bool = False
    ) -> tuple[HeldOutScores, np.ndarray]:
        """Subsample `held_out`, and return it with weights that sum to its effective sample size.

        Works and pooled spans are correlated, so the size of each group of them is capped.
        """
        corpus = self.split.corpus
        text_count = len(held_out.example_indices)
        stride = 1 + text_count * len(corpus.authors) // _MAX_LOGIT_COUNT
        sample = held_out.select_rows(np.arange(0, text_count, stride))
        group_sizes = np.bincount(self.split.group_ids[sample.example_indices])
        if is_pooled or corpus.has_works:
            group_sizes = np.minimum(group_sizes, calibration.MAX_OBSERVATIONS_PER_WORK)
        if is_balanced:
            weights = self.split.compute_sample_weights(sample.example_indices)
        elif self.author_weights is not None:
            weights = self.author_weights[corpus.labels[sample.example_indices]]
        else:
            weights = np.ones(len(sample.example_indices))
        return sample, weights * group_sizes.sum() / weights.sum()

    def fit_weights(
        self, held_out: HeldOutScores, is_balanced: bool, branch_name: str | None = None
    ) -> CalibratedEnsemble:
        """Fit the view weights and bias of all branches, or only of `branch_name`. Scales are 1."""
        sample, weights = self._draw_weighted_sample(held_out, is_balanced)
        labels = self.split.corpus.labels[sample.example_indices]
        view_weights, bias = calibration.fit_view_weights(
            calibration.CalibrationSample(sample.scores.logits, labels, weights),
            view_branch_names=self.view_branch_names,
            prior_weights=[view.prior_weight for view in self.views],
            candidate_branches=[branch_name] if branch_name else self.branch_priority,
            required_branches=self.required_branches,
            is_balanced=is_balanced,
        )
        return CalibratedEnsemble(view_weights.tolist(), bias.tolist(), [1.0] * len(LENGTH_KNOTS))

    def fit_calibrated_ensemble(
        self,
        examples: HeldOutScores,
        *,
        fragments: HeldOutScores,
        pooled_spans: list[HeldOutScores],
        is_balanced: bool,
    ) -> CalibratedEnsemble:
        """Fit the weights on `examples`, then the inverse temperatures on texts of all lengths.

        Args:
            examples: Scores of texts of the training length.
            fragments: Scores of shorter texts. May be empty.
            pooled_spans: Scores of longer texts.
            is_balanced: Whether all authors get the same total weight.
        """
        ensemble = self.fit_weights(examples, is_balanced)
        samples = [self._draw_weighted_sample(examples, is_balanced)]
        if len(fragments.example_indices):
            samples.append(self._draw_weighted_sample(fragments, is_balanced))
        for spans in pooled_spans:
            samples.append(self._draw_weighted_sample(spans, is_balanced, is_pooled=True))
        combined = concatenate_held_out([sample for sample, _ in samples])
        scales = calibration.fit_length_scales(
            ensemble.compute_logits(combined.scores),
            knot_weights=compute_knot_weights(combined.scores.token_counts),
            labels=self.split.corpus.labels[combined.example_indices],
            weights=np.concatenate([weights for _, weights in samples]),
        )
        return dataclasses.replace(ensemble, scales=scales.tolist())

    def _assign_folds(self, held_out: HeldOutScores) -> np.ndarray:
        """Return each text's fold. A single validation set is halved by alternating its groups."""
        if self.split.fold_count > 1:
            return self.split.assignments[held_out.example_indices]
        group_ids = self.split.group_ids[held_out.example_indices]
        _, group_ranks = np.unique(group_ids, return_inverse=True)
        return group_ranks % 2

    def predict_out_of_fold(
        self, held_out: HeldOutScores, targets: list[HeldOutScores], branch_name: str | None = None
    ) -> list[np.ndarray]:
        """Predict each fold with an ensemble fitted on the other folds, to avoid optimistic bias.

        Args:
            held_out: The scores on which the ensembles are fitted.
            targets: Sets of texts to predict, from the same groups as `held_out`.
            branch_name: If given, only this branch is used.

        Returns:
            For each of `targets`, probabilities of shape [text_count, author_count].
        """
        corpus = self.split.corpus
        group_ids = self.split.group_ids
        results = [np.zeros((len(part.example_indices), len(corpus.authors))) for part in targets]
        folds = self._assign_folds(held_out)
        fold_by_group = np.zeros(group_ids.max() + 1, np.int64)
        fold_by_group[group_ids[held_out.example_indices]] = folds
        for fold in np.unique(folds):
            # A single group leaves no other fold to fit on.
            training_scores = held_out.select_rows(folds != fold) if folds.any() else held_out
            ensemble = self.fit_weights(training_scores, corpus.has_works, branch_name)
            for probabilities, target in zip(results, targets, strict=True):
                mask = fold_by_group[group_ids[target.example_indices]] == fold
                probabilities[mask] = ensemble.compute_probabilities(
                    target.scores.select_rows(mask)
                )
        return results
