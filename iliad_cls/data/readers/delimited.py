"""Reader for CSV and TSV files, as spreadsheets and people save them."""

import csv
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import compression
from iliad_cls.data.readers.messages import MessageHandler, discard_message
from iliad_cls.data.readers.rows import (
    MAX_LINES_BEFORE_HEADER,
    Row,
    build_header_error,
    build_row,
    has_columns,
    parse_header,
)

_MAX_HEADER_LINES = 5  # A header cell may contain line breaks.
_MAX_HEADER_LINE_CHARACTERS = 100_000  # Bounds the cost of trying each delimiter on each line.


class HeaderLocation(NamedTuple):
    """Where a table's header is, and how it separates cells."""

    line_index: int
    delimiter: str


def _read_first_lines(path: Path, encoding: str) -> list[str]:
    csv.field_size_limit(limits.MAX_LINE_CHARACTERS)
    lines = itertools.islice(compression.read_lines(path, encoding), MAX_LINES_BEFORE_HEADER)
    return [line[:_MAX_HEADER_LINE_CHARACTERS] for line in lines]


def _list_delimiters(path: Path) -> str:
    """Return the candidate delimiters, most likely first."""
    return "\t,;|" if compression.get_content_suffix(path) == ".tsv" else ",;\t|"


def split_first_rows(path: Path, encoding: str) -> tuple[str, list[list[str]]]:
    """Return the delimiter that gives the most rows of one width, and the first non-empty rows."""
    head = _read_first_lines(path, encoding)
    rows_by_delimiter = {}
    scores = {}
    for delimiter in _list_delimiters(path):
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        rows_by_delimiter[delimiter] = [cells for cells in reader if any(cells)]
        widths = Counter(len(cells) for cells in rows_by_delimiter[delimiter] if len(cells) > 1)
        scores[delimiter] = max(widths.values(), default=0)
    delimiter = max(scores, key=scores.__getitem__)
    return delimiter, rows_by_delimiter[delimiter]


def find_header(path: Path, required_columns: Sequence[str], encoding: str) -> HeaderLocation:
    """Find the first line that names `required_columns`, or raise MissingColumnsError.

    Of the delimiters that fit that line, the one that gives the most cells is chosen.
    """
    head = _read_first_lines(path, encoding)
    delimiters = _list_delimiters(path)
    for line_index in range(len(head)):
        lines = head[line_index : line_index + _MAX_HEADER_LINES]
        cells_by_delimiter = {
            delimiter: next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
            for delimiter in delimiters
        }
        for delimiter, cells in sorted(cells_by_delimiter.items(), key=lambda item: -len(item[1])):
            if has_columns(cells, required_columns):
                return HeaderLocation(line_index, delimiter)
    raise build_header_error(path, required_columns, split_first_rows(path, encoding)[1])


def _is_unquoted_tsv(open_reader: Callable[[Any], Any]) -> bool:
    """Return whether quotation marks in a TSV file are text rather than cell delimiters.

    Args:
        open_reader: Returns a new `csv.reader` on the file, given a `csv.QUOTE_*` constant.
    """
    try:
        quoted_row_count = sum(1 for cells in open_reader(csv.QUOTE_MINIMAL) if cells)
    except csv.Error:
        return True
    # If every line is a complete row, a quotation that spans lines is speech and not a cell.
    width_counts = Counter(len(cells) for cells in open_reader(csv.QUOTE_NONE) if cells)
    is_rectangular = len(width_counts) == 1 and min(width_counts) > 1
    return is_rectangular and width_counts.total() > quoted_row_count


def read_rows(
    path: Path,
    required_columns: Sequence[str],
    encoding: str,
    report_message: MessageHandler,
    *,
    column_names: Sequence[str] = (),
) -> Iterator[Row]:
    """Yield the non-empty rows below the header that names `required_columns`.

    `column_names` stand in for the header of a file that has none.
    """
    if column_names:
        header_index = 0
        delimiter, _ = split_first_rows(path, encoding)
    else:
        header_index, delimiter = find_header(path, required_columns, encoding)

    def open_reader(quoting: Any, handler: MessageHandler = discard_message) -> Any:
        lines = itertools.islice(
            compression.read_lines(path, encoding, handler), header_index, None
        )
        return csv.reader(
            lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
        )

    is_unquoted = delimiter == "\t" and _is_unquoted_tsv(open_reader)
    reader = open_reader(csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL, report_message)
    parsed_line_count = header_index
    try:
        header = parse_header(path, column_names or next(reader), required_columns)
        parsed_line_count += reader.line_num
        for cells in reader:
            if any(extra_cell.strip() for extra_cell in cells[len(header) :]):
                raise csv.Error(f"{len(cells)} cells under {len(header)} columns")
            parsed_line_count = header_index + reader.line_num
            row = build_row(header, cells[: len(header)])
            if row:
                yield row
    except csv.Error as error:
        raise UserError(
            f"{path}, line {parsed_line_count + 1}: {error}. Put quotation marks around a cell "
            f"that contains {delimiter!r}, and double those inside it; a spreadsheet does so "
            "when it saves."
        ) from None
