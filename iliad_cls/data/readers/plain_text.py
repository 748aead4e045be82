"""Reader for plain text: decodes a stream of bytes and splits it into lines."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import webencodings

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data.readers import messages, mojibake
from iliad_cls.data.readers.messages import MessageHandler, WarningMessage

_CHUNK_BYTES = 1 << 18
# One invalid byte is tolerated for this many valid non-ASCII characters, which confirm the
# encoding, and one more in any file longer than _SHORT_FILE_BYTES.
_VALID_CHARACTERS_PER_ERROR = 20
_SHORT_FILE_BYTES = 100
# An invalid byte B is decoded as the lone surrogate U+DC00 + B, which valid text never has.
_SURROGATE_BASE = 0xDC00
_INVALID_BYTE_MARKER = re.compile("[\udc00-\udcff]")
_ERROR_HANDLER_NAME = "iliad-cls-mark"


def _mark_invalid_byte(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return chr(_SURROGATE_BASE + error.object[error.start]), error.end


codecs.register_error(_ERROR_HANDLER_NAME, _mark_invalid_byte)


class UndecodableError(UserError):
    """Files that are not in `encoding`. `locations` names each, with its first invalid byte."""

    def __init__(self, locations: list[str], encoding: str) -> None:
        self.locations = locations
        super().__init__(
            f"Not {encoding} text: {format_truncated_list(locations, 50)}. Save these files as "
            "UTF-8. Only if all your files share one encoding, name it instead: "
            "data.encoding=NAME for a corpus, --encoding NAME for text to attribute."
        )


def _look_up_encoding(name: str) -> webencodings.Encoding:
    """Resolve a WHATWG encoding label or a Python codec name, such as `latin-1`."""
    web_encoding = webencodings.lookup(name)
    if web_encoding:
        return web_encoding
    try:
        "".encode(name)  # Raises LookupError for codecs that are not for text, such as hex.
        return webencodings.Encoding(name, codecs.lookup(name))
    except LookupError:
        raise UserError(f"Unknown encoding {name!r}: try utf-8, cp1252 or gb18030.") from None


def is_known_encoding(name: str) -> bool:
    """Return whether `name` is an encoding that `decode_stream` accepts."""
    try:
        _look_up_encoding(name)
    except UserError:
        return False
    return True


def _reject_binary_data(first_chunk: bytes, source_name: str) -> None:
    """Raise UserError if over 2% of the bytes are NUL and there is no UTF-16 byte-order mark."""
    if first_chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return
    nul_count = first_chunk.rstrip(b"\0").count(0)
    if nul_count > 2 and nul_count > len(first_chunk) / 50:
        line_number = first_chunk.count(b"\n", 0, first_chunk.index(0)) + 1
        raise UserError(
            f"{source_name}, line {line_number}: it is binary, or UTF-16 without a byte-order "
            "mark. Save it as UTF-8 text or CSV."
        )


def decode_stream(
    stream: IO[bytes], source_name: str, encoding: str, report_message: MessageHandler
) -> Iterator[str]:
    """Yield the decoded text of `stream` in chunks, with every line ending as `\\n`.

    A byte-order mark overrides `encoding`. A few invalid bytes become U+FFFD, and are reported.

    Raises:
        UserError: If the data is binary, or is not in `encoding`.
    """
    fallback_encoding = _look_up_encoding(encoding)
    decoder = webencodings.IncrementalDecoder(fallback_encoding, errors=_ERROR_HANDLER_NAME)
    newline_decoder = io.IncrementalNewlineDecoder(None, translate=True)
    first_chunk = stream.read(_CHUNK_BYTES)
    if not fallback_encoding.name.startswith(("utf-16", "utf-32")):
        _reject_binary_data(first_chunk, source_name)
    base_error_allowance = 1 if len(first_chunk) > _SHORT_FILE_BYTES else 0
    line_number = 1
    valid_count = 0  # non-ASCII characters
    error_count = 0
    first_error_location = ""
    later_chunks = iter(lambda: stream.read(_CHUNK_BYTES), b"")
    for chunk in itertools.chain([first_chunk], later_chunks, [b""]):
        is_final = not chunk
        text = newline_decoder.decode(decoder.decode(chunk, final=is_final), final=is_final)
        if not text.isascii():
            is_unicode_encoding = decoder.encoding.name.startswith("utf")
            if not valid_count and not is_unicode_encoding and mojibake.is_utf8(chunk):
                line_number += text.count("\n", 0, mojibake.find_first_non_ascii(text))
                raise UserError(
                    f"{source_name}, line {line_number}: it is UTF-8, which reading it as "
                    f"{encoding} would garble. Name no encoding for it; if other files need one, "
                    "save those as UTF-8."
                )
            valid_count += len(text) - len(text.encode("ascii", "ignore"))
            marker = _INVALID_BYTE_MARKER.search(text)
            if marker:
                if not first_error_location:
                    error_line_number = line_number + text.count("\n", 0, marker.start())
                    invalid_byte = ord(marker[0]) - _SURROGATE_BASE
                    first_error_location = f"line {error_line_number}, byte 0x{invalid_byte:02X}"
                text, marker_count = _INVALID_BYTE_MARKER.subn("\ufffd", text)
                valid_count -= marker_count
                error_count += marker_count
                if error_count > base_error_allowance + valid_count // _VALID_CHARACTERS_PER_ERROR:
                    raise UndecodableError([f"{source_name} ({first_error_location})"], encoding)
        line_number += text.count("\n")
        yield text
    if error_count:
        report_message(
            f"{source_name}: ignored {error_count:,} broken characters, "
            f"from {first_error_location}."
        )


def _build_mojibake_warning(source_name: str, line_number: int) -> WarningMessage:
    return WarningMessage(
        f"{source_name} was encoded twice (line {line_number}): UTF-8 was once decoded as "
        "Windows-1252. It is repaired as it is read, but may have lost characters."
    )


def split_lines(
    chunks: Iterable[str], source_name: str, report_message: MessageHandler
) -> Iterator[str]:
    """Yield the lines of `chunks` with mojibake repaired. All but the last end in a newline."""
    line_count = 0
    partial_line = ""
    has_reported_mojibake = False
    for chunk in chunks:
        lines = (partial_line + chunk).split("\n")
        if len(lines[0]) > limits.MAX_LINE_CHARACTERS:
            raise messages.build_line_length_error(source_name, line_count + 1)
        if mojibake.may_contain_mojibake(chunk):
            for index, line in enumerate(lines):
                lines[index] = mojibake.repair_text(line)
                if lines[index] != line and not has_reported_mojibake:
                    report_message(_build_mojibake_warning(source_name, line_count + index + 1))
                    has_reported_mojibake = True
        partial_line = lines.pop()
        line_count += len(lines)
        yield from (line + "\n" for line in lines)
    if partial_line:
        yield partial_line


def read_chunks(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the decoded text of a file in chunks of bounded size."""
    with path.open("rb") as stream:
        yield from decode_stream(stream, str(path), encoding, report_message)


def read_lines(
    path: Path, encoding: str, report_message: MessageHandler = messages.discard_message
) -> Iterator[str]:
    """Return the decoded lines of a file, as a stream."""
    return split_lines(read_chunks(path, encoding, report_message), str(path), report_message)
