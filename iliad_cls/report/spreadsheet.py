"""Writing CSV in which text stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Any, TextIO

# Without it at the start of a file, Excel decodes UTF-8 as the local encoding.
BYTE_ORDER_MARK = "\ufeff"

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"\s*[+-]?(\d+([.,]\d+)*[.,]?|[.,]\d+)([eE][+-]?\d+)?%?\s*")


def escape_cell(value: Any) -> Any:
    """Return `value` as a CSV cell: JSON if structured, with a leading ' if formula-like."""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def write_rows(stream: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    """Write `rows` to `stream` as CSV, escaping each cell against formula injection."""
    csv.writer(stream).writerows(map(escape_cell, row) for row in rows)


def format_file(rows: Iterable[Iterable[Any]]) -> str:
    """Return the contents of a CSV file with `rows`, after a byte-order mark."""
    stream = io.StringIO()
    write_rows(stream, rows)
    return BYTE_ORDER_MARK + stream.getvalue()
