"""Discovery of the readable files below a directory."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from iliad_cls.common import output_registry
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.data.readers import formats
from iliad_cls.data.readers.messages import MessageHandler, WarningMessage

# Files that describe a directory, and are not among its texts.
_METADATA_STEMS = ("readme", "license", "licence", "copying", "changelog")
_MAX_LISTED_FILES = 20
_MAX_DESCRIBED_FILES = 3


def _raise_error(error: OSError) -> None:
    raise error


def _is_searched_directory(path: Path) -> bool:
    """Return False for hidden directories, and for a maildir's incomplete deliveries."""
    if path.name == "tmp":
        return not (path.with_name("cur").is_dir() and path.with_name("new").is_dir())
    if path.name.startswith("."):
        return (path / "cur").is_dir()  # A maildir's subdirectories have names such as `.Sent`.
    return not path.name.startswith("__MACOSX")


def _walk_files(directory: Path) -> Iterator[Path]:
    """Yield the files below `directory` in sorted order, except hidden files and our outputs."""
    visited_directories = set()  # Symbolic links may form a cycle.
    walk = os.walk(directory, onerror=_raise_error, followlinks=True)
    for parent, subdirectory_names, file_names in walk:
        visited_directories.add(os.path.realpath(parent))
        subdirectory_names[:] = sorted(
            name
            for name in subdirectory_names
            if _is_searched_directory(Path(parent, name))
            and os.path.realpath(Path(parent, name)) not in visited_directories
        )
        registry = output_registry.OutputRegistry(Path(parent))
        for name in sorted(file_names):
            if not name.startswith((".", "~$")) and name not in registry:
                yield Path(parent, name)


def _is_input_file(path: Path, suffixes: Collection[str]) -> bool:
    suffix = path.suffix.lower()
    if path.stem.lower() in _METADATA_STEMS and suffix != ".txt":
        return False
    if formats.has_suffix(path, suffixes):
        return path.is_file() and not formats.is_generated_page(path)
    return formats.EML.suffixes[0] in suffixes and formats.is_message_file(path)


def _describe_unsupported_files(paths: list[Path]) -> list[str]:
    """Return a sentence for each of the first few `paths` that have a known, unread format."""
    sentences = []
    for path in paths:
        description = formats.describe_unsupported_format(path)
        if description:
            sentences.append(f"{path} is {description}.")
    return sentences[:_MAX_DESCRIBED_FILES]


def find_files(
    directory: Path, suffixes: Collection[str], report_message: MessageHandler
) -> list[Path]:
    """Return the files below `directory` that have one of `suffixes`, and report the others.

    If `suffixes` includes `.eml`, mail without a suffix is found by its content.

    Raises:
        UserError: If there is no such file.
    """
    file_paths = []
    skipped_paths = []
    for path in _walk_files(directory):
        if _is_input_file(path, suffixes):
            file_paths.append(path)
        else:
            skipped_paths.append(path.relative_to(directory))
    descriptions = _describe_unsupported_files(skipped_paths)
    skipped_list = format_truncated_list(skipped_paths, _MAX_LISTED_FILES)
    if not file_paths:
        cause = f"holds nothing to read, only {skipped_list}" if skipped_paths else "is empty"
        remedy = f"Supported suffixes: {' '.join(suffixes)}."
        raise UserError(" ".join([f"{directory} {cause}.", *descriptions, remedy]))
    if skipped_paths:
        summary = f"{directory}: skipped what is not read here: {skipped_list}."
        message = " ".join([summary, *descriptions])
        report_message(WarningMessage(message) if descriptions else message)
    return file_paths
