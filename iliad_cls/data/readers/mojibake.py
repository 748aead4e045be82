"""Detection and repair of mojibake: UTF-8 that was decoded as an 8-bit encoding."""

import codecs
import re

# Bytes 128 to 255 in Windows-1252. Its five undefined bytes decode to the same code points.
_CP1252_UPPER_HALF = "".join(
    bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
)
_BYTE_BY_CODE_POINT = {
    ord(character): byte for byte, character in enumerate(_CP1252_UPPER_HALF, 128)
}
_CONTINUATION = f"[\x80-\xbf{_CP1252_UPPER_HALF[:64]}]"
# A two- or three-byte UTF-8 sequence. One leading character class keeps the search fast.
_MOJIBAKE = re.compile(
    f"[Â-ï](?:(?<=[Â-ÅÐÑÎÏ×-Ù]){_CONTINUATION}|(?<=[à-ï]){_CONTINUATION}{_CONTINUATION})"
)
_NON_ASCII = re.compile(r"[^\x00-\x7f]")


def may_contain_mojibake(text: str) -> bool:
    """Return whether `text` has a sequence that could be UTF-8 decoded as Windows-1252."""
    return not text.isascii() and bool(_MOJIBAKE.search(text))


def repair_text(text: str) -> str:
    """Undo mojibake, but only if all of `text` re-encodes to valid UTF-8, as real text does not."""
    try:
        while may_contain_mojibake(text):
            text = text.translate(_BYTE_BY_CODE_POINT).encode("latin-1").decode()
    except UnicodeError:
        pass
    return text


def is_utf8(chunk: bytes) -> bool:
    """Return whether `chunk` is UTF-8 with a non-ASCII character. It may end inside a character."""
    try:
        text, _ = codecs.utf_8_decode(chunk, "strict", False)
    except UnicodeDecodeError:
        return False
    return not text.isascii()


def find_first_non_ascii(text: str) -> int:
    """Return the index of the first non-ASCII character, which must exist."""
    return next(_NON_ASCII.finditer(text)).start()
