"""Character classes and normalization rules. They are part of the saved format."""

import dataclasses
import functools
import unicodedata
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import regex

# An entry of a character table holds the normalized code point, and these flags above it.
CODE_POINT_MASK = (1 << 21) - 1
SPACE = 1 << 21
DROPPED = 1 << 22  # is removed before tokenization
LETTER = 1 << 23  # forms one token with adjacent LETTER characters
MARK = 1 << 24  # combines with the preceding character
IGNORES_SPACING = 1 << 25  # adjacent white space is removed
SINGLE_CHARACTER_WORD = 1 << 26  # is a word by itself, in a script without spaces
CLOSING = 1 << 27  # punctuation that belongs to a preceding SINGLE_CHARACTER_WORD
BREAK = 1 << 28  # ends a word, since a line may be wrapped after it
ALPHABETIC = 1 << 29
CAPITAL = 1 << 30

# The flags of the spacing table, which is consulted only for punctuation.
ATTACHES_LEFT = 1  # a space before it is removed
ATTACHES_RIGHT = 2  # a space after it is removed
ENDS_CLAUSE = 4  # a space before it is removed if a space or a quotation mark follows it
MAY_FOLLOW_CLAUSE = 8

# U+2008, the punctuation space, stands for a space that is kept even next to punctuation. Of all
# spaces, only it has the flag BREAK.
TYPED_SPACE = "\u2008"

BASIC_PLANE_SIZE = 0x10000
CODE_POINT_COUNT = 0x110000

_CHINESE = r"\p{Han}\p{Hiragana}\p{Katakana}"
_SOUTH_EAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_FULL_WIDTH = "\u3001-\u303f\uff01-\uff65"
_INVISIBLE = r"\p{Cc}" + "\xad\u200b\u200e\u200f\u2060\ufeff"
# Scripts in which spaces, if any, separate clauses rather than words.
_UNSEGMENTED_SCRIPTS = r"\p{lb=SA}\p{Yi}\p{Javanese}\p{Balinese}\p{Buginese}\p{Batak}\p{Bopomofo}"
_LIGATURES = "ﬀﬁﬂﬃﬄﬅﬆĲĳǇǈǉǊǋǌﬓﬔﬕﬖﬗװױײ\ufef5\ufef6\ufef7\ufef8\ufef9\ufefa\ufefb\ufefc"
# These patterns must be valid both in `regex` and in TensorFlow's RE2.
HYPHEN = "[-\u2010\u2011\xad\xac\u2e17]"
_LINE_END_HYPHEN = f"{HYPHEN}[ \t\r]*\n\\s*"
HYPHENATED_WORD_PATTERN = (
    rf"(\pL\pM*){_LINE_END_HYPHEN}([\p{{Ll}}\p{{Lo}}])"
    rf"|(\p{{Lu}}{{2}}){_LINE_END_HYPHEN}(\p{{Lu}}{{2}})"
)
DEHYPHENATED_WORD_TEMPLATE = r"\1\2\3\4"


class Substitution(NamedTuple):
    """A regular expression replacement, valid both in `regex` and in TensorFlow's RE2."""

    trigger: str  # a string that every match contains
    pattern: str
    template: str


class StringNormalizer(Protocol):
    """The part of `normalizer.TextNormalizer` that the tokenizer calls."""

    def normalize_batch(self, texts: Any, ops: Any) -> Any:
        """Return the normalized `texts`, in the string type of the array backend `ops`."""


@dataclass(frozen=True, eq=False)
class TokenizerRules:
    """The normalization and tokenization rules of one format version.

    Attributes:
        flag_patterns: For each flag, a pattern for the characters that have it.
        replacements: Maps a string of characters to the one character that replaces each.
        expansions: Maps a ligature to its letters.
        presentation_forms: A pattern for the characters to replace by their NFKC form.
        dehyphenate: Whether to join words that are hyphenated at a line end.
        substitutions: Applied in order, after `expansions`.
        spacing_patterns: For each spacing flag, a pattern for the characters that have it.
        normalizer: A model's own folds and replacements, which precede all of the above.
    """

    flag_patterns: dict[int, str]
    replacements: dict[str, str]
    expansions: dict[str, str]
    presentation_forms: str = ""
    dehyphenate: bool = False
    substitutions: tuple[Substitution, ...] = ()
    spacing_patterns: dict[int, str] = dataclasses.field(default_factory=dict)
    normalizer: StringNormalizer | None = None


