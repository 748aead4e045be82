"""Reader for EPUB."""

import posixpath
import statistics
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import archives, html, markup, messages, omissions, xml_input
from iliad_cls.data.readers.messages import MessageHandler, discard_message
from iliad_cls.data.readers.paragraphs import ParagraphBuilder
from iliad_cls.data.readers.sections import SectionLine, SectionStart

get_unpacked_size = archives.get_unpacked_size

_ENCRYPTION_MEMBER = "META-INF/encryption.xml"
_PACKAGE_TYPE = "application/oebps-package+xml"
_NCX_TYPE = "application/x-dtbncx+xml"


class _SpineItem(NamedTuple):
    member_name: str
    media_type: str
    omission_reason: str | None


def _resolve_href(base_member: str, href: str) -> str:
    """Return the name of the archive member that a link in `base_member` refers to."""
    relative_path = unquote(href.partition("#")[0])
    return posixpath.normpath(posixpath.join(posixpath.dirname(base_member), relative_path))


def _find_package_member(archive: zipfile.ZipFile, path: Path) -> str:
    """Return the first package document. A container may list other renditions, such as a PDF."""
    container = markup.parse_xml_tree(archive.open("META-INF/container.xml"), path)
    for root_file in container.iterfind(".//{*}rootfile"):
        if root_file.get("media-type", _PACKAGE_TYPE) == _PACKAGE_TYPE:
            return root_file.attrib["full-path"]
    raise messages.build_corrupt_file_error(path, "EPUB", "it has no package document")


def _is_navigation_document(item: Any) -> bool:
    return "nav" in item.get("properties", "").split()


def _list_spine_items(package: Any, package_member: str) -> list[_SpineItem]:
    """Return the distinct documents of the spine, in reading order."""
    manifest = {item.get("id"): item for item in package.iterfind(".//{*}item")}
    spine_items: dict[str, _SpineItem] = {}
    for reference in package.iterfind(".//{*}itemref"):
        item = manifest[reference.get("idref")]
        reason = None
        if _is_navigation_document(item):
            reason = omissions.CONTENTS
        elif reference.get("linear") == "no":
            reason = "pages outside the reading order"
        member_name = _resolve_href(package_member, item.attrib["href"])
        spine_item = _SpineItem(member_name, item.get("media-type", ""), reason)
        spine_items.setdefault(member_name, spine_item)
    return list(spine_items.values())


def _read_contents_labels(
    archive: zipfile.ZipFile, package: Any, package_member: str, path: Path
) -> dict[str, str]:
    """Map each member in the table of contents to its first label. Empty if there is none."""
    labels: dict[str, str] = {}
    for item in package.iterfind(".//{*}item"):
        if not _is_navigation_document(item) and item.get("media-type") != _NCX_TYPE:
            continue
        contents_member = _resolve_href(package_member, item.get("href", ""))
        try:
            contents = markup.parse_xml_tree(archive.open(contents_member), path)
        except (KeyError, UserError):  # The text can be read without section names.
            continue
        links = [
            (link.get("href", ""), "".join(link.itertext()))
            for link in contents.iterfind(".//{*}nav[1]//{*}a")
        ]
        links += [
            (target.get("src", ""), target.getparent().findtext(".//{*}text", ""))
            for target in contents.iterfind(".//{*}navPoint/{*}content")
        ]
        for href, label in links:
            labels.setdefault(_resolve_href(contents_member, href), " ".join(label.split()))
    return labels


def _check_not_encrypted(archive: zipfile.ZipFile, items: list[_SpineItem], path: Path) -> None:
    """Raise UserError if a spine item is encrypted. Fonts often are, which does not matter."""
    if _ENCRYPTION_MEMBER not in archive.namelist():
        return
    encryption = markup.parse_xml_tree(archive.open(_ENCRYPTION_MEMBER), path)
    references = encryption.iterfind(".//{*}CipherReference")
    encrypted_members = {unquote(reference.get("URI", "")) for reference in references}
    if any(item.member_name in encrypted_members for item in items):
        raise messages.build_encrypted_file_error(path)


def _read_chapter(
    archive: zipfile.ZipFile, member_name: str, path: Path, report_message: MessageHandler
) -> tuple[list[str], omissions.OmissionLog]:
    """Parse a member as XHTML or, as reading systems do if it is not well-formed, as HTML."""
    builder = ParagraphBuilder(path)
    extractor = html.HtmlExtractor(builder)
    try:
        stream = archive.open(member_name)
        return list(markup.extract_member_lines(stream, extractor, report_message)), builder.log
    except UserError:
        builder = ParagraphBuilder(path)
    with archive.open(member_name) as stream:
        chunks = xml_input.decode_markup(stream, str(path), "utf-8", discard_message)
        return list(markup.extract_html_lines(chunks, html.HtmlExtractor(builder))), builder.log


def _find_first_heading_level(lines: list[str]) -> int | None:
    for line in lines:
        if isinstance(line, SectionLine) and line.starts:
            return line.starts[0].level
    return None


def _mark_chapters(chapters: dict[str, list[str]], labels: dict[str, str]) -> None:
    """Start a section at each chapter without headings, at the most common level of the others.

    A member that the table of contents does not list continues the chapter before it.
    """
    levels = {name: _find_first_heading_level(lines) for name, lines in chapters.items()}
    chapter_level = statistics.mode([level for level in levels.values() if level] or [1])
    for chapter_number, (member_name, lines) in enumerate(chapters.items(), 1):
        if levels[member_name] is None and (member_name in labels or not labels):
            start = SectionStart(chapter_level, labels.get(member_name) or str(chapter_number))
            lines[0] = SectionLine.from_text(lines[0], [start], is_heading=False)


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the paragraphs of each chapter in the spine."""
    log = omissions.OmissionLog()
    chapters = {}
    with archives.open_archive(path, "EPUB") as archive:
        package_member = _find_package_member(archive, path)
        package = markup.parse_xml_tree(archive.open(package_member), path)
        items = _list_spine_items(package, package_member)
        _check_not_encrypted(archive, items, path)
        labels = _read_contents_labels(archive, package, package_member, path)
        member_names = set(archive.namelist())
        for item in items:
            if "html" not in item.media_type or item.member_name not in member_names:
                log.add_unreadable_item(f"the page {item.member_name}")
                continue
            lines, chapter_log = _read_chapter(archive, item.member_name, path, report_message)
            if item.omission_reason:
                log.add_omitted_text(item.omission_reason, "".join(lines))
                continue
            log.merge_log(chapter_log)
            if lines:
                chapters[item.member_name] = lines
    _mark_chapters(chapters, labels)
    for lines in chapters.values():
        yield from lines
    log.report_counts(path, report_message)
