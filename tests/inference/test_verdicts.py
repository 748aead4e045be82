"""Strangers and segments, under the default settings."""

import numpy as np
import pytest
from support.commands import run_cli
from support.corpora import generate_synthetic_text, write_synthetic_corpus
from support.files import write_file
from support.training import get_probabilities, train_run

import iliad_cls
from iliad_cls.data.text.views import find_common_words
from iliad_cls.inference import document
from iliad_cls.inference.predictor import Predictor, Span
from iliad_cls.inference.results import build_segmented_fields
from iliad_cls.model.open_set.counts import count_passages
from iliad_cls.model.open_set.fitting import LabelledCounts, fit_profiles
from iliad_cls.model.open_set.model import score_spans
from iliad_cls.model.open_set.scorer import get_default_scorer


@pytest.fixture(scope="module")
def model(style_run):
    return iliad_cls.load(style_run)


def splice_texts(*parts):
    return "\n".join(generate_synthetic_text(author, words, seed=9) for author, words in parts)


def get_verdicts(results):
    return [result["verdict"] for result in results]


def test_known_authors_are_attributed_and_strangers_are_not(model):
    known = model.predict([generate_synthetic_text(author, 2_000, seed=9) for author in range(4)])
    assert [result["author"] for result in known] == ["a0", "a1", "a2", "a3"]
    assert get_verdicts(known) == ["attributed"] * 4
    for word_count in (500, 2_000, 20_000):
        texts = [generate_synthetic_text(author, word_count) for author in range(10, 20)]
        verdicts = get_verdicts(model.predict(texts))
        assert "attributed" not in verdicts
    assert set(verdicts) == {"unknown"}


def test_threshold_decides_the_verdict_and_nothing_else(model, style_run):
    text = generate_synthetic_text(0, 150, seed=9)
    [default] = model.predict(text)
    [lower] = model.predict(text, threshold=default["confidence"] - 1e-6)
    [higher] = model.predict(text, threshold=default["confidence"] + 1e-6)
    assert get_verdicts([lower, higher]) == ["attributed", "uncertain"]
    assert lower["confidence"] == higher["confidence"] == default["confidence"]
    assert (default["verdict"] == "attributed") == (default["confidence"] >= 0.9)
    command = ["predict", style_run, "--text", text, "--format=jsonl", "--threshold"]
    assert get_verdicts(run_cli(*command, 0.5).json_rows) == ["attributed"]
    assert get_verdicts(run_cli(*command, 1).json_rows) == ["uncertain"]
    assert run_cli(*command, 90).assert_user_error("Invalid threshold 90")


@pytest.mark.parametrize("per", ["document", "segment", "passage"])
def test_author_probabilities_confidence_and_stranger_agree(model, per):
    texts = [
        splice_texts((0, 3_000), (11, 2_500), (1, 400)),
        splice_texts((2, 700)),
        "a few words",
        "",
    ]
    for result in model.predict(texts, per):
        probabilities = result["probabilities"]
        assert result["author"] == max(probabilities, key=probabilities.get)
        assert sum(probabilities.values()) == pytest.approx(1)
        expected = probabilities[result["author"]] * (1 - result["stranger"])
        assert result["confidence"] == pytest.approx(expected)


def test_prior_moves_the_odds_and_nothing_else(model):
    text = [generate_synthetic_text(0, 150, seed=9)]
    [default], [none], [high] = (
        model.predict(text, stranger_prior=prior) for prior in (0.3, 0, 0.9)
    )
    assert get_probabilities([default]) == get_probabilities([none])
    assert (none["stranger"], none["confidence"]) == (0, max(none["probabilities"].values()))
    odds = [result["stranger"] / (1 - result["stranger"]) for result in (default, high)]
    assert odds[1] / odds[0] == pytest.approx(9 / (3 / 7))
    [even] = model.predict(text, stranger_prior=1 / (1 + odds[0] / (3 / 7)))
    assert even["verdict"] == "uncertain" and "a longer text" in even["reason"]
    with pytest.raises(iliad_cls.UserError, match="from 0 to below 1"):
        model.predict(text, stranger_prior=1)


