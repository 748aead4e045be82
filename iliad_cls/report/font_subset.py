"""A small copy of a font, which makes PDF output several times as fast.

Matplotlib subsets a font for every PDF that embeds it. For a full font, parsing its layout tables
takes three times as long as drawing a chart. Subsetting the small copy takes almost no time.
"""

import functools
import tempfile
from pathlib import Path

from fontTools import subset

# Glyph substitution, positioning and mathematics, which upright Latin labels do not need.
_DROPPED_TABLES = ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
# Printable ASCII, the minus sign of tick labels, and the ellipsis of shortened labels.
CHARACTERS = frozenset(map(chr, range(0x20, 0x7F))) | {"\N{MINUS SIGN}", "\N{HORIZONTAL ELLIPSIS}"}


@functools.cache
def _get_directory() -> tempfile.TemporaryDirectory[str]:
    """Return a directory that is deleted when the process exits."""
    return tempfile.TemporaryDirectory(prefix="iliad-cls-", ignore_cleanup_errors=True)


@functools.cache
def create_font_subset(font_path: str) -> Path:
    """Return the path of a temporary copy of the font at `font_path`, with only `CHARACTERS`."""
    options = subset.Options(notdef_outline=True)
    options.drop_tables += _DROPPED_TABLES
    subset_path = Path(_get_directory().name, Path(font_path).name)
    with subset.load_font(font_path, options, dontLoadGlyphNames=True) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=map(ord, CHARACTERS))
        subsetter.subset(font)
        font.save(subset_path)
    return subset_path
