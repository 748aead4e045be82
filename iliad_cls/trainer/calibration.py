"""Penalized multinomial logistic regression on held-out logits: stacking and calibration."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import threadpoolctl

from iliad_cls.common.metrics import softmax

# Errors within a work are correlated, so a work counts as at most this many observations.
MAX_OBSERVATIONS_PER_WORK = 5

# Precisions of the Gaussian priors.
_PROPORTION_PENALTY = 4.0  # on deviating from the views' prior proportions, per view
_MAGNITUDE_PENALTY = 0.25  # on scaling all view weights together
_BIAS_PENALTY = 5.0
_BALANCED_BIAS_PENALTY = 40.0  # With balanced sample weights, little bias is expected.
_SCALE_DIFFERENCE_PENALTY = 1.0  # between adjacent length knots
_SCALE_PENALTY = 1e-3  # on each scale's distance from 1
_MIN_SCALE = 0.05
# Prior sum of the weights of the standardized logits.
_PRIOR_TOTAL_WEIGHT = 2.0
# Lower bound on the weight of a required branch's standardized logits; 5% of the prior sum.
_MIN_REQUIRED_WEIGHT = 0.1
# A branch is added only if it raises the penalized held-out log-likelihood by this much.
_MIN_LOG_LIKELIHOOD_GAIN = 2.0
# L-BFGS-B stops when an iteration lowers the loss by less than this fraction.
_RELATIVE_TOLERANCE = 1e-11


class CalibrationSample(NamedTuple):
    """Weighted examples, with one value of each feature for each author."""

    features: np.ndarray  # [example_count, feature_count, author_count]
    labels: np.ndarray  # [example_count]
    weights: np.ndarray  # [example_count]; their sum is the effective sample size


class _Solution(NamedTuple):
    coefficients: np.ndarray  # [feature_count]
    bias: np.ndarray  # [author_count]
    loss: float


@functools.cache
def _get_scipy_threadpools() -> threadpoolctl.ThreadpoolController:
    """Return a controller that includes SciPy's own BLAS; call it after importing that."""
    return threadpoolctl.ThreadpoolController()


def _fit_softmax_regression(
    sample: CalibrationSample,
    *,
    prior_mean: np.ndarray,
    penalty_matrix: np.ndarray,
    min_coefficient: float | np.ndarray,
    bias_penalty: float | None = None,
) -> _Solution:
    """Find the maximum a posteriori coefficients w and bias b with L-BFGS-B.

    The loss is the weighted cross-entropy of softmax(w @ features + b), plus
    (w - prior_mean) @ penalty_matrix @ (w - prior_mean) / 2 + bias_penalty * b @ b / 2.

    Args:
        sample: The examples.
        prior_mean: Prior mean and initial value of w, shape [feature_count].
        penalty_matrix: Prior precision of w, shape [feature_count, feature_count].
        min_coefficient: Lower bound on w; a scalar, or shape [feature_count].
        bias_penalty: Prior precision of each element of b. If None, b is fixed at 0.
    """
    import scipy.optimize  # Takes 0.2 s, which commands that fit nothing should not pay.

    features, labels, weights = sample
    example_count, feature_count, author_count = features.shape
    example_indices = np.arange(example_count)

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, bias = np.split(parameters, [feature_count])
        probabilities = softmax(coefficients @ features + bias)
        likelihoods = np.maximum(probabilities[example_indices, labels], 1e-300)
        offset = coefficients - prior_mean
        prior_gradient = penalty_matrix @ offset
        bias_prior_gradient = (bias_penalty or 0.0) * bias
        penalty = (offset @ prior_gradient + bias @ bias_prior_gradient) / 2
        loss = penalty - weights @ np.log(likelihoods)

        residuals = probabilities
        residuals[example_indices, labels] -= 1
        gradient = weights @ np.einsum("nfa,na->nf", features, residuals) + prior_gradient
        bias_gradient = weights @ residuals + bias_prior_gradient
        return loss, np.concatenate([gradient, bias_gradient])

    bias_bounds = (0.0, 0.0) if bias_penalty is None else (-np.inf, np.inf)
    lower_bounds = np.broadcast_to(min_coefficient, feature_count)
    # SciPy's threads would only spin on vectors this short.
    with _get_scipy_threadpools().limit(limits=1, user_api="blas"):
        result = scipy.optimize.minimize(
            compute_loss_and_gradient,
            x0=np.concatenate([prior_mean, np.zeros(author_count)]),
            method="L-BFGS-B",
            jac=True,
            bounds=[(bound, np.inf) for bound in lower_bounds] + [bias_bounds] * author_count,
            options={"ftol": _RELATIVE_TOLERANCE},
        )
    return _Solution(result.x[:feature_count], result.x[feature_count:], result.fun)


