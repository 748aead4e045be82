"""Recognition of markup and annotation that no reader handles, so that it is not scored."""

import re
from typing import NamedTuple

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers.messages import WarningMessage


class UnreadMarkupError(UserError):
    """A text consists largely of markup or annotation."""


class UnreadMarkupWarning(WarningMessage):
    """The message that a table's row was not read, because it consists largely of markup."""


class _Markup(NamedTuple):
    description: str  # completes "NAME seems to be ...", and includes the remedy
    literals: tuple[str, ...]  # Counting these rules out most texts without a search.
    pattern: str
    min_fraction: float  # of the sample's characters, that the matches must cover


_EXPORT = "Export its words as plain text"
_PANDOC = "Convert it to plain text, for example with pandoc"
_TIME = r"\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?"
_MARKUPS = (
    _Markup(
        "CoNLL-U annotation. Give it as a file with the suffix .conllu",
        ("\t",),
        r"^\d+\t(?:[^\t\n]+\t){8}[^\t\n]+$",
        0.4,
    ),
    _Markup(
        f"one annotated token a line, as a tagger writes. {_EXPORT}",
        ("\t",),
        r"^(?:[^\s]{1,40}\t)+[^\s]{1,200}$",
        0.6,
    ),
    _Markup(
        f"one annotated token a line, as a tagger writes. {_EXPORT}",
        ("O\n", "_", "NN", "NOUN"),
        # The lookahead excludes prose in capitals, whose last word resembles a tag.
        r"^(?=.*[a-z_]|\W )(?:\S{1,40} +){1,9}(?:_|[BI]-\w+|[A-Z$]{1,6})$",
        0.7,
    ),
    _Markup(
        "a table. Give it as a file with the suffix .tsv, and a header that names its text column",
        ("\t",),
        r"^(?:[^\t\n]*[^\s]\t){3}.*$",  # Tabs that indent, or follow a speaker's name, are fewer.
        0.8,
    ),
    _Markup(
        f"text with part-of-speech tags, such as word/NN. {_EXPORT}",
        ("/", "_", "|"),
        r"(?<!\S)[^\s/_|]{1,40}[/_|](?:[A-Z][\w$+:*-]{0,11}|[a-z][a-z$+*-]{0,7})"
        r"(?:[/_|]\S+)?(?!\S)",
        0.5,
    ),
    _Markup(
        f"bracketed parse trees. {_EXPORT}",
        ("(",),
        r"\([A-Z][A-Z$=\d-]{0,15}\s+(?=\()|\([A-Z$]{2,6} [^\s()]+\)",
        0.3,
    ),
    _Markup(
        "subtitles or a timed transcript. Give it as a SubRip (.srt) or WebVTT (.vtt) file, or "
        "remove the times",
        (":", "}{"),
        rf"{_TIME} ?--> ?{_TIME}|^\[{_TIME}\]|^{_TIME}$|^\{{\d+\}}\{{\d+\}}|^Dialogue: \d,{_TIME},",
        0.05,
    ),
    _Markup(
        "HTML or XML markup. Give it as a file with the suffix .html or .xml",
        ("<", "&lt;"),
        r"(?:<|&lt;)(?:/[a-zA-Z][\w:.-]*|[a-zA-Z][\w:.-]*\s+[\w:-]+=[^<>\n]{1,300}?|p|br ?/?)"
        r"(?:>|&gt;)",
        0.04,
    ),
    _Markup(
        f"LaTeX. {_PANDOC}",
        ("\\",),
        r"\\[a-zA-Z]{2,}\*?(?:\[[^\]\n]{0,80}\])?\{[^{}\n]{0,80}",
        0.04,
    ),
    _Markup(
        "RTF or USFM markup. Open it in the program that made it, and save it as plain text",
        ("\\",),
        r"\\(?:[a-z]{1,10}-?\d+|[vc] \d+|pard?\b|'[0-9a-f]{2})",
        0.02,
    ),
    _Markup(
        f"wiki markup. {_PANDOC}",
        ("[[", "{{"),
        r"\[\[[^\[\]\n]{1,200}\]\]|\{\{[^{}]{1,300}\}\}",
        0.08,
    ),
    _Markup(
        f"BBCode. {_EXPORT}",
        ("[/",),
        r"\[/?(?:b|i|u|url|img|quote|color|size|font|list|code)(?:=[^\]\n]{1,200})?\]",
        0.08,
    ),
    _Markup(
        "JSON. Give it as a table with the suffix .json, or export its text",
        ('":',),
        r'[{,]\s*"[\w@.-]{1,40}":\s*["\[{\dtfn-]',
        0.03,
    ),
    _Markup(f"a CHAT transcript. {_EXPORT}", (":\t",), r"^(?:\*[A-Z\d]{3}|%[a-z]{3,4}):\t.*$", 0.5),
    _Markup(f"troff markup. {_PANDOC}", ("\n.",), r"^\.(?:[A-Z]{1,2}|br|sp|nf|fi)(?: .*)?$", 0.05),
    _Markup(
        "source code or a style sheet. Give the author's prose instead",
        ("{\n", "}\n", ");\n"),
        r"^.*(?:[)\w] ?\{|\w\(.*\);)$|^\s*\}[;,)]*$",
        0.3,
    ),
    _Markup(
        "Base64 or other encoded data. Decode it first",
        ("+",),
        r"^[A-Za-z0-9+/]{60,}={0,2}$",
        0.5,
    ),
)
_MIN_MATCH_COUNT = 5
_WINDOW_CHARACTERS = 800


def _sample_text(text: str) -> str:
    """Return the start, middle and end of a long text, or all of a short one."""
    if len(text) <= 3 * _WINDOW_CHARACTERS:
        return text
    middle = len(text) // 2
    windows = (
        text[:_WINDOW_CHARACTERS],
        text[middle : middle + _WINDOW_CHARACTERS],
        text[-_WINDOW_CHARACTERS:],
    )
    return "\n".join(windows)


def describe_markup(text: str) -> str | None:
    """Return what `text` seems to be and the remedy, or None if it seems to be prose."""
    sample = _sample_text(text)
    for markup in _MARKUPS:
        literal_count = 0
        for literal in markup.literals:
            if literal[0] in sample:  # a vectorized scan, much faster than `count`
                literal_count += sample.count(literal)
        if literal_count < _MIN_MATCH_COUNT:
            continue
        matches = re.findall(markup.pattern, sample, re.M)
        covered_length = sum(map(len, matches))
        if len(matches) >= _MIN_MATCH_COUNT and covered_length >= markup.min_fraction * len(sample):
            return markup.description
    return None


def reject_markup(text: str, source_name: str) -> None:
    """Raise UnreadMarkupError if `text`, the start of a document, is not prose."""
    description = describe_markup(text)
    if description:
        raise UnreadMarkupError(
            f"{source_name} is not read as prose: it seems to be {description}."
        )
