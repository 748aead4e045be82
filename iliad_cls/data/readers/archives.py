"""Access to formats that are ZIP archives: DOCX, ODT, EPUB and XLSX."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from iliad_cls.data.readers import messages

# Images and fonts are never decompressed, so they do not count towards size limits.
_MEDIA_SUFFIXES = tuple(".png .jpg .jpeg .gif .tif .tiff .emf .wmf .ttf .otf .odttf".split())
_ENCRYPTED_FLAG = 0x1
# KeyError and IndexError come from a required member or element that is missing.
_ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    KeyError,
    IndexError,
    EOFError,
    NotImplementedError,
)


@contextlib.contextmanager
def open_archive(path: Path, format_name: str) -> Iterator[zipfile.ZipFile]:
    """Open `path`, raising UserError if it is encrypted or proves corrupt inside the block."""
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.flag_bits & _ENCRYPTED_FLAG for member in archive.infolist()):
                raise messages.build_encrypted_file_error(path)
            yield archive
    except _ARCHIVE_ERRORS as error:
        raise messages.build_corrupt_file_error(path, format_name, error) from None


def get_unpacked_size(path: Path, max_bytes: int) -> int:
    """Return the declared size of all members but media. `zipfile` never reads beyond it."""
    with open_archive(path, path.suffix[1:].upper() or "ZIP") as archive:
        return sum(
            member.file_size
            for member in archive.infolist()
            if not member.filename.lower().endswith(_MEDIA_SUFFIXES)
        )
