"""Streaming extraction of text from XML and HTML. Each format subclasses `TextExtractor`."""

import functools
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from lxml import etree

from iliad_cls.common import limits
from iliad_cls.data.readers import messages, xml_input
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.paragraphs import ParagraphBuilder

Attributes = Mapping[str, str]
CloseAction = Callable[[], None] | None


@functools.lru_cache(maxsize=1_024)
def strip_namespace(name: str) -> str:
    """Return the local part of a name in lxml's `{namespace}local` notation."""
    return name.rpartition("}")[2]


class TextExtractor:
    """A target for lxml's parsers, which then build no tree.

    A subclass defines `get_omission_reason`, `open_element` and, if it needs to, `add_text`.
    They receive names without namespaces, and never the content of an omitted element.
    lxml requires the method names `start`, `end`, `data` and `close`.
    """

    def __init__(self, builder: ParagraphBuilder) -> None:
        self.builder = builder
        self.open_tags = [""]  # the ancestors, below a sentinel
        self._close_actions: list[CloseAction] = []
        self._omitted_depth = 0  # number of open elements, from the outermost omitted one
        self._omission_reason = ""
        self._omitted_fragments: list[str] = []

    def get_omission_reason(self, tag: str, attributes: Attributes) -> str | None:
        """Return why the element and its content are left out, or None to read it."""
        return None

    def open_element(self, tag: str, attributes: Attributes) -> CloseAction:
        """Handle a start tag, and return a function to call at the end tag, if any."""
        raise NotImplementedError

    def add_text(self, text: str) -> None:
        """Handle character data. A newline in the source is white space."""
        self.builder.add_text(text.replace("\n", " "))

    def add_omitted_text(self, text: str, tag: str) -> None:
        """Count `text`, which is directly inside the omitted element or its descendant `tag`."""
        self._omitted_fragments.append(text)

    def open_block(self) -> CloseAction:
        """Start an element that is a paragraph of its own."""
        self.builder.end_paragraph()
        return self.builder.end_paragraph

    def open_heading(self, level: int | None = None) -> CloseAction:
        """Start a heading element. `level` is as for `ParagraphBuilder.begin_heading`."""
        self.builder.begin_heading(level)
        return self.builder.end_heading

    def capture_element(self, handle_text: Callable[[str], None]) -> CloseAction:
        """Divert an element's text, and pass it to `handle_text` at the end tag."""
        self.builder.begin_capture()
        return lambda: handle_text(self.builder.end_capture())

    def _count_omitted_text(self) -> None:
        self.builder.log.add_omitted_text(self._omission_reason, "".join(self._omitted_fragments))
        self._omitted_fragments.clear()

    def start(self, qualified_tag: str, qualified_attributes: Attributes) -> None:
        """Receive a start tag from the parser."""
        tag = strip_namespace(qualified_tag)
        if self._omitted_depth:
            self._omitted_depth += 1
        else:
            attributes = {
                strip_namespace(name): value for name, value in qualified_attributes.items()
            }
            reason = self.get_omission_reason(tag, attributes)
            if reason:
                self._omission_reason = reason
                self._omitted_depth = 1
            else:
                self._close_actions.append(self.open_element(tag, attributes))
        self.open_tags.append(tag)

    def end(self, qualified_tag: str) -> None:
        """Receive an end tag from the parser."""
        self.open_tags.pop()
        if self._omitted_depth:
            self._omitted_depth -= 1
            if self._omitted_fragments:
                self._count_omitted_text()
            return
        close_action = self._close_actions.pop()
        if close_action:
            close_action()

    def data(self, text: str) -> None:
        """Receive character data from the parser."""
        if self._omitted_depth:
            self.add_omitted_text(text, self.open_tags[-1])
        else:
            self.add_text(text)

    def close(self) -> None:
        """Receive the end of the document from the parser."""
        self._count_omitted_text()
        self.builder.end_document()


def _feed_parser(
    parser: Any, chunks: Iterable[str] | Iterable[bytes], builder: ParagraphBuilder
) -> Iterator[str]:
    try:
        for chunk in chunks:
            parser.feed(chunk)
            yield from builder.pop_lines()
        parser.close()
    except etree.LxmlError as error:
        cause = getattr(error, "msg", error)
        raise messages.build_corrupt_file_error(builder.source_name, "XML", cause) from None
    yield from builder.pop_lines()


def extract_xml_lines(chunks: Iterable[str], extractor: TextExtractor) -> Iterator[str]:
    """Yield the lines that `extractor` finds in decoded XML. No external entity is loaded."""
    # libxml2 bounds the expansion of internal entities.
    parser = etree.XMLParser(
        target=extractor, encoding="utf-8", resolve_entities="internal", no_network=True
    )
    repaired_chunks = xml_input.repair_xml(chunks, extractor.builder.log)
    return _feed_parser(parser, (chunk.encode() for chunk in repaired_chunks), extractor.builder)


def extract_html_lines(chunks: Iterable[str], extractor: TextExtractor) -> Iterator[str]:
    """Yield the lines that `extractor` finds in decoded HTML."""
    parser = etree.HTMLParser(target=extractor, no_network=True)
    parser.feed(" ")  # The parser raises an error if it is closed without input.
    return _feed_parser(parser, (chunk.replace("\0", "") for chunk in chunks), extractor.builder)


def extract_member_lines(
    stream: IO[bytes], extractor: TextExtractor, report_message: MessageHandler
) -> Iterator[str]:
    """Yield the lines that `extractor` finds in an XML member of an archive, and close it."""
    with stream:
        source_name = str(extractor.builder.source_name)
        chunks = xml_input.decode_markup(stream, source_name, "utf-8", report_message)
        yield from extract_xml_lines(chunks, extractor)


def parse_xml_tree(stream: IO[bytes], path: Path) -> Any:
    """Parse a small archive member, such as a manifest, close it, and return its root element."""
    with stream:
        content = stream.read(limits.MAX_LINE_CHARACTERS).lstrip()
    try:
        parser = etree.XMLParser(resolve_entities=False)
        return etree.parse(io.BytesIO(content), parser).getroot()
    except etree.LxmlError as error:
        raise messages.build_corrupt_file_error(path, "XML", error) from None
