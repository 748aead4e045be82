"""Incremental decoding of JSON values from chunks of text."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import messages

_SEPARATORS = re.compile(r"[\s,\ufeff\0]*")
# A value or a syntax error this close to the end of the buffer may be due to truncation.
_TRUNCATION_MARGIN = 10


class OversizedValueError(Exception):
    """The next value exceeds `limits.MAX_LINE_CHARACTERS`. It has not been consumed."""


class JsonStream:
    """A cursor over JSON text, which treats commas between values as white space."""

    def __init__(self, path: Path, chunks: Iterator[str]) -> None:
        self.line_number = 1
        self._path = path
        self._chunks = chunks
        self._decoder = json.JSONDecoder(strict=False)
        self._buffer = ""
        self._offset = 0

    def _extend_buffer(self) -> bool:
        """Double the unread text, which keeps retries linear; return False at the end of input."""
        unread_text = self._buffer[self._offset :]
        new_chunks = []
        new_length = 0
        for chunk in self._chunks:
            new_chunks.append(chunk)
            new_length += len(chunk)
            if new_length > len(unread_text):
                break
        if new_length:
            self._buffer = "".join([unread_text, *new_chunks])
            self._offset = 0
        return new_length > 0

    def _advance_cursor(self, offset: int) -> None:
        self.line_number += self._buffer.count("\n", self._offset, offset)
        self._offset = offset

    def peek_character(self) -> str:
        """Skip separators, and return the next character, or "" at the end of input."""
        while True:
            self._advance_cursor(next(_SEPARATORS.finditer(self._buffer, self._offset)).end())
            if self._offset < len(self._buffer) or not self._extend_buffer():
                return self._buffer[self._offset : self._offset + 1]

    def skip_character(self) -> None:
        """Consume the character that `peek_character` returned."""
        self._offset += 1

    def build_syntax_error(self, cause: str, line_offset: int = 0) -> UserError:
        """Return the error for invalid JSON `line_offset` lines below the cursor."""
        return UserError(
            f"{self._path}, line {self.line_number + line_offset}: {cause}. "
            "Write an array of objects, or one object a line."
        )

    def build_length_error(self) -> UserError:
        """Return the error for a row at the cursor that exceeds the limit."""
        return messages.build_line_length_error(self._path, self.line_number)

    def decode_value(self) -> Any:
        """Consume and return the next value.

        Raises:
            OversizedValueError: If it is too long to decode at once.
            UserError: If it is not valid JSON.
        """
        self.peek_character()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._offset)
            except json.JSONDecodeError as error:
                is_near_end = len(self._buffer) - error.pos < _TRUNCATION_MARGIN
                if is_near_end or error.msg.startswith("Unterminated"):
                    if len(self._buffer) - self._offset > limits.MAX_LINE_CHARACTERS:
                        raise OversizedValueError from None
                    if self._extend_buffer():
                        continue
                    raise self.build_syntax_error(error.msg) from None
                line_offset = self._buffer.count("\n", self._offset, error.pos)
                raise self.build_syntax_error(error.msg, line_offset) from None
            except ValueError as error:  # an integer with too many digits
                raise self.build_syntax_error(str(error)[:60]) from None
            if len(self._buffer) - end >= _TRUNCATION_MARGIN or not self._extend_buffer():
                self._advance_cursor(end)
                return value
