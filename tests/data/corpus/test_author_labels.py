"""Tests of labels and directories that are not one author."""

from pathlib import PurePosixPath

import pytest
from support.files import write_file
from support.training import build_data_config

from iliad_cls.data.corpus import author_labels, author_names, sources
from iliad_cls.stylometry import texts

PEOPLE = ["Hamilton", "Madison", "Jay"]


@pytest.mark.parametrize(
    "label",
    [
        *"[deleted]|[removed]|Deleted User|<UNK>|Various|various_authors|(anonymous)|Anon.".split(
            "|"
        ),
        *"Beaumont and Fletcher|HAMILTON OR MADISON|Beaumont & Fletcher|Jay et al.".split("|"),
        *"Beaumont_and_Fletcher|Beaumont; Fletcher|Hamilton/Madison|Hamilton, Madison".split("|"),
        *"Hamilton+Madison|Hamilton-Madison|Hamilton und Madison|hamilton_or_jay".split("|"),
    ],
)
def test_label_is_not_one_person(label):
    assert author_labels.find_non_person_labels([*PEOPLE, label]) == {label}


@pytest.mark.parametrize(
    "label",
    ["Ortega y Gasset", "Hamilton, Alexander", "Anderson", "salt_and_pepper", "Jay-Jay", "Or Paz"],
)
def test_label_is_one_person(label):
    assert not author_labels.find_non_person_labels([*PEOPLE, label])


def test_numeric_labels_do_not_join_each_other():
    assert not author_labels.find_non_person_labels(["1", "2", "1_2", "1-2", "-1", "a", "b", "a_b"])


def test_labels_are_left_out_and_reported_except_under_legacy_rules():
    table = [("text", label) for label in [*PEOPLE, "Various", "Jay or Madison"]]
    corpus = sources.build_corpus_from_table(table, build_data_config())
    assert corpus.authors == sorted(PEOPLE)
    assert "Jay or Madison (1 examples), Various (1 examples)" in corpus.notes[0]
    legacy_corpus = sources.build_corpus_from_table(table, build_data_config(), legacy_rules=True)
    assert len(legacy_corpus.authors) == 5
    assert [text.author for text in texts.read_texts(table, "utf-8", print)] == [*PEOPLE, "", ""]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["primary_set/Jay_2.txt", "secondary_set/Madison_10.txt"], ["Jay", "Madison"]),
        (["train/Jay/2.txt", "Test Set/Madison/10.txt"], ["Jay", "Madison"]),
        (["known/Jay_2.txt", "disputed/Paper_49.txt"], ["Jay", "disputed"]),
        (["Val/essay_1.txt", "Jay/essay_1.txt"], ["Val", "Jay"]),
        (["Jay/2.txt", "test/Jay_3.txt"], ["Jay", "Jay"]),
        (["Jay_and_Madison_18.txt", "Jay_And_Then_Some.txt"], ["Jay and Madison", "Jay"]),
    ],
)
def test_authors_are_inferred_below_split_directories(names, expected):
    assert author_names.infer_authors(list(map(PurePosixPath, names))) == expected


def test_split_directories_are_read_as_one_corpus(tmp_path):
    for name in ("primary_set/Jay_A.txt", "primary_set/Madison_B.txt", "secondary_set/Jay_C.txt"):
        write_file(tmp_path / name, name)
    corpus = sources.read_corpus(build_data_config("data=documents", f"data.path={tmp_path}"))
    assert corpus.authors == ["Jay", "Madison"]
    assert "primary_set, secondary_set are not authors" in corpus.notes[0]
