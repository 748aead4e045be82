"""The chart of rolling attribution, with its segments and sections, and its files."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.inference.explain import Explanation, LocatedResult
from iliad_cls.report import spreadsheet
from iliad_cls.report.figure import (
    DASHES,
    FONT_SIZE,
    PALETTE,
    Figure,
    create_figure,
    estimate_text_width,
    format_label,
)

_DATA_FILE_NAME = "rolling.csv"
_FIGURE_FORMATS = ("pdf", "svg", "png")
_PRINT_DPI = 300
_AXES_INCHES = (8.2, 2.3)
_MAX_PLOTTED_AUTHORS = 5
_MIN_PLOTTED_PEAK = 0.1  # An author who never reaches this would only clutter the axis.
_MAX_DRAWN_SECTIONS = 150
_STRANGER_LABEL = "unknown author"
_STRANGER_COLOR = "#777777"
_BAND_LIMITS = (1.07, 1.19)  # of the segments, above the probabilities
_LEGEND_ROW_INCHES = 0.19


def _iterate_extents(
    parts: Sequence[LocatedResult], word_count: int
) -> Iterator[tuple[LocatedResult, int, int]]:
    """Yield each of `parts` with the word offsets of its start and its end."""
    offsets = [*(part.word_offset for part in parts), word_count]
    for part, (start, end) in zip(parts, itertools.pairwise(offsets), strict=True):
        yield part, start, end


def _has_room(label: str, word_fraction: float) -> bool:
    """Return whether `label` fits in `word_fraction` of the chart's width."""
    return estimate_text_width(label, FONT_SIZE - 1) <= word_fraction * _AXES_INCHES[0]