def fit_view_weights(
    sample: CalibrationSample,
    *,
    view_branch_names: Sequence[str],
    prior_weights: Sequence[float],
    candidate_branches: Sequence[str],
    required_branches: Sequence[str] = (),
    is_balanced: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the stacking weights, with forward selection of branches.

    Args:
        sample: Held-out examples whose features are the logits of each view.
        view_branch_names: Name of the branch of each view.
        prior_weights: Prior relative weight of each view within its branch.
        candidate_branches: The first is always used, and sets the prior. Each later one is added
            if it lowers the loss by `_MIN_LOG_LIKELIHOOD_GAIN`.
        required_branches: Those of `candidate_branches` that always get a weight above 0.
        is_balanced: Whether the sample weights give all authors the same total.

    Returns:
        Non-negative weights, shape [view_count], and the bias, shape [author_count].
    """
    first_branch, *later_branches = candidate_branches
    centred = sample.features - sample.features.mean(axis=2, keepdims=True, dtype=np.float64)
    deviations = np.maximum(centred.std(axis=(0, 2)), 1e-6)
    standardized = centred / deviations[:, None]
    all_priors = np.where(np.asarray(view_branch_names) == first_branch, prior_weights, 0)
    min_weights = np.where(np.isin(view_branch_names, required_branches), _MIN_REQUIRED_WEIGHT, 0)

    def fit_branches(branch_names: list[str]) -> _Solution:
        mask = np.isin(view_branch_names, branch_names)
        prior = all_priors[mask]
        projection = np.outer(prior, prior) / (prior @ prior)
        complement = np.eye(len(prior)) - projection
        proportion_penalty = _PROPORTION_PENALTY * np.count_nonzero(prior)
        return _fit_softmax_regression(
            sample._replace(features=standardized[:, mask]),
            prior_mean=_PRIOR_TOTAL_WEIGHT * prior / prior.sum(),
            penalty_matrix=proportion_penalty * complement + _MAGNITUDE_PENALTY * projection,
            min_coefficient=min_weights[mask],
            bias_penalty=_BALANCED_BIAS_PENALTY if is_balanced else _BIAS_PENALTY,
        )

    selected_branches = [first_branch]
    selected_branches += [name for name in later_branches if name in required_branches]
    best_solution = fit_branches(selected_branches)
    for name in later_branches:
        if name in required_branches:
            continue
        solution = fit_branches([*selected_branches, name])
        if solution.loss < best_solution.loss - _MIN_LOG_LIKELIHOOD_GAIN:
            selected_branches.append(name)
            best_solution = solution
    is_selected = np.isin(view_branch_names, selected_branches)
    view_weights = np.zeros(len(view_branch_names))
    view_weights[is_selected] = best_solution.coefficients / deviations[is_selected]
    return view_weights, best_solution.bias


def fit_length_scales(
    logits: np.ndarray, *, knot_weights: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fit temperature scaling (Guo et al., 2017) as a piecewise linear function of log length.

    Differences between adjacent knots are penalized, so a knot without examples takes about the
    value of its nearest neighbour.

    Args:
        logits: Ensemble logits, shape [example_count, author_count].
        knot_weights: Interpolation weights, shape [example_count, knot_count].
        labels: Author indices, shape [example_count].
        weights: Sample weights, shape [example_count].

    Returns:
        The inverse temperature at each knot, shape [knot_count].
    """
    knot_count = knot_weights.shape[1]
    identity = np.eye(knot_count)
    differences = np.diff(identity, axis=0)
    smoothness_penalty = _SCALE_DIFFERENCE_PENALTY * differences.T @ differences
    centred = logits - logits.mean(axis=1, keepdims=True, dtype=np.float64)
    solution = _fit_softmax_regression(
        CalibrationSample(knot_weights[:, :, None] * centred[:, None], labels, weights),
        prior_mean=np.ones(knot_count),
        penalty_matrix=smoothness_penalty + _SCALE_PENALTY * identity,
        min_coefficient=_MIN_SCALE,
    )
    return solution.coefficients
