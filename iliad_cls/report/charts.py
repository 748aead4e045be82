"""The charts of reports, sweeps and TensorBoard."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common.metrics import ReliabilityBin
from iliad_cls.report.figure import (
    DASHES,
    MARKERS,
    PALETTE,
    Figure,
    create_figure,
    estimate_text_width,
    format_label,
    has_glyphs,
)


class Axis(NamedTuple):
    """The label, limits and scale of a chart axis."""

    label: str
    limits: tuple[float, float] | None = None
    logarithmic: bool = False
    integer_ticks: bool = False


class Series(NamedTuple):
    """A named sequence of points and its line style."""

    name: str
    points: Sequence[tuple]  # (x, y) or (x, y, label)
    show_line: bool = True
    show_markers: bool = True


def _configure_axis(matplotlib_axis: Any, axis: Axis, label_position: tuple[float, float]) -> None:
    """Apply the label and ticks of `axis`; `label_position` is in axes coordinates."""
    from matplotlib import ticker  # Not before `figure` has imported Matplotlib.

    matplotlib_axis.set_label_text(axis.label)
    matplotlib_axis.set_label_coords(*label_position)
    if axis.logarithmic:
        matplotlib_axis.set_minor_locator(ticker.NullLocator())
        matplotlib_axis.set_major_locator(ticker.LogLocator(subs=(1, 3), numticks=12))
    else:
        matplotlib_axis.set_major_locator(
            ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=axis.integer_ticks)
        )
    matplotlib_axis.set_major_formatter(lambda value, _: f"{value:,g}")


def plot_series(
    title: str, series: Sequence[Series], x: Axis, y: Axis, width: float = 3.6
) -> Figure:
    """Plot `series` on axes `x` and `y`, `width` inches wide, with a legend if several."""
    names = [format_label(curve.name) for curve in series] if series[1:] else []
    column_count = max(1, int(width / (max(map(estimate_text_width, names), default=0) + 0.5)))
    legend_height = 0.19 * math.ceil(len(names) / column_count)
    with create_figure((width, 2.1), (0.7, 0.5 + legend_height, 0.25, 0.35), "".join(names)) as (
        figure,
        axes,
    ):
        lines = []
        for index, curve in enumerate(series):
            lines += axes.plot(
                [point[0] for point in curve.points],
                [point[1] for point in curve.points],
                color=PALETTE[index % len(PALETTE)],
                linestyle=DASHES[index % len(DASHES)] if curve.show_line else "",
                marker=MARKERS[index % len(MARKERS)]
                if curve.show_markers or len(curve.points) == 1
                else "",
                markersize=4,
            )
            for x_value, y_value, text in (point for point in curve.points if point[2:]):
                axes.annotate(
                    text, (x_value, y_value), (0, 5), textcoords="offset points", ha="center"
                )
        axes.set_title(title)
        if x.logarithmic:
            axes.set_xscale("log")
        if x.limits:
            axes.set_xlim(x.limits)
        if y.limits:
            margin = 0.03 * (y.limits[1] - y.limits[0])
            axes.set_ylim(y.limits[0] - margin, y.limits[1] + margin)
        _configure_axis(axes.xaxis, x, (0.5, -0.13))
        _configure_axis(axes.yaxis, y, (-0.5 / width, 0.5))
        axes.tick_params(bottom=False, left=False, pad=0)  # The grid marks the same positions.
        axes.grid()
        if names:
            axes.legend(
                lines,
                names,
                loc="upper left",
                bbox_to_anchor=(0, -0.2),
                ncols=column_count,
                borderaxespad=0,
                columnspacing=1,
            )
    return figure


def plot_reliability(bins: Sequence[ReliabilityBin]) -> Figure:
    """Plot a reliability diagram: accuracy against mean predicted probability in each bin."""
    # A bin of one or two examples says nothing, unless there are no others.
    plotted_bins = [bin for bin in bins if bin.example_count >= 5] or bins
    series = [
        Series("model", [(bin.confidence, bin.accuracy) for bin in plotted_bins]),
        Series("perfect", [(0, 0), (1, 1)], show_markers=False),
    ]
    return plot_series("Calibration", series, Axis("probability", (0, 1)), Axis("accuracy", (0, 1)))


def plot_confusion_matrix(matrix: np.ndarray, authors: Sequence[str]) -> Figure:
    """Plot counts of shape [true author, predicted author], shaded by row fraction."""
    author_count = len(authors)
    labels = [
        format_label(f"{index} {name}" if has_glyphs(name) else str(index))
        for index, name in enumerate(authors, 1)
    ]
    side_inches = min(max(0.4 * author_count, 2.1), 7)
    tick_indices = range(0, author_count, math.ceil(author_count / 45))
    row_fractions = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    margins = max(map(estimate_text_width, labels)) + 0.2, 0.5, max(0.2, 3 - side_inches), 0.35
    with create_figure((side_inches, side_inches), margins, "".join(labels)) as (figure, axes):
        axes.imshow(row_fractions**0.7, cmap="Blues", vmin=0, vmax=1.1, interpolation="none")
        axes.tick_params(bottom=False, left=False, pad=0)
        # A fixed position avoids measuring every tick label.
        axes.xaxis.set_label_coords(0.5, -0.25 / side_inches)
        axes.yaxis.set_label_coords(0, 0.5)
        axes.set_yticks(tick_indices, [labels[index] for index in tick_indices])
        if author_count > 25:
            tick_indices = tick_indices[::2]
        axes.set_xticks(tick_indices, [str(index + 1) for index in tick_indices])
        axes.set(title="Confusion matrix (rows: true author)", xlabel="predicted")
        for row, column in np.argwhere(matrix).tolist() if author_count <= 15 else []:
            text_color = "white" if row_fractions[row, column] > 0.55 else "black"
            axes.text(column, row, matrix[row, column], color=text_color, ha="center", va="center")
    return figure


def plot_bars(title: str, values: Mapping[str, float], unit: str) -> Figure:
    """Plot one horizontal bar per entry of `values`, on an axis labeled `unit`."""
    names = [format_label(name, 44) for name in values]
    margins = max(map(estimate_text_width, names), default=0) + 0.2, 0.5, 0.6, 0.35
    with create_figure((4, 0.3 * len(names) + 0.2), margins, "".join(names)) as (figure, axes):
        bars = axes.barh(range(len(names)), list(values.values()), 0.6, color=PALETTE[0])
        axes.bar_label(bars, fmt="{:.3g}", padding=3)
        axes.set_yticks(range(len(names)), names)
        axes.set(title=title, xlabel=unit)
        axes.invert_yaxis()
    return figure
