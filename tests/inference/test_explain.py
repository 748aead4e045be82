"""The evidence that `explain` collects, its page and its chart files."""

import dataclasses

import numpy as np
import pytest
from support.commands import run_cli
from support.corpora import generate_synthetic_text, read_demo_lines
from support.files import read_csv, write_file
from support.questioned import generate_play

import iliad_cls
from iliad_cls.common import limits
from iliad_cls.data import inputs
from iliad_cls.inference import explain
from iliad_cls.model import word_statistics

PLAY = generate_play([[(0, 1_130), (0, 1_200)], [(1, 1_340), (1, 900)]])


def explain_text(model, text, **options):
    documents = inputs.iterate_documents(text)
    [explanation] = explain.explain_documents(
        model, documents, explain.ExplanationOptions(**options)
    )
    return explanation


def write_messages(path, authors):
    rows = [
        f"<i>{author}\t{text}"
        for author in authors
        for text in generate_synthetic_text(author, 900, seed=9).split("\n")
    ]
    return write_file(path, "\n".join(["sender\tbody", *rows]))


@pytest.fixture(scope="module", params=["demo_run", "documents_run"])
def model(request):
    """A model without its index of shared passages, since the demo's lines were trained on."""
    loaded_model = iliad_cls.load(request.getfixturevalue(request.param))
    return dataclasses.replace(loaded_model, shared_passage_index=None)


def test_removing_the_top_words_matters_more_than_removing_others(model):
    explanation = explain_text(model, "\n".join(read_demo_lines("chronicle")[-20:]))

    def compute_log_odds_without(word_indices):
        text = "".join(np.delete(np.array(explanation.words, object), word_indices))
        others = model.predict([text])[0]["probabilities"]
        return np.log(others.pop("chronicle") / sum(others.values()))

    random = np.random.default_rng(0)
    random_log_odds = [
        compute_log_odds_without(random.permutation(len(explanation.words))[:25]) for _ in range(10)
    ]
    assert compute_log_odds_without(np.argsort(-explanation.weights)[:25]) < min(random_log_odds)


def test_rolling_attribution_finds_the_splice(model):
    first, second = ("\n".join(read_demo_lines(style)[-80:]) for style in ("ballad", "logbook"))
    explanation = explain_text(model, f"{first}\n{second}")
    assert "".join(explanation.words) == f"{first}\n{second}"
    splice_offsets = explanation.rolling.centers - len(first.split())
    top_authors = explanation.rolling.predictions.probabilities.argmax(axis=1)
    assert set(top_authors[splice_offsets < -80]) == {0}
    assert set(top_authors[splice_offsets > 80]) == {2}


def test_each_window_has_the_prediction_of_its_words(style_model):
    words = generate_synthetic_text(0, 1_700, seed=9).split()
    rolling = explain_text(style_model, " ".join(words), window=1_000, step=300).rolling
    assert rolling.starts.tolist() == [0, 300, 600, 700]
    results = style_model.predict(
        " ".join(words[start : start + 1_000]) for start in rolling.starts
    )
    expected = [result["confidence"] for result in results]
    np.testing.assert_allclose(rolling.predictions.confidence, expected, atol=1e-4)


def test_segments_and_sections_are_located_in_words(style_model):
    explanation = explain_text(style_model, PLAY)
    second_act_offset = len(PLAY[: PLAY.index("ACT 2")].split())
    assert [part.word_offset for part in explanation.sections] == [0, second_act_offset]
    assert [part.word_offset for part in explanation.segments] == [0, second_act_offset]
    assert len(explain_text(style_model, PLAY, section_level=2).sections) == 4


def test_terms_are_whole_words_and_marks():
    counts = word_statistics.count_terms(["I’ll say 'tis well-known... ok :) OK!! 天天", "ve"])
    expected = "i'll say ' tis well-known ... ok :) ok !! 天 天 ve"
    assert sorted(counts.elements()) == sorted(expected.split())


def test_markers_are_ranked_by_their_evidence_in_the_text():
    statistics = word_statistics.WordStatistics(
        known_words=["upon", "whilst", "the", "rare", "!"],
        counts=np.array([[90, 1, 600, 12, 10, 9_287], [10, 80, 600, 1, 60, 9_249]]),
    )
    text_counts = {"upon": 9, "the": 60, "!": 4}
    markers = statistics.find_text_markers(text_counts, 1_000, author=0, other_authors=[1])
    assert [(marker.word, marker.occurrences, marker.log_ratio > 0) for marker in markers] == [
        ("upon", 9, True),
        ("!", 4, False),
        ("whilst", 0, True),
    ]
    assert (markers[0].text_rate, markers[0].rates) == (9, [9, 1])


