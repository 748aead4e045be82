"""Default settings on other corpora, against the SVM baseline on the same split."""

import csv
import dataclasses
import itertools
import math
import random
import re

import numpy as np

from benchmarks.measure import print_measurements
from iliad_cls.common import metrics


def list_novels_by_author(bench):
    """Return the sorted paths of the British novels, by author name."""
    works = {}
    for path in sorted((bench.corpora_directory / "british-novels").glob("*.txt")):
        works.setdefault(path.name.split("_")[0], []).append(path)
    return works


def read_text(path):
    """Return the text of a UTF-8 file, without any byte-order mark."""
    return path.read_text(encoding="utf-8-sig")


def write_text(path, text):
    """Write `text` to `path`, creating its parents; return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_table(path, rows):
    """Write the (text, author) pairs `rows` as CSV; return `path`."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("text", "author"), *rows])
    return path


def hold_out_works(bench, word_count, position_from_end):
    """Write a split of the novels, and return the overrides that select it.

    Args:
        bench: The `BenchmarkContext`.
        word_count: Each novel is truncated to this many words.
        position_from_end: Which work of each author is the test set: 1 is the last. An author's
            only work is never held out.
    """
    train_directory = bench.make_temporary_path()
    test_directory = bench.make_temporary_path()
    for paths in list_novels_by_author(bench).values():
        for index, path in enumerate(paths):
            is_test = index == len(paths) - position_from_end and len(paths) > 1
            directory = test_directory if is_test else train_directory
            write_text(directory / path.name, " ".join(read_text(path).split()[:word_count]))
    return ["data=documents", f"data.path={train_directory}", f"data.test_path={test_directory}"]


def hold_out_last_tenths(bench, corpus_name):
    """Write a split that tests on the last tenth of each file's lines; return its overrides."""
    train_directory = bench.make_temporary_path()
    test_directory = bench.make_temporary_path()
    for path in (bench.corpora_directory / corpus_name).glob("*.txt"):
        lines = read_text(path).splitlines(keepends=True)
        train_count = len(lines) - math.ceil(len(lines) / 10)
        write_text(train_directory / path.name, "".join(lines[:train_count]))
        write_text(test_directory / path.name, "".join(lines[train_count:]))
    return ["data=lines", f"data.path={train_directory}", f"data.test_path={test_directory}"]


def _write_sentence_corpus(bench, novels_by_author):
    """Write a table of four novelists' sentences, and return its overrides."""
    rows = []
    for author in ("ABronte", "CBronte", "Dickens", "Thackeray"):
        for path in novels_by_author[author]:
            excerpt = " ".join(read_text(path).split()[40_000:90_000])
            sentences = re.split(r"(?<=[.!?]) ", excerpt)
            rows += [(sentence, author) for sentence in sentences if len(sentence) > 30]
    return ["data=table", f"data.path={write_table(bench.make_temporary_path('.csv'), rows)}"]


