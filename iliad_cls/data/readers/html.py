"""Reader for HTML."""

import re
from collections.abc import Iterator
from pathlib import Path

from iliad_cls.data.readers import markup, omissions, xml_input
from iliad_cls.data.readers.markup import Attributes, CloseAction
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.paragraphs import ParagraphBuilder

_NAVIGATION = "navigation and forms"
# `head` is absent: without a <body> tag, libxml2 puts HTML5 elements such as <article> in it.
OMITTED_TAGS = {
    **dict.fromkeys(
        "script style template svg iframe noembed noframes".split(), omissions.NOT_TEXT
    ),
    **dict.fromkeys("nav button select datalist noscript object".split(), _NAVIGATION),
    "title": omissions.METADATA,
    "textarea": _NAVIGATION,
    "aside": "asides",
    "footer": omissions.HEADERS,
    "math": omissions.FORMULAS,
    "del": omissions.DELETIONS,
    "rt": omissions.RUBY,
    "rp": omissions.RUBY,
    "figcaption": omissions.FIGURES,
}
# Values of `role` (ARIA and DPUB-ARIA, without the prefix `doc-`) and of `epub:type`.
_OMITTED_ROLES = {
    **dict.fromkeys(
        "footnote footnotes endnote endnotes rearnote rearnotes noteref backlink".split(),
        omissions.NOTES,
    ),
    **dict.fromkeys(
        "cover titlepage halftitlepage copyright-page imprint colophon".split(),
        omissions.FRONT_MATTER,
    ),
    **dict.fromkeys("toc index landmarks page-list pagelist loi lot".split(), omissions.CONTENTS),
    **dict.fromkeys("banner contentinfo pageheader pagefooter".split(), omissions.HEADERS),
    "navigation": _NAVIGATION,
    "pagebreak": omissions.NUMBERING,
}
# Converters that predate those roles give a note exactly one of these classes.
_NOTE_CLASS = re.compile(r"(?:sd|Mso)?(?:foot|end)note(?:s|Text|-western)?", re.I)
_LIBREOFFICE_NOTE_ID = re.compile(r"sd(?:foot|end)note\d+")
# An element of such a class is left out only if its whole text is a number or a note's symbol.
_MARKER_CLASS = re.compile(
    r"(?<!\S)(?:(?:l|line|v|verse|p|pg|page|para)[-_]?(?:n|no|nr|num|number)|lineref|pagebreak"
    r"|fnanchor|noteref|footnote-ref|sd(?:foot|end)noteanc|Mso(?:Foot|End)noteReference)(?!\S)",
    re.I,
)
_MARKER_TEXT = re.compile(r"\W*(?:(?i:p|pg|page)\W*)?(?:\d[\d.:]*[a-z]?|[ivxlc]+|(?<=\[)[A-Z])?\W*")
_HIDDEN_STYLE = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_BLOCK_TAGS = frozenset(
    """
    p div br hr li dt dd dl tr td th caption pre blockquote section article main header hgroup
    center address table ul ol body figure details summary form fieldset legend dialog
    """.split()
)
_NUMBER_TAGS = ("span", "a", "small", "sup")
_ORDINAL_SUFFIX = re.compile(r"(?:st|nd|rd|th|s|e|er)\b")


class HtmlExtractor(markup.TextExtractor):
    """Extracts the text that a browser shows, except what the markup sets apart from the body."""

    def __init__(self, builder: ParagraphBuilder) -> None:
        super().__init__(builder)
        self._follows_number = False

    def get_omission_reason(self, tag: str, attributes: Attributes) -> str | None:
        """Decide by the tag, role or visibility."""
        if tag in OMITTED_TAGS:
            return OMITTED_TAGS[tag]
        if tag == "header" and self.open_tags[-1] in ("body", "head"):
            return omissions.HEADERS
        if not attributes:
            return None
        roles = " ".join(attributes.get(name, "") for name in ("role", "type", "epub:type"))
        for role in roles.lower().split():
            reason = _OMITTED_ROLES.get(role.removeprefix("doc-"))
            if reason:
                return reason
        if tag in ("html", "body"):  # Pages hide these until a script has run.
            return None
        is_hidden = attributes.get("hidden", "until-found") != "until-found"
        if is_hidden or _HIDDEN_STYLE.search(attributes.get("style", "")):
            return omissions.HIDDEN
        class_names = attributes.get("class", "").strip()
        if "pg-boilerplate" in class_names.split():
            return "Project Gutenberg's header and licence"
        is_libreoffice_note = _LIBREOFFICE_NOTE_ID.fullmatch(attributes.get("id", ""))
        if is_libreoffice_note or _NOTE_CLASS.fullmatch(class_names):
            return omissions.NOTES
        return None

    def open_element(self, tag: str, attributes: Attributes) -> CloseAction:
        """Start a heading, a block, or an inline element that may hold a line number."""
        if tag in _HEADING_LEVELS:
            return self.open_heading(_HEADING_LEVELS[tag])
        if tag in _BLOCK_TAGS:
            self._follows_number = False
            if _MARKER_CLASS.search(attributes.get("class", "")):
                self.builder.end_paragraph()
                return self.capture_element(self._add_block_unless_marker)
            return self.open_block()
        if _MARKER_CLASS.search(attributes.get("class", "")):
            return self.capture_element(self._add_unless_marker)
        return None

    def _add_unless_marker(self, text: str) -> None:
        if len(text) < 40 and _MARKER_TEXT.fullmatch(text):
            self.builder.log.add_omitted_text(omissions.NUMBERING, text)
            if text != text.strip():
                self.builder.add_text(" ")
        else:
            self.builder.add_text(text)

    def _add_block_unless_marker(self, text: str) -> None:
        self._add_unless_marker(text)
        self.builder.end_paragraph()

    def add_text(self, text: str) -> None:
        """Keep line breaks inside <pre>, and keep a number in its own <span> apart from words."""
        if "pre" not in self.open_tags:
            text = text.replace("\n", " ")
        # Style sheets move such a number to the margin, so the source has no space beside it.
        is_number = self.open_tags[-1] in _NUMBER_TAGS and text.isdecimal()
        if is_number or self._follows_number:
            last_character = self.builder.get_last_character()
            is_after_word = is_number and (last_character.isalpha() or last_character in ";!?")
            is_before_word = self._follows_number and text[:1].isalpha()
            if is_after_word or (is_before_word and not _ORDINAL_SUFFIX.match(text)):
                text = " " + text
        self._follows_number = is_number
        self.builder.add_text(text)


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the paragraphs of a page. A charset that it declares overrides `encoding`."""
    builder = ParagraphBuilder(path)
    with path.open("rb") as stream:
        chunks = xml_input.decode_markup(stream, str(path), encoding, report_message)
        yield from markup.extract_html_lines(chunks, HtmlExtractor(builder))
    builder.log.report_counts(path, report_message)
