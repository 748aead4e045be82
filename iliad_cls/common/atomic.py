"""Atomic replacement of files and directories."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def _remove_path(path: Path) -> None:
    """Delete the file or directory tree at `path`, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _restore_or_remove_previous(previous_path: Path, path: Path) -> None:
    """Move `previous_path` back if nothing has replaced it at `path`; otherwise delete it."""
    if previous_path.exists() and not os.path.lexists(path):
        previous_path.rename(path)
    else:
        _remove_path(previous_path)


def _sync_files(path: Path) -> None:
    """Flush every file at or below `path` to disk, so that a rename cannot precede its data."""
    for file_path in [path, *path.rglob("*")]:
        if file_path.is_file():
            with file_path.open("rb") as stream:
                os.fsync(stream.fileno())


@contextlib.contextmanager
def replace_atomically(path: Path, *, replace_directory: bool = True) -> Iterator[Path]:
    """Yield a temporary path, for a file or a directory, and then rename it to `path`.

    Replacing a non-empty directory takes two renames. An exception between them restores the
    previous directory at once; after a kill between them, the next call restores it.

    Args:
        path: The destination.
        replace_directory: If false, a non-empty directory at `path` raises `OSError`. The
            rename itself checks this, so a file saved there at any time is kept.
    """
    temporary_path = path.with_name(f".{path.name}.iliad-cls-partial")
    previous_path = path.with_name(f".{path.name}.iliad-cls-previous")
    _remove_path(temporary_path)
    _restore_or_remove_previous(previous_path, path)
    try:
        yield temporary_path
        _sync_files(temporary_path)
        if replace_directory and path.is_dir() and temporary_path.is_dir():
            path.rename(previous_path)
        temporary_path.replace(path)
    except OSError as error:
        # Report the destination, not the temporary path.
        error.strerror = error.strerror or str(error)
        error.filename = str(path)
        raise
    finally:
        _restore_or_remove_previous(previous_path, path)
        _remove_path(temporary_path)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8 and without newline translation."""
    with replace_atomically(path) as temporary_path:
        # Undecodable file names contain lone surrogates, which must not fail a run.
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any) -> None:
    """Write `value` to `path` atomically, as indented JSON."""
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")
