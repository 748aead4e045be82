"""Text extraction from TEI P4 and P5: one reading of the author's words, without apparatus."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from iliad_cls.data.readers import markup, omissions
from iliad_cls.data.readers.detokenizer import CLOSING_MARKS, Detokenizer
from iliad_cls.data.readers.markup import Attributes, CloseAction
from iliad_cls.data.readers.paragraphs import ParagraphBuilder
from iliad_cls.data.readers.sections import SectionStart

_VARIANTS = "variant readings"
_EDITORIAL = "editorial matter"
_OMITTED_TAGS = {
    **dict.fromkeys(
        "teiHeader standOff facsimile spanGrp linkGrp interpGrp fs".split(), omissions.METADATA
    ),
    **dict.fromkeys(
        "front back castList byline docAuthor docImprint trailer argument".split(),
        omissions.FRONT_MATTER,
    ),
    **dict.fromkeys(
        "desc bibl listBibl surplus metamark gap index incident kinesic vocal".split(), _EDITORIAL
    ),
    **dict.fromkeys("listApp wit witDetail".split(), _VARIANTS),
    "sourceDoc": "the documentary transcription (sourceDoc)",
    "note": omissions.NOTES,
    "speaker": omissions.SPEAKERS,
    "stage": "stage directions",
    "set": "stage directions",
    "fw": omissions.HEADERS,
    "del": omissions.DELETIONS,
    "figure": omissions.FIGURES,
    "figDesc": omissions.FIGURES,
    "formula": omissions.FORMULAS,
    "rt": omissions.RUBY,
}
_DIVISION_TAGS = frozenset(["div", *(f"div{depth}" for depth in range(8))])
_PARAGRAPH_TAGS = frozenset(
    "p l ab u item cell label dateline salute signed opener closer addrLine".split()
)
_CONTAINER_TAGS = frozenset(
    "TEI text group body floatingText lg sp list table row epigraph postscript".split()
)
# Any other element is inline inside a paragraph. Outside one, only these are.
_INLINE_TAGS = frozenset(
    """
    hi emph foreign name persName placeName orgName rs title term date num abbr expan ex am corr
    reg sic orig add supplied unclear damage seg phr cl m c g q said ref ptr anchor pb cb milestone
    """.split()
)
# Of the alternatives in <choice> or <app>, the first of the lowest rank is read.
_READING_RANKS = {
    **dict.fromkeys("lem corr reg abbr ex".split(), 0),
    **dict.fromkeys("rdg sic orig expan am".split(), 2),
}
_DEFAULT_READING_RANK = 1
_ALTERNATIVE_PARENTS = ("choice", "app", "rdgGrp")
_WRAPPER_DIVISION_TYPES = ("play", "edition", "translation", "text")
_QUOTED_TEXT_TAGS = frozenset(["floatingText", "sp", "quote", "q"])


class _Reading(NamedTuple):
    rank: int
    text: str


@dataclass
class _Division:
    act_number: str = ""
    child_counts: Counter[str] = field(default_factory=Counter)  # by division type


class _TokenSpacer:
    """Decides the spacing of <w> and <pc>, between which white space may be mere indentation."""

    def __init__(self) -> None:
        self.gap: str | None = None  # white space since the last token; None after other text
        self._detokenizer = Detokenizer()
        self._joins_next = False
        self._follows_word = False
        self._has_seen_gap = False
        self._has_seen_join = False

    def get_separator(self, token: str, attributes: Attributes) -> str:
        """Return "" or " " to precede `token`, and advance past it."""
        join = attributes.get("join", "")
        part = attributes.get("part", "")
        is_conventional = self._detokenizer.needs_space_before(token)
        self._has_seen_join = self._has_seen_join or bool(join)
        separates_words = self._follows_word and token[:1].isalnum()
        if self.gap is None or self._joins_next or join in ("left", "both") or part in ("M", "F"):
            needs_space = False
        elif self.gap:
            self._has_seen_gap = True
            needs_space = is_conventional or (self._has_seen_join and token not in CLOSING_MARKS)
        else:  # If other tokens have white space between them, its absence is significant.
            needs_space = is_conventional and (separates_words or not self._has_seen_gap)
        self._joins_next = join in ("right", "both")
        self._follows_word = token[-1:].isalnum()
        self.gap = ""
        return " " if needs_space else ""


class TeiExtractor(markup.TextExtractor):
    """Extracts the body of a TEI document, and its divisions as sections."""

    def __init__(self, builder: ParagraphBuilder) -> None:
        super().__init__(builder)
        self._divisions = [_Division()]
        self._reading_lists: list[list[_Reading]] = []  # one for each open <choice> or <app>
        self._paragraph_depth = 0
        self._spacer = _TokenSpacer()
        self._is_in_token = False
        self._has_inner_expansion = False

    def get_omission_reason(self, tag: str, attributes: Attributes) -> str | None:
        """Leave out what is not the author's running text."""
        parent = self.open_tags[-1]
        if attributes.get("type") in ("notes", "noteAnchor"):
            return omissions.NOTES
        if tag == "expan" and parent == "abbr":
            self._has_inner_expansion = True
            return _VARIANTS
        if tag == "app" and "from" in attributes:  # Its lemma is in the text that it points to.
            return _VARIANTS
        if tag == "rdg" and parent not in _ALTERNATIVE_PARENTS:
            return _VARIANTS
        if tag == "w" and self._is_in_token and "norm" in attributes:
            return omissions.NOT_TEXT  # a syntactic word, inside the contraction that was written
        return _OMITTED_TAGS.get(tag)

    def open_element(self, tag: str, attributes: Attributes) -> CloseAction:
        """Dispatch on the element's tag."""
        if tag in _ALTERNATIVE_PARENTS:
            return self._open_alternatives()
        if self.open_tags[-1] in _ALTERNATIVE_PARENTS:
            rank = _READING_RANKS.get(tag, _DEFAULT_READING_RANK)
            return self._open_reading(rank) if tag not in ("lb", "pb", "anchor") else None
        if tag in ("w", "pc") and not self._is_in_token:
            self._is_in_token = True
            return self.capture_element(lambda text: self._add_token(text, attributes))
        if attributes.get("break") == "no" or attributes.get("ref", "").startswith("char:EOL"):
            self.builder.join_word()
            self._spacer.gap = None
            return self.capture_element(lambda hyphen: self.builder.join_word())
        if tag in _DIVISION_TAGS:
            return self._open_division(attributes)
        if tag == "head" or tag in _PARAGRAPH_TAGS:
            return self._open_paragraph(is_heading=tag == "head")
        if tag == "abbr":
            self._has_inner_expansion = False
            return self.capture_element(self._add_abbreviation)
        if tag == "include":
            self.builder.log.add_unreadable_item("files included with XInclude")
        elif tag == "space" or (tag == "s" and self._spacer.gap is None):
            self.builder.add_text(" ")
        elif tag == "lb" or tag in _CONTAINER_TAGS:
            return None if self._is_in_token else self.open_block()
        elif not self._paragraph_depth and not self._is_in_token and tag not in _INLINE_TAGS:
            return self._open_paragraph(is_heading=False)
        return None

    def add_text(self, text: str) -> None:
        """Drop the white space that only indents the children of an element."""
        if text.isspace():
            parent = self.open_tags[-1]
            if parent in _ALTERNATIVE_PARENTS or parent == "subst":
                return
            if self._is_in_token and "\n" in text:
                return
            if self._spacer.gap is not None and not self._is_in_token and parent != "c":
                self._spacer.gap += " "
                return
        if not self._is_in_token:
            self._flush_gap()
        super().add_text(text)

    def _flush_gap(self) -> None:
        """Keep the white space after a token, because what follows is not a token."""
        if self._spacer.gap:
            self.builder.add_text(" ")
        self._spacer.gap = None

    def _add_token(self, text: str, attributes: Attributes) -> None:
        self._is_in_token = False
        token = text.strip()
        if not token:
            return
        self.builder.add_text(self._spacer.get_separator(token, attributes) + token)
        if text[-1].isspace():
            self._spacer.gap = " "

    def _add_abbreviation(self, text: str) -> None:
        self.builder.add_text(text.rstrip() if self._has_inner_expansion else text)

    def _open_paragraph(self, is_heading: bool) -> CloseAction:
        close_block = self.open_heading() if is_heading else self.open_block()
        self._paragraph_depth += 1

        def close_paragraph() -> None:
            self._paragraph_depth -= 1
            if close_block:
                close_block()

        return close_paragraph

    def _open_reading(self, rank: int) -> CloseAction:
        """Capture one alternative. Each begins with the token spacing that precedes them all."""
        outer_spacer = self._spacer
        self._spacer = _TokenSpacer()
        self._paragraph_depth += 1

        def add_reading(text: str) -> None:
            has_tokens = self._spacer.gap is not None
            self._spacer = outer_spacer
            self._paragraph_depth -= 1
            self._reading_lists[-1].append(_Reading(rank, text.strip() if has_tokens else text))

        return self.capture_element(add_reading)

    def _open_alternatives(self) -> CloseAction:
        is_nested = self.open_tags[-1] in _ALTERNATIVE_PARENTS
        self._reading_lists.append([])

        def select_reading() -> None:
            readings = sorted(self._reading_lists.pop(), key=lambda reading: reading.rank)
            for reading in readings[1:]:
                self.builder.log.add_omitted_text(_VARIANTS, reading.text)
            if is_nested:
                self._reading_lists[-1] += readings[:1]
            elif readings and self._spacer.gap is not None and not self._is_in_token:
                self._add_token(readings[0].text, {})
            elif readings:
                self.builder.add_text(readings[0].text)

        return select_reading

    def _open_division(self, attributes: Attributes) -> CloseAction:
        """Start a section. Acts and scenes are named by number, and others by their heading."""
        self.builder.end_paragraph()
        division_type = (attributes.get("subtype") or attributes.get("type", "")).lower()
        if attributes.get("type", "").lower() in ("act", "scene"):
            division_type = attributes["type"].lower()
        is_quoted = self.builder.is_capturing or not _QUOTED_TEXT_TAGS.isdisjoint(self.open_tags)
        if is_quoted or division_type in _WRAPPER_DIVISION_TYPES:
            return self.builder.end_paragraph
        parent = self._divisions[-1]
        parent.child_counts[division_type] += 1
        number = attributes.get("n") or str(parent.child_counts[division_type])
        start = SectionStart.for_division(
            level=len(self._divisions),
            division_type=division_type,
            number=number,
            act_number=parent.act_number,
        )
        self._divisions.append(_Division(start.name if division_type == "act" else ""))
        self.builder.pending_sections.append(start)

        def close_division() -> None:
            self.builder.end_paragraph()
            self._divisions.pop()
            if self.builder.pending_sections:  # It had no text.
                self.builder.pending_sections.pop()

        return close_division
