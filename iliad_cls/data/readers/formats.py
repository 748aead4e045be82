"""The registry of file formats, format detection, and dispatch to the readers.

A reader's module is imported only when a file needs it. It defines:

- for documents, `read_lines(path, encoding, report_message)`;
- for tables, `read_rows(path, required_columns, encoding, report_message)`;
- for a compressed format, also `get_unpacked_size(path, max_bytes)`.
"""

import importlib
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import webencodings

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import (
    compression,
    delimited,
    messages,
    path_columns,
    prose,
    quoted_text,
    whatsapp,
)
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.rows import MissingColumnsError, Row
from iliad_cls.data.text.passages import NumberedLine


class FileFormat(NamedTuple):
    """A format that is read."""

    module_name: str  # the reader, in this package
    suffixes: tuple[str, ...]
    is_table: bool = False
    signature: bytes | None = None  # pattern for the first bytes, whatever the suffix
    archive_member: str | None = None  # identifies a format that is a ZIP archive
    text_signature: str | None = None  # pattern for the first text, unless the suffix says more
    keeps_quotations: bool = False  # Published works and Markdown hold no replies to leave out.
    holds_messages: bool = False


class UnsupportedFormat(NamedTuple):
    """A format that is recognized only in order to name it in an error."""

    description: str  # completes "PATH is ...", and includes the remedy
    suffixes: tuple[str, ...] = ()
    signature: bytes | None = None


_HTML_PROLOGUE = rb"(?is)(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*"
PLAIN = FileFormat("plain_text", (".txt", ".text"))
HTML = FileFormat(
    "html",
    (".html", ".htm", ".xhtml"),
    signature=_HTML_PROLOGUE + rb"<(?:!doctype html|html|head|body|div|p)[\s>]",
)
DELIMITED = FileFormat("delimited", (".csv", ".tsv"), is_table=True)
JSON = FileFormat("json", (".jsonl", ".ndjson", ".json"), is_table=True)
_HEADER_FIELDS = r"(?:[\w-]+:.*\n(?:[ \t].*\n)*+)*?"
EML = FileFormat(
    "eml",
    (".eml",),
    text_signature=rf"(?i){_HEADER_FIELDS}(?:message-id:\s+<|mime-version: 1|return-path: <"
    r"|received: (?:from|by) \S+\.|delivered-to: \S+@|content-type: (?:text|multipart)/)",
    holds_messages=True,
)
MBOX = FileFormat(
    "mbox",
    (".mbox", ".mbx"),
    is_table=True,
    text_signature=r"From (?:\S* ?|.{0,200}\d:\d\d.*)\n[\w-]+: .*\n(?:[ \t]|[\w-]+:|\n)",
    holds_messages=True,
)
WHATSAPP = FileFormat(
    "whatsapp", (), is_table=True, text_signature=whatsapp.TEXT_SIGNATURE, holds_messages=True
)
_COMPRESSIBLE_FORMATS = (PLAIN, DELIMITED, JSON, MBOX, WHATSAPP)
FORMATS = (
    PLAIN,
    HTML,
    FileFormat(
        "tei_corpus",
        (),
        is_table=True,
        signature=rb"(?s)(?:\xef\xbb\xbf)?\s*(?:<(?:\?|!(?!--))[^>]*>\s*|<!--(?>.*?-->)\s*)*"
        rb"<teiCorpus[\s>.]",
        keeps_quotations=True,
    ),
    FileFormat(
        "xml",
        (".xml", ".tei", ".fodt"),
        signature=rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|TEI|teiCorpus|!DOCTYPE)[\s>.]",
        keeps_quotations=True,
    ),
    FileFormat("markdown", (".md", ".markdown"), keeps_quotations=True),
    FileFormat("docx", (".docx",), archive_member="word/document.xml"),
    FileFormat("odt", (".odt",), archive_member="content.xml"),
    FileFormat("epub", (".epub",), archive_member="META-INF/container.xml", keeps_quotations=True),
    FileFormat("rtf", (".rtf",), signature=rb"\{\\rtf"),
    FileFormat("pdf", (".pdf",), signature=rb"%PDF-"),
    FileFormat(
        "conllu",
        (".conllu", ".conll"),
        text_signature=r"\s*+(?:#.*+\s++)*1(?:-\d)?(?:\t[^\t\n]+){5}\t[\d_]+(?:\t[^\t\n]+){3}\n",
        keeps_quotations=True,
    ),
    FileFormat(
        "subtitles",
        (".srt", ".vtt", ".sbv", ".ass", ".ssa"),
        text_signature=r"\s*+(?:WEBVTT\s|\[Script Info\]|\d+\s+\d+:[\d:.,]+ *-->)",
        keeps_quotations=True,
    ),
    DELIMITED,
    JSON,
    EML,
    MBOX,
    WHATSAPP,
    FileFormat("xlsx", (".xlsx", ".xlsm"), is_table=True, archive_member="xl/workbook.xml"),
    FileFormat("parquet", (".parquet",), is_table=True, signature=rb"PAR[1E]\x15"),
)
_FORMAT_BY_SUFFIX = {
    suffix: file_format for file_format in FORMATS for suffix in file_format.suffixes
}
DOCUMENT_SUFFIXES = tuple(
    suffix for suffix, file_format in _FORMAT_BY_SUFFIX.items() if not file_format.is_table
)
# In a directory, a .json file is far more often metadata than a table.
TABLE_SUFFIXES = tuple(
    suffix
    for suffix, file_format in _FORMAT_BY_SUFFIX.items()
    if file_format.is_table and suffix != ".json"
)