def _draw_sections(axes: Any, explanation: Explanation) -> None:
    """Draw a grey line at the start of each section, and its name above where there is room."""
    word_count = explanation.word_count
    sections = explanation.sections[:: 1 + len(explanation.sections) // _MAX_DRAWN_SECTIONS]
    axes.vlines([part.word_offset for part in sections], 0, 1, color="#bbbbbb", linewidth=0.6)
    label_end = 0.0
    labels = {}
    for part in sections:
        label = format_label(part.result["section"] or "", 16)
        width = estimate_text_width(f"{label}  ", FONT_SIZE - 1) / _AXES_INCHES[0] * word_count
        if label and part.word_offset >= label_end and part.word_offset + width <= word_count:
            labels[part.word_offset] = label
            label_end = part.word_offset + width
    top_axis = axes.secondary_xaxis("top")
    top_axis.set_xticks(list(labels), list(labels.values()), ha="left", fontsize=FONT_SIZE - 1)
    top_axis.spines["top"].set_visible(False)


def _draw_segments(axes: Any, explanation: Explanation, colors: dict[str, str]) -> None:
    """Draw each segment as a labelled band, and a black line at each change of author."""
    bottom, top = _BAND_LIMITS
    for segment, start, end in _iterate_extents(explanation.segments, explanation.word_count):
        result = segment.result
        label = format_label(result["author"])
        color = colors.get(result["author"], _STRANGER_COLOR)
        if result["stranger"] > result["confidence"]:
            label, color = _STRANGER_LABEL, _STRANGER_COLOR
        if result["verdict"] == "uncertain":
            label += "?"
        axes.fill_between([start, end], bottom, top, color=color, alpha=0.3, linewidth=0)
        if _has_room(label, (end - start) / explanation.word_count):
            center = ((start + end) / 2, (bottom + top) / 2)
            axes.text(*center, label, ha="center", va="center", fontsize=FONT_SIZE - 1)
    changes = [segment.word_offset for segment in explanation.segments[1:]]
    axes.vlines(changes, 0, top, color="black", linewidth=1)


def _select_authors(explanation: Explanation, joint: np.ndarray) -> list[int]:
    """Return the indices of the likeliest author, and of those with the highest peaks."""
    peaks = joint[:, :-1].max(axis=0)
    by_peak = [index for index in np.argsort(-peaks).tolist() if peaks[index] >= _MIN_PLOTTED_PEAK]
    indices = list(dict.fromkeys([explanation.top_author_indices[0], *by_peak]))
    return sorted(indices[:_MAX_PLOTTED_AUTHORS])


def plot_rolling_attribution(explanation: Explanation, authors: Sequence[str]) -> Figure | None:
    """Plot each author's probability, and an unknown one's, by window. None if there is no text."""
    rolling = explanation.rolling
    if not rolling:
        return None
    joint = rolling.predictions.joint
    author_indices = _select_authors(explanation, joint)
    colors = dict(zip((authors[index] for index in author_indices), PALETTE, strict=False))
    names = [*map(format_label, colors), _STRANGER_LABEL]
    column_count = max(int(_AXES_INCHES[0] / (max(map(estimate_text_width, names)) + 0.5)), 1)
    legend_inches = _LEGEND_ROW_INCHES * np.ceil(len(names) / column_count)
    margins = (0.7, 0.55 + legend_inches, 0.35, 0.35 if explanation.sections else 0.1)
    label_text = "".join([*names, *(part.result["section"] or "" for part in explanation.sections)])
    with create_figure(_AXES_INCHES, margins, label_text) as (figure, axes):
        marker = "o" if len(joint) == 1 else ""
        lines = []
        for position, index in enumerate(author_indices):
            style = {"color": PALETTE[position], "linestyle": DASHES[position % len(DASHES)]}
            lines += axes.plot(rolling.centers, joint[:, index], marker=marker, **style)
        lines += axes.plot(
            rolling.centers, joint[:, -1], marker=marker, color=_STRANGER_COLOR, linewidth=0.8
        )
        if explanation.sections:
            _draw_sections(axes, explanation)
        _draw_segments(axes, explanation, colors)
        axes.set(
            xlim=(0, explanation.word_count),
            ylim=(-0.03, _BAND_LIMITS[1]),
            yticks=[0, 0.5, 1],
            xlabel=f"words from the start (window {rolling.window:,}, step {rolling.step:,})",
            ylabel="probability",
        )
        axes.locator_params(axis="x", integer=True)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.legend(
            lines,
            names,
            loc="upper left",
            bbox_to_anchor=(0, -0.21),
            ncols=column_count,
            borderaxespad=0,
        )
    return figure


def _iterate_data_rows(explanation: Explanation) -> Iterator[list[object]]:
    """Yield a row of the data file for each window."""
    rolling = explanation.rolling
    if not rolling:
        return
    section_indices, segment_indices = (
        np.searchsorted([part.word_offset for part in parts], rolling.centers, side="right") - 1
        for parts in (explanation.sections, explanation.segments)
    )
    for index, start in enumerate(rolling.starts.tolist()):
        section_name = None
        if explanation.sections:
            section_name = explanation.sections[section_indices[index]].result["section"]
        yield [
            explanation.result.get("group"),
            start + 1,
            start + rolling.window,
            section_name,
            int(segment_indices[index]) + 1,
            *rolling.predictions.select_row(index).joint.tolist(),
        ]


def write_chart_files(
    directory: Path,
    explanations: Sequence[Explanation],
    figures: Sequence[Figure | None],
    authors: Sequence[str],
) -> None:
    """Write the data of all `explanations`, and each of their `figures` for print.

    Raises:
        UserError: Before anything is written, if that would replace a file of the user's.
    """
    header = ["group", "first_word", "last_word", "section", "segment"]
    header += [*(f"confidence.{author}" for author in authors), "stranger"]
    data_rows: list[Sequence[object]] = [header]
    for explanation in explanations:
        data_rows += _iterate_data_rows(explanation)
    contents = {_DATA_FILE_NAME: spreadsheet.format_file(data_rows).encode(errors="replace")}
    for number, figure in enumerate(figures, start=1):
        if figure is None:
            continue
        stem = "rolling" if len(figures) == 1 else f"rolling-{number}"
        for file_format in _FIGURE_FORMATS:
            contents[f"{stem}.{file_format}"] = figure.render_bytes(file_format, _PRINT_DPI)
    directory.mkdir(parents=True, exist_ok=True)
    registry = OutputRegistry(directory)
    for name in contents:
        registry.check_writable_path(name)
    registry.remove_files("rolling*")
    for name, file_contents in contents.items():
        registry.write_bytes(name, file_contents)
