"""A run's row in TensorBoard's HParams table.

The table drops a column that some run lacks, and hides runs when a column mixes types. So every
run writes every setting of the schema, and one that may be null is always text.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2

from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.common.errors import UserError
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.config import differences, schema
from iliad_cls.config.overrides import format_override_value
from iliad_cls.experiments import records, runs
from iliad_cls.report.events import EventFileWriter

_METRICS = ("trial/validation_accuracy", "trial/validation_log_loss", "trial/seconds")
# `board` shows the columns that are marked as differing, and TensorBoard alone the first five.
_MIN_VISIBLE_COLUMN_COUNT = 5
_DEFAULT_COLUMNS = ("data.name", "model.name", "trainer.learning_rate", "seed")
# The table's first column is 10 em wide, and cuts off a longer name.
_MAX_NAME_LENGTH = 15
_NAME_HASH_LENGTH = 4
_GENERATED_NAME = re.compile(r".*_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_([0-9a-f]{6})")
_TRIAL_NAME = re.compile(r"(\d{3,})_.*")
_PROTO_TYPES = {
    float: ("number_value", api_pb2.DATA_TYPE_FLOAT64),
    bool: ("bool_value", api_pb2.DATA_TYPE_BOOL),
    str: ("string_value", api_pb2.DATA_TYPE_STRING),
}


def _convert_value(value: Any, declared_type: Any) -> float | bool | str:
    """Convert a config `value` to the column type that its `declared_type` implies."""
    if declared_type in (int, float):
        return float(value or 0)
    if declared_type is bool:
        return bool(value)
    if isinstance(value, float):
        return f"{value:.5g}"  # A cell cuts off a longer number.
    return "null" if value is None else str(value)


def _add_plugin_data(events: EventFileWriter, tag: str, **contents: Any) -> None:
    """Queue an HParams summary whose plugin data has the fields `contents`."""
    summary_metadata = metadata.create_summary_metadata(
        plugin_data_pb2.HParamsPluginData(**contents)
    )
    events.add_tensor(tag, np.array(0.0), summary_metadata)


def _build_row(config: dict[str, Any], status: str) -> dict[str, float | bool | str]:
    """Return `status` and every schema setting outside `sweep`, by dotted key."""
    values = flatten_dict(config) | flatten_dict(config, depth=1) | {"status": status}
    types = {"status": str, **schema.get_declared_types()}
    return {
        key: _convert_value(values.get(key), declared_type)
        for key, declared_type in types.items()
        if not key.startswith("sweep.")
    }


def shorten_run_name(run_directory: Path) -> str:
    """Return a name that fits the table. It must be distinct: rows of one name are averaged.

    A generated directory name gives its random suffix, and a trial gives `SWEEP/NUMBER`.
    """
    if generated_match := _GENERATED_NAME.fullmatch(run_directory.name):
        return generated_match[1]
    parent = run_directory.parent
    name = run_directory.name
    trial_match = _TRIAL_NAME.fullmatch(name)
    if trial_match and (parent / records.SWEEP_FILE_NAME).exists():
        name = trial_match[1]
    if generated_match := _GENERATED_NAME.fullmatch(parent.name):
        full_name = f"{generated_match[1]}/{name}"
    else:
        full_name = name if parent.name == "outputs" else f"{parent.name}/{name}"
    if len(full_name) <= _MAX_NAME_LENGTH:
        return full_name
    path_hash = hashlib.sha256(os.fsencode(run_directory)).hexdigest()[:_NAME_HASH_LENGTH]
    return f"{name[: _MAX_NAME_LENGTH - _NAME_HASH_LENGTH - 1]}~{path_hash}"


def _find_columns(key: str, row: dict[str, Any]) -> list[str]:
    """Return the columns of `row` that show the setting or config group `key`."""
    return [
        column
        for column in row
        if column == f"{key}.name" or differences.is_at_or_below(key, [column])
    ]


def _add_experiment_summary(
    events: EventFileWriter, row: dict[str, Any], varied_keys: list[str]
) -> None:
    """Declare the columns of `row`, and show those of `varied_keys`; if few, `status` too."""
    varied_columns = [column for key in varied_keys for column in _find_columns(key, row)]
    columns_by_priority = dict.fromkeys([*varied_columns, "status", *_DEFAULT_COLUMNS])
    visible_count = max(len(set(varied_columns)), _MIN_VISIBLE_COLUMN_COUNT)
    visible_columns = list(columns_by_priority)[:visible_count]
    # Left to itself, TensorBoard would make a column of every scalar that any run has.
    experiment = api_pb2.Experiment(
        hparam_infos=[
            {
                "name": column,
                "type": _PROTO_TYPES[type(row[column])][1],
                "differs": column in visible_columns,
            }
            for column in row
        ],
        metric_infos=[{"name": {"tag": tag}} for tag in _METRICS],
    )
    _add_plugin_data(events, metadata.EXPERIMENT_TAG, experiment=experiment)


def write_hparams(
    events: EventFileWriter,
    config: dict[str, Any],
    status: str,
    run_directory: Path,
    scores: list[float],
    varied_keys: list[str],
) -> None:
    """Queue one run's row of the HParams table.

    Args:
        events: The run's event writer.
        config: The run's nested config.
        status: The run's final status.
        run_directory: Names the row.
        scores: Validation accuracy, validation log loss and duration in seconds.
        varied_keys: Config keys whose columns are visible by default.
    """
    row = _build_row(config, status)
    session = plugin_data_pb2.SessionStartInfo(group_name=shorten_run_name(run_directory))
    for key, value in row.items():
        setattr(session.hparams[key], _PROTO_TYPES[type(value)][0], value)
    _add_plugin_data(events, metadata.SESSION_START_INFO_TAG, session_start_info=session)
    for tag, score in zip(_METRICS, scores, strict=True):
        events.add_scalar(tag, score)
    _add_experiment_summary(events, row, varied_keys)


def _format_differences(opened_runs: list[runs.Run], keys: list[str], root: Path) -> str:
    """Return a line per run: its name in the table, its directory, and its values of `keys`."""
    lines = []
    for run in opened_runs:
        values = flatten_dict(run.portable_config)
        settings = [f"{key}={format_override_value(values[key])}" for key in keys if key in values]
        lines.append(f"{shorten_run_name(run.path.absolute())} ({run.path.relative_to(root)})")
        lines += [f"  {setting}" for setting in settings]
    return "\n".join(lines)


def write_column_selection(log_directory: Path) -> None:
    """Mark the settings that differ among the runs in `log_directory`, and list them as text.

    TensorBoard uses the first experiment summary it finds, starting at `log_directory`.
    """
    if (log_directory / records.RUN_FILE_NAME).exists():
        return
    opened_runs = []
    for path in runs.find_runs(log_directory):
        with contextlib.suppress(UserError):
            opened_runs.append(runs.Run.open(path))
    opened_runs = [run for run in opened_runs if run.record["config"]]
    if len(opened_runs) < 2:
        return
    varied_keys = differences.find_differing_run_keys(opened_runs)
    events = EventFileWriter(OutputRegistry(log_directory))
    column_keys = list(varied_keys)
    if any(run.status != "finished" for run in opened_runs):  # It explains their missing scores.
        column_keys.append("status")
    _add_experiment_summary(events, _build_row(opened_runs[0].record["config"], ""), column_keys)
    events.add_text(
        "settings_that_differ", _format_differences(opened_runs, varied_keys, log_directory)
    )
    events.flush()
