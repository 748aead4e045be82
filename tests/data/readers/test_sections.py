"""Sections of documents."""

import pytest
from support.corpora import require_corpus
from support.documents import read_sections, write_epub
from support.files import write_file

from iliad_cls.data.inputs import Document
from iliad_cls.data.readers import sections
from iliad_cls.data.readers.sections import Section, SectionLine, SectionStart


def test_document_lists_a_section_before_yielding_its_first_line():
    line = SectionLine("The storm came.\n")
    line.starts = [SectionStart(1, "2"), SectionStart(2, "2.1")]
    document = Document({"source": "a"}, [(1, "Preface.\n"), (2, line)])
    assert [len(document.sections) for _ in document.iterate_lines()] == [0, 2]
    assert sections.find_section(document.sections, 1) is None
    assert sections.find_section(document.sections, 2) == Section(2, "2.1", 2)


def test_select_sections_skips_a_title_and_unused_levels():
    outline = [
        Section(1, "Title", 1),
        Section(3, "1", 2),
        Section(4, "1.1", 2),
        Section(4, "1.2", 5),
        Section(3, "2", 9),
    ]
    assert [section.name for section in sections.select_sections(outline, 1)] == ["1", "2"]
    assert [section.name for section in sections.select_sections(outline, 2)] == ["1.1", "1.2", "2"]


def get_names(path, level):
    return [section.name for section in sections.select_sections(read_sections(path), level)]


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        (
            "CHAPTER IV\nText.\n\nChapter Twenty-One: Rain\nText.",
            ["CHAPTER IV", "Chapter Twenty-One: Rain"],
        ),
        ("ACT 2\n\nSCENE III. A room.\nText.\nScene 4\nText.\nACT III\nText.", ["2.3", "2.4", "3"]),
        ("Actus Primus, Scena Prima.\nText.\nZweiter Akt\nErster Auftritt\nText.", ["1.1", "2.1"]),
        ("THE FIRST BOOK\nText.\n\nEPILOGUE\nText.", ["EPILOGUE"]),
        ("I.\n\nText.\n\nII.\n\nText and\nI\nleft.", ["I.", "II."]),
        ("第一回 雨\n文。\n第二回 風\n文。", ["第一回 雨", "第二回 風"]),
        ("Chapter 1\nChapter 2\nChapter 3\n\nCHAPTER I\nText.", ["CHAPTER I"]),
        ("Chapter 1\nChapter 2\nChapter 3\n\nPreface.\n\nCHAPTER I\nText.", ["CHAPTER I"]),
        ("Chapter 4 shows it, as in\nAct I. Then\n\nPart of it.\nLetter I wrote.", []),
    ],
)
def test_plain_text_headings(tmp_path, text, expected_names):
    assert get_names(write_file(tmp_path / "a.txt", text), 2) == expected_names


def test_tei_divisions_are_named_by_number_or_heading(tmp_path):
    body = (
        '<div type="play"><head>Title</head><div type="prologue"><l>a</l></div><div type="note"/>'
        '<div type="act" n="II"><head>The Second</head><div type="scene"><l>b</l></div>'
        '<div type="scene" n="2.3"><stage>c</stage><l>d</l></div></div>'
        '<div type="chapter" n="9"><head>The<lb/>Storm</head><p>e</p></div></div>'
    )
    path = write_file(tmp_path / "a.xml", f"<TEI><text><body>{body}</body></text></TEI>")
    assert read_sections(path) == [
        Section(1, "prologue", 2),
        Section(1, "2", 3),
        Section(2, "2.1", 4),
        Section(2, "2.3", 5),
        Section(1, "The Storm", 6),
    ]


def test_scenes_nest_in_acts_when_their_headings_have_one_level(tmp_path):
    source = "# Play\n## Act I\n## Scene 1\na\n## Scene 2\nb\n## Act II, Scene 1\nc\n"
    path = write_file(tmp_path / "a.md", source)
    assert get_names(path, 1) == ["1", "2"]
    assert get_names(path, 2) == ["1.1", "1.2", "2.1"]


def test_epub_chapter_without_a_heading_is_a_section(tmp_path):
    chapters = ["<html><h2>Rain</h2><p>a</p></html>", "<html><p>b</p></html>"]
    path = write_epub(tmp_path / "a.epub", chapters)
    assert read_sections(path) == [Section(2, "Rain", 1), Section(2, "2", 3)]


def test_dracor_plays_have_five_acts():
    for path in (require_corpus("plays") / "questioned").iterdir():
        assert [name for name in get_names(path, 1) if name.isdigit()] == list("12345")
