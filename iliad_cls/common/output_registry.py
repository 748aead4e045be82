"""The registry of output files. Only content that iliad-cls wrote is ever replaced or deleted.

`.written` has a heading, then a line per file: the percent-encoded relative path and the SHA-256
digests that the file may have. The new digest is registered beside the current one before each
write, so the file is recognized wherever the process is killed.

Earlier releases registered no digests. Their files cannot be told from edited ones, so they are
moved to `.backup/` where a verified file would be replaced or deleted.
"""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from iliad_cls.common import atomic
from iliad_cls.common.checksums import hash_file
from iliad_cls.common.errors import UserError, print_message

REGISTRY_FILE_NAME = ".written"
BACKUP_DIRECTORY = ".backup"
_HEADING = "Files that iliad-cls wrote here"
_APPEND_ONLY = "append-only"  # Matches no digest, so a log is never replaced or deleted.
_CHECKSUM_PREFIX = "<!-- SHA-256 of the preceding bytes: "


def _list_files(path: Path) -> list[Path]:
    """Return the files and symbolic links at or below `path`."""
    candidates = path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]
    return [file for file in candidates if file.is_symlink() or file.is_file()]


class OutputRegistry:
    """The registry of `directory`. Every `name` is a POSIX path relative to it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._path = directory / REGISTRY_FILE_NAME
        self._digests: dict[str, list[str]] = {}
        self._reload_digests()

    def _reload_digests(self) -> None:
        """Read the registry, which another instance may have changed."""
        text = self._path.read_text("ascii", "replace") if self._path.exists() else ""
        if text and not text.startswith(_HEADING):
            raise _make_conflict_error(self._path)
        rows = [line.split() for line in text.splitlines()[1:]]
        self._digests = {unquote(row[0]): row[1:] for row in rows if row}

    def register_digests(self, digests_by_name: dict[str, list[str]]) -> None:
        """Record the SHA-256 digests that each named file may have from now on."""
        self._reload_digests()
        self._digests |= digests_by_name
        lines = [" ".join([quote(name), *self._digests[name]]) for name in sorted(self._digests)]
        atomic.write_text(self._path, "\n".join([_HEADING, *lines]))

    def __contains__(self, name: str) -> bool:
        """Return whether `name` is registered and, if it has digests, still matches one."""
        if self._digests.get(name) in ([], [_APPEND_ONLY]):
            return True
        return self._is_unmodified(self.directory / name)

    def _get_name(self, path: Path) -> str:
        return path.relative_to(self.directory).as_posix()

    def _lacks_digest(self, path: Path) -> bool:
        """Return whether an earlier release registered `path` by name only."""
        return self._digests.get(self._get_name(path)) == [] and not path.is_symlink()

    def _is_unmodified(self, path: Path) -> bool:
        digests = self._digests.get(self._get_name(path))
        if not digests or path.is_symlink() or not path.is_file():
            return False
        return hash_file(path) in digests

    def _move_to_backup(self, path: Path) -> None:
        # TensorBoard would load any file with "tfevents" in its name as another run.
        name = self._get_name(path).replace("tfevents", "tf-events")
        backup_root = self.directory / BACKUP_DIRECTORY
        candidates = (backup_root / str(number) / name for number in itertools.count(1))
        backup_path = next(candidate for candidate in candidates if not os.path.lexists(candidate))
        backup_path.parent.mkdir(parents=True, exist_ok=True)
        path.rename(backup_path)
        print_message(f"Moved {path}, which an earlier release wrote, to {backup_path}.")

    def register_existing_files(self, patterns: Iterable[str]) -> None:
        """Register by name the files that match `patterns`, from a release without a registry."""
        paths = [path for pattern in patterns for path in self.directory.glob(pattern)]
        self.register_digests({self._get_name(path): [] for path in paths})

    def check_writable_path(self, name: str) -> Path:
        """Return the path of the file or directory `name`. Nothing is registered or created.

        Raises:
            UserError: If a file at or below `name` is unregistered or has been modified.
        """
        self._reload_digests()
        path = self.directory / name
        for file in _list_files(path):
            if not (self._lacks_digest(file) or self._is_unmodified(file)):
                raise _make_conflict_error(file)
        return path

    def register_log(self, name: str) -> Path:
        """Return the path of a file that is only appended to, which preserves a user's edits."""
        self._reload_digests()
        path = self.directory / name
        if path.is_symlink() or (path.exists() and name not in self._digests):
            raise _make_conflict_error(path)
        self.register_digests({name: [_APPEND_ONLY]})
        return path

    @contextlib.contextmanager
    def replace_path(self, name: str) -> Iterator[Path]:
        """Yield a temporary path, whose file or directory is then registered and renamed to `name`.

        Raises:
            UserError: If that would replace an unregistered or modified file.
        """
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        with atomic.replace_atomically(path) as temporary_path:
            yield temporary_path
            digests_by_name = {
                self._get_name(path / file.relative_to(temporary_path)): [hash_file(file)]
                for file in _list_files(temporary_path)
            }
            for file in _list_files(self.check_writable_path(name)):
                digests = digests_by_name.setdefault(self._get_name(file), [])
                current_digest = hash_file(file)
                if current_digest in digests:
                    continue
                if self._lacks_digest(file):
                    self._move_to_backup(file)
                else:
                    digests.append(current_digest)
            self.register_digests(digests_by_name)

    def write_text(self, name: str, text: str) -> Path:
        """Write `text` as UTF-8, with lone surrogates escaped, and return the path."""
        return self.write_bytes(name, text.encode("utf-8", "backslashreplace"))

    def write_bytes(self, name: str, contents: bytes) -> Path:
        """Write `contents` atomically to the file `name`, and return its path."""
        with self.replace_path(name) as temporary_path:
            temporary_path.write_bytes(contents)
        return self.directory / name

    def remove_files(self, pattern: str) -> None:
        """Delete the unmodified files that match `pattern`, and any subdirectory this empties."""
        self._reload_digests()
        for path in list(self.directory.glob(pattern)):
            if self._lacks_digest(path):
                self._move_to_backup(path)
            elif self._is_unmodified(path):
                path.unlink()
            else:
                continue
            if path.parent != self.directory:
                with contextlib.suppress(OSError):
                    path.parent.rmdir()


