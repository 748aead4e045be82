"""Tests of author and work inference from file names and labels."""

from pathlib import PurePosixPath as Path

import pytest
from support.files import write_file
from support.training import build_data_config

from iliad_cls.data.corpus import author_names
from iliad_cls.data.corpus.sources import read_corpus


@pytest.mark.parametrize(
    "expected",
    [
        {
            "Austen_Pride_and_Prejudice": "Austen",
            "Austen_Emma - volume 1": "Austen",
            "Austen_Emma_-_2": "Austen",
        },
        {
            "mary_abel_-_x": "mary abel",
            "mary_birch__y": "mary birch",
            "Mary Cole - A_B": "Mary Cole",
        },
        {"Li Bai/a_b": "Li Bai", "nameless": ""},
    ],
)
def test_infer_authors_parses_each_file_name_layout(expected):
    assert author_names.infer_authors([Path(f"{name}.txt") for name in expected]) == list(
        expected.values()
    )


@pytest.mark.parametrize(
    ("files", "expected_work_count"),
    [
        (["A_epic_chunk1", "A_epic_chunk2", "A_ode_chunk1"], 2),
        (["A/Emma, Vol. II", "A/Emma, Vol. III", "A/EmmaPart1", "A/EmmaPart2"], 2),
        (["A/chapter 1", "A/chapter 2", "B/chapter 1"], 2),
        (
            ["A_01", "A_02", "A_essay_3", "A/essay4", "A_March1", "A_March2", "A/book1", "A/book2"],
            8,
        ),
    ],
)
def test_infer_works_merges_numbered_parts_but_not_numbered_essays(files, expected_work_count):
    assert (
        len(set(author_names.infer_works([Path(f"{name}.txt") for name in files])))
        == expected_work_count
    )


def test_read_corpus_merges_equivalent_names_and_skips_missing_authors(tmp_path):
    labels = [
        "1",
        "1.0",
        "O'Neil",
        "O’Neil\u200e",
        "Zoé",
        "Zoe\u0301",
        "Nan",
        "NaN",
        "#N/A",
        "Unknown",
    ]
    path = write_file(
        tmp_path / "a.csv", "text,author\n" + "".join(f"a,{label}\n" for label in labels)
    )
    corpus = read_corpus(build_data_config("data=table", f"data.path={path}"))
    assert corpus.authors == ["1", "Nan", "O'Neil", "Zoé"]
    assert "left out Unknown" in corpus.notes[0] and "skipped 2 rows" in corpus.notes[1]
