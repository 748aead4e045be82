"""User-facing exceptions, and the formatting of error messages."""

import errno
import re
import sys
from collections.abc import Sequence

# C0 and C1 controls except newline, Unicode line separators, and bidirectional overrides.
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class UserError(Exception):
    """An error that the user can correct. The message gives the cause and the remedy."""


class JobCancelledError(UserError):  # noqa: N818
    """The job was cancelled externally, as by `scancel`. It can be resumed."""


def is_job_timeout(error: BaseException) -> bool:
    """Return whether `error` is submitit's signal that a job is near its time limit.

    The class is matched by name, because submitit is an optional dependency.
    """
    return type(error).__name__ == "UncompletedJobError"


def format_error(error: BaseException) -> str:
    """Return a message for `error` without a traceback, with a remedy where one is known."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use less text, a smaller model or a larger machine."
    if isinstance(error, OSError):
        is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some disk space" if is_disk_full else "Check the path and its permissions"
        prefix = f"{error.filename}: " if error.filename else ""
        return f"{prefix}{error.strerror or error}. {remedy}, then try again."
    return f"{type(error).__name__}: {error}"


def format_truncated_list(items: Sequence[object], max_count: int = 8) -> str:
    """Join the first `max_count` of `items` with commas, and count the remainder."""
    suffix = f" and {len(items) - max_count:,} more" if len(items) > max_count else ""
    return ", ".join(map(str, items[:max_count])) + suffix


def escape_control_characters(text: str) -> str:
    """Backslash-escape the control characters in `text`, to prevent terminal injection."""
    return _CONTROL_CHARACTER_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)


def print_message(message: str) -> None:
    """Print `message` to standard error, with control characters escaped."""
    print(escape_control_characters(message), file=sys.stderr, flush=True)
