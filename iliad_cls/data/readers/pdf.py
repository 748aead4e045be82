"""Reader for the text layer of a PDF."""

import ctypes
import mmap
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw as pdfium

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import headings, messages, omissions, reading_order
from iliad_cls.data.readers.messages import MessageHandler, WarningMessage

# PDFium joins the lines of a hyphenated word, and puts one of these in place of the hyphen.
_HYPHEN_MARK = re.compile("[\x02\ufffe]")
_LINE = re.compile("[^\r\n\x02\ufffe]+[\x02\ufffe]?")
_NUMBER = re.compile(r"\d+|\b(?=[ivxlc])c{0,3}(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3})\b(?<=\w)")
_PAGE_NUMBER = re.compile(r"[-–—\[( ]*(?:page |p\. ?)?#(?: ?(?:/|of) ?#)?[-–—\]) ]*")
_STREAM_START = re.compile(rb"(?<!end)stream\r?\n")
_STREAM_DICTIONARY_BYTES = 400
_INFLATE_CHUNK_BYTES = 4_096
_EDGE_LINE_COUNT = 2  # lines at the top, and at the bottom, that may be a header or footer
_POSITION_TOLERANCE = 3.0  # points
_MIN_HEADER_REPEATS = 3
_MAX_HEADER_PAGE_GAP = 2  # Left and right pages may have different headers.
_MAX_SCAN_CHARACTERS = 100  # A page with an image and less text than this is a scan.
_MAX_SCANNED_FRACTION = 0.8
_NAME_BUFFER_BYTES = 64


class _Line(NamedTuple):
    text: str
    baseline: float  # points above the bottom of the page
    omission_reason: str | None = None


def get_unpacked_size(path: Path, max_bytes: int) -> int:
    """Return the file's size plus that of its inflated streams, except images.

    Counting stops soon after `max_bytes`.
    """
    total_bytes = path.stat().st_size
    if not 0 < total_bytes <= max_bytes:
        return total_bytes
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for offset in [match.end() for match in _STREAM_START.finditer(content)]:
            preceding_bytes = content[max(0, offset - _STREAM_DICTIONARY_BYTES) : offset]
            if b"/Image" in preceding_bytes.rpartition(b"obj")[2]:
                continue
            inflater = zlib.decompressobj()
            try:
                while not inflater.eof and offset < len(content) and total_bytes <= max_bytes:
                    chunk = content[offset : offset + _INFLATE_CHUNK_BYTES]
                    total_bytes += len(inflater.decompress(chunk))
                    offset += _INFLATE_CHUNK_BYTES
            except zlib.error:  # The stream has another filter, or none.
                continue
    return total_bytes


def _find_note_content_ids(page: Any) -> set[int]:
    """Return the marked-content ids below the Note elements of a tagged page."""
    tree = pdfium.FPDF_StructTree_GetForPage(page)
    if not tree:
        return set()
    root_indices = range(pdfium.FPDF_StructTree_CountChildren(tree))
    pending = [(pdfium.FPDF_StructTree_GetChildAtIndex(tree, i), False) for i in root_indices]
    content_ids = set()
    while pending:
        element, is_in_note = pending.pop()
        if not element:
            continue
        buffer = ctypes.create_string_buffer(_NAME_BUFFER_BYTES)
        pdfium.FPDF_StructElement_GetType(element, buffer, len(buffer))
        element_type = buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
        is_in_note = is_in_note or element_type in ("Note", "FENote", "Footnote", "Endnote")
        for index in range(pdfium.FPDF_StructElement_CountChildren(element)):
            pending.append((pdfium.FPDF_StructElement_GetChildAtIndex(element, index), is_in_note))
            if is_in_note:
                content_ids.add(pdfium.FPDF_StructElement_GetChildMarkedContentID(element, index))
    pdfium.FPDF_StructTree_Close(tree)
    return content_ids - {-1}


def _is_in_note(text_page: Any, character_index: int, note_content_ids: set[int]) -> bool:
    text_object = pdfium.FPDFText_GetTextObject(text_page, character_index)
    if not text_object:
        return False
    return pdfium.FPDFPageObj_GetMarkedContentID(text_object) in note_content_ids


def _get_page_text(text_page: Any) -> str:
    """Return the page's text with one element for each of PDFium's character indices."""
    text = text_page.get_text_range()
    character_count = text_page.count_chars()
    if len(text) == character_count:
        return text
    codes = (pdfium.FPDFText_GetUnicode(text_page, index) for index in range(character_count))
    return "".join(chr(code) if 0 < code <= 0x10FFFF else " " for code in codes)


def _reorder_line(text_page: Any, page_text: str, indices: range) -> str:
    """Return the characters at `indices` in logical order, inferred from their positions."""
    if pdfium.FPDFText_GetCharAngle(text_page, indices[0]) > 0.5:  # radians; italics are slanted
        return page_text[indices.start : indices.stop]
    glyphs = []
    for index in indices:
        if pdfium.FPDFText_IsGenerated(text_page, index) != 1:
            left, bottom, right, top = text_page.get_charbox(index, loose=True)
            glyphs.append(reading_order.Glyph(page_text[index], left, right, top - bottom))
    return reading_order.restore_logical_order(glyphs)