_ZIP_SIGNATURE = b"PK\x03\x04"
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # Office 97-2003, and encrypted files of later versions
_UNSUPPORTED_FORMATS = (
    UnsupportedFormat("an old Word file (.doc). Save it as DOCX", (".doc",)),
    UnsupportedFormat("an old Excel file (.xls). Save it as XLSX", (".xls",)),
    UnsupportedFormat("an OpenDocument spreadsheet. Save it as XLSX or CSV", (".ods",)),
    UnsupportedFormat("an Outlook file. Export its mail as EML or mbox", (".msg", ".pst", ".ost")),
    UnsupportedFormat("an old Office file. Save it as DOCX or XLSX", signature=_OLE_SIGNATURE),
    UnsupportedFormat(
        "LaTeX. Convert it to text, for example with pandoc", (".tex",), rb"\s*\\documentclass"
    ),
    UnsupportedFormat(
        "a picture. Put it through OCR first",
        signature=rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|AT&TFORM",
    ),
    UnsupportedFormat("an e-book for Kindle. Convert it to EPUB", (".mobi", ".azw", ".azw3")),
    UnsupportedFormat(
        "an archive. Unpack it",
        signature=rb"PK\x03\x04|\x1f\x8b|BZh\d1|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a",
    ),
)
SNIFFED_BYTES = 2_000  # length of the prefix that signatures are matched against
_MINIMAL_MAIL_HEADER = rf"(?i){_HEADER_FIELDS}from:.*@"
_MAIL_STARTS = (b"From:", b"Return-Path:", b"Received:", b"Delivered-To:", b"Message-ID:")
_GENERATOR_TAG = re.compile(rb'<meta name="generator" content="iliad-cls[ "]')


def _read_prefix(path: Path, byte_count: int = SNIFFED_BYTES) -> bytes:
    with path.open("rb") as stream:
        return stream.read(byte_count)


def _matches_signature(file_format: FileFormat | UnsupportedFormat, prefix: bytes) -> bool:
    return bool(file_format.signature and re.match(file_format.signature, prefix))


def _match_text_signatures(prefix: bytes) -> FileFormat | None:
    """Return the format whose `text_signature` matches the decoded `prefix`, if any."""
    text, encoding = webencodings.decode(prefix, "utf-8")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    for file_format in FORMATS:
        # Mail is parsed as bytes, so a copy in UTF-16 can only be read as plain text.
        is_readable = encoding.name == "utf-8" or file_format not in (EML, MBOX)
        if (
            is_readable
            and file_format.text_signature
            and re.match(file_format.text_signature, text)
        ):
            return file_format
    return None


def _detect_text_format(path: Path, prefix: bytes) -> FileFormat:
    """Detect the format of a file whose suffix is unknown, or that of plain text."""
    file_format = _match_text_signatures(prefix)
    if file_format:
        return file_format
    has_text_suffix = compression.get_content_suffix(path) in PLAIN.suffixes
    # The files of a maildir have no suffix, and may have only the minimal header.
    is_mail = not has_text_suffix and re.match(_MINIMAL_MAIL_HEADER, prefix.decode("latin-1"))
    return EML if is_mail else PLAIN


