"""Reader for files of one mail message each: `.eml` files, and those of a maildir."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data.readers import mime, rows, threads
from iliad_cls.data.readers.messages import MessageHandler, WarningMessage
from iliad_cls.data.readers.rows import DamagedMessageFileError, Row

_MAX_HEADER_BYTES = 1 << 16


def _read_content(path: Path, byte_count: int = limits.MAX_MESSAGE_BYTES + 1) -> bytes:
    with path.open("rb") as stream:
        # `read` allocates the requested size, which is slow for many small files.
        return stream.read(min(byte_count, path.stat().st_size or byte_count))


def _parse_content(content: bytes, encoding: str) -> tuple[rows.MailRow, bool]:
    if len(content) > limits.MAX_MESSAGE_BYTES:
        raise mime.DamagedMessageError(f"over the limit of {limits.MAX_MESSAGE_BYTES:,} bytes")
    return mime.parse_message(content, encoding)


def parse_messages(
    source_name: object,
    named_contents: Iterable[tuple[str, bytes]],
    thread_starts: Sequence[int],
    *,
    encoding: str,
    report_message: MessageHandler,
) -> Iterator[tuple[str, Row]]:
    """Yield the name and row of each readable message, and finally report the damaged ones.

    Args:
        source_name: The mailbox, for the report.
        named_contents: Each message's location in the mailbox, and its bytes.
        thread_starts: For each message, the index of its thread's first one; or empty.
        encoding: The encoding of a message that declares no charset.
        report_message: Receives the report.
    """
    damaged_names = []
    truncated_names = []
    has_rows = False
    for index, (name, content) in enumerate(named_contents):
        try:
            row, is_truncated = _parse_content(content, encoding)
        except mime.DamagedMessageError as error:
            damaged_names.append(f"{name} ({error})")
            continue
        if is_truncated:
            truncated_names.append(name)
        row["work"] = f"thread {thread_starts[index] + 1}" if thread_starts else ""
        has_rows = True
        yield name, row
    damaged_list = format_truncated_list(damaged_names)
    if not has_rows:
        raise UserError(
            f"{source_name} has no readable message: {damaged_list or 'it is empty'}. "
            "Export the mail again."
        )
    if damaged_names:
        summary = f"skipped {len(damaged_names):,} damaged messages: {damaged_list}"
        report_message(WarningMessage(f"{source_name}: {summary}."))
    if truncated_names:
        summary = (
            f"read truncated messages up to their end: {format_truncated_list(truncated_names)}"
        )
        report_message(WarningMessage(f"{source_name}: {summary}."))


def read_directory_rows(
    directory: Path,
    paths: Sequence[Path],
    required_columns: Sequence[str],
    *,
    encoding: str,
    report_message: MessageHandler,
) -> Iterator[tuple[Path, Row]]:
    """Yield each readable message file of `paths`, which are below `directory`, with its row."""
    names = [rows.to_json_value("/".join(path.parts[len(directory.parts) :])) for path in paths]
    path_by_name = dict(zip(names, paths, strict=True))
    thread_starts = threads.find_thread_starts(
        _read_content(path, _MAX_HEADER_BYTES) for path in paths
    )
    records = parse_messages(
        directory,
        zip(names, map(_read_content, paths), strict=True),
        thread_starts,
        encoding=encoding,
        report_message=report_message,
    )
    for name, row in records:
        if not all(rows.has_cell(row, column) for column in required_columns):
            raise rows.MissingColumnsError(directory, required_columns, list(row))
        yield path_by_name[name], row


def _read_message(path: Path, encoding: str, report_message: MessageHandler) -> rows.MailRow:
    try:
        row, is_truncated = _parse_content(_read_content(path), encoding)
    except mime.DamagedMessageError as error:
        raise DamagedMessageFileError(
            f"{path} is a damaged message ({error}). Export it again."
        ) from None
    if is_truncated:
        report_message(WarningMessage(f"{path} is truncated, and is read up to its end."))
    return row


def read_rows(
    path: Path, required_columns: Sequence[str], encoding: str, report_message: MessageHandler
) -> Iterator[Row]:
    """Return the message as a table of one row."""
    row = _read_message(path, encoding, report_message)
    return rows.convert_records(path, rows.number_records([row]), required_columns)


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Return the lines of the message's body."""
    return io.StringIO(_read_message(path, encoding, report_message)["text"], newline=None)
