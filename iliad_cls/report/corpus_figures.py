"""The dendrograms and the PCA plot of `explore`, sized so that no labels collide."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from iliad_cls.report.figure import (
    FONT_SIZE,
    MARKERS,
    PALETTE,
    Figure,
    create_figure,
    estimate_text_width,
    format_label,
)

_ROW_INCHES = 0.17
_SMALL_FONT_SIZE = FONT_SIZE - 2
_MAX_LOADINGS = 40  # More word labels would not fit.
_UNLABELED_STYLE = {"color": "#777777", "marker": "*"}
_MAX_LEGEND_ENTRIES = len(PALETTE) * 6


def _assign_author_styles(authors: Sequence[str]) -> dict[str, dict[str, str]]:
    """Map each author to a color and marker; the empty name stands for unlabeled texts."""
    return {"": _UNLABELED_STYLE} | {
        author: {"color": PALETTE[index % len(PALETTE)], "marker": MARKERS[index % len(MARKERS)]}
        for index, author in enumerate(sorted(set(filter(None, authors))))
    }


def _plot_author_markers(
    axes: Any, coordinates: np.ndarray, authors: Sequence[str]
) -> dict[str, Any]:
    """Plot `coordinates`, shape [text_count, 2], and return each author's legend handle."""
    return {
        author: axes.plot(
            *coordinates[np.array(authors) == author].T,
            linestyle="",
            markersize=5,
            clip_on=False,
            **style,
        )[0]
        for author, style in _assign_author_styles(authors).items()
        if author in authors
    }


def plot_dendrogram(
    root: Any, names: Sequence[str], authors: Sequence[str], title: str, unit: str
) -> Figure:
    """Plot a cluster tree horizontally, with one row per text.

    Args:
        root: The root node, with `children`, `height`, `support` and `text_indices`.
        names: Label of each text.
        authors: Author of each text, or "" if unlabeled.
        title: Title of the figure.
        unit: Label of the height axis; "" hides the axis, as for a consensus tree.
    """
    # Not before `figure` has imported Matplotlib.
    from matplotlib.collections import LineCollection

    labels = [format_label(name, 48) for name in names]
    rows = {text_index: row for row, text_index in enumerate(root.text_indices)}
    margins = 0.3, 0.55 if unit else 0.15, max(map(estimate_text_width, labels)) + 0.25, 0.4
    width = 4.2 if unit else max(4.2, 0.3 * root.height)
    width = max(width, estimate_text_width(title) - margins[2])
    size = width, max(_ROW_INCHES * len(names), 0.8)
    with create_figure(size, margins, "".join(labels)) as (figure, axes):
        node_rows: dict[int, float] = {}
        lines = []
        nodes = [root]  # Breadth-first, so that its reverse visits children before parents.
        for node in nodes:
            nodes += node.children
        for node in reversed(nodes):
            child_rows = [node_rows[id(child)] for child in node.children] or [
                rows[node.text_indices[0]]
            ]
            node_row = (min(child_rows) + max(child_rows)) / 2
            node_rows[id(node)] = node_row
            lines += [
                [(child.height, child_row), (node.height, child_row)]
                for child, child_row in zip(node.children, child_rows, strict=False)
            ]
            lines.append([(node.height, min(child_rows)), (node.height, max(child_rows))])
            if node.support:
                axes.annotate(
                    f"{100 * node.support:.0f}",
                    (node.height, node_row),
                    (-2, 1.5),
                    textcoords="offset points",
                    ha="right",
                    size=_SMALL_FONT_SIZE - 1,
                )
        axes.add_collection(LineCollection(lines, colors="#333333", linewidths=0.8))
        _plot_author_markers(
            axes, np.array([(0, rows[index]) for index in range(len(names))]), authors
        )
        for index, text in enumerate(labels):
            axes.text(1.025, rows[index], text, va="center", transform=axes.get_yaxis_transform())
        axes.set(
            xlim=(1.02 * root.height or 1, 0),
            ylim=(len(names) - 0.3, -0.9),
            yticks=[],
            title=title,
            xlabel=unit,
        )
        axes.spines[["left"] if unit else ["left", "bottom"]].set_visible(False)
        axes.xaxis.set_visible(bool(unit))
    return figure


