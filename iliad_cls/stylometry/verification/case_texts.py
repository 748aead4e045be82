"""Reading the known and the questioned texts of a case, from files, tables or memory."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data import inputs
from iliad_cls.data.corpus import author_names, duplicates, files
from iliad_cls.data.readers import rows
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.stylometry.verification.reference import MAX_MESSAGE_CHARACTERS


class QuestionedText(NamedTuple):
    """A text that gets one result.

    Attributes:
        origin: The output fields that identify it: `source`, and any `group` and `row_count`.
        text: Its content. Rows are joined by line breaks.
    """

    origin: dict[str, Any]
    text: str


class _Entry(NamedTuple):
    """A document, or one row of a table."""

    source: Any
    text: str
    row: rows.Row | None
    row_number: int | None
    path: Path | None

    def get_cell(self, column: str) -> str:
        """Return the row's value in `column`, or "" if it has none or this is a document."""
        return rows.get_cell_text(self.row, column) if self.row else ""


def format_origin(origin: dict[str, Any]) -> str:
    """Return the name of a questioned text in messages, from its `origin` or its result."""
    source = str(origin["source"])
    return f"{source}, {origin['group']}" if origin.get("group") else source


class CaseReader:
    """Reads arguments that `inputs.iterate_items` accepts. A string is a text, not a path.

    Attributes:
        paths: For "known" and for "questioned", the files that were read.
    """

    def __init__(self, encoding: str, report_message: MessageHandler) -> None:
        self._encoding = encoding
        self._report_message = report_message
        self.paths: dict[str, list[Path]] = {"questioned": [], "known": []}

    def _iterate_documents(
        self, texts: Any, parameter: str
    ) -> Iterator[tuple[Any, inputs.Document, Path | None]]:
        """Yield the source, the document and any file of each document or row of `texts`."""
        reader = inputs.DocumentReader(self._encoding, None, self._report_message)
        for item in inputs.iterate_items(texts, parameter):
            if not isinstance(item.content, Path):
                [document] = inputs.iterate_documents([item.content or ""])
                yield item.source, document, None
                continue
            for path in reader.expand_path(item.content):
                self.paths[parameter].append(path)
                source = item.source if item.has_name and path == item.content else str(path)
                for document in reader.read_documents([path], []):
                    yield source, document, path
        reader.raise_errors()

    def _read_entries(self, texts: Any, parameter: str) -> list[_Entry]:
        entries = []
        character_count = 0
        for source, document, path in self._iterate_documents(texts, parameter):
            text = "".join([line for _, line in document.lines])
            character_count += len(text)
            if character_count > limits.MAX_CORPUS_BYTES:
                raise files.build_corpus_size_error(f"The {parameter} text")
            origin = document.origin
            entries.append(_Entry(source, text, origin.get("input"), origin.get("row"), path))
        return entries

    def read_known(self, texts: Any) -> list[str]:
        """Return the distinct works of the known author.

        A document is a work. So are the rows of a table that share a value of its `work` column.
        Without that column, short rows are one work together, and long rows one each.

        Raises:
            UserError: If the `author` column of a table names several people.
        """
        entries = self._read_entries(texts, "known")
        _check_single_author(entries)
        entry_by_hash: dict[int, _Entry] = {}
        text_hashes = duplicates.hash_texts(entry.text for entry in entries).tolist()
        for text_hash, entry in zip(text_hashes, entries, strict=True):
            entry_by_hash.setdefault(text_hash, entry)
        lengths = [len(entry.text) for entry in entry_by_hash.values()]
        has_messages = statistics.median(lengths or [0]) <= MAX_MESSAGE_CHARACTERS
        texts_by_work: dict[object, list[str]] = {}
        for text_hash, entry in entry_by_hash.items():
            work_key: object = text_hash
            if entry.row and (has_messages or entry.get_cell("work")):
                work_key = (entry.path, entry.get_cell("work"))
            texts_by_work.setdefault(work_key, []).append(entry.text)
        return _drop_copies(["\n".join(work_texts) for work_texts in texts_by_work.values()])

    def read_questioned(self, texts: Any, group_by: str | None = None) -> list[QuestionedText]:
        """Return one text for each document, row, or group of rows.

        Args:
            texts: The questioned texts.
            group_by: A column. The rows of one table that share its value are one text. Without
                it, the rows of a file that share an author and a work are.
        """
        entries = self._read_entries(texts, "questioned")
        if group_by is not None:
            _check_group_column(entries, group_by)
        entries_by_key: dict[object, list[_Entry]] = {}
        for index, entry in enumerate(entries):
            key: object = index  # A row without a value in the column is judged alone.
            if group_by is not None:
                if entry.get_cell(group_by):
                    key = (entry.path, entry.get_cell(group_by))
            elif entry.path and entry.get_cell("work"):
                key = (entry.path, entry.get_cell("author"), entry.get_cell("work"))
            entries_by_key.setdefault(key, []).append(entry)
        return [_join_entries(members, group_by) for members in entries_by_key.values()]


def _join_entries(entries: list[_Entry], group_by: str | None) -> QuestionedText:
    """Return a document, or the rows of one group, as a questioned text."""
    first = entries[0]
    origin = {"source": first.source}
    if group_by is not None:
        origin["group"] = first.get_cell(group_by) or None
        origin["row_count"] = len(entries) if first.row else None
    if first.path and first.row and not origin.get("group"):
        work = first.get_cell("work") if group_by is None else ""
        name = f"{first.get_cell('author')} {work or f'row {first.row_number}'}"
        origin["source"] = f"{first.source}, {name.strip()}"
    # A message that was sent twice is evidence once.
    distinct_texts = dict.fromkeys(entry.text for entry in entries)
    return QuestionedText(origin, "\n".join(distinct_texts))


def _check_group_column(entries: list[_Entry], group_by: str) -> None:
    """Raise UserError unless there is a table, and each table has values in `group_by`."""
    table_entries = [entry for entry in entries if entry.row]
    if not table_entries:
        raise UserError(
            f"Cannot group by {group_by!r}: the questioned texts include no table. "
            "Give a table, or omit the option."
        )
    grouped_paths = {entry.path for entry in table_entries if entry.get_cell(group_by)}
    for entry in table_entries:
        if entry.path not in grouped_paths:
            raise UserError(
                f"{entry.path or 'The table'} has no values in a column {group_by!r}. "
                f"Group by one of its columns: {format_truncated_list(list(entry.row or ()))}."
            )


def _check_single_author(entries: list[_Entry]) -> None:
    """Raise UserError if a table has several authors, as the export of a whole chat has."""
    canonicalize_name = author_names.NameCanonicalizer()
    authors_by_path: dict[Path | None, set[str]] = {}
    for entry in entries:
        if entry.get_cell("author"):
            author = canonicalize_name(entry.get_cell("author"))
            authors_by_path.setdefault(entry.path, set()).add(author)
    for path, authors in authors_by_path.items():
        if len(authors) > 1:
            raise UserError(
                f"{path or 'The known table'} has {len(authors):,} authors: "
                f"{format_truncated_list(sorted(authors))}. The known texts must be by one "
                "person. Keep only that person's rows."
            )


def _drop_copies(works: list[str]) -> list[str]:
    """Return `works` without blank ones, and without each that is mostly part of a longer one."""
    copy_indices = set()
    if len(works) > 1:
        for first, second in duplicates.find_duplicate_works(works):
            copy_indices.add(first if len(works[first]) < len(works[second]) else second)
    return [work for index, work in enumerate(works) if index not in copy_indices and work.strip()]
