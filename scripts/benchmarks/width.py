"""Every command and the Python API, on minimal input, typical input, and ten times that."""

import random
import shutil
import sys

from benchmarks.corpora import list_novels_by_author, read_text, write_table, write_text
from benchmarks.measure import PROGRAM, measure_command, print_measurements

_SINGLE_LINE_SCRIPT = """
import statistics, sys, time, iliad_cls
model = iliad_cls.load(sys.argv[1])
times = []
for index in range(200):
    start_time = time.perf_counter()
    model.predict([f"And {index} ships came sailing from the distant shore"])
    times.append(time.perf_counter() - start_time)
print(f"{1000 * statistics.median(times):.1f} ms a line, once loaded")
"""
_BULK_PREDICTION_SCRIPT = """
import sys, iliad_cls
iliad_cls.load(sys.argv[1]).predict(open(sys.argv[2], encoding="utf-8"))
"""


def benchmark_startup(bench):
    """Every command on a tiny input."""
    run = bench.get_cached_run()
    runs_directory = bench.make_temporary_path()
    for index in range(1_000):
        (runs_directory / str(index)).mkdir(parents=True)
        shutil.copy(run / "run.json", runs_directory / str(index))
    rows = [
        measure_command("import tensorflow", sys.executable, "-c", "import tensorflow"),
        measure_command("predict --text", PROGRAM, "predict", run, "--text", "Sing, O goddess"),
        measure_command("API, 200 single lines", sys.executable, "-c", _SINGLE_LINE_SCRIPT, run),
        measure_command("encode", PROGRAM, "encode", "--run", run, "Sing, O goddess"),
        measure_command("export", PROGRAM, "export", run, bench.make_temporary_path()),
        measure_command("--help", PROGRAM, "--help"),
        measure_command("train --help", PROGRAM, "train", "--help"),
        measure_command("a config error", PROGRAM, "train", "trainer.epochs=0", may_fail=True),
        measure_command("runs, 1,000 of them", PROGRAM, "runs", runs_directory),
        measure_command("compare", PROGRAM, "compare", run, run),
    ]
    rows[2].remark = rows[2].output.strip()
    print_measurements("Tiny inputs", rows)


def benchmark_word_vectors(bench):
    """The time and memory that 0.1 and 1 GB of word vectors add to a run."""
    values = " ".join(f"{index / 1_000:.5f}" for index in range(300))
    overrides = ["data=demo", "model=lstm", "model.lstm.embedding_size=300", "trainer.epochs=1"]
    rows = [bench.measure_training("no vectors", *overrides)]
    for word_count in (42_000, 420_000):
        path = bench.make_temporary_path(".txt")
        with path.open("w") as stream:
            stream.writelines(f"word{index} {values}\n" for index in range(word_count))
            stream.write(f"the {values}\n")
        name = f"{path.stat().st_size / 1e9:.1f} GB"
        rows.append(bench.measure_training(name, *overrides, f"model.lstm.vectors={path}"))
        path.unlink()
    print_measurements("Word vectors", rows)


def _report_tenfold_scaling(title, base_size, build_command):
    """Print the cost of the command `build_command(size)` at `base_size` and ten times that."""
    sizes = (base_size, 10 * base_size)
    print_measurements(
        title, [measure_command(f"{size:,}", *build_command(size)) for size in sizes]
    )


def benchmark_input_scaling(bench):
    """The cost of ten times the input."""
    run = bench.get_cached_run()
    words = [
        word
        for paths in list_novels_by_author(bench).values()
        for word in read_text(paths[0]).split()
    ]
    verses = read_text(bench.corpora_directory / "tang/bai_juyi.txt").split()
    generator = random.Random(0)

    def write_prose(count, words_per_line=10):
        lines = (
            " ".join(words[index : index + words_per_line])
            for index in range(0, count, words_per_line)
        )
        return write_text(bench.make_temporary_path(".txt"), "\n".join(lines))

    def write_chinese_lines(count):
        return write_text(
            bench.make_temporary_path(".txt"), "\n".join(generator.choices(verses, k=count))
        )

    def write_small_files(count):
        directory = bench.make_temporary_path()
        for index in range(count):
            text = " ".join(words[index * 100 : index * 100 + 100])
            write_text(directory / f"author{index * 10 // count}" / f"{index}.txt", text)
        return directory

    def write_hundred_author_table(count):
        rows = [
            (" ".join(words[index * 30 : index * 30 + 30]), index * 100 // count)
            for index in range(count)
        ]
        return ["data=table", f"data.path={write_table(bench.make_temporary_path('.csv'), rows)}"]

    def write_document_corpus(count):
        return ["data=documents", f"data.path={write_small_files(count)}"]

    def build_train_command(*overrides):
        return [PROGRAM, "train", *overrides, f"hydra.run.dir={bench.make_temporary_path()}"]

    predict = [PROGRAM, "predict", run, "--format=jsonl"]
    cases = [
        ("predict, words", 150_000, lambda size: [*predict, write_prose(size)]),
        (
            "predict --per line, words in lines of 5,000",
            50_000,
            lambda size: [*predict, "--per=line", write_prose(size, 5_000)],
        ),
        (
            "predict --per line, Chinese lines",
            20_000,
            lambda size: [*predict, "--per=line", write_chinese_lines(size)],
        ),
        ("predict, small files", 1_000, lambda size: [*predict, write_small_files(size)]),
        (
            "API predict, words in lines",
            100_000,
            lambda size: [sys.executable, "-c", _BULK_PREDICTION_SCRIPT, run, write_prose(size)],
        ),
        (
            "explain, words",
            5_000,
            lambda size: [
                PROGRAM,
                "explain",
                run,
                write_prose(size),
                "--html",
                bench.make_temporary_path(".html"),
            ],
        ),
        (
            "check, small files",
            1_000,
            lambda size: [PROGRAM, "check", *write_document_corpus(size)],
        ),
        (
            "train, small files",
            1_000,
            lambda size: build_train_command(*write_document_corpus(size)),
        ),
        (
            "train, rows by 100 authors",
            2_000,
            lambda size: build_train_command(*write_hundred_author_table(size)),
        ),
    ]
    for case in cases:
        _report_tenfold_scaling(*case)
    _, ten_author_run = bench.train_run(
        "ten authors", "experiment=fast", *write_document_corpus(500)
    )
    _report_tenfold_scaling(
        "evaluate, small files",
        500,
        lambda size: [PROGRAM, "evaluate", ten_author_run, *write_document_corpus(size)],
    )
