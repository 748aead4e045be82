"""The author's own text in a table's cell or in a string, filtered as a file's text is."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import formats, mojibake, prose, quoted_text, removals, rows
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.quoted_text import TextKind
from iliad_cls.data.readers.rows import FileRow, MailRow, Row
from iliad_cls.data.text import passages
from iliad_cls.data.text.passages import NumberedLine

_MAX_UNFILTERED_LINE_LENGTH = 500  # Short one-line messages skip the prose filters, for speed.
_HTML_LINE_BREAK = re.compile(r"<br ?/?>")  # Scraped reviews and posts keep these in their text.
# Columns with which Telegram, Twitter and their scrapers mark another person's message.
_KIND_BY_REPOST_COLUMN = {
    "forwarded_from": removals.FORWARDED_MESSAGES,
    "retweeted_status": removals.RETWEETS,
    "retweetedTweet": removals.RETWEETS,
    "is_retweet": removals.RETWEETS,
    "isRetweet": removals.RETWEETS,
    "referenced_tweets": removals.RETWEETS,
}
_FALSE_VALUES = frozenset(["", "none", "null", "nan", "na", "false", "f", "no", "0", "0.0", "{}"])


def _get_repost_kind(row: Row) -> str | None:
    """Return the kind of removal if a column marks `row` as another person's message."""
    for column in _KIND_BY_REPOST_COLUMN.keys() & row.keys():
        value = str(row[column]).strip().lower()
        if column == "referenced_tweets":
            is_repost = "retweeted" in value
        elif column == "forwarded_from" and isinstance(row, rows.MessageRow):
            is_repost = True  # Telegram writes null for a hidden sender.
        else:
            is_repost = value not in _FALSE_VALUES
        if is_repost:
            return _KIND_BY_REPOST_COLUMN[column]
    return None


def _is_single_line(text: str) -> bool:
    return "\n" not in text and "\r" not in text


def _needs_prose_filters(text: str) -> bool:
    return len(text) > _MAX_UNFILTERED_LINE_LENGTH or not _is_single_line(text)


class CellReader(NamedTuple):
    """Reads strings and table rows. A `source_name` names the text in messages."""

    report_message: MessageHandler
    text_column: str = "text"
    encoding: str = "utf-8"  # of the files that FileRows name
    legacy_rules: bool = False  # as for `formats.read_document`

    def read_string_lines(
        self, text: str, source_name: str, kind: TextKind = TextKind.DOCUMENT
    ) -> Iterable[NumberedLine]:
        """Split `text` into numbered lines, with all the filters that apply to a file."""
        max_length = limits.MAX_LINE_CHARACTERS
        if len(text) > max_length and max(map(len, text.split("\n"))) > max_length:
            raise UserError(
                f"{source_name} has a line longer than the limit of {max_length:,} characters. "
                "Break it into shorter lines."
            )
        # A line that was read from a file gives the result of the same line without its end.
        line = text.rstrip("\r\n")
        if _is_single_line(line):
            text = line
        lines: Iterable[NumberedLine]
        if not _needs_prose_filters(text):
            lines = [(1, text)]
        else:
            is_document = kind is TextKind.DOCUMENT
            extract_lines = prose.extract_prose_lines if is_document else prose.extract_cell_lines
            lines = extract_lines(
                io.StringIO(text, newline=None),
                source_name,
                self.report_message,
                legacy_rules=self.legacy_rules,
            )
        if not self._may_quote(text):
            return lines
        return quoted_text.strip_quoted_lines(lines, source_name, self.report_message, kind)

    def _may_quote(self, text: str) -> bool:
        return not self.legacy_rules and (not _is_single_line(text) or quoted_text.may_quote(text))

    def strip_quoted_text(
        self, text: str, source_name: str, kind: TextKind = TextKind.DOCUMENT
    ) -> str:
        """Return `text` without other people's words, and otherwise unchanged."""
        if not self._may_quote(text):
            return text
        return quoted_text.strip_quoted_text(text, source_name, self.report_message, kind=kind)

    def _read_file_lines(self, row: FileRow, source_name: str) -> Iterator[NumberedLine]:
        if not row.path.is_file():
            raise UserError(f"{source_name}: the file {row.path} does not exist. Check the path.")
        yield from formats.read_document(
            row.path, self.encoding, self.report_message, legacy_rules=self.legacy_rules
        )

    def _get_own_cell_text(self, row: Row, source_name: str) -> str:
        """Return the text cell with mojibake repaired and `<br>` as a newline; "" for a repost."""
        text = mojibake.repair_text(rows.get_cell_text(row, self.text_column))
        if self.legacy_rules:
            return text
        repost_kind = _get_repost_kind(row)
        if not (repost_kind and text):
            return _HTML_LINE_BREAK.sub("\n", text) if "<br" in text else text
        word_counts = Counter({repost_kind: passages.count_words(text)})
        self.report_message(removals.RemovalMessage.from_word_counts(source_name, word_counts))
        return ""

    def read_row_lines(self, row: Row, source_name: str) -> Iterable[NumberedLine]:
        """Return the numbered lines of a row's text, or of the file that it names."""
        if isinstance(row, FileRow):
            return self._read_file_lines(row, source_name)
        kind = TextKind.MAIL if isinstance(row, MailRow) else TextKind.CELL
        return self.read_string_lines(self._get_own_cell_text(row, source_name), source_name, kind)

    def read_row_text(self, row: Row, source_name: str) -> str:
        """Return the stripped text of a row or of its file, filtered as by `read_row_lines`."""
        if isinstance(row, FileRow):
            return "".join([line for _, line in self._read_file_lines(row, source_name)]).strip()
        kind = TextKind.MAIL if isinstance(row, MailRow) else TextKind.CELL
        text = self._get_own_cell_text(row, source_name)
        if _needs_prose_filters(text) and not self.legacy_rules:
            lines = prose.extract_cell_lines(
                io.StringIO(text, newline=None), source_name, self.report_message
            )
            text = "".join([line for _, line in lines])
        return self.strip_quoted_text(text, source_name, kind).strip()
