"""Tests of the input types that `explore` accepts."""

import pandas
import pytest
from support.corpora import generate_synthetic_text

import iliad_cls

TEXTS = [generate_synthetic_text(author, 300) for author in range(4)]


def test_explore_keeps_texts_with_repeated_labels():
    exploration = iliad_cls.explore(pandas.Series(TEXTS, index=["a", "a", "b", "a"]))
    assert exploration.names == ["a", "a (2)", "b", "a (3)"]
    assert exploration.distances.to_frame().shape == (4, 4)


@pytest.mark.parametrize(
    "texts", [TEXTS, pandas.DataFrame({"Text": TEXTS}), [(text, "a") for text in TEXTS]]
)
def test_explore_accepts_unnamed_texts(texts):
    assert len(iliad_cls.explore(texts).names) == len(TEXTS)


@pytest.mark.parametrize("paths", ["my corpus", ["a b.txt", "c d.txt", "e f.txt"], TEXTS[0]])
def test_explore_reports_missing_paths(paths):
    with pytest.raises(iliad_cls.UserError, match="does not exist"):
        iliad_cls.explore(paths)
