"""Building a corpus from a directory, in which paths name the authors."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data.corpus import author_labels, author_names, files, table_corpus
from iliad_cls.data.corpus.examples import Corpus, label_lines
from iliad_cls.data.readers import directories, formats, rows
from iliad_cls.data.readers.messages import MessageHandler, WarningMessage
from iliad_cls.data.text import characters
from iliad_cls.data.text.passages import NumberedLine, stream_passages


class _LabelledFile(NamedTuple):
    relative_path: PurePosixPath
    author: str
    work: str


def _label_files(
    directory: Path, file_paths: list[Path], has_documents: bool, on_message: MessageHandler
) -> list[_LabelledFile]:
    """Give each of `file_paths` its author and work, skipping those without an author."""
    paths = [PurePosixPath(path.relative_to(directory)) for path in file_paths]
    if has_documents:
        label_paths = author_names.strip_split_directories(paths)
        authors = author_names.infer_authors(label_paths)
        has_unique_names = len(set(label_paths)) == len(paths)
        works = author_names.infer_works(label_paths if has_unique_names else paths)
        skip_reason = (
            "whose names give no author. Name them Author_Title.txt, or put them in a directory "
            "named for the author"
        )
    else:
        label_paths = paths
        authors = [path.stem if len(path.parts) == 1 else "" for path in paths]
        works = [author_names.normalize_name(path.name) for path in paths]
        skip_reason = "in subdirectories: data=documents reads those"
    for message in author_names.find_ambiguous_names(label_paths, authors):
        on_message(WarningMessage(message))
    split_names = {
        path.parts[0]
        for path, label_path in zip(paths, label_paths, strict=True)
        if path != label_path
    }
    if split_names:
        on_message(
            f"{directory}: {format_truncated_list(sorted(split_names))} are not authors, so their "
            "files are read as one corpus. To hold one out, name it as data.test_path and the "
            "other as data.path."
        )

    canonical_authors = map(author_names.NameCanonicalizer(), authors)
    labelled_files = list(map(_LabelledFile, paths, canonical_authors, works))
    unlabelled_paths = [file.relative_path for file in labelled_files if not file.author]
    if unlabelled_paths:
        file_names = format_truncated_list(unlabelled_paths, files.MAX_LISTED_FILES)
        on_message(f"{directory}: skipped {file_names}, {skip_reason}.")
    multipart_works = sorted({work for work in works if work.endswith("*")})
    if multipart_works:
        work_names = format_truncated_list(multipart_works)
        on_message(f"{directory}: numbered parts count as one work each: {work_names}.")
    return [file for file in labelled_files if file.author]


def _add_text_files(
    corpus: Corpus, directory: Path, paths: list[Path], config: DataConfig, *, legacy_rules: bool
) -> None:
    """Append to `corpus` the passages of each file if it `has_passages`, else the lines."""
    labelled_files = _label_files(directory, paths, corpus.has_passages, corpus.notes.append)
    authors = {file.author for file in labelled_files}
    placeholders = set(filter(author_labels.is_unknown_author_label, authors))
    if placeholders:  # They may be most of the files, so they are not even read.
        corpus.notes.insert(0, author_labels.format_unknown_label_note(directory, placeholders))
        labelled_files = [file for file in labelled_files if file.author not in placeholders]
    empty_paths = []

    def add_examples(file_index: int, lines: Iterable[NumberedLine]) -> None:
        file = labelled_files[file_index]
        if corpus.has_passages:
            rules = characters.FORMAT_2_RULES if legacy_rules else characters.CURRENT_RULES
            passages = stream_passages(lines, config.passage_tokens, rules)
            lines = enumerate((passage.text for passage in passages), start=1)
        examples = list(label_lines(lines, file.author, file.work))
        corpus.examples += examples
        if not examples:
            empty_paths.append(file.relative_path)

    files.read_each_file(
        source=directory,
        paths=[directory / file.relative_path for file in labelled_files],
        encoding=config.encoding,
        on_message=corpus.notes.append,
        on_file=add_examples,
        legacy_rules=legacy_rules,
    )
    if empty_paths:
        file_names = format_truncated_list(empty_paths, files.MAX_LISTED_FILES)
        corpus.notes.append(f"{directory}: skipped empty files: {file_names}.")


def _detect_row_format(path: Path) -> formats.FileFormat | None:
    """Return the format of `path` if it names its own authors, as mail, chats and teiCorpus do."""
    try:
        file_format = formats.detect_format(path)
    except UserError:  # It is raised again when the file is read as a document.
        return None
    return file_format if file_format.is_table or file_format.holds_messages else None


def _relabel_rows(directory: Path, file_rows: list[tuple[Path, rows.Row]]) -> None:
    """Label rows, in place, with their top-level directory, unless it has several authors."""
    row_lists = defaultdict(list)
    for path, row in file_rows:
        name, *remaining_parts = path.parts[len(directory.parts) :]
        if remaining_parts and not author_names.is_container_name(name):
            row_lists[name].append(row)
    name_by_author = {}
    for name, directory_rows in row_lists.items():
        authors = {row["author"] for row in directory_rows} - {"", None}
        if len(authors) <= 1:
            name_by_author.update(dict.fromkeys(authors, name))
            for row in directory_rows:
                row["author"] = name
    directory_names = set(row_lists)
    for _, row in file_rows:
        if row["author"] not in directory_names:
            row["author"] = name_by_author.get(row["author"], row["author"])


def _read_row_files(
    directory: Path,
    format_by_path: dict[Path, formats.FileFormat],
    config: DataConfig,
    notes: list[str],
    *,
    legacy_rules: bool,
) -> Corpus:
    """Read the files that name their own authors as one table."""
    config = dataclasses.replace(
        config, text_column="text", author_column="author", work_column=None
    )
    file_rows = []
    character_count = 0
    for path, row in table_corpus.read_file_rows(directory, format_by_path, config, notes.append):
        file_rows.append((path, row))
        character_count += len(row["text"])
        if character_count > limits.MAX_FILE_BYTES:
            raise files.build_corpus_size_error(directory)
    _relabel_rows(directory, file_rows)
    table_rows = (row for _, row in file_rows)
    return table_corpus.build_corpus_from_rows(
        directory, config, table_rows, notes, legacy_rules=legacy_rules
    )


def read_directory(directory: Path, config: DataConfig, *, legacy_rules: bool = False) -> Corpus:
    """Read one example per passage for `data=documents`, and otherwise one per line."""
    if not directory.is_dir():
        raise UserError(
            f"{directory} is not a directory. Name a directory, or use data=table for a table."
        )
    has_documents = config.name == "documents"
    corpus = Corpus([], has_works=has_documents, has_passages=has_documents)
    suffixes = formats.DOCUMENT_SUFFIXES + (formats.MBOX.suffixes if has_documents else ())
    text_paths = []
    row_formats = {}
    for path in directories.find_files(directory, suffixes, corpus.notes.append):
        row_format = _detect_row_format(path) if has_documents else None
        if row_format:
            row_formats[path] = row_format
        else:
            text_paths.append(path)
    _add_text_files(corpus, directory, text_paths, config, legacy_rules=legacy_rules)
    if not row_formats:
        return corpus
    table = _read_row_files(directory, row_formats, config, corpus.notes, legacy_rules=legacy_rules)
    if not corpus.examples:
        return table
    if not table.has_passages:
        table = table_corpus.split_into_passages(table, config.passage_tokens)
    corpus.examples += table.examples
    return corpus
