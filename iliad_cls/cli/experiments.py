"""`runs`, `compare` and `board`: the commands that inspect runs."""

import argparse
import contextlib
import itertools
import os
import shutil
import sys
from pathlib import Path

from iliad_cls.cli import arguments, leaderboard_table, output
from iliad_cls.common.errors import UserError, print_message

_DEFAULT_TERMINAL_SIZE = (120, 24)  # for output to a pipe or a file


def print_leaderboard(runs_directory: Path, objective: str = "accuracy") -> None:
    """Print the runs in `runs_directory` ranked by `objective`, one table per data split."""
    from iliad_cls.experiments.leaderboard import build_leaderboard

    rows = build_leaderboard(runs_directory, print_message, objective)
    if not rows:
        print_message(f"There are no runs in {runs_directory}.")
        return
    width = shutil.get_terminal_size(_DEFAULT_TERMINAL_SIZE).columns
    output.print_line(f"Runs in {runs_directory}")
    for split, group in itertools.groupby(rows, lambda row: row["split"]):
        split_rows = list(group)
        heading = f"{split_rows[0]['data']}: {objective}"
        if split_rows[0]["by_work"]:
            heading += " by work, since the passages differ"
        output.print_line(f"\n{heading if split else 'Did not start'}")
        for line in leaderboard_table.format_leaderboard(
            split_rows, root_directory=runs_directory, objective=objective, width=width
        ):
            output.print_line(line)


def _add_runs_directory_argument(parser: argparse.ArgumentParser) -> None:
    """Add the optional positional argument `directory` to `parser`."""
    parser.add_argument(
        "directory", nargs="?", default="outputs", metavar="DIR", help="default: outputs"
    )


def add_runs_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `runs` to `parser`."""
    arguments.add_choice_option(parser, "--format", arguments.OUTPUT_FORMATS)
    _add_runs_directory_argument(parser)


def run_runs(options: argparse.Namespace) -> None:
    """Print the leaderboard of `options.directory` in `options.format`."""
    from iliad_cls.experiments.leaderboard import build_leaderboard

    runs_directory = Path(options.directory).expanduser()
    if options.format == "table":
        print_leaderboard(runs_directory)
        return
    rows = build_leaderboard(runs_directory, print_message)
    if options.format == "jsonl":
        output.print_jsonl(rows)
    else:
        output.print_csv(rows, [f"settings.{key}" for row in rows for key in row["settings"]])


def add_compare_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `compare` to `parser`."""
    parser.add_argument("runs", nargs=2, metavar="RUN")


def run_compare(options: argparse.Namespace) -> None:
    """Print two runs' accuracies and the paired 95% interval of their difference."""
    from iliad_cls.experiments import comparison
    from iliad_cls.experiments.runs import Run

    result = comparison.compare_runs(*map(Run.open, options.runs))
    rows = zip(
        options.runs,
        map("{:.2%}".format, result.accuracies),
        result.exclusive_correct_counts,
        strict=True,
    )
    output.print_table(
        [["run", f"{result.split_name} accuracy", "correct in this run only"], *rows]
    )
    low, high = result.interval
    output.print_line(
        f"\nDifference: {100 * (result.accuracies[0] - result.accuracies[1]):+.2f} points "
        f"(paired 95% interval {100 * low:+.2f} to {100 * high:+.2f}; n={result.example_count:,})"
    )
    if low > 0 or high < 0:
        better_run = options.runs[0] if low > 0 else options.runs[1]
        output.print_line(f"{better_run} is better on this text.")
    else:
        output.print_line("No clear difference: chance could explain it.")


def add_board_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `board` to `parser`."""
    parser.add_argument("--port", type=int, help="default: 6006, or the next free one")
    _add_runs_directory_argument(parser)


def run_board(options: argparse.Namespace) -> None:
    """Replace this process with TensorBoard, serving `options.directory` on localhost."""
    runs_directory = Path(options.directory).expanduser()
    if not runs_directory.is_dir():
        raise UserError(
            f"{runs_directory} is not a directory. Train a model, or name the directory of runs."
        )
    from iliad_cls.report import hparams

    with contextlib.suppress(OSError, UserError):  # A read-only directory is shown as is.
        hparams.write_column_selection(runs_directory)
    port_flags = [] if options.port is None else [f"--port={options.port}"]
    # The Python loader, since the faster one opens a second port and knows no projector.
    flags = [f"--logdir={runs_directory}", "--host=127.0.0.1", "--load_fast=false", *port_flags]
    logging_variables = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
    environment = (
        logging_variables | os.environ | {"MPLBACKEND": "agg"}
    )  # Keras imports Matplotlib.
    command = [sys.executable, "-m", "iliad_cls.report.tensorboard_server", *flags]
    os.execve(sys.executable, command, environment)
