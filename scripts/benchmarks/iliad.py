"""The Iliad: training against every peer, the LSTM's speed, and prediction."""

import dataclasses
import json
import random
import statistics

from benchmarks.corpora import hold_out_last_tenths, write_text
from benchmarks.measure import PROGRAM, measure_command, print_measurements
from iliad_cls.report import charts
from iliad_cls.report.charts import Axis, Series

# No default was chosen on these splits.
SEEDS = (1, 2, 3)
PRESETS = {"default": [], "fast": ["experiment=fast"], "lstm": ["model=lstm"]}
# The worked experiments of docs/training.md.
ABLATIONS = {
    "LSTM on words": [],
    "GRU on words": ["model.lstm.cell=gru"],
    "LSTM on WordPiece": ["encoder=wordpiece"],
    "LSTM on characters": ["encoder=character"],
}
TRANSFORMERS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-cased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
)
SHORT_FINE_TUNING = (
    "model=pretrained",
    "model.pretrained.layers=1",
    "model.pretrained.epochs=1",
    "model.pretrained.token_budget=50000",
)
PREDICTED_LINE_COUNT = 200_000


def _average_measurements(rows):
    """Return a `Measurement` with the mean of each numeric field of `rows`, and all remarks."""
    means = {
        field_name: statistics.fmean(getattr(row, field_name) for row in rows)
        for field_name in ("seconds", "megabytes", "accuracy", "lines_per_second")
        if getattr(rows[0], field_name) is not None
    }
    remark = " | ".join(row.remark for row in rows if row.remark)
    return dataclasses.replace(rows[0], remark=remark, **means)


def _measure_presets(bench, presets, *overrides):
    """Return a `Measurement` for each of `presets`, a dict of override lists by name."""
    return [bench.measure_training(name, *preset, *overrides) for name, preset in presets.items()]


def _compare_with_svm(bench, presets):
    """Print the mean results of the SVM and of `presets` over the splits of `SEEDS`."""
    rows_by_seed = []
    for seed in SEEDS:
        override = f"data.seed={seed}"
        svm_row = bench.measure_svm(override)
        rows_by_seed.append([svm_row, *_measure_presets(bench, presets, override)])
    mean_rows = [_average_measurements(rows) for rows in zip(*rows_by_seed, strict=True)]
    print_measurements(f"The Iliad, mean of data.seed {SEEDS}", mean_rows)


def benchmark_presets(bench):
    """The default, `fast` and the LSTM alone, against the SVM on three splits."""
    _compare_with_svm(bench, PRESETS | {"three LSTMs": ["model=lstm", "model.lstm.members=3"]})


def benchmark_best_preset(bench):
    """`experiment=best` against the SVM on three splits."""
    _compare_with_svm(bench, {"best": ["experiment=best"]})


def benchmark_last_tenth(bench, presets=PRESETS):
    """The presets with each file's last tenth held out, so test and training lines are apart."""
    overrides = hold_out_last_tenths(bench, "iliad")
    rows = _measure_presets(bench, presets, *overrides)
    print_measurements("The Iliad's last tenth", [bench.measure_svm(*overrides), *rows])


def benchmark_best_on_last_tenth(bench):
    """`experiment=best` with each file's last tenth held out."""
    benchmark_last_tenth(bench, {"best": ["experiment=best"]})


def benchmark_ablations(bench):
    """The LSTM against the GRU, and words against WordPiece and characters, on one split."""
    seed_override = f"data.seed={SEEDS[0]}"
    rows = _measure_presets(bench, ABLATIONS, "model=lstm", seed_override)
    print_measurements(f"The Iliad, model=lstm {seed_override}", rows)


def benchmark_transformers(bench):
    """The first layer of each supported transformer, briefly fine-tuned on one split."""
    overrides = [*SHORT_FINE_TUNING, f"data.seed={SEEDS[0]}"]
    rows = [
        bench.measure_training(name, *overrides, f"model.pretrained.name={name}")
        for name in TRANSFORMERS
    ]
    print_measurements(f"The Iliad, {' '.join(overrides)}", rows)


