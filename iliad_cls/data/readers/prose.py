"""Filters that apply to the lines of every document, whatever its format or source."""

import itertools
from collections.abc import Iterable, Iterator

from iliad_cls.data.readers import gutenberg, line_labels, unread_markup
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.text.passages import NumberedLine


def _filter_blocks(
    lines: Iterable[str], source_name: str, report_message: MessageHandler, legacy_rules: bool
) -> Iterator[Iterable[NumberedLine]]:
    label_filter = line_labels.LineLabelFilter()
    blocks = gutenberg.strip_boilerplate(lines, source_name, report_message)
    for block_index, block in enumerate(blocks):
        if block_index == 0:
            unread_markup.reject_markup("".join(block.lines), source_name)
        if not legacy_rules:
            label_filter.remove_labels(block.lines)
        yield enumerate(block.lines, block.first_line_number)
    if label_filter.removed_count:
        report_message(
            f"{source_name}: left out the citations or line numbers of "
            f"{label_filter.removed_count:,} lines."
        )


def extract_prose_lines(
    lines: Iterable[str],
    source_name: str,
    report_message: MessageHandler,
    *,
    legacy_rules: bool = False,
) -> Iterator[NumberedLine]:
    """Number `lines` from 1, and yield them without boilerplate, citations or line numbers.

    With `legacy_rules`, citations and line numbers stay, as they did when the models of storage
    formats 1 and 2 were trained.

    Raises:
        UnreadMarkupError: If the text is markup or annotation that has no reader.
    """
    blocks = _filter_blocks(lines, source_name, report_message, legacy_rules=legacy_rules)
    return itertools.chain.from_iterable(blocks)


def extract_cell_lines(
    lines: Iterable[str],
    source_name: str,
    report_message: MessageHandler,
    *,
    legacy_rules: bool = False,
) -> Iterator[NumberedLine]:
    """Like `extract_prose_lines`, but markup gives a warning and no lines, so other rows go on."""
    try:
        yield from extract_prose_lines(
            lines, source_name, report_message, legacy_rules=legacy_rules
        )
    except unread_markup.UnreadMarkupError as error:
        report_message(unread_markup.UnreadMarkupWarning(str(error)))
