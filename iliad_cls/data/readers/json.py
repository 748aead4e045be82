"""Reader for JSON Lines and JSON arrays of objects, also where an array is nested in objects."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import compression, rows
from iliad_cls.data.readers.chat_exports import ChatConverter
from iliad_cls.data.readers.json_stream import JsonStream, OversizedValueError
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.rows import Row

_MESSAGES_KEY = "messages"
# Arrays under these keys describe a message or chat, although their objects may have a text.
_ANNOTATION_KEYS = frozenset(
    "entities text_entities attachments blocks embeds includes reactions files".split()
)

LocatedRecord = tuple[str, Any]  # a location for error messages, such as `line 3`, and a value


def _is_object_array(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _select_scalars(record: Row) -> Row:
    return {name: value for name, value in record.items() if not isinstance(value, list | dict)}


class _RecordFinder:
    """Finds the objects that are rows, at any depth.

    A nested row inherits the required columns that it lacks from the objects around it, as in
    `{"author": ..., "posts": [{"text": ...}]}`.
    """

    def __init__(self, stream: JsonStream, required_columns: Sequence[str]) -> None:
        self.other_columns: dict[str, None] = {}  # of nested objects without text; an ordered set
        self._stream = stream
        self._text_column, *self._label_columns = required_columns

    def _has_text(self, record: Any) -> bool:
        if not isinstance(record, dict):
            return False
        return rows.has_cell(record, self._text_column) or "full_text" in record

    def _inherit_labels(self, record: Row, parent: Row) -> Row:
        labels = {
            column: rows.get_cell(parent, column)
            for column in self._label_columns
            if rows.has_cell(parent, column) and not rows.has_cell(record, column)
        }
        return labels | record if labels else record

    def _find_nested_rows(self, value: Any, parent: Row, key: str = "") -> Iterator[Row]:
        """Yield the rows in `value`, which is under `key` in the object `parent`."""
        if key in _ANNOTATION_KEYS:
            return
        if isinstance(value, list):
            for element in value:
                yield from self._find_nested_rows(element, parent, key)
        elif isinstance(value, dict):
            record = self._inherit_labels(value, parent)
            has_messages = _is_object_array(record.get(_MESSAGES_KEY))
            if not has_messages and (key == _MESSAGES_KEY or self._has_text(record)):
                yield record
                return
            if key:
                self.other_columns.update(dict.fromkeys(_select_scalars(record)))
            for name in [_MESSAGES_KEY] if has_messages else value:
                yield from self._find_nested_rows(record[name], record, name)

    def _stream_object(self, parent: Row) -> Iterator[LocatedRecord]:
        """Yield the rows in an object that is too long to decode at once, member by member."""
        stream = self._stream
        stream.skip_character()
        scalars = dict(parent)
        while stream.peek_character() != "}":
            key = stream.decode_value()
            if not isinstance(key, str) or stream.peek_character() != ":":
                raise stream.build_syntax_error("expected a name and a colon")
            stream.skip_character()
            if stream.peek_character() in ("[", "{"):
                yield from self._stream_value(scalars, key)
            else:
                scalars[key] = stream.decode_value()
        stream.skip_character()

    def _stream_value(self, parent: Row, key: str) -> Iterator[LocatedRecord]:
        """Yield the rows in the next value, which is under `key`, or at the top if that is ""."""
        stream = self._stream
        if stream.peek_character() == "[":
            stream.skip_character()
            while stream.peek_character() != "]":
                if not stream.peek_character():
                    raise stream.build_syntax_error("the file ends inside an array")
                yield from self._stream_value(parent, key)
            stream.skip_character()
            return
        location = f"line {stream.line_number}"
        try:
            value = stream.decode_value()
        except OversizedValueError:
            if stream.peek_character() != "{":
                raise
            yield from self._stream_object(parent)
            return
        nested_rows = list(self._find_nested_rows(value, parent, key))
        if len(nested_rows) > 1:
            for row_number, row in enumerate(nested_rows, 1):
                yield f"{location}, object {row_number}", row
        elif nested_rows:
            yield location, nested_rows[0]
        elif not key:  # A top-level value is a row even without text, so that it is counted.
            yield location, value

    def iterate_records(self) -> Iterator[LocatedRecord]:
        """Yield every row of the file."""
        try:
            while self._stream.peek_character():
                yield from self._stream_value({}, "")
        except OversizedValueError:
            raise self._stream.build_length_error() from None


def read_rows(
    path: Path, required_columns: Sequence[str], encoding: str, report_message: MessageHandler
) -> Iterator[Row]:
    """Yield one row for each object that has a text, and for each other top-level object."""
    stream = JsonStream(path, compression.read_chunks(path, encoding, report_message))
    finder = _RecordFinder(stream, required_columns)
    converter = ChatConverter()

    def convert_messages() -> Iterator[LocatedRecord]:
        for location, record in finder.iterate_records():
            row = converter.convert_record(record)
            if row is not None or record is None:
                yield location, row

    try:
        yield from rows.convert_records(path, convert_messages(), required_columns)
    except rows.MissingColumnsError as error:
        column_names = list(finder.other_columns | dict.fromkeys(error.actual_columns))
        raise rows.MissingColumnsError(path, required_columns, column_names) from None
    except RecursionError:
        raise UserError(f"{path} has too much nesting. Write an array of objects.") from None
    if converter.system_message_count:
        report_message(f"{path}: left out {converter.system_message_count:,} system messages.")
