"""Running a grid or a search through any Hydra launcher."""

import contextlib
import functools
import os
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, read_write

from iliad_cls.common import interrupts, runtime
from iliad_cls.common.errors import UserError, format_truncated_list, print_message
from iliad_cls.config import composition
from iliad_cls.config.differences import is_at_or_below
from iliad_cls.config.errors import translate_hydra_errors
from iliad_cls.config.overrides import (
    get_override_keys,
    normalize_overrides,
    prepare_overrides,
    quote_override_value,
)
from iliad_cls.config.schema import Config
from iliad_cls.config.settings.fields import validate_fields
from iliad_cls.config.settings.sweep import SweepConfig
from iliad_cls.experiments import resumption, runs
from iliad_cls.experiments.records import Point, SweepIdentity
from iliad_cls.experiments.sweep import preflight, search, slurm, summary
from iliad_cls.experiments.sweep.plan import SweepPlan, Trial, read_swept_keys
from iliad_cls.experiments.sweep.search_space import SearchSpace
from iliad_cls.experiments.sweep.trial import (
    TRIAL_NUMBER_VARIABLE,
    load_cached_dataset,
    record_failure,
    run_trial,
    set_job_number,
)
from iliad_cls.experiments.unread_overrides import print_unread_warnings
from iliad_cls.model.registry import BRANCH_KINDS

# A search learns only from ended trials, so it runs few at once unless sweep.parallel is set.
_MAX_DEFAULT_SLURM_TRIALS = 4
_SEARCH_KEYS = ("sweep.trials", "sweep.prune", "sweep.seed")


def _compose_trial_config(
    context: HydraContext, composed: DictConfig, overrides: list[str], trial_index: int
) -> DictConfig:
    """Compose a config as the launcher will, so that `${hydra:...}` resolves identically."""
    with translate_hydra_errors():
        trial_config = context.config_loader.load_sweep_config(composed, overrides)
    set_job_number(trial_config.hydra, trial_index)
    with read_write(trial_config.hydra):  # The launcher sets the real one.
        trial_config.hydra.runtime.output_dir = str(composed.hydra.sweep.dir)
    HydraConfig.instance().set_config(trial_config)
    return trial_config


def _build_search_space(
    context: HydraContext, composed: DictConfig, *, arguments: list[str], sweep_id: str
) -> SearchSpace:
    """Return the space of `arguments` and the preset, without the preset's unread ranges.

    Raises:
        UserError: `arguments` sweep a key that nothing reads. A stored sweep still resumes.
    """

    def build_space(preset: dict[str, str]) -> SearchSpace:
        with translate_hydra_errors():
            return SearchSpace.from_overrides(arguments, preset, context.config_loader)

    def build_config(overrides: list[str]) -> Config:
        return composition.build_config(_compose_trial_config(context, composed, overrides, 0))

    full_preset = dict(composed.sweep.space)
    absent_branches = [f"model.{kind}" for kind in BRANCH_KINDS if not composed.model[kind]]
    preset = {
        key: value for key, value in full_preset.items() if not is_at_or_below(key, absent_branches)
    }
    space = build_space(preset)
    if full_preset and "model" in space.distributions:
        raise UserError(
            f"sweep={composed.sweep.name} searches the settings of one model. Run it once a model."
        )
    reasons = preflight.find_unread_keys(
        space, build_config, functools.partial(load_cached_dataset, sweep_id)
    )
    # Repeats over seeds are harmless, and each trial warns if they are equal.
    for key in ["seed", *get_override_keys(read_swept_keys(Path(composed.hydra.sweep.dir)))]:
        reasons.pop(key, None)
    argument_keys = get_override_keys(arguments)
    for key in get_override_keys(space.distributions):
        if key in reasons and key in argument_keys:
            raise UserError(
                f"Cannot sweep {key}, which has no effect on the results: {reasons[key]}. "
                "Sweep another setting, or choose another model."
            )
    if not space.is_search:
        reasons |= dict.fromkeys(_SEARCH_KEYS, "a grid runs every point, and is not a search")
    print_unread_warnings({key: reasons[key] for key in argument_keys if key in reasons})
    preset = {key: value for key, value in preset.items() if key not in reasons}
    if unused_keys := [key for key in full_preset if key not in preset]:
        print_message(
            f"Not searched, as this model does not use them: {format_truncated_list(unused_keys)}."
        )
    space = build_space(preset)
    if full_preset and not space.distributions:
        raise UserError(
            f"sweep={composed.sweep.name} has no range that this model reads. "
            "Add one, such as 'KEY=interval(LOW,HIGH)'."
        )
    return space


