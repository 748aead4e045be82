"""The numerical steps of the open-set model."""

import numpy as np
import pytest
from support.corpora import generate_synthetic_text

from iliad_cls.data.text import views
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.model import ridge
from iliad_cls.model.open_set import profiles, scorer
from iliad_cls.model.open_set.counts import count_passages
from iliad_cls.model.open_set.decision import OpenSetCalibration
from iliad_cls.model.open_set.features import INPUT_COUNT, compute_features, compute_isolation
from iliad_cls.model.open_set.fitting import LabelledCounts, fit_profiles, select_passages
from iliad_cls.model.open_set.model import score_spans
from iliad_cls.model.open_set.vectors import SpanVectorizer
from iliad_cls.trainer.open_set.verdicts import is_borne_out

AUTHORS = np.repeat(np.arange(6), 4)
WORKS = np.arange(24) // 2


@pytest.fixture(scope="module")
def counts():
    texts = [generate_synthetic_text(author, 400, seed) for seed, author in enumerate(AUTHORS)]
    return count_passages(texts, views.find_common_words(texts, WORKS))


@pytest.mark.parametrize("has_background", [False, True])
def test_closed_form_ridge_equals_a_refit_without_the_work(counts, has_background):
    vectors = SpanVectorizer.fit_transform(counts, np.ones(24))[1]
    points = vectors.get_view(0).points.astype(float)
    labels = profiles.PassageLabels(AUTHORS[:12], WORKS[:12])
    background = None
    if has_background:
        background_labels = profiles.PassageLabels(AUTHORS[12:] - 3, WORKS[12:])
        background = profiles.Background.fit(vectors.select_rows(slice(12, 24)), background_labels)
    fit = profiles._fit_ridge(points[None, :12], labels, background, views=slice(1))

    rows = np.arange(2, 24 if has_background else 12)
    system = points[rows] @ points[rows].T + 1 + 0.3 * np.eye(len(rows))
    coefficients = np.linalg.solve(system, AUTHORS[rows, None] == np.arange(3))
    expected = (points[:2].mean(axis=0) @ points[rows].T + 1) @ coefficients
    chance_score = 1 / 6 if has_background else 1 / 3
    np.testing.assert_allclose(fit.held_out_scores[0, 0], expected - chance_score, atol=1e-4)


def test_ratios_do_not_depend_on_the_order_of_the_candidates(counts):
    log_ratios = []
    for authors in (AUTHORS, 5 - AUTHORS):
        fitted = fit_profiles(LabelledCounts(counts, authors, WORKS))
        spans = fitted.vectorizer.transform(counts.select_rows(np.arange(3)))
        log_ratios.append(score_spans(scorer.get_default_scorer(), fitted, spans))
    np.testing.assert_allclose(log_ratios[0], log_ratios[1][:, ::-1], atol=1e-3)


def test_only_a_candidate_unlike_all_rivals_is_isolated_and_tempered():
    # Authors 0 and 1 have one style, and author 2 writes in capitals in another.
    texts = [generate_synthetic_text(0, 400, seed) for seed in range(8)]
    texts += [generate_synthetic_text(1, 400, seed).upper() for seed in range(4)]
    text_counts = count_passages(texts, views.find_common_words(texts, WORKS[:12]))
    fitted = fit_profiles(LabelledCounts(text_counts, AUTHORS[:12], WORKS[:12]))
    spans = fitted.vectorizer.transform(text_counts.select_rows(np.array([11])))
    features = compute_features(spans, fitted.candidates)
    [isolation] = compute_isolation(features)
    assert isolation[:2].tolist() == [0, 0] and isolation[2] > 0.5
    assert not compute_isolation(features[:, 2:]).any()

    default_scorer = scorer.get_default_scorer()
    [outputs] = default_scorer.compute_network_outputs(features)
    [log_ratios] = default_scorer.compute_log_ratios(features)
    assert log_ratios[:2].tolist() == outputs[:2].tolist()
    assert 0 < log_ratios[2] < outputs[2]


