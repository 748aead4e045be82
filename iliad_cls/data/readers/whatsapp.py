"""Reader for WhatsApp's chat exports, from Android, iOS and the web client."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from iliad_cls.data.readers import compression, rows
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.rows import MessageRow, Row

_MARKS = "\ufeff\u200e\u200f\u202a\u202b\u202c\u2068\u2069"
_GAP = rf"[ \xa0\u202f{_MARKS}]"
_DATE = rf"\d{{1,4}}{_GAP}?[./-]{_GAP}?\d\d?{_GAP}?[./-]{_GAP}?\d{{1,4}}\.?"
# Words such as "PM", "p. m.", "klo", "à" or "下午" may precede or follow the time.
_WORDS = rf"(?:[^\W\d]|[.]|{_GAP}){{0,16}}"
_TIME = rf"{_WORDS}\d\d?[:.]\d\d(?:[:.]\d\d)?{_WORDS}"
_TIMESTAMP = rf"(?:{_DATE}[,،]?{_TIME}|{_TIME}, {_DATE})"
_LINE_START = rf"[{_MARKS}]*(?:\[({_TIMESTAMP})\]{_GAP}|({_TIMESTAMP})(?:{_GAP}[-–]|:){_GAP})"
_SENDER = r"([^:\"“”„«\n]{1,60}):(?:[ \xa0]|$)"
# The first line has a timestamp, and it or a later one also has a sender.
TEXT_SIGNATURE = rf"\s*(?={_LINE_START})(?:.*\n)*?{_LINE_START}{_SENDER}"

_LINE_START_PATTERN = re.compile(_LINE_START)
_SENDER_PATTERN = re.compile(_SENDER)
# What WhatsApp writes in place of a message. iOS starts all of these with U+200E.
_PLACEHOLDER = re.compile(
    r"\u200e|(?:<[^<>\n]{3,80}>|null|(?:image|video|audio|sticker|GIF|document) omitted"
    r"|(?:this message was deleted|you deleted this message|diese nachricht wurde gelöscht"
    r"|du hast diese nachricht gelöscht|se eliminó este mensaje|eliminaste este mensaje"
    r"|ce message a été supprimé|vous avez supprimé ce message|mensagem apagada"
    r"|questo messaggio è stato eliminato|dit bericht is verwijderd|waiting for this message)\.?"
    r"|missed (?:group )?(?:voice|video) call|(?:live )?location(?:: https?://\S+| shared))\s*\Z"
    r"|POLL:\n|messages (?:and calls|to this \w+) are (?:now secured with )?end-to-end encrypt",
    re.I,
)
# An attached file's name above its caption, and the mark of an edited message.
_ANNOTATION = re.compile(
    r"\A\u200e?[^\n]{1,200}\.\w{2,5} \([^()\n]{5,30}\)(?:\n|\Z)"
    r"|\u200e(?:<[^<>\n]{3,200}>|\w+ omitted)\s*\Z|<This message was edited>\s*\Z"
    r"|\A<Media omitted>\n"
)


def _split_entries(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the timestamp of each entry, and its text up to the next timestamp."""
    timestamp = ""
    entry_lines: list[str] = []
    for line in lines:
        match = _LINE_START_PATTERN.match(line)
        if not match:
            entry_lines.append(line)
            continue
        if timestamp:
            yield timestamp, "".join(entry_lines)
        timestamp = match[1] or match[2]
        entry_lines = [line[match.end() :]]
    if timestamp:
        yield timestamp, "".join(entry_lines)


def _read_messages(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[Row]:
    system_line_count = 0
    for timestamp, entry in _split_entries(compression.read_lines(path, encoding, report_message)):
        sender = _SENDER_PATTERN.match(entry.rstrip())
        text = _ANNOTATION.sub("", entry[sender.end() :].strip()).strip() if sender else ""
        if not sender or not text or _PLACEHOLDER.match(text):
            system_line_count += 1
            continue
        # A tilde marks a sender who is not among the exporter's contacts.
        author = " ".join(sender[1].strip(f"{_MARKS}~").split())
        yield MessageRow(author=author, date=timestamp, text=text)
    if system_line_count:
        report_message(
            f"{path}: left out {system_line_count:,} system lines, attachments and deleted "
            "messages."
        )


def read_rows(
    path: Path, required_columns: Sequence[str], encoding: str, report_message: MessageHandler
) -> Iterator[Row]:
    """Return a row for each message that a person typed. `date` is as written, not parsed."""
    records = rows.number_records(_read_messages(path, encoding, report_message))
    return rows.convert_records(path, records, required_columns)
