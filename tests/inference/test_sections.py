"""Results for acts, scenes and chapters."""

import csv
import io

import pytest
from support.commands import run_cli
from support.corpora import generate_synthetic_text
from support.files import write_file
from support.questioned import assert_consistent_fields, generate_play, select_fields

import iliad_cls
from iliad_cls.inference import questioned

PLAY = generate_play([[(0, 1_130), (0, 1_200)], [(1, 1_340), (1, 900)], [(2, 2_100), (0, 2_000)]])


def test_each_act_gets_a_result_and_a_shared_act_is_mixed(style_model):
    results = style_model.predict(PLAY, "section")
    assert select_fields(results, "section", "verdict") == [
        ("1", "attributed"),
        ("2", "attributed"),
        ("3", "mixed"),
    ]
    assert [result["author"] for result in results[:2]] == ["a0", "a1"]
    assert_consistent_fields(results)
    assert sum(result["tokens"] for result in results) == style_model.predict(PLAY)[0]["tokens"]


def test_a_scene_has_the_result_of_its_lines_alone(style_model):
    results = style_model.predict(PLAY, "section", section_level=2)
    assert [result["section"] for result in results] == ["1.1", "1.2", "2.1", "2.2", "3.1", "3.2"]
    lines = PLAY.split("\n")
    texts = ["\n".join(lines[result["first_line"] - 1 : result["last_line"]]) for result in results]
    assert "\n".join(texts) == PLAY
    for result, expected in zip(results, style_model.predict(texts), strict=True):
        assert result["tokens"] == expected["tokens"]
        assert result["confidence"] == pytest.approx(expected["confidence"], abs=1e-4)
    assert results[2]["opening"].split() == generate_synthetic_text(1, 1_340, 121).split()[:8]


def test_sections_are_the_same_when_spooled_to_a_file(style_model, monkeypatch):
    expected = style_model.predict(PLAY, "section")
    monkeypatch.setattr(questioned, "_MAX_SPOOL_MEMORY_BYTES", 100)
    monkeypatch.setattr(questioned, "_CHUNK_CHARACTERS", 1_000)
    assert style_model.predict(PLAY, "section") == expected


def test_text_outside_any_section_has_no_section_name(style_model):
    preface = generate_synthetic_text(3, 300, seed=9)
    results = style_model.predict([f"{preface}\n\n{PLAY}", f"\n\n{PLAY}", preface, ""], "section")
    names = [result["section"] for result in results]
    assert names == [None, "1", "2", "3", "1", "2", "3", None, None]


def test_segments_start_exactly_at_sections_and_name_them(style_model):
    segments = style_model.predict(PLAY, "segment")
    scenes = style_model.predict(PLAY, "section", section_level=2)
    assert select_fields(segments, "section", "author") == [
        ("1.1", "a0"),
        ("2.1", "a1"),
        ("3.1", "a2"),
        ("3.2", "a0"),
    ]
    first_lines = {scene["section"]: scene["first_line"] for scene in scenes}
    for segment in segments:
        assert segment["first_line"] == first_lines[segment["section"]]
        remaining_text = "\n".join(PLAY.split("\n")[segment["first_line"] - 1 :])
        assert " ".join(remaining_text.split()).startswith(segment["opening"])


def test_predict_prints_markdown_chapters_by_name(style_run, tmp_path):
    chapters = [
        f"## {name}\n\n{generate_synthetic_text(author, 900, seed=9)}"
        for author, name in enumerate(["The Storm", "=The Calm"])
    ]
    path = write_file(tmp_path / "book.md", "\n\n".join(["# A Book", *chapters]))
    table = run_cli("predict", style_run, path, "--per=section").stdout
    assert "opening" in table
    assert "book.md, section The Storm" in table
    printed = run_cli("predict", style_run, path, "--per=section", "--format=csv").stdout
    rows = list(csv.DictReader(io.StringIO(printed)))[-2:]
    assert select_fields(rows, "section", "author") == [("The Storm", "a0"), ("'=The Calm", "a1")]


def test_an_unreadable_file_has_no_sections(style_run, tmp_path):
    path = write_file(tmp_path / "play.txt", f"{PLAY} café été à la fin".encode("latin-1"))
    outcome = run_cli("predict", style_run, path, "--per=section")
    assert outcome.assert_user_error("--encoding")
    assert outcome.stdout == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": "section", "section_level": 0}, "at least 1"),
        ({"per": "document", "section_level": 2}, "--per section"),
        ({"per": "chapter"}, "section, segment"),
    ],
)
def test_invalid_section_options_are_rejected(style_model, options, message):
    with pytest.raises(iliad_cls.UserError, match=message):
        style_model.predict(PLAY, **options)
