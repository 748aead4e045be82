"""Assembly of a document's text fragments into lines, one for each paragraph."""

from iliad_cls.common import limits
from iliad_cls.data.readers import messages, omissions
from iliad_cls.data.readers.sections import SectionLine, SectionStart

_HYPHENS = "-¬\xad‐⸗"


def _split_paragraphs(text: str) -> list[str]:
    """Split `text` at newlines, collapse white space, and drop empty paragraphs."""
    paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("\n"))
    return [paragraph for paragraph in paragraphs if paragraph]


class ParagraphBuilder:
    """Receives text and breaks in document order, and produces lines.

    Between `begin_capture` and `end_capture`, text is diverted to a buffer of its own, so that a
    reader can choose among alternatives, or move or omit text after it has seen all of it.
    """

    def __init__(self, source_name: object) -> None:
        self.source_name = source_name
        self.log = omissions.OmissionLog()
        self.pending_sections: list[SectionStart] = []  # attached to the next line
        self.fragment_count = 0  # of all text added so far
        self._lines: list[str] = []
        self._line_count = 0
        self._fragments: list[str] = []  # of the current paragraph or capture
        self._suspended_fragments: list[list[str]] = []  # one list for each open capture
        self._buffered_length = 0
        self._floating_texts: list[str] = []
        self._is_heading = False
        self._heading_lines: list[str] = []
        self._is_inside_word = False

    @property
    def is_capturing(self) -> bool:
        """Whether a capture is open."""
        return bool(self._suspended_fragments)

    def get_last_character(self) -> str:
        """Return the last character of the current paragraph or capture, or "" if it is empty."""
        return self._fragments[-1][-1:] if self._fragments else ""

    def add_text(self, text: str) -> None:
        """Append `text` to the current paragraph. A newline in it is a paragraph break."""
        if self._is_inside_word:
            text = text.lstrip()
            self._is_inside_word = not text
        if not text:
            return
        self._fragments.append(text)
        self.fragment_count += 1
        self._buffered_length += len(text)
        if self._buffered_length > limits.MAX_LINE_CHARACTERS:
            raise messages.build_line_length_error(self.source_name, self._line_count + 1)

    def add_floating_text(self, text: str) -> None:
        """Place `text` after the current paragraph, so that a text box splits no sentence."""
        self._floating_texts.append(text)

    def join_word(self) -> None:
        """Remove the hyphen and white space before this point, and the white space after it."""
        while self._fragments and self._fragments[-1].isspace():
            self._fragments.pop()
        if self._fragments:
            self._fragments[-1] = self._fragments[-1].rstrip().rstrip(_HYPHENS)
        self._is_inside_word = True

    def begin_capture(self) -> None:
        """Divert text until the matching `end_capture`."""
        self._suspended_fragments.append(self._fragments)
        self._fragments = []

    def end_capture(self) -> str:
        """Return the text added since `begin_capture`, with breaks as newlines."""
        text = "".join(self._fragments)
        self._fragments = self._suspended_fragments.pop()
        self._buffered_length -= len(text)
        return text

    def begin_heading(self, level: int | None = None) -> None:
        """Mark the text up to `end_heading` as a heading.

        Args:
            level: Level of a section that it starts. If None, it belongs to the innermost
                pending section.
        """
        if self.is_capturing:
            return
        self.end_heading()
        self._is_heading = True
        if level is not None:
            self.pending_sections.append(SectionStart(level, name="", is_heading_only=True))

    def end_heading(self) -> None:
        """End the current paragraph, and emit the open heading if there is one."""
        self.end_paragraph()
        if self.is_capturing or not self._is_heading:
            return
        heading = " ".join(self._heading_lines)
        if self.pending_sections:
            section = self.pending_sections.pop()
            if heading or not section.is_heading_only:
                name = section.name or heading
                self.pending_sections.append(section._replace(name=name))
        for line in self._heading_lines:
            self._emit_line(line)
        self._heading_lines = []
        self._is_heading = False

    def end_paragraph(self) -> None:
        """End the current paragraph, unless `join_word` is waiting for the rest of a word."""
        if self._is_inside_word:
            return
        if self.is_capturing:
            self.add_text("\n")
            return
        if not self._fragments and not self._floating_texts:
            return
        text = "\n".join(["".join(self._fragments), *self._floating_texts])
        self._fragments = []
        self._floating_texts = []
        self._buffered_length = 0
        for paragraph in _split_paragraphs(text):
            if self._is_heading:
                self._heading_lines.append(paragraph)
            else:
                self._emit_line(paragraph)

    def _emit_line(self, paragraph: str) -> None:
        line = paragraph + "\n"
        if self.pending_sections or self._is_heading:
            line = SectionLine.from_text(line, self.pending_sections, is_heading=self._is_heading)
            self.pending_sections = []
        self._lines.append(line)
        self._line_count += 1
        self.log.read_word_count += omissions.count_words(paragraph)

    def add_marker(self, marker: str) -> None:
        """End the current paragraph, and put the object `marker` in the stream of lines."""
        self.end_paragraph()
        self._lines.append(marker)

    def end_document(self) -> None:
        """Emit everything that is still buffered, at the end of the document."""
        self._is_inside_word = False
        while self.is_capturing:
            self.add_text(self.end_capture())
        self.end_heading()

    def pop_lines(self) -> list[str]:
        """Return the lines completed since the last call."""
        lines = self._lines
        self._lines = []
        return lines
