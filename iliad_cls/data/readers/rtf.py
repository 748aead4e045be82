"""Reader for Rich Text Format, after Microsoft's specification 1.9.1."""

import codecs
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from iliad_cls.data.readers import messages, mojibake, omissions, symbol_fonts
from iliad_cls.data.readers.docx import CONTENTS_FIELD
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.paragraphs import ParagraphBuilder

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]{1,32})(?P<parameter>-?\d{1,10})? ?"
    rb"|\\'(?P<hex>[0-9a-fA-F]{2})|\\(?P<symbol>.)|(?P<brace>[{}])|(?P<text>[^\\{}\r\n\0]{1,65536})",
    re.S,
)
_MAX_GROUP_DEPTH = 10_000
_OMITTED_DESTINATIONS = {
    **dict.fromkeys(
        """
        fonttbl colortbl stylesheet listtable listoverridetable revtbl filetbl info pict objdata sp
        shprslt nonshppict nonesttables fldinst xe tc txe rxe upr pn ftnsep ftnsepc aftnsep aftnsepc
        """.split(),
        omissions.NOT_TEXT,
    ),
    **dict.fromkeys(
        "header headerl headerr headerf footer footerl footerr footerf".split(), omissions.HEADERS
    ),
    "footnote": omissions.NOTES,
    "annotation": omissions.COMMENTS,
    "listtext": omissions.NUMBERING,
    "pntext": omissions.NUMBERING,
    "mmath": omissions.FORMULAS,
}
# `\*` marks a destination that a reader may skip. These ones can contain body text.
_READ_DESTINATIONS = frozenset("shpinst do dptxbxtext shptxt ud fldrslt nesttableprops".split())
_CHARACTERS = {
    **dict.fromkeys("tab emspace enspace qmspace ~".split(), " "),
    **dict.fromkeys("line page column".split(), "\n"),
    "emdash": "—",
    "endash": "–",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "bullet": "•",
    "zwj": "\u200d",
    "zwnj": "\u200c",
    "_": "-",
}
_PARAGRAPH_ENDS = frozenset(["par", "sect", "cell", "nestcell", "row", "\n", "\r"])
_DOCUMENT_ENCODINGS = {"ansi": "cp1252", "mac": "mac_roman", "pc": "cp437", "pca": "cp850"}
_CHARSET_ENCODINGS = {
    0: "cp1252",
    77: "mac_roman",
    128: "cp932",
    129: "cp949",
    130: "johab",
    134: "gbk",
    136: "cp950",
    161: "cp1253",
    162: "cp1254",
    163: "cp1258",
    177: "cp1255",
    178: "cp1256",
    186: "cp1257",
    204: "cp1251",
    222: "cp874",
    238: "cp1250",
    254: "cp437",
    255: "cp850",
}


@dataclasses.dataclass
class _GroupState:
    """The properties that `{` saves and `}` restores."""

    destination: str = ""
    omission_reason: str | None = None
    outer_omission_reason: str | None = None  # in force outside the destination
    is_hidden: bool = False
    is_deleted: bool = False
    font_index: int | None = None
    fallback_length: int = 1  # characters after \uN that stand in for it
    outline_level: int | None = None
    is_text_box: bool = False


