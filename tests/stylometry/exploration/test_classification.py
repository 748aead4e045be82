"""Tests of the Delta classification in `explore`."""

from support.corpora import generate_synthetic_text
from support.files import read_csv

import iliad_cls

ROWS = [
    {
        "text": generate_synthetic_text(author, 1_500, work),
        "author": f"A{author}",
        "work": f"w{work}",
    }
    for author, work_count in enumerate([3, 3, 1])
    for work in range(work_count)
]
UNLABELLED_ROW = {"text": generate_synthetic_text(1, 1_500, 9), "author": "", "work": "letter"}


def test_leave_one_out_uses_nearest_other_labelled_text():
    unlabelled_copy = UNLABELLED_ROW | {"text": ROWS[0]["text"] + " end"}
    exploration = iliad_cls.explore([*ROWS, unlabelled_copy], words=30, distance="burrows")
    assert exploration.classification[0].distance == exploration.distances.array[0, 1:-1].min()


def test_word_frequent_in_one_text_does_not_decide_its_author():
    rows = [dict(row) for row in ROWS]
    rows[0]["text"] += " adam" * 100
    rows[3]["text"] += " adam"
    assert iliad_cls.explore(rows, words=100).classification[0].predicted == "A0"


def test_accuracy_omits_author_with_one_text():
    exploration = iliad_cls.explore(ROWS, words=100)
    assert [result.is_correct for result in exploration.classification] == [True] * 6 + [None]
    assert exploration.accuracy == 1


def test_samples_and_copies_of_held_out_text_are_not_candidates():
    rows = [*ROWS, ROWS[-1] | {"work": "copy"}]
    results = iliad_cls.explore(rows, words=100, sample=500).classification
    assert {result.is_correct for result in results if result.author == "A2"} == {None}
    assert all(result.text[:5] != result.nearest_text[:5] for result in results)


def test_classification_is_empty_without_labels():
    exploration = iliad_cls.explore([row["text"] for row in ROWS])
    assert (exploration.classification, exploration.nearest_authors) == ([], {})
    assert exploration.accuracy is None


def test_nearest_authors_are_saved_and_removed_when_outdated(tmp_path):
    exploration = iliad_cls.explore([*ROWS, UNLABELLED_ROW], tmp_path, words=100)
    assert exploration.nearest_authors["letter"][0].author == "A1"
    rows = read_csv(tmp_path / "nearest_authors.csv")
    assert [row["rank"] for row in rows] == ["1", "2", "3"]
    assert (rows[0]["text"], rows[0]["author"]) == ("letter", "A1")
    assert "6 of 6 texts are classified correctly" in (tmp_path / "index.html").read_text("utf-8")
    iliad_cls.explore(ROWS, tmp_path, words=100)
    assert not (tmp_path / "nearest_authors.csv").exists()
