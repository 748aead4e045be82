"""The lifecycle of one run: lock its directory, start or resume it, and record its status."""

import contextlib
import dataclasses
import datetime
import json
import time
from collections.abc import Callable, Sequence

from omegaconf import OmegaConf

from iliad_cls.common import interrupts, runtime
from iliad_cls.common.errors import UserError, format_error, is_job_timeout
from iliad_cls.common.history import EpochRecord
from iliad_cls.common.score_records import select_summary_scores
from iliad_cls.config import schema, unread
from iliad_cls.config.composition import RunRequest
from iliad_cls.data.loading import Dataset, load_data
from iliad_cls.experiments import format_1, provenance, records, resumption, runs, unread_overrides
from iliad_cls.experiments.records import RunRecord
from iliad_cls.experiments.runs import Run

PruningCallback = Callable[[Run], None]


class TrialPruned(Exception):  # noqa: N818
    """Raised by a pruning callback to stop a trial early."""


def _start_run(request: RunRequest, dataset: Dataset, previous_record: RunRecord | None) -> Run:
    """Write `run.json` and `.hydra/` for a new run, or one resumed from `previous_record`."""
    run = Run(request.run_directory, {})
    start_time = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
    elapsed_seconds = 0.0
    if previous_record is not None:
        resumption.check_corpus_unchanged(previous_record, dataset, run.path)
        format_1.upgrade_run_directory(run.output_registry)
        start_time = previous_record.get("started", start_time)
        elapsed_seconds = previous_record.get("seconds", elapsed_seconds)
    # Report a conflict before the training time is spent.
    for name in ("model", "metrics.json", "predictions.csv", records.HISTORY_FILE_NAME):
        run.output_registry.check_writable_path(name)
    run.output_registry.register_log("train.log")
    run.update_record(
        legacy_rules=request.legacy_rules,
        status="running",
        reason=None,
        started=start_time,
        seconds=elapsed_seconds,
        overrides=request.overrides,
        config=schema.serialize_config(request.config),
        seeds={"seed": request.config.seed, "data.seed": request.config.data.seed},
        corpus_fingerprint=dataset.corpus_fingerprint,
        split_fingerprint=dataset.split_fingerprint,
        works_fingerprint=dataset.works_fingerprint,
        versions=provenance.get_library_versions(),
        git_commit=provenance.get_git_commit(),
    )
    # Hydra itself would write these before the directory has been validated.
    config_yaml = OmegaConf.to_yaml(dataclasses.asdict(request.config))
    run.output_registry.write_text(".hydra/config.yaml", config_yaml)
    run.output_registry.write_text(".hydra/hydra.yaml", request.hydra_yaml)
    run.output_registry.write_text(".hydra/overrides.yaml", OmegaConf.to_yaml(request.overrides))
    return run


def _classify_error(error: BaseException) -> tuple[str, str]:
    """Return the `status` and `reason` to record for a run that `error` ended."""
    if isinstance(error, TrialPruned):
        return "pruned", str(error)
    if is_job_timeout(error):
        return "interrupted", "its job ran out of time"
    if isinstance(error, OSError):  # Such as a full disk: a resumed sweep retries the run.
        return "interrupted", format_error(error)
    if isinstance(error, Exception):
        return "failed", format_error(error)
    return "interrupted", "stopped"


def _write_history(run: Run, epochs: Sequence[EpochRecord]) -> None:
    """Write `history.json`: the scalars of each epoch of each branch."""
    rows = [{"name": epoch.name, "epoch": epoch.number, **epoch.scalars} for epoch in epochs]
    run.output_registry.write_text(records.HISTORY_FILE_NAME, json.dumps(rows, indent=1) + "\n")


def _train_and_record(
    request: RunRequest, dataset: Dataset, run: Run, pruning_callback: PruningCallback | None
) -> None:
    """Run the pipeline, and record the final status in `run` whether or not it raises."""
    start_time = time.perf_counter() - run.record["seconds"]

    def get_elapsed_seconds() -> float:
        return time.perf_counter() - start_time

    try:
        with interrupts.guard_interrupt():
            from iliad_cls import pipeline
            from iliad_cls.trainer.logger import TrainingLogger

        with (
            interrupts.guard_interrupt(),
            runtime.limit_blas_threads(),
            TrainingLogger(run, pruning_callback, request.varied_keys) as logger,
        ):
            try:
                scores = pipeline.run_pipeline(request.config, dataset, run.output_registry, logger)
            except Exception as error:
                status, _ = _classify_error(error)
                with contextlib.suppress(OSError, UserError):  # `error` is the one to report.
                    _write_history(run, logger.epochs)
                logger.log_end(status, get_elapsed_seconds())
                raise
            _write_history(run, logger.epochs)
            logger.log_end("finished", get_elapsed_seconds(), dict(scores["validation"]))
        run.update_record(
            status="finished",
            blend=scores["blend"],
            by_work=scores["by_work"],
            device=runtime.get_device_name(),
            seconds=get_elapsed_seconds(),
            validation=select_summary_scores(scores["validation"]),
            test=select_summary_scores(scores["test"]) if scores["test"] else None,
        )
    except BaseException as error:
        status, reason = _classify_error(error)
        with contextlib.suppress(OSError):
            run.update_record(status=status, reason=reason, seconds=get_elapsed_seconds())
        raise
    finally:
        if run.record["status"] in ("finished", "pruned"):
            run.output_registry.remove_files("checkpoints/*")


def execute_run(
    request: RunRequest,
    load_dataset: Callable[..., Dataset] = load_data,
    pruning_callback: PruningCallback | None = None,
) -> Run:
    """Train a new run, or resume the unfinished one in its directory, and return it finished.

    Args:
        request: The validated config and the run directory.
        load_dataset: Loads and splits the corpus, given the data config and `legacy_rules`.
        pruning_callback: Called with the run after each epoch; may raise `TrialPruned`.
    """
    unread_reasons = unread.find_unread_keys(request.config, request.varied_keys)
    unread_overrides.print_unread_warnings(unread_reasons)
    lock = runs.lock_directory(request.run_directory)
    try:
        previous_record = resumption.read_unfinished_record(request.run_directory)
        if previous_record:
            request = resumption.build_resume_request(request, previous_record)
        dataset = load_dataset(request.config.data, legacy_rules=request.legacy_rules)
        other_keys = [key for key in request.varied_keys if key not in unread_reasons]
        unread_overrides.print_unread_warnings(
            unread_overrides.find_unread_on_corpus(request.config, other_keys, lambda: dataset)
        )
        run = _start_run(request, dataset, previous_record)
        _train_and_record(request, dataset, run, pruning_callback)
        return run
    finally:
        lock.release()
        runs.remove_directory_if_unused(request.run_directory)
