"""Conversion of users' inputs to documents, for the Python API and the command line.

`iterate_items` is the only function that inspects the type of a Python argument that holds texts.
This module must not import TensorFlow.
"""

import itertools
import os
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError, format_error, format_truncated_list
from iliad_cls.data.readers import directories, formats, plain_text, removals, rows
from iliad_cls.data.readers.cells import CellReader
from iliad_cls.data.readers.messages import MessageHandler, discard_message
from iliad_cls.data.readers.sections import Section, track_sections
from iliad_cls.data.text.passages import NumberedLine

_MAX_FILE_NAME_LENGTH = 255  # on common file systems
_COPY_CHUNK_BYTES = 1 << 20


class InputItem(NamedTuple):
    """One element of an argument that holds texts."""

    source: Any  # the mapping key or pandas index label if `has_name`, else `texts[INDEX]`
    content: str | Path | rows.Row | None  # None is a missing value
    has_name: bool


@dataclass(eq=False)
class Document:
    """A text to attribute, as a stream of numbered lines that can be consumed once."""

    origin: dict[str, Any]  # output fields: `source`, and for a table `row` and `input`
    lines: Iterable[NumberedLine]
    is_single_text: bool = False  # a row or a Python string, which `--per line` does not split
    has_failed: bool = False  # set if reading `lines` stopped at an error
    sections: list[Section] = field(default_factory=list)  # filled by `iterate_lines`
    # Words that are not the author's own, by kind; complete after the last line.
    removed_word_counts: Counter[str] = field(default_factory=Counter)

    def record_removals(self, report_message: MessageHandler) -> MessageHandler:
        """Return a handler that updates `removed_word_counts`, and passes all messages on."""
        word_counts = self.removed_word_counts

        def handle_message(message: str) -> None:
            if isinstance(message, removals.RemovalMessage):
                word_counts.update(message.word_counts)
            report_message(message)

        return handle_message

    def iterate_lines(self) -> Iterator[NumberedLine]:
        """Yield `lines`, appending each section to `sections` before its first line."""
        self.sections.clear()
        return track_sections(self.lines, self.sections)


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which stand for non-UTF-8 bytes in an argument, with `?`."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _build_string_document(
    text: str, source: Any, report_message: MessageHandler, *, legacy_rules: bool
) -> Document:
    document = Document({"source": source}, [])
    reader = CellReader(document.record_removals(report_message), legacy_rules=legacy_rules)
    document.lines = reader.read_string_lines(replace_surrogates(text), str(source))
    return document


def _build_row_document(row: rows.Row, origin: dict[str, Any], reader: CellReader) -> Document:
    is_file = isinstance(row, rows.FileRow)
    document = Document(origin | {"input": row}, [], is_single_text=not is_file)
    reader = reader._replace(report_message=document.record_removals(reader.report_message))
    lines = reader.read_row_lines(row, f"{origin['source']}, row {origin['row']}")
    # A cell is filtered now, so that the table's totals are complete after its last row.
    document.lines = lines if is_file else list(lines)
    return document


def emit_warning(message: str) -> None:
    """Report a reader's message to a Python caller."""
    warnings.warn(message, stacklevel=2)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable)


def _is_record(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "_asdict")


def _to_builtin(value: Any) -> Any:
    """Convert an array to lists, and a non-pandas data frame to a mapping of columns."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if hasattr(value, "columns") and not hasattr(value, "itertuples"):
        column_names = getattr(value, "column_names", value.columns)
        return {name: list(value[name]) for name in column_names}
    return value


def _is_column_table(value: Any, text_column: str) -> bool:
    """Return whether `value` is a DataFrame, or a mapping from column names to columns."""
    if isinstance(value, Mapping):
        has_text_column = rows.has_columns(map(str, value), [text_column])
        return has_text_column or not all(map(_is_scalar, value.values()))
    return hasattr(value, "itertuples")


def _path_exists(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` exists. Unlike `Path.exists`, this accepts a string of any length."""
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111


