"""Submitting trials to Slurm, and following them until each has ended.

Hydra's launcher would wait on one job array, and give up on all of it at the first fault.
"""

import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hydra.core.singleton import Singleton

from iliad_cls.common.errors import JobCancelledError, UserError, print_message
from iliad_cls.experiments.sweep.plan import SweepPlan, Trial

_ACTIVE_STATES = (
    "PENDING",
    "RUNNING",
    "COMPLETING",
    "CONFIGURING",
    "SUSPENDED",
    "STOPPED",
    "REQUEUE",
    "RESIZING",
    "SIGNALING",
    "STAGE_OUT",
)
_RETRYABLE_STATES = ("TIMEOUT", "DEADLINE", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "")  # "": purged
_MAX_ATTEMPTS_WITHOUT_CHECKPOINT = 2  # consecutive
_MIN_POLL_SECONDS = 0.5
_MAX_POLL_SECONDS = 10
# submitit takes these launcher options without the prefix `slurm_`.
_COMMON_OPTIONS = (
    "timeout_min",
    "cpus_per_task",
    "gpus_per_node",
    "tasks_per_node",
    "mem_gb",
    "nodes",
    "name",
    "stderr_to_stdout",
)


def _run_slurm_command(*command: str) -> str | None:
    """Return the standard output of `command`, or None if it fails."""
    try:
        process = subprocess.run(command, capture_output=True, text=True)
    except OSError:
        return None
    return None if process.returncode else process.stdout


def _query_job_states(job_ids: list[str]) -> dict[str, str] | None:
    """Return each job's state (empty if Slurm has purged it), or None if `squeue` fails."""
    queue = _run_slurm_command(
        "squeue", "--me", "--noheader", "--array", "--states=all", "--format=%i %T"
    )
    if queue is None:
        return None
    states = dict(line.split()[:2] for line in queue.splitlines())
    purged_ids = [job for job in job_ids if job not in states]
    if purged_ids:
        accounts = _run_slurm_command(
            "sacct", "-nXP", "--format=JobID,State", f"--jobs={','.join(purged_ids)}"
        )
        states |= re.findall(r"(?m)^(\S+?)\|(\w+)", accounts or "")
    return {job: states.get(job, "") for job in job_ids}


def _get_checkpoint_time(trial: Trial) -> float:
    """Return the modification time of the trial's latest checkpoint, or 0."""
    return max(
        (path.stat().st_mtime for path in trial.directory.glob("checkpoints/*.npz")), default=0
    )


def _has_active_job(trial: Trial, job_states: dict[str, str]) -> bool:
    """Return whether the job of `trial` is queued or running."""
    return job_states.get(str(trial.job_id), "").startswith(_ACTIVE_STATES)


@dataclass
class _TrialProgress:
    """Whether the successive jobs of a trial save new checkpoints."""

    checkpoint_time: float
    stalled_attempt_count: int = 0


