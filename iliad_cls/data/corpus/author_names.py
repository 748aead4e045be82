"""Inference of authors and works from file names, and canonical spelling of names."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath as Path

from iliad_cls.common.errors import format_truncated_list
from iliad_cls.data.corpus.author_labels import is_unknown_author_label
from iliad_cls.data.text import characters
from iliad_cls.data.text.tokenizer import tokenize_texts

# As spreadsheets, pandas and databases write a missing value. "NA" and "Nan" may be names.
_MISSING_VALUES = {
    "",
    "nan",
    "NaN",
    "NAN",
    "#N/A",
    "N/A",
    "n/a",
    "<NA>",
    "null",
    "NULL",
    "None",
    r"\N",
    "?",
    "-",
}
# Directories that divide a corpus by its use, as stylo's and most datasets' do.
_SPLIT_NAME = re.compile(
    r"(?:primary|secondary|train(?:ing)?|test(?:ing)?|val|valid(?:ation)?|dev(?:elopment)?"
    r"|eval(?:uation)?|reference|known|hold[ _-]?out|held[ _-]?out|corpus)"
    r"(?:[ _-]?(?:set|data|texts|corpus|split))?|(?:split|fold|set)[ _-]?\d+",
    re.I,
)
_MAILBOX_NAME = re.compile(
    r"\..*|cur|new|inbox|outbox|drafts|archive|trash|spam|junk|sent(?:[ _]?(?:items|mail))?", re.I
)
_INTEGER_AS_FLOAT = re.compile(r"([+-]?\d+)[.,]0+")
_TITLE_SEPARATOR = re.compile(r"_[-–—]_|__|\s[-–—]\s")
# A trailing part number, such as "_chunk3", "Vol. II" or "Part1of2".
_PART_SUFFIX = re.compile(
    r"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(?:chunk|part|pt|chap(?:ter)?|ch|vol(?:ume)?|section|segment|canto|act|page|"
    r"(?<=\w[\W_])book)"
    r"(?:[\W_]*\d+|[\W_]+[ivxl]+)(?:[\W_]*of[\W_]*\d+)?[\W_]*)+$"
)


def normalize_name(text: str) -> str:
    """Strip `text`, compose its accents (macOS decomposes them) and escape undecodable bytes."""
    return unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode()).strip()


def compute_name_key(name: str) -> str:
    """Return a key that is equal for equivalent spellings, such as "1" and "1.0"."""
    integer_match = _INTEGER_AS_FLOAT.fullmatch(name)
    if integer_match:
        return integer_match[1]
    tokenized = tokenize_texts([unicodedata.normalize("NFKC", name)])
    return characters.decode_code_points(tokenized.code_points).strip()


class NameCanonicalizer:
    """Maps each name to the first equivalent spelling seen, and a missing value to "".

    Args:
        known: Spellings that take precedence over those seen later.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._spelling_by_key = {compute_name_key(name): name for name in known}
        self._cache: dict[str, str] = {}

    def __call__(self, text: str) -> str:
        if text not in self._cache:
            self._cache[text] = self._canonicalize_name(normalize_name(text))
        return self._cache[text]

    def _canonicalize_name(self, name: str) -> str:
        # An ASCII alphanumeric name equals its key, so the slow tokenizer is skipped.
        key = name if name.isascii() and name.isalnum() else compute_name_key(name)
        if key in _MISSING_VALUES:
            return ""
        spelling = key if _INTEGER_AS_FLOAT.fullmatch(name) else name
        return self._spelling_by_key.setdefault(key, spelling)


def is_container_name(directory_name: str) -> bool:
    """Return whether a directory is named for a split or a mailbox, and not for an author."""
    return bool(_SPLIT_NAME.fullmatch(directory_name) or _MAILBOX_NAME.fullmatch(directory_name))


def _get_underscore_prefix(path: Path) -> str:
    """Return the stem of `path` up to its first underscore, or "" if it has none."""
    return path.stem.rpartition("_")[0].split("_")[0]


def _uses_underscore_layout(path: Path) -> bool:
    """Return whether `path` is a top-level file without an explicit title separator."""
    return len(path.parts) == 1 and not _TITLE_SEPARATOR.search(path.stem)


