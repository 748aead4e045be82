"""Reader for mbox mailboxes.

Messages are separated here, because `mailbox.mbox` opens the file for writing, cannot read gzip,
and splits a message at any line of its text that begins with "From ".
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from iliad_cls.common import limits
from iliad_cls.data.readers import compression, eml, rows, threads
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.rows import Row

_CHUNK_BYTES = 1 << 20
_MAX_SEPARATOR_BYTES = 500
# `From SENDER DATE` on a line of its own; or, above a header field, a line without the date.
_SEPARATOR = re.compile(
    rb"\nFrom (?:[^\n]{0,200}?\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [^\n]{5,20}\d:\d\d[^\n]{0,40}\n"
    rb"|\S{0,200} ?\r?\n(?=[\w-]{2,40}: ))"
)
_ESCAPED_FROM = re.compile(rb"\n>(>*From )")


def _read_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """Yield the bytes without a byte-order mark, and with classic Mac OS line ends converted."""
    chunk = stream.read(_CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)
    has_mac_line_ends = b"\r" in chunk and b"\n" not in chunk
    while chunk:
        yield chunk.replace(b"\r", b"\n") if has_mac_line_ends else chunk
        chunk = stream.read(_CHUNK_BYTES)


def _split_messages(path: Path) -> Iterator[bytes]:
    """Yield each message's bytes, cut off after more than `limits.MAX_MESSAGE_BYTES`."""
    parts: list[bytes] = []
    byte_count = 0
    has_separator = False
    with compression.open_binary(path) as stream:
        chunks = _read_chunks(stream)
        buffer = b"\n" + next(chunks, b"")
        while buffer:
            chunk = next(chunks, b"")
            # A separator near the end of the buffer may be incomplete, so that part is carried.
            carry_start = max(len(buffer) - _MAX_SEPARATOR_BYTES, 0) if chunk else len(buffer)
            start = 0
            for match in _SEPARATOR.finditer(buffer):
                if match.start() >= carry_start:
                    break
                content = b"".join([*parts, buffer[start : match.start()]])
                if has_separator or content.strip():
                    yield content
                parts = []
                byte_count = 0
                has_separator = True
                start = match.end()
            carry_start = max(carry_start, start)
            if byte_count <= limits.MAX_MESSAGE_BYTES:
                parts.append(buffer[start:carry_start])
                byte_count += carry_start - start
            buffer = buffer[carry_start:] + chunk
    if has_separator or any(map(bytes.strip, parts)):
        yield b"".join(parts)


def read_rows(
    path: Path, required_columns: Sequence[str], encoding: str, report_message: MessageHandler
) -> Iterator[Row]:
    """Return a row for each readable message. A first pass over the file finds the threads."""
    thread_starts = threads.find_thread_starts(_split_messages(path)) if path.is_file() else []
    named_contents = (
        (f"message {number}", _ESCAPED_FROM.sub(rb"\n\1", content))
        for number, content in enumerate(_split_messages(path), 1)
    )
    records = eml.parse_messages(
        path,
        named_contents,
        thread_starts,
        encoding=encoding,
        report_message=report_message,
    )
    return rows.convert_records(path, records, required_columns)
