"""Recognition of numbered headings in text, such as "CHAPTER IV" or "Actus Primus"."""

import enum
import re
from typing import NamedTuple


class HeadingLevel(enum.IntEnum):
    """The customary nesting of divisions."""

    VOLUME = 1
    BOOK = 2
    CHAPTER = 3
    SCENE = 4
    NUMERAL = 5  # a Roman numeral alone


class Heading(NamedTuple):
    """One numbered division that a heading names."""

    level: int
    number: int | None  # None for a prologue or an epilogue
    is_act: bool = False


_ACT_WORDS = "act actus acte akt aufzug atto acto действие".split()
_LEVEL_BY_KEYWORD = {
    **dict.fromkeys("volume vol tome tomo band tom том".split(), HeadingLevel.VOLUME),
    **dict.fromkeys(
        "book part livre partie buch teil libro parte liber księga część книга часть".split(),
        HeadingLevel.BOOK,
    ),
    **dict.fromkeys(
        """
        chapter chap canto letter stave chapitre chant lettre kapitel gesang capitolo capítulo
        capitulo caput hoofdstuk rozdział poglavje fejezet глава κεφάλαιο
        """.split(),
        HeadingLevel.CHAPTER,
    ),
    **dict.fromkeys(_ACT_WORDS, HeadingLevel.CHAPTER),
    **dict.fromkeys(
        "scene scena scæna scaena scœna scène szene auftritt escena явление сцена".split(),
        HeadingLevel.SCENE,
    ),
}
# Each row is a sequence that counts from 1. The last rows are stems, which take an inflection.
_NUMBER_WORDS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen",
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth",
    "prim secund terti quart quint sext septim octav non decim",
    "erst zweit dritt viert fünft sechst siebt acht neunt zehnt elft zwölft",
    "premier deuxième troisième quatrième cinquième",
    "primer segund tercer cuart",
    "перв втор трет четверт пят шест седьм восьм девят десят",
)
_NUMBER_BY_WORD = {
    word: number for row in _NUMBER_WORDS for number, word in enumerate(row.split(), 1)
}
_TENS = "twent thirt fort fift sixt sevent eight ninet".split()
_INFLECTIONS = ("", "us", "a", "o", "e", "er", "es", "ая", "ое", "ый", "ой", "ья", "ье", "ий")
_ROMAN_NUMERAL = re.compile(r"(?=.)c{0,3}(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,4})")
_ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}

_KEYWORD = "|".join(sorted(_LEVEL_BY_KEYWORD, key=len, reverse=True))
_NUMBER = rf"(?:(?:{'|'.join(_TENS)})y[- ](?=\w))?\w+"
_KEYWORD_FIRST = re.compile(rf"({_KEYWORD})(?:\.\s*|\s+)(?:the\s+)?({_NUMBER})", re.I)
_NUMBER_FIRST = re.compile(rf"(?:the\s+)?({_NUMBER})\.?\s+({_KEYWORD})\b", re.I)
_UNNUMBERED = re.compile(r"(?:the )?(?:prolog|epilog|épilog|induction)(?:ue|us)?\W*", re.I)
_CHINESE_HEADING = re.compile(r"第[\d〇零一二三四五六七八九十百千]+([卷部章回幕场場])(?:\s|$)")
_CHINESE_LEVELS = {"卷": HeadingLevel.VOLUME, "部": HeadingLevel.BOOK, "场": 4, "場": 4}
_DECORATION = " \t\n\u3000\ufeff#*_=[]"
_SEPARATORS = " .,:;-–—"
MAX_HEADING_LENGTH = 120
# A fast necessary condition for `parse_headings`, to run on every line of a document.
HEADING_HINT = re.compile(
    rf"[{re.escape(_DECORATION)}]*+(?:[IVXLC]+\.?\s*$|第|(?i:(?:the )?(?:\w+\.? )?"
    rf"(?:{_KEYWORD}|prolog\w*|[eé]pilog\w*|induction)\b))"
)


def parse_number(text: str) -> int | None:
    """Parse an Arabic or Roman numeral, or a number word. Return None for any other text."""
    word = text.lower().replace("ё", "е")
    if word.isdecimal():
        return int(word) if len(word) < 5 else None
    if _ROMAN_NUMERAL.fullmatch(word):
        values = [_ROMAN_VALUES[letter] for letter in word]
        return sum(
            -value if value < next_value else value
            for value, next_value in zip(values, [*values[1:], 0], strict=True)
        )
    for tens, stem in enumerate(_TENS, 2):
        if word in (f"{stem}y", f"{stem}ieth"):
            return 10 * tens
        if word.startswith((f"{stem}y-", f"{stem}y ")):
            return 10 * tens + _NUMBER_BY_WORD.get(word[len(stem) + 2 :], 0)
    for inflection in _INFLECTIONS:
        if word.endswith(inflection) and word.removesuffix(inflection) in _NUMBER_BY_WORD:
            return _NUMBER_BY_WORD[word.removesuffix(inflection)]
    return None


def _parse_division(text: str) -> tuple[Heading, str] | None:
    """Parse a keyword and its number at the start of `text`, and return the remaining text too."""
    for pattern, keyword_group, number_group in ((_KEYWORD_FIRST, 1, 2), (_NUMBER_FIRST, 2, 1)):
        match = pattern.match(text)
        number = parse_number(match[number_group]) if match else None
        if match and number is not None:
            keyword = match[keyword_group].lower()
            if keyword in _LEVEL_BY_KEYWORD:
                heading = Heading(_LEVEL_BY_KEYWORD[keyword], number, keyword in _ACT_WORDS)
                return heading, text[match.end() :]
    return None


def parse_headings(line: str) -> list[Heading]:
    """Return the divisions that `line` names, outermost first. Empty if it is not a heading.

    A title may follow the number, but only after punctuation or with an initial capital, so that
    "Chapter 4 shows that" is not a heading.
    """
    text = line.strip(_DECORATION)
    if not text or len(text) > MAX_HEADING_LENGTH or text[0].islower():
        return []
    if _UNNUMBERED.fullmatch(text):
        return [Heading(HeadingLevel.CHAPTER, None)]
    chinese_heading = _CHINESE_HEADING.match(text)
    if chinese_heading:
        return [Heading(_CHINESE_LEVELS.get(chinese_heading[1], HeadingLevel.CHAPTER), None)]
    if text.isupper() and _ROMAN_NUMERAL.fullmatch(text.removesuffix(".").lower()):
        return [Heading(HeadingLevel.NUMERAL, parse_number(text.removesuffix(".")))]
    is_number_first = not _KEYWORD_FIRST.match(text)
    headings: list[Heading] = []
    while division := _parse_division(text):
        heading, remainder = division
        if headings and heading.level <= headings[-1].level:
            break
        if remainder and remainder[0] not in _SEPARATORS:
            return []
        headings.append(heading)
        text = remainder.lstrip(_SEPARATORS)
    is_sentence = text[:1].islower() or (is_number_first and text and not text.isupper())
    return [] if is_sentence else headings
