"""Reader for teiCorpus files, as a table with the columns text, author and work."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import markup, omissions, tei, xml_input
from iliad_cls.data.readers.markup import Attributes, CloseAction
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.paragraphs import ParagraphBuilder
from iliad_cls.data.readers.rows import MissingColumnsError, Row, has_columns

_COLUMNS = ("text", "author", "work")
_MEMBER_TAGS = ("TEI", "TEI.2")
_CORPUS_TAGS = ("teiCorpus", "teiCorpus.2")
# Children of <author> that are not part of the name.
_NON_NAME_TAGS = ("idno", "note", "date", "affiliation", "email", "birth", "death")


class _MemberEnd(str):
    """An empty line that ends one <TEI> element, and carries its header's values."""

    author = ""
    work_title = ""


class _CorpusExtractor(tei.TeiExtractor):
    """Extracts each member's text, and the authors and title in its title statement."""

    def __init__(self, builder: ParagraphBuilder) -> None:
        super().__init__(builder)
        # One entry for each open corpus or member. A member inherits its corpus's authors.
        self._author_lists: list[list[str]] = [[]]
        self._title = ""

    def _is_in_header(self) -> bool:
        return "teiHeader" in self.open_tags

    def get_omission_reason(self, tag: str, attributes: Attributes) -> str | None:
        """Enter the header only as far as the title statement's authors and titles."""
        parent = self.open_tags[-1]
        if tag == "teiHeader":
            return None
        if not self._is_in_header():
            return super().get_omission_reason(tag, attributes)
        if parent in ("teiHeader", "fileDesc", "titleStmt"):
            is_read = tag in ("fileDesc", "titleStmt", "author", "title")
            return None if is_read else omissions.METADATA
        return omissions.METADATA if tag in _NON_NAME_TAGS else None

    def open_element(self, tag: str, attributes: Attributes) -> CloseAction:
        """Dispatch on the element's tag."""
        if tag in _MEMBER_TAGS or tag in _CORPUS_TAGS:
            self._author_lists.append([])
            self._title = ""
            return self._close_member if tag in _MEMBER_TAGS else self._close_corpus
        if not self._is_in_header():
            return super().open_element(tag, attributes)
        if self.open_tags[-1] != "titleStmt":
            self.builder.add_text(" ")  # <forename> and <surname> may have none between them.
            return None
        return self.capture_element(self._add_author if tag == "author" else self._set_title)

    def _add_author(self, text: str) -> None:
        if text.strip():
            self._author_lists[-1].append(" ".join(text.split()))

    def _set_title(self, text: str) -> None:
        self._title = self._title or " ".join(text.split())

    def _close_corpus(self) -> None:
        self._author_lists.pop()

    def _close_member(self) -> None:
        marker = _MemberEnd()
        authors = next((names for names in reversed(self._author_lists) if names), [])
        marker.author = " and ".join(authors)
        marker.work_title = self._title
        self._author_lists.pop()
        self.builder.add_marker(marker)


def read_rows(
    path: Path, required_columns: Sequence[str], encoding: str, report_message: MessageHandler
) -> Iterator[Row]:
    """Yield one row for each <TEI> element. Its work is its title, made unique by a number."""
    if not has_columns(_COLUMNS, required_columns):
        raise MissingColumnsError(path, required_columns, _COLUMNS)
    builder = ParagraphBuilder(path)
    title_counts: Counter[str] = Counter()
    member_lines: list[str] = []
    with path.open("rb") as stream:
        chunks = xml_input.decode_markup(stream, str(path), encoding, report_message)
        for line in markup.extract_xml_lines(chunks, _CorpusExtractor(builder)):
            if not isinstance(line, _MemberEnd):
                member_lines.append(line)
                continue
            title = line.work_title or path.stem
            title_counts[title] += 1
            work = title if title_counts[title] == 1 else f"{title} ({title_counts[title]})"
            yield {"text": "".join(member_lines), "author": line.author, "work": work}
            member_lines = []
    if not title_counts:
        raise UserError(
            f"{path} is a teiCorpus without <TEI> elements. If it includes other files with "
            "XInclude, give those files instead."
        )
    builder.log.report_counts(path, report_message)
