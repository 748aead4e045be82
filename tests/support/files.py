"""Reading and writing the files of tests."""

import csv
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]


def write_file(path, content):
    """Write a string or bytes to `path`, creating its parents; return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_csv(path):
    """Return the rows of a CSV file as dicts, ignoring a byte-order mark."""
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))
