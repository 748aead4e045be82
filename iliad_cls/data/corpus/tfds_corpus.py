"""Reading the splits of a TensorFlow Datasets (TFDS) text dataset."""

import contextlib
import dataclasses
import functools
import logging
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core import naming, read_only_builder, registered
from tensorflow_datasets.core.download import downloader

from iliad_cls.common import limits
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data.corpus import files, table_corpus
from iliad_cls.data.corpus.examples import Corpus
from iliad_cls.data.corpus.iliad import get_tfds_data_directory
from iliad_cls.data.readers import rows

_SPLIT_NAMES_BY_ROLE = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test",),
}
_DATASET_NAME = re.compile(r"[a-zA-Z]\w*(?:/[\w.+-]+)?(?::[\d*.]+)?")  # NAME[/CONFIG][:VERSION]
_INFO_FILE_NAME = "dataset_info.json"
_BATCH_SIZE = 512
_DOWNLOAD_TIMEOUT_SECONDS = 30
_DOWNLOAD_RETRIES = 1


def _open_directory(directory: Path) -> Any:
    """Return the builder of the one dataset in or below `directory`, at its latest version."""
    version_directories = [
        path.parent
        for depth in range(4)  # at most NAME/CONFIG/VERSION
        for path in sorted(directory.glob("*/" * depth + _INFO_FILE_NAME))
    ]
    if not version_directories:
        raise UserError(
            f"{directory} holds no prepared TFDS dataset: it has no {_INFO_FILE_NAME}. Build the "
            "dataset with `tfds build`, or use data=documents or data=table for your own files."
        )
    dataset_directories = sorted({path.parent for path in version_directories})
    if len(dataset_directories) > 1:
        raise UserError(
            f"{directory} holds several datasets. Set data.dataset to one of "
            f"{format_truncated_list(dataset_directories)}."
        )
    latest_directory = max(
        version_directories, key=lambda path: list(map(int, re.findall(r"\d+", path.name)))
    )
    return tfds.builder_from_directory(latest_directory)


@contextlib.contextmanager
def _limit_download_time() -> Iterator[None]:
    """Give TFDS's requests a timeout and few retries. It has no option for either."""
    original_values = (downloader.MAX_RETRIES, downloader._open_with_requests)
    downloader.MAX_RETRIES = _DOWNLOAD_RETRIES
    downloader._open_with_requests = functools.partial(
        downloader._open_with_requests, timeout=_DOWNLOAD_TIMEOUT_SECONDS
    )
    try:
        yield
    finally:
        downloader.MAX_RETRIES, downloader._open_with_requests = original_values


def _open_named_dataset(name: str) -> Any:
    """Return the builder of `name` from the TFDS data directory, preparing it if necessary.

    `tfds.builder` is avoided, because for an unknown name it queries a community register online.
    """
    data_directory = get_tfds_data_directory()
    with contextlib.suppress(registered.DatasetNotFoundError):
        return read_only_builder.builder_from_files(name, data_dir=data_directory)
    dataset_name, options = naming.parse_builder_name_kwargs(name)
    try:
        builder_class = registered.imported_builder_cls(str(dataset_name))
    except registered.DatasetNotFoundError:
        raise UserError(
            f"Invalid value data.dataset={name}: it is not a directory, a dataset in "
            f"{data_directory}, or a name in the TFDS catalog. Check the spelling, and "
            "TFDS_DATA_DIR."
        ) from None
    builder = builder_class(data_dir=data_directory, **options)
    data_directory.mkdir(parents=True, exist_ok=True)
    with (
        filelock.FileLock(data_directory / f"{dataset_name}.lock"),
        contextlib.redirect_stdout(sys.stderr),
        _limit_download_time(),
    ):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    return builder


def _open_dataset(dataset: str) -> Any:
    if os.path.isdir(os.path.expanduser(dataset)):  # noqa: PTH111, PTH112 (any length)
        return _open_directory(Path(dataset).expanduser())
    if not _DATASET_NAME.fullmatch(dataset):
        raise UserError(
            f"Invalid value data.dataset={dataset}: expected an existing directory, or a name of "
            "the form NAME[/CONFIG][:VERSION]."
        )
    return _open_named_dataset(dataset)


def _list_scalar_features(feature: Any, name: str = "") -> dict[str, Any]:
    """Return the scalar features in `feature` by their dotted names."""
    if isinstance(feature, tfds.features.FeaturesDict):
        features: dict[str, Any] = {}
        for key, child in feature.items():
            features |= _list_scalar_features(child, f"{name}.{key}" if name else key)
        return features
    is_scalar = isinstance(feature, tfds.features.Tensor) and feature.shape == ()
    return {name: feature} if is_scalar else {}


