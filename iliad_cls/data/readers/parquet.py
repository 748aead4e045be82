"""Reader for Parquet tables."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from iliad_cls.data.readers import messages
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.rows import (
    MissingColumnsError,
    Row,
    convert_records,
    has_columns,
    number_records,
    replace_class_indices,
)

_BATCH_ROWS = 32  # Small, because a repeated cell is stored once but unpacked for each row.


@contextlib.contextmanager
def _open_parquet(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    """Open `path`, converting Arrow's exceptions to UserError."""
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        if "encrypt" in str(error).lower():
            raise messages.build_encrypted_file_error(path) from None
        raise messages.build_corrupt_file_error(path, "Parquet", error) from None


def get_unpacked_size(path: Path, max_bytes: int) -> int:
    """Return the uncompressed size that the metadata declares, and at least one byte a row."""
    with _open_parquet(path) as file:
        row_groups = map(file.metadata.row_group, range(file.num_row_groups))
        return max(sum(group.total_byte_size for group in row_groups), file.metadata.num_rows)


def _read_class_names(schema: pyarrow.Schema) -> dict[str, list[str]]:
    """Return the names of each ClassLabel column, from the metadata that Hugging Face writes."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: list(map(str, feature["names"]))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (TypeError, KeyError, ValueError, AttributeError):  # The metadata is absent or foreign.
        return {}


def _list_field_names(fields: Any, prefix: str = "") -> list[str]:
    """Return the names of `fields`, a schema or struct, with the dotted names inside structs."""
    names = []
    for field in fields:
        names.append(prefix + field.name)
        if pyarrow.types.is_struct(field.type):
            names += _list_field_names(field.type, f"{prefix}{field.name}.")
    return names


def _replace_nanoseconds(data_type: Any) -> Any:
    """Return `data_type` with microseconds for nanoseconds, which only pandas can convert."""
    types = pyarrow.types
    if types.is_struct(data_type):
        return pyarrow.struct(
            [field.with_type(_replace_nanoseconds(field.type)) for field in data_type]
        )
    if types.is_list(data_type) or types.is_large_list(data_type):
        return pyarrow.large_list(_replace_nanoseconds(data_type.value_type))
    if getattr(data_type, "unit", None) != "ns":
        return data_type
    if types.is_timestamp(data_type):
        return pyarrow.timestamp("us", data_type.tz)
    return pyarrow.time64("us") if types.is_time(data_type) else pyarrow.duration("us")


def read_rows(
    path: Path, required_columns: Sequence[str], encoding: str, report_message: MessageHandler
) -> Iterator[Row]:
    """Yield the rows of the table, one batch in memory at a time."""
    with _open_parquet(path) as file:
        column_names = _list_field_names(file.schema_arrow)
        if not has_columns(column_names, required_columns):
            raise MissingColumnsError(path, required_columns, column_names)
        batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
        if "[ns" in str(file.schema_arrow):
            schema = pyarrow.schema(list(_replace_nanoseconds(pyarrow.struct(file.schema_arrow))))
            batches = (pyarrow.table(batch).cast(schema, safe=False) for batch in batches)
        records = (record for batch in batches for record in batch.to_pylist())
        class_names = _read_class_names(file.schema_arrow)
        if class_names:
            records = (replace_class_indices(record, class_names) for record in records)
        yield from convert_records(path, number_records(records), required_columns)