@pytest.mark.parametrize(("other", "verdict"), [(1, "attributed"), (11, "unknown")])
def test_change_of_author_is_found_and_no_level_contradicts_another(model, other, verdict):
    text = splice_texts((0, 3_220), (other, 2_500), (2, 3_000))
    [whole], segments, passages = (
        model.predict([text], per) for per in ("document", "segment", "passage")
    )
    assert whole["verdict"] == "mixed" and "different authors" in whole["reason"]
    assert get_verdicts(segments) == ["attributed", verdict, "attributed"]
    assert [result["first_line"] for result in segments] == pytest.approx([1, 323, 573], abs=15)
    assert [result["first_token"] - 1 for result in segments] == [
        0,
        *(result["last_token"] for result in segments[:-1]),
    ]
    assert (
        segments[-1]["last_token"]
        == whole["tokens"]
        == sum(result["tokens"] for result in passages)
    )
    for passage in (result for result in passages if result["verdict"] != "uncertain"):
        around = [
            result
            for result in segments
            if result["first_line"] < passage["last_line"]
            and result["last_line"] > passage["first_line"]
        ]
        assert {result["verdict"] for result in around} == {passage["verdict"]}
        assert passage["verdict"] == "unknown" or {result["author"] for result in around} == {
            passage["author"]
        }


def test_one_author_is_one_segment_however_it_is_streamed(model, monkeypatch):
    text = generate_synthetic_text(3, 12_000, seed=9)
    [expected] = model.predict([text])
    monkeypatch.setattr(document, "_MAX_BUFFERED_PASSAGES", 5)
    [segment] = model.predict([text], "segment")
    assert (segment["first_line"], segment["last_line"]) == (1, 1_200)
    assert segment["confidence"] == pytest.approx(expected["confidence"], abs=1e-4)


def test_a_model_states_its_error_rates(style_run, model):
    rates = style_run.metrics["error_rates"]
    assert rates == model.training_metadata["error_rates"] and [
        result["words"] for result in rates
    ] == [
        125,
        500,
    ]
    assert rates[1]["held_out_works"]["n"] == rates[1]["left_out_authors"]["n"] == 48
    assert rates[1]["held_out_works"]["attributed_rightly"] > 35
    assert rates[1]["left_out_authors"]["attributed"] < 5


def test_more_of_the_only_candidates_style_raises_the_ratio():
    def count_works(works_by_author):
        texts = [text for works in works_by_author for text in works]
        authors = np.repeat(np.arange(len(works_by_author)), len(works_by_author[0]))
        return LabelledCounts(count_passages(texts, common_words), authors, np.arange(len(texts)))

    works = [
        [generate_synthetic_text(author, 500, seed) for seed in range(4)] for author in range(9)
    ]
    common_words = find_common_words([texts[0] for texts in works], np.arange(9))
    profiles = fit_profiles(count_works(works[:1]), reference=count_works(works[1:]))
    mixtures = [splice_texts((0, count), (11, 500 - count)) for count in (10, 250, 490)]
    spans = profiles.vectorizer.transform(count_passages(mixtures, common_words))
    low, middle, high = score_spans(get_default_scorer(), profiles, spans)[:, 0]
    assert low < middle < high and low < 0 < high


def test_a_reference_is_never_named_and_must_be_by_others(tmp_path):
    corpus = [
        "data=documents",
        f"data.path={write_synthetic_corpus(tmp_path / 'two', range(2), 2)}",
    ]
    reference = write_synthetic_corpus(tmp_path / "others", range(5, 10), 2)
    run = train_run(tmp_path / "run", *corpus, f"data.reference={reference}")
    known, stranger = iliad_cls.load(run).predict(
        [generate_synthetic_text(author, 1_500, seed=9) for author in (1, 5)]
    )
    assert (known["verdict"], stranger["verdict"]) == ("attributed", "unknown")
    assert list(stranger["probabilities"]) == ["a0", "a1"]
    assert run.metrics["error_rates"][1]["left_out_authors"]["n"] > 0
    write_file(reference / "a9/copy.txt", generate_synthetic_text(0, 1_500))
    assert run_cli(
        "train", *corpus, f"data.reference={reference}", f"hydra.run.dir={tmp_path}/again"
    ).assert_user_error("a9/copy.txt")


def test_a_table_of_whole_papers_is_read_as_documents(tmp_path):
    rows = [
        (generate_synthetic_text(author, 1_500, work), f"a{author}")
        for author in range(2)
        for work in range(3)
    ]
    run = iliad_cls.train(["data.test_size=0", f"hydra.run.dir={tmp_path}/run"], data=rows)
    assert run.metrics["validation"]["n"] == 18
    assert run.metrics["cross_validation"]["document"]["correct"] == 6


