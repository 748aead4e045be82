"""Reader for Word documents (Office Open XML)."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from iliad_cls.data.readers import archives, markup, messages, omissions, symbol_fonts
from iliad_cls.data.readers.markup import Attributes, CloseAction
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.paragraphs import ParagraphBuilder

get_unpacked_size = archives.get_unpacked_size

# The instruction of a field whose result Word generates from the rest of the document.
CONTENTS_FIELD = re.compile(r"\s*(?:TOC|INDEX|TOA)\b")
_OMITTED_TAGS = {
    "del": omissions.DELETIONS,
    "moveFrom": omissions.DELETIONS,
    "rt": omissions.RUBY,
    "oMath": omissions.FORMULAS,
    "pPrChange": omissions.NOT_TEXT,
    "rPrChange": omissions.NOT_TEXT,
    "tabs": omissions.NOT_TEXT,
}
_UNREADABLE_TAGS = {
    "altChunk": "an embedded document (altChunk)",
    "subDoc": "a linked subdocument",
    "relIds": "the text of a SmartArt diagram",
    "OLEObject": "an embedded object",
}
_CHARACTER_TAGS = {"tab": " ", "ptab": " ", "noBreakHyphen": "-", "br": "\n", "cr": "\n"}
# Parts beside the main one, by the last segment of their relationship type.
_OMITTED_PARTS = {
    "footnotes": omissions.NOTES,
    "endnotes": omissions.NOTES,
    "comments": omissions.COMMENTS,
    "header": omissions.HEADERS,
    "footer": omissions.HEADERS,
}
_HEADING_STYLE_NAME = re.compile(r"heading ([1-9])", re.I)
_CONTENTS_STYLE_NAME = re.compile(r"toc (?:[1-9]|heading)", re.I)
_OUTLINE_LEVELS = {str(index): index + 1 for index in range(9)}  # 9 means body text
_MAX_STYLE_DEPTH = 20  # bounds a cycle of `basedOn`


class _Style(NamedTuple):
    heading_level: int | None = None
    omission_reason: str | None = None


@dataclass
class _Paragraph:
    style: _Style = _Style()
    joins_next: bool = False  # It is a drop capital, or its paragraph mark is deleted.


@dataclass
class _Field:
    instruction: str = ""
    is_in_result: bool = False


def _is_enabled(value: str | None) -> bool:
    """Interpret the `val` attribute of a toggle property, which is on by default."""
    return value not in ("0", "false", "off")


def _get_property(element: Any, property_path: str) -> str | None:
    """Return the `val` of a descendant: "" if it has none, and None if it is absent."""
    descendant = element.find(property_path)
    if descendant is None:
        return None
    values = {markup.strip_namespace(name): value for name, value in descendant.items()}
    return values.get("val", "")


def _parse_styles(root: Any) -> dict[str, _Style]:
    """Return each style by its id, with inherited properties resolved."""
    elements = {}
    for element in root.iterfind("{*}style"):
        attributes = {markup.strip_namespace(name): value for name, value in element.items()}
        elements[attributes.get("styleId", "")] = element

    def find_inherited_property(style_id: str | None, property_path: str) -> str | None:
        for _ in range(_MAX_STYLE_DEPTH):
            if style_id not in elements:
                break
            value = _get_property(elements[style_id], property_path)
            if value is not None:
                return value
            style_id = _get_property(elements[style_id], "{*}basedOn")
        return None

    styles = {}
    for style_id, element in elements.items():
        name = _get_property(element, "{*}name") or ""
        heading_name = _HEADING_STYLE_NAME.fullmatch(name)
        outline_value = find_inherited_property(style_id, "{*}pPr/{*}outlineLvl")
        level = int(heading_name[1]) if heading_name else _OUTLINE_LEVELS.get(outline_value or "")
        vanish_value = find_inherited_property(style_id, "{*}rPr/{*}vanish")
        reason = None
        if _CONTENTS_STYLE_NAME.fullmatch(name):
            reason = omissions.CONTENTS
        elif vanish_value is not None and _is_enabled(vanish_value):
            reason = omissions.HIDDEN
        styles[style_id] = _Style(level, reason)
    return styles


class _DocxExtractor(markup.TextExtractor):
    """Extracts the visible text of one WordprocessingML part, with tracked changes accepted."""

    def __init__(self, builder: ParagraphBuilder, styles: dict[str, _Style]) -> None:
        super().__init__(builder)
        self._styles = styles
        self._paragraphs = [_Paragraph()]  # A text box nests paragraphs inside a paragraph.
        self._run_omission_reason: str | None = None
        self._container_omission_reasons: list[str | None] = [None]
        self._fields: list[_Field] = []
        self._alternative_fragment_counts: list[int] = []  # at each open AlternateContent

    def get_omission_reason(self, tag: str, attributes: Attributes) -> str | None:
        """Leave out deletions and the like, and an alternative to content that had text."""
        if tag in ("Choice", "Fallback") and self._alternative_fragment_counts:
            has_text = self.builder.fragment_count > self._alternative_fragment_counts[-1]
            return omissions.NOT_TEXT if has_text else None
        if self.open_tags[-1] == "rPr" and tag in ("del", "moveFrom"):
            return None  # a property of the paragraph mark
        return _OMITTED_TAGS.get(tag)

    def open_element(self, tag: str, attributes: Attributes) -> CloseAction:
        """Dispatch on the element's tag."""
        parent = self.open_tags[-1]
        if tag == "r":
            self._run_omission_reason = self._paragraphs[-1].style.omission_reason
        elif parent == "rPr":
            self._set_run_property(tag, attributes)
        elif parent == "pPr":
            self._set_paragraph_property(tag, attributes)
        elif tag == "p":
            self._paragraphs.append(_Paragraph())
            return self._close_paragraph
        elif tag == "pPr":
            return self._begin_heading_if_styled
        elif tag in _CHARACTER_TAGS:
            self._add_run_text(_CHARACTER_TAGS[tag])
        elif tag in ("sym", "symEx"):
            self._add_symbol(tag, attributes)
        elif tag == "fldChar":
            self._update_fields(attributes.get("fldCharType", ""))
        elif tag == "txbxContent":
            return self.capture_element(self.builder.add_floating_text)
        elif tag == "AlternateContent":
            self._alternative_fragment_counts.append(self.builder.fragment_count)
            return self._close_alternatives
        elif tag in ("sdt", "fldSimple"):
            is_contents = CONTENTS_FIELD.match(attributes.get("instr", ""))
            inherited_reason = self._container_omission_reasons[-1]
            self._container_omission_reasons.append(
                omissions.CONTENTS if is_contents else inherited_reason
            )
            return self._close_container
        elif tag == "docPartGallery" and attributes.get("val") == "Table of Contents":
            self._container_omission_reasons[-1] = omissions.CONTENTS
        elif tag == "showingPlcHdr" and _is_enabled(attributes.get("val")):
            self._container_omission_reasons[-1] = "placeholders"
        elif tag in _UNREADABLE_TAGS:
            self.builder.log.add_unreadable_item(_UNREADABLE_TAGS[tag])
        return None

    def _close_alternatives(self) -> None:
        self._alternative_fragment_counts.pop()

    def _close_container(self) -> None:
        self._container_omission_reasons.pop()

    def _set_run_property(self, tag: str, attributes: Attributes) -> None:
        value = attributes.get("val")
        if self.open_tags[-2] == "pPr":
            if tag in ("del", "moveFrom"):
                self._paragraphs[-1].joins_next = True
        elif tag == "vanish":
            self._run_omission_reason = omissions.HIDDEN if _is_enabled(value) else None
        elif tag == "rStyle" and value in self._styles:
            style_reason = self._styles[value].omission_reason
            self._run_omission_reason = style_reason or self._run_omission_reason

    def _set_paragraph_property(self, tag: str, attributes: Attributes) -> None:
        paragraph = self._paragraphs[-1]
        value = attributes.get("val", "")
        if tag == "pStyle":
            paragraph.style = self._styles.get(value, _Style())
        elif tag == "outlineLvl":
            paragraph.style = paragraph.style._replace(heading_level=_OUTLINE_LEVELS.get(value))
        elif tag == "framePr" and attributes.get("dropCap") in ("drop", "margin"):
            paragraph.joins_next = True

    def _begin_heading_if_styled(self) -> None:
        level = self._paragraphs[-1].style.heading_level
        if level:
            self.builder.begin_heading(level)

    def _close_paragraph(self) -> None:
        if not self._paragraphs.pop().joins_next:
            self.builder.end_heading()

    def _update_fields(self, field_character_type: str) -> None:
        if field_character_type == "begin":
            self._fields.append(_Field())
        elif self._fields and field_character_type == "separate":
            self._fields[-1].is_in_result = True
        elif self._fields and field_character_type == "end":
            self._fields.pop()

    def _add_symbol(self, tag: str, attributes: Attributes) -> None:
        font_name = attributes.get("font", "")
        try:
            code = int(attributes.get("char", ""), 16)
            # symEx, which Word uses for emoji, has a Unicode code point.
            character = chr(code) if tag == "symEx" else symbol_fonts.decode_symbol(font_name, code)
        except (ValueError, OverflowError):
            character = None
        if character is None:
            self.builder.log.add_unreadable_item(f"a symbol in the font {font_name[:40]!r}")
        self._add_run_text(character or " ")

    def _add_run_text(self, text: str) -> None:
        reason = self._container_omission_reasons[-1] or self._run_omission_reason
        for field in self._fields:
            if field.is_in_result and CONTENTS_FIELD.match(field.instruction):
                reason = omissions.CONTENTS
        if reason:
            self.builder.log.add_omitted_text(reason, text)
        else:
            self.builder.add_text(text)

    def add_text(self, text: str) -> None:
        """Take text from `t` elements only."""
        tag = self.open_tags[-1]
        if tag == "t":
            self._add_run_text(text.replace("\n", " "))
        elif tag == "instrText" and self._fields:
            self._fields[-1].instruction += text


