"""`model.json`, and the integrity check of a saved model. Needs no TensorFlow."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from iliad_cls.common import atomic
from iliad_cls.common.checksums import hash_file
from iliad_cls.common.errors import UserError

FORMAT_VERSION = 3
MANIFEST_FILE_NAME = "model.json"
VOCABULARY_FILE_NAME = "vocabulary.json"
WEIGHTS_FILE_NAME = "weights.npz"
_DATA_FILE_NAMES = (VOCABULARY_FILE_NAME, WEIGHTS_FILE_NAME)
MODEL_FILE_NAMES = (MANIFEST_FILE_NAME, *_DATA_FILE_NAMES)


def compute_checksum(contents: dict[str, Any]) -> str:
    """Return the SHA-256 of the manifest `contents` without their `checksum` key."""
    fields = {key: value for key, value in contents.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def write_manifest(directory: Path, description: dict[str, Any]) -> None:
    """Write `description` to `model.json`, with checksums of itself and the data files."""
    files = {name: hash_file(directory / name) for name in _DATA_FILE_NAMES}
    contents = {"format_version": FORMAT_VERSION, **description, "files": files}
    atomic.write_json(
        directory / MANIFEST_FILE_NAME, {**contents, "checksum": compute_checksum(contents)}
    )


def build_corrupt_model_error(path: Path, cause: str) -> UserError:
    """Return the error for the corrupt model file `path`."""
    return UserError(f"{path} is damaged: {cause}. Copy the whole model again, or train it again.")


def find_model_directory(location: str | os.PathLike[str]) -> Path:
    """Return the model directory, given either it or its run directory."""
    run = Path(location).expanduser()
    if (run / "model").is_dir():
        return run / "model"
    if any((run / name).exists() for name in MODEL_FILE_NAMES):
        return run
    cause = "contains no model" if run.exists() else "does not exist"
    raise UserError(
        f"{run} {cause}. Pass the directory of a finished run, or its model/; "
        "the `runs` command lists them."
    )


def _resolve_model_file(directory: Path, name: str) -> Path:
    """Return the path of the file `name`, which must exist and resolve inside `directory`."""
    path = directory / name
    if not path.is_file():
        raise build_corrupt_model_error(path, "it is missing")
    if path.resolve().parent != directory.resolve():
        raise build_corrupt_model_error(
            path, "it is a symbolic link to a file outside the model directory"
        )
    return path


def read_manifest(run: str | os.PathLike[str]) -> tuple[Path, dict[str, Any]]:
    """Verify every checksum, and return the model directory and the parsed `model.json`."""
    directory = find_model_directory(run)
    path = _resolve_model_file(directory, MANIFEST_FILE_NAME)
    try:
        contents = json.loads(path.read_bytes())
        is_newer = contents["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise build_corrupt_model_error(
            path, "it is not a JSON object with a numeric format_version"
        ) from None
    if is_newer:
        raise UserError(
            f"{path} has format_version {contents['format_version']}, newer than the "
            f"{FORMAT_VERSION} that this release reads. Upgrade iliad-cls."
        )
    if contents.get("checksum") != compute_checksum(contents):
        raise build_corrupt_model_error(path, "its checksum does not match its contents")
    if not isinstance(contents.get("files"), dict) or set(contents["files"]) != set(
        _DATA_FILE_NAMES
    ):
        raise build_corrupt_model_error(
            path, f"it names files other than {VOCABULARY_FILE_NAME} and {WEIGHTS_FILE_NAME}"
        )
    for name, checksum in contents["files"].items():
        if hash_file(_resolve_model_file(directory, name)) != checksum:
            raise build_corrupt_model_error(
                directory / name, "its SHA-256 does not match (truncated or modified)"
            )
    return directory, contents
