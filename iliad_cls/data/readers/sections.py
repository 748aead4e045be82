"""Sections of a document: acts, scenes and chapters."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from iliad_cls.data.readers import headings
from iliad_cls.data.readers.headings import Heading, HeadingLevel
from iliad_cls.data.text.passages import NumberedLine

_MAX_HEADING_LINES = 4  # of an act's heading, with the blank lines below it
_MAX_TITLE_LENGTH = 40  # Wrapped prose has longer lines.
_MAX_HELD_LINES = 10_000  # bounds the lookahead over blank lines


class Section(NamedTuple):
    """An act, scene or chapter. It ends where the next of the same or a lower level begins."""

    level: int  # 1 is outermost
    name: str  # a number such as `2.3`, or the heading
    first_line: int


class SectionStart(NamedTuple):
    """A section as a format's markup declares it."""

    level: int
    name: str  # empty until the heading has been read
    default_name: str = ""  # used if there is no heading
    is_heading_only: bool = False  # The markup has a heading, and no element for the section.

    @classmethod
    def for_division(cls, level: int, division_type: str, number: str, act_number: str) -> Self:
        """Return the start of a TEI division. `act_number` is that of its parent, or empty."""
        if division_type not in ("act", "scene"):
            is_unnumbered = division_type in ("prologue", "epilogue")
            default_name = division_type if is_unnumbered else f"{division_type} {number}".strip()
            return cls(level, "", default_name)
        number = number.rstrip(".").rpartition(".")[2]  # A scene's may include the act's.
        number = str(headings.parse_number(number) or number)
        return cls(level, f"{act_number}.{number}" if act_number else number)


class SectionLine(str):
    """A line of text at which sections start, outermost first, or which is part of a heading."""

    starts: Sequence[SectionStart] = ()
    is_heading: bool = False

    @classmethod
    def from_text(cls, text: str, starts: Sequence[SectionStart], *, is_heading: bool) -> Self:
        """Return `text` with the given attributes."""
        line = cls(text)
        line.starts = starts
        line.is_heading = is_heading
        return line


def is_heading_line(line: str) -> bool:
    """Return whether `line` is a section's heading."""
    return isinstance(line, SectionLine) and line.is_heading


class _SectionNamer:
    """Converts starts and headings to Sections, naming acts and scenes `2` and `2.3`."""

    def __init__(self) -> None:
        self._act: Section | None = None

    def name_heading(self, heading: Heading, text: str, level: int, line_number: int) -> Section:
        """Return the section for `heading`, which is all or part of the line `text`."""
        if heading.is_act:
            self._act = Section(level, str(heading.number), line_number)
            return self._act
        if heading.level == HeadingLevel.SCENE and heading.number is not None:
            if not self._act:
                return Section(level, str(heading.number), line_number)
            name = f"{self._act.name}.{heading.number}"
            return Section(max(level, self._act.level + 1), name, line_number)
        return Section(level, " ".join(text.split()), line_number)

    def name_start(self, start: SectionStart, line_number: int) -> list[Section]:
        """Return the sections for `start`: two if its heading names both an act and a scene."""
        name = start.name or start.default_name
        parsed_headings = headings.parse_headings(name) or [Heading(start.level, None)]
        if not parsed_headings[0].is_act:
            del parsed_headings[1:]
        return [
            self.name_heading(heading, name, start.level, line_number)
            for heading in parsed_headings
        ]


class _TextHeading(NamedTuple):
    line_number: int
    headings: list[Heading]


def _drop_table_of_contents(run: list[_TextHeading]) -> list[_TextHeading]:
    """Of headings with no text between them, return the last ones, which nest in each other.

    Earlier ones are a table of contents, and so are the last if they continue its numbering.
    """
    start_index = len(run) - 1
    while (
        start_index and run[start_index - 1].headings[-1].level < run[start_index].headings[0].level
    ):
        start_index -= 1
    is_contents = start_index > 1 and run[start_index].headings[0].number not in (1, None)
    return [] if is_contents else run[start_index:]


