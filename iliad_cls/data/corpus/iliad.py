"""The three translations of the Iliad, from a local directory or a cached download."""

import functools
import gzip
import hashlib
import json
import os
import zlib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import filelock

from iliad_cls.common import atomic, runtime
from iliad_cls.common.errors import UserError
from iliad_cls.data.corpus.examples import Corpus, label_lines
from iliad_cls.data.readers import plain_text

DATA_DIRECTORY_VARIABLE = "ILIAD_CLS_DATA"
# Each translator's file: its size in bytes and its SHA-256.
FILE_CHECKSUMS = {
    "butler": (807992, "a284190837eab404bcae514319d1d306534794c16ad53f811c00c720a5195ada"),
    "cowper": (815980, "0d983b48ce28005490c2a02f9fdf46f1d6a88b9c34978425db27c4161dcb53a5"),
    "derby": (809730, "fcbbb790c4b76b6ced082e1edcca7522de142a4a21ea8e436dbc2aa9b447f4f4"),
}


def _has_expected_checksum(author: str, contents: bytes) -> bool:
    return hashlib.sha256(contents).hexdigest() == FILE_CHECKSUMS[author][1]


def _read_local_files(directory: Path, setting: str) -> dict[str, str]:
    """Return each translator's verified text. `setting` names the source of `directory`."""
    paths = {author: directory / f"{author}.txt" for author in FILE_CHECKSUMS}
    for author, path in paths.items():
        if not (path.is_file() and _has_expected_checksum(author, path.read_bytes())):
            cause = "does not have the published checksum" if path.is_file() else "is missing"
            raise UserError(
                f"{path} {cause}. Point {setting} at the three original files, unset it to "
                "download them, or use data=lines data.path=DIR for files of your own."
            )
    return {author: "".join(plain_text.read_lines(path, "utf-8")) for author, path in paths.items()}


def _download_translations(url: str, directory: Path) -> None:
    """Download the translations under `url` into `directory`, verifying their checksums."""
    from iliad_cls.data.corpus import download

    try:
        for author, (size, _) in FILE_CHECKSUMS.items():
            contents = download.download_file(f"{url.rstrip('/')}/{author}.txt", size)
            if not _has_expected_checksum(author, contents):
                raise download.DownloadError(f"{author}.txt does not have the published checksum")
            (directory / f"{author}.txt").write_bytes(contents)
    except download.DownloadError as error:
        raise UserError(
            f"Could not download the Iliad from {url}: {error}. Set {DATA_DIRECTORY_VARIABLE} "
            "to a directory that holds cowper.txt, derby.txt and butler.txt, or use data=demo."
        ) from None


def get_tfds_data_directory() -> Path:
    """Return the directory in which TensorFlow Datasets keeps prepared datasets."""
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()


def _read_cached(url: str) -> dict[str, str]:
    """Return each translator's text from the cache, downloading from `url` on a cache miss."""
    cache_directory = get_tfds_data_directory()
    cache_directory.mkdir(parents=True, exist_ok=True)
    # The records are kept once more as JSON, which can be read without importing TensorFlow.
    json_path = cache_directory / "iliad_translations/texts.json.gz"
    with filelock.FileLock(cache_directory / "iliad_translations.lock"):
        try:
            return json.loads(gzip.decompress(json_path.read_bytes()))
        except (OSError, EOFError, ValueError, zlib.error):
            runtime.import_tensorflow()
        from iliad_cls.data.corpus import iliad_dataset

        texts = iliad_dataset.read_translations(
            url, FILE_CHECKSUMS, cache_directory, functools.partial(_download_translations, url)
        )
        with atomic.replace_atomically(json_path) as temporary_path:
            temporary_path.write_bytes(gzip.compress(json.dumps(texts).encode(), 1))
        return texts


def read_iliad(url: str) -> Corpus:
    """Read one example per line from $ILIAD_CLS_DATA if set, else from the path or URL `url`."""
    url_parts = urlsplit(url)
    directory = os.environ.get(DATA_DIRECTORY_VARIABLE)
    if directory:
        texts = _read_local_files(Path(directory).expanduser(), DATA_DIRECTORY_VARIABLE)
    elif url_parts.scheme in ("", "file"):
        texts = _read_local_files(
            Path(unquote(url_parts.path) if url_parts.scheme else url), "data.url"
        )
    elif url_parts.scheme in ("http", "https"):
        texts = _read_cached(url)
    else:
        raise UserError(f"Invalid value data.url={url}: expected a directory or an HTTP(S) URL.")
    corpus = Corpus([])
    for author, text in texts.items():
        corpus.examples += label_lines(enumerate(text.split("\n"), 1), author, f"{author}.txt")
    return corpus
