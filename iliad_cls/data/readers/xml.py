"""Reader for XML. The root element selects the vocabulary: TEI, XHTML, OpenDocument or other."""

import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import html, markup, odt, omissions, plain_text, tei, xml_input
from iliad_cls.data.readers.markup import Attributes, CloseAction
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.paragraphs import ParagraphBuilder

_COMMENT = re.compile(r"<!--.*?-->", re.S)
_ROOT_TAG = re.compile(r"""(?<!["'])<(?:[\w.-]+:)?([^\W\d][\w.-]*)([^>]*)""")
_TEI_ROOTS = ("TEI", "TEI.2", "tei", "teiCorpus", "teiCorpus.2", "bncDoc", "text", "body", "div")
_UNREAD_NAMESPACES = {
    "schemas.microsoft.com/office/": "Microsoft Office XML. Save it as DOCX or XLSX",
    "schemas.openxmlformats.org/": "a part of an Office file. Give the whole DOCX or XLSX file",
    "schemas-microsoft-com:office": "Microsoft Office XML. Save it as DOCX or XLSX",
    "standards/alto": "ALTO, the output of OCR. Export it as plain text",
    "primaresearch.org/PAGE": "PAGE XML, the output of OCR. Export it as plain text",
}
_OMITTED_TAGS = {
    **dict.fromkeys("teiHeader header meta metadata".split(), omissions.METADATA),
    **dict.fromkeys("script style".split(), omissions.NOT_TEXT),
    "footnote": omissions.NOTES,
    "speaker": omissions.SPEAKERS,
    "stage": "stage directions",
}
_DOCBOOK_AND_JATS_TAGS = {
    **dict.fromkeys("info bookinfo articleinfo indexterm".split(), omissions.METADATA),
    **dict.fromkeys("front back".split(), omissions.FRONT_MATTER),
    "fn": omissions.NOTES,
}
# Further omissions in known vocabularies, by root element.
_OMITTED_TAGS_BY_ROOT = {
    "PLAY": {
        "SPEAKER": omissions.SPEAKERS,
        "STAGEDIR": "stage directions",
        "PERSONAE": omissions.FRONT_MATTER,
        "FM": omissions.FRONT_MATTER,
    },
    "FictionBook": {"description": omissions.METADATA, "binary": omissions.NOT_TEXT},
    "article": _DOCBOOK_AND_JATS_TAGS,
    "book": _DOCBOOK_AND_JATS_TAGS,
    "chapter": _DOCBOOK_AND_JATS_TAGS,
}
_BLOCK_TAGS = frozenset("p para l line br lb div li item head title".split())
_INLINE_TAGS = frozenset(
    "hi emph name q a b i u em strong span sub sup emphasis italic bold link".split()
)
_FIELD_TAGS = frozenset("date time timestamp author url id".split())
_TOKEN_TAGS = frozenset("w pc word token tok".split())


class _GenericExtractor(markup.TextExtractor):
    """Extracts text from any vocabulary. An element is inline if text precedes it in its parent."""

    def __init__(self, builder: ParagraphBuilder, omitted_tags: Mapping[str, str]) -> None:
        super().__init__(builder)
        self._omitted_tags = omitted_tags
        self._text_depth = 0  # depth of the outermost open element that has text of its own

    def get_omission_reason(self, tag: str, attributes: Attributes) -> str | None:
        """Decide by the tag. A date or author is metadata unless it is inside a sentence."""
        if tag in _FIELD_TAGS and not self._text_depth and self.open_tags[-1] not in _BLOCK_TAGS:
            return omissions.METADATA
        return self._omitted_tags.get(tag)

    def open_element(self, tag: str, attributes: Attributes) -> CloseAction:
        """Start a block, unless the element is inline."""
        if tag in _TOKEN_TAGS:
            self.builder.add_text(" ")
            return self._close_inline
        is_inline = tag in _INLINE_TAGS or self._text_depth or self.open_tags[-1] in ("p", "para")
        if is_inline and tag not in _BLOCK_TAGS:
            return self._close_inline
        self.builder.end_paragraph()
        return self._close_block

    def _close_inline(self) -> None:
        if self._text_depth > len(self.open_tags):
            self._text_depth = 0

    def _close_block(self) -> None:
        self._close_inline()
        self.builder.end_paragraph()

    def add_text(self, text: str) -> None:
        """Add `text`, and record that its element has mixed content."""
        if not self._text_depth and not text.isspace():
            self._text_depth = len(self.open_tags)
        super().add_text(text)


def _create_extractor(prefix: str, builder: ParagraphBuilder) -> markup.TextExtractor:
    """Return the extractor for the root element in `prefix`, the start of the document."""
    root = _ROOT_TAG.search(_COMMENT.sub("", prefix))
    root_tag, root_attributes = root.groups() if root else ("", "")
    if root_tag in _TEI_ROOTS or "tei-c.org" in root_attributes:
        return tei.TeiExtractor(builder)
    if root_tag == "html":
        return html.HtmlExtractor(builder)
    if "opendocument:xmlns:office" in root_attributes:
        return odt.OdtExtractor(builder)
    for namespace, description in _UNREAD_NAMESPACES.items():
        if namespace in root_attributes:
            raise UserError(
                f"{builder.source_name} is not in a format that is read: it is {description}."
            )
    return _GenericExtractor(builder, _OMITTED_TAGS | _OMITTED_TAGS_BY_ROOT.get(root_tag, {}))


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the paragraphs of the document, or its lines if it has the suffix but no markup."""
    builder = ParagraphBuilder(path)
    with path.open("rb") as stream:
        chunks = xml_input.decode_markup(stream, str(path), encoding, report_message)
        prefix = next(chunks)
        chunks = itertools.chain([prefix], chunks)
        if prefix.lstrip("\ufeff\0 \t\n").startswith("<"):
            yield from markup.extract_xml_lines(chunks, _create_extractor(prefix, builder))
        else:
            yield from plain_text.split_lines(chunks, str(path), report_message)
    builder.log.report_counts(path, report_message)
