"""Conversions for resuming runs and sweeps that were stored in format 1."""

from typing import Any

from iliad_cls.common.output_registry import REGISTRY_FILE_NAME, OutputRegistry

VERSION = 1
# The only files of a corpus directory that format 1 read, and so included in its digest.
CORPUS_SUFFIXES = (".txt",)

# Format 1 had no output registry. These patterns match what it may have written.
_RUN_FILE_PATTERNS = (
    ".hydra/*.yaml",
    "checkpoints/*.npz",
    "events.out.tfevents.*.v2",
    "train.log",
    "model/*",
    "metrics.json",
    "predictions.csv",
    "validation.csv",
    "report.html",
    "projector/*.tsv",
    "projector_config.pbtxt",
)
_SWEEP_FILE_PATTERNS = ("history.svg", "importance.svg")


def upgrade_config(stored_config: dict[str, Any], model_name: str) -> dict[str, Any]:
    """Return `stored_config`, renamed to the default model if `model_name` is that.

    The default model was `hybrid`, and is now `auto`: the same command must still resume.
    """
    if (stored_config["model"]["name"], model_name) != ("hybrid", "auto"):
        return stored_config
    return stored_config | {"model": stored_config["model"] | {"name": model_name}}


def upgrade_run_directory(registry: OutputRegistry) -> None:
    """Register the files of an unfinished run that has no registry, and delete its checkpoints.

    The checkpoints were trained with another vocabulary and split, so training restarts.
    """
    if not (registry.directory / REGISTRY_FILE_NAME).exists():
        registry.register_existing_files(_RUN_FILE_PATTERNS)
        registry.remove_files("checkpoints/*")


def upgrade_sweep_directory(registry: OutputRegistry) -> None:
    """Register the plots of a sweep that has no registry, so that they can be redrawn."""
    if not (registry.directory / REGISTRY_FILE_NAME).exists():
        registry.register_existing_files(_SWEEP_FILE_PATTERNS)