class SlurmScheduler:
    """Runs trials as Slurm job arrays, and resubmits those that time out or are preempted.

    Args:
        launcher: Hydra's submitit launcher, which is also the callable that each job runs.
        plan: Saved with the job ids after each submission.
        build_overrides: Returns the Hydra overrides of a trial.
        record_failure: Marks a trial as failed.
    """

    def __init__(
        self,
        launcher: Any,
        plan: SweepPlan,
        build_overrides: Callable[[Trial], list[str]],
        record_failure: Callable[[Trial, Exception], None],
    ) -> None:
        self._launcher = launcher
        self._plan = plan
        self._build_overrides = build_overrides
        self._record_failure = record_failure

    def _create_executor(self) -> Any:
        """Return a submitit executor with the launcher's options."""
        import submitit

        options = dict(self._launcher.params)
        executor = submitit.AutoExecutor(
            options.pop("submitit_folder"),
            "slurm",
            slurm_max_num_timeout=options.pop("max_num_timeout"),
        )
        executor.update_parameters(
            **{
                key if key in _COMMON_OPTIONS else f"slurm_{key}": value
                for key, value in options.items()
            }
        )
        return executor

    def _submit_trials(self, trials: list[Trial]) -> None:
        """Submit `trials` in arrays of at most MaxArraySize, and save their job ids."""
        limit_match = re.search(
            r"MaxArraySize\s*=\s*(\d+)", _run_slurm_command("scontrol", "show", "config") or ""
        )
        array_size = max(int(limit_match[1]), 1) if limit_match else 1_000
        for start in range(0, len(trials), array_size):
            array = trials[start : start + array_size]
            calls = [
                (
                    self._build_overrides(trial),
                    "hydra.sweep.dir",
                    self._plan.trials.index(trial),
                    "",
                    Singleton.get_state(),
                )
                for trial in array
            ]
            try:
                submitted_jobs = self._create_executor().map_array(
                    self._launcher, *zip(*calls, strict=True)
                )
            except Exception as error:  # The cluster refused them.
                for trial in array:
                    self._record_failure(trial, error)
                continue
            for trial, job in zip(array, submitted_jobs, strict=True):
                trial.job_id = job.job_id
            self._plan.save()

    def _wait_for_job_states(self, trials: list[Trial]) -> dict[str, str]:
        """Return the state of each trial's job, retrying until Slurm responds."""
        while True:
            states = _query_job_states([str(trial.job_id) for trial in trials])
            if states is not None:
                return states
            print_message("Slurm does not respond; retrying.")
            time.sleep(_MAX_POLL_SECONDS)

    def _handle_ended_job(self, trial: Trial, state: str, progress: _TrialProgress) -> bool:
        """Return whether to resubmit the unfinished `trial`, whose job ended as `state`."""
        run = trial.open_run()
        # A trial that was signalled before its time limit has recorded that as its reason.
        has_reason = run is not None and run.record.get("reason")
        if state not in (*_RETRYABLE_STATES, "COMPLETED") and not has_reason:
            message = (
                f"Its job {trial.job_id} ended as {state}. If it was killed for memory, "
                "raise hydra.launcher.mem_gb."
            )
            self._record_failure(trial, UserError(message))
            return False
        checkpoint_time = _get_checkpoint_time(trial)
        if checkpoint_time > progress.checkpoint_time:
            progress.stalled_attempt_count = 0
        else:
            progress.stalled_attempt_count += 1
        progress.checkpoint_time = checkpoint_time
        if progress.stalled_attempt_count >= _MAX_ATTEMPTS_WITHOUT_CHECKPOINT:
            print_message(
                f"{trial.directory.name} saved no checkpoint in {progress.stalled_attempt_count} "
                "jobs. Raise hydra.launcher.timeout_min, and resume the sweep."
            )
            return False
        print_message(f"{trial.directory.name} was interrupted, and resumes in a new job.")
        return True

    def run_trials(self, trials: list[Trial]) -> None:
        """Submit those of `trials` that have no active job, and wait until all jobs have ended.

        Raises:
            JobCancelledError: A job was cancelled with `scancel`.
        """
        submitted_trials = [trial for trial in trials if trial.job_id]
        states = self._wait_for_job_states(submitted_trials) if submitted_trials else {}
        self._submit_trials([trial for trial in trials if not _has_active_job(trial, states)])
        progress = {
            trial.directory: _TrialProgress(_get_checkpoint_time(trial)) for trial in trials
        }
        active_trials = [trial for trial in trials if trial.job_id]
        poll_seconds = _MIN_POLL_SECONDS
        while active_trials:
            poll_seconds = min(1.2 * poll_seconds, _MAX_POLL_SECONDS)
            time.sleep(poll_seconds)
            states = self._wait_for_job_states(active_trials)
            for job_id, state in states.items():
                if state == "CANCELLED":
                    raise JobCancelledError(
                        f"Job {job_id} was cancelled, so nothing more is submitted."
                    )
            retry_trials = []
            for trial in active_trials:
                if _has_active_job(trial, states) or trial.has_ended:
                    continue
                state = states[str(trial.job_id)]
                if self._handle_ended_job(trial, state, progress[trial.directory]):
                    retry_trials.append(trial)
            active_trials = [trial for trial in active_trials if _has_active_job(trial, states)]
            if retry_trials:
                self._submit_trials(retry_trials)
            active_trials += [trial for trial in retry_trials if not trial.has_ended]