def _detect_compressed_format(path: Path) -> FileFormat | None:
    """Return the format inside a gzip file, or None if it cannot be read without unpacking."""
    with compression.open_binary(path) as stream:
        prefix = stream.read(SNIFFED_BYTES)
    suffix = compression.get_content_suffix(path)
    file_format = _FORMAT_BY_SUFFIX.get(suffix, PLAIN)
    if file_format is PLAIN:
        is_text = suffix in PLAIN.suffixes or b"\0" not in prefix
        file_format = _match_text_signatures(prefix) or PLAIN
        if file_format is PLAIN and not (is_text and is_plain_text(prefix)):
            return None
    return file_format if file_format in _COMPRESSIBLE_FORMATS else None


def is_message_file(path: Path) -> bool:
    """Return whether a file without a known suffix is mail, as in a maildir or Thunderbird."""
    if path.suffix.lower() in _FORMAT_BY_SUFFIX or not path.is_file():
        return False
    return _detect_text_format(path, _read_prefix(path)) in (EML, MBOX)


def has_suffix(path: Path, suffixes: Collection[str]) -> bool:
    """Return whether `path` ends in one of `suffixes`, or is a table that does before `.gz`."""
    suffix = compression.get_content_suffix(path)
    if path.suffix.lower() != compression.GZIP_SUFFIX:
        return suffix in suffixes
    return suffix in suffixes and _FORMAT_BY_SUFFIX[suffix] in (DELIMITED, JSON, MBOX)


def is_generated_page(path: Path) -> bool:
    """Return whether `path` is an HTML page that one of our commands wrote, under any name."""
    if not path.is_file():  # A pipe can be read only once.
        return False
    prefix = _read_prefix(path)
    return b"<!doctype html>" in prefix[:100].lower() and bool(_GENERATOR_TAG.search(prefix))


def is_plain_text(prefix: bytes) -> bool:
    """Return whether a stream that begins with `prefix` matches no format's signature."""
    known_formats: list[FileFormat | UnsupportedFormat] = [*FORMATS, *_UNSUPPORTED_FORMATS]
    has_signature = any(_matches_signature(file_format, prefix) for file_format in known_formats)
    return not (has_signature or _match_text_signatures(prefix))


def describe_unsupported_format(path: Path, prefix: bytes = b"") -> str | None:
    """Describe the unsupported format that the suffix, or else `prefix`, indicates, if any."""
    suffix = path.suffix.lower()
    for file_format in _UNSUPPORTED_FORMATS:
        if suffix in file_format.suffixes:
            return file_format.description
    for file_format in _UNSUPPORTED_FORMATS:
        if _matches_signature(file_format, prefix):
            return file_format.description
    return None


def _detect_archive_format(path: Path) -> FileFormat | None:
    """Return the format whose identifying member is in the ZIP archive `path`, if any."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        member_names = archive.namelist()
    for file_format in FORMATS:
        if file_format.archive_member in member_names:
            return file_format
    return None


def detect_format(path: Path) -> FileFormat:
    """Detect a file's format from its signature if it has one, and otherwise from its suffix.

    Raises:
        UserError: If the format is unsupported, or the file is an encrypted Office file.
    """
    suffix_format = _FORMAT_BY_SUFFIX.get(path.suffix.lower(), PLAIN)
    if not path.is_file():  # A pipe can be read only once.
        return suffix_format
    prefix = _read_prefix(path)
    if suffix_format is PLAIN and prefix.startswith(_MAIL_STARTS):  # a shortcut for large maildirs
        return _detect_text_format(path, prefix)
    if prefix.startswith(_ZIP_SIGNATURE) and not describe_unsupported_format(path):
        if suffix_format.archive_member:
            return suffix_format
        archive_format = _detect_archive_format(path)
        if archive_format:
            return archive_format
    if prefix.startswith(compression.GZIP_SIGNATURE):
        compressed_format = _detect_compressed_format(path)
        if compressed_format:
            return compressed_format
    if prefix.startswith(_OLE_SIGNATURE) and suffix_format.archive_member:
        content = _read_prefix(path, limits.MAX_CORPUS_BYTES // 10)
        if "Encrypt".encode("utf-16-le") in content:
            raise messages.build_encrypted_file_error(path)
    for file_format in FORMATS:
        if _matches_signature(file_format, prefix):
            # Markdown, XML and a table's first cell may all begin with an HTML tag.
            is_html_fragment = file_format is HTML and b"html" not in prefix[:200].lower()
            return suffix_format if is_html_fragment and suffix_format is not PLAIN else file_format
    description = describe_unsupported_format(path, prefix)
    if description:
        raise UserError(f"{path} is not in a format that is read: it is {description}.")
    return _detect_text_format(path, prefix) if suffix_format is PLAIN else suffix_format


def _import_reader(file_format: FileFormat) -> ModuleType:
    return importlib.import_module(f"iliad_cls.data.readers.{file_format.module_name}")


def get_unpacked_size(path: Path, file_format: FileFormat, max_bytes: int) -> int:
    """Return a file's size in bytes after decompression. Above `max_bytes` it may be inexact."""
    reader = _import_reader(file_format)
    if compression.is_compressed(path):
        return compression.count_unpacked_bytes(path, max_bytes)
    if hasattr(reader, "get_unpacked_size"):
        return reader.get_unpacked_size(path, max_bytes)
    return path.stat().st_size


