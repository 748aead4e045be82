"""Removal of quoted replies, forwarded messages, signatures and retweets from lines of text."""

import enum
import io
import itertools
import operator
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from iliad_cls.data.readers import mail_patterns, removals, signatures
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.text import passages
from iliad_cls.data.text.passages import NumberedLine

# A longer document is a book, which may show a mail header without quoting all that follows.
_MAX_MESSAGE_CHARACTERS = 250_000
_MAX_ATTRIBUTION_LINES = 3
_MAX_ATTRIBUTION_CHARACTERS = 220
_MAX_UNDATED_ATTRIBUTION_CHARACTERS = 100
_MAX_HEADER_GAP_LINES = 4  # blank or wrapped lines between two header fields
_MAX_HEADER_LINES = 30
_MIN_HEADER_FIELDS = 3
_MIN_WRAPPED_LINE_LENGTH = 60
# Without other signs of mail, fewer prefixed characters than this are a block quotation.
_MIN_PREFIXED_FRACTION = 0.05
_BATCH_LINES = 500
_MAX_VERSE_LINE_LENGTH = 70
_MIN_CAPITALIZED_VERSE_FRACTION = 0.8
# Quoted text comes with a prefix, separator, address or time. Prose without any skips the patterns.
_MARKERS = (">", "&gt;", "@", "‐‐")
_COLON_MARKER = re.compile(r":(?:\d\d|(?<=message:)|(?<=Sent:))")
_GUILLEMET = re.compile(r"\s*>>(?:\w|.*<<)")
_CANDIDATE_CHARACTER = re.compile("[-:：@>&‐—_=]")  # Every line that starts a removal has one.


class TextKind(enum.Enum):
    """The source of a text, which decides how much evidence a removal needs."""

    DOCUMENT = enum.auto()  # a file or string, which may be Markdown, verse or a saved message
    CELL = enum.auto()  # a table's cell or a chat message
    MAIL = enum.auto()  # the body of a MIME message


def _count_words(text: str) -> int:
    text = text.replace("&gt;", "").replace(">", "")
    return len(text.split()) if text.isascii() else passages.count_words(text)


def _has_marker(text: str) -> bool:
    # A search for one character is vectorized, and rules out most markers.
    if any(marker[0] in text and marker in text for marker in _MARKERS):
        return True
    return bool(_COLON_MARKER.search(text) or mail_patterns.SEPARATOR_TITLE.search(text))


def _is_verse(lines: list[str]) -> bool:
    """Return whether `lines` are short, and capitalized even where a sentence continues."""
    verse_lines = [line.strip().lstrip("\"“‘'(*_") for line in lines if line.strip()]
    if len(verse_lines) < 2 or max(map(len, verse_lines)) > _MAX_VERSE_LINE_LENGTH:
        return False
    capitalized_count = sum(not line[:1].islower() for line in verse_lines)
    continued_count = sum(not line.endswith((".", "?", "!")) for line in verse_lines[:-1])
    return (
        capitalized_count >= _MIN_CAPITALIZED_VERSE_FRACTION * len(verse_lines)
        and 2 * continued_count >= len(verse_lines) - 1
    )