def _build_flag_patterns(
    ignores_spacing: str, single_character_words: str, dropped: str, breaks: str
) -> dict[int, str]:
    """Return each flag's pattern. `breaks` is a pattern; the others are character class bodies."""
    return {
        SPACE: r"\p{White_Space}",
        DROPPED: rf"[[{dropped}]--\p{{White_Space}}]",
        LETTER: rf"[[\pL\pN_]--[{single_character_words}{_FULL_WIDTH}]]",
        # Accents, vowel signs, joiners and skin tones.
        MARK: "[\\pM\u200c\u200d\U0001f3fb-\U0001f3ff]",
        IGNORES_SPACING: f"[{ignores_spacing}{_FULL_WIDTH}]",
        SINGLE_CHARACTER_WORD: f"[{single_character_words}]",
        CLOSING: "[\u3001-\u3003\uff01-\uff1f]",
        BREAK: breaks,
        ALPHABETIC: r"\pL",
        CAPITAL: r"[\p{Lu}\p{Lt}]",
    }


_UNSPACED = _CHINESE + _SOUTH_EAST_ASIAN
FORMAT_1_RULES = TokenizerRules(
    flag_patterns=_build_flag_patterns(
        ignores_spacing=_UNSPACED, single_character_words=_UNSPACED, dropped=_INVISIBLE, breaks="-"
    ),
    replacements={"‘’‚‛ʼ": "'", "“”„‟": '"'},
    expansions={},
)
# Quotation mark styles, ligatures and hyphenation identify the edition, not the author.
FORMAT_2_RULES = TokenizerRules(
    flag_patterns=_build_flag_patterns(
        ignores_spacing=_CHINESE + r"\p{Yi}\p{Bopomofo}",
        single_character_words=_CHINESE + _UNSEGMENTED_SCRIPTS + _SOUTH_EAST_ASIAN,
        dropped=_INVISIBLE + r"\p{Bidi_Control}" + "\u2061-\u2064\u206a-\u206f\ufffc\ufffd",
        breaks="[-\u2010\u2011\u0f0b-\u0f14\u1361-\u1368\u16eb\u2e31]",
    ),
    replacements={
        "‘’‚‛`´′‵＇ʹʻʼʽʾʿˈˊˋ\u0384\u055a\u055b\u05f3\u07f4\u07f5\u1fbd\u1fbf\u1ffe❛❜Ꞌꞌ": "'",
        "“”„‟″‶＂ʺ\u05f4❝❞": '"',
        "\u2010\u2011": "-",
    },
    expansions={
        **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in _LIGATURES},
        **{"œ": "oe", "Œ": "Oe", "ŉ": "'n", "װ": "וו", "ױ": "וי", "ײ": "יי"},
    },
    presentation_forms="[ſ\ufb50-\ufdff\ufe70-\ufefc]",
    dehyphenate=True,
)
# Code points that keyboards, fonts and encodings use for one letter or mark.
_EQUIVALENT_CHARACTERS = {
    "\u06cc\u0649": "\u064a",  # Persian yeh and dotless final yeh: Arabic yeh
    "\u06a9\u06aa": "\u0643",  # Persian keheh and swash kaf: Arabic kaf
    "\u06c1": "\u0647",  # Urdu heh goal: heh
    "\u06c3": "\u0629",  # its form of teh marbuta
    "\u0671": "\u0627",  # alef wasla: alef
    **{f"{chr(0x660 + digit)}{chr(0x6F0 + digit)}": str(digit) for digit in range(10)},
    "\u0219": "\u015f",  # Romanian s and t with a comma below: with a cedilla
    "\u0218": "\u015e",
    "\u021b": "\u0163",
    "\u021a": "\u0162",
    "\u00d0": "\u0110",  # capital eth: D with a stroke
    "\u03f2": "\u03c3",  # lunate sigma
    "\u03f9": "\u03a3",
    "\u04cf": "\u04c0",  # palochka
    "\ua75b": "r",  # r rotunda
    "\u02bb": "'",
    "«»": '"',
    "\u2039\u203a": "'",
}
_COMPATIBILITY_LETTERS = (
    "\u017f\ufb50-\ufdff\ufe70-\ufefc"  # the long s, and Arabic positional forms
    "\u00b5\u03d0\u03d1\u03d5\u03d6\u03f0\u03f1\u03f5"  # Greek letters in their symbol forms
    "\ufb20-\ufb28"  # wide Hebrew letters
    "\u2e80-\u2fd5"  # radicals, which PDF files give for Chinese characters
    "\uff10-\uff19\uff21-\uff3a\uff41-\uff5a"  # full-width digits and Latin letters
    "\U0001d400-\U0001d7ff"  # bold and italic letters
)
# So do the spacing of punctuation, the encoding of dashes, and the choice between equivalent
# code points. Spacing that only a typist produces stays, as in "so ... ok,then :)".
FORMAT_3_RULES = dataclasses.replace(
    FORMAT_2_RULES,
    flag_patterns={
        **FORMAT_2_RULES.flag_patterns,
        # Tatweel only stretches an Arabic word, and these selectors only choose a Chinese glyph.
        DROPPED: f"[{FORMAT_2_RULES.flag_patterns[DROPPED]}\u0640\U000e0100-\U000e01ef]",
        BREAK: f"[{FORMAT_2_RULES.flag_patterns[BREAK]}{TYPED_SPACE}]",
    },
    replacements={**FORMAT_2_RULES.replacements, **_EQUIVALENT_CHARACTERS},
    expansions={
        **FORMAT_2_RULES.expansions,
        **dict.fromkeys("\u2012\u2013\u2014\u2015", "--"),
        "…": "...",
        "\u06c0": "\u0647\u0654",  # Persian heh with a hamza
    },
    presentation_forms=f"[{_COMPATIBILITY_LETTERS}]",
    substitutions=(
        Substitution("\u03f2", r"(\pL\pM*)" + "\u03f2" + r"([^\pL\pM]|$)", "\\1\u03c2\\2"),
        # The Penn Treebank's quotation marks and negation.
        Substitution("`", "``", '"'),
        Substitution("''", "''", '"'),
        Substitution(" n't", " n't", "n't"),
        Substitution(" n’t", " n’t", "n't"),
        # The marks of _italics_. Underscores inside a word, a handle or an emoticon stay.
        Substitution("_", r"""(^|[^\pL\pM\pN_@#])_(["'‘’“]?\pL)""", r"\1\2"),
        Substitution("_", r"""(\pL\pM*[.,;:!?"'’”]{0,3})_([^\pL\pN_]|$)""", r"\1\2"),
    ),
    spacing_patterns={
        ATTACHES_LEFT: r"""[\-"'\p{Pe}%]""",
        ATTACHES_RIGHT: r"""[\-"'\p{Ps}¿¡]""",
        ENDS_CLAUSE: r"\p{Terminal_Punctuation}",
        MAY_FOLLOW_CLAUSE: r"""[ \-"']""",
    },
)
CURRENT_RULES = FORMAT_3_RULES
RULES_BY_FORMAT_VERSION = {1: FORMAT_1_RULES, 2: FORMAT_2_RULES, 3: FORMAT_3_RULES}
# The tutorial's tokens: runs of letters and digits. Everything else is dropped.
ALPHANUMERIC_RULES = TokenizerRules(
    flag_patterns={LETTER: r"[\pL\pN_]", SPACE: r"[^\pL\pN_]"}, replacements={}, expansions={}
)


