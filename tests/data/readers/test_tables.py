"""Tests of compressed tables, missing headers, path columns, and XLSX and Parquet details."""

import gzip
import json
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from support.files import write_file
from support.training import build_data_config

from iliad_cls import UserError
from iliad_cls.common import limits
from iliad_cls.data import inputs
from iliad_cls.data.corpus import sources
from iliad_cls.data.readers import formats

EXPECTED = [("First text", "a"), ("Second text", "b")]
TABLES = {
    "a.csv.gz": "text,author\nFirst text,a\nSecond text,b\n",
    "a.TSV.GZ": "text\tauthor\nFirst text\ta\nSecond text\tb\n",
    "a.txt.gz": "text\tauthor\nFirst text\ta\nSecond text\tb\n",
    "a.jsonl.gz": "\n".join(json.dumps({"text": text, "author": name}) for text, name in EXPECTED),
    "mislabelled.csv": "text,author\nFirst text,a\nSecond text,b\n",
}


def read_table(path, *overrides):
    return sources.read_corpus(build_data_config("data=table", f"data.path={path}", *overrides))


def get_pairs(corpus):
    return [example[:2] for example in corpus.examples]


def write_workbook(path, rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("name", TABLES)
def test_gzip_table_is_read(tmp_path, name):
    path = write_file(tmp_path / name, gzip.compress(TABLES[name].encode()))
    assert get_pairs(read_table(path)) == EXPECTED


def test_gzip_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CORPUS_BYTES", 10_000)
    path = write_file(tmp_path / "a.csv.gz", gzip.compress(b"text,author\nx,a" + b"\n" * 20_000))
    with pytest.raises(UserError, match="more than the limit of 10,000 bytes, unpacked"):
        read_table(path)


def test_truncated_gzip_is_named(tmp_path):
    path = write_file(tmp_path / "a.csv.gz", gzip.compress(TABLES["a.csv.gz"].encode())[:-12])
    with pytest.raises(UserError, match="a.csv.gz cannot be read as gzip"):
        read_table(path)


@pytest.mark.parametrize(
    "rows",
    [
        [["0", "a", "Well, yes, and no"], ["1", "b", "No"]],
        [["a", "short", "x"], ["a", "words", "y"]],
        [["a", "It rained all day.", "x"], ["b", "No", "y"]],
    ],
)
def test_missing_header_is_named(tmp_path, rows):
    text_path = write_file(tmp_path / "a.txt", "".join("\t".join(row) + "\n" for row in rows))
    for path in (text_path, write_workbook(tmp_path / "a.xlsx", rows)):
        with pytest.raises(UserError, match="has no header.*3 columns, including text and author"):
            read_table(path)


@pytest.mark.parametrize(
    ("name", "content", "overrides"),
    [
        ("a.csv", "author,text\na,texts/1.txt\nb,texts/2 b.html\n", []),
        ("a.csv", "author,File Name\na,texts\\1.txt\nb,./texts/2 b.html\n", []),
        ("a.csv", "author,source\na,texts/1.txt\nb,texts/2 b.html\n", ["data.text_column=source"]),
        ("a.csv", "a,texts/1.txt,Title\nb,texts/2 b.html,\n", []),
        (
            "a.json",
            '[{"author":"a","path":"texts/1.txt"},{"author":"b","path":"texts/2 b.html"}]',
            [],
        ),
    ],
)
def test_path_column_reads_the_files(tmp_path, name, content, overrides):
    write_file(tmp_path / "texts/1.txt", "First text")
    write_file(tmp_path / "texts/2 b.html", "<p>Second text</p>")
    corpus = read_table(write_file(tmp_path / name, content), *overrides)
    assert get_pairs(corpus) == EXPECTED
    assert corpus.has_passages
    assert len(set(corpus.work_ids)) == 2


def test_missing_listed_file_is_named_and_the_others_are_read(tmp_path):
    write_file(tmp_path / "2.txt", "Second text")
    path = write_file(tmp_path / "a.csv", "author,file\na,1.txt\nb,2.txt\n")
    with pytest.raises(UserError, match="row 1: the file .*1.txt does not exist"):
        read_table(path)
    reader = inputs.DocumentReader("utf-8", None, print)
    line_lists = [list(document.lines) for document in reader.read_documents([path], [])]
    assert line_lists == [[], [(1, "Second text")]]
    with pytest.raises(UserError, match="1.txt does not exist"):
        reader.raise_errors()


def test_text_that_resembles_a_path_is_not_opened(tmp_path):
    private_path = write_file(tmp_path / "private.txt", "Private")
    path = write_file(tmp_path / "a.csv", f"text,author\n{private_path},a\nHi,b\nsee notes.txt,b\n")
    assert list(read_table(path).texts) == [str(private_path), "Hi", "see notes.txt"]
    [document] = inputs.iterate_documents([{"text": str(private_path)}])
    assert list(document.lines) == [(1, str(private_path))]


def test_in_memory_corpus_reads_a_path_column(tmp_path):
    table = [(str(write_file(tmp_path / f"{name}.txt", text)), name) for text, name in EXPECTED]
    assert get_pairs(sources.build_corpus_from_table(table, build_data_config())) == EXPECTED


def test_strict_ooxml_workbook_is_read(tmp_path):
    transitional_path = write_workbook(tmp_path / "a.xlsx", [("text", "author"), *EXPECTED])
    strict_path = tmp_path / "strict.xlsx"
    with zipfile.ZipFile(transitional_path) as source, zipfile.ZipFile(strict_path, "w") as strict:
        for name in source.namelist():
            content = source.read(name).decode()
            for schema in ("spreadsheetml", "officeDocument"):
                content = content.replace(
                    f"schemas.openxmlformats.org/{schema}/2006/", f"purl.oclc.org/ooxml/{schema}/"
                )
            strict.writestr(name, content)
    assert get_pairs(read_table(strict_path)) == EXPECTED


def test_parquet_nanoseconds_are_truncated_to_microseconds(tmp_path):
    times = pyarrow.array([1_234_567_891], pyarrow.timestamp("ns"))
    nested = pyarrow.StructArray.from_arrays([times], ["time"])
    table = pyarrow.table({"text": ["x"], "sent": times, "meta": nested})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    [row] = formats.read_rows(tmp_path / "a.parquet", ["text", "meta.time"], "utf-8")
    assert row["sent"] == row["meta"]["time"] == "1970-01-01T00:00:01.234567"


def test_hugging_face_parquet_gives_class_names(tmp_path):
    features = {
        "text": {"dtype": "string", "_type": "Value"},
        "label": {"names": ["Sport", "Science & Nature"], "_type": "ClassLabel"},
    }
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pyarrow.table({"text": ["x", "y", "z"], "label": [1, 0, -1]}, metadata=metadata)
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    corpus = read_table(tmp_path / "a.parquet", "data.author_column=label")
    assert get_pairs(corpus) == [("x", "Science & Nature"), ("y", "Sport")]