def _label_points(
    axes: Any, coordinates: np.ndarray, texts: Sequence[str], side_inches: float
) -> int:
    """Put each label at the nearest free position, greedily, on square axes.

    Args:
        axes: The Matplotlib axes, whose limits are set here.
        coordinates: The points, shape [point_count, 2].
        texts: Label of each point.
        side_inches: Side length of the axes.

    Returns:
        The number of labels omitted for lack of space.
    """
    data_range = np.maximum(coordinates.max(axis=0) - coordinates.min(axis=0), 1e-9)
    origin = coordinates.min(axis=0) - 0.14 * data_range
    span = 1.28 * data_range
    axes.set(xlim=(origin[0], origin[0] + span[0]), ylim=(origin[1], origin[1] + span[1]))
    points = (coordinates - origin) / span * side_inches  # in inches
    label_height = 1.25 * _SMALL_FONT_SIZE / 72
    occupied_boxes = np.hstack([points - 0.04, points + 0.04])  # left, bottom, right, top
    directions = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), *itertools.product((1, -1), repeat=2)])
    omitted_count = 0
    for point, text in zip(points, texts, strict=True):
        half_size = np.array([estimate_text_width(text, _SMALL_FONT_SIZE), label_height]) / 2
        for gap, direction in itertools.product((0.05, 0.16, 0.3, 0.45, 0.65), directions):
            center = point + direction * (half_size + gap)
            box = np.append(center - half_size, center + half_size)
            if not (box.min() > 0 and box.max() < side_inches):
                continue
            axis_overlaps = (occupied_boxes[:, :2] < box[2:]) & (occupied_boxes[:, 2:] > box[:2])
            if axis_overlaps.all(axis=1).any():
                continue
            occupied_boxes = np.vstack([occupied_boxes, box])
            axes.text(
                *(center / side_inches * span + origin),
                text,
                ha="center",
                va="center",
                size=_SMALL_FONT_SIZE,
            )
            if gap > 0.1:
                leader_line = (
                    np.array([point, center - direction * half_size]) / side_inches * span + origin
                )
                axes.plot(*leader_line.T, color="#bbbbbb", linewidth=0.5, zorder=1)
            break
        else:
            omitted_count += 1
    return omitted_count


def plot_principal_components(
    components: Any,
    names: Sequence[str],
    authors: Sequence[str],
    words: Sequence[str],
    *,
    feature_name: str,
) -> Figure:
    """Plot the texts on two principal components, above the largest word loadings.

    Args:
        components: `coordinates` [text_count, 2], `loadings` [word_count, 2] and
            `explained_variance_ratios` [2].
        names: Label of each text.
        authors: Author of each text, or "" if unlabeled.
        words: The word of each row of the loadings.
        feature_name: The plural noun for `words`, such as "character 3-grams".
    """
    labels = [format_label(name, 24) for name in names]
    author_names = sorted(set(filter(None, authors)))
    side_inches = float(np.clip(np.sqrt(len(names)), 5, 12))
    loadings_inches = 5.0
    word_indices = np.argsort(-np.hypot(*components.loadings.T), kind="stable")[:_MAX_LOADINGS]
    word_labels = [format_label(words[index]) for index in word_indices]
    legend_labels = (
        [format_label(name) for name in author_names]
        if len(author_names) <= _MAX_LEGEND_ENTRIES
        else []
    )
    margins = (
        0.7,
        loadings_inches + 1.5,
        max(map(estimate_text_width, legend_labels), default=-0.5) + 0.7,
        0.4,
    )
    titles = [
        f"component {index + 1} ({ratio:.0%} of variance)"
        for index, ratio in enumerate(components.explained_variance_ratios)
    ]
    with create_figure(
        (side_inches, side_inches), margins, "".join(labels + word_labels + legend_labels)
    ) as (figure, axes):
        handles = _plot_author_markers(axes, components.coordinates, authors)
        omitted_count = _label_points(axes, components.coordinates, labels, side_inches)
        omission_note = (
            f"; labels omitted for lack of space: {omitted_count}" if omitted_count else ""
        )
        axes.set(title=f"Principal components{omission_note}", xlabel=titles[0], ylabel=titles[1])
        if legend_labels:
            axes.legend(
                [handles[name] for name in author_names],
                legend_labels,
                loc="upper left",
                bbox_to_anchor=(1, 1),
                handletextpad=0,
            )
        width, height = figure.drawing.get_size_inches()
        loadings_axes = figure.drawing.add_axes(
            (0.7 / width, 0.55 / height, loadings_inches / width, loadings_inches / height)
        )
        loadings_axes.plot(*components.loadings[word_indices].T, ".", color=PALETTE[0])
        _label_points(
            loadings_axes, components.loadings[word_indices], word_labels, loadings_inches
        )
        loadings_axes.set(
            title=f"Loadings of the {len(word_indices)} strongest {feature_name}",
            xlabel=titles[0],
            ylabel=titles[1],
        )
    return figure
