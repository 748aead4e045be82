"""Metrics and calibration, on inputs with known results."""

import numpy as np
import pytest

from iliad_cls.common import metrics
from iliad_cls.trainer import calibration


def test_summarize_predictions_matches_hand_computed_scores():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.3, 0.7]])
    scores = metrics.summarize_predictions(
        probabilities, np.array([0, 0, 0, 1]), np.arange(4), ["a", "b"]
    )
    assert scores["accuracy"] == scores["majority_baseline"] == 0.75
    assert scores["macro_f1"] == pytest.approx((0.8 + 2 / 3) / 2)
    assert scores["log_loss"] == pytest.approx(-np.log([0.9, 0.9, 0.3, 0.7]).mean())
    assert scores["ece"] == pytest.approx((0.1 + 0.2) / 2)
    assert scores["authors"]["b"] == {"precision": 0.5, "recall": 1.0, "n": 1}


def test_accuracy_interval_widens_for_grouped_examples():
    is_correct = np.arange(1000) < 800
    assert metrics.compute_accuracy_interval(is_correct, np.arange(1000)) == pytest.approx(
        [0.775, 0.825], abs=0.005
    )
    assert metrics.compute_accuracy_interval(is_correct, np.arange(1000) // 100)[0] < 0.65
    assert metrics.compute_accuracy_interval(np.ones(10, bool), np.arange(10))[0] < 0.75


def draw_calibrated_logits(count):
    """Return logits, labels sampled from their softmax (Gumbel-max), and the generator."""
    generator = np.random.default_rng(0)
    logits = 2 * generator.normal(size=(count, 4))
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    return logits, labels, generator


def test_fit_view_weights_recovers_true_weight_and_zeroes_noise():
    logits, labels, generator = draw_calibrated_logits(4000)
    sample = calibration.CalibrationSample(
        np.stack([generator.normal(size=logits.shape), 5 * logits], 1), labels, np.ones(4000)
    )
    weights, bias = calibration.fit_view_weights(
        sample,
        view_branch_names=["noise", "good"],
        prior_weights=[1, 1],
        candidate_branches=["good", "noise"],
    )
    assert weights[0] == 0
    assert weights[1] == pytest.approx(0.2, abs=0.02)
    assert np.abs(bias).max() < 0.15


def test_required_branch_has_a_positive_weight_even_if_it_is_noise():
    logits, labels, generator = draw_calibrated_logits(4000)
    features = np.stack([logits, generator.normal(size=logits.shape)], 1)
    weights, _ = calibration.fit_view_weights(
        calibration.CalibrationSample(features, labels, np.ones(4000)),
        view_branch_names=["good", "noise"],
        prior_weights=[1, 1],
        candidate_branches=["good", "noise"],
        required_branches=["noise"],
    )
    assert 0 < weights[1] < weights[0] / 5


def test_fit_length_scales_uses_nearest_scale_for_length_without_examples():
    logits, labels, _ = draw_calibrated_logits(4000)
    knots = np.eye(3)[np.arange(4000) % 2]
    scales = calibration.fit_length_scales(
        logits * (knots @ [2, 0.5, 0])[:, None],
        knot_weights=knots,
        labels=labels,
        weights=np.ones(4000),
    )
    assert scales == pytest.approx([0.5, 2, 2], rel=0.1)


def test_macro_f1_counts_an_author_without_examples_as_zero():
    labels = np.array([0, 0, 1])
    scores = metrics.summarize_predictions(np.eye(3)[labels], labels, np.arange(3), "abc")
    assert scores["macro_f1"] == pytest.approx(2 / 3)
    assert scores["macro_f1_present"] == 1
    assert scores["absent_authors"] == ["c"]
