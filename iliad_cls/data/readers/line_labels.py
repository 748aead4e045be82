"""Removal of citations and line numbers that an edition puts beside the lines of a text.

A label is removed only where it is systematic: a citation must begin nearly every line or
paragraph, and bare numbers must count.
"""

import itertools
import re

from iliad_cls.data.readers.sections import SectionLine

_CITATION = re.compile(
    r"""[ \t]*+(?:
        <[^<>\n]{1,60}\d[a-z]?>                                   # <hom. il. 1.1>
      | [\[(](?:[^\W\d][\w. ]{0,24})?\d+(?:[.:]\d+[a-z]?)+[\])]   # [1.2], (Gen. 1:1)
      | \d+\|\d+\|                                                # 1|1|
      | (?:(?:[1-4][ ]?)?(?:[^\W\d]{1,15}[._]?[ ]?){1,3})?\d+(?:[.:]\d+[a-z]?)+[.:]?(?=\s|$)
      | (?:[^\W\d]{1,15}[-_.]?)?\d[\w.:-]{0,30}\t                 # an identifier and a tab
    )[ \t]*""",
    re.X,
)
_LEADING_NUMBER = re.compile(r"[ \t]*+[\[(]?(\d{1,6})(?:[.:)\]|]?[ \t]+|[)\]]|(?=[^\W\d]{3}))")
_TRAILING_NUMBER = re.compile(r"(?<=[^\d\s])[ \t]*+[\[(]?(\d{1,6})[\])]?[ \t]*$")
_NUMBER_ENDINGS = tuple(digit + bracket for digit in "0123456789" for bracket in ("", "]", ")"))
_MARGIN_ENDINGS = ("0", "0]", "0)")  # Every other multiple of 5 ends so.
# Matches a line that has a digit where a label could be. It is much faster than those patterns.
_LABEL_HINT = re.compile(r"[^\d\n]{0,32}+\d")
# Each block is sampled at both ends, so that plain text costs a fraction of a match per line.
_SAMPLE_LINES = 40
_MIN_LABELLED_LINES = 8  # A shorter list may be the author's own.
_MIN_LABELLED_FRACTION = 0.8
_MIN_MARGIN_NUMBERS = 3
_MARGIN_STEPS = (5, 10)


def _find_paragraph_starts(lines: list[str]) -> list[int]:
    """Return the index of each non-blank line that is first, or follows a blank one."""
    pairs = enumerate(itertools.pairwise(["\n", *lines]))
    return [index for index, (previous, line) in pairs if previous.isspace() and line.strip()]


def _find_numbers(pattern: re.Pattern[str], lines: list[str]) -> list[tuple[int, re.Match[str]]]:
    """Return (line index, match) for each line that has a number where `pattern` expects one."""
    if pattern is _LEADING_NUMBER:
        matches = [pattern.match(line) for line in lines]
    else:
        matches = [
            pattern.search(line, max(len(line) - 100, 0))
            if line.rstrip().endswith(_NUMBER_ENDINGS)
            else None
            for line in lines
        ]
    return [(index, match) for index, match in enumerate(matches) if match]


def _begins_with_word(citation: str) -> bool:
    """Return whether `citation` begins with a word, and so resembles prose."""
    return citation.lstrip()[:1].isalpha()


def _find_citations(lines: list[str]) -> list[str]:
    """Return the citations of `lines` if nearly all have a distinct one, and otherwise none."""
    citations = [match[0] for match in map(_CITATION.match, lines) if match]
    min_count = max(_MIN_LABELLED_LINES, _MIN_LABELLED_FRACTION * len(lines))
    return citations if len(set(citations)) >= min_count else []


def _has_consecutive_numbers(lines: list[str]) -> bool:
    numbers = [int(match[1]) for _, match in _find_numbers(_LEADING_NUMBER, lines)]
    step_count = sum(later == earlier + 1 for earlier, later in itertools.pairwise(numbers))
    return step_count + 1 >= max(_MIN_LABELLED_LINES, _MIN_LABELLED_FRACTION * len(lines))


