"""Optuna's part: the next point, and whether to prune.

The study is rebuilt in memory from the trials' records whenever it is needed.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState, create_trial

from iliad_cls.experiments import runs
from iliad_cls.experiments.lifecycle import TrialPruned
from iliad_cls.experiments.records import Point, RunRecord, Scores
from iliad_cls.experiments.runs import Run
from iliad_cls.experiments.sweep.plan import Trial
from iliad_cls.experiments.sweep.search_space import SearchSpace

_STARTUP_TRIAL_COUNT = 5  # sampled at random, before TPE has enough data
_MIN_TRIALS_BEFORE_PRUNING = 3  # a median of fewer is too noisy
_MAX_SAMPLING_ATTEMPTS = 200  # to find an untried point, before the grid is scanned

optuna.logging.set_verbosity(optuna.logging.ERROR)


def get_objective_value(scores: Scores, objective: str) -> float:
    """Return the value to maximize. Per-epoch scores lack macro F1, and use accuracy instead."""
    return (
        -scores["log_loss"]
        if objective == "log_loss"
        else scores.get(objective, scores["accuracy"])
    )


def _build_optuna_trial(
    run: Run | None, objective: str, by_work: bool, **options: Any
) -> optuna.trial.FrozenTrial:
    """Convert `run` for Optuna. `by_work` selects the scores pooled per work."""
    record: RunRecord = run.record if run else {}
    curve = {
        epoch_index: get_objective_value(scores, objective)
        for epoch_index, scores in enumerate(record.get("curve", []))
    }
    if record.get("status") == "finished":
        scores = (by_work and record.get("by_work", {}).get("validation")) or record["validation"]
        return create_trial(
            value=get_objective_value(scores, objective), intermediate_values=curve, **options
        )
    # A failed point counts as pruned, so that the sampler avoids its region.
    state = (
        TrialState.PRUNED if record.get("status") in ("pruned", "failed") else TrialState.RUNNING
    )
    return create_trial(state=state, intermediate_values=curve, **options)


def _build_study(trials: Sequence[Trial], space: SearchSpace, objective: str) -> optuna.Study:
    """Return an in-memory study that holds `trials`."""
    study = optuna.create_study(direction="maximize")
    study.add_trials(
        _build_optuna_trial(
            trial.open_run(),
            objective,
            "data.passage_tokens" in space.distributions,
            params=trial.point,
            distributions=space.distributions,
        )
        for trial in trials
    )
    return study


def suggest_point(
    trials: Sequence[Trial], space: SearchSpace, objective: str, seed: int
) -> Point | None:
    """Sample a point of `space` that is not among `trials`, or return None if there is none.

    Uses the tree-structured Parzen estimator (TPE; Bergstra et al. 2011) on `objective`.
    """
    study = _build_study(trials, space, objective)
    tried_points = [trial.point for trial in trials]
    # The seed moves on with each trial, so that a resumed search does not draw its start again.
    seed = (seed * 100_003 + len(trials)) % 2**32
    study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_STARTUP_TRIAL_COUNT)
    for attempt in range(_MAX_SAMPLING_ATTEMPTS):
        point = study.ask(space.distributions).params
        if point not in tried_points:
            return point
        if attempt == 2:  # TPE keeps proposing tried points.
            study.sampler = optuna.samplers.RandomSampler(seed)
    return next((point for point in space.iterate_grid() if point not in tried_points), None)


def _has_informative_curve(run: Run) -> bool:
    """Return whether `run` was pruned, or finished with its network in the ensemble."""
    if run.status == "finished":
        return any(next(iter(run.record["blend"].values())).values())
    return run.status == "pruned"


def _build_loss_trial(run: Run) -> optuna.trial.FrozenTrial:
    """Return an Optuna trial whose intermediate values are the run's validation losses."""
    losses = dict(enumerate(scores["log_loss"] for scores in run.record.get("curve", [])))
    # Pruned runs count as complete too. Otherwise the median would tighten with every survivor.
    return create_trial(value=0, intermediate_values=losses)


def apply_median_pruner(sweep_directory: Path, run: Run) -> None:
    """Raise `TrialPruned` if the best validation loss of `run` is above this epoch's median.

    The median is over the ended trials in `sweep_directory` that have the same split. The loss is
    used because early accuracy is noisier, and favours the trials that will overfit.
    """
    study = optuna.create_study(direction="minimize")
    split_fingerprint = run.record["split_fingerprint"]
    for sibling in map(Run.open, runs.find_runs(sweep_directory)):
        if (
            _has_informative_curve(sibling)
            and sibling.record["split_fingerprint"] == split_fingerprint
        ):
            study.add_trial(_build_loss_trial(sibling))
    if optuna.pruners.MedianPruner(_MIN_TRIALS_BEFORE_PRUNING).prune(study, _build_loss_trial(run)):
        curve = run.record["curve"]
        raise TrialPruned(
            f"validation loss {curve[-1]['log_loss']:.3g} at epoch {len(curve)} "
            "is above the median of earlier trials"
        )
