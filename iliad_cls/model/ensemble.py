"""The stacked ensemble: runs the branches and converts their logits to probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.data.text.array_ops import NUMPY_OPS, Array, ArrayOps
from iliad_cls.data.text.characters import CURRENT_RULES, TokenizerRules
from iliad_cls.data.text.tokenizer import TokenizedBatch, batch_texts, tokenize_texts
from iliad_cls.model.base import Branch, is_integer_in_range, require_valid

_KNOT_RATIO = 4.0
# Text lengths, in tokens, at which an inverse temperature is stored: 4, 16, ... 16,384.
LENGTH_KNOTS = _KNOT_RATIO ** np.arange(1, 8)
# Bounds on stored values, far above any that training yields.
_MAX_COEFFICIENT = 1e12
_MAX_WINDOW_WORD_COUNT = 10**4
_MAX_LINE_WORD_COUNT = 10**8


class ViewScores(NamedTuple):
    """The uncalibrated output of all views for a batch of texts."""

    logits: np.ndarray  # [text_count, view_count, author_count]
    token_counts: np.ndarray  # [text_count]

    def select_rows(self, selection: np.ndarray | slice) -> "ViewScores":
        """Return the scores of the texts that an index array, mask or slice selects."""
        return ViewScores(self.logits[selection], self.token_counts[selection])

    def pool_spans(self, starts: Sequence[int] | np.ndarray = (0,)) -> "ViewScores":
        """Average the logits from each index in `starts` to the next, weighted by token count."""
        token_counts = np.add.reduceat(self.token_counts, starts)
        logit_sums = np.add.reduceat(self.logits * self.token_counts[:, None, None], starts)
        mean_logits = logit_sums / np.maximum(token_counts, 1)[:, None, None]
        return ViewScores(mean_logits.astype(np.float32), token_counts)


class ViewSpec(NamedTuple):
    """The identity of one view in an ensemble."""

    branch_name: str
    name: str
    prior_weight: float


def concatenate_scores(parts: Sequence[ViewScores]) -> ViewScores:
    """Concatenate `parts` along the text axis."""
    return ViewScores(
        logits=np.concatenate([part.logits for part in parts]),
        token_counts=np.concatenate([part.token_counts for part in parts]),
    )


def compute_knot_weights(token_counts: Array, ops: ArrayOps = NUMPY_OPS) -> Array:
    """Return weights that interpolate linearly in log length between `LENGTH_KNOTS`.

    Args:
        token_counts: Length of each text, shape [text_count]. Clipped to the range of the knots.
        ops: Array operations for the type of `token_counts`.

    Returns:
        Weights that sum to 1 in each row, shape [text_count, knot_count].
    """
    lengths = ops.clip(ops.cast_array(token_counts, "float64"), LENGTH_KNOTS[0], LENGTH_KNOTS[-1])
    distances = abs(ops.log(lengths)[:, None] - np.log(LENGTH_KNOTS)) / np.log(_KNOT_RATIO)
    return ops.clip(1 - distances, 0, 1)


@dataclass
class CalibratedEnsemble:
    """Computes softmax(scale(length) * (sum over views of weight * logits + bias))."""

    weights: list[float]  # [view_count]
    bias: list[float]  # [author_count]
    scales: list[float]  # inverse temperature at each of `LENGTH_KNOTS`

    def compute_logits(self, scores: ViewScores, ops: ArrayOps = NUMPY_OPS) -> Array:
        """Return calibrated logits, shape [text_count, author_count]; zeros for an empty text."""
        weighted_logits = ops.cast_array(scores.logits, "float64") * np.array(self.weights)[:, None]
        knot_weights = compute_knot_weights(scores.token_counts, ops)
        inverse_temperatures = ops.sum(knot_weights * np.array(self.scales), 1)
        inverse_temperatures *= ops.cast_array(scores.token_counts > 0, "float64")
        return (ops.sum(weighted_logits, 1) + np.array(self.bias)) * inverse_temperatures[:, None]

    def compute_probabilities(self, scores: ViewScores, ops: ArrayOps = NUMPY_OPS) -> Array:
        """Return the softmax of `compute_logits`, shape [text_count, author_count]."""
        logits = self.compute_logits(scores, ops)
        exponentials = ops.exp(logits - ops.max(logits, 1)[:, None])
        return exponentials / ops.sum(exponentials, 1)[:, None]

    def select_views(self, mask: Sequence[bool]) -> "CalibratedEnsemble":
        """Return a copy with the views where `mask`, shape [view_count], is true."""
        return replace(self, weights=np.compress(mask, self.weights).tolist())


def run_batched(
    function: Callable[[TokenizedBatch], Sequence[np.ndarray]],
    texts: Any,
    rules: TokenizerRules = CURRENT_RULES,
) -> list[np.ndarray]:
    """Tokenize `texts` by `rules` in batches, and apply `function` to the batches in parallel.

    Returns:
        Each output of `function`, concatenated in the order of `texts`.
    """
    batch_outputs = runtime.parallel_map(
        lambda batch: function(tokenize_texts(batch, rules)), batch_texts(texts)
    )
    with runtime.limit_blas_threads():
        return [np.concatenate(parts) for parts in zip(*batch_outputs, strict=True)]


@dataclass
class BranchEnsemble:
    """Named branches whose logits are concatenated along the view axis."""

    branches: dict[str, Branch]

    @property
    def views(self) -> list[ViewSpec]:
        """The views, in the order of the logits."""
        return [
            ViewSpec(branch_name, view_name, prior_weight)
            for branch_name, branch in self.branches.items()
            for view_name, prior_weight in branch.views.items()
        ]

    def __call__(self, batch: TokenizedBatch) -> ViewScores:
        """Score one tokenized batch with every branch."""
        logits = [branch.compute_logits(batch) for branch in self.branches.values()]
        return ViewScores(batch.ops.concat(logits, 1), batch.token_counts)

    def score_texts(self, texts: Sequence[str] | np.ndarray) -> ViewScores:
        """Tokenize `texts` by the current rules, and score each as a single example."""
        return ViewScores(*run_batched(self, texts))


@dataclass
class Calibration:
    """The calibrated ensembles for short and long texts, and the limits that select one."""

    line: CalibratedEnsemble  # for a text that is scored as a single example
    passage: CalibratedEnsemble  # for the mean over windows of running text
    window_word_count: int  # the length of a typical training example
    max_line_word_count: int  # running text up to this length is scored as a single example
    allows_line_breaks: bool  # whether a single example may contain line breaks

    def validate_shapes(self, view_count: int, author_count: int) -> None:
        """Raise `ValueError` if a stored value has the wrong shape or is out of range."""
        expected_shapes = [(view_count,), (author_count,), LENGTH_KNOTS.shape]
        for ensemble in (self.line, self.passage):
            stored_lists = (ensemble.weights, ensemble.bias, ensemble.scales)
            arrays = [np.array(values, float) for values in stored_lists]
            require_valid([array.shape for array in arrays] == expected_shapes, "calibration shape")
            max_magnitude = np.abs(np.concatenate(arrays)).max()
            require_valid(max_magnitude < _MAX_COEFFICIENT, "calibration coefficient")
        require_valid(
            is_integer_in_range(self.window_word_count, 1, _MAX_WINDOW_WORD_COUNT),
            "calibration.window",
        )
        require_valid(
            is_integer_in_range(self.max_line_word_count, 1, _MAX_LINE_WORD_COUNT),
            "calibration.longest_line",
        )

    def drop_zero_weight_branches(
        self, view_branch_names: Sequence[str]
    ) -> tuple[list[str], "Calibration"]:
        """Remove the branches whose views all have zero weight, but keep at least the last.

        Args:
            view_branch_names: Name of the branch of each view.

        Returns:
            The names of the remaining branches, and the calibration restricted to their views.
        """
        views = zip(view_branch_names, self.line.weights, self.passage.weights, strict=True)
        weighted_names = [
            name for name, line_weight, passage_weight in views if line_weight or passage_weight
        ]
        kept_names = list(dict.fromkeys(weighted_names)) or [view_branch_names[-1]]
        mask = [name in kept_names for name in view_branch_names]
        line = self.line.select_views(mask)
        passage = self.passage.select_views(mask)
        return kept_names, replace(self, line=line, passage=passage)
