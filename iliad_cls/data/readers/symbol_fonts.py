"""Characters of the Symbol and Wingdings fonts, which Word stores by their index in the font."""

import string

_SYMBOL = {
    **{code: chr(code) for code in b" !#%&()+,./0123456789:;<=>?[]_{|}"},
    **dict(zip(string.ascii_lowercase.encode(), "αβχδεφγηιϕκλμνοπθρστυϖωξψζ", strict=True)),
    **dict(zip(string.ascii_uppercase.encode(), "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", strict=True)),
    **dict(zip(b"\x2d\xa2\xa3\xac\xae\xb0\xb1\xb3\xb4\xb7\xbc\xbe", "−′≤←→°±≥×•…—", strict=True)),
}
# What AutoCorrect substitutes for typed emoticons and arrows.
_WINGDINGS = dict(zip(b"\x4a\x4b\x4c\xdf\xe0\xe7\xe8\xfc", "☺😐☹←→⇐⇒✓", strict=True))
_CHARACTERS_BY_FONT = {"symbol": _SYMBOL, "wingdings": _WINGDINGS}
_PRIVATE_USE_RANGE = range(0xF000, 0xF100)


def decode_symbol(font_name: str, code: int) -> str | None:
    """Return the character for `code`, which may be offset by U+F000, or None if it is unknown."""
    if code in _PRIVATE_USE_RANGE:
        code -= _PRIVATE_USE_RANGE.start
    return _CHARACTERS_BY_FONT.get(font_name.lower(), {}).get(code)