class _QuotedTextFilter:
    """Blanks the lines of one text that are not the author's own, one chunk of lines at a time.

    Each `_match_` method examines the line at `index`. If it recognizes what starts there, it
    returns the index of the next line to examine; otherwise it returns None.
    """

    def __init__(self, kind: TextKind) -> None:
        self._word_counts: Counter[str] = Counter()
        self._kind = kind
        self._is_mail = kind is TextKind.MAIL
        self._is_whole_text = True  # False for a book, which has several chunks
        self._sender_line = ""  # the From field of the text's own header, if it has one
        self._remainder_kind = ""  # set once everything up to the end of the text is quoted
        self._lines: list[str] = []
        self._text = ""
        self._has_prefixed_replies: bool | None = None  # computed on first use in each chunk
        self._authored_start = 0  # index after the last quoted line

    def filter_chunk(self, lines: list[str], text: str, *, is_last: bool) -> None:
        """Replace each removed one of `lines`, which join to `text`, by a newline, in place."""
        self._lines = lines
        self._text = text
        self._has_prefixed_replies = None
        self._authored_start = 0
        self._is_whole_text &= is_last or self._kind is TextKind.MAIL
        if self._remainder_kind:
            self._remove_lines(0, len(lines), self._remainder_kind)
            return
        if _has_marker(text):
            self._scan_lines()
        if is_last and not self._remainder_kind:
            self._remove_signature(len(lines))

    def report_removals(self, source_name: str, report_message: MessageHandler) -> None:
        """Report the removed words, if there are any."""
        word_counts = +self._word_counts  # Unary plus drops zero counts.
        if word_counts:
            report_message(removals.RemovalMessage.from_word_counts(source_name, word_counts))

    def _detect_prefixed_replies(self) -> bool:
        """Return whether lines with `>` may be replies, in a text with no other sign of mail."""
        # Forums and chats write replies in Markdown, so emphasis in a cell is no sign of an essay.
        if self._kind is TextKind.DOCUMENT and mail_patterns.MARKDOWN_INLINE.search(self._text):
            return False
        if mail_patterns.MARKDOWN_BLOCK.search(self._text) or not self._is_whole_text:
            return False
        prefixed_lines = list(filter(mail_patterns.QUOTED_LINE.match, self._lines))
        prefixed_length = sum(map(len, prefixed_lines))
        has_unprefixed_text = len(prefixed_lines) < sum(bool(line.strip()) for line in self._lines)
        return has_unprefixed_text and prefixed_length >= _MIN_PREFIXED_FRACTION * len(self._text)

    def _scan_lines(self) -> None:
        next_index = 0
        is_candidate = map(_CANDIDATE_CHARACTER.search, self._lines)
        for index in itertools.compress(itertools.count(), is_candidate):
            if index < next_index:
                continue
            if self._is_quoted_line(index):
                next_index = self._match_quoted_block(index)
                continue
            next_index = (
                self._match_separator(index)
                or self._match_header(index)
                or self._match_attribution(index)
                or self._match_inline_quote(index)
                or self._match_retweet(index)
                or index + 1
            )

    def _remove_lines(self, start: int, end: int, kind: str) -> None:
        self._word_counts[kind] += _count_words("".join(self._lines[start:end]))
        self._lines[start:end] = ["\n"] * (end - start)

    def _truncate_line(self, index: int, offset: int, kind: str) -> None:
        line = self._lines[index]
        self._word_counts[kind] += _count_words(line[offset:])
        self._lines[index] = line[:offset].rstrip() + "\n"

    def _remove_signature(self, end: int) -> None:
        """Remove the signature of the own text that ends before the line at `end`."""
        start = max(self._authored_start, end - signatures.MAX_SEARCHED_LINES)
        authored_lines = self._lines[start:end]
        signature_start = start + signatures.find_signature_start(
            authored_lines, is_mail=self._is_mail
        )
        if signature_start < end:
            self._remove_lines(signature_start, end, removals.SIGNATURES)

    def _remove_quote(self, start: int, end: int, kind: str) -> int:
        """Remove quoted lines, and the rule and signature above them; return `end`."""
        self._is_mail = True
        previous_index = start - 1
        while previous_index > self._authored_start and self._lines[previous_index].isspace():
            previous_index -= 1
        if previous_index >= 0 and mail_patterns.RULE.match(self._lines[previous_index]):
            start = previous_index
        self._remove_signature(start)
        self._remove_lines(start, end, kind)
        self._authored_start = end
        return end

    def _remove_remainder(self, start: int, kind: str) -> int:
        """Remove a quoted message without line prefixes, which extends to the end of the text."""
        if kind == removals.FORWARDED_MESSAGES:
            depth = 0
            for index in range(start, len(self._lines)):
                if mail_patterns.FORWARD_SEPARATOR.match(self._lines[index]):
                    depth += 1
                elif mail_patterns.FORWARD_END.match(self._lines[index]):
                    depth -= 1
                    if depth <= 0:
                        return self._remove_quote(start, index + 1, kind)
        self._remainder_kind = kind
        return self._remove_quote(start, len(self._lines), kind)

    def _has_text(self, start: int, end: int) -> bool:
        return any(self._lines[index].strip() for index in range(start, end))

    def _skip_blank_lines(self, index: int) -> int:
        while index < len(self._lines) and not self._lines[index].strip():
            index += 1
        return index

    def _is_quoted_line(self, index: int) -> bool:
        return index < len(self._lines) and bool(
            mail_patterns.QUOTED_LINE.match(self._lines[index])
        )

    def _is_overflow_line(self, index: int) -> bool:
        """Return whether a client wrapped a quoted line again, and left its end unprefixed."""
        previous_line = self._lines[index - 1].rstrip()
        return (
            self._lines[index][:1].islower()
            and len(previous_line) >= _MIN_WRAPPED_LINE_LENGTH
            and not previous_line.endswith((".", "?", "!"))
            and self._is_quoted_line(index + 1)
        )

    def _find_block_end(self, index: int) -> int:
        """Return the index after the block of prefixed lines that starts at `index`."""
        lines = self._lines
        index += 1
        while index < len(lines):
            is_quoted = lines[index].startswith(">") or mail_patterns.QUOTE_PREFIX.match(
                lines[index]
            )
            if not (is_quoted or self._is_overflow_line(index)):
                break
            index += 1
        return index

    def _is_reply_block(self, start: int, end: int) -> bool:
        """Return whether prefixed lines quote a message, rather than being Markdown or verse."""
        if self._is_mail:
            return True
        lines = [mail_patterns.QUOTE_PREFIX.sub("", line) for line in self._lines[start:end]]
        if _is_dated_attribution(lines[0].strip()) or mail_patterns.ADDRESS.search(lines[0]):
            return True
        # Where a text has no guillemets, `>>` may stand for them.
        is_guillemet = all(_GUILLEMET.match(line) for line in self._lines[start:end])
        if is_guillemet or _is_verse(lines):
            return False
        if self._has_prefixed_replies is None:
            self._has_prefixed_replies = self._detect_prefixed_replies()
        return self._has_prefixed_replies

    def _match_quoted_block(self, index: int) -> int:
        end = self._find_block_end(index)
        if self._is_reply_block(index, end):
            self._remove_quote(index, end, removals.QUOTED_REPLIES)
        return end

    def _match_separator(self, index: int) -> int | None:
        """Match a line such as "-----Original Message-----"."""
        if mail_patterns.FORWARD_SEPARATOR.match(self._lines[index]):
            return self._remove_remainder(index, removals.FORWARDED_MESSAGES)
        if mail_patterns.REPLY_SEPARATOR.match(self._lines[index]):
            return self._remove_remainder(index, removals.QUOTED_REPLIES)
        return None

    def _match_header(self, index: int) -> int | None:
        """Match a block of fields such as From, Sent and To: the text's own, or a quoted one's."""
        line_by_field: dict[str, str] = {}
        end = index
        for line_index in range(index, min(index + _MAX_HEADER_LINES, len(self._lines))):
            match = mail_patterns.HEADER_FIELD.match(self._lines[line_index])
            if match and match.lastgroup in line_by_field and match.lastgroup != "copy":
                break
            if match:
                line_by_field[str(match.lastgroup)] = self._lines[line_index]
                end = line_index + 1
            elif not line_by_field or line_index - end >= _MAX_HEADER_GAP_LINES:
                break
        if len(line_by_field) < _MIN_HEADER_FIELDS:
            return None
        sender_line = line_by_field.get("sender", "").strip()
        is_first = self._is_whole_text and not self._has_text(0, index) and not self._is_mail
        if is_first or (sender_line and sender_line == self._sender_line):
            self._sender_line = sender_line
            return self._remove_quote(index, end, removals.MAIL_HEADERS)
        # A memorandum or a story has the same fields, but no time of day, nor a date and address.
        # Lotus Notes puts the time above the fields.
        header = "".join(self._lines[max(index - 2, 0) : end])
        date_line = line_by_field.get("date", "").lstrip("* ")
        is_message = (
            mail_patterns.TIME.search(header)
            or date_line.startswith("Sent")
            or (date_line and mail_patterns.ADDRESS.search(header))
        )
        if self._is_whole_text and (self._is_mail or is_message):
            return self._remove_remainder(index, removals.QUOTED_REPLIES)
        return end

    def _find_attribution_start(self, last_index: int) -> int:
        """Return the index of the first line of an attribution, which may be wrapped."""
        first_index = max(last_index - _MAX_ATTRIBUTION_LINES + 1, self._authored_start)
        length = 0
        for index in reversed(range(first_index, last_index + 1)):
            line = self._lines[index].strip()
            length += len(line)
            ends_sentence = line.endswith((".", "?", "!")) and not line.endswith("m.")
            if not line or ends_sentence or length > _MAX_ATTRIBUTION_CHARACTERS:
                break
            if mail_patterns.ATTRIBUTION_START.match(line) and mail_patterns.DATE.search(line):
                return index
        return last_index

    def _match_attribution(self, index: int) -> int | None:
        """Match the last line of an attribution such as "On DATE, NAME wrote:", and its quote."""
        attribution = self._lines[index].strip()
        if not attribution.endswith((":", "：")) or len(attribution) > _MAX_ATTRIBUTION_CHARACTERS:
            return None
        end = index + 1
        start = self._find_attribution_start(index)
        attribution = " ".join(line.strip() for line in self._lines[start:end])
        is_dated = _is_dated_attribution(attribution)
        block_start = self._skip_blank_lines(end)
        if not self._is_quoted_line(block_start):
            if is_dated and self._is_whole_text:
                return self._remove_remainder(start, removals.QUOTED_REPLIES)
            return None
        block_end = self._find_block_end(block_start)
        has_address = mail_patterns.ADDRESS.search(attribution)
        has_verb = mail_patterns.ATTRIBUTION_VERB.search(attribution)
        is_undated = has_verb and len(attribution) <= _MAX_UNDATED_ATTRIBUTION_CHARACTERS
        if is_dated or has_address or (is_undated and self._is_reply_block(block_start, block_end)):
            return self._remove_quote(start, block_end, removals.QUOTED_REPLIES)
        return None

    def _match_inline_quote(self, index: int) -> int | None:
        """Match a separator or attribution in the middle of a line."""
        line = self._lines[index]
        if not (self._is_whole_text and ("---" in line or "wrote:" in line or "Sent: " in line)):
            return None
        match = mail_patterns.INLINE_QUOTE_START.search(line)
        if not match:
            return None
        kind = removals.FORWARDED_MESSAGES if match["forward"] else removals.QUOTED_REPLIES
        self._truncate_line(index, len(line[: match.start()].rstrip("- ")), kind)
        if self._is_quoted_line(self._skip_blank_lines(index + 1)):
            self._is_mail = True
            return index + 1
        if self._kind is TextKind.DOCUMENT and line[match.end() :].strip("- \r\n"):
            return index + 1  # The file has one message a line.
        return self._remove_remainder(index + 1, kind)

    def _match_retweet(self, index: int) -> int | None:
        """Match "RT @name:", which quotes the rest of a cell, or of a document's line."""
        line = self._lines[index]
        match = mail_patterns.RETWEET.search(line) if "@" in line else None
        if not match:
            return None
        self._truncate_line(index, match.start(), removals.RETWEETS)
        if self._kind is not TextKind.CELL:
            return index + 1
        self._remove_lines(index + 1, len(self._lines), removals.RETWEETS)
        return len(self._lines)