def require_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` with `~` expanded, or raise UserError if it does not exist."""
    if not _path_exists(path):
        raise UserError(f"{str(path)[:_MAX_FILE_NAME_LENGTH]} does not exist. Check the path.")
    return Path(path).expanduser()


def _convert_element(element: Any, description: str) -> str | Path | None:
    if isinstance(element, list | tuple) and len(element) == 1:
        [element] = element
    if isinstance(element, os.PathLike):
        return require_path(element)
    if isinstance(element, str) or is_missing(element):
        return rows.to_json_value(element)
    raise UserError(
        f"{description} is {type(element).__name__}. Give strings, pathlib.Path objects, "
        "or a table with a text column."
    )


def iterate_items(
    texts: Any, parameter: str = "texts", text_column: str = "text", *, tuple_rows: bool = False
) -> Iterator[InputItem]:
    """Yield the elements of an argument that holds texts, in order, and without dropping any.

    Args:
        texts: A string or Path; an iterable, array, Series or mapping of those; or a table,
            which is a DataFrame, a mapping of columns or an iterable of records.
        parameter: Name of the argument, for error messages.
        text_column: Column that a table must have, in any letter case.
        tuple_rows: Whether to accept rows of the form `(text, author[, work])`.
    """
    names = texts.index.tolist() if hasattr(texts, "iloc") else None
    elements = _to_builtin(texts)
    is_table = _is_column_table(elements, text_column)
    if not is_table:
        if isinstance(elements, Mapping):
            names, elements = list(elements), elements.values()
        elements = iter([elements] if _is_scalar(elements) else elements)
        head = list(itertools.islice(elements, 1))
        elements = itertools.chain(head, elements)
        is_table = any(
            _is_record(element) or (tuple_rows and isinstance(element, tuple | list))
            for element in head
        )
    if is_table:
        elements = rows.iterate_table_rows(elements, [text_column], "The table")
    for index, element in enumerate(elements):
        description = f"{parameter}[{index}]"
        content = element if is_table else _convert_element(element, description)
        if names:
            yield InputItem(rows.to_json_value(names[index]), content, has_name=True)
        elif content is None:
            raise UserError(f"{description} is {element!r}. Give strings, or a table.")
        else:
            yield InputItem(f"texts[{index}]", content, has_name=False)


def iterate_documents(
    texts: Any, text_column: str = "text", *, legacy_rules: bool = False, mail_as_rows: bool = False
) -> Iterator[Document]:
    """Yield the documents of `texts`, which is anything that `iterate_items` accepts.

    A string is a text. A Path is read as the `predict` command reads it. Readers' messages are
    emitted as warnings. `legacy_rules` and `mail_as_rows` are as for `DocumentReader`.
    """
    with removals.merge_removal_messages("texts", emit_warning) as report_message:
        cell_reader = CellReader(report_message, text_column, legacy_rules=legacy_rules)
        for index, item in enumerate(iterate_items(texts, text_column=text_column)):
            origin = {"source": item.source}
            if isinstance(item.content, dict):
                yield _build_row_document(item.content, origin | {"row": index + 1}, cell_reader)
            elif isinstance(item.content, Path):
                reader = DocumentReader(
                    encoding="utf-8",
                    text_column=None if text_column == "text" else text_column,
                    report_message=report_message,
                    legacy_rules=legacy_rules,
                    mail_as_rows=mail_as_rows,
                )
                for document in reader.read_documents(reader.expand_path(item.content), []):
                    if item.has_name and item.content.is_file():
                        document.origin |= origin
                    yield document
                reader.raise_errors()
            else:
                document = _build_string_document(
                    item.content or "", item.source, report_message, legacy_rules=legacy_rules
                )
                document.is_single_text = True
                yield document


def read_samples(samples: Any, *, legacy_rules: bool = False) -> list[str]:
    """Return exactly one text for each element of scikit-learn's `X`.

    Files are read as `formats.read_document` reads them. Strings are returned unchanged.
    """
    if _is_scalar(samples):
        raise UserError(f"X is {type(samples).__name__}. Give a list of texts, even for one text.")
    if hasattr(samples, "itertuples") and len(samples.columns) == 1:
        samples = samples.iloc[:, 0]
    texts = []
    for index, item in enumerate(iterate_items(samples, "X")):
        content = item.content
        if isinstance(content, rows.FileRow):
            content = require_path(content.path)
        elif isinstance(content, dict):
            content = rows.get_cell_text(content, "text") or None
        if isinstance(content, Path):
            if content.is_dir():
                raise UserError(f"X[{index}] is the directory {content}. Give one file a text.")
            content = formats.read_text(content, "utf-8", emit_warning, legacy_rules=legacy_rules)
        if content is None:
            raise UserError(f"X has no text at index {index}. Remove that row.")
        texts.append(content)
    return texts


def _resembles_path(string: str) -> bool:
    if "\n" in string or len(string) > _MAX_FILE_NAME_LENGTH:
        return False
    has_suffix = string.lower().endswith(formats.DOCUMENT_SUFFIXES + formats.TABLE_SUFFIXES)
    is_one_word = string.isascii() and len(string.split()) == 1
    return has_suffix or is_one_word or "/" in string


def resolve_path_strings(items: list[InputItem]) -> list[InputItem]:
    """Convert strings to Paths, for `explore`, in which unnamed strings may be paths or texts.

    They are paths if any item exists as a path, or if all have the form of one.
    """
    if not all(isinstance(item.content, str | Path) and not item.has_name for item in items):
        return items
    strings = [str(item.content) for item in items]
    if not (any(map(_path_exists, strings)) or all(map(_resembles_path, strings))):
        return items
    return [item._replace(content=require_path(str(item.content))) for item in items]


def normalize_labelled_table(table: Any, parameter: str, text_column: str = "text") -> Any:
    """Return labelled texts in a form that `rows.iterate_table_rows` reads, or raise UserError."""
    table = _to_builtin(table)
    if _is_column_table(table, text_column):
        return table
    records = [table] if _is_scalar(table) else list(map(_to_builtin, table))
    if any(map(_is_scalar, records)):
        raise UserError(
            f"{parameter} has no author labels. Give a DataFrame with text and author columns, "
            "rows such as zip(texts, authors), or the path of one table or directory."
        )
    is_column_pair = len(records) == 2 and all(
        not _is_record(record) and len(list(record)) > 3 for record in records
    )
    if is_column_pair:
        raise UserError(f"{parameter} holds two columns. Give rows: zip(texts, authors).")
    return records


def add_corpus_overrides(overrides: list[str], corpus_path: str | os.PathLike[str]) -> list[str]:
    """Add the overrides that select a table file, or a directory of documents.

    A layout in `overrides`, such as `data=lines`, takes precedence.
    """
    path = require_path(corpus_path)
    keys = {str(override).partition("=")[0] for override in overrides}
    if "data.path" in keys:
        raise UserError("Give either data= or the override data.path, not both.")
    if "data" not in keys:
        overrides = ["data=documents" if path.is_dir() else "data=table", *overrides]
    return [*overrides, f"data.path={path}"]


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, `pandas.NA`, `pandas.NaT` or a blank string."""
    value = rows.to_json_value(value)
    return value is None or (isinstance(value, str) and not value.strip())


def read_column(values: Any, parameter: str, text_count: int) -> list[Any]:
    """Convert `values` to a list, and check that it has one value for each text."""
    column = np.asarray(values, dtype=object)
    if column.ndim == 0 or column.shape[1:] not in ((), (1,)):
        raise UserError(
            f"Invalid {parameter}: expected a list, array or Series with one value for each "
            f"text, but got {type(values).__name__} of shape {column.shape}."
        )
    if len(column) != text_count:
        raise UserError(
            f"X has {text_count:,} texts, but {parameter} has {len(column):,} values. "
            "Pass one value for each text."
        )
    return column.ravel().tolist()


def encode_labels(labels: Any, text_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes of scikit-learn's `y`, and the class index of each text."""
    values = read_column(labels, "y", text_count)
    missing_indices = [index for index, value in enumerate(values) if is_missing(value)]
    if missing_indices:
        raise UserError(
            f"y has no label at index {format_truncated_list(missing_indices)}. "
            "Label those texts, or remove them from X and y."
        )
    try:
        return np.unique(np.ravel(labels), return_inverse=True)
    except TypeError:
        raise UserError("y mixes types. Use only strings or only numbers as labels.") from None


@dataclass
class DocumentReader:
    """Reads files as documents, deferring errors so that one bad file does not stop the others.

    Call `raise_errors` after the last document has been consumed.
    """

    encoding: str
    text_column: str | None  # If given, a plain text file with this header is a table too.
    report_message: MessageHandler
    legacy_rules: bool = False  # as for `formats.read_document`
    mail_as_rows: bool = False  # whether a file of one mail message is a table of one row
    _undecodable_locations: list[str] = field(default_factory=list)
    _error_messages: list[str] = field(default_factory=list)

    def _collect_errors(
        self, items: Iterable[Any], document: Document | None = None
    ) -> Iterator[Any]:
        """Yield `items` until a read error, which is recorded and marks `document` as failed."""
        try:
            yield from items
            return
        except plain_text.UndecodableError as error:
            self._undecodable_locations += error.locations
        except (UserError, OSError) as error:
            self._error_messages.append(format_error(error))
        if document:
            document.has_failed = True

    def _guard_lines(self, document: Document) -> Document:
        """Make an error in the lines of `document` a deferred one; return `document`."""
        document.lines = self._collect_errors(document.lines, document)
        return document

    def _is_table(self, path: Path) -> bool:
        file_format = formats.detect_format(path)
        if file_format.is_table or (self.mail_as_rows and file_format.holds_messages):
            return True
        if not self.text_column or not path.is_file():
            return False
        return formats.has_header(path, [self.text_column], self.encoding)

    def _read_rows(self, path: Path, report_message: MessageHandler) -> Iterator[rows.Row]:
        """Yield the rows of `path`, or nothing if it is not a table."""
        if self._is_table(path):
            required_columns = [self.text_column or "text"]
            yield from formats.read_rows(path, required_columns, self.encoding, report_message)

    def _read_file(self, path: Path, source_name: str) -> Iterator[Document]:
        """Yield one document for a text file, or one for each row of a table."""
        if not self._is_table(path):
            if self.text_column:
                self.report_message(
                    f"{source_name} has no column {self.text_column!r}, and is read as one text."
                )
            document = Document({"source": source_name}, [])
            document.lines = formats.read_document(
                path,
                self.encoding,
                document.record_removals(self.report_message),
                legacy_rules=self.legacy_rules,
            )
            yield self._guard_lines(document)
            return
        text_column = self.text_column or "text"
        blank_row_count = 0
        with removals.merge_removal_messages(source_name, self.report_message) as report_message:
            reader = CellReader(report_message, text_column, self.encoding, self.legacy_rules)
            for row_number, row in enumerate(self._read_rows(path, report_message), 1):
                origin = {"source": source_name, "row": row_number}
                document = _build_row_document(row, origin, reader)
                if isinstance(row, rows.FileRow):
                    self._guard_lines(document)
                elif not rows.get_cell_text(row, text_column):
                    blank_row_count += 1
                yield document
        if blank_row_count:
            self.report_message(f"{source_name}: {blank_row_count:,} rows have no text.")

    def _read_standard_input(self) -> Iterator[Document]:
        """Stream plain text. Copy any other format to a temporary file, which its reader needs."""
        stream: Any = sys.stdin.buffer
        if formats.is_plain_text(stream.peek(formats.SNIFFED_BYTES)) and not self.text_column:
            chunks = plain_text.decode_stream(stream, "-", self.encoding, self.report_message)
            lines = plain_text.split_lines(chunks, "-", self.report_message)
            document = Document({"source": "-"}, [])
            report_message = document.record_removals(self.report_message)
            document.lines = formats.extract_own_lines(
                lines, "-", report_message, legacy_rules=self.legacy_rules
            )
            yield self._guard_lines(document)
            return
        with tempfile.TemporaryDirectory() as temporary_directory:
            path = Path(temporary_directory, "standard input")
            with path.open("wb") as copy:
                while copy.tell() <= limits.MAX_FILE_BYTES:
                    chunk = stream.read(_COPY_CHUNK_BYTES)
                    if not chunk:
                        break
                    copy.write(chunk)
            yield from self._read_file(path, "-")

    def expand_path(self, path: Path) -> list[Path]:
        """Return the readable files below a directory, or else `path` itself."""
        if path.is_dir():
            suffixes = formats.DOCUMENT_SUFFIXES + formats.TABLE_SUFFIXES
            return directories.find_files(path, suffixes, self.report_message)
        return [path]

    def expand_paths(self, names: Sequence[str]) -> list[Path | None]:
        """Expand command-line arguments to files, with None for standard input (`-`)."""
        paths: list[Path | None] = []
        for name in names:
            path = Path(name).expanduser()
            if name == "-":
                paths.append(None)
            elif path.exists():
                paths += self.expand_path(path)
            else:
                self._error_messages.append(
                    f"{name} does not exist. Check the path, or use --text."
                )
        if not paths:
            self.raise_errors()
        return paths

    def collect_column_names(self, paths: Sequence[Path | None]) -> list[str]:
        """Return the columns of all tables among `paths`, which a CSV header needs in advance."""
        column_names: dict[str, None] = {}  # an ordered set
        # Errors and messages are discarded here, because `read_documents` reports them.
        silent_reader = DocumentReader(self.encoding, self.text_column, discard_message)
        for path in filter(None, paths):
            for row in silent_reader._collect_errors(self._read_rows(path, discard_message)):
                column_names.update(dict.fromkeys(row))
        return list(column_names)

    def read_documents(
        self, paths: Sequence[Path | None], texts: Sequence[str]
    ) -> Iterator[Document]:
        """Yield the documents of `paths` (None is standard input), then one for each of `texts`."""
        for path in paths:
            documents = self._read_file(path, str(path)) if path else self._read_standard_input()
            yield from self._collect_errors(documents)
        for text in texts:
            yield _build_string_document(
                text, "--text", self.report_message, legacy_rules=self.legacy_rules
            )

    def raise_errors(self) -> None:
        """Raise one UserError that lists every deferred error, if there is any."""
        error_messages = list(self._error_messages)
        if self._undecodable_locations:
            error = plain_text.UndecodableError(self._undecodable_locations, self.encoding)
            error_messages.append(str(error))
        if error_messages:
            raise UserError("\n".join(error_messages))
