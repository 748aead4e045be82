"""Extraction of the sender, subject and body text of one MIME message."""

import codecs
import contextlib
import email
import email.errors
import email.header
import email.utils
import functools
import re
from email.message import Message

import webencodings
from lxml import etree

from iliad_cls.data.readers import mojibake
from iliad_cls.data.readers.rows import MailRow, to_json_value

_FORWARD_START = "\n----- Forwarded message -----\n"
_FORWARD_END = "\n----- End forwarded message -----\n"
_FLOWED_LINE_BREAK = re.compile(r"(?<!^--) \n(?:>+ ?)?", re.M)  # RFC 3676, with DelSp=yes
_HEADER_END = re.compile(rb"\n\r?\n")
_CONTAINER_TYPE = re.compile(rb"multipart/|message/", re.I)
_INLINE_IMAGE = re.compile(r"\[(?:cid|image):[^\]\n]{0,200}\]")
_CAUSE_BY_DEFECT = {
    email.errors.InvalidBase64CharactersDefect: "invalid base64",
    email.errors.InvalidBase64LengthDefect: "truncated base64",
    email.errors.NoBoundaryInMultipartDefect: "no MIME boundary",
    email.errors.StartBoundaryNotFoundDefect: "no MIME boundary",
}

_HIDDEN_TAGS = frozenset("head title style script".split())
_BLOCK_TAGS = frozenset("p div br hr li tr td h1 h2 h3 h4 h5 h6 pre blockquote table".split())
# The `class` or `id` with which Gmail, Thunderbird, Outlook, Yahoo and Proton mark a part.
_SIGNATURE_CLASS = re.compile(r"(?:gmail_|moz-|protonmail_|ms-outlook-mobile-|\b)signature", re.I)
_QUOTE_CLASS = re.compile(r"yahoo_quoted|protonmail_quote")


class DamagedMessageError(Exception):
    """A message whose text cannot be decoded. The argument is the cause."""


class _HtmlBodyCollector:
    """A target for lxml's parser that writes HTML mail with the conventions of plain text mail."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._fragments: list[str] = []
        self._is_quote_stack: list[bool] = []
        self._quote_depth = 0
        self._hidden_depth = 0
        self._preformatted_depth = 0

    def _end_line(self) -> None:
        text = "".join(self._fragments)
        self._fragments = []
        prefix = "> " if self._quote_depth else ""
        for line in text.split("\n") if self._preformatted_depth else [text]:
            if line.strip():
                self._lines.append(prefix + " ".join(line.split()))

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        names = f"{attributes.get('class', '')} {attributes.get('id', '')}"
        is_quote = tag == "blockquote" or bool(_QUOTE_CLASS.search(names))
        if tag in _BLOCK_TAGS or is_quote:
            self._end_line()
        if _SIGNATURE_CLASS.search(names) and not self._quote_depth:
            self._end_line()
            self._lines.append("-- ")
        self._is_quote_stack.append(is_quote)
        self._quote_depth += is_quote
        self._hidden_depth += tag in _HIDDEN_TAGS
        self._preformatted_depth += tag == "pre"

    def end(self, tag: str) -> None:
        is_quote = self._is_quote_stack.pop()
        if tag in _BLOCK_TAGS or is_quote:
            self._end_line()
        self._quote_depth -= is_quote
        self._hidden_depth -= tag in _HIDDEN_TAGS
        self._preformatted_depth -= tag == "pre"

    def data(self, text: str) -> None:
        if not self._hidden_depth:
            self._fragments.append(text)

    def close(self) -> str:
        self._end_line()
        return "".join(line + "\n" for line in self._lines)


def _convert_html(html: str) -> str:
    parser = etree.HTMLParser(target=_HtmlBodyCollector(), no_network=True)
    parser.feed(" " + html.replace("\0", ""))  # The parser rejects empty input.
    return parser.close()


def _check_defects(part: Message) -> None:
    for defect in part.defects:
        if type(defect) in _CAUSE_BY_DEFECT:
            raise DamagedMessageError(_CAUSE_BY_DEFECT[type(defect)])


def _decode_text_part(part: Message, default_encoding: str) -> str:
    payload = part.get_payload(decode=True)
    _check_defects(part)
    charset = part.get_content_charset() or default_encoding
    if charset in ("us-ascii", "ascii"):  # Clients declare it by default, whatever they send.
        charset = default_encoding
    try:
        # Unlike Python's codecs, the WHATWG labels include the supersets that clients really use.
        encoding = webencodings.lookup(charset)
        if encoding is None or encoding.name == "replacement":
            encoding = webencodings.Encoding(charset, codecs.lookup(charset))
        text, _ = webencodings.decode(payload, encoding, errors="strict")
    except LookupError:
        raise DamagedMessageError(f"unknown charset {charset[:40]!r}") from None
    except (ValueError, TypeError):
        raise DamagedMessageError(f"text that is not {charset[:40]}") from None
    text = mojibake.repair_text(to_json_value(text)).replace("\r\n", "\n")
    if part.get_content_subtype() == "html":
        return _convert_html(text)
    if str(part.get_param("delsp", "")).lower() == "yes":
        text = _FLOWED_LINE_BREAK.sub("", text)
    return _INLINE_IMAGE.sub("", text)


def _extract_body(part: Message, default_encoding: str) -> str:
    """Return the text of `part` without attached files. An attached message becomes a forward."""
    content_type = part.get_content_type()
    if content_type == "multipart/encrypted":
        raise DamagedMessageError("encrypted")
    if not part.is_multipart():
        _check_defects(part)
        is_attachment = part.get_content_disposition() == "attachment" or part.get_filename()
        if is_attachment or content_type not in ("text/plain", "text/html"):
            return ""
        return _decode_text_part(part, default_encoding)
    subparts = [subpart for subpart in part.get_payload() if isinstance(subpart, Message)]
    if content_type == "multipart/alternative":
        subparts.sort(key=lambda subpart: subpart.get_content_type() != "text/plain")
        alternatives = (_extract_body(subpart, default_encoding) for subpart in subparts)
        return next(filter(str.strip, alternatives), "")
    text = "\n".join(
        filter(None, (_extract_body(subpart, default_encoding) for subpart in subparts))
    )
    if content_type == "message/rfc822":
        return _FORWARD_START + text + _FORWARD_END
    return text if part.get_content_maintype() == "multipart" else ""


def split_header(content: bytes) -> tuple[bytes, bytes]:
    """Return a message's header and its body."""
    match = _HEADER_END.search(content)
    return (content[: match.end()], content[match.end() :]) if match else (content, b"")