def _find_margin_step(pattern: re.Pattern[str], lines: list[str]) -> int | None:
    """Return N if the numbers at `pattern` rise by N about every N lines, as in verse."""
    numbers = [(index, int(match[1])) for index, match in _find_numbers(pattern, lines)]
    for step in _MARGIN_STEPS:
        step_count = sum(
            later - earlier == step and later % step == 0 and abs(later_index - index - step) <= 1
            for (index, earlier), (later_index, later) in itertools.pairwise(numbers)
        )
        if step_count + 1 >= _MIN_MARGIN_NUMBERS:
            return step
    return None


def _remove_match(line: str, match: re.Match[str]) -> str:
    text = line[: match.start()] + line[match.end() :]
    if isinstance(line, SectionLine):
        return SectionLine.from_text(text, line.starts, is_heading=line.is_heading)
    return text


class LineLabelFilter:
    """Removes the labels from one document's blocks of lines, once it has recognized them."""

    def __init__(self) -> None:
        self.removed_count = 0
        self._cites_lines = False
        self._cites_paragraphs = False
        self._cites_names = False  # as in `Gen 1:1`, which is like `It cost 3.50`
        self._steps: dict[re.Pattern[str], int] = {}  # for each position that has numbers
        self._last_numbers: dict[re.Pattern[str], int] = {}

    def _detect_leading_labels(self, sample: list[str]) -> None:
        lines = [line for line in sample if not line.isspace()]
        paragraph_starts = [sample[index] for index in _find_paragraph_starts(sample)]
        line_citations = _find_citations(lines)
        citations = line_citations or _find_citations(paragraph_starts)
        if citations:
            self._cites_lines = self._cites_lines or bool(line_citations)
            self._cites_paragraphs = True
            self._cites_names = self._cites_names or any(map(_begins_with_word, citations))
        elif _has_consecutive_numbers(lines) or _has_consecutive_numbers(paragraph_starts):
            self._steps[_LEADING_NUMBER] = 1
        else:
            self._detect_margin_numbers(_LEADING_NUMBER, sample)

    def _detect_margin_numbers(self, pattern: re.Pattern[str], sample: list[str]) -> None:
        step = _find_margin_step(pattern, [line for line in sample if not line.isspace()])
        if step:
            self._steps.setdefault(pattern, step)

    def _detect_labels(self, sample: list[str]) -> None:
        if len(list(filter(_LABEL_HINT.match, sample))) >= _MIN_MARGIN_NUMBERS:
            self._detect_leading_labels(sample)
        if any(line.rstrip().endswith(_MARGIN_ENDINGS) for line in sample):
            self._detect_margin_numbers(_TRAILING_NUMBER, sample)

    def _remove_citations(self, lines: list[str]) -> None:
        for index in range(len(lines)) if self._cites_lines else _find_paragraph_starts(lines):
            match = _CITATION.match(lines[index])
            if match and (self._cites_names or not _begins_with_word(match[0])):
                lines[index] = _remove_match(lines[index], match)
                self.removed_count += 1

    def _remove_numbers(self, lines: list[str], pattern: re.Pattern[str], step: int) -> None:
        """Remove each number that is in sequence with a near one, and so not a year or a sum."""
        matches = _find_numbers(pattern, lines)
        numbers = [int(match[1]) for _, match in matches]
        for rank, (line_index, match) in enumerate(matches):
            number = numbers[rank]
            increment = number - self._last_numbers.get(pattern, 0)
            continues_sequence = increment in (step, 2 * step, 3 * step)
            if continues_sequence or number + step in numbers[rank + 1 : rank + 3]:
                self._last_numbers[pattern] = number
                lines[line_index] = _remove_match(lines[line_index], match)
                self.removed_count += 1

    def remove_labels(self, lines: list[str]) -> None:
        """Remove the labels from the next block of `lines`, in place."""
        if len(lines) >= _MIN_LABELLED_LINES:
            self._detect_labels(lines[:_SAMPLE_LINES])
        if len(lines) > 2 * _SAMPLE_LINES:
            self._detect_labels(lines[-_SAMPLE_LINES:])
        if self._cites_paragraphs:
            self._remove_citations(lines)
        for pattern, step in self._steps.items():
            self._remove_numbers(lines, pattern, step)