def test_temperature_lowers_only_evidence_for_a_candidate():
    log_ratios = scorer.apply_isolation_temperature(np.array([3.0, -3.0]), np.ones(2), slope=0.5)
    assert log_ratios.tolist() == [2, -3]


def test_shipped_scorer_is_small_and_fits_the_features():
    assert scorer.WEIGHTS_PATH.stat().st_size < 1_000_000
    weights = scorer.get_default_scorer().weights
    shapes = {name: array.shape for name, array in weights.items()}
    assert shapes == scorer.get_weight_shapes(*shapes["hidden_bias"])
    extremes = np.full((2, 3, INPUT_COUNT), 1e9, np.float32) * [[[1]], [[-1]]]
    assert np.isfinite(scorer.get_default_scorer().compute_log_ratios(extremes)).all()


def test_ensemble_cannot_give_an_author_the_scorers_support_for_another():
    log_ratios = np.array([[5.0, -3.0]])
    calibration = OpenSetCalibration(ensemble_weight=1.0)
    _, agreeing = calibration.combine_evidence(log_ratios, np.array([[1.0, 0.0]]))
    probabilities, disagreeing = calibration.combine_evidence(log_ratios, np.array([[0.0, 1.0]]))
    assert probabilities.argmax() == 1
    assert [*agreeing, *disagreeing] == pytest.approx([5 - np.log(2), -3 - np.log(2)], abs=1e-3)


def test_shrinkage_lowers_only_evidence_for_a_known_author():
    log_ratios = np.array([[4.0, 4.0], [-4.0, -4.0]])
    calibration = OpenSetCalibration(ensemble_weight=0.0, shrinkage=0.5)
    _, known_log_ratios = calibration.combine_evidence(log_ratios, np.full((2, 2), 0.5))
    assert known_log_ratios == pytest.approx([2, -4])


def test_passage_budget_keeps_every_author():
    authors = np.repeat(np.arange(1_000), 7)
    assert np.bincount(authors[select_passages(authors, authors)]).tolist() == [2] * 1_000


@pytest.mark.parametrize(
    "texts", [("μῆνιν ἄειδε, θεά", "ἄνδρα μοῦσα, ὅτε"), ("мать и сын.", "отец и дед.")]
)
def test_distorted_view_masks_the_letters_of_every_script(texts):
    def count_distorted(text):
        ranked = views.RankedTokenBatch(tokenize_texts([text]), np.zeros(0, np.int64))
        counts = views.count_view_ngrams(ranked, "distorted")
        return counts.columns.tolist(), counts.values.tolist()

    assert count_distorted(texts[0]) == count_distorted(texts[1])
    assert count_distorted(texts[0]) != count_distorted(texts[0] + "!")


@pytest.mark.parametrize(
    ("wrong_count", "stranger_count", "expected"),
    [(0, 40, False), (20, 0, False), (0, 15, True), (1, 1, True)],
)
def test_trials_bear_out_verdicts_only_if_nine_in_ten_are_correct(
    wrong_count, stranger_count, expected
):
    rates = {
        "held_out_works": {"n": 100, "attributed_rightly": 70, "attributed_wrongly": wrong_count},
        "left_out_authors": {"n": 100, "attributed": stranger_count},
    }
    assert is_borne_out(rates) == expected


@pytest.mark.parametrize("row_count", [1, 33, 150])
def test_blockwise_inverse_is_accurate_with_repeated_passages(row_count):
    points = np.random.default_rng(0).normal(0, 0.1, (2, row_count, 100)).astype(np.float32)
    points[:, -1] = points[:, 0]
    systems = ridge.build_ridge_system(points @ points.mT, np.full(row_count, 30.0), 0.3)
    expected = np.linalg.inv(systems.astype(float))
    np.testing.assert_allclose(ridge.invert_ridge_system(systems), expected, atol=0.02)
