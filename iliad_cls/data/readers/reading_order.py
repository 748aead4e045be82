"""Recovery of a printed line's logical order from the positions of its glyphs.

A PDF stores right-to-left text in visual order. This inverts the Unicode bidirectional algorithm
(UAX #9) for lines with one level of embedding, and with numbers.
"""

import bisect
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

# Right-to-left scripts, and surrogates: an emoji in a fallback font may be drawn after its line.
_REORDERED_CHARACTER = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\ud800-\udfff]")
# One letter for each cluster: Left-to-right, Right-to-left, Digit, Separator in numbers, Neutral.
_DIRECTION_CODES = {"L": "L", "R": "R", "AL": "R", "EN": "D", "AN": "D", "CS": "S", "ES": "S"}
_NUMBER_RUN = re.compile("D(?:S?D)*")
_LEFT_TO_RIGHT_RUN = re.compile("D*L(?:[LDNS]*[LD])?|D(?:S?D)*")
_RIGHT_TO_LEFT_RUN = re.compile("R(?:[RDNS]*R)?")
_MIN_SPACE_WIDTH = 0.15  # of the line's height
_OPENING_BRACKET = re.compile(r"(?<!\S)[)\]}](?=\w)")
_CLOSING_BRACKET = re.compile(r"(?<=\S)[(\[{](?!\w)")
_MIRRORED_BRACKETS = str.maketrans("()[]{}", ")(][}{")
_LAM = "ل"
_ALEFS = "اأإآ"


class Glyph(NamedTuple):
    """Text that is drawn as a unit, with its horizontal extent and its height in points."""

    text: str
    left: float
    right: float
    height: float

    @property
    def center(self) -> float:
        """The horizontal midpoint."""
        return (self.left + self.right) / 2


def may_be_out_of_order(text: str) -> bool:
    """Return whether a line has characters that PDFium may return in the wrong order."""
    return not text.isascii() and bool(_REORDERED_CHARACTER.search(text))


def _get_direction(text: str) -> str:
    if "\ud800" <= text[0] <= "\udfff":
        return "N"
    return _DIRECTION_CODES.get(unicodedata.bidirectional(text[0]), "N")


def _merge_ligatures(glyphs: Sequence[Glyph]) -> list[Glyph]:
    """Join consecutive characters that share a box. PDFium reverses right-to-left ones."""
    merged: list[Glyph] = []
    for glyph in glyphs:
        if not merged or (merged[-1].left, merged[-1].right) != (glyph.left, glyph.right):
            merged.append(glyph)
            continue
        previous_text = merged[-1].text
        is_logical = previous_text == _LAM and glyph.text in _ALEFS  # from a presentation form
        is_reversed = _get_direction(glyph.text) == "R" and not is_logical
        text = glyph.text + previous_text if is_reversed else previous_text + glyph.text
        merged[-1] = glyph._replace(text=text)
    return merged


def _build_clusters(glyphs: Sequence[Glyph]) -> list[str]:
    """Return each base character with its combining marks, from left to right, and spaces."""
    marks = [glyph for glyph in glyphs if unicodedata.category(glyph.text) == "Mn"]
    bases = _merge_ligatures(
        [glyph for glyph in glyphs if unicodedata.category(glyph.text) != "Mn"]
    )
    bases.sort(key=lambda glyph: glyph.center)
    texts = [glyph.text for glyph in bases]
    letter_indices = [index for index, text in enumerate(texts) if not text.isspace()]
    if not letter_indices:
        return [mark.text for mark in marks]
    left_edges = [bases[index].left for index in letter_indices]
    for mark in marks:
        letter_rank = max(bisect.bisect_right(left_edges, mark.center) - 1, 0)
        texts[letter_indices[letter_rank]] += mark.text
    clusters = texts[:1]
    for previous, glyph, text in zip(bases, bases[1:], texts[1:], strict=False):
        if glyph.left - previous.right > _MIN_SPACE_WIDTH * glyph.height:
            clusters.append(" ")
        clusters.append(text)
    return clusters


def _reverse_runs(clusters: list[str], pattern: re.Pattern[str], keep_numbers: bool) -> None:
    """Reverse, in place, each run of `clusters` whose direction codes match `pattern`."""
    directions = "".join(map(_get_direction, clusters))
    for match in pattern.finditer(directions):
        run = clusters[match.start() : match.end()][::-1]
        if keep_numbers:
            _reverse_runs(run, _NUMBER_RUN, keep_numbers=False)
        clusters[match.start() : match.end()] = run


def restore_logical_order(glyphs: Sequence[Glyph]) -> str:
    """Return a line's text, given one Glyph for each character. Most letters set its direction."""
    clusters = _build_clusters(glyphs)
    directions = "".join(map(_get_direction, clusters))
    if directions.count("R") <= directions.count("L"):
        _reverse_runs(clusters, _RIGHT_TO_LEFT_RUN, keep_numbers=True)
        return " ".join("".join(clusters).split())
    _reverse_runs(clusters, _LEFT_TO_RIGHT_RUN, keep_numbers=False)
    text = " ".join("".join(reversed(clusters)).split())
    # Producers disagree on whether a mirrored bracket maps to its shape or to its meaning.
    for pattern in (_OPENING_BRACKET, _CLOSING_BRACKET):
        text = pattern.sub(lambda match: match[0].translate(_MIRRORED_BRACKETS), text)
    return text
