"""`sweep.json`: the trials that a sweep has created.

Only the driver process writes it, and only a trial writes its `run.json`. Each file is replaced
atomically, so there is no database to corrupt on a shared file system.
"""

import functools
import hashlib
import operator
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iliad_cls.common import atomic
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.config import differences
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data.readers import formats
from iliad_cls.experiments import format_1, records, runs
from iliad_cls.experiments.records import Point, SweepIdentity, SweepRecord, TrialRecord
from iliad_cls.experiments.runs import Run

_MAX_DIRECTORY_NAME_LENGTH = 80
_REMEDY = "Give the same command to resume it, or choose another hydra.sweep.dir."
_TERMINAL_STATUSES = ("finished", "pruned", "failed")


def _hash_corpus(source: Path, suffixes: Collection[str] = formats.DOCUMENT_SUFFIXES) -> str:
    """Hash the file `source`, or the names and contents of its visible files with `suffixes`."""
    digest = hashlib.sha256()
    for path in sorted([source, *source.rglob("*")]):
        is_document = path.suffix.lower() in suffixes and not path.name.startswith(".")
        if path.is_file() and (path == source or is_document):
            digest.update(bytes(path.relative_to(source)))
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def _format_directory_name(trial_index: int, point: Point) -> str:
    """Return a name such as `003_cost-0.5_seed-1`, which identifies the trial in TensorBoard."""
    name = f"{trial_index:03}"
    for key, value in point.items():
        value_text = f"{value:.3g}" if isinstance(value, float) else value
        part = re.sub(r"[^A-Za-z0-9_.-]+", "", f"_{key.split('.')[-1]}-{value_text}")
        if len(name + part) <= _MAX_DIRECTORY_NAME_LENGTH:  # A truncated value would mislead.
            name += part
    return name


