"""Printing rows as a table, JSON Lines or CSV, and scores in words."""

import itertools
import json
import re
import shlex
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import environ
from typing import TYPE_CHECKING, Any

from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.common.errors import escape_control_characters
from iliad_cls.report import spreadsheet
from iliad_cls.report.formatting import format_macro_f1, format_percent

if TYPE_CHECKING:
    from iliad_cls.common.score_records import SplitScores

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e]+")
_MEASURED_ROW_COUNT = 1_000  # Tables stream, so only these rows set the column widths.


def print_line(message: str = "") -> None:
    """Print `message` to stdout with control characters escaped."""
    print(escape_control_characters(message))


def format_command_line(*arguments: object) -> str:
    """Return a shell-quoted command. `ILIAD_CLS_COMMAND` overrides the program name."""
    program = environ.get("ILIAD_CLS_COMMAND", "iliad-cls")
    return shlex.join([program, *map(str, arguments)])


def get_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    combining_count = sum(unicodedata.combining(character) != 0 for character in text)
    return len(text) + wide_count - combining_count


def sanitize_cell(value: object) -> str:
    """Return `value` as text on one line: control characters become spaces."""
    return _CONTROL_CHARACTERS.sub(" ", str(value))


def pad_cell(text: str, width: int) -> str:
    """Return `text` followed by enough spaces to occupy `width` terminal columns."""
    return text + " " * (width - get_display_width(text))


def format_table(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Yield a line for each of `rows`, with sanitized cells in aligned columns."""
    sanitized_rows = (list(map(sanitize_cell, row)) for row in rows)
    measured_rows = list(itertools.islice(sanitized_rows, _MEASURED_ROW_COUNT))
    widths = [max(map(get_display_width, column)) for column in zip(*measured_rows, strict=True)]
    for *cells, last_cell in itertools.chain(measured_rows, sanitized_rows):
        yield "  ".join([*map(pad_cell, cells, widths), last_cell]).rstrip()


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Print `rows`, header first, in aligned columns. Control characters become spaces."""
    for line in format_table(rows):
        sys.stdout.write(line + "\n")


def print_jsonl(rows: Iterable[Mapping[str, Any]]) -> None:
    """Print each row as one line of JSON."""
    encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
    for row in rows:
        line = encode(row)
        if not line.isascii():  # Some readers of lines break at these too.
            line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)
        sys.stdout.write(line + "\n")


def print_csv(rows: Iterable[Mapping[str, Any]], more_columns: Sequence[str] = ()) -> None:
    """Print `rows` as CSV, with the dotted columns of the first row and `more_columns`."""
    flat_rows = (flatten_dict(row, depth=1) for row in rows)
    for first_row in flat_rows:
        columns = list(dict.fromkeys([*first_row, *more_columns]))
        body = (map(row.get, columns) for row in itertools.chain([first_row], flat_rows))
        spreadsheet.write_rows(sys.stdout, itertools.chain([columns], body))


def format_score_line(name: str, scores: "SplitScores") -> str:
    """Return the accuracy, interval, baseline and macro F1 in `scores`, labeled `name`."""
    low, high = map(format_percent, scores["interval"])
    return (
        f"{name} accuracy {format_percent(scores['accuracy'])} (95% interval {low} to {high}; "
        f"majority baseline {format_percent(scores['majority_baseline'])}; n={scores['n']:,}), "
        f"macro F1 {format_macro_f1(scores)}"
    )


def print_author_scores(scores: "SplitScores") -> None:
    """Print each author's precision, recall and support (number of scored examples)."""
    rows = [
        [
            author,
            format_percent(author_scores["precision"]),
            format_percent(author_scores["recall"]),
            f"{author_scores['n']:,}",
        ]
        for author, author_scores in scores["authors"].items()
    ]
    print_table([["author", "precision", "recall", "support"], *rows])
