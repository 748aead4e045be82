"""Changes of author, and the verdict `mixed`."""

import csv
import dataclasses
import io
import itertools

import numpy as np
import pytest
from support.commands import run_cli
from support.corpora import generate_synthetic_text
from support.questioned import assert_consistent_fields, select_fields

from iliad_cls.inference import document, segments
from iliad_cls.inference.predictor import Predictor, Span
from iliad_cls.inference.results import build_segmented_fields


def splice_texts(*parts):
    return "\n".join(generate_synthetic_text(author, count, seed=9) for author, count in parts)


def test_mixed_result_has_each_authors_share_of_the_segments(style_model):
    text = splice_texts((0, 3_220), (11, 2_500), (2, 4_280))
    [result] = style_model.predict(text)
    first, _, last = style_model.predict(text, "segment")
    assert result["verdict"] == "mixed"
    assert result["shares"] == pytest.approx({"a0": 0.32, "a1": 0, "a2": 0.43, "a3": 0}, abs=0.02)
    assert result["shares"]["a0"] == pytest.approx(first["tokens"] / result["tokens"])
    assert result["shares"]["a2"] == pytest.approx(last["tokens"] / result["tokens"])
    assert f"a2 {result['shares']['a2']:.0%}, a0 " in result["reason"]
    assert "unknown authors 2" in result["reason"]
    assert_consistent_fields([result])


def test_segments_of_one_author_are_not_mixed_and_the_least_confident_counts(style_model):
    joint = np.array([[0.99, 0, 0, 0, 0.01], [0.6, 0.1, 0, 0, 0.3]])
    whole = Span(np.zeros((1, 4)), token_count=10_000, known_word_count=9_000, vector=None)
    fields = build_segmented_fields(
        Predictor(style_model), joint, token_counts=[9_000, 1_000], whole=whole
    )
    assert (fields["verdict"], fields["author"]) == ("uncertain", "a0")
    assert fields["confidence"] == pytest.approx(0.6)
    assert "shares" not in fields


def test_csv_has_share_columns_when_only_a_later_text_is_mixed(style_run):
    texts = ["--text", splice_texts((0, 600)), "--text", splice_texts((0, 2_000), (1, 2_000))]
    printed = run_cli("predict", style_run, *texts, "--format=csv").stdout
    single, mixed = csv.DictReader(io.StringIO(printed))
    assert single["shares.a1"] == ""
    assert float(mixed["shares.a1"]) == pytest.approx(0.5, abs=0.03)


def test_change_between_two_strangers_is_found(style_model):
    results = style_model.predict(splice_texts((11, 4_130), (12, 4_000)), "segment")
    assert [result["first_line"] for result in results] == pytest.approx([1, 414], abs=20)
    assert "attributed" not in [result["verdict"] for result in results]


def test_strangers_who_resemble_different_candidates_are_likelier_to_differ():
    def compute_log_odds(second_joint):
        return segments.compute_change_log_odds(
            np.array([[0.1, 0, 0.9], second_joint]),
            products=np.eye(2),
            passage_counts=np.ones(2),
            log_prior=0,
        )

    assert compute_log_odds([0.1, 0, 0.9]) < 0
    assert compute_log_odds([0, 0.1, 0.9]) > segments.CONSTANTS.min_change_log_odds


@pytest.mark.parametrize("author", [0, 11])
def test_two_works_by_one_author_are_one_segment(style_model, author):
    text = "\n".join(generate_synthetic_text(author, 4_000, seed) for seed in (8, 9))
    assert len(style_model.predict(text, "segment")) == 1


@pytest.mark.parametrize("buffer_size", [9, 10, 11, 16])
def test_changes_near_the_end_of_a_buffer_are_located(style_model, monkeypatch, buffer_size):
    monkeypatch.setattr(document, "_MAX_BUFFERED_PASSAGES", buffer_size)
    text = splice_texts((0, 4_730), (1, 3_000), (2, 3_000))
    results = style_model.predict(text, "segment")
    assert [result["author"] for result in results] == ["a0", "a1", "a2"]
    assert [result["first_line"] for result in results] == pytest.approx([1, 474, 774], abs=20)
    assert sum(result["tokens"] for result in results) == style_model.predict(text)[0]["tokens"]


def test_proposed_partition_has_the_highest_score():
    generator = np.random.default_rng(0)
    constants = segments.CONSTANTS
    for _ in range(10):
        emissions = generator.normal(0, 2, (7, 3))
        points = generator.normal(0, 0.25, (7, 4))
        kernel = points @ points.T
        log_priors = generator.normal(0, 1, 7)
        centered = kernel - np.median(np.diagonal(kernel, 1))
        np.fill_diagonal(centered, 0)
        segment_scores = {
            (start, end): emissions[start:end].sum(axis=0).max()
            + constants.kernel_weight * centered[start:end, start:end].sum() / (end - start)
            + log_priors[start]
            - constants.boundary_cost
            for start, end in itertools.combinations(range(8), 2)
        }
        partitions = [
            [0, *cuts] for count in range(7) for cuts in itertools.combinations(range(1, 7), count)
        ]
        scores = [
            sum(map(segment_scores.get, itertools.pairwise([*starts, 7]))) for starts in partitions
        ]
        expected = partitions[np.argmax(scores)]
        assert segments.find_optimal_partition(emissions, kernel, log_priors) == expected


@pytest.mark.parametrize("per", ["document", "section", "segment", "passage"])
def test_withheld_author_is_never_attributed(style_model, per):
    model = dataclasses.replace(style_model, withholding_reasons={"a0": "its spelling differs"})
    results = model.predict(splice_texts((0, 1_500)), per, stranger_prior=0, threshold=0.5)
    assert set(select_fields(results, "verdict", "reason")) == {
        ("uncertain", "its spelling differs")
    }
    assert model.predict(splice_texts((1, 1_500)))[0]["verdict"] == "attributed"


def test_withheld_author_makes_no_text_mixed(style_model):
    model = dataclasses.replace(style_model, withholding_reasons={"a0": "its spelling differs"})
    texts = [splice_texts((author, 2_000), (1, 3_000)) for author in (0, 2)]
    assert [result["verdict"] for result in model.predict(texts)] == ["uncertain", "mixed"]
