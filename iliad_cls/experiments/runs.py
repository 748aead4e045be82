"""Run directories: opening, locking and finding them, and updating their record."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import filelock

from iliad_cls.common import atomic
from iliad_cls.common.errors import UserError
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.common.result_list import ResultList
from iliad_cls.experiments import records
from iliad_cls.experiments.records import RUN_FILE_NAME, RunRecord

if TYPE_CHECKING:  # It imports NumPy, which `--help` does not wait for.
    from iliad_cls.common.score_records import RunMetrics

LOCK_FILE_NAME = ".lock"
# `Run.status` in another process holds the lock for an instant, so acquiring it must wait a little.
_LOCK_TIMEOUT_SECONDS = 0.3


def lock_directory(directory: Path) -> filelock.BaseFileLock:
    """Create `directory` and return its acquired lock, which the OS releases at process exit."""
    directory.mkdir(parents=True, exist_ok=True)
    lock_path = directory / LOCK_FILE_NAME
    if lock_path.is_file() and lock_path.stat().st_size:  # Locking would truncate it.
        raise UserError(f"{lock_path} belongs to another program. Choose another directory.")
    lock = filelock.FileLock(lock_path)
    try:
        lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS)
    except filelock.Timeout:
        raise UserError(
            f"{directory} is in use by another process. Wait for it, or choose another directory."
        ) from None
    return lock


@dataclass(repr=False)
class Run:
    """A run directory (`path`) and its `run.json` (`record`). Usable wherever a path is."""

    path: Path
    record: RunRecord

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Run":
        """Read the run at `path`, which is its directory or its `model` subdirectory."""
        directory = Path(path).expanduser()
        if directory.name == "model" and not (directory / RUN_FILE_NAME).exists():
            directory = directory.parent
        if not (directory / RUN_FILE_NAME).is_file():
            raise UserError(
                f"{path} is not a run directory: it has no {RUN_FILE_NAME}. "
                "The `runs` command lists the runs."
            )
        return cls(directory, records.read_run_record(directory))

    @property
    def status(self) -> str:
        """`finished`, `running`, `pruned`, `failed` or `interrupted`."""
        if self.record["status"] != "running":
            return self.record["status"]
        # A killed process leaves "running" in the record, but no longer holds the lock.
        try:
            with filelock.FileLock(self.path / LOCK_FILE_NAME, blocking=False):
                return "interrupted"
        except OSError:  # The lock is held, or the directory is read-only.
            return "running"

    @cached_property
    def output_registry(self) -> OutputRegistry:
        """The registry of the files that the run has written."""
        return OutputRegistry(self.path)

    @property
    def metrics(self) -> "RunMetrics":
        """The contents of `metrics.json`."""
        return json.loads((self.path / "metrics.json").read_bytes())

    @cached_property
    def portable_config(self) -> dict[str, Any]:
        """The run's config with `RUN` in place of its own directory, which always differs."""
        # In JSON text, only a string can begin with a quotation mark and the directory.
        directory_prefix = json.dumps(f"{self.path.absolute()}/").removesuffix('"')
        return json.loads(json.dumps(self.record["config"]).replace(directory_prefix, '"RUN/'))

    @property
    def history(self) -> ResultList:
        """A row per epoch of each branch: `name`, `epoch`, and scalars such as `train_loss`.

        A run from before format 3 has only the validation scores of its first network.
        """
        history_path = self.path / records.HISTORY_FILE_NAME
        if history_path.exists():
            return ResultList(json.loads(history_path.read_bytes()))
        return ResultList(
            {
                "name": next(iter(self.record.get("blend", {})), "network"),
                "epoch": epoch_number,
                "validation_loss": scores["log_loss"],
                "validation_accuracy": scores["accuracy"],
            }
            for epoch_number, scores in enumerate(self.record.get("curve", []), start=1)
        )

    def update_record(self, **fields: Unpack[RunRecord]) -> None:
        """Merge `fields` into the record, and replace `run.json` atomically."""
        self.record = {"format_version": records.FORMAT_VERSION, **self.record, **fields}
        atomic.write_json(self.path / RUN_FILE_NAME, self.record)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        fields = [repr(str(self.path)), f"status={self.record.get('status')!r}"]
        scores_by_split = {
            "validation": self.record.get("validation"),
            "test": self.record.get("test"),
        }
        for split_name, scores in scores_by_split.items():
            if scores:
                fields.append(f"{split_name}_accuracy={scores['accuracy']:.4f}")
        return f"Run({', '.join(fields)})"

    def __str__(self) -> str:
        return str(self.path)


def open_run_if_present(directory: Path) -> Run | None:
    """Return the run in `directory`, or None if there is no `run.json`."""
    return Run.open(directory) if (directory / RUN_FILE_NAME).exists() else None


def find_runs(root_directory: Path) -> Iterator[Path]:
    """Yield the run directories at or below `root_directory`, sorted by name."""
    for parent, subdirectory_names, file_names in os.walk(root_directory):
        subdirectory_names.sort()
        if RUN_FILE_NAME in file_names:
            subdirectory_names.clear()
            yield Path(parent)


def remove_directory_if_unused(directory: Path) -> None:
    """Remove `directory` if it holds at most an empty lock file, as after a config error."""
    with contextlib.suppress(OSError):
        for path in directory.iterdir():
            if path.name != LOCK_FILE_NAME or path.stat().st_size:
                return
        (directory / LOCK_FILE_NAME).unlink(missing_ok=True)
        directory.rmdir()
