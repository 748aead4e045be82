"""Construction and reading of small documents, for the tests of the readers."""

import shutil
import subprocess
import zipfile

import pytest

from iliad_cls.data.readers import formats, sections

WORD_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)


def read_with_messages(path):
    """Return a document's text, and the messages that reading it reported."""
    messages = []
    return formats.read_text(path, "utf-8", messages.append), messages


def read_text(path):
    return read_with_messages(path)[0]


def read_sections(path):
    outline = []
    list(sections.track_sections(formats.read_document(path, "utf-8", [].append), outline))
    return outline


def write_archive(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def write_docx(path, body):
    relationships = '<R><Relationship Type="a/officeDocument" Target="word/document.xml"/></R>'
    document = f"<w:document {WORD_NAMESPACES}><w:body>{body}</w:body></w:document>"
    return write_archive(path, {"_rels/.rels": relationships, "word/document.xml": document})


def write_epub(path, chapters):
    """Write a book without a table of contents, given the XHTML of each chapter."""
    items = "".join(
        f'<item id="c{index}" href="{index}.xhtml" media-type="application/xhtml+xml"/>'
        for index in range(len(chapters))
    )
    spine = "".join(f'<itemref idref="c{index}"/>' for index in range(len(chapters)))
    members = {
        "META-INF/container.xml": '<c><rootfile full-path="a.pdf" media-type="application/pdf"/>'
        '<rootfile full-path="a.opf"/></c>',
        "a.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
    }
    members |= {f"{index}.xhtml": chapter for index, chapter in enumerate(chapters)}
    return write_archive(path, members)


def run_program(program, *arguments):
    """Return the standard output of an external program, or skip if it is not installed."""
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    command = [program, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
