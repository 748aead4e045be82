"""Headers, cells and rows, shared by the table readers and by in-memory tables."""

import datetime
import functools
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

from iliad_cls.common.errors import UserError, format_truncated_list

MAX_LINES_BEFORE_HEADER = 50  # Spreadsheets often have a title or notes above the header.
_TUPLE_COLUMNS = ("text", "author", "work")

_MAX_COLUMN_NAME_WORDS = 8
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?")
# Other names under which the columns of a message can be requested.
_MESSAGE_COLUMN_BY_ALIAS = {
    "message": "text",
    "body": "text",
    "sender": "author",
    "from": "author",
    "thread": "work",
}

Row = dict[str, Any]  # column name to JSON value


class MessageRow(Row):
    """A message of a chat or mailbox, with `text`, `author`, and its thread, if any, as `work`."""


class MailRow(MessageRow):
    """A message whose text is the body of a MIME message."""


class ClassLabelRow(Row):
    """A row whose labels are among the class names that its dataset declares."""


class FileRow(Row):
    """A row whose text cell names the file that holds the text."""

    def __init__(self, row: Row, name: str, path: Path) -> None:
        super().__init__(row)
        self.name = name  # as the cell has it
        self.path = path


@functools.lru_cache(maxsize=1_024)
def normalize_column_name(name: str) -> str:
    """Fold the letter case, spacing, Unicode composition and byte-order mark of `name`."""
    return " ".join(unicodedata.normalize("NFC", name).lstrip("\ufeff").casefold().split())


def _normalize_column_names(names: Iterable[str]) -> set[str]:
    return set(map(normalize_column_name, names))


def has_columns(names: Iterable[str], required_columns: Sequence[str]) -> bool:
    """Return whether `names` includes all `required_columns`, after normalization."""
    return _normalize_column_names(required_columns) <= _normalize_column_names(names)


def get_cell(row: Mapping[str, Any], column: str, default: Any = None) -> Any:
    """Return the value of `column` in any letter case and spacing, or `default` if missing.

    A dotted name, such as `author.username`, reaches into nested objects.
    """
    if column in row:
        return row[column]
    key = normalize_column_name(column)
    for name, value in row.items():
        normalized_name = normalize_column_name(name)
        if normalized_name == key:
            return value
        if isinstance(value, Mapping) and key.startswith(f"{normalized_name}."):
            return get_cell(value, key[len(normalized_name) + 1 :], default)
    if isinstance(row, MessageRow):
        return row.get(_MESSAGE_COLUMN_BY_ALIAS.get(key, ""), default)
    return default


def has_cell(row: Mapping[str, Any], column: str) -> bool:
    """Return whether `get_cell` finds `column` in `row`, even with the value None."""
    missing = object()
    return get_cell(row, column, missing) is not missing


def get_cell_text(row: Row, column: str) -> str:
    """Return the stripped value of `get_cell` as a string, or "" if missing."""
    value = get_cell(row, column)
    return "" if value is None else str(value).strip()


