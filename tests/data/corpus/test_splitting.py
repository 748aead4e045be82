"""Tests of the train, validation and test splits."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from support.corpora import read_demo_lines, require_corpus, write_demo_documents
from support.files import write_file
from support.training import build_data_config

from iliad_cls import UserError
from iliad_cls.data.corpus.examples import Corpus, Example
from iliad_cls.data.corpus.splitting import UNUSED, split_corpus
from iliad_cls.data.loading import load_data

CONFIG = build_data_config("data=demo")


def group_assignments(split, key):
    assignments = {}
    for example, assignment in zip(split.corpus.examples, split.assignments, strict=True):
        if assignment != UNUSED:
            assignments.setdefault(key(example), set()).add(assignment)
    return assignments


@given(
    st.lists(st.tuples(st.integers(0, 60), st.sampled_from("abc"), st.integers(0, 3)), min_size=8),
    st.booleans(),
    st.integers(1, 4),
    st.integers(0, 99),
)
def test_equal_texts_share_one_assignment(rows, has_works, folds, seed):
    examples = [Example(f"text {text}", author, str(work), 0) for text, author, work in rows]
    try:
        split = split_corpus(
            Corpus(examples, has_works), dataclasses.replace(CONFIG, folds=folds, seed=seed)
        )
    except UserError:
        reject()
    assert all(
        len(assignments) == 1
        for assignments in group_assignments(split, lambda example: example.text).values()
    )
    assert all(
        len(split.get_validation_indices(fold)) and len(split.train(fold))
        for fold in range(split.fold_count)
    )


def test_works_are_not_divided_unless_author_has_only_one(tmp_path):
    write_demo_documents(tmp_path)
    write_file(tmp_path / "lone" / "only.txt", "\n".join(read_demo_lines("ballad")[400:]))
    overrides = [
        "data=documents",
        f"data.path={tmp_path}",
        "data.passage_tokens=50",
        "data.test_size=0.25",
    ]
    split = load_data(build_data_config(*overrides)).split
    assignments = group_assignments(split, lambda example: example.work)
    assert len(assignments.pop("lone/only.txt")) > 1
    assert all(len(values) == 1 for values in assignments.values())
    assert len(set(split.corpus.work_ids[split.test_indices])) == 3
    assert all(
        len(set(split.corpus.labels[split.train(fold)])) == 4 for fold in range(split.fold_count)
    )
    assert "lone" in split.notes[0] and "optimistic" in split.notes[0]


def test_duplicate_works_share_one_assignment(tmp_path):
    write_demo_documents(tmp_path)
    write_file(
        tmp_path / "ballad/copy.txt",
        "A new preface. " + (tmp_path / "ballad/work0.txt").read_text(),
    )
    for seed in range(4):
        config = build_data_config("data=documents", f"data.path={tmp_path}", f"data.seed={seed}")
        assignments = group_assignments(load_data(config).split, lambda example: example.work)
        assert assignments["ballad/copy.txt"] == assignments["ballad/work0.txt"]


def test_test_path_examples_are_excluded_from_training(tmp_path):
    for author in ("ballad", "logbook"):
        write_file(tmp_path / "train" / f"{author}.txt", "\n".join(read_demo_lines(author)[:50]))
        write_file(tmp_path / "test" / f"{author}.txt", "\n".join(read_demo_lines(author)[45:60]))
    write_file(tmp_path / "test" / "stranger.txt", "a line")
    data = load_data(
        build_data_config(
            "data=lines", f"data.path={tmp_path}/train", f"data.test_path={tmp_path}/test"
        )
    )
    assert (len(data.split.train_validation_indices), len(data.split.test_indices)) == (90, 30)
    assert any("stranger" in note for note in data.notes)


def test_small_test_fraction_keeps_both_works_for_training():
    examples = [Example(str(index), "ab"[index % 2], str(index % 4), index) for index in range(200)]
    split = split_corpus(Corpus(examples, has_works=True), CONFIG)
    assert len(split.test_indices) == 0 and "too little text for a test set" in split.notes[0]


def test_sample_weights_balance_authors():
    examples = [
        Example(str(index), "b" if index < 20 else "a", str(index // 10), index)
        for index in range(100)
    ]
    split = split_corpus(Corpus(examples, has_works=True), CONFIG)
    totals = np.bincount(
        split.corpus.labels[split.train_validation_indices],
        split.compute_sample_weights(split.train_validation_indices),
    )
    assert totals[0] == pytest.approx(totals[1])


def test_iliad_has_5000_test_lines_and_contiguous_validation_blocks():
    require_corpus("iliad")
    first, other = (load_data(build_data_config(f"data.seed={seed}")).split for seed in (0, 1))
    assert len(first.test_indices) == len(other.test_indices) == 5_000
    assert set(first.test_indices) != set(other.test_indices)
    runs = [
        len(list(run))
        for assignment, run in itertools.groupby(first.assignments[first.train_validation_indices])
        if assignment == 0
    ]
    assert np.median([length for length in runs if length > 1]) > 50


@pytest.mark.parametrize("folds", [1, 5])
@pytest.mark.parametrize("seed", range(3))
def test_multi_author_work_has_one_assignment(folds, seed):
    examples = [
        Example(f"post {index}", "abc"[index % 3], f"thread {index // 9}", index)
        for index in range(180)
    ]
    examples += [Example(f"by {author}", author, "thread 0", 0) for author in "de"]
    examples += [Example("me too", "a", f"thread {index}", 0) for index in range(20)]
    config = dataclasses.replace(CONFIG, folds=folds, seed=seed)
    split = split_corpus(Corpus(examples, has_works=True), config)
    assert all(
        len(values) == 1
        for values in group_assignments(split, lambda example: example.work).values()
    )
    assert len(set(split.corpus.work_ids[split.test_indices])) in (2, 3, 4)
    assert split.fold_count == folds
