"""Accuracy by length."""

import numpy as np
import pytest
from support.files import read_csv

from iliad_cls.report import length_bins


def test_small_bins_are_merged_and_no_example_is_dropped():
    token_counts = np.repeat([1, 4, 9, 200], [3, 30, 25, 2])
    bins = length_bins.bin_by_length(token_counts, token_counts > 4)
    assert [(row["min_tokens"], row["max_tokens"], row["n"], row["accuracy"]) for row in bins] == [
        (1, 4, 33, 0.0),
        (9, 200, 27, 1.0),
    ]


def test_pooled_spans_stay_within_a_work():
    probabilities = np.tile([[0.9, 0.1], [0.4, 0.6], [0.1, 0.9]], (10, 1))
    [pairs] = length_bins.pool_consecutive_passages(
        probabilities,
        np.zeros(30, int),
        work_ids=np.repeat(np.arange(10), 3),
        token_counts=np.full(30, 100),
    )
    assert (pairs["n"], pairs["mean_tokens"], pairs["accuracy"]) == (10, 200, 1.0)


def test_bins_agree_with_predictions_csv(demo_run):
    rows = read_csv(demo_run.path / "predictions.csv")
    bins = demo_run.metrics["accuracy_by_length"]
    assert sum(length_bin["n"] for length_bin in bins) == len(rows)
    for length_bin in bins:
        is_correct = [
            row["predicted"] == row["author"]
            for row in rows
            if length_bin["min_tokens"] <= int(row["tokens"]) <= length_bin["max_tokens"]
        ]
        assert length_bin["accuracy"] == pytest.approx(np.mean(is_correct))
