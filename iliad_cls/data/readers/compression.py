"""Transparent reading of tables and mailboxes that are compressed with gzip."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import plain_text
from iliad_cls.data.readers.messages import MessageHandler, discard_message

GZIP_SUFFIX = ".gz"
GZIP_SIGNATURE = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20


def get_content_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(GZIP_SUFFIX)).suffix


def is_compressed(path: Path) -> bool:
    """Return whether `path` is a regular file that begins with gzip's signature."""
    if not path.is_file():  # A pipe can be read only once.
        return False
    with path.open("rb") as stream:
        return stream.read(len(GZIP_SIGNATURE)) == GZIP_SIGNATURE


@contextlib.contextmanager
def open_binary(path: Path) -> Iterator[BinaryIO]:
    """Open `path`, decompressing it if necessary. Corrupt gzip data raises UserError."""
    try:
        with gzip.open(path) if is_compressed(path) else path.open("rb") as stream:
            yield cast(BinaryIO, stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(
            f"{path} cannot be read as gzip: {error}. Download or compress it again."
        ) from None


def count_unpacked_bytes(path: Path, max_bytes: int) -> int:
    """Decompress `path` until it ends or exceeds `max_bytes`; its declared size may be false."""
    byte_count = 0
    with open_binary(path) as stream:
        for chunk in iter(lambda: stream.read(_CHUNK_BYTES), b""):
            byte_count += len(chunk)
            if byte_count > max_bytes:
                break
    return byte_count


def read_chunks(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the decompressed and decoded text of a file in chunks of bounded size."""
    with open_binary(path) as stream:
        yield from plain_text.decode_stream(stream, str(path), encoding, report_message)


def read_lines(
    path: Path, encoding: str, report_message: MessageHandler = discard_message
) -> Iterator[str]:
    """Return the decompressed and decoded lines of a file, as a stream."""
    chunks = read_chunks(path, encoding, report_message)
    return plain_text.split_lines(chunks, str(path), report_message)