def _resolve_trial_directory(sweep_directory: Path, name: str) -> Path:
    """Return `sweep_directory / name`. Raises UserError unless that is a subdirectory."""
    path = Path(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise UserError(
            f"The trial directory {name!r} must lie inside the sweep's. Change hydra.sweep.subdir."
        )
    return sweep_directory / path


def _find_retained_defaults(
    record: SweepRecord, identity: SweepIdentity, overridden_keys: Collection[str], directory: Path
) -> dict[str, Any]:
    """Return the stored value of each default that has changed since an earlier release.

    Raises:
        UserError: `identity` differs from that of `record` in any other way.
    """
    stored_config = record["identity"]["settings"]
    config = identity["settings"]
    if record["format_version"] == format_1.VERSION:
        stored_config = format_1.upgrade_config(stored_config, config["model"]["name"])
    stored_space = record["identity"]["space"]
    space = identity["space"]
    changed_keys = [key for key in stored_space | space if stored_space.get(key) != space.get(key)]
    changed = differences.find_changed_settings(stored_config, config, overridden_keys)
    if not (
        records.began_in_earlier_release(record)
        and differences.are_defaults(changed, config, [*overridden_keys, "sweep.objective"])
    ):
        changed_keys += changed
    if changed_keys:
        keys = format_truncated_list(changed_keys)
        raise UserError(f"{directory} holds a different sweep: {keys} changed. {_REMEDY}")
    return changed


def _check_corpora_unchanged(record: SweepRecord, directory: Path) -> None:
    """Raise UserError if a corpus differs from the digest in `record`."""
    for path, digest in record["corpora"].items():
        source = Path(path).expanduser()
        # A digest from format 1 stays in the record after the sweep has been resumed.
        if digest != _hash_corpus(source) and digest != _hash_corpus(
            source, format_1.CORPUS_SUFFIXES
        ):
            raise UserError(
                f"{directory} holds a sweep on a different corpus: {path} has changed. {_REMEDY}"
            )


def read_swept_keys(sweep_directory: Path) -> list[str]:
    """Return the keys that the sweep stored in `sweep_directory` varies; none if there is none."""
    if not (sweep_directory / records.SWEEP_FILE_NAME).exists():
        return []
    return list(records.read_sweep_record(sweep_directory)["identity"]["space"])


@dataclass
class Trial:
    """One point of a sweep, its run directory, and its latest Slurm job id, if any."""

    directory: Path
    point: Point
    job_id: str | None = None

    def open_run(self) -> Run | None:
        """Return the trial's run, or None if it has not started."""
        return runs.open_run_if_present(self.directory)

    @property
    def status(self) -> str:
        """The status of the run; `interrupted` if it has not started."""
        run = self.open_run()
        return run.status if run else "interrupted"

    @property
    def has_ended(self) -> bool:
        """Whether the trial has finished, been pruned or failed."""
        return self.status in _TERMINAL_STATUSES


@dataclass
class SweepPlan:
    """The state of a sweep, which `save` stores as a `SweepRecord`."""

    directory: Path
    identity: SweepIdentity
    corpus_digests: dict[str, str]  # by each path that a trial reads
    trials: list[Trial]
    legacy_rules: bool = False  # whether the sweep began in format 1 or 2
    retained_defaults: dict[str, Any] = field(default_factory=dict)  # of that release, by key

    @classmethod
    def load_or_create(
        cls, directory: Path, identity: SweepIdentity, overridden_keys: Collection[str]
    ) -> "SweepPlan":
        """Return the plan stored in `directory`, which must match `identity`, or an empty one.

        `overridden_keys` are the settings that the command gives a fixed value.
        """
        if (directory / records.RUN_FILE_NAME).exists():
            raise UserError(f"{directory} holds a single run. Choose another hydra.sweep.dir.")
        plan = cls(directory, identity, corpus_digests={}, trials=[])
        if not (directory / records.SWEEP_FILE_NAME).exists():
            plan.output_registry.check_writable_path(records.SWEEP_FILE_NAME)
            return plan
        record = records.read_sweep_record(directory)
        plan.retained_defaults = _find_retained_defaults(
            record, identity, overridden_keys, directory
        )
        _check_corpora_unchanged(record, directory)
        plan.legacy_rules = records.began_in_earlier_release(record)
        for key, value in plan.retained_defaults.items():
            *group_names, name = key.split(".")
            functools.reduce(operator.getitem, group_names, identity["settings"])[name] = value
        plan.corpus_digests = record["corpora"]
        for stored in record["trials"]:
            trial_directory = _resolve_trial_directory(directory, stored["name"])
            plan.trials.append(Trial(trial_directory, stored["point"], stored.get("job")))
        if record["format_version"] == format_1.VERSION:
            format_1.upgrade_sweep_directory(plan.output_registry)
        return plan

    @functools.cached_property
    def output_registry(self) -> OutputRegistry:
        """The registry of the files that the sweep has written."""
        return OutputRegistry(self.directory)

    def add_trial(self, point: Point, name: str | None = None) -> Trial:
        """Append and return a trial for `point`, in the subdirectory `name` or a generated one."""
        default_name = _format_directory_name(len(self.trials), point)
        directory = _resolve_trial_directory(self.directory, name or default_name)
        if name and any(
            directory.is_relative_to(trial.directory) or trial.directory.is_relative_to(directory)
            for trial in self.trials
        ):
            raise UserError(
                f"hydra.sweep.subdir gives two trials the directory {name}. "
                "Put ${hydra.job.num} in it."
            )
        self.trials.append(Trial(directory, point))
        return self.trials[-1]

    def record_corpus_digest(self, data_config: DataConfig) -> None:
        """Hash each path of `data_config` that exists and has no digest yet."""
        for path in (
            data_config.path,
            data_config.test_path,
            data_config.validation_path,
            data_config.reference,
            data_config.replacements,
        ):
            if path and path not in self.corpus_digests and Path(path).expanduser().exists():
                self.corpus_digests[path] = _hash_corpus(Path(path).expanduser())

    def save(self) -> None:
        """Replace `sweep.json` atomically."""
        trial_records = [
            TrialRecord(
                name=str(trial.directory.relative_to(self.directory)),
                point=trial.point,
                job=trial.job_id,
            )
            for trial in self.trials
        ]
        record = SweepRecord(
            format_version=records.FORMAT_VERSION,
            legacy_rules=self.legacy_rules,
            identity=self.identity,
            corpora=self.corpus_digests,
            trials=trial_records,
        )
        atomic.write_json(self.directory / records.SWEEP_FILE_NAME, record)