def _decode_header(value: str) -> str:
    """Return a header field on one line, with raw UTF-8 and RFC 2047 encoded words decoded."""
    text = value.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    if "=?" in text:
        # If decoding fails, the encoded form still identifies the value.
        with contextlib.suppress(LookupError, ValueError, email.errors.HeaderParseError):
            text = str(email.header.make_header(email.header.decode_header(text)))
    return " ".join(to_json_value(text).split())


@functools.lru_cache(maxsize=4_096)
def _parse_sender(from_field: str) -> str:
    """Return the lowercase address, or the name if there is none or a mailing list replaced it."""
    from_field = re.sub(r"^(\S+) at (\S+)", r"\1@\2", from_field)  # as Mailman archives write it
    name, address = email.utils.parseaddr(from_field)
    if "@" not in address:
        bracketed = re.search(r"<([^<>@\s]+@[^<>\s]+)>", from_field)  # `Doe, Jane <ADDRESS>`
        return _decode_header(bracketed[1].lower() if bracketed else from_field).strip('" ')
    sender_name, via, _ = _decode_header(name).partition(" via ")
    return sender_name.strip("' ") if via else _decode_header(address).lower()


def _parse_structure(content: bytes) -> Message:
    """Parse with the compat32 policy, which is several times faster than `email.policy.default`."""
    header, body = split_header(content)
    if body and not _CONTAINER_TYPE.search(header):
        # The parser is slow for each line, and a single part needs only its header parsed.
        message = email.message_from_bytes(header)
        if not message.defects:
            message.set_payload(body.decode("ascii", "surrogateescape"))
            return message
    return email.message_from_bytes(content)


def parse_message(content: bytes, default_encoding: str) -> tuple[MailRow, bool]:
    """Parse one message.

    Args:
        content: Its header and body.
        default_encoding: The encoding of a part that declares no charset.

    Returns:
        A row with `author`, `date`, `subject` and `text`, and whether the message is truncated.

    Raises:
        DamagedMessageError: If it has no header, or its text cannot be decoded.
    """
    try:
        message = _parse_structure(content.removeprefix(codecs.BOM_UTF8).lstrip())
        text = _extract_body(message, default_encoding)
    except RecursionError:
        raise DamagedMessageError("too many nested parts") from None
    fields = {name.lower(): value for name, value in message.raw_items()}
    if not fields:
        raise DamagedMessageError("no header")
    row = MailRow(
        author=_parse_sender(fields.get("from", "")),
        date=_decode_header(fields.get("date", "")),
        subject=_decode_header(fields.get("subject", "")),
        text=text,
    )
    is_truncated = any(
        isinstance(defect, email.errors.CloseBoundaryNotFoundDefect) for defect in message.defects
    )
    return row, is_truncated
