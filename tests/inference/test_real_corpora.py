"""Floors on the real corpora. The targets, with their methods, are in the benchmarks."""

import json
import textwrap
from collections import defaultdict

import numpy as np
from support.corpora import require_corpus
from support.training import train_run

import iliad_cls
from iliad_cls.sklearn import AuthorClassifier


def read_hundreds_of_lines(name):
    lines = (require_corpus("homer-other") / name).read_text(encoding="utf-8").splitlines()
    return ["\n".join(lines[start : start + 100]) for start in range(0, len(lines) - 99, 100)]


def test_the_iliad(tmp_path):
    require_corpus("iliad")
    odyssey, pope = (
        read_hundreds_of_lines("odyssey_cowper.txt"),
        read_hundreds_of_lines("iliad_pope.txt"),
    )
    run = train_run(tmp_path / "run")
    assert run.metrics["test"]["accuracy"] > 0.88
    assert run.metrics["test"]["ece"] <= 0.02
    assert run.metrics["branches"]["lstm"] > 0.85
    model = iliad_cls.load(run)
    known = model.predict(textwrap.fill(passage, 70) for passage in odyssey)
    assert np.mean([result["author"] == "cowper" for result in known]) >= 0.99
    assert np.mean([result["verdict"] == "attributed" for result in known]) >= 0.85
    assert np.mean([result["verdict"] != "attributed" for result in model.predict(pope)]) >= 0.9


def test_the_federalist(tmp_path):
    directory = require_corpus("federalist")
    run = train_run(tmp_path / "run", "data=documents", f"data.path={directory / 'known'}")
    assert run.metrics["cross_validation"]["document"]["correct"] >= 62
    assert list(run.metrics["branches"]) == ["style"]
    disputed = iliad_cls.load(run).predict(
        path.read_text() for path in (directory / "disputed").iterdir()
    )
    assert sum(result["author"] == "Madison" for result in disputed) >= 11
    markers = {
        marker.word
        for marker in iliad_cls.load(run).word_statistics.find_contrasting_markers(2, [0, 1])
    }
    assert {"upon", "on", "by", "there"} <= markers
    assert not {"legislative", "executive", "judiciary"} & markers


def test_madison_is_a_stranger_to_hamilton_and_jay():
    directory = require_corpus("federalist") / "known"
    rows = [(path.read_text(), path.parent.name) for path in sorted(directory.glob("[HJ]*/*"))]
    model = AuthorClassifier().fit(*zip(*rows, strict=True)).model_
    results = model.predict(path.read_text() for path in (directory / "Madison").iterdir())
    assert sum(result["verdict"] == "attributed" for result in results) <= 2


def test_lone_dramatist_among_novelists_gets_few_of_other_dramatists_plays():
    def read_collection(name):
        path = require_corpus("collections") / f"{name}.jsonl"
        works_by_author = defaultdict(list)
        for row in map(json.loads, path.read_text(encoding="utf-8").split("\n")[:-1]):
            works_by_author[row["author"]].append(" ".join(row["text"].split()[:3_000]))
        return list(works_by_author.values())

    dramatist, *other_dramatists = read_collection("drama-en")
    candidates = [dramatist[:3], *read_collection("novels-en")[:3]]
    texts = [text for works in candidates for text in works]
    model = AuthorClassifier().fit(texts, np.repeat(range(4), 3), range(12)).model_
    results = model.predict([works[0] for works in other_dramatists])
    assert {result["author"] for result in results} == {"0"}
    assert np.mean([result["verdict"] == "attributed" for result in results]) <= 0.08
