"""Named texts for `explore` and `verify`, from files, directories, tables or memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data import inputs
from iliad_cls.data.corpus import author_labels, author_names, files
from iliad_cls.data.readers import directories, formats, removals, rows
from iliad_cls.data.readers.cells import CellReader
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.text.passages import NumberedLine


class NamedText(NamedTuple):
    """A whole text, with its display name and author label."""

    name: str
    author: str  # empty if there is no label
    text: str
    path: Path | None = None


def check_text_count(count: int, plural_noun: str = "texts") -> None:
    """Raise UserError if `count` exceeds `limits.MAX_COMPARED_TEXTS`."""
    if count > limits.MAX_COMPARED_TEXTS:
        raise UserError(
            f"There are more {plural_noun} than the limit of {limits.MAX_COMPARED_TEXTS:,}. "
            "Choose fewer, or join each author's."
        )


def _drop_non_person_labels(
    texts: list[NamedText], report_message: MessageHandler
) -> list[NamedText]:
    """Return `texts`, with no author for those whose label is not one person."""
    authors = {text.author for text in texts}
    non_person_labels = author_labels.find_non_person_labels(authors)
    placeholders = set(filter(author_labels.is_unknown_author_label, authors))
    if non_person_labels - placeholders:
        label_list = format_truncated_list(sorted(non_person_labels - placeholders))
        report_message(f"These labels are not one person, and give no author: {label_list}.")
    return [
        text._replace(author="") if text.author in non_person_labels else text for text in texts
    ]


def _get_work_name(row: rows.Row, row_number: int) -> str:
    """Return the name that the rows of one text share. A sender's messages are one text."""
    if isinstance(row, rows.MessageRow):
        return ""
    default_name = row.name if isinstance(row, rows.FileRow) else f"row {row_number}"
    return rows.get_cell_text(row, "work") or default_name


def _group_rows_by_work(
    table: Iterable[rows.Row],
    encoding: str,
    report_message: MessageHandler,
    path: Path | None = None,
) -> list[NamedText]:
    """Join the rows of each (author, work) into one text. A row without a work is its own text."""
    source_name = path or "The table"
    row_texts_by_work: dict[tuple[str, str], list[str]] = {}
    canonicalize_name = author_names.NameCanonicalizer()
    character_count = 0
    with removals.merge_removal_messages(source_name, report_message) as report_row_message:
        reader = CellReader(report_row_message, encoding=encoding)
        for row_number, row in enumerate(table, 1):
            text = reader.read_row_text(row, f"{source_name}, row {row_number}")
            if not text and rows.get_cell_text(row, "text"):  # All of it is another person's.
                continue
            author = canonicalize_name(rows.get_cell_text(row, "author"))
            row_texts_by_work.setdefault((author, _get_work_name(row, row_number)), []).append(text)
            check_text_count(len(row_texts_by_work))
            character_count += len(text)
            if character_count > limits.MAX_CORPUS_BYTES:
                raise files.build_corpus_size_error(source_name)
    return [
        NamedText(f"{author} {work}".strip(), author, text="\n".join(row_texts), path=path)
        for (author, work), row_texts in row_texts_by_work.items()
    ]


def _find_label_paths(
    paths: Sequence[Any], report_message: MessageHandler
) -> dict[Path, PurePosixPath]:
    """Map each file in or below `paths` to the part of its path that may name its author."""
    label_path_by_file: dict[Path, PurePosixPath] = {}
    input_paths = [inputs.require_path(path) for path in paths]
    for input_path in input_paths:
        if input_path.is_dir():
            suffixes = formats.DOCUMENT_SUFFIXES + formats.MBOX.suffixes
            file_paths = directories.find_files(input_path, suffixes, report_message)
            label_paths = [PurePosixPath(file.relative_to(input_path)) for file in file_paths]
            # Among several inputs, a directory whose file names give no authors names the author.
            if len(input_paths) > 1 and not all(author_names.infer_authors(label_paths)):
                directory_name = input_path.resolve().name
                label_paths = [
                    label_path if len(label_path.parts) > 1 else directory_name / label_path
                    for label_path in label_paths
                ]
            label_path_by_file.update(zip(file_paths, label_paths, strict=True))
        else:
            label_path_by_file[input_path] = PurePosixPath(input_path.name)
        check_text_count(len(label_path_by_file))
    return label_path_by_file


