"""The stored keys of `run.json` and `sweep.json`.

Every key below is part of the storage format (docs/format.md) and must never be renamed.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from iliad_cls.common.errors import UserError
from iliad_cls.common.history import NetworkSummary, TextOverlap

FORMAT_VERSION = 3
_FIRST_FORMAT_WITH_CURRENT_RULES = 3
RUN_FILE_NAME = "run.json"
HISTORY_FILE_NAME = "history.json"
SWEEP_FILE_NAME = "sweep.json"

Scores = Mapping[str, Any]  # metric name -> value
Point = dict[str, Any]  # swept config key -> value


class RunRecord(TypedDict, total=False):
    """The contents of `run.json`. Keys are added as the run advances."""

    format_version: int
    legacy_rules: bool  # see `began_in_earlier_release`
    status: str  # see `Run.status`
    reason: str | None  # why the run did not finish
    started: str  # ISO 8601
    seconds: float  # summed over resumptions
    overrides: list[str]
    config: dict[str, Any]  # empty for a trial that was never launched
    seeds: dict[str, int]
    corpus_fingerprint: str
    split_fingerprint: str
    works_fingerprint: str | None  # independent of the passage length
    versions: dict[str, str]
    git_commit: str | None
    sources: dict[str, str]  # branch name -> origin of its pretrained weights
    networks: dict[str, NetworkSummary]  # by name, as in `history.json`
    init_from: TextOverlap  # with the training text of `trainer.init_from`
    curve: Sequence[Scores]  # validation scores of the first network, per epoch
    blend: dict[str, dict[str, float]]  # ensemble weights, by branch and view
    by_work: Mapping[str, Scores | None]  # split name -> scores pooled per work
    device: str
    validation: Scores
    test: Scores | None


class TrialRecord(TypedDict):
    """One trial in `sweep.json`."""

    name: str  # the run directory, relative to the sweep's
    point: Point
    job: NotRequired[str | None]  # the latest Slurm job id


class SweepIdentity(TypedDict):
    """What a command must repeat to resume a sweep."""

    settings: dict[str, Any]  # the config without the swept overrides
    space: dict[str, str]  # swept key -> its distribution, as JSON


class SweepRecord(TypedDict):
    """The contents of `sweep.json`."""

    format_version: int
    legacy_rules: NotRequired[bool]  # see `began_in_earlier_release`
    identity: SweepIdentity
    corpora: dict[str, str]  # corpus path -> digest
    trials: list[TrialRecord]


def began_in_earlier_release(record: RunRecord | SweepRecord) -> bool:
    """Return whether a run or sweep began in format 1 or 2, whose reading rules it keeps."""
    return record["format_version"] < _FIRST_FORMAT_WITH_CURRENT_RULES or record.get(
        "legacy_rules", False
    )


def _read_record(path: Path, required_keys: set[str]) -> Any:
    """Parse a versioned JSON file, and check its version and that it has `required_keys`."""
    corrupt_file_error = UserError(f"{path} is damaged. Restore it, or use another directory.")
    try:
        record = json.loads(path.read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise corrupt_file_error from None
    if is_newer:
        raise UserError(f"{path} was written by a newer release. Upgrade iliad-cls.")
    if not required_keys <= record.keys():
        raise corrupt_file_error
    return record


def read_run_record(run_directory: Path) -> RunRecord:
    """Read `run.json`. Raises UserError if it is corrupt or from a newer release."""
    return _read_record(run_directory / RUN_FILE_NAME, {"status", "config"})


def read_sweep_record(sweep_directory: Path) -> SweepRecord:
    """Read `sweep.json`. Raises UserError if it is corrupt or from a newer release."""
    return _read_record(sweep_directory / SWEEP_FILE_NAME, {"identity", "corpora", "trials"})