def _find_text_headings(line: str, previous_line: str) -> list[Heading]:
    """Parse `line` as a heading, unless it seems to continue a wrapped sentence."""
    parsed_headings = headings.parse_headings(line)
    previous_text = previous_line.strip()
    if not parsed_headings or not previous_text:
        return parsed_headings
    if parsed_headings[0].level == HeadingLevel.NUMERAL:
        return []
    is_sentence_open = previous_text[-1].islower() or previous_text[-1] == ","
    words = line.split()
    is_below_title = len(words) == 2 and len(previous_text) <= _MAX_TITLE_LENGTH
    is_set_off = words[0].isupper() or is_below_title or headings.parse_headings(previous_text)
    return parsed_headings if is_set_off or not is_sentence_open else []


def _release_run(
    lines: list[NumberedLine],
    run: list[_TextHeading],
    namer: _SectionNamer,
    sections: list[Section],
) -> Iterator[NumberedLine]:
    """Yield and clear the held `lines`, appending the sections that the headings in `run` start."""
    headings_by_line = dict(_drop_table_of_contents(run))
    for line_number, line in lines:
        if line_number in headings_by_line:
            for heading in headings_by_line[line_number]:
                sections.append(namer.name_heading(heading, line, int(heading.level), line_number))
            line = SectionLine.from_text(line, (), is_heading=True)
        yield line_number, line
    lines.clear()
    run.clear()


def track_sections(
    lines: Iterable[NumberedLine], sections: list[Section]
) -> Iterator[NumberedLine]:
    """Yield `lines`, appending each section to `sections` before its first line is yielded.

    Headings are recognized by their text too, until the markup has declared two sections.
    """
    namer = _SectionNamer()
    declared_count = 0
    previous_line = ""
    run: list[_TextHeading] = []  # consecutive headings, which may be a table of contents
    held_lines: list[NumberedLine] = []  # their lines, and the blank lines between them
    for numbered_line in lines:
        line_number, line = numbered_line
        is_marked = isinstance(line, SectionLine)
        parsed_headings = None
        if declared_count < 2 and not is_marked and headings.HEADING_HINT.match(line):
            parsed_headings = _find_text_headings(line, previous_line)
        previous_line = "" if is_marked else line
        if parsed_headings:
            run.append(_TextHeading(line_number, parsed_headings))
        if run:
            if parsed_headings or (line.isspace() and len(held_lines) < _MAX_HELD_LINES):
                held_lines.append(numbered_line)
                continue
            yield from _release_run(held_lines, run, namer, sections)
        if isinstance(line, SectionLine):
            declared_count += len(line.starts)
            for start in line.starts:
                sections += namer.name_start(start, line_number)
        yield numbered_line
    if run:
        yield from _release_run(held_lines, run, namer, sections)


def select_sections(sections: Sequence[Section], level: int) -> list[Section]:
    """Return the sections that partition a document at depth `level`, one for each first line.

    Depth counts only the levels that occur, and not an outermost level that has a single
    section, such as a book's title above its chapters. The heading of an act joins its first
    scene, so that it is not a section by itself.
    """
    levels = [section.level for section in sections]
    used_levels = sorted(set(levels))
    while len(used_levels) > 1 and levels.count(used_levels[0]) == 1:
        del used_levels[0]
    selected_levels = used_levels[:level]
    selected_sections: list[Section] = []
    previous_first_line = 0
    for section in sections:
        if section.level not in selected_levels:
            continue
        is_child = bool(selected_sections) and selected_sections[-1].level < section.level
        line_gap = section.first_line - previous_first_line
        previous_first_line = section.first_line
        if selected_sections and (line_gap == 0 or (is_child and line_gap <= _MAX_HEADING_LINES)):
            selected_sections[-1] = section._replace(first_line=selected_sections[-1].first_line)
        else:
            selected_sections.append(section)
    return selected_sections


def find_section(sections: Sequence[Section], line_number: int) -> Section | None:
    """Return the innermost section that contains a line, or None if it precedes them all."""
    index = bisect.bisect_right(sections, line_number, key=lambda section: section.first_line)
    return sections[index - 1] if index else None