def benchmark_rare_author(bench):
    """Mean recall with 6,000 of Cowper's lines to 300 of Derby's, on 1,000 later lines of each."""
    train_directory = bench.make_temporary_path()
    test_directory = bench.make_temporary_path()
    for author, line_count in (("cowper", 6_000), ("derby", 300)):
        lines = (
            (bench.corpora_directory / f"iliad/{author}.txt").read_text("utf-8-sig").splitlines()
        )
        write_text(train_directory / f"{author}.txt", "\n".join(lines[:line_count]))
        write_text(test_directory / f"{author}.txt", "\n".join(lines[-1_000:]))
    overrides = ["data=lines", f"data.path={train_directory}", f"data.test_path={test_directory}"]
    presets = {
        "default": [],
        "unweighted": ["trainer.class_weight=none"],
        "lstm": ["model=lstm", "data.folds=1"],
    }
    title = "20 lines to 1; the test set is balanced, so accuracy is mean recall"
    print_measurements(title, _measure_presets(bench, presets, *overrides))


def benchmark_solver(bench):
    """The SVM solver against liblinear, on the same features."""
    print(bench.measure_script("solvers", "solver.py", *bench.write_split_files()).output)


def benchmark_peers(bench):
    """Every peer on one split, and a plot of accuracy against time."""
    seed_override = f"data.seed={SEEDS[0]}"
    split_paths = bench.write_split_files(seed_override)
    peer_rows = [
        bench.measure_peer(name, *split_paths)
        for name in ("svm", "fasttext", "tutorial", "keras_lstm", "keras_gru", "pytorch_lstm")
    ]
    peer_sized_lstm = [
        "model=lstm",
        "model.lstm.embedding_size=64",
        "model.lstm.units=64",
        "trainer.batch_size=128",
    ]
    presets = {
        "default": PRESETS["default"],
        "fast": PRESETS["fast"],
        "lstm, 64 wide": peer_sized_lstm,
        "the same, words only": [*peer_sized_lstm, "model.lstm.subwords=false"],
        "gru, 64 wide": [*peer_sized_lstm, "model.lstm.cell=gru"],
        "experiment=tutorial": ["experiment=tutorial"],
    }
    preset_rows = _measure_presets(bench, presets, seed_override)
    print_measurements(
        f"The Iliad, {seed_override}; lines/s is the faster of a network's first two epochs",
        peer_rows + preset_rows,
    )
    series = []
    for name, rows in (("iliad-cls", preset_rows), ("peers", peer_rows)):
        points = [(row.seconds, 100 * row.accuracy, row.name) for row in rows]
        series.append(Series(name, points, show_line=False))
    x_axis = Axis("seconds, whole process", logarithmic=True)
    figure = charts.plot_series("The Iliad", series, x_axis, Axis("accuracy, %"), width=7)
    plot_path = bench.output_directory / "accuracy_against_time.svg"
    plot_path.write_text(figure.svg)
    print(f"Plot: {plot_path}")


def generate_distinct_lines(texts, line_count):
    """Return `line_count` distinct lines, each joining halves of two random `texts`."""
    generator = random.Random(0)
    lines = {}  # An insertion-ordered set.
    while len(lines) < line_count:
        first = generator.choice(texts).split()
        second = generator.choice(texts).split()
        lines[" ".join(first[: len(first) // 2] + second[len(second) // 2 :])] = None
    return list(lines)


def benchmark_prediction(bench):
    """`predict --per line` as a whole process, against peers that are already loaded."""
    train_path, test_path = bench.write_split_files()
    texts = [text for text, _ in json.loads(train_path.read_bytes())]
    lines = generate_distinct_lines(texts, PREDICTED_LINE_COUNT)
    input_path = write_text(bench.make_temporary_path(".txt"), "\n".join(lines) + "\n")
    rows = []
    for name in ("svm", "fasttext"):
        row = bench.measure_peer(name, train_path, test_path, input_path)
        row.seconds = PREDICTED_LINE_COUNT / row.lines_per_second
        row.accuracy = None
        rows.append(row)
    for name in ("default", "fast"):
        arguments = [
            bench.get_cached_run(*PRESETS[name]),
            input_path,
            "--per=line",
            "--format=jsonl",
        ]
        row = measure_command(name, PROGRAM, "predict", *arguments)
        row.lines_per_second = PREDICTED_LINE_COUNT / row.seconds
        rows.append(row)
    print_measurements(f"Attributing {PREDICTED_LINE_COUNT:,} distinct lines", rows)