def _check_file_size(path: Path, file_format: FileFormat) -> None:
    if get_unpacked_size(path, file_format, limits.MAX_FILE_BYTES) > limits.MAX_FILE_BYTES:
        raise UserError(
            f"{path} is larger than the limit of {limits.MAX_FILE_BYTES:,} bytes, unpacked. "
            "Split it."
        )


def extract_own_lines(
    lines: Iterable[str],
    source_name: str,
    report_message: MessageHandler,
    *,
    file_format: FileFormat = PLAIN,
    legacy_rules: bool = False,
) -> Iterator[NumberedLine]:
    """Number a reader's `lines`, and return those that are the author's own prose."""
    prose_lines = prose.extract_prose_lines(
        lines, source_name, report_message, legacy_rules=legacy_rules
    )
    if legacy_rules or file_format.keeps_quotations:
        return prose_lines
    kind = quoted_text.TextKind.MAIL if file_format is EML else quoted_text.TextKind.DOCUMENT
    return quoted_text.strip_quoted_lines(prose_lines, source_name, report_message, kind)


def read_document(
    path: Path, encoding: str, report_message: MessageHandler, *, legacy_rules: bool = False
) -> Iterator[NumberedLine]:
    """Yield the numbered lines of a document's body text. In most formats a line is a paragraph.

    Quoted replies, forwards, signatures and retweets are left out, unless `legacy_rules` selects
    the rules with which the models of storage formats 1 and 2 were trained.
    """
    file_format = detect_format(path)
    _check_file_size(path, file_format)
    if file_format.is_table:
        content = "holds several messages" if file_format.holds_messages else "is a table"
        raise UserError(
            f"{path} {content}, where a text is needed. Save the text by itself, or for a corpus "
            "use data=table."
        )
    if file_format is HTML and is_generated_page(path):
        raise UserError(
            f"{path} is a page that iliad-cls wrote, not an author's text. "
            "Remove it from the inputs."
        )
    reader = compression if compression.is_compressed(path) else _import_reader(file_format)
    yield from extract_own_lines(
        reader.read_lines(path, encoding, report_message),
        str(path),
        report_message,
        file_format=file_format,
        legacy_rules=legacy_rules,
    )


def read_text(
    path: Path, encoding: str, report_message: MessageHandler, *, legacy_rules: bool = False
) -> str:
    """Return the lines of `read_document` as one string."""
    lines = read_document(path, encoding, report_message, legacy_rules=legacy_rules)
    return "".join(line for _, line in lines)


def has_header(path: Path, required_columns: Sequence[str], encoding: str) -> bool:
    """Return whether a plain text file is a delimited table, as Excel's "Unicode Text" is."""
    if detect_format(path) is not PLAIN:
        return False
    try:
        delimited.find_header(path, required_columns, encoding)
    except MissingColumnsError:
        return False
    return True


def read_rows(
    path: Path,
    required_columns: Sequence[str],
    encoding: str,
    report_message: MessageHandler = messages.discard_message,
) -> Iterator[Row]:
    """Return the non-empty rows of a table, whose text is in the first of `required_columns`.

    If that column holds paths, the rows are `rows.FileRow`s.
    """
    file_format = detect_format(path)
    _check_file_size(path, file_format)
    if file_format is PLAIN:
        file_format = DELIMITED
    if not (file_format.is_table or file_format.holds_messages):
        raise UserError(f"{path} is a document, not a table. Use data=documents on its directory.")
    resolver = path_columns.PathResolver(path.parent, DOCUMENT_SUFFIXES)
    reader_options = {}
    if file_format is DELIMITED and path.is_file():
        _, first_rows = delimited.split_first_rows(path, encoding)
        reader_options["column_names"] = path_columns.infer_column_names(
            first_rows, required_columns, resolver
        )

    def open_rows(columns: Sequence[str]) -> Iterator[Row]:
        reader = _import_reader(file_format)
        return reader.read_rows(path, columns, encoding, report_message, **reader_options)

    return path_columns.link_files(open_rows, required_columns, resolver)
