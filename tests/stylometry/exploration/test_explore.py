"""Tests of the distances, clusters and output files of `explore`."""

import itertools
import re
import statistics
from collections import Counter

import numpy as np
import pytest
from support.commands import imports_module, run_cli
from support.corpora import generate_synthetic_text, write_synthetic_corpus
from support.files import read_csv, write_file
from support.pages import open_page

import iliad_cls
from iliad_cls.common import limits
from iliad_cls.stylometry.exploration import delta

TEXTS = {
    f"A{author}_{work}": generate_synthetic_text(author, 1_500, work)
    for author in range(3)
    for work in range(3)
}


def compute_reference_distance(kind, word_count):
    """Compute the distance between the first two texts in plain Python."""
    counters = [Counter(re.findall(r"\w+", text)) for text in TEXTS.values()]
    totals = sum(counters, Counter())
    words = sorted(totals, key=lambda word: (-totals[word], word))[:word_count]
    z_scores = []
    for word in words:
        frequencies = [counter[word] / counter.total() for counter in counters]
        mean = statistics.mean(frequencies)
        deviation = statistics.stdev(frequencies)
        z_scores.append([(frequency - mean) / deviation for frequency in frequencies[:2]])
    first, second = np.transpose(z_scores)
    if kind == "cosine":
        return 1 - np.dot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)
    ranks = np.arange(1, word_count + 1)
    weights = (word_count - ranks + 1) / word_count if kind == "eder" else 1
    return sum(abs(first - second) * weights) / word_count


@pytest.mark.parametrize("kind", delta.DISTANCE_TITLES)
def test_distances_match_published_formulas(kind):
    exploration = iliad_cls.explore(TEXTS, words=80, distance=kind)
    assert exploration.distances["A0_0"]["A0_1"] == pytest.approx(
        compute_reference_distance(kind, 80)
    )


def test_texts_cluster_by_author():
    exploration = iliad_cls.explore(TEXTS, words=100)
    assert all(nearest[0][0][:2] == name[:2] for name, nearest in exploration.neighbours.items())
    groups = [delta.build_consensus_tree(exploration.frequencies.array, "cosine")[0]]
    for group in groups:
        groups += group.children
    supports = {frozenset(node.text_indices): node.support for node in groups}
    assert [supports[frozenset(range(index, index + 3))] for index in (0, 3, 6)] == [1, 1, 1]


def test_explore_applies_culling_and_sampling_and_computes_zeta():
    texts = {"A_1": "x a b " * 10, "A_2": "x a c " * 10, "B_1": "x d d " * 11}
    assert iliad_cls.explore(texts, culling=60).words == ["x", "a"]
    exploration = iliad_cls.explore(texts, sample=15)
    assert exploration.names[:3] == ["A_1_1", "A_1_2", "A_2_1"] and len(exploration.names) == 6
    assert (exploration.zeta["A"]["preferred"][0], exploration.zeta["A"]["avoided"][0]) == (
        ("a", 1),
        ("d", -1),
    )


def test_explore_writes_escaped_tables_and_figures_without_overlapping_labels(browser, tmp_path):
    for author, name in enumerate(["Όμηρος", "Пушкин", "李白", "=<b>$x$"]):
        write_synthetic_corpus(tmp_path / "corpus", [author], 3, 600)
        (tmp_path / f"corpus/a{author}").rename(tmp_path / "corpus" / name)
    output_directory = tmp_path / "out"
    command = ["explore", tmp_path / "corpus", "--out", output_directory, "--words=50"]
    user_file = write_file(output_directory / "pca.png", "user_file")
    assert (
        run_cli(*command).assert_user_error(user_file)
        and not (output_directory / "index.html").exists()
    )
    user_file.unlink()
    assert not imports_module("tensorflow", *command)
    for name, kind in itertools.product(("dendrogram", "consensus", "pca"), ("svg", "pdf", "png")):
        assert (output_directory / f"{name}.{kind}").stat().st_size > 1_000
    rows = read_csv(output_directory / "frequencies.csv")
    assert len(read_csv(output_directory / "classification.csv")) == 12
    assert (len(rows), len(rows[0]), rows[0]["text"]) == (12, 51, "'=<b>$x$/essay0")
    page = open_page(browser, output_directory / "index.html")
    assert (
        "--words=50" in page.inner_text("body")
        and page.locator("svg text", has_text="=<b>$x$/essay0").count() == 3
    )
    for figure in page.locator("svg").all():
        boxes = figure.evaluate(
            "svg => [...svg.querySelectorAll('text')].map(node => "
            "node.getBoundingClientRect().toJSON())"
        )
        for first, second in itertools.combinations(boxes, 2):
            overlap_width = min(first["right"], second["right"]) - max(
                first["left"], second["left"]
            )
            overlap_height = min(first["bottom"], second["bottom"]) - max(
                first["top"], second["top"]
            )
            assert min(overlap_width, overlap_height) < 2


def test_explore_rejects_too_few_and_too_many_texts(tmp_path):
    with pytest.raises(iliad_cls.UserError, match="at least 3"):
        iliad_cls.explore({"a": "one", "b": "two"})
    for index in range(limits.MAX_COMPARED_TEXTS + 1):
        write_file(tmp_path / f"{index}.txt", "")
    assert run_cli("explore", tmp_path, "--out", tmp_path / "out").assert_user_error("limit of 500")


def test_explore_does_not_read_previous_output_as_input(tmp_path):
    for author in range(3):
        write_file(tmp_path / f"{author}.txt", generate_synthetic_text(author, 200))
    assert [len(iliad_cls.explore(tmp_path, tmp_path).names) for _ in range(2)] == [3, 3]