def _build_display_name(
    file: Path, label_path: PurePosixPath, author: str, stem_counts: Counter[str]
) -> str:
    """Return `author/stem` in an author's directory, else a unique stem, else the whole path."""
    stem = label_path.stem
    if len(label_path.parts) > 1 and not stem.startswith(author):
        return f"{author}/{stem}"
    return stem if stem_counts[stem] == 1 else str(file)


def read_files(
    paths: Sequence[Any], encoding: str, report_message: MessageHandler
) -> list[NamedText]:
    """Read files and directories: first each work of the tables, then each document."""
    label_path_by_file = _find_label_paths(paths, report_message)
    texts = []
    document_files = []
    for file in label_path_by_file:
        if formats.detect_format(file).is_table:
            table = formats.read_rows(file, ["text"], encoding, report_message)
            texts += _group_rows_by_work(table, encoding, report_message, path=file)
        else:
            document_files.append(file)

    label_paths = list(label_path_by_file.values())
    authors = author_names.infer_authors(label_paths)
    for message in author_names.find_ambiguous_names(label_paths, authors):
        report_message(message)
    author_by_file = dict(zip(label_path_by_file, authors, strict=True))
    stem_counts = Counter(label_path.stem for label_path in label_paths)
    canonicalize_name = author_names.NameCanonicalizer()

    def add_document(index: int, lines: Iterator[NumberedLine]) -> None:
        file = document_files[index]
        author = canonicalize_name(author_by_file[file])
        name = _build_display_name(file, label_path_by_file[file], author, stem_counts)
        text = NamedText(
            name=author_names.normalize_name(name),
            author=author,
            text="".join([line for _, line in lines]),
            path=file,
        )
        texts.append(text)

    source_name = format_truncated_list(paths)
    files.read_each_file(source_name, document_files, encoding, report_message, add_document)
    check_text_count(len(texts))
    return texts


def _make_names_unique(texts: list[NamedText]) -> list[NamedText]:
    """Append ` (2)`, ` (3)` and so on to repeated names, which index the result tables."""
    used_names: set[str] = set()
    renamed_texts = []
    for text in texts:
        name = text.name
        occurrence = 1
        while name in used_names:
            occurrence += 1
            name = f"{text.name} ({occurrence})"
        used_names.add(name)
        renamed_texts.append(text._replace(name=name))
    return renamed_texts


def _read_named_items(
    items: list[inputs.InputItem], encoding: str, report_message: MessageHandler
) -> list[NamedText]:
    """Return one text for each item. A name of the form `Author_Title` gives its author."""
    check_text_count(len(items))
    authors = author_names.infer_authors([PurePosixPath(f"{item.source}.txt") for item in items])
    texts = []
    for item, author in zip(items, authors, strict=True):
        content = item.content
        if isinstance(content, Path) and content.is_file():
            content = formats.read_text(content, encoding, report_message)
        elif isinstance(content, str):
            content = CellReader(report_message).strip_quoted_text(content, str(item.source))
        if not isinstance(content, str):
            raise UserError(f"{item.source} has no text. Give a string or a file's Path for it.")
        texts.append(NamedText(str(item.source), author, content))
    return texts


def read_texts(source: Any, encoding: str, report_message: MessageHandler) -> list[NamedText]:
    """Read the `texts` argument of `explore`: paths, texts, or a table, whose works are texts."""
    if isinstance(source, str):
        source = Path(source)
    items = inputs.resolve_path_strings(list(inputs.iterate_items(source, tuple_rows=True)))
    table_rows = [item.content for item in items if isinstance(item.content, dict)]
    if table_rows:
        texts = _group_rows_by_work(table_rows, encoding, report_message)
    elif all(isinstance(item.content, Path) and not item.has_name for item in items):
        texts = read_files([item.content for item in items], encoding, report_message)
    else:
        texts = _read_named_items(items, encoding, report_message)
    return _make_names_unique(_drop_non_person_labels(texts, report_message))
