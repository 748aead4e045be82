"""Reader for OpenDocument text."""

from collections.abc import Iterator
from pathlib import Path

from iliad_cls.data.readers import archives, markup, messages, omissions
from iliad_cls.data.readers.markup import Attributes, CloseAction
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.paragraphs import ParagraphBuilder

get_unpacked_size = archives.get_unpacked_size

_OMITTED_TAGS = {
    **dict.fromkeys(
        """
        table-of-content alphabetical-index illustration-index table-index object-index user-index
        """.split(),
        omissions.CONTENTS,
    ),
    **dict.fromkeys("scripts forms settings binary-data".split(), omissions.NOT_TEXT),
    "tracked-changes": omissions.DELETIONS,
    "note": omissions.NOTES,
    "annotation": omissions.COMMENTS,
    "master-styles": omissions.HEADERS,
    "ruby-text": omissions.RUBY,
    "number": omissions.NUMBERING,
    "math": omissions.FORMULAS,
}
_CHARACTER_TAGS = {"s": " ", "tab": " ", "line-break": "\n"}
_DRAWING_TAGS = frozenset("frame custom-shape rect ellipse circle polygon path line g".split())
_PARAGRAPH_TAGS = frozenset(["p", "h"])
_METADATA_TAGS = frozenset(["creator", "date", "creator-initials"])


class OdtExtractor(markup.TextExtractor):
    """Extracts the visible text of `styles.xml` and then `content.xml`, or of a flat document."""

    def __init__(self, builder: ParagraphBuilder) -> None:
        super().__init__(builder)
        self._hidden_styles: set[str] = set()
        self._style_name = ""  # of the style being defined

    def get_omission_reason(self, tag: str, attributes: Attributes) -> str | None:
        """Decide by the tag or by visibility."""
        if tag in ("title", "desc") and self.open_tags[-1] in _DRAWING_TAGS:
            return omissions.FIGURES
        if tag == "meta" and self.open_tags[-1] == "document":  # Elsewhere it is a span of text.
            return omissions.NOT_TEXT
        is_hidden = (
            (tag == "section" and attributes.get("display") == "none")
            or (tag == "hidden-text" and attributes.get("is-hidden") == "true")
            or (tag in ("p", "h", "span") and attributes.get("style-name") in self._hidden_styles)
        )
        return omissions.HIDDEN if is_hidden else _OMITTED_TAGS.get(tag)

    def open_element(self, tag: str, attributes: Attributes) -> CloseAction:
        """Dispatch on the element's tag."""
        if tag == "p":
            return self.open_block()
        if tag == "h":
            level = attributes.get("outline-level", "")
            return self.open_heading(int(level[:2]) if level.isdecimal() else 1)
        if tag in _DRAWING_TAGS:
            return self.capture_element(self.builder.add_floating_text)
        if tag in _CHARACTER_TAGS:
            self.builder.add_text(_CHARACTER_TAGS[tag])
        elif tag == "style":
            self._style_name = attributes.get("name", "")
            self._set_style_hidden(attributes.get("parent-style-name") in self._hidden_styles)
        elif tag == "text-properties" and "display" in attributes and self.open_tags[-1] == "style":
            self._set_style_hidden(attributes["display"] == "none")
        elif tag in ("object", "object-ole") and "href" in attributes:
            self.builder.log.add_unreadable_item("an embedded object")
        return None

    def _set_style_hidden(self, is_hidden: bool) -> None:
        if is_hidden:
            self._hidden_styles.add(self._style_name)
        else:
            self._hidden_styles.discard(self._style_name)

    def add_text(self, text: str) -> None:
        """Take text from paragraphs only. Styles contain text too, such as date formats."""
        if not _PARAGRAPH_TAGS.isdisjoint(self.open_tags):
            super().add_text(text)

    def add_omitted_text(self, text: str, tag: str) -> None:
        """Count the text of a comment or deletion, but not its author and date."""
        if tag not in _METADATA_TAGS:
            super().add_omitted_text(text, tag)


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the paragraphs of the document body. A text box follows its anchor paragraph."""
    builder = ParagraphBuilder(path)
    extractor = OdtExtractor(builder)
    with archives.open_archive(path, "ODT") as archive:
        manifest = markup.parse_xml_tree(archive.open("META-INF/manifest.xml"), path)
        if manifest.findall(".//{*}encryption-data"):
            raise messages.build_encrypted_file_error(path)
        member_names = ["styles.xml"] if "styles.xml" in archive.namelist() else []
        for member_name in [*member_names, "content.xml"]:
            stream = archive.open(member_name)
            yield from markup.extract_member_lines(stream, extractor, report_message)
    builder.log.report_counts(path, report_message)