def has_flag(entries: Any, flags: int) -> Any:
    """Return whether each character table entry, in an array or tensor, has any of `flags`."""
    return (entries & flags) != 0


def decode_code_points(code_points: np.ndarray) -> str:
    """Return the string with these `code_points`. Lone surrogates are allowed."""
    return code_points.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def encode_code_points(text: str) -> np.ndarray:
    """Return the code points of `text` as a read-only int32 array."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")


@functools.cache
def match_characters(pattern: str, size: int) -> np.ndarray:
    """Return whether each code point below `size` matches `pattern`, shape [size]."""
    is_match = np.zeros(size, bool)
    for match in regex.finditer(f"(?V1){pattern}+", _build_alphabet(size)):
        is_match[match.start() : match.end()] = True
    return is_match


@functools.cache
def _build_alphabet(size: int) -> str:
    """Return the string of all code points below `size`."""
    return decode_code_points(np.arange(size))


def _build_flag_table(flag_patterns: dict[int, str], size: int) -> np.ndarray:
    """Return the flags whose patterns match each code point below `size`."""
    flags = np.zeros(size, np.int32)
    for flag, pattern in flag_patterns.items():
        flags[match_characters(pattern, size)] |= flag
    return flags


@functools.cache
def build_spacing_table(rules: TokenizerRules) -> np.ndarray:
    """Return the spacing flags of each code point of the Basic Multilingual Plane."""
    return _build_flag_table(rules.spacing_patterns, BASIC_PLANE_SIZE)


@functools.cache
def build_character_table(rules: TokenizerRules, size: int) -> np.ndarray:
    """Return the entry (normalized code point | flags) of each code point below `size`."""
    code_points = np.arange(size, dtype=np.int32)
    for replaced_characters, replacement in rules.replacements.items():
        code_points[encode_code_points(replaced_characters)] = ord(replacement)
    if rules.presentation_forms:
        for code_point in np.flatnonzero(match_characters(rules.presentation_forms, size)):
            replacement = unicodedata.normalize("NFKC", chr(code_point))
            if len(replacement) == 1:
                code_points[code_point] = code_points[ord(replacement)]
    # A replaced character has the flags of its replacement.
    flags = _build_flag_table(rules.flag_patterns, size)[code_points]
    return np.where(flags & SPACE, ord(" "), code_points) | flags


@functools.cache
def build_lowercase_table(size: int) -> np.ndarray:
    """Return the lowercase code point for each code point below `size`."""
    code_points = np.arange(size, dtype=np.int32)
    capitals = np.flatnonzero(build_character_table(CURRENT_RULES, size) & CAPITAL)
    code_points[capitals] = [ord(chr(capital).lower()[0]) for capital in capitals.tolist()]
    return code_points
