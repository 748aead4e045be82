"""The texts that get a verdict: whole documents, their sections, or groups of a table's rows."""

import bisect
import itertools
import os
import pickle
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data.corpus.shared_passages import SharedPassage, ShingleIndex, filter_shared_lines
from iliad_cls.data.inputs import Document
from iliad_cls.data.readers import formats, rows, sections
from iliad_cls.data.readers.sections import Section
from iliad_cls.data.text import passages
from iliad_cls.data.text.characters import TokenizerRules
from iliad_cls.data.text.passages import NumberedLine, Passage
from iliad_cls.data.text.tokenizer import chunk_by_characters
from iliad_cls.inference.records import Location

_OPENING_WORD_COUNT = 8
_MAX_OPENING_CHARACTERS = 60  # for scripts without spaces
_MAX_OPENING_LINE_COUNT = 200  # searched for the first words after a heading
_CHUNK_CHARACTERS = 100_000
_MAX_SPOOL_MEMORY_BYTES = 32_000_000  # More text than this waits in a temporary file.


@dataclass(eq=False)
class QuestionedText:
    """A stream of lines that gets one verdict.

    Attributes:
        location: The fields that begin each of its results.
        lines: Can be consumed once.
        document: Where `lines` are read from, unless they have been read already.
        sections: Those that start in `lines`. Grows as they are consumed.
        has_row_lines: Whether each line is a row of a table, and so is scored by itself.
        shared_passages: Those removed from `lines`. Complete after the last line.
    """

    location: Location
    lines: Iterable[NumberedLine]
    document: Document | None = None
    sections: Sequence[Section] = ()
    has_row_lines: bool = False
    shared_passages: list[SharedPassage] = field(default_factory=list)

    @classmethod
    def from_document(cls, document: Document) -> "QuestionedText":
        """Return all of `document`."""
        lines = document.lines if _is_single_line(document.lines) else document.iterate_lines()
        return cls(cast(Location, document.origin), lines, document, document.sections)

    @property
    def has_failed(self) -> bool:
        """Whether reading stopped at an error, so that there must be no result."""
        return self.document is not None and self.document.has_failed

    def iterate_passages(self, word_count: int, rules: TokenizerRules) -> Iterator[Passage]:
        """Return passages of about `word_count` words. Only a longer row is ever divided."""
        stream = passages.stream_passages(self.lines, word_count, rules)
        return _align_to_line_ends(stream) if self.has_row_lines else stream


def _is_single_line(lines: Iterable[NumberedLine]) -> bool:
    return isinstance(lines, list) and len(lines) == 1


def _align_to_line_ends(stream: Iterator[Passage]) -> Iterator[Passage]:
    """Move the incomplete last line of each passage to the start of the next."""
    previous = next(stream, None)
    if previous is None:
        return
    for passage in stream:
        head, _, tail = previous.text.rpartition("\n")
        if head and previous.last_line == passage.first_line:
            yield Passage(head, previous.first_line, previous.last_line - 1)
            previous = passage._replace(text=f"{tail} {passage.text}")
        else:
            yield previous
            previous = passage
    yield previous


def format_opening(text: str) -> str:
    """Return the first words of `text` on one line, by which a reader can find it."""
    words = text.split(maxsplit=_OPENING_WORD_COUNT)[:_OPENING_WORD_COUNT]
    return " ".join(words)[:_MAX_OPENING_CHARACTERS].rstrip()


def _replay_lines(spool: IO[bytes], chunk_count: int) -> Iterator[NumberedLine]:
    spool.seek(0)
    for _ in range(chunk_count):
        yield from pickle.load(spool)


def _iterate_sections(
    document: Document, lines: Iterator[NumberedLine], *, level: int, last_line: int
) -> Iterator[QuestionedText]:
    """Divide `lines`, which are all those of `document`, among its sections at depth `level`."""
    selected_sections = sections.select_sections(document.sections, level)
    ends = [section.first_line - 1 for section in selected_sections] + [last_line]
    end_by_section = dict(zip([None, *selected_sections], ends, strict=True))
    lines_by_section = itertools.groupby(
        lines, key=lambda line: sections.find_section(selected_sections, line[0])
    )
    for section, section_lines in lines_by_section:
        head = list(itertools.islice(section_lines, _MAX_OPENING_LINE_COUNT))
        body = "".join(line for _, line in head if not sections.is_heading_line(line))
        is_blank_front_matter = len(head) < _MAX_OPENING_LINE_COUNT and not body.strip()
        if section is None and selected_sections and is_blank_front_matter:
            continue
        location: Location = {
            **cast(Location, document.origin),
            "section": section.name if section else None,
            "opening": format_opening(body),
            "first_line": head[0][0],
            "last_line": end_by_section[section],
        }
        remaining_lines = itertools.chain(head, section_lines)  # noqa: B031 (one pass in all)
        yield QuestionedText(location, remaining_lines, sections=document.sections)


