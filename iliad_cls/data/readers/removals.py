"""Counts of the words that are left out as not the author's own, and their messages."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Self

from iliad_cls.data.readers.messages import MessageHandler, WarningMessage
from iliad_cls.data.readers.unread_markup import UnreadMarkupWarning

QUOTED_REPLIES = "quoted replies"
FORWARDED_MESSAGES = "forwarded messages"
SIGNATURES = "signatures"
RETWEETS = "retweets"
MAIL_HEADERS = "mail headers"
_MAX_MARKUP_WARNINGS = 3


def format_word_counts(word_counts: Counter[str]) -> str:
    """Return a phrase such as "90 words of quoted replies, 7 words of signatures"."""
    return ", ".join(f"{count:,} words of {kind}" for kind, count in word_counts.most_common())


class RemovalMessage(str):
    """A message that also carries the number of words of each kind that one text lost."""

    word_counts: Counter[str]

    @classmethod
    def from_word_counts(cls, source_name: object, word_counts: Counter[str]) -> Self:
        """Return the message for the text `source_name`."""
        message = cls(f"{source_name}: left out {format_word_counts(word_counts)}.")
        message.word_counts = word_counts
        return message


@contextlib.contextmanager
def merge_removal_messages(
    source_name: object, report_message: MessageHandler
) -> Iterator[MessageHandler]:
    """Yield a handler that passes messages on, but sums RemovalMessages into one on exit.

    UnreadMarkupWarnings beyond the first few are only counted.
    """
    word_counts: Counter[str] = Counter()
    text_counts: Counter[str] = Counter()
    last_message = ""
    message_count = 0
    markup_row_count = 0

    def handle_message(message: str) -> None:
        nonlocal last_message, message_count, markup_row_count
        if isinstance(message, UnreadMarkupWarning):
            markup_row_count += 1
            if markup_row_count > _MAX_MARKUP_WARNINGS:
                return
        if not isinstance(message, RemovalMessage):
            report_message(message)
            return
        word_counts.update(message.word_counts)
        text_counts.update(message.word_counts.keys())
        last_message = message
        message_count += 1

    yield handle_message
    if markup_row_count > _MAX_MARKUP_WARNINGS:
        summary = f"{source_name}: in all, {markup_row_count:,} rows are markup, and were not read."
        report_message(WarningMessage(summary))
    if message_count == 1:
        report_message(str(last_message))
    elif message_count:
        totals = [
            f"{kind} from {text_counts[kind]:,} texts ({count:,} words)"
            for kind, count in word_counts.most_common()
        ]
        report_message(f"{source_name}: left out {', '.join(totals)}.")