def _read_relationships(
    archive: zipfile.ZipFile, part_name: str, path: Path
) -> list[tuple[str, str]]:
    """Return the (type, member name) pairs that a part refers to. The package's name is ""."""
    directory, file_name = posixpath.split(part_name)
    relationships_member = posixpath.join(directory, "_rels", f"{file_name}.rels")
    member_names = set(archive.namelist())
    if relationships_member not in member_names:
        return []
    relationships = []
    for element in markup.parse_xml_tree(archive.open(relationships_member), path):
        target = posixpath.join("/", directory, element.get("Target", ""))
        member_name = posixpath.normpath(target).lstrip("/")
        if member_name in member_names:
            relationships.append((element.get("Type", "").rpartition("/")[2], member_name))
    return list(dict.fromkeys(relationships))


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the paragraphs of the main document part, and count the words of the other parts."""
    builder = ParagraphBuilder(path)
    with archives.open_archive(path, "DOCX") as archive:
        main_part = dict(_read_relationships(archive, "", path)).get("officeDocument")
        if not main_part:
            raise messages.build_corrupt_file_error(path, "DOCX", "it has no main document part")
        relationships = _read_relationships(archive, main_part, path)
        styles = {}
        styles_part = dict(relationships).get("styles")
        if styles_part:
            styles = _parse_styles(markup.parse_xml_tree(archive.open(styles_part), path))
        extractor = _DocxExtractor(builder, styles)
        yield from markup.extract_member_lines(archive.open(main_part), extractor, report_message)
        for part_type, part_name in relationships:
            if part_type in _OMITTED_PARTS:
                extractor = _DocxExtractor(ParagraphBuilder(path), styles)
                stream = archive.open(part_name)
                for line in markup.extract_member_lines(stream, extractor, report_message):
                    builder.log.add_omitted_text(_OMITTED_PARTS[part_type], line)
    builder.log.report_counts(path, report_message)