def _infer_path_authors(paths: Sequence[Path]) -> list[str]:
    prefixes = {_get_underscore_prefix(path) for path in paths if _uses_underscore_layout(path)}
    authors = []
    for path in paths:
        if len(path.parts) > 1:
            authors.append(path.parts[0])
            continue
        prefix = _get_underscore_prefix(path)
        head, *title = _TITLE_SEPARATOR.split(path.stem, maxsplit=1)
        # In `Austen_Emma - volume 1`, the dash is part of the title.
        is_separator_in_title = "_" in head and (prefix in prefixes or f"{head} " in path.stem)
        if title and not is_separator_in_title:
            authors.append(head.replace("_", " "))
        else:
            authors.append(_find_joint_authors(path, prefixes) or prefix)
    return authors


def _find_joint_authors(path: Path, known_authors: set[str]) -> str:
    """Return "A and B" for a file named `A_and_B_Title`, and "" for `A_And_Then_There`."""
    first_name, conjunction, second_name, *_ = [*path.stem.split("_"), "", ""]
    if conjunction.lower() not in ("and", "or", "&"):
        return ""
    is_joint = second_name in known_authors or (
        not conjunction.istitle() and second_name[:1].isupper()
    )
    return f"{first_name} {conjunction} {second_name}" if is_joint else ""


def strip_split_directories(paths: Sequence[Path]) -> list[Path]:
    """Remove a top-level directory such as `primary_set` where the rest of a path has the author.

    Beside authors' directories, one whose files share a single prefix, as `Val/essay_1.txt` and
    `Val/essay_2.txt` do, is an author's too.
    """
    paths_by_split = defaultdict(list)
    author_directories = set()
    for path in paths:
        directory_name, *remaining_parts = path.parts
        if remaining_parts and _SPLIT_NAME.fullmatch(directory_name):
            paths_by_split[directory_name].append(path)
        elif remaining_parts and not is_unknown_author_label(directory_name):
            author_directories.add(directory_name)
    stripped_paths: dict[Path, Path] = {}
    for split_name, split_paths in paths_by_split.items():
        inner_paths = [path.relative_to(split_name) for path in split_paths]
        authors = set(_infer_path_authors(inner_paths)) - {""}
        has_one_new_prefix = len(authors) == 1 and authors.isdisjoint(author_directories)
        is_author_directory = bool(author_directories) and has_one_new_prefix
        if authors and not is_author_directory:
            stripped_paths.update(zip(split_paths, inner_paths, strict=True))
    return [stripped_paths.get(path, path) for path in paths]


def infer_authors(paths: Sequence[Path]) -> list[str]:
    """Return the author of each of `paths`, which are relative to the corpus directory.

    The author is the top-level directory, unless that is a split, or else the start of a file name
    of the form `Author_Title`, `Some Author - Title` or `some_author_-_title`. It is "" if neither
    applies.
    """
    return _infer_path_authors(strip_split_directories(paths))


def find_ambiguous_names(paths: Sequence[Path], authors: Sequence[str]) -> Iterator[str]:
    """Yield a warning for each of `authors` that may be a first name shared by several people.

    `George_Eliot_Adam` and `George_Gissing_Demos` have the same form as `Dickens_Bleak_House`.
    """
    files_by_author = defaultdict(list)
    for path, author in zip(paths, authors, strict=True):
        if _uses_underscore_layout(path) and path.stem.startswith(f"{author}_"):
            fields = _PART_SUFFIX.sub("", path.stem).split("_")
            words = [field for field in fields if field and not field.isdigit()]
            files_by_author[author].append((path, words))
    for author, files in files_by_author.items():
        if any(len(words) < 3 for _, words in files):
            continue
        path_by_second_word = {words[1]: path for path, words in files}
        if len(path_by_second_word) > 1:
            file_names = format_truncated_list(list(path_by_second_word.values()), 3)
            yield (
                f"{file_names} are all labelled {author!r}, but the name is ambiguous. If they "
                "are by different people, use one directory per author, or name the files "
                "'First Last - Title'."
            )


def infer_works(paths: Sequence[Path]) -> list[str]:
    """Return the work name of each of `paths`.

    Files whose names differ only in a chapter or part number share a name, with "*" for the number.
    """
    patterns = [
        path.parent / _PART_SUFFIX.sub("*", path.stem) if _PART_SUFFIX.search(path.stem) else path
        for path in paths
    ]
    file_counts = Counter(patterns)
    return [
        normalize_name(str(pattern if file_counts[pattern] > 1 else path))
        for pattern, path in zip(patterns, paths, strict=True)
    ]
