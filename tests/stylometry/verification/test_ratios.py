"""Leaving authors out of a reference, and calibrating, discounting and bounding a ratio."""

import numpy as np
import pytest
from support.corpora import generate_synthetic_text

from iliad_cls.data.text.normalizer import TextNormalizer
from iliad_cls.model.open_set.profiles import Background, CandidateProfiles, PassageLabels
from iliad_cls.model.open_set.scorer import get_default_scorer
from iliad_cls.stylometry.verification import ratios
from iliad_cls.stylometry.verification.ratio_calibration import RatioCalibration
from iliad_cls.stylometry.verification.reference import ReferenceCorpus, read_reference
from iliad_cls.stylometry.verification.reference_model import ReferenceModel
from iliad_cls.stylometry.verification.trials import Trials


def generate_trials(author_count, same_mean=1.15, different_mean=-1.15, is_within_work=False):
    """Return a trial for each ordered pair of authors. The default means are calibrated."""
    known_authors, questioned_authors = np.indices((author_count, author_count)).reshape(2, -1)
    is_same_author = known_authors == questioned_authors
    means = np.where(is_same_author, same_mean, different_mean)
    scores = np.random.default_rng(0).normal(means)
    return Trials(
        scores=np.column_stack([scores, 3 * scores + 2]),
        known_authors=known_authors,
        questioned_authors=questioned_authors,
        is_within_work=is_same_author & is_within_work,
        word_counts=(1_000, 500),
    )


def to_scores(log10_ratio):
    """Return a scorer's ratio with the similarity that `generate_trials` pairs with it."""
    return np.array([log10_ratio, 3 * log10_ratio + 2])


def test_trials_do_not_raise_the_ratio_of_an_atypical_known_text():
    calibration = RatioCalibration.fit(generate_trials(50, same_mean=0.15, different_mean=-2.15))
    assert ratios.convert_score(to_scores(0.7), calibration, atypicality=0).value > 1
    assert ratios.convert_score(to_scores(0.7), calibration, atypicality=2.5).value < 0.7


def test_excluding_authors_equals_refitting_without_them():
    rows = [(generate_synthetic_text(author, 1_000), f"a{author}") for author in range(8)]
    reference = ReferenceCorpus(*read_reference(rows, "utf-8"), TextNormalizer())
    model = ReferenceModel(
        reference, get_default_scorer(), passage_words=500, normalizer=TextNormalizer()
    )
    kept_rows = np.flatnonzero(model.authors < 6)
    labels = PassageLabels(model.authors[kept_rows], model.works[kept_rows])
    known = model.vectorize_works([generate_synthetic_text(7, 1_000, seed=1)])
    expected = CandidateProfiles.fit(
        known.vectors,
        PassageLabels(np.zeros_like(known.works), known.works),
        Background.fit(model.vectors.select_rows(kept_rows), labels),
    )
    candidate = model.fit_candidates(
        known.vectors,
        authors=np.zeros_like(known.works),
        works=known.works,
        excluded_authors=frozenset([6, 7]),
    )
    actual = candidate.profiles.candidates
    np.testing.assert_allclose(actual.ridge_weights, expected.ridge_weights, atol=1e-4)
    np.testing.assert_allclose(actual.ridge_biases, expected.ridge_biases, atol=1e-3)


def test_fusion_averages_the_two_scores_but_limits_the_gain_over_the_scorer():
    calibration = RatioCalibration.fit(generate_trials(20))
    assert calibration.fuse_scores(np.array([2, 3 * 1 + 2])) == pytest.approx(1.5, abs=1e-4)
    assert calibration.fuse_scores(np.array([1, 100])) == pytest.approx(1.3)


def test_many_trials_correct_a_biased_scorer_more_than_few_do():
    few, many = (
        RatioCalibration.fit(generate_trials(count, 2.15, -0.15)).calibrate_score(1.0)
        for count in (5, 200)
    )
    assert abs(many) < 0.15
    assert many + 0.3 < few < 1


def test_trials_within_one_work_do_not_steer_the_calibration_or_flatter_the_cllr():
    within = RatioCalibration.fit(generate_trials(30, same_mean=3, is_within_work=True))
    across = RatioCalibration.fit(generate_trials(30, same_mean=3))
    assert (within.slope, within.offset) == (1, 0)
    assert within.cllr > 2 * across.cllr


@pytest.mark.parametrize(("score", "expected"), [(9, np.log10(191)), (-9, -np.log10(21))])
def test_ratio_at_its_bound_has_a_note(score, expected):
    ratio = ratios.convert_score(
        to_scores(score), RatioCalibration.fit(generate_trials(20)), atypicality=0
    )
    assert ratio.value == pytest.approx(expected)
    assert "at its bound" in ratio.remarks[0]


def test_uninformative_trials_are_reported_as_a_weak_reference():
    calibration = RatioCalibration.fit(generate_trials(20, same_mean=0, different_mean=0))
    assert (
        "too weak to tell"
        in ratios.convert_score(to_scores(0.5), calibration, atypicality=0).remarks[0]
    )


def test_atypicality_lowers_only_support_for_one_author():
    calibration = RatioCalibration.fit(generate_trials(20))

    def compute_value(score, atypicality):
        return ratios.convert_score(to_scores(score), calibration, atypicality).value

    assert compute_value(1.5, 0) == compute_value(1.5, 1) > compute_value(1.5, 2) > 0
    assert compute_value(1.5, 9) == 0
    assert compute_value(-1, 9) == compute_value(-1, 0) < 0


def test_candidates_that_are_fitted_together_score_as_each_does_alone():
    rows = [(generate_synthetic_text(author, 1_000), f"a{author}") for author in range(8)]
    reference = ReferenceCorpus(*read_reference(rows, "utf-8"), TextNormalizer())
    model = ReferenceModel(
        reference, get_default_scorer(), passage_words=500, normalizer=TextNormalizer()
    )
    authors = np.array([0, 0, 0, 1, 1, 2])
    works = np.array([0, 0, 1, 2, 2, 3])
    vectors = model.vectorize_passages(
        [generate_synthetic_text(20 + author, 500, seed) for seed, author in enumerate(authors)]
    )
    spans = model.vectorize_passages([generate_synthetic_text(20, 400, 9), rows[0][0]])

    def score_rows(indices):
        candidates = model.fit_candidates(
            vectors.select_rows(indices),
            authors=authors[indices] - authors[indices].min(),
            works=works[indices],
            excluded_authors=frozenset([0]),
        )
        return model.score_texts(candidates, spans)

    expected = np.concatenate([score_rows(authors == author) for author in range(3)])
    np.testing.assert_allclose(score_rows(authors >= 0), expected, atol=2e-3)
