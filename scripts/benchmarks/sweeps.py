"""The time that sweeps and pruning save, and the overhead of TensorBoard logging."""

import json
import sys

from benchmarks.measure import PROGRAM, Measurement, measure_command, print_measurements

_ONE_EPOCH_OVERRIDES = ["model=lstm", "trainer.epochs=1", "trainer.batch_size=256"]
_LEARNING_RATES = (0.002, 0.004, 0.008, 0.016)
_SEEDS = (0, 1, 2)
# Prints the fraction of a run's time that is spent in TensorBoardWriter.
_LOGGING_OVERHEAD_SCRIPT = """
import sys, time, iliad_cls
start_time = time.perf_counter()
from iliad_cls.report.tensorboard_writer import TensorBoardWriter
durations = []
def add_timer(method):
    def wrapper(*arguments, **options):
        call_start_time = time.perf_counter()
        method(*arguments, **options)
        durations.append(time.perf_counter() - call_start_time)
    return wrapper
for name in ("__init__", "log_epoch", "log_trial", "log_results", "log_figures"):
    setattr(TensorBoardWriter, name, add_timer(getattr(TensorBoardWriter, name)))
iliad_cls.train(sys.argv[1:])
print(sum(durations) / (time.perf_counter() - start_time))
"""


def _measure_sweep(bench, name, *arguments):
    """Run a sweep, and return its `Measurement` with the best validation accuracy."""
    sweep_directory = bench.make_temporary_path()
    row = measure_command(
        name, PROGRAM, "train", "-m", *arguments, f"hydra.sweep.dir={sweep_directory}"
    )
    records = [json.loads(path.read_bytes()) for path in sweep_directory.glob("*/run.json")]
    scores = [
        record["validation"]["accuracy"] for record in records if record["status"] == "finished"
    ]
    row.accuracy = max(scores)
    row.remark = f"{len(scores)} of {len(records)} finished"
    return row


def benchmark_grid(bench):
    """A grid of 12 short LSTM runs, against 12 commands; the fraction of time spent logging."""
    separate_rows = [
        bench.measure_training(
            "one command", *_ONE_EPOCH_OVERRIDES, f"trainer.learning_rate={rate}", f"seed={seed}"
        )
        for rate in _LEARNING_RATES
        for seed in _SEEDS
    ]
    grid_overrides = [
        f"trainer.learning_rate={','.join(map(str, _LEARNING_RATES))}",
        f"seed={','.join(map(str, _SEEDS))}",
    ]
    rows = [
        Measurement(
            "12 commands", sum(row.seconds for row in separate_rows), separate_rows[0].megabytes
        ),
        _measure_sweep(bench, "grid", *_ONE_EPOCH_OVERRIDES, *grid_overrides),
        _measure_sweep(
            bench, "grid, joblib", *_ONE_EPOCH_OVERRIDES, *grid_overrides, "hydra/launcher=joblib"
        ),
    ]
    print_measurements("A grid of 12 one-epoch LSTM runs", rows)
    logging = measure_command(
        "logging",
        sys.executable,
        "-c",
        _LOGGING_OVERHEAD_SCRIPT,
        f"hydra.run.dir={bench.make_temporary_path()}",
    )
    print(f"\nTensorBoard logging: {float(logging.output):.1%} of the default run")


def benchmark_search(bench):
    """A search of 30 trials, with and without pruning."""
    arguments = ["sweep=quick", "sweep.trials=30", "model=lstm", "trainer.token_budget=100000"]
    rows = [
        _measure_sweep(bench, f"sweep.prune={prune}", *arguments, f"sweep.prune={prune}")
        for prune in ("false", "true")
    ]
    print_measurements("A search of 30 LSTM trials; best validation accuracy", rows)
