"""Decoding of XML and HTML, and repair of the errors that hand-written XML often has."""

import codecs
import html.entities
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from typing import IO

from iliad_cls.common import limits
from iliad_cls.data.readers import plain_text
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.omissions import OmissionLog

_DECLARATION_BYTES = 4_096
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']?([\w-]+)""")
_HTML_CHARSET = re.compile(rb"""<meta[^>]*charset\s*=\s*["']?([\w-]+)""", re.I)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_ENTITY_DECLARATION = re.compile(r"<!ENTITY\s+([^\s%]+)")
_REFERENCE = re.compile(r"&(?!#[0-9]+;|#x[0-9a-fA-F]+;)(?:([^\W\d][\w.-]*);)?")
_NUMERIC_REFERENCES = re.compile(r"(?:&#(?:[0-9]{1,7}|x[0-9a-fA-F]{1,6});)+")
_BARE_LESS_THAN = re.compile(r"<(?![^\W\d]|[/!?])")
_LITERAL_START = re.compile(r"<!\[CDATA\[|<!--")
_LITERAL_ENDS = {"<![CDATA[": "]]>", "<!--": "-->"}
_PREDEFINED_ENTITIES = ("amp", "lt", "gt", "quot", "apos")
# ISO 8879's Greek entities, such as &agr;, which TEI P4 uses and HTML lacks.
_GREEK_LETTERS = dict(
    zip(
        "a b g d e z ee th i k l m n x o p r sf s t u ph kh ps oh".split(),
        "αβγδεζηθικλμνξοπρςστυφχψω",
        strict=True,
    )
)


def _find_declared_encoding(prefix: bytes) -> str | None:
    declaration = _XML_ENCODING.search(prefix) or _HTML_CHARSET.search(prefix)
    if declaration:
        name = declaration[1].decode()
        if name.lower().startswith("utf"):  # A declaration that is legible as ASCII is not UTF-16.
            return "utf-8"
        if plain_text.is_known_encoding(name):
            return name
    return "utf-8" if prefix.removeprefix(codecs.BOM_UTF8).startswith(b"<?xml") else None


def decode_markup(
    stream: IO[bytes], source_name: str, default_encoding: str, report_message: MessageHandler
) -> Iterator[str]:
    """Decode seekable XML or HTML in the encoding that it declares, or else `default_encoding`."""
    encoding = _find_declared_encoding(stream.read(_DECLARATION_BYTES)) or default_encoding
    stream.seek(0)
    return plain_text.decode_stream(stream, source_name, encoding, report_message)


def _look_up_entity(name: str) -> str | None:
    """Return the text of an entity of the standard sets, whose DTDs are never fetched."""
    if f"{name};" in html.entities.html5:
        return html.entities.html5[f"{name};"]
    if name.endswith("gr") and name[:-2].lower() in _GREEK_LETTERS:
        letter = _GREEK_LETTERS[name[:-2].lower()]
    else:
        try:
            letter = unicodedata.lookup(f"LATIN SMALL LETTER {name}")  # yogh, wynn
        except KeyError:
            return None
    return letter.upper() if name[0].isupper() else letter


def _encode_references(text: str) -> str:
    return "".join(f"&#{ord(character)};" for character in text)


def _repair_numeric_references(match: re.Match[str]) -> str:
    """Drop control characters, and join the surrogate pairs that some programs write for emoji."""
    numbers = match[0].replace("&#", "").split(";")[:-1]
    codes = [int(number[1:], 16) if number[0] == "x" else int(number) for number in numbers]
    text = "".join(chr(code) for code in codes if code <= sys.maxunicode)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _encode_references(_CONTROL_CHARACTER.sub("", text))


def _align_chunks(chunks: Iterable[str]) -> Iterator[str]:
    """Re-split `chunks` so that no reference or delimiter spans two, and drop leading space."""
    remainder = ""
    is_start = True
    for chunk in chunks:
        text = remainder + _CONTROL_CHARACTER.sub("", chunk)
        if is_start:
            text = text.lstrip("\ufeff \t\n")
            is_start = not text
        split_index = max(text.rfind(">"), text.rfind("\n")) + 1
        if len(text) - split_index > limits.MAX_LINE_CHARACTERS:
            split_index = len(text)
        remainder = text[split_index:]
        yield text[:split_index]
    yield remainder


def repair_xml(chunks: Iterable[str], log: OmissionLog) -> Iterator[str]:
    """Escape a bare `&` or `<`, and resolve the entities that the document does not declare.

    CDATA sections and comments are unchanged. An unknown entity is removed, and added to `log`.
    """
    declared_entities = set(_PREDEFINED_ENTITIES)

    def replace_reference(match: re.Match[str]) -> str:
        name = match[1]
        if not name:
            return "&amp;"
        if name in declared_entities:
            return match[0]
        text = _look_up_entity(name)
        if text is None:
            log.add_unreadable_item(f"the undefined entity &{name[:40]};")
        return _encode_references(text or "")

    def repair_text(text: str) -> str:
        declared_entities.update(_ENTITY_DECLARATION.findall(text))
        if "&#" in text:
            text = _NUMERIC_REFERENCES.sub(_repair_numeric_references, text)
        return _BARE_LESS_THAN.sub("&lt;", _REFERENCE.sub(replace_reference, text))

    literal_end = ""  # the delimiter that ends the open CDATA section or comment
    for chunk in _align_chunks(chunks):
        offset = 0
        while offset < len(chunk):
            if literal_end:
                end_offset = chunk.find(literal_end, offset)
                if end_offset < 0:
                    end_offset = len(chunk)
                else:
                    literal_end = ""
                yield chunk[offset:end_offset]
            else:
                literal_start = _LITERAL_START.search(chunk, offset)
                end_offset = literal_start.end() if literal_start else len(chunk)
                literal_end = _LITERAL_ENDS[literal_start[0]] if literal_start else ""
                yield repair_text(chunk[offset:end_offset])
            offset = end_offset