def _is_dated_attribution(line: str) -> bool:
    """Return whether `line` has enough of a client's attribution that no author wrote it."""
    if not (line.endswith((":", "：")) and mail_patterns.DATE.search(line)):
        return False
    patterns = (mail_patterns.ATTRIBUTION_VERB, mail_patterns.ADDRESS, mail_patterns.TIME)
    return sum(bool(pattern.search(line)) for pattern in patterns) >= 2


def may_quote(line: str) -> bool:
    """Return False if a text of this one `line` has nothing to remove; a cheap test."""
    return "@" in line or "---" in line or "Sent" in line


class _Chunk(NamedTuple):
    line_numbers: list[int]
    lines: list[str]
    text: str


def _iterate_chunks(numbered_lines: Iterable[NumberedLine]) -> Iterator[_Chunk]:
    """Yield chunks of at least `_MAX_MESSAGE_CHARACTERS`, without a Python loop over lines."""
    remaining_lines = iter(numbered_lines)
    while True:
        line_numbers: list[int] = []
        lines: list[str] = []
        batch_texts = []
        character_count = 0
        while character_count < _MAX_MESSAGE_CHARACTERS:
            # A flat list of numbers and lines avoids keeping a tuple for each line.
            batch = itertools.islice(remaining_lines, _BATCH_LINES)
            values: list[Any] = list(itertools.chain.from_iterable(batch))
            if not values:
                break
            line_numbers += values[::2]
            lines += values[1::2]
            batch_texts.append("".join(values[1::2]))
            character_count += len(batch_texts[-1])
        if not lines:
            return
        yield _Chunk(line_numbers, lines, "".join(batch_texts))