def _get_launcher_capacity(launcher: DictConfig) -> tuple[int, int | None]:
    """Return the number of concurrent trials, and the threads per trial (None: no limit)."""
    core_count = runtime.get_thread_count()
    if "n_jobs" in launcher:
        worker_count = max(
            1, launcher.n_jobs if launcher.n_jobs > 0 else core_count + 1 + launcher.n_jobs
        )
        return worker_count, max(1, core_count // worker_count)
    if "array_parallelism" in launcher:  # Slurm hands out the cores itself.
        return min(launcher.array_parallelism, _MAX_DEFAULT_SLURM_TRIALS), None
    return (core_count, 1) if "submitit_folder" in launcher else (1, None)


@dataclass
class _SweepDriver:
    """Creates the trials of `plan` and runs them with the configured Hydra launcher."""

    context: HydraContext
    composed: DictConfig
    config: SweepConfig
    space: SearchSpace
    plan: SweepPlan
    sweep_id: str  # unique per invocation; scopes the dataset cache

    def __post_init__(self) -> None:
        worker_count, thread_count = _get_launcher_capacity(self.composed.hydra.launcher)
        self._parallel_trial_count = self.config.parallel or worker_count
        task = functools.partial(
            run_trial,
            sweep_id=self.sweep_id,
            pruning_directory=self.plan.directory
            if self.space.is_search and self.config.prune
            else None,
            varied_keys=[key.lstrip("+") for key in self.space.distributions],
            legacy_rules=self.plan.legacy_rules,
            thread_count=thread_count,
            driver_pid=os.getpid(),
            is_process_pool="n_jobs" in self.composed.hydra.launcher,
        )
        self._launcher = Plugins.instance().instantiate_launcher(self.context, task, self.composed)

    def _build_overrides(self, trial: Trial) -> list[str]:
        """Return the overrides of `trial`, including its directory and index."""
        subdirectory = trial.directory.relative_to(self.plan.directory)
        return [
            *self.space.build_overrides(trial.point),
            f"hydra.sweep.dir={quote_override_value(str(self.plan.directory))}",
            f"hydra.sweep.subdir={quote_override_value(str(subdirectory))}",
            f"++hydra.job.env_set.{TRIAL_NUMBER_VARIABLE}={self.plan.trials.index(trial)}",
        ]

    def _add_trial(self, point: Point) -> Trial:
        """Add a trial for `point` to the plan, named by `hydra.sweep.subdir`."""
        name = None
        if OmegaConf.to_container(self.composed.hydra.sweep)["subdir"] != "auto":  # type: ignore
            # A point that does not compose is recorded as failed, under a generated name.
            with (
                contextlib.suppress(UserError),
                interrupts.guard_interrupt(),
                translate_hydra_errors(),
            ):
                trial_config = _compose_trial_config(
                    self.context,
                    self.composed,
                    self.space.build_overrides(point),
                    len(self.plan.trials),
                )
                name = str(trial_config.hydra.sweep.subdir)
        return self.plan.add_trial(point, name)

    def _record_failure(self, trial: Trial, error: Exception) -> None:
        """Record `error` as the reason why `trial` failed."""
        record_failure(trial.directory, error, overrides=self.space.build_overrides(trial.point))

    def _validate_trial(self, trial: Trial) -> bool:
        """Return whether the config of `trial` is valid; if not, record the failure.

        A launcher would drop its whole batch for one config that does not compose.
        """
        try:
            with interrupts.guard_interrupt():
                composed = _compose_trial_config(
                    self.context,
                    self.composed,
                    self._build_overrides(trial),
                    self.plan.trials.index(trial),
                )
                self.plan.record_corpus_digest(composition.build_config(composed).data)
        except UserError as error:
            self._record_failure(trial, error)
            return False
        return True

    def _launch_trials(self, trials: list[Trial]) -> None:
        """Save the plan, and run the valid ones among `trials`."""
        self.plan.save()
        valid_trials = [trial for trial in trials if self._validate_trial(trial)]
        self.plan.save()
        kind = str(self.composed.hydra.launcher._target_)
        if kind.endswith("SlurmLauncher"):
            slurm.SlurmScheduler(
                self._launcher, self.plan, self._build_overrides, self._record_failure
            ).run_trials(valid_trials)
            return
        # submitit's local mode would start every job at once.
        batch_size = (
            self._parallel_trial_count
            if kind.endswith("LocalLauncher")
            else max(len(valid_trials), 1)
        )
        for start in range(0, len(valid_trials), batch_size):
            self._launch_batch(valid_trials[start : start + batch_size])

    def _launch_batch(self, trials: list[Trial]) -> None:
        """Run `trials` in one launcher call, and retry them singly if a worker dies."""
        try:
            with interrupts.guard_interrupt():
                self._launcher.launch(
                    [self._build_overrides(trial) for trial in trials],
                    self.plan.trials.index(trials[0]),
                )
        except Exception as error:  # A worker died.
            self._wait_for_local_trials()
            unfinished_trials = [trial for trial in trials if not trial.has_ended]
            if len(trials) == 1:
                self._record_failure(trials[0], error)
            else:  # One at a time, so that the trial at fault fails alone.
                for trial in unfinished_trials:
                    self._launch_batch([trial])

    def _wait_for_local_trials(self) -> None:
        """Wait for running trials outside Slurm: workers can outlive their driver."""
        for trial in self.plan.trials:
            if trial.status == "running" and not trial.job_id:
                print_message(f"Waiting for {trial.directory.name}, which is still running.")
                while trial.status == "running":
                    time.sleep(0.5)

    def _create_next_trials(self) -> list[Trial]:
        """Add and return the rest of the grid, or the next batch of a search."""
        trials = self.plan.trials
        if not self.space.is_search:
            tried_points = [trial.point for trial in trials]
            return [
                self._add_trial(point)
                for point in self.space.iterate_grid()
                if point not in tried_points
            ]
        new_trials = []
        for _ in range(min(self._parallel_trial_count, self.config.trials - len(trials))):
            point = search.suggest_point(
                trials, self.space, self.config.objective, self.config.seed
            )
            if point is None:
                break
            new_trials.append(self._add_trial(point))
        return new_trials

    def run_trials(self) -> None:
        """Resume the unfinished trials, then run new ones until none is left."""
        self._wait_for_local_trials()
        # If no trial has finished, the cause may have been external, such as a wrong partition.
        retry_failed = all(trial.status != "finished" for trial in self.plan.trials)
        pending = [
            trial
            for trial in self.plan.trials
            if not trial.has_ended or (retry_failed and trial.status == "failed")
        ]
        batch = pending or self._create_next_trials()
        while batch:
            self._launch_trials(batch)
            self._wait_for_local_trials()
            batch = self._create_next_trials()


def run_sweep(
    context: HydraContext, composed: DictConfig, arguments: list[str]
) -> summary.SweepSummary:
    """Run or resume the sweep in `hydra.sweep.dir`, and return its summary.

    Args:
        context: Hydra's config loader and callbacks.
        composed: The config without the swept overrides.
        arguments: The command line's overrides, including lists and ranges.
    """
    with translate_hydra_errors():
        config = cast(SweepConfig, OmegaConf.to_object(composed.sweep))
        validate_fields(config, "sweep.")
        params = OmegaConf.to_container(composed.hydra.sweeper.get("params") or OmegaConf.create())
        param_overrides = [f"{key}={value}" for key, value in cast(dict[str, Any], params).items()]
        arguments = prepare_overrides(param_overrides, is_sweep=True) + arguments
        sweep_directory = Path(composed.hydra.sweep.dir).absolute()
    sweep_id = secrets.token_hex()
    space = _build_search_space(context, composed, arguments=arguments, sweep_id=sweep_id)
    fixed_config = cast(dict[str, Any], OmegaConf.to_container(composed))
    del fixed_config["hydra"]
    fixed_config["sweep"] = {"objective": config.objective, "searching": space.is_search}
    lock = runs.lock_directory(sweep_directory)
    try:
        plan = SweepPlan.load_or_create(
            sweep_directory,
            SweepIdentity(settings=fixed_config, space=space.serialize_distributions()),
            get_override_keys(space.fixed_overrides),
        )
        resumption.print_retained_defaults(plan.retained_defaults)
        space.fixed_overrides += prepare_overrides(normalize_overrides(plan.retained_defaults))
        _SweepDriver(
            context, composed, config=config, space=space, plan=plan, sweep_id=sweep_id
        ).run_trials()
        return summary.summarize_sweep(plan, space, config.objective)
    finally:
        lock.release()
        runs.remove_directory_if_unused(sweep_directory)
