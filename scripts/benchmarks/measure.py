"""Run iliad-cls and its peers as subprocesses, and record wall time and peak memory."""

import json
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import iliad_cls
from iliad_cls.cli.output import print_table

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
PROGRAM = REPOSITORY_ROOT / ".venv/bin/iliad-cls"

# A child inherits its parent's peak memory, so commands start from this small process.
_LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
exit_code = subprocess.call(sys.argv[1:])
max_rss = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print("\\n", time.perf_counter() - start_time, max_rss, file=sys.stderr)
sys.exit(exit_code)
"""
_RSS_UNITS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10
# These peers share the environment of iliad-cls, and so its cost of importing TensorFlow.
_TENSORFLOW_PEERS = ("tutorial", "keras_lstm", "keras_gru")


@dataclass
class Measurement:
    """One row of a benchmark table. `output` is standard output, and `log` standard error."""

    name: str
    seconds: float
    megabytes: float
    output: str = field(default="", repr=False)
    log: str = field(default="", repr=False)
    accuracy: float | None = None
    lines_per_second: float | None = None
    remark: str = ""


def measure_command(name, *command, may_fail=False):
    """Run `command` and return its `Measurement`. Exit if it fails, unless `may_fail`."""
    print(f"  {name}", file=sys.stderr, flush=True)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output_file:
        process = subprocess.run(
            [sys.executable, "-c", _LAUNCHER_SCRIPT, *map(str, command)],
            stdout=output_file,
            stderr=subprocess.PIPE,
            text=True,
        )
        if process.returncode and not may_fail:
            sys.exit(f"{name} failed:\n{process.stderr[-2000:]}")
        output_file.seek(0)
        seconds, max_rss = map(float, process.stderr.split()[-2:])
        return Measurement(
            name=name,
            seconds=seconds,
            megabytes=max_rss / _RSS_UNITS_PER_MEGABYTE,
            output=output_file.read(100_000),
            log=process.stderr,
        )


class BenchmarkContext:
    """The directories and cached runs that the suites share."""

    def __init__(self, temporary_directory, corpora_directory, output_directory):
        self.corpora_directory = corpora_directory
        self.output_directory = output_directory
        self._temporary_directory = temporary_directory
        self._path_count = 0
        self._run_directories = {}

    def make_temporary_path(self, suffix=""):
        """Return an unused temporary path that ends in `suffix`."""
        self._path_count += 1
        return self._temporary_directory / f"{self._path_count}{suffix}"

    def train_run(self, name, *overrides):
        """Run `train` with `overrides`; return its `Measurement` and its run directory."""
        run_directory = self.make_temporary_path()
        row = measure_command(name, PROGRAM, "train", *overrides, f"hydra.run.dir={run_directory}")
        metrics = json.loads((run_directory / "metrics.json").read_bytes())
        row.accuracy = (metrics["test"] or metrics["validation"])["accuracy"]
        rates = re.findall(r"^lstm epoch .* ([\d,]+) lines/s", row.log, re.MULTILINE)
        if rates:
            row.lines_per_second = max(float(rate.replace(",", "")) for rate in rates[:2])
        if len(metrics["branches"]) > 1:
            row.remark = ", ".join(
                f"{branch} {accuracy:.1%}" for branch, accuracy in metrics["branches"].items()
            )
        return row, run_directory

    def measure_training(self, name, *overrides):
        """Return the `Measurement` of `train` with `overrides`."""
        row, _ = self.train_run(name, *overrides)
        return row

    def get_cached_run(self, *overrides):
        """Return the directory of a run with `overrides`, which is trained once and cached."""
        if overrides not in self._run_directories:
            _, run_directory = self.train_run(" ".join(overrides) or "default", *overrides)
            self._run_directories[overrides] = run_directory
        return self._run_directories[overrides]

    def write_split_files(self, *overrides):
        """Write the split of `overrides` for the peers, as JSON lists of [text, label].

        Returns:
            The path of the training and validation examples, and that of the test examples.
        """
        from iliad_cls.data.loading import load_data

        split = load_data(iliad_cls.configure(overrides).data).split
        corpus = split.corpus
        paths = []
        for indices in (split.train_validation_indices, split.test_indices):
            pairs = [[corpus.texts[index], int(corpus.labels[index])] for index in indices]
            random.Random(0).shuffle(pairs)
            path = self.make_temporary_path(".json")
            path.write_text(json.dumps(pairs))
            paths.append(path)
        return paths

    def measure_script(self, name, file_name, *arguments, environment=".venv-peers"):
        """Return the `Measurement` of a script of this package, in a virtual environment."""
        python = REPOSITORY_ROOT / environment / "bin/python"
        return measure_command(name, python, Path(__file__).with_name(file_name), *arguments)

    def measure_peer(self, name, *paths):
        """Return the `Measurement` of the classifier `name` of peers.py on the files `paths`."""
        environment = ".venv" if name in _TENSORFLOW_PEERS else ".venv-peers"
        row = self.measure_script(name, "peers.py", name, *paths, environment=environment)
        result = json.loads(row.output.splitlines()[-1])
        row.accuracy = result["accuracy"]
        row.lines_per_second = result["lines_per_second"]
        return row

    def measure_svm(self, *overrides):
        """Return the `Measurement` of the SVM baseline on the split of `overrides`."""
        return self.measure_peer("svm", *self.write_split_files(*overrides))


def print_measurements(title, rows):
    """Print the measurements `rows`, with accuracy and time relative to the first."""
    baseline = rows[0]
    table = [["", "accuracy", "margin", "seconds", "ratio", "lines/s", "peak MB", ""]]
    for row in rows:
        has_margin = row.accuracy is not None and baseline.accuracy is not None
        table.append(
            [
                row.name,
                "" if row.accuracy is None else f"{row.accuracy:.2%}",
                f"{100 * (row.accuracy - baseline.accuracy):+.2f}" if has_margin else "",
                f"{row.seconds:.2f}",
                f"{row.seconds / baseline.seconds:.2f}x",
                f"{row.lines_per_second:,.0f}" if row.lines_per_second else "",
                f"{row.megabytes:,.0f}",
                row.remark,
            ]
        )
    print(f"\n{title}")
    print_table(table)
    sys.stdout.flush()
