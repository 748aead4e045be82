"""One trial, in whichever process the launcher chose."""

import dataclasses
import functools
import gc
import os
import threading
import time
from pathlib import Path
from typing import Any, Unpack

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, open_dict, read_write

from iliad_cls.common import interrupts, runtime, startup
from iliad_cls.common.errors import format_error, is_job_timeout, print_message
from iliad_cls.config import composition, schema
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data.loading import Dataset, LruCache, load_data
from iliad_cls.experiments import lifecycle, runs
from iliad_cls.experiments.records import RunRecord
from iliad_cls.experiments.runs import Run
from iliad_cls.experiments.sweep import search

TRIAL_NUMBER_VARIABLE = "ILIAD_CLS_TRIAL"  # an environment variable
_DATASET_CACHE = LruCache(4)


def load_cached_dataset(
    sweep_id: str, config: DataConfig, *, legacy_rules: bool = False
) -> Dataset:
    """Return the dataset of `config`, loaded once per process and sweep."""
    return _DATASET_CACHE.get_or_compute(
        (sweep_id, config, legacy_rules), lambda: load_data(config, legacy_rules=legacy_rules)
    )


def record_failure(
    run_directory: Path, error: BaseException, **initial_fields: Unpack[RunRecord]
) -> None:
    """Mark a trial as failed, unless it has recorded a final status itself.

    `initial_fields` are stored only if `run_directory` has no record yet.
    """
    run_directory.mkdir(parents=True, exist_ok=True)
    run = runs.open_run_if_present(run_directory)
    if run is None:
        run = Run(run_directory, {"config": {}})
        run.record.update(initial_fields)
    if not run.record.get("reason") and run.record.get("status") != "finished":
        run.update_record(status="failed", reason=format_error(error))


def _exit_when_orphaned(parent_pid: int) -> None:
    """Exit once `parent_pid` dies. An orphaned pool worker would hold its memory for minutes."""
    while os.getppid() == parent_pid:
        time.sleep(0.2)
    os._exit(1)


@functools.cache
def _start_parent_watchdog(parent_pid: int) -> None:
    """Start the thread that runs `_exit_when_orphaned`, once per process."""
    threading.Thread(target=_exit_when_orphaned, args=[parent_pid], daemon=True).start()


def set_job_number(hydra_node: Any, number: int) -> None:
    """Set `hydra.job.num` in the read-only `hydra_node`."""
    with read_write(hydra_node), open_dict(hydra_node):
        hydra_node.job.num = number


def run_trial(
    composed: DictConfig,
    *,
    sweep_id: str,
    pruning_directory: Path | None,
    varied_keys: list[str],
    legacy_rules: bool,
    thread_count: int | None,
    driver_pid: int,
    is_process_pool: bool,
) -> None:
    """Run one trial. An error is recorded in its `run.json` and not raised.

    Args:
        composed: The trial's config.
        sweep_id: Unique per sweep invocation; scopes the dataset cache.
        pruning_directory: The sweep directory, or None to disable pruning.
        varied_keys: The swept config keys.
        legacy_rules: Whether the sweep began in format 1 or 2.
        thread_count: Threads for this trial, or None for the default.
        driver_pid: The process that started the sweep.
        is_process_pool: Whether workers must exit when the driver does.
    """
    if thread_count:
        os.environ.setdefault(runtime.THREADS_VARIABLE, str(thread_count))
    if driver_pid != os.getpid():
        startup.enable_optimizations()
        if is_process_pool:
            _start_parent_watchdog(driver_pid)
    hydra_node: Any = HydraConfig.get()
    # A launcher counts only the jobs that it is given, which are fewer in a resumed sweep.
    set_job_number(hydra_node, int(os.environ[TRIAL_NUMBER_VARIABLE]))
    with interrupts.guard_interrupt():
        request = composition.build_run_request(composed, hydra_node)
    request = dataclasses.replace(request, varied_keys=varied_keys, legacy_rules=legacy_rules)
    pruning_callback = None
    if pruning_directory:
        pruning_callback = functools.partial(search.apply_median_pruner, pruning_directory)

    print_message(f"Trial {request.run_directory.name}")
    try:
        with interrupts.guard_interrupt():  # A wrapped interrupt must not fail the trial.
            lifecycle.execute_run(
                request, functools.partial(load_cached_dataset, sweep_id), pruning_callback
            )
    except lifecycle.TrialPruned as reason:
        print_message(f"Pruned: {reason}")
    except Exception as error:
        if is_job_timeout(error):
            return
        print_message(f"Failed: {format_error(error)}")
        run = runs.open_run_if_present(request.run_directory)
        if run is None or run.status != "running":
            config = schema.serialize_config(request.config)
            record_failure(request.run_directory, error, config=config, overrides=request.overrides)
    gc.collect()  # Graphs and weights are held by reference cycles.
