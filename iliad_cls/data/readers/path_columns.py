"""Tables in which a column names the files that hold the texts."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import rows
from iliad_cls.data.readers.rows import FileRow, MessageRow, MissingColumnsError, Row

_SAMPLED_ROWS = 20
_MAX_PATH_LENGTH = 1_000
_PATH_COLUMN_NAME = re.compile("file|path|doc", re.I)

RowOpener = Callable[[Sequence[str]], Iterator[Row]]


class PathResolver(NamedTuple):
    """Recognizes and resolves the paths in the cells of one table."""

    # The table's own, if it is a file. A path is looked up there, then in the working directory.
    directory: Path | None
    suffixes: tuple[str, ...]  # of documents

    def resolve_path(self, cell: str) -> Path:
        """Return the first reading of `cell` that exists, or else the one below `directory`."""
        names = (os.path.expanduser(cell), cell.replace("\\", "/"))  # noqa: PTH111
        candidates = [base / name for name in names for base in (self.directory or Path(), Path())]
        return next(filter(os.path.isfile, candidates), candidates[0])

    def is_path(self, cell: str) -> bool:
        """Return whether `cell` has a document's suffix, or names a file below `directory`."""
        if len(cell) > _MAX_PATH_LENGTH or "\n" in cell or "://" in cell:
            return False
        if cell.lower().endswith(self.suffixes):
            return len(cell.split()) == 1 or os.path.isfile(self.resolve_path(cell))  # noqa: PTH113
        if self.directory is None or cell.startswith(("/", "~")) or ".." in cell:
            return False
        return os.path.isfile(self.directory / cell)  # noqa: PTH113

    def is_path_column(self, cells: Sequence[str]) -> bool:
        """Return whether most of the non-empty `cells` are paths."""
        values = [cell.strip() for cell in cells if cell.strip()]
        return sum(map(self.is_path, values)) > len(values) / 2


class _TableHead(NamedTuple):
    """A table whose first rows have been read."""

    first_rows: list[Row]
    remaining_rows: Iterator[Row]
    error: UserError | None  # that ended the reading of `first_rows`


def _read_head(open_rows: RowOpener, required_columns: Sequence[str]) -> _TableHead:
    first_rows = []
    try:
        table_rows = open_rows(required_columns)
        for row in itertools.islice(table_rows, _SAMPLED_ROWS):
            first_rows.append(row)
    except UserError as error:
        return _TableHead(first_rows, iter([]), error)
    return _TableHead(first_rows, table_rows, None)


def _has_paths(head: _TableHead, column: str, resolver: PathResolver) -> bool:
    if any(isinstance(row, MessageRow | FileRow) for row in head.first_rows):
        return False
    return resolver.is_path_column([rows.get_cell_text(row, column) for row in head.first_rows])


def _list_candidate_columns(head: _TableHead, text_column: str) -> list[str]:
    """Return the columns that may hold paths, if the table lacks the default text column."""
    if text_column != "text" or any(rows.has_cell(row, text_column) for row in head.first_rows):
        return []
    if isinstance(head.error, MissingColumnsError):
        column_names = head.error.actual_columns
    else:
        column_names = rows.list_column_names(head.first_rows[0]) if head.first_rows else []
    return [name for name in column_names if _PATH_COLUMN_NAME.search(name)]


def _iterate_linked_rows(
    head: _TableHead, path_column: str | None, resolver: PathResolver
) -> Iterator[Row]:
    for row in itertools.chain(head.first_rows, head.remaining_rows):
        cell = rows.get_cell_text(row, path_column) if path_column else ""
        yield FileRow(row, cell, resolver.resolve_path(cell)) if cell else row
    if head.error:
        raise head.error


def link_files(
    open_rows: RowOpener,
    required_columns: Sequence[str],
    resolver: PathResolver,
) -> Iterator[Row]:
    """Return a table's rows, as FileRows if its text column, or one in its place, holds paths.

    Args:
        open_rows: Returns the table's rows anew, given its required columns.
        required_columns: The text column, then any others.
        resolver: Recognizes paths.
    """
    text_column, *label_columns = required_columns
    head = _read_head(open_rows, required_columns)
    path_column = text_column if _has_paths(head, text_column, resolver) else None
    for column in _list_candidate_columns(head, text_column):
        other_head = _read_head(open_rows, [column, *label_columns])
        if _has_paths(other_head, column, resolver):
            head = other_head
            path_column = column
            break
    return _iterate_linked_rows(head, path_column, resolver)


def link_text_column(
    table_rows: Iterator[Row], text_column: str, resolver: PathResolver
) -> Iterator[Row]:
    """Like `link_files`, for rows that can be read only once."""
    head = _read_head(lambda _: table_rows, [text_column])
    path_column = text_column if _has_paths(head, text_column, resolver) else None
    return _iterate_linked_rows(head, path_column, resolver)


def infer_column_names(
    first_rows: Sequence[Sequence[str]], required_columns: Sequence[str], resolver: PathResolver
) -> list[str]:
    """Name the columns of a list of files without a header, or return [] if it is none.

    Such a list has the form `author,path[,title]`, as JGAAP writes it, or `path[,author]`.
    """
    text_column, author_column, *_ = (*required_columns, "author")
    width = max(map(len, first_rows), default=0)
    layouts = ([author_column, text_column, "title"], [text_column, author_column])
    for column_names in layouts:
        path_index = column_names.index(text_column)
        if path_index < width <= len(column_names):
            cells = [row[path_index] for row in first_rows if path_index < len(row)]
            if resolver.is_path(cells[0].strip()) and resolver.is_path_column(cells):
                return column_names[:width]
    return []