def _read_page(page: Any, is_tagged: bool) -> list[_Line]:
    """Return the non-blank lines of a page, in the order of its content stream."""
    text_page = page.get_textpage()
    page_text = _get_page_text(text_page)
    note_content_ids = _find_note_content_ids(page) if is_tagged else set()
    lines = []
    for match in _LINE.finditer(page_text):
        text = match[0]
        if text.isspace():
            continue
        # The last character that is not a space cannot be a drop capital.
        last_index = match.start() + len(text.rstrip()) - 1
        _, baseline, _, _ = text_page.get_charbox(last_index, loose=True)
        if reading_order.may_be_out_of_order(text):
            text = _reorder_line(text_page, page_text, range(*match.span()))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        is_note = note_content_ids and _is_in_note(text_page, last_index, note_content_ids)
        reason = omissions.NOTES if is_note else None
        lines.append(_Line(_HYPHEN_MARK.sub("-", text).strip(), baseline, reason))
    return lines


class _EdgeLine(NamedTuple):
    page_index: int
    line_index: int
    baseline: float


def _group_edge_lines(pages: list[list[_Line]]) -> Iterator[tuple[str, list[_EdgeLine]]]:
    """Group the top and bottom lines of all pages by position and by text, with numbers as `#`."""
    lines_by_pattern = defaultdict(list)
    for page_index, lines in enumerate(pages):
        indices = sorted(range(len(lines)), key=lambda index: lines[index].baseline)
        for line_index in {*indices[:_EDGE_LINE_COUNT], *indices[-_EDGE_LINE_COUNT:]}:
            line = lines[line_index]
            pattern = " ".join(line.text.lower().split())
            parsed_headings = headings.parse_headings(line.text)
            if not parsed_headings or _PAGE_NUMBER.fullmatch(_NUMBER.sub("#", pattern)):
                pattern = _NUMBER.sub("#", pattern)  # Chapter headings differ by their number.
            lines_by_pattern[pattern].append(_EdgeLine(page_index, line_index, line.baseline))
    for pattern, edge_lines in lines_by_pattern.items():
        group: list[_EdgeLine] = []
        for edge_line in sorted(edge_lines, key=lambda line: line.baseline):
            if group and edge_line.baseline - group[-1].baseline > _POSITION_TOLERANCE:
                yield pattern, group
                group = []
            group.append(edge_line)
        yield pattern, group


def _mark_headers_and_footers(pages: list[list[_Line]]) -> None:
    """Set the omission reason of page numbers, and of lines that recur on neighbouring pages."""
    min_repeats = max(2, min(_MIN_HEADER_REPEATS, len(pages)))
    for pattern, group in _group_edge_lines(pages):
        page_indices = {edge_line.page_index for edge_line in group}
        for page_index, line_index, _ in group:
            line = pages[page_index][line_index]
            if _PAGE_NUMBER.fullmatch(pattern):
                is_page_index = str(page_index + 1) in _NUMBER.findall(line.text)
                is_header = is_page_index or len(page_indices) > 1
            else:
                gaps = range(-_MAX_HEADER_PAGE_GAP, _MAX_HEADER_PAGE_GAP + 1)
                has_neighbour = any(gap and page_index + gap in page_indices for gap in gaps)
                is_header = has_neighbour and len(page_indices) >= min_repeats
            if is_header:
                pages[page_index][line_index] = line._replace(omission_reason=omissions.HEADERS)


def _read_pages(path: Path) -> tuple[list[list[_Line]], int]:
    """Return the lines of each page, and the number of pages that are scans."""
    pages = []
    scanned_page_count = 0
    try:
        with pypdfium2.PdfDocument(path) as document:
            for page in document:
                lines = _read_page(page, document.is_tagged())
                pages.append(lines)
                has_little_text = sum(len(line.text) for line in lines) < _MAX_SCAN_CHARACTERS
                if has_little_text and any(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE])):
                    scanned_page_count += 1
                page.close()
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower() or "security" in str(error).lower():
            raise messages.build_encrypted_file_error(path) from None
        raise messages.build_corrupt_file_error(path, "PDF", error) from None
    return pages, scanned_page_count


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the printed lines, without running heads, page numbers or notes that are tagged."""
    pages, scanned_page_count = _read_pages(path)
    if scanned_page_count > _MAX_SCANNED_FRACTION * len(pages) or not any(pages):
        raise UserError(f"{path} is a scan, or has no text layer. Put it through OCR first.")
    if scanned_page_count:
        message = (
            f"{path}: {scanned_page_count} of its {len(pages)} pages are pictures without text, "
            "and are not read."
        )
        report_message(WarningMessage(message))
    _mark_headers_and_footers(pages)
    log = omissions.OmissionLog()
    for lines in pages:
        for line in lines:
            if line.omission_reason:
                log.add_omitted_text(line.omission_reason, line.text)
            else:
                log.read_word_count += omissions.count_words(line.text)
                yield line.text + "\n"
    log.report_counts(path, report_message)