def list_column_names(row: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Return the names in `row`, with dotted names in place of each nested object's."""
    names = []
    for name, value in row.items():
        if isinstance(value, Mapping) and value:
            names += list_column_names(value, f"{prefix}{name}.")
        else:
            names.append(f"{prefix}{name}")
    return names


def to_json_value(value: Any) -> Any:
    """Convert `value` to JSON types. Missing values become None, and lone surrogates U+FFFD."""
    if isinstance(value, str):
        if value.isascii():
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {to_json_value(str(key)): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if type(value).__name__ in ("NAType", "NaTType"):  # By name, because pandas is optional.
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return to_json_value(value.tolist()) if hasattr(value, "tolist") else str(value)


class DamagedMessageFileError(UserError):
    """A file of one message is unreadable. Among many files, it is reported and skipped."""


class MissingColumnsError(UserError):
    """A table lacks a required column."""

    def __init__(
        self, source: object, required_columns: Sequence[str], actual_columns: Sequence[str]
    ) -> None:
        self.actual_columns = actual_columns
        noun = "columns" if len(required_columns) > 1 else "column"
        actual_list = format_truncated_list([repr(name[:40]) for name in actual_columns], 20)
        super().__init__(
            f"{source}: expected the {noun} {format_truncated_list(required_columns)}, but found "
            f"{actual_list or 'nothing'}. Rename them, or give their names: data.text_column, "
            "data.author_column and data.work_column for a corpus, --text-column for text to "
            "attribute."
        )


class MissingHeaderError(MissingColumnsError):
    """A table's first row is data."""

    def __init__(self, source: object, required_columns: Sequence[str], cell_count: int) -> None:
        self.actual_columns = []
        UserError.__init__(
            self,
            f"{source} has no header: its first row is data. Add a first row that names its "
            f"{cell_count} columns, including {' and '.join(required_columns)}.",
        )


def is_data_row(first_rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the first of `first_rows` is data rather than a header.

    It is if it has a sentence, a number above another number, or a value that recurs below it.
    """
    for column_index, cell in enumerate(first_rows[0]):
        name = cell.strip()
        values = [row[column_index].strip() for row in first_rows[1:] if column_index < len(row)]
        is_numeric = values and _NUMBER.fullmatch(name) and _NUMBER.fullmatch(values[0])
        is_sentence = len(name.split()) > _MAX_COLUMN_NAME_WORDS or name.endswith(tuple(".!。！"))
        if is_sentence or is_numeric or (name and name in values):
            return True
    return False


def build_header_error(
    source: object, required_columns: Sequence[str], first_rows: Sequence[Sequence[str]]
) -> MissingColumnsError:
    """Return the error for a table whose non-empty `first_rows` do not name `required_columns`."""
    # Rows with one cell above wider ones are a title.
    table_rows = [row for row in first_rows if sum(map(bool, row)) > 1] or first_rows
    if table_rows and is_data_row(table_rows):
        return MissingHeaderError(source, required_columns, len(table_rows[0]))
    names = [name for name in table_rows[0] if name] if table_rows else []
    return MissingColumnsError(source, required_columns, names)


def parse_header(
    source: object, cells: Sequence[str], required_columns: Sequence[str]
) -> list[str]:
    """Return the stripped column names, or raise UserError if one is repeated.

    Required columns are compared after normalization, because they are looked up that way.
    """
    header = [cell.strip() for cell in cells]
    required_keys = _normalize_column_names(required_columns)
    keys = []
    for name in filter(None, header):
        key = normalize_column_name(name)
        keys.append(key if key in required_keys else name)
    repeated_keys = sorted({key for key in keys if keys.count(key) > 1})
    if repeated_keys:
        raise UserError(
            f"{source}: more than one column is named {format_truncated_list(repeated_keys)}. "
            "Rename one."
        )
    return header


def build_row(header: Sequence[str], cells: Sequence[Any]) -> Row:
    """Pair `cells` with `header`. The row is empty if every cell is blank.

    A non-empty cell without a column name is stored as `column N`.
    """
    if not any(str(value).strip() for value in cells):
        return {}
    pairs = itertools.zip_longest(header, cells, fillvalue="")
    return {
        name or f"column {column_number}": value
        for column_number, (name, value) in enumerate(pairs, 1)
        if name or value != ""
    }


def replace_class_indices(row: Row, class_names: Mapping[str, Sequence[str]]) -> ClassLabelRow:
    """Replace the integers in the columns of `class_names` by names; -1, for no label, by None."""
    named_row = ClassLabelRow(row)
    for column, names in class_names.items():
        class_index = row.get(column)
        if isinstance(class_index, int):
            named_row[column] = names[class_index] if 0 <= class_index < len(names) else None
    return named_row


def number_records(records: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Pair each record with the location `row N`, for `convert_records`."""
    return ((f"row {row_number}", record) for row_number, record in enumerate(records, 1))


def _convert_record(record: Mapping[Any, Any], text_column: str) -> Row:
    """Convert `record` to JSON values, keeping its row type. A Path as the text gives a FileRow."""
    row = to_json_value(record)
    if isinstance(record, MessageRow | ClassLabelRow):
        return type(record)(row)
    text = record.get(text_column)
    if isinstance(text, os.PathLike):
        return FileRow(row, row[text_column], Path(text).expanduser())
    return row


def _check_scalar_cell(row: Row, column: str, location: str) -> None:
    value = get_cell(row, column)
    if isinstance(value, dict):
        names = format_truncated_list(list_column_names(value, f"{column}."))
        raise UserError(f"{location}: {column} is an object. Name one of its fields: {names}.")
    if isinstance(value, list):
        raise UserError(f"{location}: {column} is a list. Make it a string.")


def convert_records(
    source: object, records: Iterable[tuple[str, Any]], required_columns: Sequence[str]
) -> Iterator[Row]:
    """Convert mappings to rows.

    Args:
        source: The table's name, for error messages.
        records: Pairs of a location for error messages, such as `line 3`, and a mapping.
        required_columns: Keys that must occur in some record, and only with scalar values.
    """
    missing_columns = list(required_columns)
    seen_columns: dict[str, None] = {}  # an ordered set
    for location, record in records:
        if not isinstance(record, Mapping):
            raise UserError(
                f"{source}, {location}: not an object. Give each row as names and values."
            )
        row = _convert_record(record, required_columns[0])
        for column in required_columns:
            _check_scalar_cell(row, column, f"{source}, {location}")
        if missing_columns:
            missing_columns = [column for column in missing_columns if not has_cell(row, column)]
            seen_columns.update(dict.fromkeys(list_column_names(row)))
        yield row
    if missing_columns:
        raise MissingColumnsError(source, required_columns, list(seen_columns))


def _transpose_columns(table: Mapping[Any, Any], source: str) -> Iterator[Row]:
    """Convert a mapping from column names to columns into one mapping for each row."""
    columns = list(table.values())
    for column in columns:
        is_sequence = isinstance(column, Sized) and not isinstance(column, str)
        if not is_sequence or len(column) != len(columns[0]):
            raise UserError(f"{source} is a mapping, so its values must be lists of one length.")
    return (dict(zip(table, values, strict=True)) for values in zip(*columns, strict=True))


def _convert_tuple(record: Any, column_names: Sequence[str]) -> Any:
    """Convert a named tuple, tuple or list to a mapping. Other values are returned unchanged."""
    if hasattr(record, "_asdict"):
        return record._asdict()
    if isinstance(record, tuple | list):
        return dict(zip(column_names, record, strict=False))
    return record


def iterate_table_rows(table: Any, required_columns: Sequence[str], source: str) -> Iterator[Row]:
    """Return the rows of an in-memory table.

    Args:
        table: A DataFrame, a mapping of columns, or an iterable of mappings or of tuples
            `(text, author[, work])`.
        required_columns: Columns that the table must have. They name a tuple's first elements.
        source: The table's name, for error messages.
    """
    if hasattr(table, "itertuples"):
        header = parse_header(source, [str(name) for name in table.columns], required_columns)
        tuples = table.itertuples(index=False, name=None)
        table = (dict(zip(header, values, strict=True)) for values in tuples)
    elif isinstance(table, Mapping):
        table = _transpose_columns(table, source)
    elif isinstance(table, str) or not isinstance(table, Iterable):
        raise UserError(f"{source} is {type(table).__name__}. Give a DataFrame, or a list of rows.")
    tuple_columns = [*required_columns, *_TUPLE_COLUMNS[len(required_columns) :]]
    records = (_convert_tuple(record, tuple_columns) for record in table)
    return convert_records(source, number_records(records), required_columns)
