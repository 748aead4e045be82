"""Accounting for the text that a reader leaves out of a file."""

from collections import Counter

import regex

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.data.readers.messages import MessageHandler, WarningMessage

# Reasons that several formats share. Each completes "120 in ...".
CODE = "code"
COMMENTS = "comments"
CONTENTS = "tables of contents and indexes"
DELETIONS = "deletions"
FIGURES = "figures and captions"
FORMULAS = "formulas"
FRONT_MATTER = "front and back matter"
HEADERS = "page headers and footers"
HIDDEN = "hidden text"
METADATA = "metadata"
NOTES = "notes"
NUMBERING = "line, page and list numbers"
RUBY = "ruby annotations"
SPEAKERS = "speakers' names"
TIMINGS = "cue numbers, timings and styles"
# Content that is not text at all, such as a script or an image, is neither counted nor reported.
NOT_TEXT = "not text"

_UNSPACED_CHARACTER = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
_MAX_LISTED_ITEMS = 8


def count_words(text: str) -> int:
    """Count runs of non-space characters. In a script without spaces, count characters."""
    if not text.isascii():
        text = _UNSPACED_CHARACTER.sub(" x ", text)
    return len(text.split())


class OmissionLog:
    """Word counts of what was read from one file, and of what was left out for each reason."""

    def __init__(self) -> None:
        self.read_word_count = 0
        self.omitted_word_counts: Counter[str] = Counter()
        self.unreadable_items: dict[str, None] = {}  # an ordered set

    def add_omitted_text(self, reason: str, text: str) -> None:
        """Count `text` as left out on purpose."""
        if reason != NOT_TEXT:
            self.omitted_word_counts[reason] += count_words(text)

    def add_unreadable_item(self, description: str) -> None:
        """Record content that may be the author's text, but that the reader cannot extract."""
        self.unreadable_items[description] = None

    def merge_log(self, other: "OmissionLog") -> None:
        """Add the counts of `other`, which covers another part of the same file."""
        self.read_word_count += other.read_word_count
        self.omitted_word_counts += other.omitted_word_counts
        self.unreadable_items |= other.unreadable_items

    def report_counts(self, source_name: object, report_message: MessageHandler) -> None:
        """Report the counts, as a warning if most of the words were left out."""
        omitted_count = self.omitted_word_counts.total()
        if omitted_count:
            total_count = omitted_count + self.read_word_count
            details = [
                f"{word_count:,} in {reason}"
                for reason, word_count in self.omitted_word_counts.most_common()
                if word_count
            ]
            message = (
                f"{source_name}: left out {omitted_count:,} of {total_count:,} words: "
                f"{'; '.join(details)}."
            )
            # In a short file these often outnumber the text, and are never the author's words.
            expected_count = self.omitted_word_counts[METADATA] + self.omitted_word_counts[TIMINGS]
            is_majority = omitted_count - expected_count > self.read_word_count
            report_message(WarningMessage(message) if is_majority else message)
        if self.unreadable_items:
            items = format_truncated_list(list(self.unreadable_items), _MAX_LISTED_ITEMS)
            message = (
                f"{source_name}: could not read {items}. If that is the author's text, open the "
                "file in the program that made it, and save it as plain text."
            )
            report_message(WarningMessage(message))