def split_sections(document: Document, level: int) -> Iterator[QuestionedText]:
    """Yield each section of `document` at depth `level`, and any text before the first.

    Which headings have that depth is known only after the last line, so the lines are spooled.
    Each text must be consumed before the next is requested.
    """
    with tempfile.SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES) as spool:
        chunk_count = 0
        last_line = 1
        for chunk in chunk_by_characters(document.iterate_lines(), _CHUNK_CHARACTERS):
            pickle.dump(chunk, spool)
            chunk_count += 1
            last_line = chunk[-1][0]
        if document.has_failed:
            return
        lines = _replay_lines(spool, chunk_count) if chunk_count else iter([(1, "")])
        yield from _iterate_sections(document, lines, level=level, last_line=last_line)


def _find_mail_directory(source: object) -> str | None:
    """Return the directory or maildir of `source`, if it is the path of one mail message."""
    # `Path.is_file` raises for a caller's label that is too long to be a path.
    if not (isinstance(source, str) and os.path.isfile(source)):  # noqa: PTH113
        return None
    if formats.detect_format(Path(source)) is not formats.EML:
        return None
    directory = Path(source).parent
    return str(directory.parent if directory.name in ("cur", "new") else directory)


def _split_tables(documents: Iterable[Document]) -> Iterator[tuple[str, Iterator[Document]]]:
    """Yield the source and the rows of each table. A directory of mail files is one table."""
    table_key = (0, "")

    def get_table_key(document: Document) -> tuple[int, str]:
        nonlocal table_key
        source = document.origin["source"]
        if "row" not in document.origin:
            raise UserError(
                f"Cannot group the rows of {source}: it is not a table. "
                "Give a table, or leave out --group-by."
            )
        if document.origin["row"] == 1:
            mail_directory = _find_mail_directory(source)
            table_key = (0, mail_directory) if mail_directory else (table_key[0] + 1, source)
        return table_key

    for (_, source), table_rows in itertools.groupby(documents, get_table_key):
        yield source, table_rows


def _replay_rows(spool: IO[bytes], offsets: Iterable[int]) -> Iterator[NumberedLine]:
    for line_number, offset in enumerate(offsets, start=1):
        spool.seek(offset)
        yield line_number, spool.readline().decode(errors="surrogatepass")


def _group_table_rows(
    source: str, table_rows: Iterable[Document], column: str | None
) -> Iterator[QuestionedText]:
    """Yield the groups of one table, in the order of their first rows."""
    # The key is a value of `column`, or the index of a row that has none.
    offsets_by_key: dict[str | int, array[int]] = {}
    locations: dict[str | int, Location] = {}
    column_names: dict[str, None] = {}  # an ordered set
    with tempfile.SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES) as spool:
        for index, document in enumerate(table_rows):
            text = "".join(line for _, line in document.lines).strip().replace("\n", " ")
            if document.has_failed:
                continue
            cells = document.origin["input"]
            column_names.update(dict.fromkeys(cells))
            value = rows.get_cell_text(cells, column) if column else ""
            key = value if value or not column else index
            if key not in locations:
                offsets_by_key[key] = array("q")
                locations[key] = {"source": source, "group": value or None}
                if key == index:
                    locations[key]["source"] = document.origin["source"]
                    locations[key]["row"] = document.origin["row"]
            offsets_by_key[key].append(spool.tell())
            spool.write(f"{text}\n".encode(errors="surrogatepass"))
        has_values = any(isinstance(key, str) for key in locations)
        if locations and not has_values:
            raise UserError(
                f"Invalid --group-by {column!r}: no row of {source} has a value in such a column. "
                f"Its columns are {format_truncated_list(list(column_names))}."
            )
        for key, offsets in offsets_by_key.items():
            location: Location = {**locations[key], "row_count": len(offsets)}
            yield QuestionedText(location, _replay_rows(spool, offsets), has_row_lines=True)


def group_rows(documents: Iterable[Document], column: str | None) -> Iterator[QuestionedText]:
    """Yield a text for each value of `column` in each table, with one line for each row.

    A row without a value is a group by itself. If `column` is None, each table is one group.
    Each text must be consumed before the next is requested.

    Raises:
        UserError: If one of `documents` is not a row, or if a table lacks `column`.
    """
    for source, table_rows in _split_tables(documents):
        yield from _group_table_rows(source, table_rows, column)


def _filter_text(text: QuestionedText, index: ShingleIndex) -> None:
    text.lines = filter_shared_lines(text.lines, index, text.shared_passages)


def exclude_shared_passages(
    texts: Iterable[QuestionedText], index: ShingleIndex
) -> Iterator[QuestionedText]:
    """Yield `texts` without the passages that `index` holds, which each of them records."""
    for is_short, run in itertools.groupby(texts, lambda text: _is_single_line(text.lines)):
        if not is_short:
            for text in run:
                _filter_text(text, index)
                yield text
            continue
        # One search of many short rows is far faster than one for each, and nearly all are clean.
        items = ((text, next(iter(text.lines))[1]) for text in run)
        for chunk in chunk_by_characters(items, _CHUNK_CHARACTERS):
            spans = index.find_spans("\n".join(line for _, line in chunk))
            line_ends = list(itertools.accumulate(len(line) + 1 for _, line in chunk))
            for span in spans:
                first, last = (bisect.bisect_left(line_ends, offset) for offset in span)
                for text, _ in chunk[first : last + 1]:
                    if _is_single_line(text.lines):
                        _filter_text(text, index)
            yield from (text for text, _ in chunk)