def _make_conflict_error(path: Path) -> UserError:
    return UserError(
        f"{path} was not written by this command, or has been modified since, and is left as it "
        "is. Move it away and give the same command again, or choose another directory."
    )


def format_generator_tag(command: str) -> str:
    """Return the tag that marks an HTML page as the output of `command`."""
    return f'<meta name="generator" content="iliad-cls {command}">'


def append_checksum(page: bytes) -> bytes:
    """Return `page` followed by an HTML comment with its digest, which reveals later edits."""
    return page + f"{_CHECKSUM_PREFIX}{hashlib.sha256(page).hexdigest()} -->\n".encode()


def _is_unmodified_page(path: Path, command: str) -> bool:
    with path.open("rb") as stream:
        if format_generator_tag(command).encode() not in stream.read(1_000):
            return False
    contents = path.read_bytes()
    page = contents.rpartition(_CHECKSUM_PREFIX.encode())[0]
    return contents == append_checksum(page)


def check_page_path(path: Path, command: str, inputs: Iterable[Path]) -> None:
    """Raise `UserError` if `path` is in `inputs`, or holds no unmodified page of `command`."""
    if not os.path.lexists(path):
        return
    if path.is_file() and not path.is_symlink():
        is_input = any(source.exists() and path.samefile(source) for source in inputs)
        if not is_input and _is_unmodified_page(path, command):
            return
    raise UserError(
        f"--html {path} would overwrite a file that is an input of {command}, or is not an "
        "unmodified page from it. Move the file away, or choose another name."
    )
