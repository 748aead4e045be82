"""The figures and the `report.html` page of a run."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from iliad_cls.common import metrics
from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.common.history import EpochRecord
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.config.overrides import format_override_value
from iliad_cls.data.corpus import checks
from iliad_cls.model.word_statistics import WordStatistics
from iliad_cls.report import charts, pages
from iliad_cls.report.charts import Axis, Series
from iliad_cls.report.figure import Figure, warn_on_failure
from iliad_cls.report.run_results import RunResults

_MIN_LOGARITHMIC_RATIO = 10  # A narrower logarithmic axis would have too few ticks.


def _plot_training_curves(
    epochs: Sequence[EpochRecord], branches: Sequence[str]
) -> dict[str, Figure]:
    """Return the first fold's loss, accuracy and solver curves, where they were recorded."""
    figures = {}
    first_fold = [epoch for epoch in epochs if epoch.name in (*branches, "blend")]
    for metric in ("loss", "accuracy"):
        points = defaultdict(list)
        for epoch, split_name in itertools.product(first_fold, ("train", "validation")):
            if epoch.planned_epoch_count and f"{split_name}_{metric}" in epoch.scalars:
                points[f"{epoch.name}, {split_name}"].append(
                    (epoch.number, epoch.scalars[f"{split_name}_{metric}"])
                )
        if len(points) > 1:
            series = [Series(name, curve) for name, curve in points.items()]
            figures[metric] = charts.plot_series(
                metric.capitalize(), series, Axis("epoch", integer_ticks=True), Axis("")
            )
    solver_series = [
        Series(f"{epoch.name}, {key.removesuffix('_train_loss')}", steps, show_markers=False)
        for epoch in first_fold
        for key, steps in epoch.steps.items()
        if not epoch.planned_epoch_count and key.endswith("_loss")
    ]
    if solver_series:
        figures["solver"] = charts.plot_series(
            "Solver", solver_series, Axis("iteration", integer_ticks=True), Axis("training loss")
        )
    return figures


def _plot_accuracy_by_length(results: RunResults) -> Figure:
    """Plot the accuracy of the headline predictions, and of pooled passages, against length."""
    split_name, _ = results.headline_predictions
    bins_by_name = {
        "single passages": results.metrics["accuracy_by_length"],
        "consecutive passages": results.pool_consecutive_passages(),
    }
    series = [
        Series(name, [(length_bin["mean_tokens"], length_bin["accuracy"]) for length_bin in bins])
        for name, bins in bins_by_name.items()
        if bins
    ]
    lengths = [length for curve in series for length, _ in curve.points]
    is_logarithmic = max(lengths) > _MIN_LOGARITHMIC_RATIO * min(lengths) > 0
    return charts.plot_series(
        "Accuracy by length",
        series,
        Axis("tokens", logarithmic=is_logarithmic),
        Axis(f"{split_name} accuracy", (0, 1)),
    )


def draw_figures(results: RunResults, epochs: Sequence[EpochRecord]) -> dict[str, Figure]:
    """Return the figures of a run's report, by file stem."""
    _, predictions = results.headline_predictions
    probabilities = predictions.probabilities
    labels = results.get_labels(predictions)
    curves = _plot_training_curves(epochs, list(results.validation.branch_accuracies))
    return {
        "confusion_matrix": charts.plot_confusion_matrix(
            metrics.compute_confusion_matrix(probabilities, labels), results.authors
        ),
        "reliability": charts.plot_reliability(
            metrics.compute_reliability_bins(probabilities, labels)
        ),
        "accuracy_by_length": _plot_accuracy_by_length(results),
    } | curves


def write_figures(
    registry: OutputRegistry, figures: dict[str, Figure], log_message: Callable[[str], None]
) -> None:
    """Write each figure as SVG and PDF. A file that cannot be written gives a warning."""
    for name, figure in figures.items():
        with warn_on_failure(f"figures/{name}.svg", log_message):
            registry.write_text(f"figures/{name}.svg", figure.svg)
        with warn_on_failure(f"figures/{name}.pdf", log_message):
            registry.write_bytes(f"figures/{name}.pdf", figure.pdf)


def _list_settings(config: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Return each setting's value as in an override, by group (such as `model.lstm`) and name."""
    values_by_group: dict[str, dict[str, str]] = defaultdict(dict)
    for key, value in flatten_dict(config).items():
        group, _, name = key.rpartition(".")
        values_by_group[group or "run"][name] = format_override_value(value)
    return values_by_group


def write_run_page(
    registry: OutputRegistry,
    results: RunResults,
    figures: dict[str, Figure],
    word_statistics: WordStatistics,
    notes: list[str],
) -> None:
    """Write `report.html`, with the `figures` from `draw_figures` and the training `notes`."""
    split_name, _ = results.headline_predictions
    page = pages.render_page(
        "run.html",
        "train",
        title=registry.directory.name,
        part=split_name,
        metrics=results.metrics,
        by_work=results.data.split.corpus.has_works,
        notes=results.data.notes + notes,
        sizes=checks.compute_author_sizes(results.data.split.corpus),
        figures=figures,
        curves=[name for name in ("loss", "accuracy", "solver") if name in figures],
        markers={
            name: word_statistics.find_author_markers(index)
            for index, name in enumerate(results.authors)
        },
        held_out_works=results.held_out_works,
        settings=_list_settings(results.config),
        errors=results.find_highest_confidence_errors(),
    )
    registry.write_bytes("report.html", page)
