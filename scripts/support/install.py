"""Create or update a virtual environment: install.py DIRECTORY PROFILE CHECKSUM PIP_ARGUMENTS..."""

import fcntl
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def install_packages(directory: Path, profile: str, checksum: str, pip_arguments: list) -> None:
    """Install into the virtual environment `directory`, recreating it if it is incomplete.

    Args:
        directory: The virtual environment. The caller holds its lock.
        profile: The name of this set of requirements, and of its stamp file.
        checksum: The checksum of the requirements, written to the stamp file on success.
        pip_arguments: The arguments of `pip install`.
    """
    marker = directory / "installing"
    python = directory / "bin/python"
    stamp_file = directory / f"{profile}.stamp"
    is_complete = python.exists() and not marker.exists() and any(directory.glob("*.stamp"))
    if is_complete and stamp_file.exists() and stamp_file.read_text() == checksum:
        return  # Another process installed it while this one waited for the lock.
    print(f"Setting up {directory}. The first time takes a few minutes.", flush=True)
    if not is_complete:  # pip cannot detect a partially installed package.
        shutil.rmtree(directory, ignore_errors=True)
        venv.create(directory, with_pip=True, symlinks=True)
    marker.touch()
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--constraint", "constraints.txt", *pip_arguments], cwd=ROOT, check=True)
    # pip leaves an editable package uncompiled, which under PYTHONDONTWRITEBYTECODE would cost
    # every command a second.
    subprocess.run([python, "-m", "compileall", "-qq", "iliad_cls"], cwd=ROOT, check=False)
    stamp_file.write_text(checksum)
    marker.unlink()


def main() -> None:
    """Check the Python version, and install under an exclusive lock."""
    if not (3, 11) <= sys.version_info < (3, 15):  # TensorFlow has no wheel for newer ones.
        sys.exit("error: iliad-cls needs Python 3.11 to 3.14. Set PYTHON to such an interpreter.")
    directory, profile, checksum, *pip_arguments = sys.argv[1:]
    try:
        with Path(f"{directory}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            install_packages(Path(directory), profile, checksum, pip_arguments)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: installation failed ({error}). Fix the cause and run the command again.")
    except KeyboardInterrupt:
        sys.exit("Interrupted. The next command restarts the installation.")


if __name__ == "__main__":
    main()
