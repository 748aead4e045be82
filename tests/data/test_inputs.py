"""Conversion of Python arguments to documents."""

import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
from support.commands import run_subprocess
from support.corpora import DEMO_AUTHORS, read_demo_lines
from support.files import write_file
from support.training import FAST_NGRAM_OVERRIDES

import iliad_cls
from iliad_cls.data import inputs

TEXTS = ["first text", "second text"]


def read_documents(texts):
    return [
        (document.origin["source"], "".join(line for _, line in document.lines).strip())
        for document in inputs.iterate_documents(texts)
    ]


@pytest.mark.parametrize(
    "texts",
    [
        TEXTS,
        np.array(TEXTS),
        np.array(TEXTS)[:, None],
        pandas.Series(TEXTS, index=["same", "same"]),
        pandas.DataFrame({"Text": TEXTS, "author": ["a", "b"]}),
        {"Text": TEXTS},
        dict(zip("ab", TEXTS, strict=True)),
        [{"TEXT": text} for text in TEXTS],
    ],
)
def test_every_container_yields_the_same_texts(texts):
    assert [text for _, text in read_documents(texts)] == TEXTS
    assert inputs.read_samples(texts) == TEXTS


def test_paths_are_read_as_files(tmp_path):
    paths = [write_file(tmp_path / f"{index}.txt", text) for index, text in enumerate(TEXTS)]
    expected = list(zip(map(str, paths), TEXTS, strict=True))
    assert read_documents(paths) == read_documents(tmp_path) == expected
    assert read_documents({"letter": paths[0]}) == [("letter", TEXTS[0])]
    assert [text.strip() for text in inputs.read_samples(paths)] == TEXTS
    with pytest.raises(iliad_cls.UserError, match=r"latin\.txt"):
        read_documents(write_file(tmp_path / "latin.txt", "café au lait".encode("latin-1")))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (Path("missing.txt"), "does not exist"),
        ([b"text"], "is bytes"),
        (["text", None], r"\[1\] is None"),
        ([["two", "tokens"]], "is list"),
        ({"text": TEXTS, "author": ["a"]}, "one length"),
    ],
)
def test_invalid_texts_raise_user_error(texts, message):
    with pytest.raises(iliad_cls.UserError, match=message):
        read_documents(texts)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TEXTS, "no author labels"),
        (pandas.Series(TEXTS), "no author labels"),
        ((TEXTS * 3, ["a", "b"] * 3), "two columns"),
        (Path("missing.csv"), "does not exist"),
    ],
)
def test_train_rejects_invalid_data(data, message, tmp_path):
    with pytest.raises(iliad_cls.UserError, match=message):
        iliad_cls.train([f"hydra.run.dir={tmp_path}"], data=data)


def test_train_reads_a_table_from_a_path(tmp_path):
    rows = [(line, style) for style in DEMO_AUTHORS for line in read_demo_lines(style)[:40]]
    path = tmp_path / "my corpus (1).csv"
    pandas.DataFrame(rows, columns=["Text", "Author"]).to_csv(path)
    run = iliad_cls.train([*FAST_NGRAM_OVERRIDES, f"hydra.run.dir={tmp_path / 'run'}"], data=path)
    assert len(iliad_cls.load(run).predict(path)) == len(rows)


def test_inputs_module_does_not_import_tensorflow():
    code = "import sys, iliad_cls.data.inputs; print('tensorflow' in sys.modules)"
    assert run_subprocess("-c", code, program=[sys.executable]).stdout.strip() == "False"
