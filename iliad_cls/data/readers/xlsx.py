"""Reader for Excel workbooks."""

import contextlib
import itertools
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from iliad_cls.data.readers import archives, messages
from iliad_cls.data.readers.messages import MessageHandler, WarningMessage
from iliad_cls.data.readers.rows import (
    MAX_LINES_BEFORE_HEADER,
    Row,
    build_header_error,
    build_row,
    has_columns,
    parse_header,
    to_json_value,
)

get_unpacked_size = archives.get_unpacked_size

# openpyxl knows only the namespaces of Transitional OOXML, not those of Strict OOXML.
_TRANSITIONAL_BY_STRICT_NAMESPACE = {
    b"purl.oclc.org/ooxml/spreadsheetml/": b"schemas.openxmlformats.org/spreadsheetml/2006/",
    b"purl.oclc.org/ooxml/officeDocument/": b"schemas.openxmlformats.org/officeDocument/2006/",
}
_NAMESPACE_PREFIX_BYTES = 1 << 20  # A part declares its namespaces within this many bytes.


def _read_prefix(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(_NAMESPACE_PREFIX_BYTES)


@contextlib.contextmanager
def _open_transitional(path: Path) -> Iterator[IO[bytes]]:
    """Open the workbook or, if it is Strict OOXML, a copy with the Transitional namespaces."""
    with archives.open_archive(path, "XLSX") as archive:
        has_workbook = "xl/workbook.xml" in archive.namelist()
        workbook_xml = _read_prefix(archive, "xl/workbook.xml") if has_workbook else b""
        if not any(namespace in workbook_xml for namespace in _TRANSITIONAL_BY_STRICT_NAMESPACE):
            with path.open("rb") as stream:
                yield stream
            return
        with tempfile.TemporaryFile() as copy_stream:
            with zipfile.ZipFile(copy_stream, "w") as copy:
                for name in archive.namelist():
                    if name.endswith((".xml", ".rels")):
                        _copy_part(archive, copy, name)
            yield copy_stream


def _copy_part(archive: zipfile.ZipFile, copy: zipfile.ZipFile, name: str) -> None:
    with archive.open(name) as source, copy.open(name, "w") as destination:
        prefix = source.read(_NAMESPACE_PREFIX_BYTES)
        for strict, transitional in _TRANSITIONAL_BY_STRICT_NAMESPACE.items():
            prefix = prefix.replace(strict, transitional)
        destination.write(prefix)
        shutil.copyfileobj(source, destination)


def _convert_cell(value: Any) -> Any:
    if value is None:
        return ""
    return unescape(value) if isinstance(value, str) else to_json_value(value)


def _iterate_sheet_rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs store incorrect dimensions.
    for values in sheet.iter_rows(values_only=True):
        yield [_convert_cell(value) for value in values]


def _read_workbook_rows(
    workbook: Any, path: Path, required_columns: Sequence[str], report_message: MessageHandler
) -> Iterator[Row]:
    first_rows: list[list[str]] = []  # of the first sheet that has any
    selected_title = None
    for sheet in workbook.worksheets:
        sheet_rows = _iterate_sheet_rows(sheet)
        is_first_sheet = not first_rows
        for cells in itertools.islice(sheet_rows, MAX_LINES_BEFORE_HEADER):
            names = [str(cell) for cell in cells]
            if is_first_sheet and any(names):
                first_rows.append(names)
            if not has_columns(names, required_columns):
                continue
            if selected_title:
                message = (
                    f"{path}: only the sheet {selected_title!r} is read, not {sheet.title!r}. "
                    "Put all rows on one sheet."
                )
                report_message(WarningMessage(message))
            else:
                selected_title = sheet.title
                header = parse_header(path, names, required_columns)
                yield from filter(None, (build_row(header, values) for values in sheet_rows))
            break
    if not selected_title:
        raise build_header_error(path, required_columns, first_rows)


def read_rows(
    path: Path, required_columns: Sequence[str], encoding: str, report_message: MessageHandler
) -> Iterator[Row]:
    """Yield the rows of the first sheet that has `required_columns`, and report any other."""
    warnings.filterwarnings("ignore", module="openpyxl")  # Its warnings concern cell styles.
    with _open_transitional(path) as stream:
        try:
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            yield from _read_workbook_rows(workbook, path, required_columns, report_message)
        except (ValueError, TypeError, SyntaxError) as error:
            raise messages.build_corrupt_file_error(path, "XLSX", error) from None