class _RtfParser:
    """Interprets RTF tokens, and passes the visible text to a ParagraphBuilder."""

    def __init__(self, builder: ParagraphBuilder) -> None:
        self._builder = builder
        self._state = _GroupState()
        self._saved_states: list[_GroupState] = []
        self._document_encoding = "cp1252"
        self._default_font_index = 0
        self._font_encodings: dict[int | None, str] = {}
        self._font_names: dict[int | None, str] = {}
        self._field_instruction = ""
        self._is_optional_destination = False
        self._fallback_remaining = 0
        self._pending_bytes = bytearray()  # A multi-byte character may span several tokens.
        self._high_surrogate = ""
        self._paragraph_has_text = False

    def parse_document(self, source: bytes) -> Iterator[str]:
        """Yield the lines of a document."""
        offset = 0
        while token := _TOKEN.search(source, offset):
            offset = token.end()
            if token["text"] or token["hex"]:
                self._add_bytes(token["text"] or bytes.fromhex(token["hex"].decode()))
                continue
            if token["symbol"] in (b"\\", b"{", b"}"):
                self._add_bytes(token["symbol"])
                continue
            self._flush_bytes()
            if token["brace"]:
                self._handle_brace(token["brace"])
                continue
            word = (token["word"] or token["symbol"]).decode("latin-1")
            parameter = int(token["parameter"]) if token["parameter"] else None
            if word == "bin":
                offset += max(parameter or 0, 0)
            elif self._fallback_remaining and word in _CHARACTERS:
                self._fallback_remaining -= 1
            else:
                self._handle_control_word(word, parameter)
                yield from self._builder.pop_lines()
        self._flush_bytes()
        self._builder.end_document()
        yield from self._builder.pop_lines()

    def _handle_brace(self, brace: bytes) -> None:
        self._fallback_remaining = 0
        if brace == b"{":
            if len(self._saved_states) >= _MAX_GROUP_DEPTH:
                cause = f"more than {_MAX_GROUP_DEPTH:,} nested groups"
                raise messages.build_corrupt_file_error(self._builder.source_name, "RTF", cause)
            self._saved_states.append(self._state)
            self._state = dataclasses.replace(self._state, is_text_box=False)
        elif self._saved_states:
            if self._state.is_text_box:
                self._builder.add_floating_text(self._builder.end_capture())
            self._state = self._saved_states.pop()

    def _handle_control_word(self, word: str, parameter: int | None) -> None:
        is_optional = self._is_optional_destination
        self._is_optional_destination = word == "*"
        if word in _OMITTED_DESTINATIONS or word in _READ_DESTINATIONS or is_optional:
            self._begin_destination(word)
        elif word in _PARAGRAPH_ENDS:
            self._end_paragraph()
        elif word in _CHARACTERS:
            self._add_text(_CHARACTERS[word])
        elif word == "u" and parameter is not None:
            self._add_code_unit(parameter % 0x10000)
        elif not self._set_character_property(word, parameter):
            self._set_encoding_property(word, parameter)

    def _begin_destination(self, word: str) -> None:
        state = self._state
        if word == "ud":  # The Unicode version of the text beside it in \upr.
            state.omission_reason = state.outer_omission_reason
            return
        state.destination = word
        state.outer_omission_reason = state.omission_reason
        if word == "fldinst":
            self._field_instruction = ""
        if word not in _READ_DESTINATIONS:
            reason = _OMITTED_DESTINATIONS.get(word, omissions.NOT_TEXT)
            is_counted = reason != omissions.NOT_TEXT
            state.omission_reason = (state.omission_reason or reason) if is_counted else reason
        elif state.omission_reason:
            return
        elif word == "fldrslt" and CONTENTS_FIELD.match(self._field_instruction):
            state.omission_reason = omissions.CONTENTS
        elif word in ("shptxt", "dptxbxtext") and not state.is_text_box:
            state.is_text_box = True
            self._builder.begin_capture()

    def _set_character_property(self, word: str, parameter: int | None) -> bool:
        """Apply a formatting control word, and return whether `word` is one."""
        state = self._state
        if word == "v":
            state.is_hidden = parameter != 0
        elif word == "deleted":
            state.is_deleted = parameter != 0
        elif word == "plain":
            state.is_hidden = False
            state.is_deleted = False
            state.font_index = None
        elif word == "f":
            state.font_index = parameter
        elif word == "uc":
            state.fallback_length = max(parameter or 0, 0)
        elif word == "pard":
            state.outline_level = None
        elif word == "outlinelevel":
            state.outline_level = parameter if parameter in range(9) else None
        else:
            return False
        return True

    def _set_encoding_property(self, word: str, parameter: int | None) -> None:
        if word in _DOCUMENT_ENCODINGS:
            self._document_encoding = _DOCUMENT_ENCODINGS[word]
        elif parameter is None:
            return
        elif word == "deff":
            self._default_font_index = parameter
        elif word == "ansicpg" and parameter:
            self._document_encoding = "mac_roman" if parameter == 10000 else f"cp{parameter}"
        elif word == "fcharset" and parameter in _CHARSET_ENCODINGS:
            self._font_encodings[self._state.font_index] = _CHARSET_ENCODINGS[parameter]
        elif word == "cpg" and parameter:
            self._font_encodings[self._state.font_index] = f"cp{parameter}"

    def _get_font_index(self) -> int:
        font_index = self._state.font_index
        return self._default_font_index if font_index is None else font_index

    def _add_bytes(self, content: bytes) -> None:
        skipped_count = min(self._fallback_remaining, len(content))
        self._fallback_remaining -= skipped_count
        is_named_text = self._state.destination in ("fonttbl", "fldinst")
        if is_named_text or self._state.omission_reason != omissions.NOT_TEXT:
            self._pending_bytes += content[skipped_count:]

    def _flush_bytes(self) -> None:
        if not self._pending_bytes:
            return
        content = bytes(self._pending_bytes)
        self._pending_bytes.clear()
        if self._state.destination == "fonttbl":
            font_name = content.decode("latin-1").strip("; ")
            self._font_names.setdefault(self._state.font_index, font_name)
        elif self._state.destination == "fldinst":
            self._field_instruction += content.decode("latin-1")
        else:
            self._add_text(self._decode_bytes(content))

    def _decode_bytes(self, content: bytes) -> str:
        font_index = self._get_font_index()
        font_name = self._font_names.get(font_index, "")
        if font_name in ("Symbol", "Wingdings"):
            return "".join(symbol_fonts.decode_symbol(font_name, code) or " " for code in content)
        if content.isascii():
            return content.decode()
        encoding = self._font_encodings.get(font_index, self._document_encoding)
        try:
            codecs.lookup(encoding)
        except LookupError:
            cause = f"unknown code page {encoding}"
            source_name = self._builder.source_name
            raise messages.build_corrupt_file_error(source_name, "RTF", cause) from None
        return mojibake.repair_text(content.decode(encoding, "replace"))

    def _add_code_unit(self, code_unit: int) -> None:
        """Add a UTF-16 code unit. A character outside the basic plane takes two."""
        self._fallback_remaining = self._state.fallback_length
        if 0xD800 <= code_unit < 0xDC00:
            self._high_surrogate = chr(code_unit)
            return
        text = self._high_surrogate + chr(code_unit)
        self._high_surrogate = ""
        if code_unit >= 0xF000:
            font_name = self._font_names.get(self._get_font_index(), "")
            text = symbol_fonts.decode_symbol(font_name, code_unit) or text
        self._add_text(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))

    def _get_omission_reason(self) -> str | None:
        if self._state.omission_reason:
            return self._state.omission_reason
        if self._state.is_deleted:
            return omissions.DELETIONS
        return omissions.HIDDEN if self._state.is_hidden else None

    def _add_text(self, text: str) -> None:
        reason = self._get_omission_reason()
        if reason:
            self._builder.log.add_omitted_text(reason, text)
            return
        if not self._paragraph_has_text and self._state.outline_level is not None:
            self._builder.begin_heading(self._state.outline_level + 1)
        self._paragraph_has_text = True
        self._builder.add_text(text)

    def _end_paragraph(self) -> None:
        if not self._get_omission_reason():
            self._builder.end_heading()
            self._paragraph_has_text = False


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the paragraphs of the document, in the code pages that it declares."""
    builder = ParagraphBuilder(path)
    yield from _RtfParser(builder).parse_document(path.read_bytes())
    builder.log.report_counts(path, report_message)
