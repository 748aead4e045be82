"""Which code and libraries made a run."""

import functools
import platform
import subprocess
from importlib import metadata
from pathlib import Path

_LIBRARIES = (
    "iliad-cls",
    "hydra-core",
    "keras",
    "numpy",
    "optuna",
    "scipy",
    "tensorboard",
    "tensorflow",
    "tensorflow-datasets",
    "tensorflow-text",
)


@functools.cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that affect results, by name."""
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in _LIBRARIES
    }


def get_git_commit() -> str | None:
    """Return the commit of this checkout or, once installed, of the working directory, if any."""
    checkout = Path(__file__).resolve().parents[2]
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        process = subprocess.run(
            command,
            cwd=checkout if (checkout / ".git").exists() else None,
            capture_output=True,
            text=True,
        )
    except OSError:
        return None
    return process.stdout.strip() or None


def get_program_version() -> str:
    """Return the program's name and version, such as `iliad-cls 1.0`."""
    return f"iliad-cls {metadata.version('iliad-cls')}"
