"""Building a `TextNormalizer` from a user's settings: fold names and a table of replacements."""

import csv
import itertools
import os
from collections.abc import Iterable
from pathlib import Path

from iliad_cls.common.errors import UserError
from iliad_cls.config.settings.data import NORMALIZATION_NAMES
from iliad_cls.data.readers import plain_text
from iliad_cls.data.text import normalizer, tokenizer
from iliad_cls.data.text.normalizer import MAX_CELL_CHARACTERS, TextNormalizer

MAX_REPLACEMENT_COUNT = 100_000  # bounds the size of `model.json`

_DELIMITERS = "\t,;| "
_DELIMITER_SAMPLE_LINE_COUNT = 50
# A first row that consists of these words is a header. "from,to" must not become a replacement.
_HEADER_WORDS = frozenset(
    {"from", "to", "old", "new", "source", "target", "find", "search", "replace", "replacement"}
    | {"with", "before", "after", "original", "variant", "standard", "modern", "normalized"}
    | {"normalised", "word", "form", "spelling", "pattern", "input", "output"}
)


def _parse_fold_names(folds: str | Iterable[str] | None) -> list[str]:
    """Return the names in `folds`, a list or a string such as "u_v,case" or "[u_v,case]".

    Raises:
        UserError: A name is unknown.
    """
    joined_names = folds if isinstance(folds, str) else ",".join(map(str, folds or ()))
    names = joined_names.strip("[] ").replace(",", " ").split()
    for name in names:
        if name not in NORMALIZATION_NAMES:
            raise UserError(
                f"Invalid value {name!r} in normalize: expected any of "
                f"{', '.join(NORMALIZATION_NAMES)}."
            )
    return names


def _parse_cells(line: str, delimiter: str) -> list[str]:
    """Return the stripped cells of `line`, without empty ones after the second."""
    reader = csv.reader([line.strip("\n ")], delimiter=delimiter, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader)]
    return cells[:2] + [cell for cell in cells[2:] if cell]


def _read_pairs(path: Path, encoding: str) -> list[tuple[int, str, str]]:
    """Return the line number, source and target of each row below the optional header."""
    numbered_lines = (
        (line_number, line[: 4 * MAX_CELL_CHARACTERS])
        for line_number, line in enumerate(plain_text.read_lines(path, encoding), start=1)
        # Spreadsheets write empty rows as delimiters alone, and may name the delimiter first.
        if line.strip(f"{_DELIMITERS}\n") and not line.startswith("sep=")
    )
    lines = list(itertools.islice(numbered_lines, MAX_REPLACEMENT_COUNT + 2))
    sample = [line for _, line in lines[:_DELIMITER_SAMPLE_LINE_COUNT]]
    delimiter = max(
        _DELIMITERS,
        key=lambda candidate: sum(len(_parse_cells(line, candidate)) == 2 for line in sample),
    )
    pairs = []
    for line_number, line in lines:
        cells = _parse_cells(line, delimiter)
        if len(cells) != 2 or max(map(len, cells)) > MAX_CELL_CHARACTERS:
            raise UserError(
                f"{path}, line {line_number}: expected two cells of at most {MAX_CELL_CHARACTERS} "
                "characters, the text to replace and its replacement, as in `haue,have`."
            )
        pairs.append((line_number, cells[0], cells[1]))
    if pairs and _HEADER_WORDS.issuperset(" ".join(pairs[0][1:]).lower().split()):
        return pairs[1:]
    return pairs


def read_replacements(path: Path, encoding: str = "utf-8") -> tuple[tuple[str, str], ...]:
    """Read the (source, target) pairs of a two-column CSV or TSV file.

    Raises:
        UserError: The file is missing, empty or too long, or a row is invalid.
    """
    if not path.is_file():
        raise UserError(f"{path} is not a file. Replacements are a two-column CSV or TSV file.")
    pairs = _read_pairs(path, encoding)
    if not 0 < len(pairs) <= MAX_REPLACEMENT_COUNT:
        raise UserError(
            f"{path} must have from 1 to {MAX_REPLACEMENT_COUNT:,} rows such as `haue,have`."
        )
    # Sources are matched against text whose characters the tokenizer rules have unified.
    sources = TextNormalizer().normalize_batch([source for _, source, _ in pairs])
    token_counts = tokenizer.tokenize_texts(sources).token_counts
    targets: dict[str, str] = {}
    for (line_number, _, target), source, count in zip(pairs, sources, token_counts, strict=True):
        if not 0 < count <= normalizer.MAX_SOURCE_TOKEN_COUNT or len(source) > MAX_CELL_CHARACTERS:
            raise UserError(
                f"{path}, line {line_number}: the first cell must have from 1 to "
                f"{normalizer.MAX_SOURCE_TOKEN_COUNT} words and punctuation marks, not {count}."
            )
        if targets.setdefault(source, target) != target:
            raise UserError(
                f"{path}, line {line_number}: {source!r} has two replacements, "
                f"{targets[source]!r} and {target!r}. Remove one."
            )
    return tuple(targets.items())


def load_normalizer(
    normalize: str | Iterable[str] | None = None,
    replacements: str | os.PathLike[str] | None = None,
    encoding: str = "utf-8",
) -> TextNormalizer:
    """Return the normalizer for `data.normalize` and `data.replacements`, or the like options.

    Args:
        normalize: Names from `NORMALIZATION_NAMES`, as a list or separated by commas.
        replacements: Path of a two-column table.
        encoding: That of the table, unless it has a byte-order mark.

    Raises:
        UserError: A name is unknown, or the table is invalid.
    """
    folds = _parse_fold_names(normalize)
    pairs = read_replacements(Path(replacements).expanduser(), encoding) if replacements else ()
    return TextNormalizer(replacements=pairs).add_folds(folds)
