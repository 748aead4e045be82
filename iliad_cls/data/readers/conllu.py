"""Reader for CoNLL-U and CoNLL-X treebanks. See https://universaldependencies.org/format.html."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import detokenizer, messages, plain_text
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.sections import SectionLine, SectionStart

_TOKEN_ID = re.compile(r"(\d{1,9})(?:-(\d{1,9})|(\.\d+))?")  # word, multiword token or empty node
_COMMENT = re.compile(r"#\s*(text|newdoc)(?: id)?\s*(?:=\s*(.*))?")


@dataclass
class _Sentence:
    forms: list[str] = field(default_factory=list)
    has_space_after: list[bool] = field(default_factory=list)
    text: str = ""  # from the comment `# text =`
    document_id: str | None = None  # from the comment `# newdoc`


def _parse_sentences(lines: Iterable[str], path: Path) -> Iterator[_Sentence]:
    """Yield each sentence with its surface tokens: `du`, and not its words `de` and `le`."""
    sentence = _Sentence()
    last_covered_id = 0
    character_count = 0
    for line_number, raw_line in enumerate(itertools.chain(lines, [""]), 1):
        line = raw_line.strip(" \t\n\ufeff")
        if not line:
            if sentence.forms:
                yield sentence
                sentence = _Sentence()
            last_covered_id = 0
            character_count = 0
        elif line.startswith("#"):
            comment = _COMMENT.fullmatch(line)
            if comment and comment[1] == "text":
                sentence.text = comment[2] or ""
            elif comment:
                sentence.document_id = comment[2] or ""
        else:
            fields = line.split("\t") if "\t" in line else line.split()
            token_id = _TOKEN_ID.fullmatch(fields[0])
            if not token_id or len(fields) < 2:
                raise UserError(
                    f"{path}, line {line_number}: expected a CoNLL-U token (ID, FORM and further "
                    f"columns, separated by tabs), but found {line[:40]!r}. Correct that line."
                )
            if token_id[3] or int(token_id[1]) <= last_covered_id:
                continue
            last_covered_id = int(token_id[2] or 0)
            sentence.forms.append(fields[1])
            sentence.has_space_after.append("SpaceAfter=No" not in fields[-1])
            character_count += len(fields[1]) + 1
            if character_count > limits.MAX_LINE_CHARACTERS:
                raise messages.build_line_length_error(path, line_number)


def _join_tokens(sentence: _Sentence, spacer: detokenizer.Detokenizer | None) -> str:
    """Join tokens by convention or, if `spacer` is None, as their `SpaceAfter` says."""
    pieces = []
    for form, has_space_after in zip(sentence.forms, sentence.has_space_after, strict=True):
        token = detokenizer.unescape_token(form)
        if spacer:
            pieces.append(f" {token}" if spacer.needs_space_before(token) else token)
        else:
            pieces.append(f"{token} " if has_space_after else token)
    return "".join(pieces).strip()


def _build_line(text: str, starts: list[SectionStart]) -> str:
    return SectionLine.from_text(text + "\n", starts, is_heading=False) if starts else text + "\n"


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield one line for each sentence. Each `# newdoc` starts a section.

    A sentence's text is its `# text` comment. Without one, its tokens are spaced as `SpaceAfter`
    says or, in a file that has not used that attribute, by typographic convention.
    """
    spacer: detokenizer.Detokenizer | None = detokenizer.Detokenizer()
    document_count = 0
    sentence_count = 0
    previous_text = ""
    starts: list[SectionStart] = []
    for sentence in _parse_sentences(plain_text.read_lines(path, encoding, report_message), path):
        sentence_count += 1
        if not all(sentence.has_space_after):
            spacer = None
        text = sentence.text or _join_tokens(sentence, spacer)
        # A sentence splitter may leave a closing mark at the start of the next sentence.
        if previous_text and sentence.forms[0] in detokenizer.CLOSING_MARKS:
            previous_text += text[0]
            text = text[1:].lstrip()
        if previous_text:
            yield _build_line(previous_text, starts)
            starts = []
        previous_text = text
        if sentence.document_id is not None:
            document_count += 1
            starts = [SectionStart(1, sentence.document_id or str(document_count))]
    if previous_text:
        yield _build_line(previous_text, starts)
    report_message(f"{path}: read {sentence_count:,} sentences of CoNLL-U, without annotation.")