@pytest.mark.parametrize(
    ("override", "change"),
    [
        ("punctuation=false", lambda text: text.replace(",", ";").replace(".", " --")),
        ("names=false", lambda text: text.replace("Zelda", "Quentin")),
        ("commonest_words=20", lambda text: text.replace("Zelda", "quentin").replace(",", "")),
    ],
)
def test_a_restricted_model_is_blind_to_the_rest(override, change):
    from iliad_cls.sklearn import AuthorClassifier

    texts = [
        generate_synthetic_text(author, 600, work) + " Zelda" * (index == 0)
        for index, (author, work) in enumerate(np.ndindex(2, 3))
    ]
    text = "Zelda " + generate_synthetic_text(0, 300, seed=9) + " Zelda"
    settings = ["model=style", "data.folds=2", f"model.style.{override}"]
    model = AuthorClassifier(settings).fit(texts, [0, 0, 0, 1, 1, 1]).model_
    same, changed = model.score_texts([text, change(text)]).scores.logits
    np.testing.assert_allclose(same, changed, atol=1e-5)


def test_letter_case_makes_no_stranger(model):
    [result] = model.predict([generate_synthetic_text(0, 2_000, seed=9).upper()])
    assert result["author"] == "a0"
    assert result["verdict"] == "attributed" or "letter case" in result["reason"]


def test_a_model_that_cannot_choose_calls_none_of_its_authors_a_stranger(style_run):
    undecided = iliad_cls.load(style_run)
    undecided.open_set.calibration = undecided.open_set.calibration._replace(ensemble_weight=1.0)
    undecided.calibration.passage.weights[:] = [0.0] * len(undecided.calibration.passage.weights)
    undecided.calibration.passage.bias[:] = [0.0] * 4
    results = undecided.predict(
        [generate_synthetic_text(author, 5_000, seed=9) for author in range(4)]
    )
    assert {result["verdict"] for result in results} == {"uncertain"}


def test_columns_in_a_mapping(model):
    assert [result["row"] for result in model.predict({"text": ["a", "b"]})] == [1, 2]
    for wrong in (None, {"text": "a"}):
        with pytest.raises(iliad_cls.UserError):
            model.predict(wrong)


@pytest.mark.parametrize(("word_count", "repeat_count"), [(500, 2), (500, 10), (250, 4), (60, 5)])
def test_known_authors_text_that_repeats_itself_is_not_a_strangers(model, word_count, repeat_count):
    text = generate_synthetic_text(0, word_count, seed=9)
    [result] = model.predict("\n".join([text] * repeat_count))
    assert (result["verdict"], result["stranger"]) == ("uncertain", pytest.approx(0.3))
    assert "repeats itself" in result["reason"]


def test_text_without_a_known_word_is_no_evidence_for_an_author(model):
    [result] = model.predict(" ".join(map(str, range(600))))
    assert result["no_evidence"] and result["stranger"] >= 0.3 - 1e-9


def test_error_rates_state_the_length_of_short_works(tmp_path):
    corpus = write_synthetic_corpus(tmp_path / "corpus", range(3), 8, 130)
    run = train_run(tmp_path / "run", "data=documents", f"data.path={corpus}")
    assert [row["words"] for row in run.metrics["error_rates"]] == [125]


@pytest.mark.parametrize(
    ("joint", "verdict"),
    [
        ([[0.96, 0, 0, 0, 0.04], [0, 0.9, 0, 0, 0.1]], "mixed"),
        ([[0.96, 0, 0, 0, 0.04], [0.4, 0, 0, 0, 0.6]], "uncertain"),
        ([[0.3, 0, 0, 0, 0.7], [0, 0.3, 0, 0, 0.7]], "uncertain"),
        ([[0.03, 0, 0, 0, 0.97], [0, 0.03, 0, 0, 0.97]], "unknown"),
    ],
)
def test_mixed_verdict_needs_the_threshold(model, joint, verdict):
    whole = Span(np.zeros((1, 4)), token_count=9_000, known_word_count=7_000, vector=None)
    fields = build_segmented_fields(
        Predictor(model), np.array(joint), token_counts=[8_000, 1_000], whole=whole
    )
    assert fields["verdict"] == verdict
