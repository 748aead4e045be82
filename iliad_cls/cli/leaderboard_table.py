"""Formatting the leaderboard to fit the terminal."""

import textwrap
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iliad_cls.cli import output
from iliad_cls.report.formatting import format_percent

if TYPE_CHECKING:
    from iliad_cls.experiments.leaderboard import LeaderboardRow

_DETAILS_HEADER = "settings that differ"
_MISSING = "-"
_GAP = "  "
_INDENT = 2 * _GAP
_MIN_RUN_WIDTH = 20


def _format_score(value: float | None, objective: str) -> str:
    if value is not None and objective == "log_loss":
        return f"{value:.4f}"
    return format_percent(value)


def _format_score_cells(row: "LeaderboardRow", objective: str) -> dict[str, str]:
    """Return the cells of `row` between its name and its settings, by column header."""
    seed_summary = _MISSING
    if row["validation_spread"] is not None:
        mean = _format_score(row["validation_mean"], objective)
        standard_deviation = _format_score(row["validation_spread"], objective)
        seed_summary = f"{mean} ± {standard_deviation} of {row['seeds']}"
    return {
        "status": row["status"],
        "validation": _format_score(row["validation"], objective),
        "test": _format_score(row["test"], objective),
        "time": _MISSING if row["seconds"] is None else f"{row['seconds']:.0f} s",
        "over seeds": seed_summary,
    }


def _format_setting(key: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{key}={value:.4g}"
    if isinstance(value, str):
        return f"{key}={value}"
    from iliad_cls.config.overrides import format_override_value  # It imports Hydra.

    return f"{key}={format_override_value(value)}"


def _list_settings(row: "LeaderboardRow") -> list[str]:
    return [_format_setting(key, value) for key, value in row["settings"].items()]


def _find_majority_settings(rows: Sequence["LeaderboardRow"]) -> list[str]:
    """Return each KEY=VALUE that several rows have, and over half of those with that key."""
    key_counts = Counter(key for row in rows for key in row["settings"])
    setting_counts = Counter(setting for row in rows for setting in _list_settings(row))
    return [
        setting
        for setting, count in setting_counts.items()
        if count > max(key_counts[setting.partition("=")[0]] / 2, 1)
    ]


def _format_details(row: "LeaderboardRow", omitted_settings: Collection[str]) -> str:
    """Return the differing settings of `row`, and the reason why it did not finish."""
    parts = [setting for setting in _list_settings(row) if setting not in omitted_settings]
    if row["reason"]:
        parts.append(f"({row['reason']})")
    return output.sanitize_cell(" ".join(parts))


def _wrap_text(text: str, width: int, first_indent: str = _INDENT) -> list[str]:
    return textwrap.wrap(
        text, width, initial_indent=first_indent, subsequent_indent=_INDENT, break_on_hyphens=False
    )


def format_leaderboard(
    rows: Sequence["LeaderboardRow"], *, root_directory: Path, objective: str, width: int
) -> Iterator[str]:
    """Yield the lines of a table of `rows`, each at most `width` columns wide if possible.

    Runs are named relative to `root_directory`, and empty columns are omitted. A name that does not
    fit beside the scores goes above them, and settings that do not fit go below. If they would take
    several lines, those that most runs share are listed once, after the table.
    """
    score_cells = [_format_score_cells(row, objective) for row in rows]
    headers = [name for name in score_cells[0] if any(row[name] != _MISSING for row in score_cells)]
    score_rows = [headers, *([row[name] for name in headers] for row in score_cells)]
    score_lines = list(output.format_table(score_rows))
    score_width = max(map(len, score_lines))
    names = [output.sanitize_cell(Path(row["run"]).relative_to(root_directory)) for row in rows]
    names = ["run", *names]
    max_run_width = max(width - score_width - len(_GAP), _MIN_RUN_WIDTH)
    name_widths = map(output.get_display_width, names)
    run_width = max(name_width for name_width in name_widths if name_width <= max_run_width)
    max_settings_width = max(len(" ".join(_list_settings(row))) for row in rows)
    majority_settings = _find_majority_settings(rows) if max_settings_width > width else []
    details = [_format_details(row, majority_settings) for row in rows]
    details = [_DETAILS_HEADER if any(details) else "", *details]
    details_width = width - run_width - score_width - 2 * len(_GAP)
    fits_beside = max(map(output.get_display_width, details)) <= details_width
    if not fits_beside:
        details[0] = ""
    for name, score_line, detail in zip(names, score_lines, details, strict=True):
        if output.get_display_width(name) > run_width:
            yield name  # Whole, so that it can be copied.
            name = ""
        cells = [output.pad_cell(name, run_width), score_line.ljust(score_width)]
        yield _GAP.join([*cells, detail if fits_beside else ""]).rstrip()
        if not fits_beside:
            yield from _wrap_text(detail, width)
    if majority_settings:
        footnote = f"Unless shown above: {' '.join(majority_settings)}"
        yield from _wrap_text(output.sanitize_cell(footnote), width, first_indent="")
