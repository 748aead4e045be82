"""`train`: a Hydra application."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import HydraContext
from omegaconf import DictConfig

from iliad_cls.cli import experiments, from_run, output
from iliad_cls.common import interrupts
from iliad_cls.common.errors import JobCancelledError, UserError, print_message
from iliad_cls.config import composition
from iliad_cls.config.errors import translate_hydra_errors
from iliad_cls.config.overrides import (
    format_override,
    prepare_overrides,
)
from iliad_cls.experiments.runs import Run, remove_directory_if_unused
from iliad_cls.report.formatting import format_branch_accuracies, format_percent

_MULTIRUN_FLAGS = ("-m", "--multirun", "hydra.mode=MULTIRUN")
# Hydra passes neither the arguments nor the original working directory to its callbacks.
_invocation = argparse.Namespace(arguments=[], working_directory=Path.cwd())


def _shorten_path(path: Path) -> Path:
    """Return `path` relative to the original working directory, if it is inside it."""
    return (
        path.relative_to(_invocation.working_directory)
        if path.is_relative_to(_invocation.working_directory)
        else path
    )


def _get_config_dir_arguments() -> list[str]:
    """Return the `--config-dir` option in `sys.argv` with its value, or an empty list."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--config-dir", "-cd")
    config_directory = parser.parse_known_args()[0].config_dir
    return ["--config-dir", config_directory] if config_directory else []


@contextlib.contextmanager
def _print_resume_command_on_interrupt(key: str, output_directory: Path) -> Iterator[None]:
    """On interruption, show the original command with `key` set to `output_directory`."""
    try:
        with interrupts.guard_interrupt():
            yield
    except (KeyboardInterrupt, JobCancelledError) as error:
        arguments = [
            argument for argument in _invocation.arguments if not argument.startswith(f"{key}=")
        ]
        arguments = from_run.insert_overrides(
            arguments, [f"{key}={_shorten_path(output_directory)}"]
        )
        command = output.format_command_line("train", *arguments)
        if isinstance(error, JobCancelledError):
            raise UserError(f"{error} To resume:\n  {command}") from None
        print_message(f"\nInterrupted. To resume:\n  {command}")
        raise


def _print_run_summary(run: Run) -> None:
    """Print a finished run's scores, output paths and suggested next commands."""
    metrics = run.metrics
    output_directory = _shorten_path(run.path)
    output.print_author_scores(metrics["test"] or metrics["validation"])
    output.print_line()
    for level, folds in (metrics["cross_validation"] or {}).items():
        output.print_line(
            f"Cross-validation per {level}: {folds['correct']:,} of {folds['n']:,} correct (folds: "
            f"mean {format_percent(folds['mean'])}, standard deviation "
            f"{format_percent(folds['spread'])})"
        )
    output.print_line(output.format_score_line("Validation", metrics["validation"]))
    if metrics["test"]:
        output.print_line(output.format_score_line("Test", metrics["test"]))
    output.print_line(f"Each branch alone: {format_branch_accuracies(metrics)}")
    output.print_line(f"\nDevice: {run.record['device']}\nRun: {output_directory}")
    if (output_directory / "report.html").exists():
        output.print_line(f"Report: {output_directory / 'report.html'}")
    output.print_line("Next:")
    is_document_corpus = run.record["config"]["data"]["name"] == "documents"
    for command in (
        [
            "predict",
            output_directory,
            *(["FILE"] if is_document_corpus else ["--per", "line", "--text", "A line"]),
        ],
        ["explain", output_directory, "FILE", "--html", "evidence.html"],
        ["board", output_directory.parent],
    ):
        output.print_line(f"  {output.format_command_line(*command)}")


@hydra.main(str(composition.CONFIG_DIRECTORY), "config", version_base="1.3")
def _run_hydra_job(composed: DictConfig) -> None:
    """Execute the single run that the config `composed` describes."""
    hydra_node = cast(DictConfig, HydraConfig.get())
    output_directory = Path(hydra_node.runtime.output_dir)
    try:
        request = composition.build_run_request(composed, hydra_node)
        if request.config.sweep.space:
            raise UserError(f"sweep={request.config.sweep.name} is a search: add -m.")
    except UserError:
        remove_directory_if_unused(output_directory)
        raise
    # Imported late, so that --help and config errors do not wait for NumPy.
    from iliad_cls.experiments import lifecycle

    with _print_resume_command_on_interrupt("hydra.run.dir", output_directory):
        run = lifecycle.execute_run(request)
    _print_run_summary(run)


def run_sweep(context: HydraContext, composed: DictConfig, arguments: list[str]) -> None:
    """Run the sweep over the overrides in `arguments`; print its leaderboard and best runs."""
    from iliad_cls.experiments.sweep import driver

    with _print_resume_command_on_interrupt("hydra.sweep.dir", Path(composed.hydra.sweep.dir)):
        summary = driver.run_sweep(context, composed, arguments)
    experiments.print_leaderboard(_shorten_path(summary.directory), summary.objective)
    counts = ", ".join(f"{count} {status}" for status, count in summary.status_counts.items())
    output.print_line(f"\n{summary.status_counts.total()} trials: {counts}.")
    if not summary.best_runs:
        raise UserError("No trial finished. The table gives each one's reason.")
    for run in summary.best_runs:
        repeat_command = output.format_command_line(
            "train",
            *_get_config_dir_arguments(),
            *(
                format_override(override, run.record["config"])
                for override in run.record["overrides"]
            ),
        )
        label = "Best model on its split" if len(summary.best_runs) > 1 else "Best model"
        output.print_line(f"{label}: {_shorten_path(run.path / 'model')}")
        output.print_line(f"Repeat it: {repeat_command}")
    if summary.plot_paths:
        output.print_line(
            f"Plots: {', '.join(str(_shorten_path(plot)) for plot in summary.plot_paths)}"
        )


@contextlib.contextmanager
def _set_hydra_environment(arguments: list[str]) -> Iterator[None]:
    """Hydra reads `sys.argv`, and prints a traceback unless told to pass exceptions on."""
    original_argv = sys.argv
    original_full_error = os.environ.get("HYDRA_FULL_ERROR", "")
    sys.argv = ["iliad-cls train", *arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        with translate_hydra_errors(), composition.share_config_store():
            yield
    finally:
        sys.argv = original_argv
        os.environ["HYDRA_FULL_ERROR"] = original_full_error


def run_train(options: argparse.Namespace) -> None:
    """Run Hydra on `options.arguments`, as a single run or as a sweep."""
    _invocation.arguments = options.arguments
    _invocation.working_directory = Path.cwd()
    is_sweep = bool(set(_MULTIRUN_FLAGS) & set(options.arguments))
    arguments = prepare_overrides(from_run.expand_saved_config(options.arguments), is_sweep)
    if is_sweep and any(
        argument.partition("=")[0] in ("--cfg", "-c", "--info", "-i") for argument in arguments
    ):
        print_message("This is the config of the sweep's first point.")
        arguments = composition.select_first_sweep_point(
            [argument for argument in arguments if argument not in _MULTIRUN_FLAGS]
        )
    with _set_hydra_environment(arguments):
        _run_hydra_job()
