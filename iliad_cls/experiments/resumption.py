"""Whether a command may resume the run in its directory, and with which settings."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from iliad_cls.common.errors import UserError, format_truncated_list, print_message
from iliad_cls.config import composition, differences, schema
from iliad_cls.config.composition import RunRequest
from iliad_cls.config.overrides import get_override_keys, normalize_overrides
from iliad_cls.data.loading import Dataset
from iliad_cls.experiments import format_1, records
from iliad_cls.experiments.records import RunRecord


def read_unfinished_record(run_directory: Path) -> RunRecord | None:
    """Return the record of the unfinished run in `run_directory`, or None if none has started.

    Raises:
        UserError: The directory holds a sweep or a finished run.
    """
    if not (run_directory / records.RUN_FILE_NAME).exists():
        if (run_directory / records.SWEEP_FILE_NAME).exists():
            raise UserError(f"{run_directory} holds a sweep. Choose another hydra.run.dir.")
        return None
    record = records.read_run_record(run_directory)
    if not record["config"]:  # A trial that was never launched.
        return None
    if record["status"] == "finished":
        raise UserError(f"{run_directory} holds a finished run. Choose another hydra.run.dir.")
    return record


def print_retained_defaults(stored_values: Mapping[str, Any]) -> None:
    """Say that a resumed run or sweep keeps `stored_values`, if there are any."""
    if stored_values:
        settings = format_truncated_list(normalize_overrides(stored_values))
        print_message(f"Resuming with the values that an earlier release stored: {settings}.")


def build_resume_request(request: RunRequest, record: RunRecord) -> RunRequest:
    """Return the request that continues the run of `record`.

    A run that an earlier release began keeps its stored value where a default has changed.

    Raises:
        UserError: `request` has other settings than the run.
    """
    stored_config = record["config"]
    if record["format_version"] == format_1.VERSION:
        stored_config = format_1.upgrade_config(stored_config, request.config.model.name)
    overridden_keys = get_override_keys(request.overrides)
    config = schema.serialize_config(request.config)
    changed = differences.find_changed_settings(stored_config, config, overridden_keys)
    is_legacy = records.began_in_earlier_release(record)
    if changed and not (is_legacy and differences.are_defaults(changed, config, overridden_keys)):
        raise UserError(
            f"{request.run_directory} holds a run with other settings "
            f"({format_truncated_list(normalize_overrides(changed))}). "
            "Give the same overrides to resume it, or choose another hydra.run.dir."
        )
    print_retained_defaults(changed)
    return dataclasses.replace(
        request,
        config=composition.replace_settings(request.config, changed) if changed else request.config,
        legacy_rules=is_legacy,
    )


def check_corpus_unchanged(record: RunRecord, dataset: Dataset, run_directory: Path) -> None:
    """Raise UserError if `dataset` differs from the one that the run of `record` started on."""
    if record["format_version"] == format_1.VERSION:
        return  # Its fingerprints are not comparable, and its training restarts.
    corpus_fingerprint = dataset.corpus_fingerprint
    split_fingerprint = dataset.split_fingerprint
    if (
        record.get("corpus_fingerprint", corpus_fingerprint) != corpus_fingerprint
        or record.get("split_fingerprint", split_fingerprint) != split_fingerprint
    ):
        raise UserError(
            f"The corpus has changed since the run in {run_directory} began. "
            "Restore it to resume, or choose another hydra.run.dir."
        )