def _select_column(
    setting: str, column: str, features: dict[str, Any], candidates: list[str]
) -> str:
    """Return `column` or, if it is the default and no feature's name, the only candidate."""
    if column in features:
        return column
    if f"{column}_column" == setting and len(candidates) == 1:
        return candidates[0]
    raise UserError(
        f"The dataset has no scalar feature {column!r}. Set data.{setting} to one of "
        f"{format_truncated_list(list(features), 20)}."
    )


def _select_columns(config: DataConfig, builder: Any, features: dict[str, Any]) -> DataConfig:
    """Return `config` with its columns set to features: by default, the supervised keys."""
    text_names = [name for name, feature in features.items() if feature.tf_dtype == tf.string]
    label_names = [
        name for name, feature in features.items() if isinstance(feature, tfds.features.ClassLabel)
    ]
    input_key, target_key, *_ = builder.info.supervised_keys or (None, None)
    if input_key in text_names:
        text_names = [input_key]
    if target_key in list(features):
        label_names = [target_key]
    work_column = config.work_column or ("work" if "work" in features else None)
    return dataclasses.replace(
        config,
        text_column=_select_column("text_column", config.text_column, features, text_names),
        author_column=_select_column("author_column", config.author_column, features, label_names),
        work_column=work_column and _select_column("work_column", work_column, features, []),
    )


def _read_records(builder: Any, split_name: str, columns: list[str]) -> Iterator[rows.Row]:
    """Yield the values of `columns` for each example, in a reproducible order."""

    def select_columns(example: Any) -> rows.Row:
        return {column: rows.get_cell(example, column) for column in columns}

    if builder.info.file_format == tfds.core.FileFormat.ARRAY_RECORD:  # It has no tf.data reader.
        yield from map(select_columns, builder.as_data_source(split=split_name))
        return
    read_config = tfds.ReadConfig(try_autocache=False, interleave_cycle_length=1)
    dataset = builder.as_dataset(split=split_name, shuffle_files=False, read_config=read_config)
    select_tensors = tf.autograph.experimental.do_not_convert(select_columns)
    for batch in dataset.map(select_tensors).batch(_BATCH_SIZE).as_numpy_iterator():
        for values in zip(*(batch[column].tolist() for column in columns), strict=True):
            yield dict(zip(columns, values, strict=True))


def _find_split_name(builder: Any, role: str) -> str | None:
    split_names = [str(name) for name in builder.info.splits]
    if len(split_names) == 1:
        return split_names[0] if role == "train" else None
    return next((name for name in _SPLIT_NAMES_BY_ROLE[role] if name in split_names), None)


def _read_split(config: DataConfig, role: str) -> Corpus | None:
    builder = _open_dataset(str(config.dataset))
    split_name = _find_split_name(builder, role)
    if split_name is None:
        return None
    source = f"{builder.name} ({split_name})"
    if builder.info.splits[split_name].num_bytes > limits.MAX_FILE_BYTES:
        raise files.build_corpus_size_error(source)
    features = _list_scalar_features(builder.info.features)
    config = _select_columns(config, builder, features)
    columns = table_corpus.get_required_columns(config)
    records = map(rows.to_json_value, _read_records(builder, split_name, columns))
    class_names = {
        column: features[column].names
        for column in columns
        if isinstance(features[column], tfds.features.ClassLabel)
    }
    table_rows = (
        rows.replace_class_indices(record, class_names) if class_names else record
        for record in records
    )
    corpus = table_corpus.build_corpus_from_rows(source, config, table_rows, notes=[])
    return corpus if corpus.examples else None


def read_split(config: DataConfig, role: str) -> Corpus | None:
    """Read the "train", "validation" or "test" split of `config.dataset`.

    Returns:
        None if there is no such split, or if it has no labels, as a competition's test split.

    Raises:
        UserError: The dataset cannot be found, prepared or read, or lacks the columns.
    """
    logging.getLogger("absl").setLevel(logging.ERROR)  # TFDS warns of datasets not yet prepared.
    try:
        return _read_split(config, role)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # TensorFlow, protobuf, requests and TFDS each have their own types.
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise UserError(
            f"Cannot load the TFDS dataset {config.dataset}: {cause}. Prepare it again with "
            "`tfds build`, on a machine with network access if it must be downloaded, and give "
            "its directory as data.dataset."
        ) from None
