"""Blocks of consecutive lines, which let filters skip most lines without a loop in Python."""

from typing import NamedTuple


class LineBlock(NamedTuple):
    """Consecutive lines of a document."""

    first_line_number: int
    lines: list[str]

    def split_at(self, index: int) -> tuple["LineBlock", "LineBlock"]:
        """Return the lines before `index`, and the lines from `index` on."""
        before = LineBlock(self.first_line_number, self.lines[:index])
        after = LineBlock(self.first_line_number + index, self.lines[index:])
        return before, after
