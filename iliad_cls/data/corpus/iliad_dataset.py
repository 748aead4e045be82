"""The TensorFlow Datasets (TFDS) builder that verifies and caches the Iliad."""

import contextlib
import io
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from iliad_cls.common.errors import UserError
from iliad_cls.data.readers import plain_text

FileChecksums = Mapping[str, tuple[int, str]]  # each author's size in bytes, and SHA-256


class IliadTranslations(tfds.core.GeneratorBasedBuilder):
    """One record a translator: three records are read far faster than fifty thousand."""

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "iliad-cls fetches the files itself."

    def __init__(self, *, url: str, checksums: FileChecksums, **options: Any) -> None:
        self._checksums = checksums
        self._urls = {author: f"{url.rstrip('/')}/{author}.txt" for author in self._checksums}
        super().__init__(**options)

    @property
    def url_infos(self) -> dict[str, Any]:
        """The expected size and checksum of each URL, which TFDS verifies."""
        return {
            self._urls[author]: tfds.download.checksums.UrlInfo(
                tfds.core.utils.Size(size), checksum, f"{author}.txt"
            )
            for author, (size, checksum) in self._checksums.items()
        }

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description="The Iliad in English, by Samuel Butler, William Cowper and Lord Derby.",
            features=tfds.features.FeaturesDict(
                {
                    "text": tfds.features.Text(),
                    "author": tfds.features.ClassLabel(names=[*self._checksums]),
                }
            ),
            supervised_keys=("text", "author"),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {"train": self._generate_examples(dl_manager.download(self._urls))}

    def _generate_examples(self, paths: dict[str, Any]) -> Iterator[tuple[int, dict[str, str]]]:
        for key, author in enumerate(self._checksums):
            text = "".join(plain_text.read_lines(Path(paths[author]), "utf-8"))
            yield key, {"text": text, "author": author}


def _prepare_and_read(
    builder: IliadTranslations, download_files: Callable[[Path], None]
) -> dict[str, str]:
    """Prepare the dataset of `builder` if necessary, and return each author's text."""
    if not builder.is_prepared():
        tfds.disable_progress_bar()
        with (
            tempfile.TemporaryDirectory() as temporary_directory,
            contextlib.redirect_stdout(io.StringIO()),
        ):
            # TFDS's own requests have no timeout, and it retries for minutes.
            download_files(Path(temporary_directory))
            options = tfds.download.DownloadConfig(
                manual_dir=temporary_directory,
                try_download_gcs=False,
                force_checksums_validation=True,
            )
            builder.download_and_prepare(download_dir=temporary_directory, download_config=options)
    records = builder.as_dataset(split="train", as_supervised=True).as_numpy_iterator()
    return {
        builder.info.features["author"].int2str(label): text.decode() for text, label in records
    }


def read_translations(
    url: str,
    checksums: FileChecksums,
    cache_directory: Path,
    download_files: Callable[[Path], None],
) -> dict[str, str]:
    """Return each author's text, rebuilding the TFDS cache if it is missing or corrupt.

    Args:
        url: Base URL of the files.
        checksums: Size in bytes and SHA-256 of each author's file.
        cache_directory: The TFDS data directory.
        download_files: Called on a cache miss with the directory to download into.
    """
    logging.getLogger("absl").setLevel(logging.ERROR)  # TFDS warns of a cache not yet filled.

    def read_dataset() -> dict[str, str]:
        return _prepare_and_read(
            IliadTranslations(url=url, checksums=checksums, data_dir=cache_directory),
            download_files,
        )

    try:
        return read_dataset()
    except (UserError, OSError):
        raise
    except Exception:  # TensorFlow, protobuf and TFDS each have their exception types.
        # The cache is corrupt: delete it and download again.
        dataset_directory = cache_directory / IliadTranslations.name
        shutil.rmtree(dataset_directory / str(IliadTranslations.VERSION), ignore_errors=True)
        return read_dataset()
