"""Tests of reading corpora from tables and directories."""

import json
import unicodedata

import pytest
from support.corpora import require_corpus
from support.files import write_file
from support.training import build_data_config

from iliad_cls import UserError
from iliad_cls.common import limits
from iliad_cls.data.corpus.sources import read_corpus

ROWS = [('He said, "go"; so', "NA"), ("Two\nlines é 月", "007")]
CLEAN = 'text,author\n"He said, ""go""; so",NA\n"Two\nlines é 月",007\n'
TABLES = {
    "clean.csv": CLEAN,
    "bom.CSV": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": 'sep=;\ntext;author\n"He said, ""go""; so";NA\n"Two\nlines é 月";007',
    "tabs.txt": 'author\ttext\nNA\t"He said, ""go""; so"\n007\t"Two\nlines é 月"\n',
    "header.csv": CLEAN.replace("text,author", " TEXT , Author ,,"),
    "title.csv": "My text corpus,\n\n" + CLEAN,
    "empty rows.csv": CLEAN.replace("NA\n", "NA\n\n,\n") + "\n\n",
    "array.json": json.dumps([{"text": text, "author": author} for text, author in ROWS], indent=1),
    "broken header.csv": CLEAN.replace("text,", '"text\n",'),
    "données (1).jsonl": "\n\n".join(
        json.dumps({"Text": text, "author": author}) for text, author in ROWS
    ),
}


def read_layout(layout, path, *overrides):
    return read_corpus(build_data_config(f"data={layout}", f"data.path={path}", *overrides))


@pytest.mark.parametrize("name", TABLES)
def test_table_variants_yield_identical_examples(tmp_path, name):
    examples = read_layout("table", write_file(tmp_path / name, TABLES[name])).examples
    assert examples == [(*row, "", row_number) for row_number, row in enumerate(ROWS, 1)]


def test_plain_tsv_preserves_quotation_marks(tmp_path):
    path = write_file(tmp_path / "a.tsv", 'text\tauthor\n"Go," he said\ta\n"And then\tb\n')
    assert list(read_layout("table", path).texts) == ['"Go," he said', '"And then']


def test_quotation_across_tsv_rows_does_not_merge_rows(tmp_path):
    path = write_file(tmp_path / "a.tsv", 'text\tauthor\n"Hello\ta\nplain\tb\ngoodbye"\tb\n')
    assert list(read_layout("table", path).texts) == ['"Hello', "plain", 'goodbye"']


def test_path_is_not_interpolated(tmp_path):
    assert len(read_layout("table", write_file(tmp_path / "a${b}.csv", CLEAN)).examples) == 2


def test_table_with_custom_columns_splits_long_rows_and_skips_incomplete_rows(tmp_path):
    path = write_file(
        tmp_path / "a.csv", f"正文,who,book\n{'long ' * 99_999},a,x\n,b,y\nno author,,z\n"
    )
    corpus = read_layout(
        "table", path, "data.text_column=正文", "data.author_column=who", "data.work_column=book"
    )
    assert corpus.has_works
    assert [len(example.text.split()) for example in corpus.examples] == [500] * 199 + [499]
    assert "skipped 2 rows without text or author: 2, 3" in corpus.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "body,who\nx,y\n", "expected the columns text, author, but found 'body', 'who'"),
        ("a.csv", "text,author\nfine,a\none, two,a\n", "line 3: 3 cells under 2 columns"),
        ("a.csv", 'text,author\n"never closed,a\nmore,b\n', "line 2: unexpected end of data"),
        ("a.csv", "text,Text,author\n", "more than one column is named text"),
        ("a.csv", "text,author\n", "holds no labelled text"),
        ("a.csv", "", "found nothing"),
        ("a.xlsx", b"PK\3\4\0\0\xff", "cannot be read as XLSX"),
        ("a.csv", "text,author".encode("utf-16-le"), "line 1: it is binary"),
        ("a.jsonl", '{"text": "a", "author": "b"}\n{"text": ', "line 2"),
        ("a.jsonl", '{"text": ["a"], "author": "b"}', "text is a list"),
    ],
)
def test_invalid_table_error_names_file_and_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_layout("table", write_file(tmp_path / name, content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_layout_skips_blank_lines_and_hidden_files(tmp_path, encoding):
    write_file(
        tmp_path / unicodedata.normalize("NFD", "Zoé.TXT"),
        "one\r\n\r\n two é \r\n".encode(encoding),
    )
    write_file(tmp_path / ".hidden.txt", "no")
    write_file(tmp_path / ".git/x.txt", "no")
    write_file(tmp_path / "notes.png", "no")
    corpus = read_layout("lines", tmp_path)
    assert corpus.examples == [("one", "Zoé", "Zoé.TXT", 1), ("two é", "Zoé", "Zoé.TXT", 3)]
    assert len(corpus.notes) == 1 and "notes.png" in corpus.notes[0]


def test_non_utf8_files_require_explicit_encoding(tmp_path):
    for name in ("a", "b"):
        write_file(tmp_path / f"{name}.txt", "plain\ncafé".encode("latin-1"))
    with pytest.raises(UserError, match=r"a.txt \(line 2.*b.txt \(line 2.*UTF-8.*data.encoding"):
        read_layout("lines", tmp_path)
    assert read_layout("lines", tmp_path, "data.encoding=latin-1").texts[1] == "café"
    with pytest.raises(UserError, match="Unknown encoding"):
        read_layout("lines", tmp_path, "data.encoding=hex")


def test_documents_in_both_layouts_are_read_completely(tmp_path):
    write_file(tmp_path / "Li Bai" / "poems.txt", "床前明月光，" * 9)
    write_file(tmp_path / "Austen_Emma_1.txt", "a short one")
    write_file(tmp_path / "README.txt", "not an author")
    corpus = read_layout("documents", tmp_path, "data.passage_tokens=20")
    assert corpus.authors == ["Austen", "Li Bai"]
    assert list(corpus.texts) == ["a short one", "床前明月光，" * 4, "床前明月光，" * 5]
    assert any("README.txt" in note for note in corpus.notes)


def test_gutenberg_header_and_licence_are_removed(tmp_path):
    for path in require_corpus("gutenberg-raw").iterdir():
        write_file(tmp_path / path.name, path.read_bytes())
    corpus = read_layout("documents", tmp_path, "data.encoding=latin1")
    assert not any("Gutenberg" in text or "Produced by" in text for text in corpus.texts)
    assert sum("removed Project Gutenberg" in note for note in corpus.notes) == 2


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MAX_LINE_CHARACTERS", "line 1: longer than"),
        ("MAX_CORPUS_BYTES", "more than the limit"),
        ("MAX_FILE_BYTES", "larger than"),
        ("MAX_AUTHORS", "4 authors"),
    ],
)
def test_input_above_limit_raises_user_error(tmp_path, monkeypatch, limit, message):
    for name in "abcd":
        write_file(tmp_path / f"{name}.txt", "four words in all")
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(UserError, match=message):
        read_layout("lines", tmp_path)