def _filter_chunks(
    numbered_lines: Iterable[NumberedLine],
    source_name: str,
    report_message: MessageHandler,
    kind: TextKind,
) -> Iterator[Iterable[NumberedLine]]:
    text_filter = _QuotedTextFilter(kind)
    chunks = itertools.chain(_iterate_chunks(numbered_lines), [None])
    for chunk, next_chunk in itertools.pairwise(chunks):
        if chunk:
            text_filter.filter_chunk(chunk.lines, chunk.text, is_last=next_chunk is None)
            yield zip(chunk.line_numbers, chunk.lines, strict=True)
    text_filter.report_removals(source_name, report_message)


def strip_quoted_lines(
    numbered_lines: Iterable[NumberedLine],
    source_name: str,
    report_message: MessageHandler,
    kind: TextKind = TextKind.DOCUMENT,
) -> Iterator[NumberedLine]:
    """Return `numbered_lines`, with a bare newline for each that is not the author's own.

    After the last line, a `removals.RemovalMessage` reports the removed words, if any.
    """
    chunks = _filter_chunks(numbered_lines, source_name, report_message, kind=kind)
    return itertools.chain.from_iterable(chunks)


def strip_quoted_text(
    text: str, source_name: str, report_message: MessageHandler, kind: TextKind = TextKind.DOCUMENT
) -> str:
    """Like `strip_quoted_lines`, for a text in memory."""
    lines = io.StringIO(text, newline="").readlines()
    if len(text) > _MAX_MESSAGE_CHARACTERS:
        authored_lines = strip_quoted_lines(
            enumerate(lines), source_name, report_message, kind=kind
        )
        return "".join(map(operator.itemgetter(1), authored_lines))
    text_filter = _QuotedTextFilter(kind)
    text_filter.filter_chunk(lines, text, is_last=True)
    text_filter.report_removals(source_name, report_message)
    return "".join(lines)
