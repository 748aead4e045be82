"""Removal of Project Gutenberg's header, credits and licence from around a work."""

import itertools
import re
from collections.abc import Iterable, Iterator

from iliad_cls.data.readers.line_blocks import LineBlock
from iliad_cls.data.readers.messages import MessageHandler

_BLOCK_LINES = 700  # A header must fit, and in old e-texts it includes the whole licence.
_OPENING_LINES = 12  # non-blank lines in which a header must identify itself
_MAX_MARKER_LINES = 4
_MAX_CREDIT_LINES = 10
_MIN_WRAPPED_LINE_LENGTH = 56
_NAME = r"(?:THE |THIS )?(?:COPYRIGHTED )?PROJECT GUTENBERG"
_START = re.compile(rf"\s*\*+\s*START OF {_NAME}", re.I)
_END = re.compile(
    rf"\s*\*+\s*END OF {_NAME}|\s*END OF {_NAME}(?:'s|’s|.{{0,6}}\bE-?(?:book|text)|\W*$)"
    r"|\s*\*+\s*START\W+THE SMALL PRINT",
    re.I,
)
_START_OR_END = re.compile(f"{_START.pattern}|{_END.pattern}", re.I)
_MARKER_HINT = re.compile(r"\s*+(?:\*|[Ee][Nn][Dd] )")  # a fast necessary condition for those
_SMALL_PRINT_END = re.compile(r"\s*\*+\s*END\W+THE SMALL PRINT", re.I)
_BOILERPLATE = re.compile(
    r"gutenberg|\be-?(?:text|book)\b|proof-?read|pgdp|https?://|www\.|\w@\w+\.|internet archive"
    r"|html version|images generously|copyright laws",
    re.I,
)
_CREDIT_VERB = (
    "(?:produced|prepared|transcribed|scanned|typed|digiti[sz]ed|created|proof(?:rea|e)d)"
)
_CREDIT = re.compile(
    r"\W*(?:(?i:credits:)"
    rf"|(?i:(?:this )?(?:e-?text|e-?book|file|text) (?:was )?{_CREDIT_VERB} (?:by|from|for|at))"
    rf"|(?i:{_CREDIT_VERB}(?: and {_CREDIT_VERB})? (?:by|from|at)) "
    r"(?:[A-Z]|an anonymous|the (?:\d{4}|[A-Z])|images)"
    r"|(?i:(?:the |a )?project gutenberg(?:'s)? e-?(?:text|book)))"
)


def _skip_start_marker(lines: list[str], marker_index: int) -> int:
    """Return the index after a START marker, which may wrap and then ends with asterisks."""
    for index in range(marker_index, min(marker_index + _MAX_MARKER_LINES, len(lines))):
        if not lines[index].strip():
            break
        if lines[index].rstrip().endswith("*"):
            return index + 1
    return marker_index + 1


def _is_paragraph_line(line: str) -> bool:
    return bool(line.strip()) and not _START_OR_END.match(line)


def _count_credit_lines(paragraph: list[str]) -> int:
    """Return how many lines of a paragraph that begins as a credit belong to the credit."""
    # The work may follow without a blank line, so further lines must look like boilerplate.
    line_count = 1
    for line_number, line in enumerate(paragraph, 1):
        if _BOILERPLATE.search(line):
            line_count = line_number
    last_line = paragraph[line_count - 1]
    ends_sentence = last_line.rstrip().endswith((".", ")"))
    is_wrapped = not ends_sentence and len(last_line) >= _MIN_WRAPPED_LINE_LENGTH
    if is_wrapped and len(paragraph) == line_count + 1:
        return line_count + 1
    return line_count


def _skip_credits(lines: list[str], start_index: int) -> int:
    """Return the index after the credits, such as "Produced by", that follow `start_index`."""
    end_index = start_index
    index = start_index
    while index < len(lines):
        if not lines[index].strip():
            index += 1
            continue
        if not _CREDIT.match(lines[index]):
            break
        following_lines = lines[index + 1 : index + _MAX_CREDIT_LINES]
        paragraph = [lines[index], *itertools.takewhile(_is_paragraph_line, following_lines)]
        index += _count_credit_lines(paragraph)
        end_index = index
    return end_index


def _count_header_lines(lines: list[str]) -> int:
    """Return the header's length. Lines above a marker are a header only if they begin as one."""
    opening_lines: list[str] = []
    header_end = 0
    for index, line in enumerate(lines):
        # Every marker has an asterisk; testing for it first avoids most searches.
        is_header = "*" in line and any(map(_BOILERPLATE.search, opening_lines))
        if _START.match(line):
            if is_header or len(opening_lines) < _OPENING_LINES:
                header_end = _skip_start_marker(lines, index)
            break
        if _END.match(line) and "small print" not in line.lower():
            break
        # An old e-text has its small print above the work, unless nothing follows it.
        if is_header and _SMALL_PRINT_END.match(line) and any(map(str.strip, lines[index + 2 :])):
            header_end = index + 1
        if line.strip() and len(opening_lines) < _OPENING_LINES:
            opening_lines.append(line)
    return _skip_credits(lines, header_end) if header_end else 0


def _find_match(pattern: re.Pattern[str], lines: list[str]) -> int:
    """Return the index of the first line that `pattern` matches, or else `len(lines)`."""
    # `compress` and `map` keep the loop that sees every line of a corpus out of Python.
    hinted_indices = itertools.compress(itertools.count(), map(_MARKER_HINT.match, lines))
    return next((index for index in hinted_indices if pattern.match(lines[index])), len(lines))


def strip_boilerplate(
    lines: Iterable[str], source_name: str, report_message: MessageHandler
) -> Iterator[LineBlock]:
    """Yield the lines of the work, or of each of several joined books, in non-empty blocks."""
    remaining_lines = iter(lines)
    block = LineBlock(1, [])
    may_have_header = True
    is_in_licence = False
    removed_word_count = 0
    while True:
        block.lines.extend(itertools.islice(remaining_lines, _BLOCK_LINES - len(block.lines)))
        if not block.lines:
            break
        if may_have_header:
            may_have_header = False
            has_marker = "*" in "".join(block.lines) and any(map(_MARKER_HINT.match, block.lines))
            removed, block = block.split_at(_count_header_lines(block.lines) if has_marker else 0)
        elif is_in_licence:  # It extends to the START marker of the next book, if there is one.
            removed, block = block.split_at(_find_match(_START, block.lines))
            may_have_header = bool(block.lines)
            is_in_licence = not block.lines
        else:
            work, block = block.split_at(_find_match(_START_OR_END, block.lines))
            is_in_licence = bool(block.lines)
            if work.lines:
                yield work
            continue
        removed_word_count += len("".join(removed.lines).split())
    if removed_word_count:
        report_message(
            f"{source_name}: removed Project Gutenberg's header and licence "
            f"({removed_word_count:,} words)."
        )
