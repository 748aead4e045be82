"""How a sweep ended, and its plots."""

import itertools
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from iliad_cls.common.errors import print_message
from iliad_cls.experiments.records import Point
from iliad_cls.experiments.run_groups import RunGroup, group_comparable_runs
from iliad_cls.experiments.runs import Run
from iliad_cls.experiments.sweep import search
from iliad_cls.experiments.sweep.plan import SweepPlan
from iliad_cls.experiments.sweep.search_space import SearchSpace
from iliad_cls.report import charts
from iliad_cls.report.charts import Axis, Series
from iliad_cls.report.figure import warn_on_failure


@dataclass
class SweepSummary:
    """The result of a sweep."""

    directory: Path
    objective: str
    status_counts: Counter[str]
    best_runs: list[Run]  # one per group of comparable runs
    plot_paths: list[Path]


def _build_design_columns(values: list[Any], distribution: Any) -> np.ndarray:
    """Encode one setting: one-hot if categorical, else standardized linear and square terms.

    Returns:
        Shape [trial_count, column_count].
    """
    if hasattr(distribution, "choices"):
        return np.array(
            [[value == choice for choice in distribution.choices] for value in values], float
        )
    positions = np.log(values) if distribution.log else np.array(values, float)
    positions = (positions - positions.mean()) / (positions.std() or 1)
    return np.column_stack([positions, positions**2])


def estimate_setting_effects(
    points: list[Point], scores: np.ndarray, groups: np.ndarray, space: SearchSpace
) -> dict[str, float]:
    """Estimate each setting's effect on the score, with an additive ridge regression.

    Args:
        points: The swept values of each trial.
        scores: Objective values, shape [trial_count].
        groups: Index of each trial's split, shape [trial_count]. Each has its own intercept.
        space: The distributions of the swept keys.

    Returns:
        The range (max - min) of each key's fitted term over the trials, largest first.
    """

    def center_within_groups(values: np.ndarray) -> np.ndarray:
        return values - np.array([values[groups == group].mean(axis=0) for group in groups])

    columns_by_key = {}
    for key, distribution in space.distributions.items():
        columns = center_within_groups(
            _build_design_columns([point[key] for point in points], distribution)
        )
        if np.abs(columns).max() > 1e-9:
            columns_by_key[key] = columns
    if not columns_by_key:
        return {}
    design = np.hstack(list(columns_by_key.values()))
    # A search with few residual degrees of freedom has its effects shrunk towards zero.
    is_overdetermined = np.linalg.matrix_rank(design) < len(design) - 2
    penalty = 1e-6 if is_overdetermined or not space.is_search else 1.0
    normal_matrix = design.T @ design + penalty * np.eye(design.shape[1])
    coefficients = np.linalg.solve(normal_matrix, design.T @ center_within_groups(scores))
    effects = {}
    start = 0
    for key, columns in columns_by_key.items():
        end = start + columns.shape[1]
        effects[key] = float(np.ptp(columns @ coefficients[start:end]))
        start = end
    return dict(sorted(effects.items(), key=lambda item: -item[1]))


def _draw_plots(
    plan: SweepPlan, space: SearchSpace, objective: str, groups: list[RunGroup]
) -> dict[str, str]:
    """Return the SVG text of the sweep's plots, by file name."""
    trial_indices = {trial.directory: index for index, trial in enumerate(plan.trials)}
    histories = [
        [(trial_indices[run.path], group.get_scores(run)[objective]) for run in group.runs]
        for group in groups
    ]
    indices, scores = zip(*itertools.chain(*histories), strict=True)
    if len(histories) > 1:  # Scores on different splits have no common best.
        series = [
            Series(f"held-out text {number}", history, show_line=False)
            for number, history in enumerate(histories, 1)
        ]
    else:
        best_scores = itertools.accumulate(scores, min if objective == "log_loss" else max)
        series = [
            Series("finished trial", histories[0], show_line=False),
            Series("best so far", list(zip(indices, best_scores, strict=True)), show_markers=False),
        ]
    score_label = f"validation {objective}"
    if all(group.by_work for group in groups):
        score_label += " by work"
    is_percentage = objective != "log_loss"
    effects = estimate_setting_effects(
        points=[plan.trials[index].point for index in indices],
        scores=np.array(scores) * (100 if is_percentage else 1),
        groups=np.repeat(np.arange(len(groups)), [len(history) for history in histories]),
        space=space,
    )
    title = (
        "Effect of each setting on the score"
        if effects
        else "Too few comparable trials to estimate effects"
    )
    figures = {
        "history.svg": charts.plot_series(
            "History", series, Axis("trial", integer_ticks=True), Axis(score_label), 5.5
        ),
        "importance.svg": charts.plot_bars(
            title,
            {key: round(effect, 3) for key, effect in effects.items()},
            f"{score_label}, points" if is_percentage else score_label,
        ),
    }
    return {name: figure.svg for name, figure in figures.items()}


def summarize_sweep(plan: SweepPlan, space: SearchSpace, objective: str) -> SweepSummary:
    """Count the trials by status, select the best runs by `objective`, and write the plots."""
    statuses = [trial.status for trial in plan.trials]
    groups = group_comparable_runs(
        [
            Run.open(trial.directory)
            for trial, status in zip(plan.trials, statuses, strict=True)
            if status == "finished"
        ]
    )
    best = [
        max(
            group.runs, key=lambda run: search.get_objective_value(group.get_scores(run), objective)
        )
        for group in groups
    ]
    svg_by_name: dict[str, str] = {}
    if groups:
        with warn_on_failure("the sweep's plots", print_message):
            svg_by_name = _draw_plots(plan, space, objective, groups)
    plots = [plan.output_registry.write_text(name, svg) for name, svg in svg_by_name.items()]
    return SweepSummary(
        plan.directory, objective, status_counts=Counter(statuses), best_runs=best, plot_paths=plots
    )
