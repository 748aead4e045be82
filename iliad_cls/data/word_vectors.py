"""Streaming pretrained word vectors from the text formats of GloVe, word2vec and fastText.

Each line is a word and its values. word2vec and fastText add a first line, "COUNT WIDTH".
"""

import codecs
import functools
import gzip
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from iliad_cls.common.errors import UserError

_MAX_LINE_BYTES = 2**20  # bounds the memory for a file without line breaks
_NUMERIC_BYTES = b"0123456789.eE+- \t"
_REMEDY = "Expected GloVe, word2vec or fastText vectors as text: a word and its values a line."


class _VectorLine(NamedTuple):
    number: int  # one-based
    word: bytes
    values: bytes  # unparsed


def _iterate_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the number and content of each non-blank line of `path`, but for a header."""
    open_file = gzip.open if path.suffix == ".gz" else open
    try:
        with open_file(path, "rb") as stream:
            lines = iter(functools.partial(stream.readline, _MAX_LINE_BYTES), b"")
            for line_number, line in enumerate(lines, start=1):
                if line_number == 1:
                    line = line.removeprefix(codecs.BOM_UTF8)
                    if [field.isdigit() for field in line.split()] == [True, True]:
                        continue
                line = line.rstrip()
                if line:
                    yield line_number, line
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read the word vectors {path}: {cause}. {_REMEDY}") from error


def _is_numeric(values: bytes) -> bool:
    """Return whether `values` has only the characters of numbers; far faster than parsing."""
    return not values.translate(None, _NUMERIC_BYTES)


def _build_line_error(path: Path, line_number: int, cause: str) -> UserError:
    return UserError(f"{path}, line {line_number}: {cause}. {_REMEDY}")


def _iterate_vector_lines(path: Path, width: int) -> Iterator[_VectorLine]:
    """Yield each line of `path`, or raise `UserError` unless it has `width` numeric values."""
    for line_number, line in _iterate_lines(path):
        word, _, values = line.partition(b" ")
        if values.count(b" ") != width - 1 or not _is_numeric(values):
            # Other separators, or a word with spaces, such as ". . ." in GloVe 840B.
            word, *fields = line.rsplit(None, width)
            values = b" ".join(fields)
            _, *extra_fields = word.split()
            has_extra_values = any(
                _is_numeric(field) and field.strip(b".-+eE") for field in extra_fields[-1:]
            )
            if not _is_numeric(values):
                raise _build_line_error(path, line_number, "a value is not a number")
            if len(fields) != width or has_extra_values:
                cause = f"it has {len(line.split()) - 1} values instead of {width}"
                raise _build_line_error(path, line_number, cause)
        yield _VectorLine(line_number, word, values)


def read_vector_width(path: Path) -> int:
    """Return the number of values in the first vector of `path`."""
    for line_number, line in _iterate_lines(path):
        _, *fields = line.split()
        if not fields or not _is_numeric(b"".join(fields)):
            raise _build_line_error(path, line_number, "it is not a word followed by numbers")
        return len(fields)
    raise UserError(f"{path} contains no vectors. {_REMEDY}")


def _parse_values(path: Path, line: _VectorLine, width: int) -> np.ndarray:
    try:
        with np.errstate(over="raise"):
            return np.array(line.values.split(), np.float64).astype(np.float32).reshape(width)
    except (ValueError, FloatingPointError):
        raise _build_line_error(path, line.number, "a value is not a float32 number") from None


def read_word_vectors(path: Path, words: Collection[str]) -> dict[str, np.ndarray]:
    """Read the vectors of `words` in one pass, holding no others in memory.

    A word without a vector of its own gets that of its lowercase form, if there is one.

    Returns:
        A float32 vector of shape [width] for each of `words` that the file covers.

    Raises:
        UserError: If the file is unreadable, or a line is malformed.
    """
    width = read_vector_width(path)
    forms_by_word = {word: (word.encode(), word.lower().encode()) for word in words}
    missing_forms = {form for forms in forms_by_word.values() for form in forms}
    vectors_by_form = {}
    for line in _iterate_vector_lines(path, width):
        if line.word in missing_forms:
            missing_forms.remove(line.word)
            vectors_by_form[line.word] = _parse_values(path, line, width)
    vectors_by_word = {}
    for word, (exact_form, lowercase_form) in forms_by_word.items():
        vector = vectors_by_form.get(exact_form, vectors_by_form.get(lowercase_form))
        if vector is not None:
            vectors_by_word[word] = vector
    return vectors_by_word