def _write_article_corpus(bench, novels_by_author):
    """Write 20 articles of 500 words from each half of each novel, and return the overrides.

    Each half is labelled as an author, so that authors share names and topics, as reporters do.
    """
    directory = bench.make_temporary_path()
    for path in itertools.chain.from_iterable(novels_by_author.values()):
        words = read_text(path).split()
        for index in range(40):
            start = index * (len(words) // 40)
            article_path = directory / f"{path.stem}-{index // 20}" / f"{index}.txt"
            write_text(article_path, " ".join(words[start : start + 500]))
    return ["data=documents", f"data.path={directory}", "data.test_size=0.3"]


def _write_few_shot_corpus(bench, novels_by_author):
    """Write 10 training and 50 test excerpts of 80 words per author; return the overrides."""

    def write_excerpts(starts):
        rows = []
        for author, paths in novels_by_author.items():
            words = read_text(paths[0]).split()
            rows += [(" ".join(words[start : start + 80]), author) for start in starts]
        return write_table(bench.make_temporary_path(".csv"), rows)

    train_path = write_excerpts(range(2_000, 32_000, 3_000))
    test_path = write_excerpts(range(2_500, 32_000, 600))
    return ["data=table", f"data.path={train_path}", f"data.test_path={test_path}"]


def benchmark_corpora(bench):
    """Tang poets, sentences, many authors and few examples, against the SVM."""
    novels_by_author = list_novels_by_author(bench)
    overrides_by_title = {
        "Tang poets, last tenth held out": hold_out_last_tenths(bench, "tang"),
        "Sentences of four novelists": _write_sentence_corpus(bench, novels_by_author),
        "52 halves of novels, 20 articles each": _write_article_corpus(bench, novels_by_author),
        "Ten examples an author": _write_few_shot_corpus(bench, novels_by_author),
    }
    for title, overrides in overrides_by_title.items():
        svm_row = bench.measure_svm(*overrides)
        print_measurements(title, [svm_row, bench.measure_training("default", *overrides)])


def _pool_measurements(rows, example_counts):
    """Return the mean time of `rows`, and their accuracy weighted by `example_counts`."""
    return dataclasses.replace(
        rows[0],
        seconds=np.mean([row.seconds for row in rows]),
        accuracy=np.average([row.accuracy for row in rows], weights=example_counts),
    )


def benchmark_novels(bench):
    """Each novel held out once, at 40,000 words per work, against the SVM; and calibration."""
    authors = list(list_novels_by_author(bench))
    svm_rows = []
    default_rows = []
    passage_counts = []
    probabilities = []
    labels = []
    for position_from_end in (1, 2, 3):
        overrides = hold_out_works(bench, 40_000, position_from_end)
        svm_row = bench.measure_svm(*overrides)
        default_row, run_directory = bench.train_run("default", *overrides)
        with (run_directory / "predictions.csv").open(encoding="utf-8-sig", newline="") as stream:
            predictions = list(csv.DictReader(stream))
        for prediction in predictions:
            probabilities.append([float(prediction[f"probabilities.{name}"]) for name in authors])
            labels.append(authors.index(prediction["author"]))
        svm_rows.append(svm_row)
        default_rows.append(default_row)
        passage_counts.append(len(predictions))
        print_measurements(
            f"Novels, work {position_from_end} from the last held out: {len(predictions)} passages",
            [svm_row, default_row],
        )
    error = metrics.compute_calibration_error(np.array(probabilities), np.array(labels))
    pooled_rows = [_pool_measurements(rows, passage_counts) for rows in (svm_rows, default_rows)]
    print_measurements(
        f"All together: {len(labels):,} passages; calibration error {error:.3f}", pooled_rows
    )


def benchmark_all_novels(bench):
    """The time and memory of training on all 29 MB of novels."""
    overrides = ["data=documents", f"data.path={bench.corpora_directory / 'british-novels'}"]
    print_measurements(
        "All novels; cross-validated accuracy", [bench.measure_training("default", *overrides)]
    )


def benchmark_corpus_scaling(bench):
    """Training on a tenth of each novel, on all, and on six copies with shuffled lines."""
    generator = random.Random(0)
    rows = []
    for fraction, copy_count in ((0.1, 1), (1, 1), (1, 6)):
        directory = bench.make_temporary_path()
        byte_count = 0
        for path in sorted((bench.corpora_directory / "british-novels").glob("*.txt")):
            words = read_text(path).split()
            line_starts = range(0, int(fraction * len(words)), 8)
            lines = [" ".join(words[start : start + 8]) for start in line_starts]
            for letter in "abcdef"[:copy_count]:
                copy_path = write_text(directory / f"{path.stem}{letter}.txt", "\n".join(lines))
                byte_count += copy_path.stat().st_size
                generator.shuffle(lines)
        name = f"{byte_count / 1e6:.0f} MB"
        rows.append(bench.measure_training(name, "data=documents", f"data.path={directory}"))
    print_measurements("Ten times the corpus, and nearly the limit", rows)
