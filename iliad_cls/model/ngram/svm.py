"""One-vs-rest SVMs with squared hinge loss, solved for all authors at once.

The primal objective is minimized by nonlinear conjugate gradients with the kernel as
preconditioner (Chapelle 2007, "Training a Support Vector Machine in the Primal"). The weights are
always a linear combination of the training examples, so only those coefficients are stored, and
each iteration costs one product with the kernel.

The solver is hand-written because it is faster than liblinear at equal accuracy: see "The solver"
in docs/benchmarks.md. The benchmark runs this file alone, so it imports only NumPy.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_NEWTON_STEP_COUNT = 3  # Per line search. The objective is piecewise quadratic, so few suffice.
_EPSILON = 1e-20  # Prevents division by zero after convergence.


class Solution(NamedTuple):
    """The result of `solve_svm`."""

    coefficients: np.ndarray  # [example_count, author_count]
    losses: list[float]  # mean squared hinge loss at each iteration
    accuracies: list[float]  # training accuracy after each iteration


def _dot_columns(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the dot product of each pair of corresponding columns, shape [author_count]."""
    return np.einsum("na,na->a", left, right)


def solve_svm(
    apply_kernel: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
    author_count: int,
    costs: np.ndarray,
    iteration_count: int,
    initial_coefficients: np.ndarray | None = None,
) -> Solution:
    """For each author, minimize b'Kb / 2 + sum_i costs_i * max(0, 1 - y_i * (Kb)_i)**2 over b.

    K is the kernel matrix, and y_i is 1 for the author's examples and -1 for all others.

    Args:
        apply_kernel: Maps coefficients b to scores Kb, both [example_count, author_count].
        labels: Author indices, shape [example_count].
        author_count: Number of classes.
        costs: The SVM parameter C of each example, shape [example_count].
        iteration_count: Number of iterations. There is no other stopping criterion.
        initial_coefficients: A warm start, shape [example_count, author_count]; zeros by default.
    """
    # Column-major order, because every reduction below runs over the examples.
    is_positive = labels[:, None] == np.arange(author_count)
    signs = np.asfortranarray(np.where(is_positive, 1, -1), np.float32)
    doubled_costs = 2 * costs[:, None].astype(np.float32)
    coefficients = np.zeros_like(signs)
    scores = np.zeros_like(signs)
    if initial_coefficients is not None:
        coefficients += initial_coefficients
        scores += apply_kernel(initial_coefficients)
    direction = np.zeros_like(signs)
    direction_scores = np.zeros_like(signs)
    previous_gradient_scores = np.zeros_like(signs)
    previous_squared_norm = np.full(author_count, np.inf, np.float32)
    losses = []
    accuracies = []
    for _ in range(iteration_count):
        # The search direction, by the Polak-Ribière formula with restarts.
        gradient = coefficients - doubled_costs * signs * np.maximum(0, 1 - signs * scores)
        gradient_scores = np.asfortranarray(apply_kernel(gradient))
        squared_norm = _dot_columns(gradient, gradient_scores)
        numerator = squared_norm - _dot_columns(gradient, previous_gradient_scores)
        momentum = np.maximum(0, numerator / (previous_squared_norm + _EPSILON))
        direction = momentum * direction - gradient
        direction_scores = momentum * direction_scores - gradient_scores
        previous_gradient_scores = gradient_scores
        previous_squared_norm = np.abs(squared_norm)

        # The step size, by Newton's method. It needs no further product with the kernel.
        penalty_slope = _dot_columns(coefficients, direction_scores)
        penalty_curvature = _dot_columns(direction, direction_scores)
        weighted_scores = doubled_costs * direction_scores
        step_size = np.zeros(author_count, np.float32)
        for _ in range(_NEWTON_STEP_COUNT):
            slack = np.maximum(0, 1 - signs * (scores + step_size * direction_scores))
            loss_slope = -_dot_columns(signs * slack, weighted_scores)
            slope = penalty_slope + step_size * penalty_curvature + loss_slope
            # Multiplying by the mask is faster than np.where.
            active_scores = (slack > 0) * direction_scores
            curvature = penalty_curvature + _dot_columns(active_scores, weighted_scores)
            step_size -= np.where(curvature > _EPSILON, slope, 0) / np.maximum(curvature, _EPSILON)
        coefficients += step_size * direction
        scores += step_size * direction_scores
        losses.append(float(np.square(slack).sum(axis=1).mean()))
        accuracies.append(float((scores.argmax(axis=1) == labels).mean()))
    return Solution(coefficients, losses, accuracies)
