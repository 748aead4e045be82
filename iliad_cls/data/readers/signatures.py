"""Detection of the signature at the end of a message's own text."""

from collections.abc import Sequence

from iliad_cls.data.readers import mail_patterns

_MAX_SIGNATURE_LINES = 12  # non-blank lines, without footers
_MAX_SIGNATURE_LINE_WORDS = 9  # A longer line without a contact detail is prose.
_MAX_NAME_WORDS = 5
_MIN_VERSE_LINE_WORDS = 5  # on average; names and job titles are shorter
MAX_SEARCHED_LINES = 60


def _find_footer_start(lines: Sequence[str]) -> int:
    """Return the index of the first of the trailing notices and device signatures in `lines`."""
    footer_start = len(lines)
    paragraph = ""
    for index in reversed(range(len(lines))):
        line = lines[index].strip()
        paragraph = f"{line[:1_000]} {paragraph}"
        is_device_signature = paragraph.strip() == line and mail_patterns.DEVICE_SIGNATURE.match(
            line
        )
        if not line:
            if paragraph.strip():
                break
        elif is_device_signature or mail_patterns.FOOTER.match(paragraph):
            footer_start = index
            paragraph = ""
    return footer_start


def _is_signature_line(line: str) -> bool:
    """Return whether `line` may be a name, job title, address or contact detail."""
    words = line.split()
    if mail_patterns.CONTACT_DETAIL.search(line):
        return len(words) <= 2 * _MAX_SIGNATURE_LINE_WORDS
    is_sentence = len(words) > 3 and words[-1].endswith((".", "?", "!")) and words[-1].islower()
    return len(words) <= _MAX_SIGNATURE_LINE_WORDS and not is_sentence


def _is_name(line: str) -> bool:
    """Return whether `line` begins with a personal name, as in "Jane van Dyke, PhD"."""
    words = line.partition(",")[0].partition("|")[0].strip("-–—~*_ \n").split()
    if not 0 < len(words) <= _MAX_NAME_WORDS:
        return False
    return len(words) == 1 or not (words[0].islower() or words[-1].islower())


def _is_delimited_signature(
    lines: Sequence[str], delimiter_index: int, block: list[str], *, is_mail: bool
) -> bool:
    """Return whether `block`, the non-blank lines below a delimiter in `lines`, is a signature."""
    delimiter = lines[delimiter_index]
    is_standard = bool(mail_patterns.STANDARD_SIGNATURE_DELIMITER.fullmatch(delimiter))
    if is_standard and is_mail:
        return True
    has_contact = any(map(mail_patterns.CONTACT_DETAIL.search, block))
    if is_standard and has_contact:
        return True
    if not all(map(_is_signature_line, block)):
        return False
    if is_mail:
        return has_contact or not block or _is_name(block[0])
    # Without other signs of mail, "---" is a Markdown rule, and a repeated "--" divides stanzas.
    if delimiter.strip() != "--" or not block:
        return False
    if has_contact:
        return True
    is_repeated = any(line.strip() == "--" for line in lines[:delimiter_index])
    is_verse = len(" ".join(block).split()) >= _MIN_VERSE_LINE_WORDS * len(block)
    return is_standard and _is_name(block[0]) and not (is_repeated or is_verse)


def find_signature_start(lines: Sequence[str], *, is_mail: bool) -> int:
    """Return the index at which the signature of `lines` starts, or `len(lines)` if none.

    A closing formula such as "Best regards," is the author's own choice, and is kept.

    Args:
        lines: The last lines of the author's own text.
        is_mail: Whether the text is known to be mail. If not, stronger evidence is required.
    """
    signature_start = _find_footer_start(lines)
    block: list[str] = []  # the non-blank lines between the current line and the footer
    for index in reversed(range(signature_start)):
        line = lines[index]
        if not line.strip():
            continue
        if mail_patterns.SIGNATURE_DELIMITER.match(line):
            has_footer = signature_start < len(lines)
            if _is_delimited_signature(lines, index, block, is_mail=is_mail or has_footer):
                signature_start = index
            continue
        if block and mail_patterns.CLOSING.match(line):
            is_signature = _is_name(block[0]) and all(map(_is_signature_line, block))
            if is_signature and (is_mail or any(map(mail_patterns.CONTACT_DETAIL.search, block))):
                return index + 1
        block.insert(0, line)
        if len(block) > _MAX_SIGNATURE_LINES:
            break
    return min(signature_start, _find_contact_card_start(lines[:signature_start], is_mail=is_mail))


def _find_contact_card_start(lines: Sequence[str], *, is_mail: bool) -> int:
    """Return the index of a last paragraph of a name and contact details, or `len(lines)`."""
    end = len(lines)
    while end and not lines[end - 1].strip():
        end -= 1
    start = end
    while start and lines[start - 1].strip():
        start -= 1
    card = lines[start:end]
    is_card = (
        start > 0
        and (2 if is_mail else 3) <= len(card) <= _MAX_SIGNATURE_LINES
        and card[0].replace(".", "").replace(",", "").replace("-", "").strip().istitle()
        and card[0].lstrip()[0].isalpha()
        and ":" not in card[0]
        and not mail_patterns.CLOSING.match(card[0])
        and all(map(_is_signature_line, card))
        and any(map(mail_patterns.CONTACT_DETAIL.search, card))
        and not any(mail_patterns.MARKDOWN_INLINE.search(line) for line in card)
    )
    return start if is_card else len(lines)
