"""Building a corpus from the rows of tables, mailboxes and chats."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data.corpus import author_names, files
from iliad_cls.data.corpus.examples import Corpus, Example
from iliad_cls.data.readers import directories, eml, formats, mojibake, removals, rows
from iliad_cls.data.readers.cells import CellReader
from iliad_cls.data.readers.messages import MessageHandler, WarningMessage
from iliad_cls.data.text.characters import CURRENT_RULES, FORMAT_2_RULES, TokenizerRules
from iliad_cls.data.text.passages import split_passages

_TABLE_DIRECTORY_SUFFIXES = (*formats.TABLE_SUFFIXES, *formats.EML.suffixes, ".json")


def get_required_columns(config: DataConfig) -> list[str]:
    """Return the text and author columns of `config`, and its work column if it sets one."""
    columns = (config.text_column, config.author_column, config.work_column)
    return [column for column in columns if column]


def _label_rows(
    source: object,
    config: DataConfig,
    table_rows: Iterable[rows.Row],
    reader: CellReader,
    row_types: set[type],
) -> Iterator[Example]:
    """Yield an example for each row with an author and own text, adding its type to `row_types`."""
    canonicalize_author = author_names.NameCanonicalizer()
    canonicalize_work = author_names.NameCanonicalizer()
    incomplete_rows = []
    repaired_rows = []
    file_errors = []
    character_count = 0
    for row_number, row in enumerate(table_rows, start=1):
        cell_text = rows.get_cell_text(row, config.text_column)
        author = canonicalize_author(rows.get_cell_text(row, config.author_column))
        if not (author and (cell_text or isinstance(row, rows.FileRow))):
            incomplete_rows.append(row_number)
            continue
        if mojibake.repair_text(cell_text) != cell_text:
            repaired_rows.append(row_number)
        try:
            text = reader.read_row_text(row, f"{source}, row {row_number}")
        except UserError as error:
            file_errors.append(error)
            continue
        character_count += len(text)
        if character_count > limits.MAX_CORPUS_BYTES:
            raise files.build_corpus_size_error(source)
        work = rows.get_cell_text(row, config.work_column or "work")
        if isinstance(row, rows.FileRow):
            work = work or row.name
            if not text:
                incomplete_rows.append(row_number)
        if not text:
            continue
        if not isinstance(row, rows.MessageRow):  # Threads are many, and have one spelling each.
            work = canonicalize_work(work)
        row_types.add(type(row))
        yield Example(text, author, work=work, position=row_number)
    if file_errors:
        raise files.combine_read_errors(file_errors, config.encoding)
    if incomplete_rows:
        reader.report_message(
            f"{source}: skipped {len(incomplete_rows):,} rows without text or author: "
            f"{format_truncated_list(incomplete_rows)}."
        )
    if repaired_rows:
        row_list = format_truncated_list(repaired_rows)
        reader.report_message(
            WarningMessage(f"{source}: repaired rows that were encoded twice: {row_list}.")
        )


def _has_useful_threads(examples: list[Example], *, is_mail: bool) -> bool:
    """Return whether messages can be split by thread.

    One thread cannot be split. A chat without replies is better split into contiguous blocks.
    """
    thread_sizes = Counter(example.work for example in examples)
    return len(thread_sizes) > 1 and (is_mail or max(thread_sizes.values()) > 1)


def split_into_passages(
    table: Corpus, passage_tokens: int, rules: TokenizerRules = CURRENT_RULES
) -> Corpus:
    """Split every row of `table` into passages. A row without a work becomes its own work."""
    examples = [
        row._replace(text=passage.strip(), work=row.work or f"row {row.position}")
        for row in table.examples
        for passage in split_passages(row.text, passage_tokens, rules)
    ]
    return dataclasses.replace(table, examples=examples, has_works=True, has_passages=True)


def _is_long_text(text: str, passage_tokens: int) -> bool:
    """Return whether `text` has several passages. Cheap upper bounds rule out most texts."""
    min_word_count = 1.5 * passage_tokens - 1
    if len(text) <= 1.5 * passage_tokens:
        return False
    if text.isascii() and len(text.split()) + text.count("-") < min_word_count:
        return False
    return len(split_passages(text, passage_tokens)) > 1


def _has_long_rows(table: Corpus, passage_tokens: int) -> bool:
    """Return whether most of the text is in rows of several passages."""
    long_texts = (text for text in table.texts if _is_long_text(text, passage_tokens))
    return sum(map(len, long_texts)) > sum(map(len, table.texts)) / 2


def build_corpus_from_rows(
    source: object,
    config: DataConfig,
    table_rows: Iterable[rows.Row],
    notes: list[str],
    *,
    legacy_rules: bool = False,
) -> Corpus:
    """Label `table_rows` by the columns in `config`.

    Args:
        source: The table's name, for messages.
        config: The data settings.
        table_rows: The rows, in reading order.
        notes: Receives the messages, and becomes the corpus's `notes`.
        legacy_rules: As for `formats.read_document`.
    """
    row_types: set[type] = set()
    with removals.merge_removal_messages(source, notes.append) as report_message:
        reader = CellReader(report_message, config.text_column, config.encoding, legacy_rules)
        examples = list(_label_rows(source, config, table_rows, reader, row_types))
    are_messages = all(issubclass(row_type, rows.MessageRow) for row_type in row_types)
    has_threads = _has_useful_threads(examples, is_mail=rows.MailRow in row_types)
    if are_messages and not (config.work_column or has_threads):
        examples = [example._replace(work="") for example in examples]
    corpus = Corpus(
        examples,
        has_works=any(example.work for example in examples),
        has_class_names=rows.ClassLabelRow in row_types,
        notes=notes,
    )
    if rows.FileRow in row_types:
        notes.append(f"{source}: a column holds paths, so the files are read as documents.")
    elif _has_long_rows(corpus, config.passage_tokens):
        notes.append(
            "The table's rows are long, so each is treated as a work and split into passages."
        )
    else:
        return corpus
    rules = FORMAT_2_RULES if legacy_rules else CURRENT_RULES
    return split_into_passages(corpus, config.passage_tokens, rules)


def read_file_rows(
    directory: Path,
    format_by_path: Mapping[Path, formats.FileFormat],
    config: DataConfig,
    report_message: MessageHandler,
) -> Iterator[tuple[Path, rows.Row]]:
    """Yield the rows of mail files and tables below `directory`, each with its file.

    A JSON file without the required columns is reported and skipped, if another file has them.
    """
    columns = get_required_columns(config)
    mail_paths = [path for path in format_by_path if format_by_path[path] is formats.EML]
    table_paths = [path for path in format_by_path if format_by_path[path] is not formats.EML]
    size_errors = files.check_total_size(directory, table_paths)
    if size_errors:
        raise files.combine_read_errors(size_errors.values(), config.encoding)
    skipped_errors = {}
    for path in table_paths:
        file_format = format_by_path[path]
        try:
            for row in formats.read_rows(path, columns, config.encoding, report_message):
                if file_format is formats.MBOX:  # Threads are numbered within each mailbox.
                    row["work"] = f"{path.relative_to(directory)}, {row['work']}"
                yield path, row
        except rows.MissingColumnsError as error:
            if file_format is not formats.JSON:
                raise
            skipped_errors[path.relative_to(directory)] = error
    if len(skipped_errors) == len(format_by_path):
        raise files.combine_read_errors(skipped_errors.values(), config.encoding)
    if skipped_errors:
        file_names = format_truncated_list(list(skipped_errors), files.MAX_LISTED_FILES)
        report_message(f"{directory}: skipped JSON without {' and '.join(columns)}: {file_names}.")
    if mail_paths:
        yield from eml.read_directory_rows(
            directory, mail_paths, columns, encoding=config.encoding, report_message=report_message
        )


def read_table(path: Path, config: DataConfig, *, legacy_rules: bool = False) -> Corpus:
    """Read a table file, or a directory of mail files or tables, as one table."""
    notes: list[str] = []
    table_rows: Iterable[rows.Row]
    if path.is_dir():
        try:
            paths = directories.find_files(path, _TABLE_DIRECTORY_SUFFIXES, notes.append)
        except UserError:
            raise UserError(
                f"{path} is a directory without tables or mail. Name a table, or use data=lines "
                "or data=documents."
            ) from None
        format_by_path = dict(zip(paths, map(formats.detect_format, paths), strict=True))
        table_rows = (row for _, row in read_file_rows(path, format_by_path, config, notes.append))
    else:
        for error in files.check_total_size(path, [path]).values():
            raise error
        columns = get_required_columns(config)
        table_rows = formats.read_rows(path, columns, config.encoding, notes.append)
    return build_corpus_from_rows(path, config, table_rows, notes, legacy_rules=legacy_rules)