def test_page_of_a_collaboration_shows_shares_sections_and_held_out_works(
    browser, style_run, tmp_path
):
    page_path = tmp_path / "play.html"
    source = write_file(tmp_path / "play.txt", PLAY)
    assert "mixed" in run_cli("explain", style_run, source, "--html", page_path).stdout
    page = browser.new_page()
    page.goto(page_path.as_uri())
    assert page.inner_text(".lead").startswith("Mixed")
    assert page.locator(".shares td:first-child").all_inner_texts() in (["a0", "a1"], ["a1", "a0"])
    assert page.locator(".segments td:first-child").all_inner_texts() == ["1.1", "2.1"]
    assert page.locator(".sections td:first-child").all_inner_texts() == ["1", "2"]
    assert page.locator(".held-out-works tr").count() == 1 + 16
    markers = page.locator(".markers td:first-child").all_inner_texts()
    assert markers
    assert set(markers) <= set(PLAY.replace(",", " , ").replace(".", " . ").split())


def test_chart_files_follow_the_options_and_replace_no_edited_file(style_run, tmp_path):
    source = write_file(tmp_path / "play.txt", PLAY)
    directory = tmp_path / "chart"
    command = ["explain", style_run, source, "--html", tmp_path / "a.html", "--out", directory]
    assert run_cli(*command, "--window=800", "--step=700").exit_code == 0
    rows = read_csv(directory / "rolling.csv")
    assert [(row["first_word"], row["last_word"]) for row in rows[:2]] == [
        ("1", "800"),
        ("701", "1500"),
    ]
    assert (rows[0]["section"], rows[-1]["section"], rows[-1]["segment"]) == ("1", "2", "2")
    assert float(rows[0]["confidence.a0"]) > 0.5
    assert float(rows[-1]["confidence.a1"]) > 0.5
    assert (directory / "rolling.pdf").read_bytes().startswith(b"%PDF")
    assert (directory / "rolling.png").read_bytes().startswith(b"\x89PNG")
    assert "window 800, step 700" in (directory / "rolling.svg").read_text()
    write_file(directory / "rolling.csv", "edited")
    assert run_cli(*command).assert_user_error("rolling.csv", "modified")
    assert (directory / "rolling.csv").read_text() == "edited"
    assert run_cli(*command, "--window=0").assert_user_error("Invalid --window 0")
    assert run_cli(*command, "--window=2500", "--step=0").assert_user_error("Invalid --step 0")


def test_default_window_of_a_short_text_has_evidence_about_strangers(style_model):
    rolling = explain_text(style_model, generate_synthetic_text(0, 200, seed=99)).rolling
    assert rolling.window == 100
    assert not np.isclose(rolling.predictions.joint[:, -1], 0.3).all()


def test_too_many_windows_are_refused_with_a_step_that_works(style_model, monkeypatch):
    monkeypatch.setattr("iliad_cls.inference.rolling._MAX_WINDOW_COUNT", 10)
    text = generate_synthetic_text(0, 200, seed=9)
    with pytest.raises(iliad_cls.UserError, match="Use at least 11"):
        explain_text(style_model, text, window=100, step=10)
    assert len(explain_text(style_model, text, window=100, step=11).rolling.starts) == 11


def test_a_table_is_explained_as_one_text_or_by_group(style_run, tmp_path, monkeypatch):
    page_path = tmp_path / "page.html"
    options = ["--html", page_path, "--text-column=body"]
    outcome = run_cli("explain", style_run, write_messages(tmp_path / "a.tsv", [2]), *options)
    assert "a.tsv, 90 rows  attributed  a2" in outcome.stdout
    assert "in 90 rows" in page_path.read_text()
    command = ["explain", style_run, write_messages(tmp_path / "b.tsv", [0, 1]), *options]
    outcome = run_cli(*command, "--group-by=sender")
    assert "group <i>1, 90 rows  attributed  a1" in outcome.stdout
    html = page_path.read_text()
    assert html.count("<svg") == html.count("Attributed to") == 2
    assert "<i>" not in html
    monkeypatch.setattr(explain, "_MAX_GROUP_COUNT", 1)
    assert run_cli(*command, "--group-by=sender").assert_user_error("limit of 1 groups")


def test_shared_passages_are_listed_and_are_no_evidence(style_run, style_model, tmp_path):
    known_text = generate_synthetic_text(0, 1_500, seed=0)
    unshared_text = generate_synthetic_text(1, 300, seed=9)
    explanation = explain_text(style_model, f"{unshared_text}\n{known_text}")
    assert "".join(explanation.words) == unshared_text
    assert explanation.markers == explain_text(style_model, unshared_text).markers
    page_path = tmp_path / "page.html"
    run_cli("explain", style_run, write_file(tmp_path / "a.txt", known_text), "--html", page_path)
    html = page_path.read_text()
    assert "repeats known text" in html
    assert "These 1,500 words are left out" in html


def test_explain_rejects_overwriting_input_and_empty_or_oversized_text(
    style_run, tmp_path, monkeypatch
):
    text, page = write_file(tmp_path / "a.txt", "one two three"), tmp_path / "a.html"
    assert run_cli("explain", style_run, text, "--html", text).assert_user_error("overwrite")
    assert run_cli(
        "explain", style_run, write_file(tmp_path / "b.txt", "\n"), "--html", page
    ).assert_user_error("no text")
    monkeypatch.setattr(limits, "MAX_EXPLAINED_TOKENS", 2)
    assert run_cli("explain", style_run, text, "--html", page).assert_user_error("limit")
